"""Choose a reader for a feature file, and finish what it returns."""

import csv
import lzma
import os
import struct
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from scipy import sparse
from scipy.io.matlab import MatReadError

from skuda._core.spelling import warn_of_spellings
from skuda.datasets._arrays import OPENERS, read_arrays, read_label_array
from skuda.datasets._columns import choose_columns, choose_label_column
from skuda.datasets._contents import MISSING, Contents
from skuda.datasets._delimited import read_text
from skuda.datasets._labels import as_classes, as_vector, rows_of_domain
from skuda.datasets._parquet import read_parquet
from skuda.datasets._request import COMPRESSIONS, Request
from skuda.datasets._svmlight import read_svmlight

Columns = str | int | Sequence[str | int] | None

_READERS: dict[str, Callable[[Request], Contents]] = {
    **dict.fromkeys(["csv", "tsv", "txt", "arff"], lambda r: choose_columns(read_text(r), r)),
    **dict.fromkeys(["svmlight", "libsvm", "svm"], read_svmlight),
    **dict.fromkeys(OPENERS, read_arrays),
    "parquet": read_parquet,
}
_APPLIES_TO = {
    **dict.fromkeys(["ignore", "keep", "index"], "csv tsv txt arff parquet"),
    **dict.fromkeys(["header", "delimiter", "decimal"], "csv tsv txt"),
    **dict.fromkeys(["n_features", "zero_based"], "svmlight libsvm svm"),
    "transpose": " ".join(OPENERS),
}
# What the libraries raise when a file ends early.
_DAMAGE = (EOFError, IndexError, OSError, RuntimeError, MatReadError, struct.error)


def load_features(
    path: str | os.PathLike[str],
    *,
    labels: Columns = "auto",
    labels_file: str | os.PathLike[str] | None = None,
    features: str | None = None,
    as_frame: bool | str = "auto",
    domain: Columns = None,
    domain_column: str | int | None = "auto",
    format: str | None = None,
    ignore: Columns = None,
    keep: Columns = None,
    index: bool | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    n_features: int | None = None,
    zero_based: bool | None = None,
    transpose: bool | None = None,
    max_bytes: float | None = None,
) -> tuple[Any, np.ndarray | None]:
    """Read features, and labels where there are any, from a file.

    Reads CSV, ARFF and svmlight (plain or compressed), Parquet, ``.npy``, ``.npz``, ``.mat``,
    ``.h5`` and ``.pt``. Most files need only `path`; an ambiguous or damaged one gets a
    ValueError that names the cause and the argument to pass. Pickled objects are never loaded.

    Parameters
    ----------
    path : str or path-like
        The file.
    labels : str, int, list or None, default="auto"
        The label column (name or position), one-hot columns, or array; None if there is none.
        "auto" takes a usual name such as ``y``, or a last column that alone could be labels.
    labels_file : str or path-like, default=None
        A second file, with a label for each row. `labels` then refers to this file.
    features : str, default=None
        The array that holds the features, or the file within a zip.
    as_frame : bool or "auto", default="auto"
        Whether `X` is a pandas DataFrame. With "auto" it is if the file names its columns or has
        text among them, so that the estimators can match the columns by name.
    domain : str, int or list, default=None
        Keep only the rows of this domain, or of these. By default all rows are kept.
    domain_column : str, int or None, default="auto"
        The column or array that gives each row's domain, if not ``domain`` or the like.
    format : str, default=None
        The file's usual ending, such as "csv" or "svmlight", if it has another.
    ignore, keep : str, int or list, default=None
        A table's columns to leave out, and those that are features whatever their names.
    index, header : bool, default=None
        Whether the first column is an index, and the first row holds names. Detected by default.
    delimiter, decimal, encoding : str, default=None
        A CSV's separator (" " is any white space) and decimal mark, and its encoding if not UTF-8.
    n_features : int, default=None
        An svmlight file's width, which it does not record. By default the last column used.
    zero_based : bool, default=None
        Whether an svmlight file counts columns from 0. By default, whether it uses index 0.
    transpose : bool, default=None
        Whether an array has a sample in each column. By default, whether its labels show that.
    max_bytes : int, default=None
        The most that a file may expand to. By default 1 GiB, or 100 times its size if more.

    Returns
    -------
    X : DataFrame, ndarray or CSR matrix of shape (n_rows, n_features)
        Numbers are float32. Sparse where the file is. ``.npy`` and ``.pt`` are memory-mapped if
        float32, and so is a float16 ``.npy``, which stays float16.
    y : ndarray of shape (n_rows,) or None
        Integers or text, never renumbered. None where the file has no labels.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skuda.datasets import load_features
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "features.csv")
    ...     _ = path.write_text("0.5,1.5,3.0\\n2.5,0.25,1.0\\n")
    ...     X, y = load_features(path)
    >>> X.tolist(), y.tolist()
    ([[0.5, 1.5], [2.5, 0.25]], [3, 1])
    """
    arguments = dict(locals())
    if as_frame not in (True, False, "auto"):
        raise ValueError(f"as_frame must be True, False or 'auto'; got {as_frame!r}.")
    with _reading(arguments | {"labels": labels if labels_file is None else None}) as request:
        if request.format not in _READERS:
            raise ValueError(f"unknown format. Pass format= as one of {', '.join(_READERS)}.")
        for name, formats in _APPLIES_TO.items():
            if arguments[name] is not None and request.format not in formats.split():
                raise ValueError(f"{name}= does not apply to {request.format} files.")
        found = _READERS[request.format](request)
        X, n_rows = found.X, found.X.shape[0]
        if 0 in X.shape:
            raise ValueError(f"it is empty: the features have shape {X.shape}.")
        rows: slice | np.ndarray = slice(None)
        if domain is not None:
            if found.domains is None:
                raise ValueError("it has no domain column. Name one with domain_column=.")
            rows = rows_of_domain(as_vector(found.domains, n_rows, "domains"), domain)
            X = X[rows].astype(np.float32, copy=False)
        # pandas numbers the columns that have no names, and repeated names cannot be matched.
        counted = [str(column) for column in range(X.shape[1])]
        is_named = len(set(found.names)) == X.shape[1] and list(found.names) != counted
        if as_frame and (as_frame != "auto" or is_named or found.text):
            X = _as_frame(X, found, rows)

    second = {"labels": labels, "encoding": encoding, "max_bytes": max_bytes}
    with _reading(dict.fromkeys(arguments) | second | {"path": labels_file or path}) as request:
        if labels_file is not None and request.format in OPENERS:
            found = read_label_array(request)
        elif labels_file is not None:
            found = choose_label_column(read_text(request), request)
        if found.labels is None:
            return X, None
        lines = None if found.line_numbers is None else found.line_numbers[:n_rows]
        values = as_vector(found.labels, n_rows, "labels")[rows]
        if (y := as_classes(values, None if lines is None else lines[rows])) is not None:
            warn_of_spellings(y, str(request.path))
        return X, y


