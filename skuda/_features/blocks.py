"""Read a user's matrix as float32, a block at a time, without copying it whole."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from skuda._features.arrays import Matrix, is_tensor, namespace, to_host

# A CPU block stays in the cache from one operation to the next; a GPU wants few, large ones.
CPU_BLOCK_VALUES = 2**20
GPU_BLOCK_VALUES = 2**25
# Sparse matrices up to this width are read as dense blocks, and give the dense result exactly.
MAX_DENSE_WIDTH = 8192


def stays_sparse(X: Matrix) -> bool:
    return sparse.issparse(X) and X.shape[1] > MAX_DENSE_WIDTH


def read_rows(X: Matrix, rows: np.ndarray, name: str) -> Matrix:
    """Return a finite copy of some rows, on the host."""
    return to_host(_read(X, rows, name))


def read_blocks(
    X: Matrix, name: str, device: Any = None, rows: np.ndarray | None = None
) -> Iterator[Matrix]:
    """Yield finite blocks on a torch device, or else where `X` is. Never write to them."""
    on_gpu = device is not None or (is_tensor(X) and X.device.type != "cpu")
    width = X.nnz // X.shape[0] if stays_sparse(X) else X.shape[1]
    size = max(64, (GPU_BLOCK_VALUES if on_gpu else CPU_BLOCK_VALUES) // max(width, 256))
    for start in range(0, X.shape[0] if rows is None else len(rows), size):
        part = slice(start, start + size)
        block = _read(X, part if rows is None else rows[part], name)
        if device is not None and not sparse.issparse(block):
            import torch

            block = torch.asarray(block, device=device, copy=True)
        yield block


def require_finite(X: Matrix, name: str) -> None:
    for _ in read_blocks(X, name):
        pass


def _read(X: Matrix, rows: slice | np.ndarray, name: str) -> Matrix:
    block = X[rows]
    with np.errstate(over="ignore"):  # what overflows is refused below, as infinite
        if is_tensor(block):
            values = block = block.detach().float()
        elif stays_sparse(X):
            block = sparse.csr_array(block, dtype=np.float32, copy=True)
            block.sum_duplicates()
            block.eliminate_zeros()
            values = block.data
        else:
            block = block.toarray() if sparse.issparse(block) else block
            values = block = np.ascontiguousarray(block, np.float32)
    xp = namespace(values)
    if not xp.isfinite(values).all():
        if xp.isnan(values).any():
            raise ValueError(f"{name} contains NaN. Impute or drop the missing values first.")
        raise ValueError(f"{name} contains infinity or a value too large for float32.")
    return block
