"""Turn whatever a user's classifier accepts into numbers, in which to look for a shift."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from skuda._adapted.classifier import shielded
from skuda._constants import HASHED_WORDS
from skuda._features.arrays import Matrix, to_host
from skuda._features.encoding import Encoding
from skuda._features.frames import is_frame


def last_input(fitted: Any, X: Any) -> Any:
    """Return what reaches the classifier's last step."""
    X = shielded(fitted, X)
    while True:
        if isinstance(fitted, FrozenEstimator):
            fitted = fitted.estimator
        elif hasattr(fitted, "best_estimator_"):
            fitted = fitted.best_estimator_
        elif isinstance(fitted, Pipeline):
            for _, step in fitted.steps[:-1]:
                X = step.transform(X) if hasattr(step, "transform") else X
            fitted = fitted[-1]
        else:
            return X


def as_table(X: Any) -> Any:
    """Return a frame or a matrix as it is, and text as word counts; None for anything else."""
    if is_frame(X):
        return X
    if isinstance(X, list | tuple):
        X = np.array(X, object)
    table = X if sparse.issparse(X) else np.asarray(to_host(X))
    if table.ndim == 1 and all(isinstance(text, str) for text in table):
        words = HashingVectorizer(n_features=HASHED_WORDS, alternate_sign=False, dtype=np.float32)
        table = words.transform(table)
    return table if table.ndim == 2 else None


def as_numbers(table: Any, encoding: Encoding | None) -> Matrix:
    """The classifier has accepted the table, so an infinite value counts as a gap."""
    if encoding is None:
        table = sparse.csr_array(table, copy=True)
        table.data[~np.isfinite(table.data)] = 0
        return table
    encoded = encoding(table if encoding.numbers is not None else np.asarray(table, np.float32))
    encoded.numbers = without_infinities(encoded.numbers)
    return encoded


def without_infinities(values: np.ndarray) -> np.ndarray:
    return np.where(infinite, np.nan, values) if (infinite := np.isinf(values)).any() else values
