"""Inputs as users have them."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from estimators import every_estimator, main_estimators, quick
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from skuda import AdaptedClassifier, LADAClassifier
from skuda._constants import WORD_COMPONENTS
from skuda.datasets import make_shifted_features

FORMS = {
    "float16": lambda X: X.astype(np.float16),
    "float64": lambda X: X.astype(np.float64),
    "big-endian": lambda X: X.astype(">f4"),
    "int": lambda X: X.astype(int),
    "uint8": lambda X: X.astype(np.uint8),
    "list": lambda X: X.tolist(),
    "fortran": np.asfortranarray,
    "reversed": lambda X: X[::-1].copy()[::-1],
    "frame": lambda X: pd.DataFrame(X).add_prefix("f"),
    "nullable frame": lambda X: pd.DataFrame(X).astype("Int64"),
    "csr": sparse.csr_matrix,
    "coo": sparse.coo_array,
    "tensor": lambda X: torch.tensor(X, requires_grad=True),
    "bfloat16": lambda X: torch.tensor(X).bfloat16(),
    "sparse tensor": lambda X: torch.tensor(X).to_sparse(),
}
LABELS = {
    "strings": np.array(["a", "b", "c"]),
    "floats": np.array([0.0, 3.0, 7.0]),
    "negative": np.array([-5, -1, 1]),
    "objects": np.array(["a", "b", "c"], dtype=object),
}


def counts(X):
    """Small whole numbers, which every form holds exactly."""
    return np.clip(np.round(4 * (X - X.mean()) / X.std() + 8), 0, 30).astype(np.float32)


@every_estimator
def test_every_form_of_the_features_gives_the_same_model(cls, task, tmp_path):
    Xs, ys, Xt, _ = task
    Xs, Xt = counts(Xs), counts(Xt)
    expected = quick(cls).fit(Xs, ys, Xt).predict_proba(Xt)

    def mapped(X):
        np.save(path := tmp_path / f"{len(list(tmp_path.iterdir()))}.npy", X)
        return np.load(path, mmap_mode="r")

    for name, form in {**FORMS, "read-only map": mapped}.items():
        found = quick(cls).fit(form(Xs), ys, form(Xt)).predict_proba(form(Xt))
        np.testing.assert_allclose(found, expected, atol=1e-5, err_msg=name)


@every_estimator
def test_every_kind_of_label_comes_back(cls, task):
    Xs, ys, Xt, _ = task
    expected = quick(cls).fit(Xs, ys, Xt).predict(Xt)
    for names in LABELS.values():
        assert quick(cls).fit(Xs, names[ys], Xt).predict(Xt).tolist() == names[expected].tolist()
    for same in (pd.Series(ys, dtype="category"), torch.tensor(ys), ys.tolist()):
        assert quick(cls).fit(Xs, same, Xt).predict(Xt).tolist() == expected.tolist()


@every_estimator
@pytest.mark.parametrize("names", [[False, True], [-1, 1]])
def test_two_classes(cls, names):
    Xs, ys, Xt, yt = make_shifted_features(200, 200, 40, 2, shift=0.1, random_state=0)
    names = np.array(names)
    predicted = quick(cls).fit(Xs, names[ys], Xt).predict(Xt)
    assert predicted.dtype == names.dtype
    assert np.mean(predicted == names[yt]) > 0.9


@main_estimators
def test_more_classes_than_dimensions(cls):
    Xs, ys, Xt, yt = make_shifted_features(1500, 600, 64, 150, shift=0.05, random_state=0)
    assert cls(random_state=0).fit(Xs, ys, Xt).score(Xt, yt) > 0.8


@every_estimator
@pytest.mark.parametrize("n_target", [1, 5])
def test_tiny_target_one_row_class_and_constant_columns(cls, task, n_target):
    Xs, ys, Xt, _ = task
    ys[0] = 3
    Xs[:, :2] = Xt[:, :2] = 0, 7
    model = quick(cls).fit(Xs, ys, Xt[:n_target])
    assert model.target_proba_.shape == (n_target, 4)
    np.testing.assert_allclose(model.predict_proba(Xt).sum(axis=1), 1, atol=1e-5)
    assert np.isfinite(model.class_imbalance_)


@main_estimators
def test_five_target_rows_are_classified_well(cls):
    scores = []
    for seed in range(4):
        Xs, ys, Xt, yt = make_shifted_features(300, 100, 40, 5, shift=0.1, random_state=seed)
        scores.append(quick(cls).fit(Xs, ys, Xt[:5]).score(Xt[:5], yt[:5]))
    assert np.mean(scores) >= 0.9


@every_estimator
@pytest.mark.parametrize("width", [1, 300])
def test_identical_rows(cls, width):
    X = np.ones((12, width))
    assert np.isfinite(quick(cls).fit(X, [0, 1] * 6, X).predict_proba(X)).all()


@pytest.mark.parametrize("seed", range(6))
def test_classes_without_any_spread(seed):
    means = np.random.default_rng(seed).normal(size=(2, 300))
    y = np.arange(700) % 2
    assert quick(LADAClassifier).fit(means, [0, 1], means[y] + 1).score(means[y] + 1, y) == 1


@every_estimator
def test_fewer_rows_than_components(cls):
    Xs, ys, Xt, yt = make_shifted_features(30, 20, 600, 2, shift=0, class_sep=40, random_state=0)
    assert quick(cls).fit(Xs, ys, Xt).score(Xt, yt) > 0.9


@every_estimator
def test_rows_of_zero_weight_are_left_out(cls, task):
    Xs, ys, Xt, _ = task
    weights = (np.arange(len(ys)) % 3 > 0).astype(float)
    kept = quick(cls).fit(Xs[weights > 0], ys[weights > 0], Xt)
    Xs[weights == 0], ys[weights == 0] = 99, 0
    weighted = quick(cls).fit(Xs, ys, Xt, sample_weight=weights)
    np.testing.assert_allclose(weighted.target_proba_, kept.target_proba_, atol=1e-4)


@every_estimator
def test_weights_settle_contradicting_labels(cls):
    Xs, ys, Xt, yt = make_shifted_features(200, 200, 40, 2, shift=0.1, random_state=0)
    twice, labels = np.vstack([Xs, Xs]), np.r_[ys, 1 - ys]
    for weights, expected in (([50, 1], yt), ([1, 50], 1 - yt)):
        model = quick(cls).fit(twice, labels, Xt, sample_weight=np.repeat(weights, len(ys)))
        assert model.score(Xt, expected) > 0.9


@every_estimator
def test_a_class_of_zero_weight_keeps_its_column(cls, task):
    Xs, ys, Xt, _ = task
    model = quick(cls).fit(Xs, ys, Xt, sample_weight=ys != 1)
    assert model.classes_.tolist() == [0, 1, 2]
    assert model.source_prior_[1] == model.target_proba_[:, 1].max() == 0
    assert set(model.predict(Xt)) == {0, 2}


@every_estimator
@pytest.mark.parametrize("raw", [{}, {"scale": False, "n_components": None}])
def test_inputs_are_not_modified(cls, raw, task):
    given = [array.copy() for array in task]
    model = quick(cls, **(raw if "scale" in cls().get_params() else {})).fit(*task[:3])
    model.predict(task[2])
    model.embed(task[2])[:] = 0
    for before, after in zip(given, task, strict=True):
        np.testing.assert_array_equal(before, after)


@every_estimator
def test_a_prediction_does_not_depend_on_its_batch(cls, task):
    Xs, ys, Xt, _ = task
    model = quick(cls).fit(Xs, ys, Xt)
    alone = np.vstack([model.predict_proba(row[None]) for row in Xt[:10]])
    np.testing.assert_allclose(alone, model.target_proba_[:10], atol=1e-4)
    among_many = model.predict_proba(np.vstack([np.tile(Xs, (40, 1)), Xt[:10]]))
    np.testing.assert_allclose(alone, among_many[-10:], atol=1e-4)


def test_a_negative_value_may_first_appear_at_prediction(task):
    Xs, ys, Xt, _ = task
    Xs, Xt = counts(Xs), counts(Xt)
    model = quick(LADAClassifier).fit(Xs, ys, Xt)
    assert (Xt == 0).any()
    np.testing.assert_allclose(model.predict_proba(Xt - 1e-7), model.target_proba_, atol=1e-2)


@pytest.mark.parametrize("n_huge", [1, 20])
def test_columns_in_other_units_do_not_drown_the_rest(task, n_huge):
    Xs, ys, Xt, yt = task
    noise = np.random.default_rng(0).normal(0, 1e6, (len(Xs) + len(Xt), n_huge))
    Xs, Xt = np.c_[Xs, noise[: len(Xs)]], np.c_[Xt, noise[len(Xs) :]]
    assert LADAClassifier(random_state=0).fit(Xs, ys, Xt).score(Xt, yt) > 0.85


@main_estimators
def test_wide_sparse_text(cls, monkeypatch):
    rng = np.random.default_rng(0)

    def documents(y):
        words = np.c_[rng.integers(20, size=(len(y), 8)) + 20 * y[:, None],
                      40 * rng.integers(2500, size=(len(y), 8))]  # fmt: skip
        starts = np.arange(0, words.size + 1, words.shape[1])
        return sparse.csr_array((np.ones(words.size), words.ravel(), starts), (len(y), 100_000))

    ys, yt = rng.integers(3, size=900), rng.integers(2, size=800)
    Xs, Xt = documents(ys), documents(yt)
    toarray = sparse.csr_array.toarray

    def only_small(matrix):
        assert min(matrix.shape) <= WORD_COMPONENTS, "made dense"
        return toarray(matrix)

    monkeypatch.setattr(sparse.csr_array, "toarray", only_small)
    model = quick(cls).fit(Xs, ys, Xt)
    assert model.score(Xt, yt) > 0.95
    assert len(pickle.dumps(model)) < 20 * 2**20


@every_estimator
def test_both_spellings_of_fit(cls, task):
    Xs, ys, Xt, _ = task
    by_name = quick(cls).fit(Xs=Xs, ys=ys, Xt=Xt)
    np.testing.assert_array_equal(by_name.target_proba_, quick(cls).fit(Xs, ys, Xt).target_proba_)


@main_estimators
def test_without_a_target_it_warns_and_learns_the_source(cls, task):
    Xs, ys, _, _ = task
    with pytest.warns(UserWarning, match="nothing was adapted"):
        model = quick(cls).fit(Xs, ys)
    assert model.score(Xs, ys) > 0.9
    assert model.class_imbalance_ == pytest.approx(0, abs=1e-6)


@every_estimator
def test_fit_predict_gives_the_targets_classes(cls, task):
    Xs, ys, Xt, _ = task
    model = quick(cls)
    np.testing.assert_array_equal(model.fit_predict(Xs, ys, Xt), model.predict(Xt))


def test_fit_predict_in_a_pipeline(task):
    Xs, ys, Xt, _ = task
    pipeline = make_pipeline(MinMaxScaler(), AdaptedClassifier())
    found = pipeline.fit_predict(Xs, ys, adaptedclassifier__Xt=Xt)
    np.testing.assert_array_equal(found, pipeline.predict(Xt))
