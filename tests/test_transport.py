import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import LinearSVC

from skuda import OTClassifier
from skuda._transport.plans import carry_labels, transport_plan
from skuda.datasets import load_shifted_digits, make_shifted_features

SOLVERS = ["exact", "sinkhorn", "class_regularized", "unbalanced"]
pytestmark = pytest.mark.filterwarnings("error")


def test_an_exact_plan_and_its_labels_by_hand():
    cost, labels = np.array([[0.0, 1], [1, 0]]), np.array([0, 1])
    settings = {"solver": "exact", "reg": 1, "reg_class": 1, "reg_source": 1}
    plan = transport_plan(cost, np.array([0.75, 0.25]), labels, **settings)
    assert plan.tolist() == [[0.5, 0.25], [0, 0.25]]
    assert carry_labels(plan, labels, 2).tolist() == [[1, 0], [0.5, 0.5]]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("reg", [0.02, 1e-4])
def test_every_solver_adapts_even_with_an_outlier_and_little_entropy(solver, reg):
    Xs, ys, Xt, yt = make_shifted_features(300, 200, shift=0.2, random_state=0)
    Xt[0] *= 1000
    assert OTClassifier(solver=solver, reg=reg, random_state=0).fit(Xs, ys, Xt).score(Xt, yt) > 0.85


@pytest.mark.parametrize("solver", SOLVERS)
def test_very_unequal_domains(solver):
    Xs, ys, Xt, yt = make_shifted_features(6, 960, 40, 3, shift=0, class_sep=20, random_state=0)
    assert OTClassifier(solver=solver, random_state=0).fit(Xs, ys, Xt).score(Xt, yt) > 0.9


def test_only_unbalanced_transport_follows_the_targets_shares(task):
    Xs, ys, Xt, _ = task
    relaxed, forced = (OTClassifier(solver=s).fit(Xs, ys, Xt) for s in ("unbalanced", "exact"))
    assert relaxed.target_prior_[0] == pytest.approx(0.6, abs=0.08)
    assert forced.target_prior_[0] < 0.5


def test_an_offset_does_not_send_every_row_to_one_class():
    Xs, ys, Xt, yt = load_shifted_digits()
    peaks = Xs.max(axis=0).clip(min=1)  # border pixels are now far brighter in the target
    assert OTClassifier(random_state=0).fit(Xs / peaks, ys, Xt / peaks).score(Xt / peaks, yt) > 0.7


def test_anchors_bound_the_plan(task, monkeypatch):
    Xs, ys, Xt, yt = task
    shapes = []

    def spy(cost, *arguments, **settings):
        shapes.append(cost.shape)
        return transport_plan(cost, *arguments, **settings)

    monkeypatch.setattr("skuda._transport.estimator.transport_plan", spy)
    assert OTClassifier(n_anchors=80, random_state=0).fit(Xs, ys, Xt).score(Xt, yt) > 0.85
    assert max(shapes[0]) < 110


@pytest.mark.parametrize("classifier", [LinearSVC(), RandomForestClassifier(20)], ids=str)
def test_any_classifier(classifier, task):
    Xs, ys, Xt, yt = task
    first, second = (
        OTClassifier(classifier=classifier, random_state=0).fit(Xs, ys, Xt) for _ in "ab"
    )
    assert first.score(Xt, yt) > 0.85
    np.testing.assert_array_equal(first.target_proba_, second.target_proba_)
    assert not hasattr(classifier, "classes_")
