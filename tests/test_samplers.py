from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV

from skuda.metrics import class_imbalance
from skuda.model_selection import (
    NoSplit,
    sample_imbalanced,
    sample_open_set,
    sample_partial,
    sample_reversed_tails,
)

EVEN = np.tile(np.arange(10), 100)
class_counts = st.lists(st.tuples(st.integers(20, 200), st.integers(100, 300)), min_size=2)


def labels_of(counts):
    return [np.arange(len(counts)).repeat(domain) for domain in np.transpose(counts)]


def test_no_split_scores_each_candidate_once_on_all_rows():
    search = GridSearchCV(
        DummyClassifier(strategy="constant"),
        {"constant": [0, 1]},
        cv=NoSplit(),
    ).fit(np.zeros((4, 1)), [0, 1, 1, 1])
    assert search.n_splits_ == 1
    assert list(search.cv_results_["mean_test_score"]) == [0.25, 0.75]


@given(class_counts, st.floats(0, 0.9), st.integers(0, 999))
def test_draws_meet_the_imbalance(counts, fraction, seed):
    ys, yt = labels_of(counts)
    ci = fraction * np.log(len(counts))
    rows = sample_imbalanced(ys, yt, ci, seed)
    assert abs(class_imbalance(ys, yt[rows]) - ci) <= 0.03
    assert (np.diff(rows) > 0).all()


@given(st.lists(st.tuples(st.integers(1, 9), st.integers(1, 4)), min_size=2, max_size=4))
def test_a_tiny_target_is_sampled_exactly_or_refused(counts):
    ys, yt = labels_of(counts)
    try:
        rows = sample_imbalanced(ys, yt, 0.4)
    except ValueError as error:
        assert "range from" in str(error)  # noqa: PT017
    else:
        assert abs(class_imbalance(ys, yt[rows]) - 0.4) <= 0.03


def test_seeds_give_different_skews_and_keep_many_rows():
    draws = [sample_imbalanced(EVEN, EVEN, 0.6, seed) for seed in range(10)]
    shares = [np.bincount(EVEN[rows], minlength=10) / len(rows) for rows in draws]
    assert min(np.abs(a - b).sum() / 2 for a, b in combinations(shares, 2)) > 0.1
    assert all(np.bincount(EVEN[rows]).max() == 100 for rows in draws)
    assert np.mean([*map(len, draws)]) > 300  # no subset at 0.6 exceeds 1000 / exp(0.6) = 549
    assert abs(np.mean([class_imbalance(EVEN, EVEN[rows]) for rows in draws]) - 0.6) < 0.01
    assert np.array_equal(draws[3], sample_imbalanced(EVEN, EVEN, 0.6, 3))


def test_tiny_classes_rarely_decide_the_size_of_a_draw():
    yt = np.arange(10).repeat([10] * 3 + [300] * 7)
    assert min(len(sample_imbalanced(EVEN, yt, 1.5, seed)) for seed in range(40)) > 250


def test_rows_are_drawn_from_all_over_a_class():
    yt = np.repeat([0, 1], [50, 500])
    rows = sample_imbalanced([0, 1], yt, 0)
    assert 200 < rows[50:].mean() < 400


def test_the_natural_imbalance_keeps_every_row():
    yt = np.arange(10).repeat(np.arange(10, 110, 10))
    assert len(sample_imbalanced(EVEN, yt, class_imbalance(EVEN, yt))) == len(yt)


def test_the_highest_imbalance_is_the_rarest_source_class_alone():
    ys, yt = ["a"] * 9 + ["b"], np.array(["a", "b"] * 20)
    assert list(yt[sample_imbalanced(ys, yt, np.log(10))]) == ["b"] * 20


def test_classes_that_the_source_lacks_are_not_drawn():
    assert set(EVEN[sample_imbalanced([0, 1, 2], EVEN, 0)]) == {0, 1, 2}


def test_office31_reaches_the_papers_imbalances(data_folder):
    ys, yt = (np.load(data_folder / f"office31_{name}.npz")["y"] for name in ("amazon", "dslr"))
    for seed in range(10):
        for ci in (0.6, 1.0):
            assert abs(class_imbalance(ys, yt[sample_imbalanced(ys, yt, ci, seed)]) - ci) <= 0.03


def test_partial_keeps_whole_classes():
    draws = [EVEN[sample_partial(np.arange(6), EVEN, 3, seed)] for seed in range(5)]
    assert all(len(set(draw)) == 3 and len(draw) == 300 and draw.max() < 6 for draw in draws)
    assert len({frozenset(draw) for draw in draws}) > 1


@pytest.mark.parametrize(("unknown", "n_target_classes"), [(None, 10), (2, 6)])
def test_open_set_leaves_unknown_classes_to_the_target(unknown, n_target_classes):
    ys = EVEN[::-1]
    source_rows, target_rows = sample_open_set(ys, EVEN, 4, unknown)
    assert set(ys[source_rows]) < set(EVEN[target_rows])
    assert (len(source_rows), len(target_rows)) == (400, 100 * n_target_classes)


@given(class_counts, st.floats(1, 20), st.integers(0, 999))
def test_tails_are_reversed_and_as_long_as_they_can_be(counts, ratio, seed):
    ys, yt = labels_of(counts)
    source_rows, target_rows = sample_reversed_tails(ys, yt, ratio, seed)
    source, target = np.bincount(ys[source_rows]), np.bincount(yt[target_rows])
    assert (np.subtract.outer(source, source) * np.subtract.outer(target, target) <= 0).all()
    for kept, labels in [(source, ys), (target, yt)]:
        assert kept.min() == pytest.approx(kept.max() / ratio, abs=1)
        assert (kept == np.bincount(labels)).any()


def test_tails_empty_no_shared_class_and_drop_the_others():
    source_rows, target_rows = sample_reversed_tails([0, 1, 2, 3], [1, 2, 3, 4])
    assert (list(source_rows), list(target_rows)) == ([1, 2, 3], [0, 1, 2])


@pytest.mark.parametrize(
    ("sampler", "yt", "arguments", "message"),
    [
        (sample_imbalanced, EVEN, {"ci": 2.5}, "ci=2.5 cannot.* 0.000 to 2.303"),
        (sample_imbalanced, EVEN % 5, {"ci": 0.3}, "ci=0.3 cannot.* 0.693 to 2.303"),
        (sample_imbalanced, [0, 1], {"ci": 2}, "too few rows"),
        (sample_imbalanced, EVEN, {"ci": -0.01}, "ci must"),
        (sample_imbalanced, EVEN, {"ci": np.nan}, "ci must"),
        (sample_imbalanced, EVEN, {"ci": "0.6"}, "ci must"),
        (sample_imbalanced, EVEN + 10, {}, "no class in common"),
        (sample_partial, EVEN, {"classes": 11}, "classes must be from 1 to the 10"),
        (sample_partial, EVEN, {"classes": [1, 12]}, r"classes lists \[12\]"),
        (sample_open_set, EVEN, {"known": 10}, "known takes every class"),
        (sample_open_set, EVEN, {"known": [0], "unknown": [0]}, r"unknown lists \[0\]"),
        (sample_reversed_tails, EVEN, {"ratio": 0.5}, "ratio must"),
        (sample_reversed_tails, EVEN + 9, {}, "2 or more classes in common"),
    ],
)
def test_samplers_refuse(sampler, yt, arguments, message):
    with pytest.raises(ValueError, match=message):
        sampler(EVEN, yt, **arguments)
