"""Set a model's predictions for a batch against what the inference believes of it."""

import numpy as np

from skuda._core.base import BaseAdapter
from skuda._core.parameters import Options, settings_of
from skuda._features.arrays import normalised, widened
from skuda._features.blocks import read_rows
from skuda._inference.infer import Inference
from skuda._inference.intervals.batch import Batch
from skuda._inference.intervals.quantities import Predictions
from skuda._inference.shift.explanations import beliefs


def judge_batch(
    estimator: BaseAdapter, plain: Inference, served: np.ndarray | None = None
) -> tuple[BaseAdapter, Batch]:
    """Return a copy of the estimator with the batch's classes, and the batch in its outputs.

    `served` stands in for the estimator's probabilities of all rows, in the order of its classes.
    """
    target, original, judge = plain.target, plain.target.original, estimator._copy()
    added = np.setdiff1d(estimator.classes_, estimator._declared_classes()).tolist()
    judge._set_outputs([*target.labels, *added])
    outputs, width = (
        judge._codes(estimator.classes_[estimator._columns].tolist()),
        len(judge._columns),
    )
    if served is None:
        own = estimator._proba(original.block, original.unadapted, "Xt")
    else:
        own = served[np.ix_(target.rows, estimator._columns)]
    said = np.zeros((len(own), width), np.float32)
    said[:, outputs] = own

    prior_holds = is_its_own_target(estimator, plain, own)
    inference = judge._infer(plain, use_known_prior=prior_holds)
    belief = widened(inference.calibrated, width)
    rivals: list[np.ndarray] = []
    if not prior_holds and width == plain.proba.shape[1]:
        unlabelled, *rivals = beliefs(target, plain.calibrated)
        # Without a move, the source's calibration outweighs what a few labels would change.
        moved = target.shift.certainty * bool(len(target.labelled))
        change = moved * (belief - plain.calibrated)
        belief, *rivals = (
            normalised((each + change).clip(min=0)) for each in (unlabelled, *rivals)
        )
    elif not prior_holds:
        rivals = beliefs(target, belief[:, : plain.proba.shape[1]])
    if estimator._n_labels and not len(target.labelled):
        belief = (belief + said) / 2  # the model knows of labels that the inference lacks

    of_labelled = Predictions(target.labelled, target.labelled)
    if len(rows := target.labelled):
        unadapted = original.unadapted_at(rows)
        adapted = estimator._proba(read_rows(target.X, rows, "Xt"), unadapted, "Xt")
        of_labelled = Predictions(outputs[adapted.argmax(axis=1)], unadapted.argmax(axis=1))
    return judge, Batch(
        plain,
        inference,
        belief,
        rivals,
        Predictions(said.argmax(axis=1), original.unadapted.argmax(axis=1)),
        of_labelled,
        judge._codes(target.labels),
        learnt=min(estimator._n_labels / max(len(rows), 1), 1),
    )


def is_its_own_target(estimator: BaseAdapter, plain: Inference, proba: np.ndarray) -> bool:
    """Tell whether a `target_prior` was given for these rows, as it says nothing of any others."""
    if settings_of(estimator, Options).target_prior is None:
        return False
    target, seen = plain.target, estimator.target_proba_
    if len(seen) != target.X.shape[0]:
        return len(seen) == 0
    difference = abs(seen.mean(axis=0)[estimator._columns] - target.mean(proba)).max()
    return bool(difference < (1e-3 if target.counts.sum() > len(seen) - 1 else 0.03))
