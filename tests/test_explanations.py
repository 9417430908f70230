"""Selected rows, broken columns and sizes: changes that must not pass for other ones."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from estimators import inferring
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from skuda import AdaptedClassifier, adapt, report

pytestmark = [
    pytest.mark.usefixtures("one_thread"),
    pytest.mark.filterwarnings("ignore:fit got no"),
]


def overlapping(rng, share, n_rows=3000, gap=1.0):
    y = (rng.random(n_rows) < share).astype(int)
    return rng.normal(size=(n_rows, 8)) + gap * y[:, None] * np.eye(8)[0], y


@pytest.mark.parametrize("kept", [0.15, 0.4])
@pytest.mark.parametrize("sharpness", [3, 100])
def test_rows_filtered_by_a_score_keep_their_probabilities(kept, sharpness):
    rng = np.random.default_rng(0)
    (Xs, ys), (Xt, yt) = overlapping(rng, 0.15), overlapping(rng, 0.15)
    score = Xt[:, 0] + rng.logistic(size=len(Xt)) / sharpness
    rows = score > np.quantile(score, 1 - kept)
    model = AdaptedClassifier().fit(Xs, ys)
    assert adapt(model, Xt[rows]).score(Xt[rows], yt[rows]) > model.score(Xt[rows], yt[rows]) - 0.03


def test_many_rows_that_fit_label_shift_get_the_whole_correction():
    rng = np.random.default_rng(0)
    (Xs, ys), (Xt, yt) = overlapping(rng, 0.2, 8000, 1.5), overlapping(rng, 0.6, 4000, 1.5)
    model = AdaptedClassifier().fit(Xs, ys, Xt)
    assert model.target_prior_[1] == pytest.approx(0.6, abs=0.05)
    assert model.score(Xt, yt) > 0.76


@pytest.fixture(scope="module")
def readings():
    """Ten positive columns, which measure four factors that tell five classes apart."""
    rng = np.random.default_rng(0)
    y, means, mixing = np.arange(2000) % 5, 1.5 * rng.normal(size=(5, 4)), rng.normal(size=(4, 10))
    X = 30 + (means[y] + rng.normal(size=(2000, 4))) @ mixing + 0.3 * rng.normal(size=(2000, 10))
    frame = pd.DataFrame(X).add_prefix("sensor_")
    return frame[:1000], y[:1000], frame[1000:], y[1000:]


@pytest.fixture(scope="module")
def saved(readings):
    return pickle.loads(pickle.dumps(AdaptedClassifier().fit(*readings[:2])))


@given(
    st.integers(0, 9),
    st.sampled_from(
        [(1000, 0), (1e-3, 0), (2.54, 0), (1 / 60, 0), (1.8, 32), (1, 273.15), (1e9, 0)]
    ),
)
def test_a_change_of_unit_is_undone_and_named(saved, readings, column, unit):
    *_, Xt, _ = readings
    name, broken = f"sensor_{column}", Xt.copy()
    broken[name] = unit[0] * Xt[name] + unit[1]
    assert np.mean(adapt(saved, broken[:500]).predict(broken) == saved.predict(Xt)) > 0.97
    found = report(saved, broken)
    assert found.features_moved
    assert (found.explanation, list(found.broken_columns)) == ("broken columns", [name])
    assert "another unit" in found.broken_columns[name]


@pytest.mark.parametrize("unit", [(100, 0), (1e-3, 0), (60, 0), (2.54, 0), (1, 273.15)])
@pytest.mark.parametrize("seed", range(3))
def test_a_new_unit_does_not_swallow_new_shares(unit, seed):
    rng = np.random.default_rng(seed)
    ys, yt = rng.random(3000) < 0.2, rng.random(1500) < 0.7
    Xs, Xt = (rng.normal(5 + y[:, None] * [1.5, 0.8, 0.8, 0.8]) for y in (ys, yt))
    model, broken = AdaptedClassifier(random_state=0).fit(Xs, ys), Xt.copy()
    broken[:, 0] = unit[0] * Xt[:, 0] + unit[1]
    assert adapt(model, broken).score(broken, yt) > adapt(model, Xt).score(Xt, yt) - 0.02


@pytest.mark.parametrize("unit", [(12, 0), (1000, 0), (1e-3, 0), (1, 273.15)])
@pytest.mark.parametrize("source_gaps", [0, 0.3])
def test_gaps_in_a_column_of_another_unit_stay_gaps(readings, unit, source_gaps):
    Xs, ys, Xt, _ = readings
    chance = np.random.default_rng(0).random(1000)
    Xs = Xs.assign(sensor_1=Xs.sensor_1.mask(chance < source_gaps))
    Xt = Xt.assign(sensor_1=Xt.sensor_1.mask(chance < 0.3))
    model = AdaptedClassifier(random_state=0).fit(Xs, ys)
    broken = Xt.assign(sensor_1=unit[0] * Xt.sensor_1 + unit[1])
    assert np.mean(adapt(model, broken).predict(broken) == adapt(model, Xt).predict(Xt)) > 0.97
    assert "another unit" in report(model, broken).broken_columns["sensor_1"]


def test_a_gross_unit_is_undone_where_many_columns_hide_it_from_the_shift_test():
    rng = np.random.default_rng(0)
    y = np.arange(1000) % 3
    X = rng.normal(size=(1000, 200))
    X[:, 0] += 3 * y - 3
    X[500:, 0] /= 1000
    model = AdaptedClassifier(random_state=0).fit(X[:500], y[:500], X[500:])
    assert model.score(X[500:], y[500:]) > 0.8


@inferring
@pytest.mark.parametrize("fault", ["noise", "stuck", "sentinel"])
def test_the_other_columns_stand_in_for_broken_ones(cls, fault, readings, saved):
    Xs, ys, Xt, yt = readings
    rng, broken = np.random.default_rng(1), Xt.to_numpy(copy=True)
    broken[:, :2] = {
        "noise": broken[:, :2] + rng.normal(0, 10, (1000, 2)),
        "stuck": 0,
        "sentinel": np.where(rng.random((1000, 2)) < 0.4, -999, broken[:, :2]),
    }[fault]
    model = cls(random_state=0).fit(Xs.to_numpy(), ys, broken[:600])
    right = saved.score(Xt, yt) - 0.04
    assert model.score(broken, yt) > right > saved.score(pd.DataFrame(broken, None, Xt.columns), yt)
    assert report(model, broken).broken_columns == dict.fromkeys([0, 1], "is noisy or stuck")
    on_tensors = pickle.loads(pickle.dumps(model)).predict_proba(torch.tensor(broken[:600]))
    np.testing.assert_allclose(on_tensors, model.target_proba_, atol=0.02)


def test_a_users_classifier_gets_past_a_unit_and_source_rows_are_not_mended(readings, saved):
    Xs, ys, Xt, yt = readings
    broken = Xt.assign(sensor_1=1000 * Xt.sensor_1)
    model = AdaptedClassifier(LogisticRegression(max_iter=1000)).fit(Xs, ys, broken)
    assert model.score(broken, yt) > saved.score(Xt, yt) - 0.02
    np.testing.assert_allclose(model.embed(broken), model.embed(Xt, "source"), atol=1e-3)


def test_no_column_of_a_filtered_batch_is_called_broken(readings, saved):
    *_, Xt, yt = readings
    for rows in [Xt.sensor_0 > Xt.sensor_0.quantile(0.8), Xt.sensor_5 < 29, yt == 2]:
        assert not report(saved, Xt[rows]).broken_columns


@pytest.mark.parametrize("n_classes", [15, 16, 100, 101, 200])
@pytest.mark.parametrize(("clusters", "apart", "move"), [(3, 2, 0.5), (1, 1.2, 3)])
def test_no_number_of_classes_is_special(n_classes, clusters, apart, move):
    rng = np.random.default_rng(0)
    centers, rows = rng.normal(0, apart, (n_classes * clusters, 32)), np.arange(30 * n_classes)
    Xs, Xt = centers[rows % len(centers)] + rng.normal(size=(2, len(rows), 32))
    Xt += rng.normal(0, move, 32)
    y = rows % n_classes
    assert AdaptedClassifier().fit(Xs, y, Xt).score(Xt, y) > 0.95


@pytest.mark.parametrize("width", [256, 257, 1024, 1025, 3000])
def test_no_number_of_columns_is_special(width):
    rng = np.random.default_rng(0)
    y = np.arange(800) % 2
    Xs, Xt = rng.normal(size=(2, 800, width))
    for X in (Xs, Xt):  # the classes differ in their spreads alone
        X[:, -50:] *= 1 + 2 * y[:, None]
    assert AdaptedClassifier().fit(Xs, y, Xt + 0.3).score(Xt + 0.3, y) > 0.95


def test_a_column_stuck_at_zero_is_given_no_unit(readings, saved):
    Xt = readings[2] + np.random.default_rng(0).normal(0, 1, 10)
    assert adapt(saved, Xt.assign(sensor_4=0.0))._model.repair is None


@pytest.mark.parametrize("seed", range(4))
def test_noise_in_every_telling_column_does_not_pass_for_new_shares(seed):
    rng = np.random.default_rng(seed)
    y = rng.random(4000) < 0.08
    X = rng.normal(size=(4000, 12)) + y[:, None] * np.r_[[0.8] * 4, [0.03] * 8]
    X[2000:, :4] += rng.normal(0, 1.6, (2000, 4))
    model = AdaptedClassifier().fit(X[:2000], y[:2000], X[2000:])
    assert model.score(X[2000:], y[2000:]) > 0.87
