import pickle

import numpy as np
import pandas as pd
import pytest
from estimators import every_estimator, quick
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_score, recall_score

from skuda import AdaptedClassifier, Audit, adapt, report
from skuda._inference.intervals.survey import Design

pytestmark = [
    pytest.mark.usefixtures("one_thread"),
    pytest.mark.filterwarnings("ignore:fit got no"),
]
NAMES = np.array(["ant", "bee", "fly"])


def batch(n_rows, seed, shares=(0.6, 0.3, 0.1), gap=2.5):
    rng = np.random.default_rng(seed)
    codes = rng.choice(3, n_rows, p=shares)
    return gap * np.eye(3, 4)[codes] + rng.normal(size=(n_rows, 4)), NAMES[codes]


@pytest.fixture(scope="module")
def unadapted():
    return AdaptedClassifier().fit(*batch(1000, 0, [1 / 3] * 3))


@pytest.fixture(scope="module")
def audited(unadapted):
    X, y = batch(1500, 1)
    model = adapt(unadapted, X)
    return model, X, y, Audit(model, X, random_state=0)


def redrawn(audit, seed):
    """The same as a new audit with another seed, without the passes over the batch."""
    twin = pickle.loads(pickle.dumps(audit))
    twin._design = Design.of(audit._design.confidence, np.random.default_rng(seed))
    twin._order = twin._design.first(300)
    return twin


def truths(model, unadapted, X, y):
    predicted, by_class = model.predict(X), {"average": None, "labels": NAMES}
    return {
        "accuracy": np.mean(predicted == y),
        "gain": np.mean(predicted == y) - unadapted.score(X, y),
        "shares": np.mean(y[:, None] == NAMES, axis=0),
        "precision": precision_score(y, predicted, **by_class),
        "recall": recall_score(y, predicted, **by_class),
    }


def holds(found, name, truth):
    low, high = np.transpose(getattr(found, f"{name}_interval"))
    return (low <= truth) & (truth <= high)


@pytest.mark.parametrize("change", ["none", "sure rows wrong", "mistakes unlabelled"])
def test_intervals_hold_whatever_the_labels_are(audited, unadapted, change):
    model, X, y, fresh = audited
    given = y.astype(object)
    if change == "sure rows wrong":  # where the design draws least
        is_sure = model.predict_proba(X).max(axis=1) > 0.97
        given = y = np.where(is_sure & (X[:, 3] > 0.5), "fly", y)
    if change == "mistakes unlabelled":
        given[model.predict(X) != y] = None
    right, covered, estimates = truths(model, unadapted, X, y), [], []
    for seed in range(300):
        audit = redrawn(fresh, seed)
        audit.label({row: given[row] for row in audit.draw(150)})
        found = audit.report()
        covered.append(np.hstack([holds(found, *pair) for pair in right.items()]))
        estimates.append(found.accuracy)
    assert np.mean(covered, axis=0).min() >= 0.85
    assert np.mean(covered) >= 0.89
    if change != "mistakes unlabelled":
        assert np.mean(estimates) == pytest.approx(right["accuracy"], abs=0.005)


def test_the_threshold_is_seldom_wrong_and_often_of_use(audited):
    model, X, y, fresh = audited
    confidence, is_right = model.predict_proba(X).max(axis=1), model.predict(X) == y
    missed, automated = [], []
    for seed in range(200):
        audit = redrawn(fresh, seed)
        audit.label({row: y[row] for row in audit.draw(200)})
        above = confidence >= (audit.threshold(0.95) or np.inf)
        missed.append(above.any() and is_right[above].mean() < 0.95)
        automated.append(above.mean())
    assert is_right.mean() < 0.95
    assert np.mean(missed) <= 0.1
    assert np.mean(automated) > 0.35


def test_no_threshold_is_certified_for_a_wrong_model_or_by_few_labels(audited):
    _, _, y, fresh = audited
    for n_rows, labels in [(300, np.roll(y, 1)), (10, y)]:
        audit = redrawn(fresh, 0)
        audit.label({row: labels[row] for row in audit.draw(n_rows)})
        assert audit.threshold(0.95) is None


