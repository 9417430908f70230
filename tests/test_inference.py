"""Each part of the inference, by itself."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import make_circles
from sklearn.linear_model import LogisticRegression

from skuda._features.arrays import one_hot, softmax
from skuda._features.blocks import require_finite
from skuda._features.projection import principal_axes
from skuda._features.samples import Labelled, find_copies
from skuda._features.scaling import median_and_unit
from skuda._features.views import Gaussians, class_moments, describe_source
from skuda._inference.calibration import calibration_for, fit_calibration
from skuda._inference.experts import gating
from skuda._inference.experts.clusters import follow_clusters
from skuda._inference.experts.gaussians import refit_gaussians
from skuda._inference.experts.mixture import fit_shifted_mixture
from skuda._inference.experts.neighbours import NeighbourGraph
from skuda._inference.experts.posteriors import EXPERTS, expert_posteriors
from skuda._inference.priors import bias_for_prior, linear_posterior, prior_by_em
from skuda._inference.source.descent import minimise
from skuda._inference.source.forest import grow_forest
from skuda._inference.source.kernel import cross_validated_kernel, fit_correction
from skuda._inference.source.logistic import deal_folds, logistic_path
from skuda._inference.source.summary import summarise
from skuda._inference.target import Target
from skuda._model.model import map_arrays
from skuda._model.parts import linear

MEANS = 5 * np.eye(3, 6, dtype=np.float32)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def labelled(codes):
    return Labelled(np.arange(len(codes)), np.asarray(codes, int), np.ones(len(codes), np.float32))


def blobs(rng, counts, means=MEANS):
    codes = rng.permutation(np.arange(len(counts)).repeat(counts))
    return means[codes] + rng.standard_normal((len(codes), means.shape[1]), np.float32), codes


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, torch.tensor])
def test_values_whose_squares_overflow_are_finite(form):
    X = np.full((5, 3), 3e38, np.float32)
    require_finite(form(X), "X")
    X[3, 1] = np.inf
    with pytest.raises(ValueError, match="contains infinity"):
        require_finite(form(X), "X")


def test_a_columns_unit_ignores_sentinels_and_does_not_blow_up_a_flag(rng):
    normal = rng.normal(10, 2, 2000)
    columns = np.c_[normal, np.where(rng.random(2000) < 0.2, -999, normal), np.arange(2000) < 3]
    assert median_and_unit(columns)[1] == pytest.approx([2, 2, 1 / 1.645], rel=0.12)


@given(st.lists(st.integers(1, 3000), min_size=2, max_size=5), st.integers(0, 100))
def test_a_sample_keeps_the_shares_and_every_class(counts, seed):
    source = labelled(np.arange(len(counts)).repeat(counts))
    sample = source.sample(200, np.random.default_rng(seed))
    np.testing.assert_allclose(sample.prior, source.prior, rtol=1e-4)
    assert len(sample.rows) < 350
    assert (np.bincount(sample.codes) >= np.minimum(counts, 8)).all()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_copies_count_once_but_rows_equal_by_chance_do_not(form, rng):
    X = rng.standard_normal((50, 5), np.float32)
    originals, numbers = find_copies(form(X[np.r_[0:50, 7, 7, 3]]))
    assert (originals.tolist(), numbers[50:].tolist()) == (list(range(50)), [7, 7, 3])
    assert len(find_copies(form(rng.integers(2, size=(500, 6)).astype(np.float32)))[0]) == 500


def test_principal_axes_span_the_rows_and_the_extra_factor(rng):
    rows = rng.standard_normal((500, 20), np.float32) * np.float32([30] + [1] * 19)
    axes = principal_axes(rows, rows.mean(axis=0), 2, rng, 30 * np.eye(20, dtype=np.float32)[[5]])
    assert np.square(axes[[0, 5]]).sum(axis=1) == pytest.approx(1, abs=0.01)


@given(st.integers(0, 100), st.sampled_from([np.asarray, sparse.csr_array]), st.booleans())
def test_principal_axes_keep_components_of_very_different_sizes(seed, form, guessed):
    rng = np.random.default_rng(seed)
    turn = np.linalg.qr(rng.normal(size=(60, 12)))[0]
    rows = (rng.normal(size=(400, 12)) * np.geomspace(1, 0.05, 12) @ turn.T).astype(np.float32)
    first = rng.standard_normal((60, 16), np.float32)
    guess = (first, rows @ first) if guessed else None
    axes = principal_axes(form(rows), rows.mean(axis=0), 16, rng, None, guess)
    np.testing.assert_allclose(axes.T @ axes, np.eye(axes.shape[1]), atol=0.02)
    assert np.square(turn.T @ axes).sum(axis=1) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("width", [5, 900])  # the second is read in strips
def test_class_moments_are_numpys_and_leave_the_rows_alone(form, width, rng):
    X, codes = blobs(rng, [300, 50, 1], 3 * np.eye(3, width, dtype=np.float32))
    rows, source = form(X.copy()), labelled(codes)
    found = class_moments(rows, source), class_moments(rows, source, abs)
    for values, moments in zip((X, abs(X)), found, strict=True):
        expected = [[f(values[codes == n], axis=0) for n in range(3)] for f in (np.mean, np.var)]
        np.testing.assert_allclose(moments, expected, atol=1e-4)
    assert abs(rows - form(X)).max() == 0


@pytest.mark.parametrize("known_prior", [None, np.float32([0.5, 0.5, 0])])
def test_no_posterior_of_em_has_a_denormal_square(known_prior, rng):
    Z, codes = blobs(rng, [300, 300, 0])
    proba = linear_posterior(Z, (3 * MEANS, np.zeros(3, np.float32)), 0, known_prior)
    assert np.square(proba[proba > 0]).min() > np.finfo(np.float32).tiny
    assert np.mean(proba.argmax(axis=1) == codes) > 0.99


def test_the_summary_places_the_classes_where_their_rows_are(rng):
    X, codes = blobs(rng, [300] * 3, 12 * np.eye(3, 400, dtype=np.float32))
    view, scaled, *_ = describe_source(X, labelled(codes), rng)
    projection, classes = view.shared_with(view.scaling(X + 0.3), rng)
    means = labelled(codes).class_means(projection(scaled))
    assert np.linalg.norm(classes.means - means) < 0.1 * np.linalg.norm(means)


def test_descent_finds_the_bottom_of_a_narrow_bowl():
    curvatures = np.geomspace(1, 1000, 6)
    found = minimise(
        lambda x: (curvatures @ (x - 3) ** 2 / 2, curvatures * (x - 3)), np.zeros(6), 99, 0
    )
    np.testing.assert_allclose(found, 3, atol=1e-3)


# The second is summed over parts.
@pytest.mark.parametrize(("times", "settings"), [(1, {}), (150, {"tolerance": 1e-6})])
def test_the_logistic_regression_is_scikit_learns(times, settings, rng):
    X, codes = blobs(rng, times * np.array([200, 100, 50]), MEANS / 3)
    ((layer,),) = logistic_path(X, codes, np.ones((1, len(X))), [0.1], **settings)
    expected = LogisticRegression(alpha=10).fit(X, codes).predict_proba(X)
    np.testing.assert_allclose(softmax(linear(X, layer)), expected, atol=0.02)


def test_folds_divide_each_class_and_spare_a_lone_row(rng):
    folds = deal_folds(np.repeat([0, 1, 2], [6, 3, 1]), rng)
    assert [sorted(part) for part in np.split(folds, [6, 9])] == [
        [0, 0, 1, 1, 2, 2],
        [0, 1, 2],
        [-1],
    ]


def test_the_curved_members_learn_circles_and_claim_no_skill_on_noise(rng):
    X, codes = make_circles(800, noise=0.05, factor=0.5, random_state=0)
    X = X.astype(np.float32)
    for labels, low, high in ((codes, 0.98, 1), (rng.permutation(codes), 0.4, 0.56)):
        source = labelled(labels[:400])
        for model, held_out in (
            cross_validated_kernel(X[:400], source, rng),
            grow_forest(X[:400], np.arange(2), source, rng),
        ):
            assert low <= np.mean(held_out.argmax(axis=1) == source.codes) <= high
            assert low <= np.mean(model(X[400:]).argmax(axis=1) == labels[400:]) <= high
            on_tensors = map_arrays(model, torch.tensor)(torch.tensor(X))
            np.testing.assert_allclose(on_tensors, model(X), atol=1e-3)


@pytest.mark.parametrize("n_rows", [900, 9000])  # grown as regressors, and as classifiers
def test_a_forest_gives_the_weighted_shares_of_classes_that_it_cannot_tell_apart(n_rows, rng):
    codes = np.arange(n_rows) % 3
    table = np.float32(codes == 2)[:, None]
    source = Labelled(np.arange(n_rows), codes, np.float32([3, 1, 1])[codes])
    forest, held_out = grow_forest(table, np.arange(1), source, rng)
    for proba in (forest(table), held_out):
        np.testing.assert_allclose(proba[[0, 2]], [[0.75, 0.25, 0], [0, 0, 1]], atol=0.03)


def test_a_calibration_recovers_a_temperature_and_a_bias(rng):
    logits = 3 * rng.standard_normal((20_000, 2), np.float32)
    codes = rng.random(20_000) < softmax(logits / 2 + np.array([0, 1]))[:, 1]
    found = fit_calibration(logits, labelled(codes))
    assert (found.inverse_temperature, *np.diff(found.bias)) == pytest.approx((0.5, 1), abs=0.06)


@pytest.mark.parametrize("accuracy", [0.7, 0.95])
def test_confidence_meets_the_accuracy_and_doubt_keeps_the_shares(accuracy, rng):
    logits = 2 * rng.standard_normal((500, 3), np.float32) + np.float32([2, 0, 0])
    proba = calibration_for(logits, accuracy, np.ones(500, np.float32), 1)(logits)
    assert proba.max(axis=1).mean() == pytest.approx(accuracy, abs=0.01)
    np.testing.assert_allclose(proba.mean(axis=0), softmax(logits).mean(axis=0), atol=0.06)


@pytest.mark.parametrize(("share", "error"), [(0.1, 0.04), (0.5, 0.02)])
def test_em_finds_the_shares_of_overlapping_classes(share, error, rng):
    values = rng.normal(np.where(rng.random(4000) < share, 1, -1))
    proba = softmax(np.c_[-values, values])
    assert prior_by_em(proba, np.full(2, 0.5), np.ones(4000))[1] == pytest.approx(share, abs=error)


def test_em_takes_the_chance_counts_of_many_classes_for_chance(rng):
    proba, even = one_hot(rng.integers(40, size=200), 40), np.full(40, 1 / 40)
    moved = abs(prior_by_em(proba, even, np.ones(200)) - even).sum()
    assert moved < abs(proba.mean(axis=0) - even).sum() / 3


@given(st.lists(st.integers(0, 9), min_size=3, max_size=3).filter(any), st.sampled_from([0, 150]))
def test_a_bias_meets_any_shares_even_of_a_class_that_underflows(counts, behind):
    logits = 3 * np.random.default_rng(0).standard_normal((200, 3), np.float32)
    logits[:, 0] -= behind
    shares = np.array(counts) / sum(counts)
    found = softmax(logits + bias_for_prior(logits, shares)).mean(axis=0)
    np.testing.assert_allclose(found, shares, atol=1e-3)
    assert (found[shares == 0] == 0).all()


@pytest.mark.parametrize("width", [1, 6, 300])
def test_the_shift_test_passes_new_shares_and_catches_a_move(width, rng):
    means = 3 * rng.standard_normal((3, width), np.float32) / np.float32(width**0.5)
    X, codes = blobs(rng, [300] * 3, means)
    source = summarise(X, labelled(codes), 0)
    skewed = [blobs(rng, rng.permutation([400, 100, 0]), means)[0] for _ in range(20)]
    assert sum(Target(rows, *source).shift.certainty for rows in skewed) < 0.5
    assert Target(skewed[0].repeat(5, axis=0), *source).shift.certainty == 0
    moved = 2 * skewed[0] if width == 1 else skewed[0] + np.float32(2 / width**0.5)
    assert Target(moved, *source).shift.certainty == 1


def test_neighbours_agree_on_clusters_and_not_on_noise(rng):
    X, codes = blobs(rng, [200] * 3)
    graph, flipped = NeighbourGraph(X), np.where(np.arange(600) % 10, codes, (codes + 1) % 3)
    assert graph.agreement(codes) > 0.9 > 0.1 > abs(graph.agreement(rng.permutation(codes)))
    assert np.mean(graph.smooth(one_hot(flipped, 3), reach=0.9).argmax(axis=1) == codes) > 0.97


def test_each_expert_on_the_move_that_it_is_made_for(rng):
    source, even = Gaussians(MEANS, np.eye(6, dtype=np.float32)), np.full(3, 1 / 3, np.float32)
    Z, codes = blobs(rng, [500, 100, 30], 0.8 * MEANS + np.float32([0, 3, 0, 2, 0, 0]))
    assert np.mean((Z @ MEANS.T).argmax(axis=1) == codes) < 0.85
    assert np.mean(fit_shifted_mixture(Z, source, None).argmax(axis=1) == codes) > 0.98

    Z, codes = blobs(rng, [200] * 3, MEANS + np.float32([[0, 4, 0, 5, 0, 0], [0] * 6, [0] * 6]))
    start = softmax(Z @ MEANS.T / 5)
    assert np.mean(start.argmax(axis=1) == codes) < 0.93
    for found in (
        refit_gaussians(Z, source, even, start, None),
        follow_clusters(Z, source, 600, NeighbourGraph(Z), start, None),
    ):
        assert np.mean(found.argmax(axis=1) == codes) > 0.98


def test_an_expert_that_fails_cross_validation_gets_no_weight(rng):
    weights = {}
    circles = make_circles(600, noise=0.05, factor=0.5, random_state=0)
    for name, (X, codes) in {"blobs": blobs(rng, [200] * 3), "circles": circles}.items():
        X = X.astype(np.float32)
        target = Target(X + np.float32(0.2), *summarise(X, labelled(codes), 0))
        experts, mixture = expert_posteriors(target, target.unadapted, None)
        meta_features, misfits = (
            gating.meta_features_of(target, experts, mixture),
            gating.misfits_of(target, experts),
        )
        lost = gating.vetoes(target, misfits)
        weights[name] = gating.gate(meta_features, misfits, lost)
    by_gaussians = slice(EXPERTS.index("gaussians"), None)
    assert (
        weights["circles"][by_gaussians].sum() < 0.01 < 0.1 < weights["blobs"][by_gaussians].sum()
    )


def test_a_correction_generalises_and_holds_no_row(rng):
    Z = rng.uniform(-2, 2, (1000, 2)).astype(np.float32)
    wanted = np.sin(Z)
    correction = fit_correction(Z[:500], wanted[:500], 100, rng)
    assert abs(correction(Z[500:]) - wanted[500:]).mean() < 0.02
    assert not (correction.centers[:, None] == Z).all(axis=2).any()
