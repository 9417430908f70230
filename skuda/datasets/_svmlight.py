"""Read svmlight files."""

import warnings
from io import BytesIO
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from skuda.datasets._compressed import open_bytes
from skuda.datasets._contents import Column, Contents


def read_svmlight(
    path: Path,
    *,
    features: str | None = None,
    labels: Column | None = "auto",
    n_features: int | None = None,
    zero_based: bool | None = None,
) -> Contents:
    with open_bytes(path, features) as file:
        try:
            X, y = load_svmlight_file(file, dtype=np.float32, zero_based=True)
        except ValueError:
            _refuse_first_bad_line(path, features)
            raise
        # Rows have no fixed length, so this is the only sign of most cuts.
        file.seek(max(file.tell() - 1, 0))
        if file.read(1) not in b"\r\n":
            warnings.warn(f"{path} may be cut off: its last line has no ending.", stacklevel=3)
    uses_index_zero = bool((X.indices == 0).any())
    if zero_based is None:
        # A wrong guess would move every column of one domain and leave the widths agreeing.
        if not uses_index_zero and n_features is not None and X.shape[1] <= n_features:
            raise ValueError(
                f"it uses neither index 0 nor index {n_features}, so it could count from 0 or "
                "from 1. Pass zero_based=True or zero_based=False."
            )
        zero_based = uses_index_zero
    if not zero_based:
        if uses_index_zero:
            raise ValueError("it uses index 0, so zero_based=False cannot be right.")
        X = X[:, 1:]
    if n_features is not None and n_features < X.shape[1]:
        raise ValueError(f"it has {X.shape[1]} features, more than n_features={n_features}.")
    # Rebuilding also narrows the indices to 32 bits, which many estimators require.
    X = sparse.csr_matrix((X.data, X.indices, X.indptr), (len(y), n_features or X.shape[1]))
    return Contents(X, None if labels is None else y)


def _refuse_first_bad_line(path: Path, member: str | None) -> None:
    with open_bytes(path, member) as file:
        for number, line in enumerate(file, 1):
            try:
                load_svmlight_file(BytesIO(line), zero_based=True)
            except ValueError as error:
                raise ValueError(
                    f"line {number} is cut off or is not 'label index:value ...' ({error})."
                ) from error
