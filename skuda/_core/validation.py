"""Check what users pass, without copying large inputs. Each error names the argument."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from skuda._core.imbalance import check_labels, refuse_label_matrix
from skuda._core.spelling import composed, warn_of_spellings
from skuda._features.arrays import Matrix, is_tensor, namespace, to_host
from skuda._features.encoding import read_numbers
from skuda._features.frames import Columns, column_names, has_only_numbers, is_frame


def check_features(estimator: Any, X: Any, name: str, reset: bool = False) -> Matrix:
    """Check shape, type and column names. Values are checked as they are read."""
    _require_given(X, name)
    _refuse_several_tables(X, name)
    with blaming(name):
        if is_frame(X):
            check_columns(estimator, X, reset)
            if not has_only_numbers(X):
                columns = Columns(X)
                return read_numbers(columns, np.arange(len(columns.names)), ())
        if is_tensor(X):
            checked = _check_tensor(X)
        elif np.ma.is_masked(X):
            raise ValueError("It has masked values. Pass X.filled(np.nan) if they are gaps.")
        else:
            checked = check_array(X, accept_sparse="csr", ensure_all_finite=False)
            if checked.dtype.kind not in "biuf":
                checked = checked.astype(np.float32)  # such as a list that holds None
        if not is_frame(X):
            check_columns(estimator, checked, reset)
    return checked


def count_rows(X: Any, name: str) -> int:
    """Check input of any kind, which a user's classifier will judge."""
    _require_given(X, name)
    if isinstance(X, list | tuple) and X and hasattr(X[0], "columns"):  # arrays could be images
        _refuse_several_tables(X, name)
    if not hasattr(X, "__len__") or isinstance(X, str):
        raise ValueError(f"{name} must hold a row for each sample; got a {type(X).__name__}.")
    if (n_rows := X.shape[0] if hasattr(X, "shape") else len(X)) == 0:
        raise ValueError(f"{name} has 0 samples.")
    return n_rows


def _require_given(X: Any, name: str) -> None:
    if X is None:
        raise ValueError(f"{name} is missing. Call fit(Xs, ys, Xt), then predict(X).")
    if hasattr(X, "collect") and not hasattr(X, "shape"):
        raise ValueError(f"{name} is a lazy frame, but its rows are needed. Pass {name}.collect().")
    if isinstance(X, Iterator) or any(kind.__name__ == "DataLoader" for kind in type(X).__mro__):
        raise ValueError(
            f"{name} is a {type(X).__name__}, but all its rows are needed at once. Join the "
            "batches' features first, as in torch.cat([x for x, _ in loader])."
        )


def _refuse_several_tables(X: Any, name: str) -> None:
    parts = list(X.values()) if isinstance(X, Mapping) else X
    if isinstance(parts, list | tuple) and parts and getattr(parts[0], "ndim", 0) == 2:
        raise ValueError(
            f"{name} is a {type(X).__name__} of {len(parts)} arrays, but must be one array of rows "
            "by features. Stack them with np.vstack or pd.concat, or take one at a time."
        )


def check_columns(estimator: Any, X: Any, reset: bool) -> None:
    """scikit-learn compares column names only if they are text."""
    if 0 in X.shape:
        check_array(np.empty(X.shape))  # for its message
    columns = np.asarray(column_names(X) if is_frame(X) else [])
    if reset:
        estimator._column_numbers = columns if columns.dtype.kind == "i" else np.empty(0)
    expected = estimator._column_numbers
    if not np.array_equal(columns, expected) and set(columns.tolist()) == set(expected.tolist()):
        raise ValueError("It has the source's columns in another order.")
    validate_data(estimator, X, reset=reset, skip_check_array=True)


