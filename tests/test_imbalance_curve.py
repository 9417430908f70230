import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_blobs
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from skuda.metrics import class_imbalance
from skuda.model_selection import NoSplit, imbalance_curve

X, y = make_blobs(600, centers=4, cluster_std=1.5, random_state=0)
Xs, ys, Xt, yt = X[:300], y[:300], X[300:] + 0.5, y[300:]


def curve(estimators, Xs=Xs, ys=ys, Xt=Xt, yt=yt, **options):
    defaults = {"imbalances": [None, 0.6], "n_repeats": 2, "random_state": 0, "verbose": False}
    results = imbalance_curve(estimators, Xs, ys, Xt, yt, **defaults | options)
    return pd.DataFrame(results).drop(columns="seconds")


@pytest.fixture
def fits():
    Recorder.fits = []
    return Recorder.fits


class Recorder:
    """A third party's estimator that owes nothing to scikit-learn."""

    def fit(self, Xs, ys, Xt, yt=None, **others):
        self.fits.append({"Xs": Xs, "ys": ys, "Xt": Xt, "yt": yt, **others})

    def predict(self, X):
        return np.zeros(len(X), dtype=int)


class Adapter(ClassifierMixin, BaseEstimator):
    __metadata_request__fit = {"Xt": True}  # noqa: RUF012

    def __init__(self, prior=(0.1, 0.2, 0.3, 0.4)):
        self.prior = prior

    def fit(self, X, y, Xt=None):
        self.model_ = GaussianNB().fit(X - X.mean(axis=0) + Xt.mean(axis=0), y)
        self.classes_, self.target_prior_ = self.model_.classes_, np.array(self.prior)
        return self

    def predict(self, X):
        return self.model_.predict(X)


def test_scores_agree_with_scikit_learn_on_the_rows_drawn(fits):
    results = curve({"recorder": Recorder(), "bayes": GaussianNB()})
    results = results[results.estimator == "bayes"]
    assert list(results.repeat) == [0, 1, 0, 1]
    assert list(results.requested_imbalance.fillna(-1)) == [-1, -1, 0.6, 0.6]
    assert list(results.imbalance[2:]) == pytest.approx([0.6, 0.6], abs=0.03)
    assert not np.array_equal(fits[2]["Xt"], fits[3]["Xt"])
    for fit, result in zip(fits, results.itertuples(), strict=True):
        true = yt[np.isin(Xt[:, 0], fit["Xt"][:, 0])]
        predicted = GaussianNB().fit(Xs, ys).predict(fit["Xt"])
        surplus = np.bincount(true, minlength=4) - np.bincount(predicted, minlength=4)
        assert result.n_target == len(true)
        assert result.imbalance == pytest.approx(class_imbalance(ys, true))
        assert result.accuracy == pytest.approx(accuracy_score(true, predicted))
        assert result.balanced_accuracy == pytest.approx(balanced_accuracy_score(true, predicted))
        assert result.prior_error == pytest.approx(surplus.clip(0).sum() / len(true))


def test_the_estimators_own_prior_is_scored_even_on_absent_classes():
    target = np.repeat([0, 1], 150)
    result = curve(Adapter((0.5, 0, 0.5, 0)), ys=np.arange(300) % 4, yt=target, imbalances=[None])
    assert result.estimator[0] == "Adapter"
    assert result.prior_error[0] == pytest.approx(0.5)
    assert result.kl_to_source[0] == pytest.approx(np.log(2))
    assert result.kl_to_target[0] == pytest.approx(np.log(300) / 2)


def test_target_labels_never_reach_a_fit(fits):
    for target in (yt, np.random.default_rng(0).permutation(yt)):
        curve(Recorder(), yt=target, imbalances=[None], n_repeats=1)
    curve(Recorder(), imbalances=[0.6], n_repeats=1)
    for fit in fits:
        assert fit.keys() == {"Xs", "ys", "Xt", "yt"}
        assert fit["yt"] is None
        assert np.array_equal(fit["Xs"], Xs)
        assert np.array_equal(fit["ys"], ys)
        # Nor does the order of the rows give the classes away.
        assert np.array_equal(fit["Xt"], Xt[np.isin(Xt[:, 0], fit["Xt"][:, 0])])
    assert len(fits) == 3


