"""Distilling the inference, where the rows are wide or the classes many."""

import pickle

import numpy as np
import pytest
import torch

from skuda import AdaptedClassifier, LADAClassifier, adapt, report, suggest_rows
from skuda.datasets import make_shifted_features

MAIN = pytest.mark.parametrize("kind", [AdaptedClassifier, LADAClassifier])


def classes_in(width, n_classes, apart):
    """Return a function that draws rows of given classes, and an offset for a target."""
    rng = np.random.default_rng(0)
    means = apart * rng.normal(size=(n_classes, width))
    return lambda y: means[y] + rng.normal(size=(len(y), width)), rng.normal(size=width)


@MAIN
def test_a_model_of_wide_rows_keeps_few_axes_and_every_class(kind):
    draw, offset = classes_in(1200, 6, 0.3)
    ys, yt, new = np.arange(600) % 6, np.arange(400) % 5, np.arange(300) % 6
    Xs, Xt = draw(ys), draw(yt) + offset
    model = kind(random_state=0).fit(Xs, ys, Xt)
    assert model._model.projection.axes.shape[1] <= 48 + 2 * 6
    assert model.score(Xt, yt) > 0.98
    predicted = model.predict(draw(new) + offset)
    assert np.mean(predicted[new < 5] == new[new < 5]) > 0.95
    assert np.mean(predicted[new == 5] == 5) > 0.5  # a class that the target lacked


def test_chosen_components_are_all_kept():
    draw, offset = classes_in(400, 3, 0.3)
    y = np.arange(300) % 3
    model = LADAClassifier(n_components=200, random_state=0).fit(draw(y), y, draw(y) + offset)
    assert model._model.projection.axes.shape == (400, 200)


@pytest.fixture(scope="module")
def many():
    draw, offset = classes_in(64, 150, 0.7)
    y = np.arange(2250) % 150
    return draw(y), y, draw(y) + offset, draw(y) + offset


@MAIN
def test_many_classes_are_followed_on_seen_and_unseen_rows(kind, many):
    Xs, y, Xt, unseen = many
    with pytest.warns(UserWarning, match="no Xt"):
        unadapted = AdaptedClassifier().fit(Xs, y).score(Xt, y)
    model = kind(random_state=0).fit(Xs, y, Xt)
    assert model.score(Xt, y) > unadapted + 0.1
    assert model.score(unseen, y) > unadapted + 0.05
    restored = pickle.loads(pickle.dumps(model))
    on_tensors = restored.predict_proba(torch.tensor(Xt))
    np.testing.assert_allclose(on_tensors, model.target_proba_, atol=1e-4)


def test_many_classes_take_labels_and_known_shares_and_give_a_report(many):
    Xs, y, Xt, unseen = many
    model = AdaptedClassifier(random_state=0).fit(Xs, y, Xt)
    assert str(report(model, Xt))

    labelled = adapt(model, Xt, {row: y[row] for row in suggest_rows(model, Xt, 20)})
    assert labelled.score(unseen, y) > model.score(unseen, y) - 0.02

    strangers = np.random.default_rng(0).normal(3, 1, (40, 64))
    widened = adapt(model, np.vstack([strangers, Xt]), dict.fromkeys(range(10), 150))
    assert np.mean(widened.predict(strangers[10:]) == 150) > 0.8

    present = y < 30
    shares = np.bincount(y[present], minlength=150)
    told = AdaptedClassifier(target_prior=shares).fit(Xs, y, Xt[present])
    assert told.predict(unseen).max() < 30
    assert told.score(unseen[present], y[present]) > 0.95


@MAIN
def test_copies_in_a_target_get_the_probabilities_of_a_prediction(kind, task):
    Xs, ys, Xt, _ = task
    Xt = Xt[np.r_[5, 5, 0 : len(Xt), 2]]
    model = kind(random_state=0).fit(Xs, ys, Xt)
    np.testing.assert_allclose(model.target_proba_, model.predict_proba(Xt), atol=1e-5)


def test_no_network_is_trained_where_it_would_have_no_say():
    Xs, ys, Xt, _ = make_shifted_features(600, 300, 20, 3, shift=0, random_state=0)
    skipped, trained = (
        LADAClassifier(n_steps=n, random_state=0).fit(Xs, ys, Xt) for n in ("auto", 30)
    )
    assert (skipped.n_iter_, trained.n_iter_) == (0, 90)
    np.testing.assert_array_equal(skipped.target_proba_, trained.target_proba_)
