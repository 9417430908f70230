"""Properties of every estimator, on seeded random problems."""

import numpy as np
from estimators import ALL, quick
from hypothesis import given, settings
from hypothesis import strategies as st


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    n_classes, width = draw(st.integers(2, 6)), draw(st.sampled_from([1, 2, 7, 40, 300]))
    ys = np.r_[np.arange(n_classes), rng.integers(n_classes, size=draw(st.integers(0, 60)))]
    yt = rng.integers(n_classes, size=draw(st.integers(1, 60)))
    X = rng.normal(size=(n_classes, width))[np.r_[ys, yt]]
    X += rng.normal(size=X.shape)
    if draw(st.booleans()):
        X = X.clip(0)
    if draw(st.booleans()):
        X *= 10 ** rng.uniform(-3, 3, width)
    return X[: len(ys)], ys, X[len(ys) :]


@settings(max_examples=80)
@given(st.sampled_from(ALL), problems())
def test_probabilities_and_shares_sum_to_one(cls, problem):
    model = quick(cls).fit(*problem)
    for values in (model.predict_proba(problem[0]), model.target_prior_, model.source_prior_):
        assert values.min() >= 0
        np.testing.assert_allclose(values.sum(axis=-1), 1, atol=1e-5)


@given(st.sampled_from(ALL), problems())
def test_renaming_classes_in_order_only_renames_predictions(cls, problem):
    Xs, ys, Xt = problem
    names = np.array(list("bdfkqz"))
    renamed = quick(cls).fit(Xs, names[ys], Xt).predict(Xt)
    np.testing.assert_array_equal(renamed, names[quick(cls).fit(Xs, ys, Xt).predict(Xt)])


@settings(max_examples=40)
@given(st.sampled_from(ALL), problems(), st.integers(-20, 20))
def test_scaling_by_a_power_of_four_changes_nothing(cls, problem, power):
    Xs, ys, Xt = problem
    scaled = quick(cls).fit(Xs * 4.0**power, ys, Xt * 4.0**power)
    np.testing.assert_array_equal(scaled.target_proba_, quick(cls).fit(Xs, ys, Xt).target_proba_)
