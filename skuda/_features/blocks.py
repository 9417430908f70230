"""Read a user's matrix as float32, a block at a time, without copying it whole."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from skuda._features.arrays import Matrix, is_tensor, namespace, to_host
from skuda._features.threads import in_threads, with_progress

# A CPU block stays in the cache from one operation to the next; a GPU wants few, large ones.
CPU_BLOCK_VALUES = 2**20
GPU_BLOCK_VALUES = 2**26
LEAST_WIDTH = 256  # a narrower row still becomes about this many values on its way
BUFFER_VALUES = 1024  # numpy copies rows that are shorter than its buffer whenever it broadcasts
# Sparse matrices up to this width are read as dense blocks, and give the dense result exactly.
MAX_DENSE_WIDTH = 8192


class GapError(ValueError):
    """Most input has no gap, and is read without looking for any but in this way."""


def stays_sparse(X: Matrix) -> bool:
    return sparse.issparse(X) and X.shape[1] > MAX_DENSE_WIDTH


def device_for(X: Matrix, wanted: Any = None) -> Any:
    """Return the torch device on which to work on `X`, or None for numpy."""
    if stays_sparse(X):
        return None
    return wanted or (X.device if is_tensor(X) and X.device.type != "cpu" else None)


def read_rows(X: Matrix, rows: np.ndarray, name: str) -> Matrix:
    """Return a finite copy of some rows, on the host."""
    if isinstance(X, np.ndarray):
        return by_rows(lambda part: _read(X, part, name, None), rows, width=X.shape[1])
    return _read(X, rows, name, None)


def map_blocks(
    function: Callable[[Matrix, Any], Any],
    X: Matrix,
    name: str,
    device: Any = None,
    rows: np.ndarray | None = None,
    progress: str | None = None,
) -> list[Any]:
    """Call the function on each finite block, which it must not write to, and its rows' index."""
    n_rows = X.shape[0] if rows is None else len(rows)
    parts = _slices(n_rows, _row_size(X), GPU_BLOCK_VALUES if device else CPU_BLOCK_VALUES)

    def on_block(part: slice) -> Any:
        index = part if rows is None else rows[part]
        usual = np.setbufsize(BUFFER_VALUES)  # for this thread alone
        try:
            return function(_read(X, index, name, device), index)
        finally:
            np.setbufsize(usual)

    if device is None:
        return in_threads(on_block, parts, progress)
    from skuda._features.precision import full_precision

    with full_precision(device):
        return list(with_progress(map(on_block, parts), len(parts), progress))


def by_rows(function: Callable[..., Matrix], *inputs: Matrix, width: int | None = None) -> Matrix:
    """Apply a function that treats each row by itself, on all cores.

    `width` is the values that it handles for a row, if the first input's would mislead.
    """
    n_rows = inputs[0].shape[0]
    parts = _slices(n_rows, width or _row_size(inputs[0]), CPU_BLOCK_VALUES)
    if len(parts) == 1 or getattr(inputs[0], "format", "csr") != "csr":
        return function(*inputs)
    joined: dict[str, np.ndarray] = {}

    def on_part(part: slice) -> Matrix:
        found = function(*(rows[part] for rows in inputs))
        if sparse.issparse(found):
            return found
        # The first thread to get here supplies the array, and each copies while its part is cached.
        joined.setdefault("dense", np.empty((n_rows, *found.shape[1:]), found.dtype))[part] = found
        return None

    sparse_parts = in_threads(on_part, parts)
    return joined["dense"] if joined else sparse.vstack(sparse_parts, "csr")


def by_classes(function: Callable[..., np.ndarray], values: np.ndarray, *others: Matrix) -> Matrix:
    """The same for a few passes over values by row and class, which need threads only if many."""
    return by_rows(function, values, *others, width=values.shape[1])


def summed(function: Callable[[slice], tuple], n_rows: int, width: int) -> list[Any]:
    """Add up each of the terms that a function returns for parts of the rows, on all cores."""
    # Few parts, since each one's terms may be large.
    parts = _slices(n_rows, width, max(CPU_BLOCK_VALUES, n_rows * width // 4 + 1))
    found = in_threads(function, parts) if len(parts) > 1 else map(function, parts)
    return [sum(others, first) for first, *others in zip(*found, strict=True)]


def require_finite(X: Matrix, name: str, verbose: bool = False) -> Matrix:
    progress = f"Checking {name}" if verbose else None
    map_blocks(lambda *_: None, X, name, device_for(X), progress=progress)
    return X


def has_gaps(X: Matrix, name: str, verbose: bool = False) -> bool:
    """Tell whether there is a NaN. An infinite value before the first is refused."""
    try:
        require_finite(X, name, verbose)
    except GapError:
        if stays_sparse(X):  # filling needs its columns' medians, which are not kept
            raise
        return True
    return False


def _row_size(X: Matrix) -> int:
    return max(LEAST_WIDTH, X.nnz // X.shape[0] if stays_sparse(X) else X.shape[1])


def _slices(n_rows: int, width: int, n_values: int) -> list[slice]:
    """Cut the rows into equal parts: one if they are few, or else a number that two cores share."""
    blocks = n_rows * width / n_values
    n_parts = 1 if blocks < 1 / 4 else min(2 * int(np.ceil(blocks / 2)), 1 + n_rows // 64)
    return [slice(*ends) for ends in pairwise(n * n_rows // n_parts for n in range(n_parts + 1))]


def _read(X: Matrix, rows: slice | np.ndarray, name: str, device: Any) -> Matrix:
    block = X[rows]
    with np.errstate(over="ignore"):  # what overflows is refused below, as infinite
        if is_tensor(block):
            block = block.detach().float()
            values = block = block.to(device) if device else np.ascontiguousarray(to_host(block))
        elif stays_sparse(X):
            block = sparse.csr_array(block, dtype=np.float32, copy=True)
            block.sum_duplicates()
            block.eliminate_zeros()
            values = block.data
        else:
            block = block.toarray() if sparse.issparse(block) else block
            values = block = np.ascontiguousarray(block, np.float32)
            if device is not None:
                import torch

                values = block = torch.tensor(block, device=device)
    xp, flat = namespace(values), values.reshape(-1)
    # A sum of squares is the quickest look at every value, but it can overflow by itself.
    if not (xp.isfinite(xp.vdot(flat, flat)) or xp.isfinite(values).all()):
        if xp.isnan(values).any():
            raise GapError(
                f"{name} contains NaN, which this model cannot fill. Put SimpleImputer before it "
                "in a pipeline."
            )
        raise ValueError(f"{name} contains infinity or a value too large for float32.")
    return block
