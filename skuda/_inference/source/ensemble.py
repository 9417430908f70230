"""Fit the classifier of the source, and calibrate it out of fold."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import mul
from typing import Any

import numpy as np

from skuda._constants import (
    FOREST_COLUMNS,
    KERNEL_INVERSE_TEMPERATURE,
    KERNEL_WEIGHT,
    LEAST_WEIGHT,
    MANY_CLASSES,
    MOST_SIGMAS,
    TREES,
)
from skuda._features.algebra import gram, whitening
from skuda._features.arrays import Matrix, dense, softmax
from skuda._features.blocks import by_classes
from skuda._features.samples import Labelled, effective_size
from skuda._features.scaling import signed_root
from skuda._features.views import SourceView, class_moments, class_signal
from skuda._inference.calibration import calibration_rows, fit_calibration, log_loss
from skuda._inference.source.forest import grow_forest
from skuda._inference.source.kernel import cross_validated_kernel
from skuda._inference.source.logistic import (
    cross_validated_discriminant,
    cross_validated_logistic,
    deal_folds,
)
from skuda._model.parts import Calibration, KernelRegression, Layer, floored_log
from skuda._model.source import SourceModel

Member = tuple[Any, Any]  # a model and its out-of-fold probabilities


def member_jobs(
    view: SourceView,
    scaled: Matrix,
    rows: Matrix,
    Z: np.ndarray,
    directions: np.ndarray,
    source: Labelled,
    rng: np.random.Generator,
) -> list[Callable[[], Member]]:
    """Return the fits of the linear model, the kernel model and the forest, yet to be run."""
    folds = deal_folds(source.codes, rng)
    return [
        partial(_fit_linear, view, scaled, Z, source, folds),
        partial(_fit_kernel, directions, source, *rng.spawn(1)),
        partial(_fit_forest, view, scaled, rows, source, *rng.spawn(1)),
    ]


def combine_members(
    view: SourceView, members: list[Member], source: Labelled
) -> tuple[SourceModel, np.ndarray]:
    """Return the model and its out-of-fold probabilities.

    Its members learnt in the class shares of `source`, and it predicts in those of `view`.
    """
    linear, kernel, forest = (member for member, _ in members)
    posteriors = [proba for _, proba in members]
    rows = calibration_rows(source, source.n_classes)
    few = source.take(rows)
    calibrations, calibrated = zip(
        *(_calibrate(proba[rows], few) for proba in posteriors), strict=True
    )
    weights = _weigh(calibrated, few)
    overall = fit_calibration(floored_log(sum(map(mul, weights, calibrated, strict=True))), few)
    overall = replace(overall, bias=overall.bias + np.log(view.prior / source.prior))
    model = SourceModel(view, linear, kernel, forest, calibrations, weights, overall)
    return model, by_classes(model.combine, *posteriors)


def _calibrate(proba: np.ndarray, source: Labelled) -> tuple[Calibration, np.ndarray]:
    logits = floored_log(proba)
    calibration = fit_calibration(logits, source)
    return calibration, calibration(logits)


def _fit_linear(
    view: SourceView, scaled: Matrix, Z: np.ndarray, source: Labelled, folds: np.ndarray
) -> tuple[Layer, np.ndarray]:
    if source.n_classes > MANY_CLASSES:  # descent would take minutes
        return cross_validated_discriminant(Z, source, folds)
    axes = _standardising_axes(view, scaled)
    (slopes, bias), proba = cross_validated_logistic(Z @ axes, source, folds)
    return (slopes @ axes.T, bias), proba


def _fit_kernel(
    directions: np.ndarray, source: Labelled, rng: np.random.Generator
) -> tuple[KernelRegression, np.ndarray]:
    kernel, values = cross_validated_kernel(directions, source, rng)
    return kernel, softmax(KERNEL_INVERSE_TEMPERATURE * values)


def _standardising_axes(view: SourceView, scaled: Matrix) -> np.ndarray:
    """Return axes along which a plain penalty equals one on standardised columns."""
    variances = view.total_variances
    # A rare flag would be blown up to many standard deviations.
    ends = np.stack([dense(end).ravel() for end in (scaled.min(axis=0), scaled.max(axis=0))])
    peaks = abs(view.clip(ends)).max(axis=0)
    variances = np.maximum(variances, np.square(peaks / MOST_SIGMAS) * (variances > 0))
    variances *= np.count_nonzero(variances)
    if (axes := view.projection.axes) is None:
        return np.diag(np.where(variances > 0, (variances + 1e-20) ** -0.5, 0))
    return whitening(gram(axes * np.sqrt(variances)[:, None]))


def _fit_forest(
    view: SourceView, scaled: Matrix, rows: Matrix, source: Labelled, rng: np.random.Generator
) -> Member:
    """Trees need no root, and draw better thresholds without it."""
    columns = _forest_columns(view, rows, source)
    scaling, table = view.scaling, dense(scaled[:, columns]).clip(-1e15, 1e15)
    # Trees that see a small part of the columns add little, and so get less time.
    n_trees = 2 * TREES[1] * len(columns) // rows.shape[1]
    grow = partial(
        grow_forest, columns=columns, source=source, rng=rng, most=int(np.clip(n_trees, *TREES))
    )
    if scaling.root is None:
        return grow(table)
    root, origin = scaling.root[columns], np.zeros(len(columns), np.float32)
    if scaling.offset is not None:
        origin = scaling.offset[columns] * scaling.factor[columns] * root
    table += origin
    forest, proba = grow(np.where(root, table * abs(table), table))
    threshold = signed_root(forest.threshold, root[forest.feature]) - origin[forest.feature]
    return replace(forest, threshold=threshold), proba


def _forest_columns(view: SourceView, rows: Matrix, source: Labelled) -> np.ndarray:
    """Give trees the columns in which the classes differ most, by their means or their spreads."""
    signal = class_signal(view.means, view.variances, view.prior)
    if len(signal) > FOREST_COLUMNS:
        means, variances = class_moments(rows, source, abs)
        signal += class_signal(means, source.prior @ variances, source.prior)
    return np.sort(np.argsort(-signal, kind="stable")[:FOREST_COLUMNS])


def _weigh(posteriors: tuple[np.ndarray, ...], source: Labelled) -> tuple[float, ...]:
    linear, _, forest = posteriors
    blends = np.linspace(LEAST_WEIGHT, 1 - LEAST_WEIGHT, 7)
    losses = np.array([log_loss(s * linear + (1 - s) * forest, source) for s in blends.tolist()])
    # The posterior mean, so that two members that are as good as each other count alike.
    share = float(softmax(-effective_size(source.weights) * losses) @ blends)
    return (1 - KERNEL_WEIGHT) * share, KERNEL_WEIGHT, (1 - KERNEL_WEIGHT) * (1 - share)
