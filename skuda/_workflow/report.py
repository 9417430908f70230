"""Tell what has changed in a batch, and how far to trust a model on it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri
from sklearn.pipeline import Pipeline

from skuda._constants import LEAST_BROKEN, LEAST_MOVE, MOVED_COLUMNS, PRIOR_P_VALUE
from skuda._core.base import BaseAdapter
from skuda._core.parameters import check_share
from skuda._features.samples import effective_size
from skuda._features.threads import own_threads
from skuda._inference.intervals.batch import Batch
from skuda._inference.intervals.quantities import QUANTITIES
from skuda._inference.intervals.weights import SPREADS
from skuda._inference.shift.columns import column_changes
from skuda._inference.shift.explanations import broken_columns, explain
from skuda._model.repair import Repair
from skuda._workflow.advice import advise, next_steps
from skuda._workflow.batch import estimator_in, read_batch
from skuda._workflow.findings import Report, as_fields
from skuda._workflow.judgement import judge_batch
from skuda.model_selection._fitting import steps_of


def report(model: Any, Xt: Any, yt: Any = None, confidence: float = 0.9) -> Report:
    """Tell what has changed in a batch, and how far to trust a model on it.

    It needs no source row and no label, and the model need not have been adapted to the batch.

    Parameters
    ----------
    model : fitted estimator, pipeline or search
        Any skuda estimator, alone or as the last step.
    Xt : array-like of shape (n_rows, n_features)
        The batch, as for ``model.predict``.
    yt : mapping or sequence, default=None
        Any labels of it, as for :func:`adapt`. They narrow the intervals, and may be those that
        the model was adapted with.
    confidence : float, default=0.9
        How often each interval is meant to hold the truth.

    Returns
    -------
    Report
        Print it, show it in a notebook, or call ``to_dict()``. Its attributes:

        explanation : str
            The likeliest of "none", "label shift", "selection", "broken columns" and
            "conditional shift". The intervals span the others that fit.
        features_moved, shares_moved : bool
            Whether each differs from the source's beyond chance.
        classes, source_shares, shares : ndarray of shape (n_classes,)
            The model's classes, and their shares of the source and of the batch.
        accuracy, gain : float
            The model's on the batch, and how far that is above the unadapted source model's.
        precision, recall : ndarray of shape (n_classes,)
            By class; NaN where no row is predicted to be of the class, or none is of it.
        shares_interval, precision_interval, recall_interval : ndarray of shape (n_classes, 2)
            The low and the high end for each class.
        accuracy_interval, gain_interval : tuple
            The low and the high end.
        audited : bool
            Whether the intervals come from an :class:`Audit`.
        broken_columns : dict
            What is wrong with each column that changed by itself, in words.
        moved_columns : dict
            The columns that moved most, each with its move in standard deviations.
        advice : list of str
            What the evidence calls for.

    Examples
    --------
    >>> from skuda import AdaptedClassifier, report
    >>> from skuda.datasets import load_shifted_digits
    >>> Xs, ys, Xt, yt = load_shifted_digits()
    >>> found = report(AdaptedClassifier(random_state=0).fit(Xs, ys, Xt), Xt)
    >>> found.features_moved, found.gain > 0.1
    (True, True)
    """
    estimator = estimator_in(model, "report", must_adapt=False)
    check_share(confidence, "confidence")
    target = read_batch(model, estimator, Xt, yt)
    with own_threads():
        judge, batch = judge_batch(estimator, estimator._explain(target))
        found = describe(model, estimator, judge, batch, confidence)
        return replace(found, advice=found.advice + next_steps(found, estimator, batch))


def describe(
    model: Any, estimator: BaseAdapter, judge: BaseAdapter, batch: Batch, confidence: float
) -> Report:
    """Return the report, with the advice that concerns the batch itself."""
    plain, target, estimates = batch.plain, batch.plain.target.original, batch.estimates

    def at(name: str, level: float) -> tuple[np.ndarray, np.ndarray]:
        return estimates[name].value(SPREADS[name]), estimates[name].interval(SPREADS[name], level)

    places = {label: n for n, label in enumerate(judge.classes_[judge._columns].tolist())}
    outputs = np.array([places.get(label, -1) for label in estimator.classes_.tolist()])
    values = {name: at(name, confidence) for name in QUANTITIES}
    values["shares"] = adding_up(*values["shares"])

    n_rows, source_shares = target.X.shape[0], target.view.prior
    distinct = n_rows * effective_size(target.counts) / target.counts.sum()
    shares_moved = shares_differ(
        lambda level: at("shares", level), source_shares, distinct, target.summary.size
    )
    shifts, spreads = column_changes(target, values["shares"][0][: len(source_shares)])
    largest = np.argsort(-abs(shifts), kind="stable")[
        : MOVED_COLUMNS * (target.shift.certainty > 0)
    ]
    largest = largest[abs(shifts[largest]) >= LEAST_MOVE]
    moved: dict[Any, float] = {}
    origins = estimator._origins(target.view.scaling.input_columns(largest))
    for name, shift in zip(
        _names(model, estimator, origins), shifts[largest].tolist(), strict=True
    ):
        moved.setdefault(name, shift)
    broken, (cells, unfamiliar) = broken_columns(plain.target), target.unfamiliar
    is_broken = bool(broken or cells.any(axis=1).mean() > LEAST_BROKEN)
    origins = estimator._origins(np.array(list(broken), int))
    said = dict(zip(origins.tolist(), broken.values(), strict=True))
    broken = said | unfamiliar  # new gaps explain a column that looks stuck, but not its new unit
    rescaled = estimator._origins(np.array((plain.target.repair or Repair()).rescaled, int))
    for column in unfamiliar.keys() & rescaled.tolist():
        broken[column] = f"{said[column]}, and {unfamiliar[column]}"
    found = Report(
        n_rows=n_rows,
        n_labels=len(target.labelled),
        confidence=float(confidence),
        audited=False,
        explanation=explain(plain, is_broken, shares_moved),
        features_moved=target.shift.certainty > 0 or is_broken,
        shares_moved=shares_moved,
        classes=estimator.classes_.copy(),
        source_shares=estimator.source_prior_.copy(),
        moved_columns=moved,
        broken_columns=dict(
            zip(_names(model, estimator, np.array(list(broken), int)), broken.values(), strict=True)
        ),
        advice=[],
        **as_fields(values, outputs),
    )
    return replace(found, advice=advise(found, estimator, batch, shifts, spreads))


def adding_up(shares: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each class's share is estimated by itself, so together they may miss one by a little."""
    shares = shares / shares.sum()
    return shares, np.c_[np.minimum(ends[:, 0], shares), np.maximum(ends[:, 1], shares)]


