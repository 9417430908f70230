"""Choose a reader for a feature file, and finish what it returns."""

import lzma
import os
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io.matlab import MatReadError

from skuda.datasets._arrays import OPENERS, read_arrays, read_label_array
from skuda.datasets._columns import read_label_column, read_table
from skuda.datasets._compressed import format_of
from skuda.datasets._contents import Column, Contents
from skuda.datasets._labels import as_classes, as_vector, rows_of_domain
from skuda.datasets._svmlight import read_svmlight

_READERS: dict[str, Callable[..., Contents]] = {
    **dict.fromkeys(["csv", "tsv", "txt"], read_table),
    **dict.fromkeys(["svmlight", "libsvm", "svm"], read_svmlight),
    **{format: partial(read_arrays, format) for format in OPENERS},
}
# What the libraries raise when a file ends early.
_DAMAGE = (
    EOFError,
    IndexError,
    OSError,
    RuntimeError,
    MatReadError,
    lzma.LZMAError,
    struct.error,
    zipfile.BadZipFile,
    zlib.error,
)


def load_features(
    path: str | os.PathLike[str],
    *,
    labels: Column | None = "auto",
    labels_file: str | os.PathLike[str] | None = None,
    features: str | None = None,
    domain: Column | Sequence[Column] | None = None,
    domain_column: Column | None = "auto",
    format: str | None = None,
    ignore: Column | Sequence[Column] | None = None,
    index: bool | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    n_features: int | None = None,
    zero_based: bool | None = None,
) -> tuple[Any, np.ndarray | None]:
    """Read features, and labels where there are any, from a file.

    Reads CSV and svmlight (plain or compressed), ``.npy``, ``.npz``, ``.mat``, ``.h5`` and
    ``.pt``. Most files need only `path`; an ambiguous one is refused with a message that names
    the argument to pass. Pickled objects are never loaded.

    Parameters
    ----------
    path : str or path-like
        The file.
    labels : str, int or None, default="auto"
        The label column (name or position) or array (name); None if there is none. "auto" takes
        a usual name such as ``y`` or ``label``, or else a CSV's unnamed last column if it
        alone holds text or whole numbers.
    labels_file : str or path-like, default=None
        A second file, with a label for each row. `labels` then refers to this file.
    features : str, default=None
        The array that holds the features, or the file within a zip.
    domain : str, int or list, default=None
        Keep only the rows of this domain, or of these. By default all rows are kept.
    domain_column : str, int or None, default="auto"
        The column or array that gives each row's domain, if not ``domain`` or the like.
    format : str, default=None
        The file's usual ending, such as "csv" or "svmlight", if it has another.
    ignore : str, int or list, default=None
        CSV columns to leave out, by name or position.
    index : bool, default=None
        Whether a CSV's first column is an index. Detected by default.
    header : bool, default=None
        Whether a CSV's first row holds names. Detected by default.
    delimiter : str, default=None
        A CSV's separator; " " stands for any run of white space. Detected by default.
    decimal : {".", ","}, default=None
        A CSV's decimal mark. Detected by default.
    encoding : str, default=None
        A CSV's encoding, if not UTF-8.
    n_features : int, default=None
        An svmlight file's width, which it does not record. By default the last column used.
    zero_based : bool, default=None
        Whether an svmlight file counts columns from 0. By default, whether it uses index 0.

    Returns
    -------
    X : ndarray or CSR matrix of shape (n_rows, n_features), float32
        Sparse where the file is. A float32 ``.npy`` or ``.pt`` is memory-mapped. So is a
        float16 ``.npy``, which stays float16 because widening it would copy it.
    y : ndarray of shape (n_rows,) or None
        Integers or text, never renumbered. None where the file has no labels.

    Raises
    ------
    ValueError
        If the file is ambiguous, ragged, cut off or damaged.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skuda.datasets import load_features
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "features.csv")
    ...     _ = path.write_text("0.5,1.5,3.0\\n2.5,0.25,1.0\\n")
    ...     X, y = load_features(path)
    >>> X
    array([[0.5 , 1.5 ],
           [2.5 , 0.25]], dtype=float32)
    >>> y
    array([3, 1])
    """
    options: dict[str, Any] = {
        "features": features,
        "ignore": ignore,
        "index": index,
        "header": header,
        "delimiter": delimiter,
        "decimal": decimal,
        "encoding": encoding,
        "n_features": n_features,
        "zero_based": zero_based,
    }
    options = {name: value for name, value in options.items() if value is not None}
    if domain_column != "auto":
        options["domain_column"] = domain_column

    with _blaming(path) as file:
        reader = _choose_reader(format or format_of(file), options)
        found = reader(file, labels=labels if labels_file is None else None, **options)
        X, n_rows = found.X, found.X.shape[0]
        if 0 in X.shape:
            raise ValueError(f"it is empty: the features have shape {X.shape}.")
        rows: slice | np.ndarray = slice(None)
        if domain is not None:
            if found.domains is None:
                raise ValueError("it has no domain column. Name one with domain_column=.")
            rows = rows_of_domain(as_vector(found.domains, n_rows, "domains"), domain)
            X = X[rows].astype(np.float32, copy=False)

    with _blaming(path if labels_file is None else labels_file) as file:
        if labels_file is not None:
            found = _read_labels(file, labels, encoding)
        if found.labels is None:
            return X, None
        lines = found.line_numbers
        values = as_vector(found.labels, n_rows, "labels")[rows]
        return X, as_classes(values, None if lines is None else lines[:n_rows][rows])


def _choose_reader(format: str, options: dict[str, Any]) -> Callable[..., Contents]:
    if format not in _READERS:
        raise ValueError(
            f"{format!r} is not a known format. Pass format= as one of {', '.join(_READERS)}."
        )
    for name in options:
        if name not in signature(_READERS[format]).parameters:
            raise ValueError(f"{name}= does not apply to {format} files.")
    return _READERS[format]


def _read_labels(path: Path, labels: Column | None, encoding: str | None) -> Contents:
    format = format_of(path)
    if format in OPENERS:
        return Contents(None, read_label_array(format, path, labels))
    return read_label_column(path, labels, encoding or "utf-8-sig")


@contextmanager
def _blaming(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Put the file's name on whatever goes wrong with it."""
    file = Path(path).expanduser()
    file.open("rb").close()  # A missing or forbidden file keeps its usual error.
    try:
        yield file
    except UnicodeError as error:
        raise ValueError(
            f"Cannot load {path}: {error}. Pass encoding=, such as 'cp1252' or 'utf-16'."
        ) from error
    except ValueError as error:
        raise ValueError(f"Cannot load {path}: {error}") from error
    except _DAMAGE as error:
        raise ValueError(f"Cannot load {path}: it is cut off or damaged ({error}).") from error
