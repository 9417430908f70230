"""Small data and checks that the tests of `load_features` share."""

from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from numpy.testing import assert_array_equal
from scipy import sparse

from skuda.datasets import load_features

X = np.random.default_rng(0).normal(size=(30, 4)).astype(np.float32)
Y = np.arange(30) % 3
NAMES = np.array(["Alarm Clock", "Bed", "Café"])[Y]


def frame(X, **columns):
    return pd.DataFrame(X).add_prefix("f").assign(**columns)


def load_text(text, name="f.csv", **options):
    Path(name).write_text(text, encoding="utf-8", newline="")
    return load_features(name, **options)


def assert_loaded(loaded, X, y):
    features, labels = loaded
    features = features.toarray() if sparse.issparse(features) else np.asarray(features)
    assert features.dtype == np.float32
    assert_array_equal(features, X)
    if y is None:
        assert labels is None
    else:
        assert labels.dtype.kind == np.asarray(y).dtype.kind
        assert labels.tolist() == list(y)


@contextmanager
def matlab_73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        yield file
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
