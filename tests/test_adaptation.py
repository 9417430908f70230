"""The estimators do what they are for."""

import numpy as np
import pandas as pd
import pytest
from estimators import every_estimator, inferring, quick
from sklearn.datasets import load_digits, make_moons
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skuda import AdaptedClassifier, ImplicitAlignmentDANN, LADAClassifier, OTClassifier
from skuda._inference import target
from skuda.baselines import SourceOnlyClassifier
from skuda.datasets import load_features, load_shifted_digits, make_shifted_features
from skuda.metrics import make_labelled_target_scorer, target_scorer
from skuda.model_selection import NoSplit, sample_imbalanced


@inferring
def test_beats_no_adaptation_on_rows_it_never_saw(cls):
    Xs, ys, Xt, yt = load_shifted_digits()
    adapted, plain = (c(random_state=0).fit(Xs, ys, Xt[::2]) for c in (cls, SourceOnlyClassifier))
    assert adapted.score(Xt[1::2], yt[1::2]) > plain.score(Xt[1::2], yt[1::2]) + 0.1


@every_estimator
def test_shuffled_source_labels_fail(cls):
    Xs, ys, Xt, yt = make_shifted_features(600, 400, 40, 10, shift=0.1, random_state=0)
    assert quick(cls).fit(Xs, ys, Xt).score(Xt, yt) > 0.8
    assert quick(cls).fit(Xs, np.random.default_rng(0).permutation(ys), Xt).score(Xt, yt) < 0.4


@inferring
@pytest.mark.parametrize(("sample_rows", "shift"), [(4096, 0.4), (300, 0.25)])
def test_finds_the_shares_and_an_absent_class(cls, sample_rows, shift, monkeypatch):
    monkeypatch.setattr(target, "TARGET_ROWS", sample_rows)
    shares = [0.6, 0.25, 0.1, 0.05, 0]
    Xs, ys, Xt, _ = make_shifted_features(
        800, 800, 64, 5, target_prior=shares, shift=shift, random_state=0
    )
    model = cls(random_state=0).fit(Xs, ys, Xt)
    np.testing.assert_allclose(model.target_prior_, shares, atol=0.05)
    assert model.class_imbalance_ == pytest.approx(0.576, abs=0.15)


@inferring
@pytest.mark.parametrize("part", ["one class", "thirty rows"])
def test_no_harm_where_only_the_shares_changed(cls, part):
    X, y = load_digits(return_X_y=True)
    Xs, ys, Xt, yt = X[::2], y[::2], X[1::2], y[1::2]
    rows = yt == 1 if part == "one class" else slice(30)
    assert cls(random_state=0).fit(Xs, ys, Xt[rows]).score(Xt[rows], yt[rows]) >= 0.9


@inferring
def test_classes_that_no_line_separates(cls):
    X, y = make_moons(800, noise=0.1, random_state=0)
    assert cls(random_state=0).fit(X[:400], y[:400], X[400:]).score(X[400:], y[400:]) > 0.85


@inferring
@pytest.mark.parametrize(
    "prior", [[3, 1, 0], {0: 0.75, 1: 0.25}, pd.Series({1: 10, 0: 30})], ids=str
)
def test_known_shares_are_used(cls, prior, task):
    Xs, ys, Xt, _ = task
    model = quick(cls, target_prior=prior).fit(Xs, ys, Xt)
    np.testing.assert_allclose(model.target_prior_, [0.75, 0.25, 0], atol=1e-6)
    assert 2 not in model.predict(Xs)


@inferring
def test_mean_recall_trades_accuracy_for_the_rare_class(cls):
    Xs, ys, Xt, yt = make_shifted_features(
        2000, 2000, 10, 2, target_prior=[9, 1], shift=0, class_sep=2, random_state=0
    )
    usual, fair = (
        cls(predict_for=aim, random_state=0).fit(Xs, ys, Xt) for aim in ("accuracy", "mean_recall")
    )
    assert usual.score(Xt, yt) > fair.score(Xt, yt)
    recalls = [balanced_accuracy_score(yt, model.predict(Xt)) for model in (usual, fair)]
    assert recalls[1] > recalls[0] + 0.03
    np.testing.assert_array_equal(usual.target_prior_, fair.target_prior_)


@pytest.mark.parametrize("labelled", [False, True])
def test_one_search_compares_the_methods_and_rejects_bad_settings(labelled):
    Xs, ys, Xt, yt = load_shifted_digits()
    bad = [OTClassifier(solver="exact"), ImplicitAlignmentDANN(n_components=3, random_state=0)]
    good = LADAClassifier(random_state=0)
    pipeline = make_pipeline(StandardScaler(with_std=False), good)
    scorer = make_labelled_target_scorer(Xt[:100], yt[:100]) if labelled else target_scorer
    search = GridSearchCV(pipeline, {"ladaclassifier": [*bad, good]}, scoring=scorer, cv=NoSplit())
    assert search.fit(Xs, ys, ladaclassifier__Xt=Xt).best_index_ == 2


def test_the_target_scorer_needs_a_target(task):
    with pytest.raises(ValueError, match="fitted with Xt"):
        target_scorer(quick(SourceOnlyClassifier).fit(*task[:2]))


@pytest.mark.parametrize(
    ("cls", "least"),
    [
        (AdaptedClassifier, 0.85),
        (LADAClassifier, 0.85),
        (ImplicitAlignmentDANN, 0.85),
        (OTClassifier, 0.7),
    ],
)
def test_office_31(cls, least, data_folder):
    (Xs, ys), (Xt, yt) = (
        load_features(data_folder / f"office31_{d}.npz") for d in ("amazon", "webcam")
    )
    for rows in (slice(None), sample_imbalanced(ys, yt, ci=1.0, random_state=0)):
        assert cls(random_state=0).fit(Xs, ys, Xt[rows]).score(Xt[rows], yt[rows]) > least
