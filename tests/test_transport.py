import numpy as np
import ot
import pytest
from scipy.special import logsumexp
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.neighbors import KNeighborsClassifier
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


def far_apart():
    """Return costs of thousands of times a small `reg`, with an outlier in each domain."""
    rng = np.random.default_rng(0)
    source, target = rng.random(12), rng.random(9) + 0.4
    source[0], target[0] = -4, 3
    return np.square(source[:, None] - target), rng.dirichlet(np.full(12, 5))


def solve(cost, mass, solver, reg, reg_source=1):
    settings = {"solver": solver, "reg": reg, "reg_class": 0.1, "reg_source": reg_source}
    return transport_plan(cost.copy(), mass, np.arange(len(mass)) % 2, **settings)


def test_a_plan_with_little_entropy_is_nearly_exact():
    cost, mass = far_apart()
    exact = ot.emd(mass, ot.unif(9), cost)
    assert abs(solve(cost, mass, "sinkhorn", 1e-5) - exact).sum() < 0.03


@pytest.mark.parametrize(
    ("reg", "reg_source"), [(0.02, 0.002), (5e-4, 1e-9), (5e-4, 0.002), (1e-4, 0.002), (2e-3, 0.3)]
)
def test_an_unbalanced_plan_minimises_the_documented_objective(reg, reg_source):
    cost, mass = far_apart()
    log_kernel, rows = np.log(mass)[:, None] - cost / reg, np.zeros((12, 1))
    for _ in range(3000):  # its conditions of optimality, iterated in logarithms
        columns = -np.log(9) - logsumexp(log_kernel + rows, axis=0)
        gap = np.log(mass) - logsumexp(log_kernel + columns, axis=1)
        rows = gap[:, None] * reg_source / (reg_source + reg)
    expected = np.exp(log_kernel + rows + columns)
    assert abs(solve(cost, mass, "unbalanced", reg, reg_source) - expected).sum() < 0.03


@pytest.mark.parametrize("solver", SOLVERS[1:])
def test_a_plan_that_has_not_converged_says_so(solver, monkeypatch):
    monkeypatch.setattr("skuda._transport.plans.MOST_ITERATIONS", 2)
    monkeypatch.setattr("skuda._transport.plans.ROUND", 2)
    with pytest.warns(ConvergenceWarning, match="of the mass is still misplaced"):
        solve(*far_apart(), solver, 1e-3)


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


@pytest.mark.parametrize("solver", ["unbalanced", "sinkhorn"])
def test_known_shares_correct_the_carried_labels(solver):
    Xs, ys, Xt, yt = load_shifted_digits()
    blind, told = (
        OTClassifier(solver=solver, target_prior=prior, random_state=0).fit(Xs, ys, Xt)
        for prior in (None, np.bincount(yt))
    )
    assert told.score(Xt, yt) > blind.score(Xt, yt) + 0.02


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("classifier", [None, LinearSVC(), RandomForestClassifier(20)], ids=str)
def test_known_shares_are_met_and_zero_rules_a_class_out(solver, classifier, task):
    Xs, ys, Xt, _ = task
    model = OTClassifier(solver=solver, classifier=classifier, random_state=0)
    model.set_params(target_prior={0: 3, 2: 1}).fit(Xs, ys, Xt)
    np.testing.assert_allclose(model.predict_proba(Xt).mean(axis=0), [0.75, 0, 0.25], atol=2e-3)
    assert set(model.predict(Xs)) == {0, 2}


@pytest.mark.parametrize("classifier", [None, LinearSVC()], ids=str)
def test_known_shares_count_without_a_target(classifier, task):
    Xs, ys, _, _ = task
    with pytest.warns(UserWarning, match="no Xt"):
        model = OTClassifier(classifier=classifier, target_prior=[1, 0, 1]).fit(Xs, ys)
    assert set(model.predict(Xs)) == {0, 2}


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


def test_the_classifier_smooths_over_the_plans_mistakes():
    Xs, ys, Xt, yt = make_shifted_features(400, 400, 300, 20, random_state=0)
    smooth = OTClassifier(solver="exact", random_state=0).fit(Xs, ys, Xt)
    as_carried = clone(smooth).set_params(classifier=KNeighborsClassifier(1)).fit(Xs, ys, Xt)
    assert smooth.score(Xt, yt) > as_carried.score(Xt, yt) + 0.1
