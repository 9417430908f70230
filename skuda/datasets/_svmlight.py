"""Read svmlight files."""

import re
import warnings
from io import BytesIO
from typing import IO

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from skuda.datasets._contents import Contents
from skuda.datasets._request import Request

_AFTER_THE_LABEL = re.compile(rb"(?m)^([-+\d.]+);\S*")  # as the gas sensors' concentration


def read_svmlight(request: Request) -> Contents:
    n_features, zero_based = request.n_features, request.zero_based
    with request.open(request.features) as file:
        stream: IO[bytes] = file
        if _AFTER_THE_LABEL.search(file.readline()):
            file.seek(0)
            stream = BytesIO(_AFTER_THE_LABEL.sub(rb"\1", file.read()))
        stream.seek(0)
        try:
            X, y = load_svmlight_file(stream, dtype=np.float32, zero_based=True)
        except ValueError, OverflowError:
            stream.seek(0)
            for number, line in enumerate(stream, 1):
                _check_line(number, line)
            raise
        # Rows have no fixed length, so this is the only sign of most cuts.
        stream.seek(max(stream.tell() - 1, 0))
        if stream.read(1) not in b"\r\n":
            warnings.warn(f"{request.path} may be cut off: it has no last newline.", stacklevel=3)
    uses_zero = bool((X.indices == 0).any())
    # A wrong guess would move every column of one domain and leave the widths agreeing.
    if zero_based is None and not uses_zero and X.shape[1] <= (n_features or 0):
        raise ValueError(
            f"it uses neither index 0 nor index {n_features}, so it could count from 0 or "
            "from 1. Pass zero_based=True or zero_based=False."
        )
    if uses_zero and zero_based is False:
        raise ValueError("it uses index 0, so zero_based=False cannot be right.")
    X = X if uses_zero or zero_based else X[:, 1:]
    if n_features is not None and n_features < X.shape[1]:
        raise ValueError(f"it has {X.shape[1]} features, more than n_features={n_features}.")
    # Rebuilding also narrows the indices to 32 bits, which many estimators require.
    X = sparse.csr_matrix((X.data, X.indices, X.indptr), (len(y), n_features or X.shape[1]))
    return Contents(X, None if request.labels is None else y)


def _check_line(number: int, line: bytes) -> None:
    try:
        load_svmlight_file(BytesIO(line), zero_based=True)
    except OverflowError as error:
        raise ValueError(f"line {number} has an index above the limit, {2**31 - 1:,}.") from error
    except ValueError as error:
        raise ValueError(f"line {number} is cut off or not 'label index:value ...'.") from error
