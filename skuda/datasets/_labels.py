"""Turn the labels and domains that a reader found into plain vectors."""

from typing import Any

import numpy as np

from skuda._core.spelling import composed
from skuda._features.arrays import dense
from skuda.datasets._contents import MISSING, abridged, is_code, is_number


def as_vector(values: Any, n_rows: int, what: str) -> np.ndarray:
    values = np.array(dense(values))
    if values.ndim == 2 and min(values.shape) > 1 and n_rows in values.shape:
        values = from_one_hot(values if len(values) == n_rows else values.T)
    if values.size != n_rows or max(values.shape, default=1) != n_rows:
        fix = "If each sample is a column, pass transpose=True."
        raise ValueError(f"{what} of shape {values.shape} do not fit {n_rows} rows. {fix}")
    values = values.ravel()
    if values.dtype == object:  # MATLAB cells and HDF5 strings
        values = np.array([np.asarray(value).item() for value in values])
    if values.dtype.kind == "S":
        values = np.char.decode(values, "utf-8")
    if values.dtype.kind not in "biufU":
        raise ValueError(f"the {what} must be numbers or text; save them as a plain array.")
    return np.array([composed(v.strip()) for v in values]) if values.dtype.kind == "U" else values


def from_one_hot(marks: np.ndarray) -> np.ndarray:
    if (wrong := ((marks == 1).sum(axis=1) != 1) | ((marks != 0).sum(axis=1) != 1)).any():
        raise ValueError(f"row {wrong.argmax()} of the labels is not one-hot. Choose with labels=.")
    return marks.argmax(axis=1)


def as_classes(values: np.ndarray, line_numbers: np.ndarray | None) -> np.ndarray | None:
    """Whole numbers as int64, names as text, and None where every label is missing."""

    def refuse(rows: np.ndarray, fault: str) -> None:
        if rows.any():
            row = rows.argmax()
            place = f"row {row}" if line_numbers is None else f"line {line_numbers[row]}"
            raise ValueError(f"the label in {place}, {str(values[row])!r}, {fault}")

    text = values.astype(str)
    numeric = all(is_number(name) and not is_code(name) for name in np.setdiff1d(text, MISSING))
    missing = np.isin(text, MISSING if numeric else ["", "?"])
    if missing.all():
        return None
    refuse(missing, "is missing. The file is cut off or only partly labelled.")
    if values.dtype.kind == "U" and not numeric:
        return values
    if values.dtype.kind in "Uf":
        whole = np.isfinite(values := values.astype(float)) & (values == np.round(values))
        refuse(~whole, "is not a whole number. Say where the classes are with labels=.")
    return values.astype(np.int64)


def rows_of_domain(domains: np.ndarray, wanted: Any) -> np.ndarray:
    def plain(value: Any) -> Any:
        return float(value) if is_number(str(value)) else composed(str(value))

    present, codes = np.unique(domains, return_inverse=True)
    code_of = {plain(value): code for code, value in enumerate(present.tolist())}
    names = np.atleast_1d(wanted).tolist()
    if not names or any(plain(name) not in code_of for name in names):
        raise ValueError(f"domain={wanted!r} is not among {abridged(present.tolist())}.")
    return np.isin(codes, [code_of[plain(name)] for name in names])