@pytest.mark.parametrize("routing", [False, True])
def test_pipelines_transform_the_target(fits, routing):
    inner = make_pipeline(FunctionTransformer(np.abs), "passthrough", Recorder())
    with config_context(enable_metadata_routing=routing):
        curve(make_pipeline(StandardScaler(), inner), imbalances=[None], n_repeats=1)
    assert np.allclose(fits[0]["Xt"], np.abs(StandardScaler().fit(Xs).transform(Xt)))


def test_earlier_steps_may_adapt_or_resample(fits):
    class Centre:
        def fit(self, Xs, ys, Xt):
            self.mean = Xt.mean(axis=0)
            return self

        def transform(self, X):
            return X - self.mean

    class Halve:
        def fit_resample(self, X, y):
            return X[::2], y[::2]

    curve(make_pipeline(Centre(), Halve(), Recorder()), imbalances=[None], n_repeats=1)
    assert np.allclose(fits[0]["Xt"], Xt - Xt.mean(axis=0))
    assert np.array_equal(fits[0]["ys"], ys[::2])


def test_a_search_gets_the_target_and_lends_its_prior():
    search = GridSearchCV(Adapter(), {}, cv=NoSplit())
    pd.testing.assert_frame_equal(curve({"model": search}), curve({"model": Adapter()}))


@pytest.mark.parametrize(
    "convert",
    [sparse.coo_matrix, sparse.csc_array, np.ndarray.tolist, lambda X: pd.DataFrame(X, X[:, 0])],
)
def test_containers_give_the_same_results(convert):
    names = np.array(list("abcd"))
    converted = curve(RidgeClassifier(), convert(Xs), pd.Series(names[ys]), convert(Xt), names[yt])
    pd.testing.assert_frame_equal(converted, curve(RidgeClassifier()))


def test_lists_of_text():
    source, target = ([f"about topic{label}" for label in labels] for labels in (ys, yt))
    results = curve(make_pipeline(CountVectorizer(), RidgeClassifier()), source, ys, target)
    assert set(results.accuracy) == {1}
    assert set(results.estimator) == {"RidgeClassifier"}


def test_the_seed_fixes_unseeded_estimators_and_leaves_the_originals_alone():
    guess = DummyClassifier(strategy="uniform")
    first, longer = (curve(make_pipeline(guess), n_repeats=n) for n in (2, 3))
    pd.testing.assert_frame_equal(first, longer[longer.repeat < 2].reset_index(drop=True))
    assert first.accuracy[0] != first.accuracy[1]
    assert vars(guess) == vars(DummyClassifier(strategy="uniform"))
    seeded = curve(guess.set_params(random_state=0))
    assert seeded.accuracy[0] == seeded.accuracy[1]


def test_worker_processes_share_the_target():
    class SaysIfShared:
        def fit(self, X, y):
            pass

        def predict(self, X):
            return np.full(len(X), int(isinstance(X, np.memmap)))

    with joblib.parallel_config(max_nbytes=100):
        results = curve(SaysIfShared(), yt=np.ones(300), imbalances=[None], n_jobs=2)
    assert set(results.accuracy) == {1}


def test_dask_gives_the_same_results():
    distributed = pytest.importorskip("distributed")
    estimators = {"bayes": GaussianNB(), "guess": DummyClassifier(strategy="uniform")}
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        spread = curve(estimators, n_jobs=-1)
    pd.testing.assert_frame_equal(spread, curve(estimators))


@pytest.mark.parametrize("verbose", [False, True])
def test_progress_bar(capsys, verbose):
    curve(GaussianNB(), verbose=verbose)
    assert ("4/4" in capsys.readouterr().err) == verbose


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"estimators": {}}, "estimators must"),
        ({"estimators": [GaussianNB()]}, "estimators must"),
        ({"estimators": GaussianNB}, "estimators must"),
        ({"estimators": GridSearchCV(make_pipeline(StandardScaler(), Adapter()), {})}, "hand Xt"),
        ({"Xs": Xs[1:]}, "Xs has 299 rows but ys has 300"),
        ({"Xt": None}, "Xt must"),
        ({"yt": yt.astype(str), "imbalances": [None]}, "both be text"),
        ({"n_repeats": 0}, "n_repeats must"),
        ({"imbalances": 0.6}, "imbalances must"),
        ({"imbalances": [None, 9]}, "imbalances has.*range from"),
    ],
)
def test_refuses_before_any_fit(fits, arguments, message):
    with pytest.raises(ValueError, match=message):
        curve(**{"estimators": Recorder()} | arguments)
    assert not fits
