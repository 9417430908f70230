"""AdaptedClassifier around a user's classifier, on whatever that accepts."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from skuda import AdaptedClassifier, adapt, report, suggest_rows
from skuda.datasets import load_shifted_digits

pytestmark = pytest.mark.usefixtures("one_thread")


class LabelsOnly(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.model_ = KNeighborsClassifier().fit(np.reshape(X, (len(X), -1)), y)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X):
        return self.model_.predict(np.reshape(X, (len(X), -1)))


def adapted(estimator, *arrays, **params):
    return AdaptedClassifier(estimator, random_state=0).fit(*arrays, **params)


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(StandardScaler(), LogisticRegression()),
        RidgeClassifier(),
        SVC(decision_function_shape="ovo"),
        LabelsOnly(),
        GridSearchCV(RidgeClassifier(), {"alpha": [1, 100]}, cv=2),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_any_classifier_gains_under_a_shift(estimator):
    Xs, ys, Xt, yt = load_shifted_digits()
    model = adapted(estimator, Xs, ys, Xt)
    assert not hasattr(estimator, "classes_")
    assert model.score(Xt, yt) > np.clip(model.estimator_.score(Xt, yt) + 0.08, 0.75, 0.9)
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_allclose(copy.predict_proba(Xt), model.target_proba_, atol=1e-5)


def test_it_is_the_users_classifier_that_is_adapted():
    Xs, ys, _, _ = load_shifted_digits()
    assert adapted(DummyClassifier(), Xs[::2], ys[::2], Xs[1::2]).score(Xs, ys) < 0.15


def test_a_frozen_classifier_is_not_refitted_and_needs_its_classes():
    Xs, ys, Xt, yt = load_shifted_digits()
    fitted = RidgeClassifier().fit(Xs[::2], ys[::2])
    before, (Xs, ys) = pickle.dumps(fitted), (Xs[1::2], ys[1::2])
    assert adapted(FrozenEstimator(fitted), Xs, ys, Xt).score(Xt, yt) > fitted.score(Xt, yt) + 0.1
    assert pickle.dumps(fitted) == before
    with pytest.raises(ValueError, match="each of the frozen estimator's classes"):
        adapted(FrozenEstimator(fitted), Xs[ys > 0], ys[ys > 0], Xt)


def patients(n_rows, share, seed):
    rng = np.random.default_rng(seed)
    ill = rng.random(n_rows) < share
    ward = np.where(
        rng.random(n_rows) < 0.3 + 0.3 * ill, "east", rng.choice(["west", None], n_rows)
    )
    frame = pd.DataFrame(
        {
            "pulse": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(70 + 10 * ill, 8)),
            "ward": pd.Categorical(ward),
            "visits": pd.array(rng.choice([1, 2, None], n_rows), "Int64"),
        }
    )
    return frame, pd.Series(np.where(ill, "ill", "well"))


def test_a_frame_with_gaps_and_categories():
    (Xs, ys), (Xt, yt) = patients(2000, 0.5, 0), patients(1500, 0.15, 1)
    model = adapted(HistGradientBoostingClassifier(max_iter=20), Xs, ys, Xt)
    assert model.feature_names_in_.tolist() == ["pulse", "ward", "visits"]
    assert model.target_prior_[0] == pytest.approx(0.15, abs=0.07)
    assert model.score(Xt, yt) > model.estimator_.score(Xt, yt) + 0.05
    assert not report(model, Xt).features_moved
    assert next(iter(report(model, Xt.assign(pulse=Xt.pulse + 20)).moved_columns)) == "pulse"
    with pytest.raises(ValueError, match="Cannot use Xt"):
        adapt(model, Xt.drop(columns="ward"))


def test_only_the_columns_that_a_pipeline_uses_can_move():
    (Xs, ys), (Xt, _) = patients(600, 0.5, 0), patients(600, 0.5, 1)
    pipeline = make_pipeline(make_column_transformer((OneHotEncoder(), ["ward"])), GaussianNB())
    Xt = Xt.assign(pulse=0)
    assert not report(adapted(pipeline, Xs, ys, Xt), Xt).features_moved


def reviews(n_rows, share, seed):
    rng = np.random.default_rng(seed)
    good = rng.random(n_rows) < share
    words = np.c_[
        rng.zipf(1.3, (n_rows, 12)), -rng.integers(9, size=(n_rows, 2)) - 3 * good[:, None]
    ]
    return [" ".join(f"w{word}".replace("-", "x") for word in row) for row in words], good


def text_model():
    return make_pipeline(TfidfVectorizer(), MultinomialNB())


@pytest.mark.parametrize(
    "estimator",
    [text_model(), VotingClassifier([("a", text_model())], voting="soft")],
    ids=["pipeline", "hidden"],
)
def test_raw_text(estimator):
    (Xs, ys), (Xt, yt) = reviews(800, 0.5, 0), reviews(600, 0.1, 1)
    model = adapted(estimator, Xs, ys, Xt)
    assert not report(model, Xt).features_moved
    assert model.score(Xt, yt) > model.estimator_.score(Xt, yt) + 0.05
    rows = suggest_rows(model, Xt, 10)
    assert adapt(model, Xt, {row: yt[row] for row in rows}).score(Xt, yt) > 0.88


def test_records_and_images():
    Xs, ys, Xt, yt = load_shifted_digits()
    records = [[dict(enumerate(row)) for row in X] for X in (Xs, Xt)]
    pipeline = make_pipeline(DictVectorizer(), RidgeClassifier())
    assert adapted(pipeline, records[0], ys, records[1]).score(records[1], yt) > 0.75
    Xs, Xt = Xs.reshape(-1, 8, 8), Xt.reshape(-1, 8, 8)
    model = adapted(LabelsOnly(), Xs, ys, Xt)
    assert model.score(Xt, yt) > model.estimator_.score(Xt, yt) - 0.02


def test_weights_reach_the_classifier_or_are_refused(task):
    Xs, ys, _, _ = task
    twice, labels, weights = np.r_[Xs, Xs], np.r_[ys, (ys + 1) % 3], np.repeat([1, 50], len(ys))
    pipeline = make_pipeline(StandardScaler(), GaussianNB())
    assert adapted(pipeline, twice, labels, Xs, sample_weight=weights).score(Xs, (ys + 1) % 3) > 0.9
    with pytest.raises(ValueError, match=r"LabelsOnly\.fit takes none"):
        adapted(LabelsOnly(), twice, labels, Xs, sample_weight=weights)


def test_a_step_that_works_in_place_changes_nothing(task):
    Xs, ys, Xt, _ = task
    before = Xt.copy()
    pipelines = (make_pipeline(StandardScaler(copy=c), GaussianNB()) for c in (True, False))
    safe, in_place = (adapted(pipeline, Xs, ys, Xt) for pipeline in pipelines)
    np.testing.assert_array_equal(Xt, before)
    np.testing.assert_allclose(in_place.target_proba_, safe.target_proba_, atol=1e-5)


def test_a_class_of_one_row(task):
    Xs, ys, Xt, yt = task
    ys[0] = 3
    assert adapted(LogisticRegression(), Xs, ys, Xt).score(Xt, yt) > 0.9


def test_a_label_among_the_features_is_refused_by_name():
    Xs, ys, Xt, _ = load_shifted_digits()
    Xs, Xt = (pd.DataFrame(X).add_prefix("f").assign(outcome=y) for X, y in ((Xs, ys), (Xt, 0)))
    with pytest.raises(ValueError, match="'outcome' seems to be the label"):
        adapted(RidgeClassifier(), Xs, ys, Xt)
