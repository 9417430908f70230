import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score

from skuda.datasets import _digits, load_shifted_digits, make_shifted_features


def unadapted_accuracy(Xs, ys, Xt, yt):
    return LogisticRegression(max_iter=500).fit(Xs, ys).score(Xt, yt)


@given(
    n_source=st.integers(1, 300),
    n_target=st.integers(1, 300),
    n_features=st.integers(1, 70),
    prior=st.lists(st.integers(0, 50), min_size=2, max_size=40).filter(any),
)
def test_class_counts_follow_the_priors(n_source, n_target, n_features, prior):
    Xs, ys, Xt, yt = make_shifted_features(
        n_source,
        n_target,
        n_features,
        len(prior),
        source_prior=prior[::-1],
        target_prior=np.divide(prior, sum(prior)),
        random_state=0,
    )
    for X, y, n_rows, weights in [(Xs, ys, n_source, prior[::-1]), (Xt, yt, n_target, prior)]:
        assert (X.shape, y.shape, X.dtype) == ((n_rows, n_features), (n_rows,), np.float32)
        exact = np.multiply(weights, n_rows) / sum(weights)
        assert np.abs(np.bincount(y, minlength=len(prior)) - exact).max() < 1


def test_counts_given_as_a_prior_come_back_exactly():
    counts = [3646, 3475, 4690, 10401, 4691, 2075, 5796, 4000, 4549, 2281, 4236, 5548]
    *_, yt = make_shifted_features(12, sum(counts), 2, 12, target_prior=counts, random_state=0)
    assert np.bincount(yt).tolist() == counts


@pytest.mark.parametrize("seed", range(3))
def test_default_shift_hurts_a_source_model_but_keeps_the_clusters(seed):
    Xs, ys, Xt, yt = make_shifted_features(random_state=seed)
    assert 0.7 <= unadapted_accuracy(Xs, ys, Xt, yt) <= 0.85
    assert adjusted_rand_score(yt, KMeans(4, n_init=3, random_state=0).fit_predict(Xt)) > 0.8


def test_without_shift_a_source_model_is_right():
    assert unadapted_accuracy(*make_shifted_features(shift=0, random_state=0)) > 0.99


def test_generating_makes_no_copy_of_the_result():
    tracemalloc.start()
    Xs, *_ = make_shifted_features(5000, 10, 2048, random_state=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.3 * Xs.nbytes


@pytest.mark.parametrize(
    "arguments",
    [
        {"n_source": 0},
        {"n_classes": 1},
        {"shift": 1.5},
        {"source_prior": [1, 2]},
        {"target_prior": [1, 1, 1, -1]},
        {"target_prior": [0, 0, 0, 0]},
        {"target_prior": [1, 1, 1, np.nan]},
    ],
)
def test_a_bad_argument_is_named(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        make_shifted_features(**arguments)


@pytest.mark.parametrize("make", [make_shifted_features, load_shifted_digits])
def test_the_seed_decides_the_data(make):
    first, again, other = (make(random_state=seed) for seed in (1, 1, 2))
    for array, repeated in zip(first, again, strict=True):
        assert_array_equal(array, repeated)
    assert not np.array_equal(first[0], other[0])


def test_digits_are_corrupted_and_skewed():
    Xs, ys, Xt, yt = load_shifted_digits()
    assert Xs.dtype == Xt.dtype == np.float32
    assert 0.6 <= unadapted_accuracy(Xs, ys, Xt, yt) <= 0.75
    assert np.bincount(ys).max() < 1.1 * np.bincount(ys).min()
    assert np.bincount(yt).max() > 5 * np.bincount(yt).min() > 0


def test_digit_domains_share_no_image_and_keep_their_labels(monkeypatch):
    monkeypatch.setattr(_digits, "_TILT_DEGREES", 0)
    monkeypatch.setattr(_digits, "_GLARE", 0)
    Xs, ys, Xt, yt = load_shifted_digits()
    unused = {tuple(x): y for x, y in zip(*load_digits(return_X_y=True), strict=True)}
    labels = [unused.pop(tuple(x)) for x in np.rint(16 * np.vstack([Xs, Xt]))]
    assert labels == [*ys, *yt]


def test_importing_datasets_imports_no_reader():
    # Some scikit-learn releases import pandas whenever they can, so block rather than look.
    script = """
import sys

class Blocker:
    def find_spec(self, name, path, target=None):
        if name in ("torch", "pandas", "h5py", "pyarrow"):
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Blocker())
import skuda.datasets
"""
    subprocess.run([sys.executable, "-c", script], check=True)
