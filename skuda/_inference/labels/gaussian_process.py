"""Correct an inference with a few labels, by a Gaussian process on its errors."""

from dataclasses import replace

import numpy as np

from skuda import _constants as c
from skuda._features.arrays import normalised, one_hot, squared_lengths, widened
from skuda._inference.experts.gaussians import refit_gaussians, with_target_noise
from skuda._inference.infer import Inference
from skuda._inference.labels.kernel import ErrorKernel
from skuda._inference.labels.sampling_bias import chosen_by_outcome, representation


def correct(inference: Inference, codes: np.ndarray, n_outputs: int) -> Inference:
    """Take the label-free probabilities as a prior mean, and add their expected errors.

    `codes` is the outputs of the target's labelled rows.
    """
    target, prior_mean = inference.target, widened(inference.proba, n_outputs)
    labelled, used = target.locate_labels()
    other_labels = None if used.all() else (target.labelled[~used], codes[~used])
    codes, kernel = codes[used], ErrorKernel(inference)
    truth, precision = one_hot(codes, n_outputs), kernel.precision(labelled)
    left_out = truth - precision @ (truth - prior_mean[labelled]) / precision.diagonal()[:, None]
    precision = _discount_outliers(precision, truth - prior_mean[labelled])
    reach = kernel(slice(None), labelled)

    def corrected(prior_mean: np.ndarray) -> np.ndarray:
        return normalised(
            (prior_mean + reach @ (precision @ (truth - prior_mean[labelled]))).clip(min=1e-6)
        )

    proba = corrected(prior_mean)
    if n_outputs == len(target.view.prior) and (weight := _weight_of_refit(inference)):
        # The labels have put names right, so classes refitted to the result make a better prior.
        classes = with_target_noise(target.space[1], target.Z, target.graph)
        refitted = refit_gaussians(target.Z, classes, target.view.prior, proba, None)
        proba = corrected(prior_mean + weight * (refitted - prior_mean))

    if bias := chosen_by_outcome(inference, labelled, codes):
        # Such labels say nothing of the prior or of a cluster, and count only where they are.
        local = prior_mean.copy()
        local[labelled] = truth
        proba += bias * (local - proba)

    hits = left_out.argmax(axis=1) == codes
    confidence = float(target.mean(proba.max(axis=1)))
    # The hits speak only for the part of the target that the labelled rows are like.
    worth = (1 - bias) * len(hits) * representation(inference, labelled)
    accuracy = confidence + worth / (c.HELD_OUT_LABELS + worth) * (hits.mean() - confidence)
    return replace(
        inference,
        proba=proba,
        accuracy=float(accuracy),
        corrected=True,
        left_out=left_out.argmax(axis=1),
        label_bias=bias,
        other_labels=other_labels,
    )


def _discount_outliers(precision: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Add noise to the label that the others contradict most, until none is beyond belief.

    One at a time, since a wrong label makes the right ones around it look wrong too.
    """
    precision, weights = precision.copy(), precision @ errors
    for _ in range(min(1 + len(errors) // 4, c.MOST_OUTLIERS)):
        surprise = squared_lengths(weights) / precision.diagonal()
        if surprise[worst := surprise.argmax()] < c.SURPRISE[0]:
            break
        # Its variance given the others is divided by `kept`: an update of rank one.
        shrink, column = c.SURPRISE[1] / surprise[worst], precision[worst].copy()
        weights -= (1 - shrink) / column[worst] * np.outer(column, weights[worst])
        precision -= (1 - shrink) / column[worst] * np.outer(column, column)
    return precision


def _weight_of_refit(inference: Inference) -> float:
    cross_validation = inference.target.summary.cross_validation
    earned = np.exp(c.VETO_SLOPE * min(cross_validation.gaussians + c.VETO_GRACE, 0))
    return float(
        c.REFIT_WEIGHT * earned * cross_validation.separability * inference.target.shift.certainty
    )
