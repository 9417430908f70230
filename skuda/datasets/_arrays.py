"""Read files of named arrays: NumPy, MATLAB, HDF5 and PyTorch."""

import pickle
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from scipy import io, sparse

from skuda._extras import import_extra
from skuda.datasets._contents import Column, Contents, abridged, find_name, role_of

Arrays = Mapping[str, Any]


@contextmanager
def _open_npy(path: Path) -> Iterator[Arrays]:
    yield {"array": np.lib.format.open_memmap(path, mode="r")}


@contextmanager
def _open_npz(path: Path) -> Iterator[Arrays]:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
        yield {"array": sparse.load_npz(path)} if "indptr" in arrays else arrays


@contextmanager
def _open_hdf5(path: Path) -> Iterator[Arrays]:
    h5py = import_extra("h5py", "files")
    with h5py.File(path, "r") as file:
        yield {name: item for name, item in file.items() if isinstance(item, h5py.Dataset)}


@contextmanager
def _open_mat(path: Path) -> Iterator[Arrays]:
    if io.matlab.matfile_version(str(path))[0] == 2:
        # Version 7.3 is HDF5, in column-major order.
        with _open_hdf5(path) as arrays:
            yield {name: array[()].T for name, array in arrays.items()}
    else:
        yield {name: a for name, a in io.loadmat(path).items() if not name.startswith("__")}


@contextmanager
def _open_torch(path: Path) -> Iterator[Arrays]:
    import torch

    def to_numpy(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        return (value.float() if value.dtype == torch.bfloat16 else value).detach().numpy()

    try:
        saved = torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except pickle.UnpicklingError as error:
        raise ValueError(
            "it is damaged or holds more than tensors, and pickled objects are never loaded. "
            "Save it as torch.save({'X': tensor, 'y': tensor}, path)."
        ) from error
    if isinstance(saved, tuple | list) and len(saved) == 2:
        saved = dict(zip("Xy", saved, strict=True))
    if not isinstance(saved, dict):
        saved = {"array": saved}
    yield {str(name): to_numpy(value) for name, value in saved.items()}


OPENERS: dict[str, Callable[[Path], AbstractContextManager[Arrays]]] = {
    "npy": _open_npy,
    "npz": _open_npz,
    "mat": _open_mat,
    "h5": _open_hdf5,
    "hdf5": _open_hdf5,
    "pt": _open_torch,
    "pth": _open_torch,
}


def read_arrays(
    format: str,
    path: Path,
    *,
    features: str | None = None,
    labels: Column | None = "auto",
    domain_column: Column | None = "auto",
) -> Contents:
    with OPENERS[format](path) as arrays:
        labels_name = find_name(arrays, "labels", labels)
        domains_name = find_name(arrays, "domain_column", domain_column)
        unknown = [n for n in arrays if role_of(n) is None and n not in (labels_name, domains_name)]
        name = find_name(arrays, "features", features or "auto")
        if name is None and len(unknown) == 1:
            name = unknown[0]
        if name is None:
            raise ValueError(f"it has {abridged(arrays)}. Choose with features= and labels=.")
        unknown = [other for other in unknown if other != name]
        if labels == "auto" and labels_name is None and unknown:
            raise ValueError(
                f"{abridged(unknown)} may be its labels. Pass labels={unknown[0]!r} if so, "
                "or labels=None."
            )
        y, domains = (None if n is None else _load(arrays, n) for n in (labels_name, domains_name))
        return Contents(_as_matrix(_load(arrays, name), name), y, domains)


def read_label_array(format: str, path: Path, labels: Column | None) -> np.ndarray:
    with OPENERS[format](path) as arrays:
        name = find_name(arrays, "labels", labels)
        if name is None and len(arrays) != 1:
            raise ValueError(f"it has {abridged(arrays)}. Choose one with labels=.")
        return _load(arrays, name or next(iter(arrays)))


def _load(arrays: Arrays, name: str) -> Any:
    try:
        array = arrays[name]
    except ValueError as error:
        raise ValueError(
            f"{name!r} cannot be read ({error}). Pickled objects are never loaded: "
            "save numbers, or text as np.array(values, dtype=str)."
        ) from error
    return array if sparse.issparse(array) else np.asanyarray(array)


def _as_matrix(X: Any, name: str) -> Any:
    if X.ndim > 2 and set(X.shape[2:]) == {1}:  # as a network's pooling layer leaves it
        X = X.reshape(X.shape[:2])
    if X.ndim != 2 or X.dtype.kind not in "biuf":
        raise ValueError(
            f"the features must be numbers in rows and columns, but {name!r} has shape "
            f"{X.shape} and type {X.dtype}."
        )
    if sparse.issparse(X):
        return sparse.csr_matrix(X, dtype=np.float32)
    if isinstance(X, np.memmap) and X.dtype in (np.float16, np.float32):
        return X
    return np.asarray(X, dtype=np.float32)