@given(st.integers(1, 60), st.integers(0, 9))
def test_with_every_label_it_is_exact(unadapted, n_rows, seed):
    X, y = batch(n_rows, seed)
    audit = Audit(unadapted, X, seed)
    assert sorted(audit.draw(n_rows + 5)) == list(range(n_rows))
    audit.label(y)
    found = audit.report()
    assert found.accuracy_interval == pytest.approx([unadapted.score(X, y)] * 2, abs=1e-6)
    shares = np.mean(y[:, None] == NAMES, axis=0)
    np.testing.assert_allclose(found.shares_interval.T, [shares] * 2, atol=1e-6)


@given(st.integers(1, 40), st.integers(0, 39))
def test_any_few_labels_give_ranges_that_hold_their_estimates(audited, n_drawn, n_missing):
    *_, y, fresh = audited
    audit = redrawn(fresh, n_drawn)
    audit.label({row: y[row] for row in audit.draw(n_drawn)[n_missing % n_drawn :]})
    found = audit.report()
    assert all(holds(found, n, getattr(found, n)).all() for n in ("accuracy", "gain", "shares"))
    assert found.shares.sum() == pytest.approx(1)
    assert "nan" not in str(found)


def test_drawing_in_parts_and_across_a_pickle_gives_the_same(audited):
    model, X, y, _ = audited
    whole, parts = Audit(model, X, 3), Audit(model, X, 3)
    rows, first = whole.draw(90), parts.draw(41)
    parts = pickle.loads(pickle.dumps(parts))
    parts.label(dict.fromkeys(first, "fly"))
    np.testing.assert_array_equal(np.r_[first, parts.draw(49)], rows)
    for audit in (whole, parts):
        audit.label({row: y[row] for row in rows})
    assert parts.report().to_dict() == whole.report().to_dict()
    assert type(whole.report()) is type(report(model, X))
    parts.label({rows[0]: None})
    assert "1 of the 90 drawn rows have no label" in parts.report().advice[0]


def test_a_model_that_learnt_an_audits_rows_is_judged_on_others(audited):
    model, X, y, _ = audited
    rows = Audit(model, X, 0).draw(100)
    taught = adapt(model, X, {row: y[row] for row in rows})
    assert np.isin(Audit(taught, X, 0).draw(100), rows).mean() < 0.25


def test_a_series_goes_by_the_index_and_a_new_class_is_an_error(unadapted):
    X, y = batch(200, 2)
    index = np.random.default_rng(0).permutation(200)
    audit = Audit(unadapted, pd.DataFrame(X, index), 0)
    rows = audit.draw(200)
    audit.label(pd.Series(y := np.where(X[:, 3] > 1, "wasp", y), index).iloc[rows])
    assert audit.report().accuracy == pytest.approx(unadapted.score(X, y))
    assert "no class wasp" in str(audit.report())


def test_bad_calls_change_nothing(audited):
    audit = redrawn(audited[-1], 0)
    rows = audit.draw(5)
    stranger = next(row for row in range(9) if row not in rows)
    with pytest.raises(ValueError, match=f"did not draw row {stranger}"):
        audit.label({rows[0]: "ant", stranger: "ant"})
    with pytest.raises(ValueError, match="no labels yet"):
        audit.report()
    with pytest.raises(ValueError, match="accuracy must be between 0 and 1"):
        audit.threshold(95)
    with pytest.raises(ValueError, match="n must be"):
        audit.draw(-1)


@every_estimator
def test_any_estimator(cls, task):
    Xs, ys, Xt, yt = task
    audit = Audit(model := quick(cls).fit(Xs, ys, Xt), Xt)
    audit.label({row: yt[row] for row in audit.draw(len(yt))})
    assert audit.report().accuracy == pytest.approx(model.score(Xt, yt))


def test_a_batch_beyond_the_most_that_can_be_drawn(audited, unadapted):
    model, (X, y) = audited[0], batch(30_000, 5)
    audit = Audit(model, X, 0)
    with pytest.raises(ValueError, match="at most 10,000 rows"):
        audit.draw(10_001)
    audit.label({row: y[row] for row in audit.draw(10_000)})
    assert audit.report().gain == pytest.approx(
        model.score(X, y) - unadapted.score(X, y), abs=0.005
    )
