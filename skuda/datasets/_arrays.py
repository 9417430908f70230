"""Open files of named arrays, and decide which array is what."""

import pickle
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from math import prod
from numbers import Integral
from typing import Any
from zipfile import ZipFile, is_zipfile

import numpy as np
from scipy import io, sparse

from skuda._core.extras import import_extra
from skuda._core.validation import sparse_from_tensor
from skuda.datasets._contents import Contents, abridged, find_name, role_of
from skuda.datasets._request import Request
from skuda.datasets._table import listed

Arrays = Mapping[str, Any]
_FEATURES_WORD = re.compile(r"(?i)^x|x$|(?<=[\W_])x|features?|feats?|feas?|fts|embeddings?|data")


@contextmanager
def _open_npz(request: Request) -> Iterator[Arrays]:
    with request.path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
        request.check_size(sum(member.file_size for member in ZipFile(file).infolist()))
        yield (
            {"array": sparse.load_npz(request.path)}
            if {"format", "shape", "data"} <= {*arrays}
            else arrays
        )


@contextmanager
def _open_hdf5(request: Request) -> Iterator[Arrays]:
    h5py, names = import_extra("h5py", "files"), list[str]()
    with h5py.File(request.path, "r") as root:
        root.visit(names.append)
        # MATLAB keeps the contents of cells under #refs#.
        items = {name: root.get(name) for name in [*root, *names] if name[0] != "#"}
        arrays = {name: item for name, item in items.items() if isinstance(item, h5py.Dataset)}
        request.check_size(sum(array.nbytes for array in arrays.values() if array.size))
        yield arrays


@contextmanager
def _open_mat(request: Request) -> Iterator[Arrays]:
    if io.matlab.matfile_version(path := str(request.path))[0] == 2:
        with _open_hdf5(request) as arrays:
            yield {name: _from_matlab_hdf5(array) for name, array in arrays.items()}
    else:
        request.check_size(sum(prod(s) for _, s, kind in io.whosmat(path) if kind != "sparse"))
        arrays = io.loadmat(path, spmatrix=False)
        yield {name: array for name, array in arrays.items() if not name.startswith("__")}


def _from_matlab_hdf5(array: Any) -> np.ndarray:
    values, kind = array[()].T, np.bytes_(array.attrs.get("MATLAB_class", ""))
    if "MATLAB_object_decode" in array.attrs:  # strings and categoricals, in a closed format
        return np.zeros(values.shape, "V1")
    if kind == b"cell":
        return np.fromiter((_from_matlab_hdf5(array.file[cell]) for cell in values.flat), object)
    return np.array(["".join(map(chr, row.flat)) for row in values]) if kind == b"char" else values


