import json
import pickle
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from estimators import every_estimator, quick
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skuda import AdaptedClassifier, LADAClassifier, adapt, report, suggest_rows
from skuda.datasets import load_shifted_digits, make_shifted_features
from skuda.metrics import target_scorer
from skuda.model_selection import NoSplit
from skuda.plot import ClassSharesDisplay, ReportsDisplay

pytestmark = [
    pytest.mark.usefixtures("one_thread"),
    pytest.mark.filterwarnings("ignore:fit got no"),
]
NAMES = np.array(["<b>cup</b>", "$mug$", "pen\n"])


def batch(n_rows, shares, seed, gap=2.5):
    rng = np.random.default_rng(seed)
    codes = rng.choice(3, n_rows, p=shares)
    values = gap * np.eye(3, 5)[codes] + rng.normal(size=(n_rows, 5))
    return pd.DataFrame(values, columns=["a", "b", "c", "<i>", "e"]), NAMES[codes]


@pytest.fixture(scope="module")
def model():
    return AdaptedClassifier(random_state=0).fit(*batch(1500, [1 / 3] * 3, 0))


def holds(interval, truth):
    low, high = np.transpose(interval)
    return (low - 1e-9 <= truth) & (truth <= high + 1e-9)


def test_without_a_move_the_intervals_are_narrow_and_hold(model):
    covered, widths = [], []
    for seed in range(1, 41):
        X, y = batch(400, [0.6, 0.3, 0.1], seed)
        adapted = adapt(model, X)
        found, accuracy = report(adapted, X), adapted.score(X, y)
        assert found.shares_moved
        covered.append(
            [
                not found.features_moved,
                holds(found.accuracy_interval, accuracy),
                holds(found.gain_interval, accuracy - model.score(X, y)),
                holds(found.shares_interval, (y[:, None] == found.classes).mean(axis=0)).mean(),
            ]
        )
        widths.append(
            [np.ptp(found.accuracy_interval), np.ptp(found.shares_interval, axis=1).max()]
        )
    assert np.mean(covered, axis=0).min() >= 0.8
    assert np.mean(widths, axis=0).max() < 0.1


def test_an_unchanged_batch_raises_no_alarm(model):
    reports = [report(model, batch(300, [1 / 3] * 3, seed)[0]) for seed in range(1, 21)]
    assert sum(found.shares_moved + found.features_moved for found in reports) <= 1
    assert not any(found.moved_columns for found in reports)
    assert sum(bool(found.advice) for found in reports) <= 1


@pytest.mark.parametrize("n_classes", [40, 120])
def test_many_classes_that_each_move_their_own_way_are_noticed(n_classes):
    sizes = 20 * n_classes, 10 * n_classes, 128, n_classes
    skewed = np.geomspace(1, 0.001, n_classes)
    Xs, ys, Xt, _ = make_shifted_features(*sizes, shift=0, target_prior=skewed, random_state=0)
    model = AdaptedClassifier().fit(Xs, ys, Xt)
    assert not report(model, Xt).features_moved
    *_, Xt, yt = make_shifted_features(*sizes, shift=0.35, random_state=0)
    found = report(model, Xt)
    assert found.features_moved
    assert found.accuracy_interval[0] < model.score(Xt, yt)


def test_it_names_the_columns_that_moved_and_not_those_that_follow_the_shares(model):
    X, _ = batch(800, [0.7, 0.2, 0.1], 1)
    found = report(model, X.assign(e=X.e - 2, **{"<i>": X["<i>"] + 1}))
    assert found.features_moved
    assert found.moved_columns == pytest.approx({"e": -2, "<i>": 1}, abs=0.2)
    assert list(found.moved_columns) == ["e", "<i>"]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda X, y: X[y != NAMES[1]], "Hardly a row seems to be of class $mug$"),
        (lambda X, y: 100 * X + 500, "same preprocessing"),
        (lambda X, y: X.assign(e=X.e + 1), "suggest_rows(model, Xt, 20)"),
        (
            lambda X, y: X.assign(e=X.e + 6 * (np.arange(len(X)) % 4 == 0)),
            "25% of the rows are unlike",
        ),
    ],
)
def test_advice(model, change, expected):
    assert expected in " ".join(report(model, change(*batch(800, [1 / 3] * 3, 1))).advice)


def test_it_advises_adapting_until_that_is_done():
    Xs, ys, Xt, _ = load_shifted_digits()
    model = AdaptedClassifier(random_state=0).fit(Xs, ys)
    advice = [" ".join(report(current, Xt).advice) for current in (model, adapt(model, Xt))]
    assert ["adapt(model, Xt) would probably gain" in text for text in advice] == [True, False]


def test_it_says_when_the_experts_disagree():
    Xs, ys, Xt, _ = make_shifted_features(400, 400, 10, 6, shift=0.5, class_sep=4, random_state=0)
    assert "disagree" in str(report(AdaptedClassifier(random_state=0).fit(Xs, ys), Xt + 3 * Xs[0]))


