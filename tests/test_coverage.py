"""How often a report's intervals hold, over seeded draws of the inputs that used to fool it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import precision_score, recall_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skuda import AdaptedClassifier, adapt, report, suggest_rows

pytestmark = [
    pytest.mark.usefixtures("one_thread"),
    pytest.mark.filterwarnings("ignore:fit got no"),
]


def draw(rng, n_rows, share=0.2, gap=2.0):
    y = (rng.random(n_rows) < share).astype(int)
    return rng.normal(size=(n_rows, 6)) + gap * y[:, None] * np.eye(6)[0], y


@pytest.fixture(scope="module")
def saved():
    return AdaptedClassifier().fit(*draw(np.random.default_rng(0), 2500))


def holds(found, name, truth):
    low, high = np.transpose(getattr(found, f"{name}_interval"))
    return (low <= truth) & (truth <= high)


def selected(rng):
    X, y = draw(rng, 2000)
    kept = X[:, 0] + rng.logistic(size=2000) / 2 > 1.5
    return X[kept], y[kept]


def noisy(rng):
    X, y = draw(rng, 600)
    return X + rng.normal(0, 3, X.shape) * np.eye(6)[0], y


def new_rule(rng):
    X, _ = draw(rng, 600)
    return X, (X[:, 0] + 2 * X[:, 1] > 1.5).astype(int)


BATCHES = {
    "same": lambda rng: draw(rng, 600),
    "label shift": lambda rng: draw(rng, 600, share=0.6),
    "selected": selected,
    "noisy": noisy,
    "new rule": new_rule,
}
LABELS = {
    "none": lambda predicted, y: [],
    "20 at random": lambda predicted, y: range(20),
    "150 at random": lambda predicted, y: range(150),
    "flagged": lambda predicted, y: np.flatnonzero(predicted)[:60],
    "mistakes": lambda predicted, y: np.flatnonzero(predicted != y)[:20],
    "positives": lambda predicted, y: np.flatnonzero(y)[:20],
}


@pytest.mark.parametrize(
    ("batch", "labels"),
    [
        *((name, "none") for name in list(BATCHES)[:4]),
        *(("same", name) for name in list(LABELS)[1:]),
        ("label shift", "flagged"),
        ("new rule", "150 at random"),
    ],
)
def test_the_intervals_hold(saved, batch, labels):
    covered, widths = [], []
    for seed in range(1, 26):
        X, y = BATCHES[batch](np.random.default_rng(seed))
        model = adapt(saved, X)
        predicted = model.predict(X)
        found = report(model, X, {row: y[row] for row in LABELS[labels](predicted, y)})
        truths = {
            "accuracy": np.mean(predicted == y),
            "gain": np.mean(predicted == y) - saved.score(X, y),
            "shares": np.bincount(y) / len(y),
            "precision": precision_score(y, predicted, average=None, zero_division=0),
            "recall": recall_score(y, predicted, average=None),
        }
        covered.append([holds(found, *pair).mean() for pair in truths.items()])
        widths.append(np.ptp(found.accuracy_interval))
    assert np.mean(covered, axis=0).min() >= 0.78
    assert np.mean(widths) < (0.09 if batch == "same" else 0.14 if "random" in labels else 0.45)


@pytest.mark.parametrize(
    ("batch", "explanation"),
    [("same", "none"), ("label shift", "label shift"), ("noisy", "broken columns")],
)
def test_the_explanation(saved, batch, explanation):
    assert report(saved, BATCHES[batch](np.random.default_rng(1))[0]).explanation == explanation


def test_a_filter_and_a_move_are_told_apart(saved):
    X, _ = draw(np.random.default_rng(1), 2000)
    assert report(saved, X[X[:, 0] > 0.7]).explanation == "selection"
    assert report(saved, X + 0.8).explanation == "conditional shift"


def test_labels_that_contradict_the_features_are_pointed_out(saved):
    X, y = new_rule(np.random.default_rng(1))
    assert "what the classes mean" in " ".join(report(saved, X, dict(enumerate(y[:150]))).advice)


def test_every_label_makes_it_exact_beyond_the_sample(saved):
    X, y = draw(np.random.default_rng(1), 5000)
    found, predicted = report(saved, X, y), saved.predict(X)
    assert found.accuracy_interval == pytest.approx([np.mean(predicted == y)] * 2, abs=1e-6)
    for name, score in [("precision", precision_score), ("recall", recall_score)]:
        expected = [score(y, predicted, average=None)] * 2
        np.testing.assert_allclose(getattr(found, f"{name}_interval").T, expected, atol=1e-6)


def test_no_gain_is_claimed_beyond_the_rows_that_changed(saved):
    X = draw(np.random.default_rng(1), 9000)[0] + (np.arange(6) > 2)
    model = adapt(saved, X)
    changed = np.mean(model.predict(X) != saved.predict(X))
    assert np.abs(report(model, X).gain_interval).max() <= changed + 0.01


def test_a_given_prior_holds_for_its_own_target_alone():
    rng = np.random.default_rng(0)
    (Xs, ys), (Xt, _), (other, _) = (draw(rng, 1500, share) for share in (0.2, 0.6, 0.1))
    model = AdaptedClassifier(target_prior=[0.4, 0.6]).fit(Xs, ys, Xt - 1)
    assert report(model, Xt[::-1] - 1).shares == pytest.approx([0.4, 0.6], abs=0.02)
    assert report(model, other).shares == pytest.approx([0.9, 0.1], abs=0.05)


def test_a_rare_class_that_loses_recall_is_named():
    rng = np.random.default_rng(0)
    (Xs, ys), (Xt, _) = draw(rng, 4000, share=0.5), draw(rng, 4000, share=0.05)
    assert "recall of class 1" in " ".join(report(AdaptedClassifier().fit(Xs, ys, Xt), Xt).advice)


@pytest.mark.parametrize("own", [None, HistGradientBoostingClassifier(max_iter=20)])
@pytest.mark.parametrize("fault", ["gaps", "new category", "flag"])
def test_values_that_the_source_never_had_are_named_and_doubted(own, fault):
    rng = np.random.default_rng(0)
    X, y = draw(rng, 3000, share=0.5, gap=3.5 * (fault != "new category"))
    plan = np.where(rng.random(3000) < 0.9 * y * (fault == "new category") + 0.05, "basic", "pro")
    frame = pd.DataFrame(X).add_prefix("x").assign(plan=plan, flag=0.0)
    hit = (rng.random(3000) < 0.4) & (np.arange(3000) >= 1500)
    name, value = {"gaps": ("x0", np.nan), "new category": ("plan", "flex"), "flag": ("flag", 1)}[
        fault
    ]
    frame.loc[hit, name] = value
    y = np.where(hit & (fault == "flag"), rng.permutation(y), y)
    frame = frame.astype({"plan": "category"})
    model = AdaptedClassifier(own).fit(frame[:1500], y[:1500], frame[1500:])
    found = report(model, frame[1500:])
    assert name in found.broken_columns
    assert found.accuracy_interval[0] - 0.02 < model.score(frame[1500:], y[1500:]) < 0.85


def test_a_unit_is_named_through_a_pipeline():
    rng = np.random.default_rng(0)
    (Xs, ys), (Xt, _) = draw(rng, 800), draw(rng, 800)
    Xs, Xt = (pd.DataFrame(X + 20, columns=[*"abcde", "income"]) for X in (Xs, Xt))
    steps = make_column_transformer(
        (StandardScaler(with_mean=False), ["income", "a"]),
        remainder="passthrough",
        verbose_feature_names_out=False,
    )
    model = make_pipeline(steps, AdaptedClassifier()).fit(Xs, ys)
    found = report(model, Xt.assign(income=1000 * Xt.income))
    assert "Column income is about 1,000 times larger" in " ".join(str(found).split())


def test_batches_of_one_class_raise_no_alarm():
    alarms = []
    for seed in range(3):
        rng, y = np.random.default_rng(seed), np.arange(4000) % 40
        X = rng.normal(size=(40, 32))[y] + rng.normal(size=(4000, 32))
        model = AdaptedClassifier().fit(X[:400], y[:400])
        alarms += [report(model, X[400 + c :: 40]).features_moved for c in range(40)]
    assert sum(alarms) <= 1


def test_suggestions_skip_rows_and_their_copies(saved):
    X = np.tile(draw(np.random.default_rng(1), 100)[0] + 1, (2, 1))
    first = suggest_rows(saved, X, 10)
    assert not np.isin(suggest_rows(saved, X, 90, skip=first + 100) % 100, first % 100).any()
    with pytest.raises(ValueError, match="skip names row 200"):
        suggest_rows(saved, X, 1, skip=[200])