def shares_differ(
    shares_at: Callable[[float], tuple[np.ndarray, np.ndarray]],
    source: np.ndarray,
    n_rows: float,
    n_source: float,
) -> bool:
    """Tell whether any class's share is further from the source's than error and chance explain."""
    level = 1 - PRIOR_P_VALUE / (len(source) if len(source) > 2 else 1)
    value, ends = (part[: len(source)] for part in shares_at(level))
    error = np.where(value > source, value - ends[:, 0], ends[:, 1] - value)
    middle = np.maximum((value + source) / 2, source)
    chance = np.sqrt(middle * (1 - np.minimum(middle, source)) * (1 / n_rows + 1 / n_source))
    return bool((abs(value - source) > np.hypot(error, ndtri((1 + level) / 2) * chance)).any())


def _names(model: Any, estimator: BaseAdapter, columns: np.ndarray) -> list[Any]:
    """Name the columns that reach the last step, as the earlier ones do if they can."""
    names = estimator._input_names(columns)
    earlier = [step for step in steps_of(model)[:-1] if hasattr(step, "transform")]
    if earlier and names == columns.tolist():
        with suppress(AttributeError, ValueError):
            steps = Pipeline([(str(number), step) for number, step in enumerate(earlier)])
            found = steps.get_feature_names_out()[columns].tolist()
            # For an array scikit-learn makes names up, which say no more than the numbers.
            return names if found == [f"x{column}" for column in names] else found
    return names
