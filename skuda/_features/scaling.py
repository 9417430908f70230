"""Bring every column to a unit of its own, whatever the width of the table."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from skuda._constants import CLIP, ONE_SIDED, SPARSE_COLUMNS, UNIT_QUANTILE, UNIT_SIGMAS
from skuda._features.arrays import Array, Matrix, dense, namespace, sorted_rows
from skuda._features.blocks import by_rows


@dataclass(frozen=True)
class Scaling:
    """Maps columns one by one. A part that is None is skipped."""

    columns: Array = None  # keep these
    root: Array = None  # take the signed square root where this is true
    offset: Array = None  # subtract this
    factor: Array = None  # and multiply by this

    def __call__(self, block: Matrix) -> Matrix:
        if self.columns is not None:
            block = block[:, self.columns]
        if self.factor is None:
            return block if self.root is None else signed_root(block, self.root)
        if self.offset is not None:
            block = dense(block)
        values, root, factor = _by_value(block, self.root, self.factor)
        with np.errstate(over="ignore"):  # what overflows is clipped later
            values = values + 0 if root is None else signed_root(values, root)
            if self.offset is not None:
                values -= self.offset
            values *= factor
        return _with_values(block, values)

    def input_columns(self, scaled_columns: np.ndarray) -> np.ndarray:
        return scaled_columns if self.columns is None else self.columns[scaled_columns]

    def then(self, center: np.ndarray, gain: np.ndarray) -> Self:
        """Return the scaling that goes on to subtract `center` and multiply by `gain`."""
        if self.offset is None:
            return replace(self, factor=self.factor * gain)
        shift = np.divide(center, self.factor, out=np.zeros_like(center), where=self.factor > 0)
        return replace(self, offset=self.offset + shift, factor=self.factor * gain)


def clipped(block: Matrix, low: Array, high: Array, in_place: bool = False) -> Matrix:
    if low is None:
        return block
    values, low, high = _by_value(block, low, high)
    xp = namespace(values)
    values = xp.maximum(values, low, out=values if in_place else None)
    return _with_values(block, xp.minimum(values, high, out=values))


def fit_scaling(sample: Matrix, few: np.ndarray) -> Scaling:
    """Fit to the rows `few`, and to the whole sample for a column that is constant in those."""
    if sparse.issparse(sample):
        used, counts = np.unique(sample.indices if sample.nnz else [0], return_counts=True)
        commonest = np.sort(np.argsort(-counts, kind="stable")[:SPARSE_COLUMNS])
        columns = used[commonest]
        sizes = abs(sample[:, columns]).sum(axis=0, dtype=float) / counts[commonest]
        root = np.ones(len(columns), bool)
        return Scaling(columns, root, factor=_inverse(np.sqrt(sizes) / UNIT_SIGMAS))

    values = sample[few]
    root = _columns_to_root(values)
    median, unit = median_and_unit(signed_root(values, root))
    if (rare := np.flatnonzero(unit == 0)).size:
        distances = abs(signed_root(sample[:, rare], root[rare]) - median[rare])
        unit[rare] = distances.max(axis=0) / UNIT_SIGMAS
    return Scaling(None, root if root.any() else None, median, _inverse(unit))


def median_and_unit(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's median, and what would be its standard deviation were it normal.

    Rows at the median are left out, or a rare flag would be blown up. So are rows at the largest
    distance, which may be a sentinel such as -999.
    """
    median, unit = by_rows(_medians_and_units, values.T).T.copy()
    return median, unit


def _medians_and_units(columns: np.ndarray) -> np.ndarray:
    columns, n_values = sorted_rows(columns), columns.shape[1]
    median = columns[:, n_values // 2].copy()
    columns -= median[:, None]
    distances = np.abs(columns, out=columns)
    distances.sort()
    start = (distances == 0).sum(axis=1)
    stop = (distances < distances[:, -1:]).sum(axis=1)
    position = start + (np.maximum(stop - start, 0) * UNIT_QUANTILE).astype(int)
    found = distances[np.arange(len(median)), np.minimum(position, n_values - 1)]
    return np.c_[median, found / UNIT_SIGMAS]


def widened_limits(target: Matrix, low: Array, high: Array) -> tuple[Array, Array]:
    """Return limits that also cover the bulk of a target, which may have moved far."""
    if low is None or sparse.issparse(target):
        return low, high
    far = np.float32(1e6)
    median, unit = median_and_unit(target.clip(-far, far))
    reach = CLIP / 2 * unit
    return np.minimum(low, median - reach), np.maximum(high, median + reach)


def _columns_to_root(values: np.ndarray) -> np.ndarray:
    """Choose columns of magnitudes, such as counts and activations, that a root makes less skew."""
    one_sided, chosen = by_rows(_gain_from_roots, values.T).T.copy()
    # Rooting every column is faster than rooting most.
    return one_sided if one_sided.all() and chosen.mean() > UNIT_QUANTILE else chosen


def _gain_from_roots(columns: np.ndarray) -> np.ndarray:
    """Return for each column whether it holds magnitudes, and whether a root helps it too."""
    values = columns.T * _inverse(abs(columns).max(axis=1))
    one_sided = abs(values.sum(axis=0)) >= ONE_SIDED * abs(values).sum(axis=0)
    less_skew = _skewness(signed_root(values, np.True_)) <= _skewness(values) + 1e-3
    return np.c_[one_sided, one_sided & less_skew]


def _skewness(values: np.ndarray) -> np.ndarray:
    values = values - values.mean(axis=0)
    squares = values * values
    return abs((squares * values).mean(axis=0)) / (squares.mean(axis=0) ** 1.5 + 1e-30)


def signed_root(values: Array, chosen: Array) -> Array:
    xp = namespace(values)
    everywhere = xp is np and chosen.all()  # a device would have to be waited for
    if everywhere and values.min(initial=0) == 0:
        return np.sqrt(values)
    roots = abs(values)
    xp.copysign(xp.sqrt(roots, out=roots), values, out=roots)
    return roots if everywhere else xp.where(chosen, roots, values)


def _inverse(unit: np.ndarray) -> np.ndarray:
    """Return factors under which a constant column counts for nothing."""
    return np.divide(1, unit, out=np.zeros(len(unit), np.float32), where=unit > 1e-35)


def _by_value(block: Matrix, *by_column: Any) -> tuple[Any, ...]:
    """Return a block's stored values, and each column's setting in a shape that suits them."""
    if not sparse.issparse(block):
        return block, *by_column
    return block.data, *(None if part is None else part[block.indices] for part in by_column)


def _with_values(block: Matrix, values: Array) -> Matrix:
    if not sparse.issparse(block):
        return values
    return sparse.csr_array((values, block.indices, block.indptr), block.shape)
