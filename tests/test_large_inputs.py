"""What keeps large and wide fits quick and small must lose nothing."""

import pickle

import numpy as np
import pytest
from estimators import quick
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from skuda import AdaptedClassifier, LADAClassifier
from skuda._core import machine
from skuda._features import blocks
from skuda._features.algebra import solve, square_root, whitening
from skuda._inference.experts.neighbours import smallest
from skuda.datasets import make_shifted_features


@given(st.integers(1, 3000), st.sampled_from([1, 300, 3000]), st.booleans())
def test_blocks_cover_each_row_once_and_in_order(n_rows, width, reverse):
    X = np.broadcast_to(np.arange(n_rows)[:, None], (n_rows, width))
    rows = np.arange(n_rows)[::-1] if reverse else None
    found = blocks.map_blocks(lambda block, _: block[:, 0], X, "X", rows=rows)
    np.testing.assert_array_equal(np.concatenate(found), X[:: -1 if reverse else 1, 0])


@given(st.integers(1, 3000), st.sampled_from([1, 300, 3000]))
def test_parts_are_joined_in_order(n_rows, width):
    first, second = np.arange(n_rows)[:, None], np.arange(2 * n_rows).reshape(n_rows, 2)
    np.testing.assert_array_equal(
        blocks.by_rows(np.add, first, second, width=width), first + second
    )


@pytest.mark.parametrize("unit", [1e-25, 1, 1e25])
@pytest.mark.parametrize("kind", ["signed", "magnitudes", "far from zero"])
def test_many_rows_get_the_probabilities_that_few_get(kind, unit):
    Xs, ys, Xt, _ = make_shifted_features(300, 1100, 300, random_state=0)
    change = {"signed": np.positive, "magnitudes": np.square, "far from zero": lambda X: X + 1e5}
    Xs, Xt = (unit * change[kind](X) for X in (Xs, Xt))
    Xs[:, 0], Xt[5] = 7 * unit, 1e9 * unit  # a constant column, and a row to clip
    model, before = AdaptedClassifier(random_state=0).fit(Xs, ys, Xt[:300]), Xt.copy()
    for method in (model.embed, model.predict_proba):
        np.testing.assert_allclose(method(Xt)[:50], method(Xt[:50]), atol=1e-5)
    np.testing.assert_array_equal(Xt, before)


def test_a_covariance_that_rounding_left_indefinite_is_solved():
    covariance = np.array([[1, 1], [1, 1 - 2**-20]], np.float32)
    np.testing.assert_allclose(solve(covariance, covariance), np.eye(2), atol=1e-3)


@given(st.integers(1, 12), st.integers(0, 12))
def test_a_covariance_of_any_rank_is_whitened_and_rooted(width, rank):
    rows = np.random.default_rng(width).standard_normal((rank, width), np.float32)
    covariance = rows.T @ rows
    axes, root = whitening(covariance), square_root(covariance)
    expected = np.eye(min(rank, width)) if rank else 0
    np.testing.assert_allclose(axes.T @ covariance @ axes, expected, atol=1e-2)
    np.testing.assert_allclose(root @ root.T, covariance, atol=1e-2)


@given(st.integers(9, 5000), st.integers(1, 9), st.sampled_from([5, 10**6]))
def test_the_smallest_values_are_found_among_ties_too(width, n, n_values):
    values = np.random.default_rng(width).integers(n_values, size=(4, width))
    columns = smallest(values, n)
    assert all(len(set(row)) == n for row in columns)
    found = np.sort(np.take_along_axis(values, columns, 1))
    np.testing.assert_array_equal(found, np.sort(values)[:, :n])


@pytest.mark.parametrize("name", ["Xs", "Xt"])
@pytest.mark.parametrize("earlier", [0, np.nan])
def test_a_bad_value_outside_the_sample_is_refused(name, earlier):
    Xs, ys, Xt, _ = make_shifted_features(200_000, 20_000, 2, random_state=0)
    inputs = {"Xs": Xs, "ys": ys, "Xt": Xt}
    inputs[name][[3, -7], 1] = earlier, -np.inf
    with pytest.raises(ValueError, match=f"{name} contains infinity"):
        AdaptedClassifier().fit(**inputs)


def test_hashed_text_is_saved_by_the_columns_in_use():
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    words = np.c_[
        rng.integers(50, size=(400, 10)) + 50 * y[:, None], rng.zipf(1.3, (400, 40)) + 100
    ]
    X = sparse.csr_array(
        (np.ones(words.size), words.ravel() % 2**20, np.arange(401) * 50), (400, 2**20)
    )
    model = AdaptedClassifier().fit(X[:200], y[:200], X[200:])
    assert model.score(X[200:], y[200:]) > 0.95
    assert len(pickle.dumps(model)) < 10 * 2**20


@pytest.mark.parametrize(("limit", "refused"), [("max\n", False), ("10000\n", True)])
def test_the_memory_check_sees_a_containers_limit(limit, refused, task, tmp_path, monkeypatch):
    (tmp_path / "memory.max").write_text(limit)
    monkeypatch.setattr(machine, "MEMORY_LIMITS", [tmp_path / "absent", tmp_path / "memory.max"])
    if refused:
        with pytest.raises(MemoryError, match="This fit needs"):
            AdaptedClassifier().fit(*task[:3])
    else:
        assert AdaptedClassifier().fit(*task[:3]).score(*task[2:]) > 0.9


def test_verbose_shows_every_part_of_a_fit(task, capsys):
    quick(LADAClassifier).fit(*task[:3])
    assert capsys.readouterr().err == ""
    quick(LADAClassifier, verbose=True).fit(*task[:3])
    shown = capsys.readouterr().err
    bars = "Checking Xs", "Checking Xt", "source stage", "adversarial stage", "Predicting Xt"
    for part in ("Summarising", "Inferring", *(f"{title}: 100%" for title in bars)):
        assert part in shown


def test_wide_sparse_axes_are_saved_in_a_byte_a_value_and_predict_the_same():
    rng = np.random.default_rng(0)
    y = np.arange(1000) % 2
    words = np.c_[
        rng.integers(40, size=(1000, 8)) + 40 * y[:, None], rng.integers(100, 20_000, (1000, 40))
    ]
    X = sparse.csr_array((np.ones(words.size), words.ravel(), 48 * np.arange(1001)), (1000, 20_000))
    model = AdaptedClassifier().fit(X[:800], y[:800], X[800:])
    axes = model._model.source.view.projection.axes
    saved = pickle.dumps(model)
    assert len(saved) < 0.45 * axes.nbytes
    np.testing.assert_array_equal(pickle.loads(saved).predict_proba(X), model.predict_proba(X))
    assert model.score(X[800:], y[800:]) > 0.95