def test_labels_narrow_the_intervals_down_to_the_truth():
    Xs, ys, Xt, yt = load_shifted_digits()
    model = AdaptedClassifier(random_state=0).fit(Xs, ys, Xt)
    labels = {row: yt[row] for row in suggest_rows(model, Xt, 20)}
    better = adapt(model, Xt, labels)
    before, after, exact = report(model, Xt), report(better, Xt, labels), report(model, Xt, yt)
    assert np.ptp(after.accuracy_interval) < 0.8 * np.ptp(before.accuracy_interval)
    assert holds(after.accuracy_interval, better.score(Xt, yt))
    assert exact.accuracy_interval == pytest.approx([model.score(Xt, yt)] * 2)
    np.testing.assert_allclose(exact.shares_interval.T, [np.bincount(yt) / len(yt)] * 2, atol=1e-6)


def test_a_label_that_the_model_lacks_counts_as_an_error(model):
    X, y = batch(90, [1 / 3] * 3, 1)
    y = np.where(np.arange(90) < 30, "jug", y)
    found = report(model, X, y)
    assert found.accuracy == pytest.approx(model.score(X, y))
    assert found.shares.sum() == pytest.approx(2 / 3)
    assert "no class jug" in str(found)


@every_estimator
def test_any_estimator_alone_or_in_a_pipeline(cls, task):
    Xs, ys, Xt, yt = task
    pipeline = make_pipeline(StandardScaler(), quick(cls))
    pipeline.fit(Xs, ys, **{f"{cls.__name__.lower()}__Xt": Xt})
    found = report(pipeline, Xt)
    assert found.to_dict() == report(pipeline[-1], pipeline[0].transform(Xt)).to_dict()
    assert report(pipeline, Xt, yt).accuracy == pytest.approx(pipeline.score(Xt, yt))


@given(st.integers(1, 60), st.integers(0, 60), st.floats(0, 3))
def test_intervals_are_nested_and_hold_their_estimate(model, n_rows, n_labels, offset):
    X, y = batch(n_rows, [0.5, 0.5, 0], n_labels)
    narrow, wide = (
        report(model, X + offset, dict(enumerate(y[:n_labels])), c) for c in (0.5, 0.99)
    )
    for name in ("shares", "accuracy", "gain"):
        inner, outer = (np.transpose(getattr(r, f"{name}_interval")) for r in (narrow, wide))
        ends = np.array([outer[0], inner[0], getattr(narrow, name), inner[1], outer[1]])
        assert (np.diff(ends, axis=0) > -1e-6).all()
        assert (abs(ends) < 1 + 1e-6).all()


def test_names_stay_text_in_every_form(model):
    X, _ = batch(300, [1 / 3] * 3, 1)
    found = report(model, X.assign(**{"<i>": X["<i>"] + 2}))
    page = found._repr_html_()
    assert "&lt;b&gt;cup" in page
    assert "&lt;i&gt;" in page
    assert "<b>" not in page
    assert "'pen\\n'" in str(found)
    assert json.loads(json.dumps(found.to_dict()))["classes"] == sorted(NAMES)


def test_bad_arguments(model):
    X, _ = batch(30, [1 / 3] * 3, 1)
    with pytest.raises(ValueError, match="confidence must be between 0 and 1"):
        report(model, X, confidence=90)
    with pytest.raises(ValueError, match="Xt contains infinity"):
        report(model, X.assign(a=np.inf))
    old = pickle.loads((Path(__file__).parent / "saved/format-1/OTClassifier.pickle").read_bytes())
    with pytest.raises(ValueError, match="format 1"):
        report(old["model"], old["Xt"])


def test_the_displays_draw_the_intervals(model):
    reports = [report(model, batch(200, [p, 0.9 - p, 0.1], 1)[0]) for p in (0.2, 0.5, 0.8)]
    ranges = ClassSharesDisplay.from_report(reports[0]).ranges_.get_segments()
    np.testing.assert_allclose(np.array(ranges)[..., 0], reports[0].shares_interval)
    above, below = ReportsDisplay(reports, ["$a$", "b", "b"]).plot().axes_
    assert above.lines[0].get_ydata().tolist() == [found.accuracy for found in reports]
    assert below.lines[1].get_ydata().tolist() == [found.shares[1] for found in reports]
    texts = [*below.get_legend().get_texts(), *below.get_xticklabels()]
    assert [text.get_text() for text in texts] == [*sorted(NAMES), "$a$", "b", "b"]
    assert not any(text.get_parse_math() for text in texts)
    plt.close("all")


def test_the_scorer_judges_a_users_classifier_by_the_built_in_one():
    Xs, ys, Xt, _ = load_shifted_digits()
    default, poor = (
        AdaptedClassifier(e, random_state=0).fit(Xs, ys, Xt) for e in (None, GaussianNB())
    )
    expected = default.target_proba_[np.arange(len(Xt)), poor.predict(Xt)].mean()
    assert target_scorer(poor) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("cls", [AdaptedClassifier, LADAClassifier])
def test_the_scorer_is_not_misled_by_a_candidates_own_assumptions(cls):
    Xs, ys, Xt, _ = load_shifted_digits()
    grid = [{"target_prior": [np.eye(10)[9], np.arange(1, 11) ** 3, None]}]
    search = GridSearchCV(cls(random_state=0), grid, scoring=target_scorer, cv=NoSplit())
    scores = search.fit(Xs, ys, Xt=Xt).cv_results_["mean_test_score"]
    assert scores[0] < 0.1 < scores[1] < scores[2]