def check_source_labels(y: Any, n_rows: int) -> np.ndarray:
    if y is None:
        raise ValueError("ys is missing: fit requires y to be passed, but the target y is None.")
    y = to_host(y)
    with blaming("ys"):
        refuse_label_matrix(y)
        y = column_or_1d(y, warn=True)
    labels = check_labels(y, "ys")
    if len(labels) != n_rows:
        raise ValueError(f"ys has {len(labels)} labels, but Xs has {n_rows} rows.")
    if labels.dtype.kind != "U":
        return labels
    given = np.unique(labels)
    # A name with one form keeps it, so that predictions equal the user's own labels.
    forms = Counter(map(composed, given))
    names = np.array([composed(name) if forms[composed(name)] > 1 else name for name in given])
    warn_of_spellings(names, "ys")
    return labels if len(forms) == len(given) else names[given.searchsorted(labels)]


def check_weights(values: Any, name: str, length: int, per: str) -> np.ndarray:
    """Return non-negative numbers, scaled so that the largest is one."""
    with blaming(name):
        weights = check_array(to_host(values), ensure_2d=False, dtype=np.float64)
    if weights.shape != (length,):
        raise ValueError(f"{name} needs one value per {per} ({length}); got shape {weights.shape}.")
    if weights.min() < 0 or weights.max() == 0:
        raise ValueError(f"{name} must not be negative, and its weights must not all be zero.")
    return (weights / weights.max()).astype(np.float32)


def check_prior(prior: Any, name: str, classes: np.ndarray) -> np.ndarray:
    """Return shares in the order of `classes`, from a sequence or a mapping of label to share."""
    if hasattr(prior, "keys"):  # a dict, or a pandas Series such as value_counts() returns
        given, labels = dict(prior), classes.tolist()
        if strangers := [label for label in given if label not in labels]:
            raise ValueError(f"{name} names {strangers}, which are not among the classes {labels}.")
        prior = [given.get(label, 0) for label in labels]
    weights = check_weights(prior, name, len(classes), "class")
    return weights / weights.sum()


def refuse_ruled_out(shares: np.ndarray, rows: np.ndarray, labels: Sequence[Any]) -> None:
    """Take the share that `target_prior` gives to each label's class."""
    if (shares == 0).any():
        first = int(shares.argmin())
        raise ValueError(
            f"yt has {labels[first]!r} for row {rows[first]}, a class to "
            "which target_prior gives no share. Change it with set_params, or set it to None."
        )


def add_unknown_label(classes: np.ndarray, label: Any) -> np.ndarray:
    """Return the sorted classes with the open set's label among them."""
    extra = np.array([label])
    kinds = {"U": "U", "b": "b"}.get(classes.dtype.kind, "iuf")
    fractional = extra.dtype.kind == "f" and not (extra % 1 == 0).all()
    if extra.shape != (1,) or extra.dtype.kind not in kinds or fractional:
        raise ValueError(
            f"unknown_label={label!r} must be of the same kind as the labels in ys, "
            f"such as {classes[0].item()!r}."
        )
    if label in classes:
        raise ValueError(f"unknown_label={label!r} is already a class in ys. Choose another.")
    dtype: Any = {"U": str, "f": classes.dtype}.get(classes.dtype.kind, np.int64)
    return np.sort(np.array([*classes.tolist(), label], dtype=dtype))


def _check_tensor(X: Any) -> Matrix:
    if X.ndim != 2 or X.numel() == 0 or X.is_complex():
        raise ValueError(f"Expected real rows by features; got {X.dtype} of {tuple(X.shape)}.")
    return X if X.layout == namespace(X).strided else sparse_from_tensor(X)


def sparse_from_tensor(X: Any) -> sparse.csr_array:
    entries = X.detach().to_sparse_coo().coalesce().cpu()
    return sparse.csr_array((entries.values().float().numpy(), entries.indices().numpy()), X.shape)


@contextmanager
def blaming(name: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        # scikit-learn prints up to a thousand values of an array that has the wrong shape.
        cause = re.sub(r"(?s):\narray=.*\.\n", ". ", str(error))
        raise ValueError(f"Cannot use {name}: {cause}") from error
