"""A few target rows must not spoil the model for the rows that follow."""

import numpy as np
import pytest
from estimators import inferring, main_estimators, quick
from hypothesis import given
from hypothesis import strategies as st

from skuda import AdaptedClassifier, Monitor, adapt, report
from skuda.datasets import load_shifted_digits

pytestmark = [
    pytest.mark.usefixtures("one_thread"),
    pytest.mark.filterwarnings("ignore:fit got no"),
]
NEW_UNIT = np.array([1000, 1, 1, 1, 1])


def batch(n_rows, seed, shares=None):
    rng = np.random.default_rng(seed)
    y = rng.choice(3, n_rows, p=shares)
    return 5 + 2 * np.eye(3, 5)[y] + rng.normal(size=(n_rows, 5)), y


@pytest.fixture(scope="module")
def model():
    return AdaptedClassifier(random_state=0).fit(*batch(900, 0))


@pytest.fixture(scope="module")
def digits():
    Xs, ys, Xt, yt = load_shifted_digits()
    return AdaptedClassifier(random_state=0).fit(Xs, ys), Xt, yt


@given(st.lists(st.integers(0, 400), min_size=1, max_size=19), st.sampled_from([1, 1000]))
def test_no_harm_is_done_to_later_rows(digits, rows, unit):
    unadapted, X, y = digits
    X = X * np.where(np.arange(64) % 16 == 3, unit, 1)
    assert adapt(unadapted, X[rows]).score(X, y) > unadapted.score(X, y) - 0.05


@inferring
@pytest.mark.parametrize("n_rows", [1, 10])
def test_moved_rows_leave_the_source_model_as_it_is(cls, n_rows):
    Xs, ys, Xt, _ = load_shifted_digits()
    fitted = cls(random_state=0).fit(Xs, ys, Xt[:n_rows] + 20)
    unadapted = AdaptedClassifier(random_state=0).fit(Xs, ys)
    np.testing.assert_allclose(fitted.predict_proba(Xt), unadapted.predict_proba(Xt), atol=1e-4)


def test_the_report_still_doubts_rows_that_have_moved(model):
    X, _ = batch(15, 1)
    X += [0, 4, 0, 4, 4]
    found = report(adapt(model, X), X)
    assert found.features_moved
    assert np.ptp(found.accuracy_interval) > 0.3


@pytest.mark.parametrize(
    "option", [{"target_prior": [0.6, 0.3, 0.1]}, {"predict_for": "mean_recall"}]
)
@pytest.mark.parametrize("n_rows", [1, 3])
def test_their_shares_are_not_taken_for_the_targets(option, n_rows):
    X, y = batch(1000, 1, [0.6, 0.3, 0.1])
    fitted = AdaptedClassifier(random_state=0, **option).fit(*batch(900, 0))
    agreement = adapt(fitted, X[y == 2][:n_rows]).predict(X) == fitted.predict(X)
    assert agreement.mean() > 0.97


@main_estimators
def test_a_class_without_a_share_stays_ruled_out(cls):
    X, _ = batch(300, 1)
    fitted = quick(cls, target_prior=[1, 0, 2]).fit(*batch(300, 0), X[:4])
    assert fitted.predict_proba(X)[:, 1].max() == 0


def test_a_monitors_small_batches_keep_a_new_unit_until_it_ends(model):
    (X, y), monitor = batch(1000, 1), Monitor(model, min_accuracy=0.5)
    least = model.score(X, y) - 0.04
    for rows in *np.split(X[:120], [100, 101, 106]), X[[0, 0]]:
        monitor.observe(rows * NEW_UNIT)
        assert np.mean(monitor.predict(X * NEW_UNIT) == y) > least
        assert list(monitor.report().broken_columns) == [0]
        assert not monitor.alarm
    for rows in np.split(X[120:140], 4):
        monitor.observe(rows)
    assert np.mean(monitor.predict(X) == y) > least


def test_a_monitor_keeps_an_adapted_model_until_it_has_seen_enough():
    Xs, ys, Xt, yt = load_shifted_digits()
    adapted = AdaptedClassifier(random_state=0).fit(Xs, ys, Xt)
    monitor = Monitor(adapted)
    for rows in np.split(np.random.default_rng(0).permutation(len(yt))[:120], [1, 10, 40]):
        monitor.observe(Xt[rows])
        np.testing.assert_array_equal(monitor.predict(Xt), adapted.predict(Xt))
    assert np.mean(monitor.predict(Xs) == ys) < 0.9
    monitor.observe(Xs[:300])
    assert np.mean(monitor.predict(Xs) == ys) > 0.95


def test_a_monitor_learns_the_labels_of_its_first_few_rows(model):
    (X, y), monitor = batch(12, 1), Monitor(model)
    y[0] = (model.predict(X[:1])[0] + 1) % 3
    before = monitor.predict_proba(X)[0, y[0]]
    monitor.label(monitor.observe(X), dict(enumerate(y)))
    assert monitor.predict_proba(X)[0, y[0]] > before + 0.2
