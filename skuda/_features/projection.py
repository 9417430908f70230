"""Project scaled rows on principal axes."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from skuda._constants import NARROW
from skuda._features.algebra import at_most_one, orthonormal, product
from skuda._features.arrays import Array, Matrix, dense, namespace, squared_lengths
from skuda._features.quantising import quantised
from skuda._features.scaling import Scaling, clipped

# In lengths of a scaled row. Subtracted after the product, a larger one would cost too many digits.
LARGEST_MERGED_OFFSET = 10


@dataclass(frozen=True)
class Projection:
    """A part that is None is skipped."""

    low: Array = None  # clip each column to this
    high: Array = None  # and this
    axes: Array = None  # project
    center: Array = None  # subtract this, and bring rows to about unit length
    radius: float = 1.0  # their typical length before that
    from_unit_rows: bool = False  # bring rows to about unit length before the centring too

    def __call__(self, scaled: Matrix, overwrite: bool = False) -> Array:
        rows, width = clipped(scaled, self.low, self.high, overwrite), scaled.shape[1]
        Z = self.along_axes(rows)
        if self.from_unit_rows:
            Z = Z / softened(squared_lengths(rows), width)
        if self.center is None:
            return Z
        Z = Z - self.center
        Z *= 1 / (self.radius * softened(squared_lengths(Z) / self.radius**2, width))
        return Z

    def along_axes(self, rows: Matrix) -> Array:
        if self.axes is None:
            return dense(rows)
        if self.axes.shape[1] == 1 and not sparse.issparse(rows):
            # With AVX-512, BLAS's product with a vector rounds each row by its position.
            return (rows * self.axes.T).sum(axis=1, keepdims=True)
        return rows @ self.axes


def merged(scaling: Scaling, projection: Projection) -> tuple[Scaling, Projection]:
    """Return the same map with the offset and the factor in the axes, which saves two passes."""
    offset, factor, axes = scaling.offset, scaling.factor, projection.axes
    parts = offset, axes, projection.low, projection.center
    if any(part is None for part in parts) or projection.from_unit_rows:
        return scaling, projection
    if np.linalg.norm(offset * factor) > LARGEST_MERGED_OFFSET:
        return scaling, projection
    with np.errstate(over="ignore"):  # a limit beyond float32 holds every value
        low, high = (
            offset + np.divide(limit, factor, out=np.zeros_like(limit), where=factor > 0)
            for limit in (projection.low, projection.high)
        )
    axes = axes * factor[:, None]
    rest = Projection(low, high, axes, projection.center + offset @ axes, projection.radius)
    return Scaling(scaling.columns, scaling.root), rest


def softened(squared: Array, width: int) -> Array:
    """Return a column of lengths, pulled towards their typical value of one.

    Among thousands of features a row's length is noise, but among a few it is much of the signal.
    """
    kept = NARROW**2 / (NARROW**2 + width**2)
    return namespace(squared).sqrt((1 - kept) * squared + kept)[:, None]


def principal_axes(
    rows: Matrix,
    center: np.ndarray,
    n_components: int,
    rng: np.random.Generator,
    factor: np.ndarray | None = None,
    guess: tuple[np.ndarray, np.ndarray] | None = None,
) -> np.ndarray:
    """Return axes that span the leading components of the rows' covariance plus factor' factor.

    Subspace iteration (Halko et al. 2011). Any orthonormal basis of the span will do, because
    nothing downstream depends on a rotation. `guess` is first axes, and the rows along them.
    """
    n_rows = rows.shape[0]
    extra = center[None][:0] if factor is None else factor * n_rows**0.5
    size, appended = n_rows + len(extra), np.vstack([extra, center])

    def mixtures(weights: Matrix) -> np.ndarray:
        own = weights[:n_rows]
        # The centring is one more row, so that it needs no pass of its own.
        others = np.vstack([dense(weights[n_rows:]), -own.sum(axis=0)])
        columns = dense(rows.T @ own) if sparse.issparse(own) else product(rows.T, own)
        return columns + product(appended.T, others)

    if guess is None:
        # Each axis is a sum of a few rows with random signs, which takes no dense product.
        signs = rng.choice(np.array([-1, 1], np.float32), size)
        cells = np.arange(size), rng.permutation(size) % n_components
        axes = at_most_one(mixtures(sparse.csr_array((signs, cells))))
        guess = axes, product(rows, axes)
    axes, Z = guess
    Z = np.vstack([Z - center @ axes, product(extra, axes)])
    # Along sums of rows, the components differ in size as their variances do.
    axes = orthonormal(mixtures(orthonormal(Z, squared=True)))
    return quantised(axes) if sparse.issparse(rows) else axes
