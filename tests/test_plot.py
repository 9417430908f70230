import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skuda.plot import (
    ClassSharesDisplay,
    EmbeddingDisplay,
    HistoryDisplay,
    ImbalanceCurveDisplay,
    PriorErrorDisplay,
)

AWKWARD = [r"$\nonsense$", "_hidden"]
y = np.array(AWKWARD * 20)
X = np.random.default_rng(0).normal(size=(40, 3)) + 20 * (y == "_hidden")[:, None]
RESULTS = {
    "estimator": ["a"] * 4,
    "requested_imbalance": [0.0, np.nan, 0.0, np.nan],
    "imbalance": [0.0, 0.3, 0.02, 0.3],
    "accuracy": [0.5, 0.9, 0.7, 0.9],
    "prior_error": [0.1, 0.2, 0.1, 0.4],
}


class Model(BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.source_prior_, self.target_prior_ = np.array([[0.5, 0.5], [0.2, 0.8]])
        self.history_ = [
            {"step": 1, "stage": "source", "class_loss": 2.0},
            {"step": 2, "stage": "source", "class_loss": 1.0},
            {"step": 3, "stage": "adversarial", "domain_loss": 0.7, "score": 0.9}
            | {"discriminator_source": 0.6, "discriminator_target": 0.4, "target_prior": [0, 1]},
        ]
        return self

    def predict(self, X):
        return self.classes_[np.zeros(X.shape[0], dtype=int)]

    def embed(self, X, domain):
        return np.random.default_rng(0).normal(100 * (domain == "target"), size=(X.shape[0], 2))


@pytest.fixture(autouse=True)
def _no_windows():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(params=["alone", "in a pipeline"])
def model(request):
    model = Model() if request.param == "alone" else make_pipeline(StandardScaler(), Model())
    return model.fit(X, y)


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def nearest(points):
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    return distances.argsort(axis=1)[:, 1]


def test_importing_needs_no_matplotlib():
    code = "import sys, skuda.plot; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_drawing_without_matplotlib_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="'plot' extra"):
        ImbalanceCurveDisplay.from_results(RESULTS)


def test_curve_draws_mean_and_spread_in_order_of_imbalance():
    ax = plt.figure().add_subplot()
    display = ImbalanceCurveDisplay.from_results(pd.DataFrame(RESULTS), ax=ax)
    assert np.allclose(display.lines_["a"].get_xydata(), [[0.01, 0.6], [0.3, 0.9]])
    assert set(ax.collections[0].get_paths()[0].vertices[:, 1].round(6)) == {0.5, 0.7, 0.9}
    assert np.allclose(PriorErrorDisplay.from_results(RESULTS).lines_["a"].get_ydata(), [0.1, 0.3])


def test_a_single_imbalance_shows_its_spread_as_a_bar():
    display = ImbalanceCurveDisplay.from_results(pd.DataFrame(RESULTS).dropna())
    assert np.allclose(display.ax_.collections[-1].get_segments(), [[[0.01, 0.5], [0.01, 0.7]]])


def test_twelve_estimators_look_different_and_keep_their_names():
    names = AWKWARD + list("abcdefghij")
    display = ImbalanceCurveDisplay.from_estimator(
        dict.fromkeys(names, GaussianNB()), X, y, X, y, imbalances=[None], n_repeats=1
    )
    display.figure_.draw_without_rendering()
    assert legend_of(display.ax_) == names
    assert len({(line.get_marker(), line.get_linestyle()) for line in display.ax_.lines}) >= 11
    assert len({(line.get_color(), line.get_linestyle()) for line in display.ax_.lines}) == 12


def test_class_shares_line_up_with_their_names(model):
    display = ClassSharesDisplay.from_estimator(model, ["_hidden"] * 3 + ["new"])
    display.figure_.draw_without_rendering()
    assert [label.get_text() for label in display.ax_.get_yticklabels()] == [*AWKWARD, "new"]
    assert {name: list(bars.datavalues) for name, bars in display.bars_.items()} == {
        "Source": [0.5, 0.5, 0],
        "Target, estimated": [0.2, 0.8, 0],
        "Target, true": [0, 0.75, 0.25],
    }


def test_only_the_largest_of_many_classes_are_drawn():
    display = ClassSharesDisplay(list("abc"), [0.5, 0.3, 0.2], [0, 0.1, 0.9]).plot(max_classes=2)
    assert [label.get_text() for label in display.ax_.get_yticklabels()] == ["a", "c"]
    assert display.ax_.get_ylabel() == "Class (2 largest of 3)"


def test_history_draws_each_key_at_its_own_steps(model):
    display = HistoryDisplay.from_estimator(model)
    assert {key: line.get_xydata().tolist() for key, line in display.lines_.items()} == {
        "class_loss": [[1, 2], [2, 1]],
        "domain_loss": [[3, 0.7]],
        "discriminator_source": [[3, 0.6]],
        "discriminator_target": [[3, 0.4]],
        "score": [[3, 0.9]],
    }
    assert legend_of(display.ax_[0]) == ["class", "domain", "adversarial stage begins"]
    assert len({ax.get_xlim() for ax in display.ax_}) == 1


def test_embedding_keeps_rows_with_their_labels_and_domains(model):
    display = EmbeddingDisplay.from_estimator(model, X, y, X[::-1] + 1, y[::-1], max_rows=15)
    display.figure_.draw_without_rendering()
    assert display.before.shape == display.after.shape == (30, 2)
    assert np.array_equal(display.labels[nearest(display.before)], display.labels)
    assert np.array_equal(display.is_target[nearest(display.after)], display.is_target)
    assert legend_of(display.ax_[1, 1]) == AWKWARD
    assert [sum(len(line.get_xdata()) for line in ax.lines) for ax in display.ax_.flat] == [30] * 4


def test_embedding_of_wide_sparse_text_without_target_labels():
    texts = [f"word{row} word{row + 1}" for row in range(40)]
    pipeline = make_pipeline(HashingVectorizer(n_features=2000), Model()).fit(texts, y)
    display = EmbeddingDisplay.from_estimator(pipeline, texts, y, texts[:20])
    assert list(display.labels[display.is_target]) == [AWKWARD[0]] * 20
    assert "predicted" in display.ax_[1, 0].get_title()


def test_identical_rows_are_drawn_at_one_point():
    same = np.ones((2, 3))
    assert not EmbeddingDisplay.from_estimator(Model().fit(X, y), same, y[:2], same).before.any()


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda _: ImbalanceCurveDisplay.from_results(RESULTS, score="f1"), r"lacks.*\['f1'\]"),
        (lambda _: PriorErrorDisplay(RESULTS | {"imbalance": [np.inf] * 4}).plot(), "finite"),
        (lambda _: PriorErrorDisplay.from_estimator(None, X, y, X, y, score="f1"), "score must"),
        (lambda _: ClassSharesDisplay.from_estimator(Model()), "estimator must be a fitted"),
        (lambda _: ClassSharesDisplay([0, 1], [1], [0, 1]).plot(), "source must"),
        (lambda model: ClassSharesDisplay.from_estimator(model, [0, 1]), "yt has no class"),
        (lambda _: HistoryDisplay([]).plot(), "history has nothing"),
        (lambda model: HistoryDisplay.from_estimator(model, ax=plt.gca()), "ax must hold 3"),
        (lambda model: EmbeddingDisplay.from_estimator(model, X, y, X, y[1:]), "Xt has 40 rows"),
        (lambda model: EmbeddingDisplay.from_estimator(model, X, y, X, max_rows=1), "max_rows"),
    ],
)
def test_displays_refuse(draw, message):
    with pytest.raises(ValueError, match=message):
        draw(Model().fit(X, y))
