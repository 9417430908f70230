"""Read a user's matrix as float32 tensors, a block at a time, without copying it whole."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

Matrix = Any  # a numpy array, a CSR matrix or a dense tensor

# A CPU block stays in the cache from one operation to the next; a GPU wants few, large ones.
CPU_BLOCK_VALUES = 2**20
GPU_BLOCK_VALUES = 2**26
# Sparse matrices up to this width are read as dense blocks, and give the dense result exactly.
MAX_DENSE_WIDTH = 8192


def stays_sparse(X: Matrix) -> bool:
    return sparse.issparse(X) and X.shape[1] > MAX_DENSE_WIDTH


def read_rows(X: Matrix, rows: slice | np.ndarray, device: torch.device) -> Tensor:
    """Return some rows. They may share memory with `X`, so never write to them."""
    block = X[rows]
    if isinstance(block, Tensor):
        return block.detach().to(device, torch.float32)
    if stays_sparse(X):
        entries = block.tocoo()
        positions = torch.from_numpy(np.stack([entries.row, entries.col]))
        values = _as_float32(entries.data, torch.device("cpu"))
        with_duplicates = torch.sparse_coo_tensor(
            positions, values, block.shape, device=device, check_invariants=False
        )
        return with_duplicates.coalesce()
    return _as_float32(block.toarray() if sparse.issparse(block) else block, device)


def read_blocks(X: Matrix, device: torch.device) -> Iterator[tuple[slice, Tensor]]:
    values = CPU_BLOCK_VALUES if device.type == "cpu" else GPU_BLOCK_VALUES
    width = X.nnz // X.shape[0] if stays_sparse(X) else X.shape[1]
    size = max(64, values // max(width, 256))
    for start in range(0, X.shape[0], size):
        rows = slice(start, start + size)
        yield rows, read_rows(X, rows, device)


def _as_float32(array: np.ndarray, device: torch.device) -> Tensor:
    # torch widens float16 far faster than numpy, but takes no read-only or reversed array.
    dtype = np.float16 if array.dtype == np.float16 else np.float32
    with np.errstate(over="ignore"):  # what overflows is refused later, as infinite
        array = np.require(array, dtype, ["C", "W", "A"])
    if min(array.strides) < 0:  # a reversed axis of length one still counts as contiguous
        array = array.copy()
    return torch.from_numpy(array).to(device).float()
