"""Turn whatever a user's classifier accepts into numbers, in which to look for a shift."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_array

from skuda._adapted.classifier import shielded
from skuda._constants import HASHED_WORDS
from skuda._core.tables import encode_source, fit_gaps, may_hide_identifiers
from skuda._features.arrays import Matrix, to_host
from skuda._features.encoding import Encoded, Encoding
from skuda._features.frames import column_names, has_only_numbers, in_order, is_frame
from skuda._features.samples import Labelled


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


def encode(table: Any, source: Labelled) -> Encoded:
    """Fit an encoding to a dense table of the source."""
    if has_only_numbers(table):
        values = _floats(table)
        if not (is_frame(table) and may_hide_identifiers(values, None)):
            names = np.array(column_names(table), object) if is_frame(table) else None
            return replace(fit_gaps(values, source), names=names)(values)
    encoded = encode_source(table, source)
    encoded.numbers = _floats(encoded.numbers)
    return encoded


def as_numbers(table: Any, encoding: Encoding | None) -> Matrix:
    """Take a sparse table where there is no encoding."""
    if encoding is None:
        table = sparse.csr_array(table, copy=True)
        table.data[~np.isfinite(table.data)] = 0
        return table
    table = in_order(table, encoding.names)
    if encoding.numbers is None:
        return encoding(_floats(table))
    encoded = encoding(table)
    encoded.numbers = _floats(encoded.numbers)
    return encoded


def _floats(table: Any) -> np.ndarray:
    """The classifier has accepted the table, so an infinite value counts as a gap."""
    with np.errstate(over="ignore"):
        values = check_array(
            table, dtype=np.float32, ensure_all_finite=False, ensure_min_features=0
        )
    return np.where(infinite, np.nan, values) if (infinite := np.isinf(values)).any() else values
