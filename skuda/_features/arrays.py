"""What lets one function serve numpy arrays and torch tensors, without importing torch."""

import sys
from typing import Any

import numpy as np
from scipy import sparse

Array = Any  # a numpy array or a dense tensor
Matrix = Any  # or a CSR matrix
SHORT_ROW = 48  # numpy reduces shorter rows faster when they are made columns


def is_tensor(values: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(values, torch.Tensor)


def namespace(values: Matrix) -> Any:
    """Return numpy or torch, which spell the functions that prediction needs alike."""
    return sys.modules["torch"] if is_tensor(values) else np


def to_host(values: Any) -> Any:
    return values.detach().cpu().numpy() if is_tensor(values) else values


def dense(values: Matrix) -> Array:
    return values.toarray() if sparse.issparse(values) else values


def squared_lengths(rows: Matrix) -> Array:
    if isinstance(rows, np.ndarray):
        return np.einsum("ij,ij->i", rows, rows)
    return (rows * rows).sum(axis=1)


def squared_distances(rows: Array, others: Array) -> Array:
    distances = rows @ (-2 * others.T)
    distances += squared_lengths(rows)[:, None]
    distances += squared_lengths(others)
    return namespace(rows).clip(distances, 0, None, out=distances)


def row_maxima(values: Array) -> Array:
    """Return a column of the largest values along the last axis."""
    if isinstance(values, np.ndarray) and values.ndim == 2 and values.shape[1] < SHORT_ROW:
        return np.ascontiguousarray(values.T).max(axis=0)[:, None]
    return namespace(values).amax(values, axis=-1, keepdims=True)


def sorted_rows(transposed: np.ndarray) -> np.ndarray:
    """Return a copy with each row sorted."""
    # A strip at a time, as a transposition that leaves the cache takes four times as long.
    strips = np.array_split(transposed, 1 + len(transposed) // 48)
    rows = np.vstack([strip.T.copy().T.copy() for strip in strips])
    rows.sort()
    return rows


def softmax(logits: Array) -> Array:
    values = logits - row_maxima(logits)
    namespace(values).exp(values, out=values)
    values /= _row_sums(values)
    return values


def normalised(values: Array) -> Array:
    """Scale the last axis to a sum of one, or leave it at zero."""
    return values / (_row_sums(values) + 1e-30)


def _row_sums(values: Array) -> Array:
    if isinstance(values, np.ndarray) and values.ndim > 1 and values.dtype.kind == "f":
        return np.einsum("...i->...", values)[..., None]  # several times as fast on short rows
    return values.sum(axis=-1, keepdims=True)


def one_hot(labels: np.ndarray, n_classes: int) -> np.ndarray:
    return (labels[:, None] == np.arange(n_classes)).astype(np.float32)


def widened(values: Array, width: int) -> Array:
    """Append columns of zeros, for classes that the source lacks."""
    missing = width - values.shape[-1]
    if missing == 0:
        return values
    xp = namespace(values)
    return xp.concatenate([values, *[xp.zeros_like(values[..., :1])] * missing], axis=-1)