def _open_torch(request: Request) -> AbstractContextManager[Arrays]:
    import torch

    def to_numpy(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        is_sparse = value.layout != torch.strided
        request.check_size(8 * len(value) if is_sparse else value.nbytes)
        value = value.float() if value.dtype == torch.bfloat16 else value
        return sparse_from_tensor(value) if is_sparse else value.detach().numpy()

    if not is_zipfile(request.path):
        raise ValueError(
            "it is damaged, or in torch's legacy format from before 1.6, which cannot be opened "
            "safely. If you trust it, open it with torch.load(path, weights_only=False) and save "
            "it again."
        )
    try:
        saved = torch.load(request.path, "cpu", weights_only=True, mmap=True)
    except pickle.UnpicklingError as error:
        raise ValueError(
            "it is damaged or holds more than tensors, and pickled objects are never loaded. "
            "Save it as torch.save({'X': tensor, 'y': tensor}, path)."
        ) from error
    if isinstance(saved, tuple | list) and len(saved) == 2:
        saved = dict(zip("Xy", saved, strict=True))
    named = saved if isinstance(saved, dict) else {"array": saved}
    return nullcontext({str(name): to_numpy(value) for name, value in named.items()})


OPENERS: dict[str, Callable[[Request], AbstractContextManager[Arrays]]] = {
    "npy": lambda r: nullcontext({"array": np.lib.format.open_memmap(r.path, mode="r")}),
    "npz": _open_npz,
    "mat": _open_mat,
    **dict.fromkeys(["h5", "hdf5"], _open_hdf5),
    **dict.fromkeys(["pt", "pth"], _open_torch),
}


def read_arrays(request: Request) -> Contents:
    with OPENERS[request.format](request) as arrays:
        return choose_arrays(arrays, request)


def choose_arrays(arrays: Arrays, request: Request) -> Contents:
    if isinstance(request.labels, Integral) and len(arrays) == 1:  # a column of the only array
        (only,) = arrays
        X = _as_matrix(array := _load(arrays, only), only)
        if not -X.shape[1] <= (column := int(request.labels)) < X.shape[1]:
            raise ValueError(f"labels={column} is not one of its {X.shape[1]} columns.")
        return Contents(X[:, np.delete(np.arange(X.shape[1]), column)], array[:, [column]])
    labels, domains = request.labels, find_name(arrays, "domain_column", request.domain_column)
    unknown = [name for name in arrays if role_of(name) is None and name not in (labels, domains)]
    likely = [*{*unknown} - {_partner(name, arrays) for name in unknown}]
    name = find_name(arrays, "features", request.features or "auto")
    if name is None and len(likely) != 1:
        raise ValueError(f"it has {abridged(arrays)}. Choose with features= and labels=.")
    partner = _partner(name := name or likely[0], arrays)
    paired = labels == "auto" and partner and name in unknown
    own = partner if paired else find_name(arrays, "labels", labels)
    doubts = [other for other in unknown if other != name and own is None]
    if name in unknown and _FEATURES_WORD.search(name) and "features" in map(role_of, arrays):
        doubts = doubts or listed(own)  # Beside both x and xt, y may be those of x alone.
    if labels == "auto" and doubts and not paired:
        fix = f"Pass labels={doubts[0]!r} if so, or labels=None."
        raise ValueError(f"{abridged(doubts)} may be the labels of {name!r}. {fix}")
    X, y, transpose = _as_matrix(_load(arrays, name), name), _load(arrays, own), request.transpose
    if transpose is None and (witness := own or partner):
        transpose = X.shape[0] not in (shape := np.shape(arrays[witness])) and X.shape[1] in shape
    if transpose:
        X = X.T.tocsr() if sparse.issparse(X) else X.T
    return Contents(X, y, _load(arrays, domains))


def _partner(name: str, arrays: Arrays) -> str | None:
    """Find the labels that are named after these features: yt for xt, Y_src for X_src."""
    words = ("y", "label", "labels", "gnd")
    wanted = {_FEATURES_WORD.sub(word, name.lower(), count=1) for word in words} - {name.lower()}
    return next((other for other in arrays if other.lower() in wanted), None)


def read_label_array(request: Request) -> Contents:
    with OPENERS[request.format](request) as arrays:
        name = find_name(arrays, "labels", request.labels)
        if name is None and len(arrays) != 1:
            raise ValueError(f"it has {abridged(arrays)}. Choose one with labels=.")
        return Contents(None, _load(arrays, name or next(iter(arrays))))


def _load(arrays: Arrays, name: str | None) -> Any:
    try:
        array = None if name is None else arrays[name]
    except ValueError as error:
        raise ValueError(
            f"{name!r} cannot be read ({error}). Pickled objects are never loaded: "
            "save numbers, or text as np.array(values, dtype=str)."
        ) from error
    return array if array is None or sparse.issparse(array) else np.asanyarray(array)


def _as_matrix(X: Any, name: str) -> Any:
    if X.ndim > 2 and set(X.shape[2:]) == {1}:  # as a network's pooling layer leaves it
        X = X.reshape(X.shape[:2])
    if X.ndim != 2 or X.dtype.kind not in "biuf":
        raise ValueError(f"{name!r} has shape {X.shape} and type {X.dtype}, not rows of numbers.")
    if sparse.issparse(X):
        return sparse.csr_matrix(X, dtype=np.float32)
    mapped = isinstance(X, np.memmap) and X.dtype in (np.float16, np.float32)
    return X if mapped else np.asarray(X, dtype=np.float32)
