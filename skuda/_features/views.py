"""Describe the source by its moments, and from those find the space that it shares with a target.

No source row is needed for the second step, so a saved model can take it for any later batch.
"""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skuda._constants import (
    AXES_ROWS,
    BULK_ROWS,
    CLIP,
    COLUMN_ROWS,
    COLUMN_VALUES,
    COMPONENTS,
    MOSTLY_ZERO,
    WORD_COMPONENTS,
)
from skuda._features.algebra import gram, product, square_root
from skuda._features.arrays import Matrix, squared_lengths
from skuda._features.blocks import by_rows
from skuda._features.projection import Projection, principal_axes, softened
from skuda._features.samples import Labelled, effective_size, row_budget, some_rows, subsample
from skuda._features.scaling import Scaling, clipped, fit_scaling, widened_limits
from skuda._features.threads import side_by_side


@dataclass(frozen=True)
class Gaussians:
    """Classes as means with one shared covariance."""

    means: np.ndarray
    covariance: np.ndarray

    def draw(self, codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        root = square_root(self.covariance)
        noise = rng.standard_normal((len(codes), root.shape[1]), np.float32)
        return self.means[codes] + noise @ root.T


@dataclass(frozen=True)
class SourceView:
    scaling: Scaling
    projection: Projection  # on the source's own axes, without centring
    n_components: int  # of a space shared with a target
    prior: np.ndarray
    means: np.ndarray  # of each class, by scaled column
    variances: np.ndarray  # within the classes, by scaled column
    spreads: np.ndarray  # each class's variance, summed over the columns
    covariance: np.ndarray  # within the classes, along the axes

    @property
    def center(self) -> np.ndarray:
        return self.prior @ self.means

    @property
    def total_variances(self) -> np.ndarray:
        return self.variances + self.prior @ np.square(self.means - self.center)

    def clip(self, scaled: Matrix) -> Matrix:
        return clipped(scaled, self.projection.low, self.projection.high)

    def shared_with(
        self, target: Matrix | None, rng: np.random.Generator, along: np.ndarray | None = None
    ) -> tuple[Projection, Gaussians]:
        """Return the projection for the source and a scaled target, and the classes in it.

        `along` is the target along the source's own axes, which saves a product.
        """
        low, high, axes = self.projection.low, self.projection.high, self.projection.axes
        center, width = self.center, self.means.shape[1]
        factor = None if axes is None else product(axes, square_root(self.covariance)).T
        if target is not None:
            if target.shape[0] > AXES_ROWS:
                chosen = subsample(target.shape[0], AXES_ROWS, rng)
                target, along = target[chosen], None if along is None else along[chosen]
            low, high = widened_limits(_every_nth(target), low, high)
            target = by_rows(lambda part: clipped(part, low, high), target)
            center = (center + target.mean(axis=0)) / 2
        means, covariance = self.means - center, self.covariance

        if factor is not None:
            if width <= self.n_components:
                axes = None
            elif target is not None:
                between = means * np.sqrt(self.prior)[:, None]
                source = np.vstack([factor, between])
                suits = along is not None and along.shape[1] == self.n_components
                guess: Any = (axes, along) if suits else None
                axes = principal_axes(target, center, self.n_components, rng, source, guess)
            residual = (self.variances - squared_lengths(factor.T)).clip(min=0)
            if axes is None:
                covariance = gram(factor) + np.diag(residual)
            else:
                means, center, factor = means @ axes, center @ axes, product(factor, axes)
                covariance = gram(factor) + gram(axes * np.sqrt(residual)[:, None])
        plain = Projection(low, high, axes)
        if self.scaling.factor is None:
            return plain, Gaussians(means + center, covariance)

        # Rows are brought to unit length, which scales each class by about its typical length.
        kept = np.trace(covariance) / (self.prior @ self.spreads + 1e-30)
        lengths = squared_lengths(means) + kept * self.spreads
        typical = self.prior @ lengths
        if target is not None:
            few = by_rows(plain.along_axes, _every_nth(target))
            typical = (typical + squared_lengths(few - center).mean()) / 2
        radius = max(float(typical), 1e-12) ** 0.5
        factors = 1 / (radius * softened(lengths / radius**2, width))
        classes = Gaussians(means * factors, covariance * (self.prior @ factors**2))
        return Projection(low, high, axes, center, radius), classes


def describe_source(
    block: Matrix,
    source: Labelled,
    rng: np.random.Generator,
    n_components: int | str | None = "auto",
    scale: bool = True,
) -> tuple[SourceView, Matrix, Matrix, np.ndarray, np.ndarray]:
    """Return the view of a sample of the source, and it scaled, then clipped, then projected.

    Last come the variances by class and column, which the view keeps only pooled.
    """
    scaling, low, high = Scaling(), None, None
    if scale:
        scaling, low, high = _fit_columns(block, source, rng)
    scaled = by_rows(scaling, block)
    rows, width = by_rows(lambda part: clipped(part, low, high), scaled), scaled.shape[1]

    n_own = COMPONENTS if n_components is None or isinstance(n_components, str) else n_components
    if n_components == "auto" and _count_filled(block) < MOSTLY_ZERO * block.shape[0] * width:
        n_own = WORD_COMPONENTS

    def own_axes() -> np.ndarray | None:
        if width <= n_own:
            return None
        few = some_rows(rows, AXES_ROWS, rng)
        return principal_axes(few, few.mean(axis=0), n_own, rng)

    axes, (means, variances) = side_by_side(own_axes, lambda: class_moments(rows, source))
    projection = Projection(low, high, axes)
    Z = by_rows(projection.along_axes, rows)
    residuals = Z - projection.along_axes(means)[source.codes]
    residuals *= np.sqrt(source.within_class * source.prior[source.codes])[:, None]
    view = SourceView(
        scaling,
        projection,
        COMPONENTS if isinstance(n_components, str) else n_components or width,
        source.prior,
        means,
        source.prior @ variances,
        variances.sum(axis=1),
        gram(residuals),
    )
    return view, scaled, rows, Z, variances


def class_signal(means: np.ndarray, variances: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Return the part of each column's variance that lies between the classes."""
    between = prior @ np.square(means - prior @ means)
    return between / (between + variances + 1e-20)


def beyond_chance(signal: np.ndarray, source: Labelled) -> np.ndarray:
    """Subtract the most that any of so many columns would show by chance."""
    freedom, log_width = source.n_classes - 1, np.log(len(signal))
    chance = freedom + 2 * np.sqrt(freedom * log_width) + log_width
    return (signal - float(chance) / effective_size(source.weights)).clip(min=0)


def _fit_columns(
    block: Matrix, source: Labelled, rng: np.random.Generator
) -> tuple[Scaling, np.ndarray, np.ndarray]:
    """Return the scaling, and the limits of each scaled column."""
    n_rows = row_budget(block, COLUMN_VALUES, COLUMN_ROWS)
    scaling = fit_scaling(block, subsample(block.shape[0], n_rows, rng))
    limit = np.full(len(scaling.factor), CLIP, np.float32)
    rows = by_rows(lambda part: clipped(scaling(part), -limit, limit, in_place=True), block)
    means, variances = class_moments(rows, source)
    center = source.prior @ means
    # Columns that tell the classes apart are stretched, or a few would drown among the rest.
    signal = beyond_chance(class_signal(means, source.prior @ variances, source.prior), source)
    gain = np.sqrt(1 + signal / (signal.mean() + 1e-3))
    total = source.prior @ (variances + np.square(means - center))
    gain /= np.sqrt(total @ gain**2) or 1
    if sparse.issparse(block):
        center[:] = 0
    return scaling.then(center, gain), (-limit - center) * gain, (limit - center) * gain


def class_moments(
    rows: Matrix, source: Labelled, of: Callable[[Matrix], Matrix] = deepcopy
) -> tuple[np.ndarray, np.ndarray]:
    """Return means and variances by class and column, of the values or a function of each."""

    def moments(columns: Matrix) -> np.ndarray:
        values = of(columns.T)  # a new array, which is squared in place
        means = source.class_means(values)
        values **= 2
        return np.vstack([means, (source.class_means(values) - means**2).clip(min=0)]).T

    means, variances = np.split(by_rows(moments, rows.T).T.copy(), 2)
    return means, variances


def _every_nth(target: Matrix) -> Matrix:
    return target[:: 1 + target.shape[0] // BULK_ROWS]


def _count_filled(block: Matrix) -> int:
    return block.nnz if sparse.issparse(block) else int(np.count_nonzero(block != 0))
