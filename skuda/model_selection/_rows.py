"""Count and pick rows of arrays, sparse matrices, data frames and lists."""

from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import issparse


def count_rows(X: Any, name: str) -> int:
    try:
        return X.shape[0] if hasattr(X, "shape") else len(X)
    except (IndexError, TypeError) as error:
        raise ValueError(f"{name} must be a collection of rows; got {X!r}.") from error


def check_one_label_per_row(X: Any, y: np.ndarray, X_name: str, y_name: str) -> None:
    if (n_rows := count_rows(X, X_name)) != len(y):
        raise ValueError(f"{X_name} has {n_rows} rows but {y_name} has {len(y)} labels.")


def check_count(value: Any, name: str, least: int = 1) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be an integer of at least {least}; got {value!r}.")


def take_rows(X: Any, rows: np.ndarray) -> Any:
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if issparse(X):
        return X.tocsr()[rows]
    return X[rows] if hasattr(X, "shape") else [X[row] for row in rows]


def shuffled_rank_in_class(codes: np.ndarray, random: np.random.RandomState) -> np.ndarray:
    """Number each class's rows 1, 2, 3, ... in a random order."""
    order = random.permutation(len(codes))
    order = order[np.argsort(codes[order], kind="stable")]
    counts = np.bincount(codes)
    ranks = np.empty(len(codes), dtype=int)
    ranks[order] = np.arange(1, len(codes) + 1) - np.repeat(counts.cumsum() - counts, counts)
    return ranks