def _as_frame(X: Any, found: Contents, rows: slice | np.ndarray) -> Any:
    import pandas as pd

    if sparse.issparse(X):
        raise ValueError("it is sparse, and as_frame=True would fill it.")
    frame = pd.DataFrame(X, columns=found.names or None, copy=False)
    for column, cells in found.text:
        text = pd.Series(cells[rows], dtype="str")
        frame.isetitem(column, text.mask(text.isin(MISSING)))
    return frame


@contextmanager
def _reading(arguments: dict[str, Any]) -> Iterator[Request]:
    """Fill in the defaults, and put the file's name on whatever goes wrong with it."""
    request = Request(**arguments)
    request.path = path = Path(request.path).expanduser()
    inner = Path(path.stem) if path.suffix.lower() in COMPRESSIONS else path
    request.format = request.format or inner.suffix.lower()[1:] or ("csv" if inner != path else "")
    request.max_bytes = request.max_bytes or max(2**30, 100 * path.stat().st_size)
    with path.open("rb") as file:  # A missing or forbidden file keeps its usual error.
        if file.read(23) == b"version https://git-lfs":
            raise ValueError(f"Cannot load {path}: it is a Git LFS pointer. Run git lfs pull.")
    try:
        yield request
    except (ValueError, csv.Error) as error:
        fix = ". Pass encoding=, such as 'cp1252' or 'utf-16'." * isinstance(error, UnicodeError)
        raise ValueError(f"Cannot load {path}: {error}{fix}") from error
    except (*_DAMAGE, lzma.LZMAError, zlib.error, BadZipFile) as error:
        raise ValueError(f"Cannot load {path}: it is cut off or damaged ({error}).") from error
