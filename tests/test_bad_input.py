"""Bad input is refused by name, before any training, and costs the user nothing."""

import numpy as np
import pandas as pd
import pytest
import torch
from estimators import every_estimator, quick
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge

from skuda import AdaptedClassifier, ImplicitAlignmentDANN, LADAClassifier, OTClassifier
from skuda._core import base
from skuda._inference import target
from skuda._inference.source import summary
from skuda._workflow.labels import read_labels


def spoil(X, value):
    X = X.astype(float)
    X[-1, -1] = value
    return X


BAD = {
    "Xt contains infinity": lambda a: {"Xt": spoil(a["Xt"], -np.inf)},
    "Xs contains infinity or a value too large": lambda a: {"Xs": spoil(a["Xs"], 1e300)},
    "Xt.*masked": lambda a: {"Xt": np.ma.masked_greater(a["Xt"], a["Xt"].mean())},
    "Xt.*39 features.*40": lambda a: {"Xt": a["Xt"][:, 1:]},
    "Xt.*0 sample": lambda a: {"Xt": a["Xt"][:0]},
    "Xt.*2D": lambda a: {"Xt": a["Xt"][0]},
    "Xt.*rows by features": lambda a: {"Xt": torch.ones(3)},
    "Xs.*string": lambda a: {"Xs": np.full(a["Xs"].shape, "cat")},
    "Xs is missing": lambda a: {"Xs": None},
    "ys has only one class": lambda a: {"ys": 0 * a["ys"]},
    "ys.*Unknown label type": lambda a: {"ys": a["ys"] + 0.5},
    "ys.*missing": lambda a: {"ys": np.r_[np.nan, a["ys"][1:]]},
    "ys has 239 labels.*240 rows": lambda a: {"ys": a["ys"][1:]},
    "sample_weight must not be negative": lambda a: {"sample_weight": a["ys"] - 1},
    "sample_weight needs one value per row": lambda a: {"sample_weight": [1, 2]},
    "source once": lambda a: {"X": a["Xs"]},
}


@pytest.fixture
def no_training(monkeypatch):
    monkeypatch.setattr(base, "summarise", lambda *_: pytest.fail("training began"))


@every_estimator
def test_bad_arguments(cls, task, no_training, monkeypatch):
    # A bad value must be found even where the samples miss it.
    monkeypatch.setattr(summary, "SOURCE_ROWS", (20, 20))
    monkeypatch.setattr(target, "TARGET_ROWS", 20)
    arguments = dict(zip(["Xs", "ys", "Xt"], task, strict=False))
    for message, change in BAD.items():
        with pytest.raises(ValueError, match=message):
            quick(cls).fit(**arguments | change(arguments))


@every_estimator
def test_every_parameter_is_checked(cls, task, no_training):
    for name in set(cls().get_params()):
        with pytest.raises(ValueError, match=name):
            quick(cls, **{name: "nonsense"}).fit(*task[:3])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LADAClassifier(device="cuda:99"), "device='cuda:99' is not available"),
        (LADAClassifier(dropout=1), "dropout"),
        (LADAClassifier(learning_rate=np.nan), "learning_rate"),
        (LADAClassifier(batch_size=2.5), "batch_size"),
        (LADAClassifier(target_prior=[1, 2]), "target_prior needs one value per class"),
        (LADAClassifier(target_prior={"cat": 1}), r"target_prior names \['cat'\]"),
        (LADAClassifier(unknown_label=2), "unknown_label=2 is already a class"),
        (LADAClassifier(unknown_label=-1, init="source"), "needs init='structure'"),
        (ImplicitAlignmentDANN(alignment=[1, -1, 1], callback=pytest.fail), "alignment"),
        (OTClassifier(classifier=Ridge()), "classifier"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_bad_parameters(model, message, task):
    with pytest.raises(ValueError, match=message):
        model.fit(*task[:3])


@every_estimator
def test_column_names_must_match(cls, task):
    Xs, ys, Xt, _ = task
    Xs, Xt = (pd.DataFrame(X).add_prefix("f") for X in (Xs, Xt))
    with pytest.raises(ValueError, match=r"(?s)Xt.*missing.*f3"):
        quick(cls).fit(Xs, ys, Xt.drop(columns="f3"))
    with pytest.raises(ValueError, match="feature names"):
        quick(cls).fit(Xs, ys, Xt).predict(Xt.rename(columns={"f0": "other"}))


def test_numbered_columns_must_match_too(task):
    Xs, ys, Xt, _ = task
    reversed_ = pd.DataFrame(Xt).iloc[:, ::-1]
    model = quick(LADAClassifier).fit(pd.DataFrame(Xs), ys, reversed_)
    np.testing.assert_allclose(model.target_proba_, model.predict_proba(Xt), atol=1e-4)
    with pytest.raises(ValueError, match=r"X.*order"):
        model.predict(reversed_)


@every_estimator
def test_a_failed_fit_changes_nothing(cls, task, monkeypatch):
    Xs, ys, Xt, _ = task
    fitted, fresh = quick(cls).fit(Xs, ys, Xt), quick(cls)
    before, expected = dict(vars(fitted)), fitted.predict_proba(Xt)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(cls, "_describe_target", interrupt)  # the last thing that a fit does
    for model in (fitted, fresh):
        with pytest.raises(KeyboardInterrupt):
            model.fit(Xs[:, :5], ys % 2, Xt[:, :5])
    assert vars(fresh) == vars(quick(cls))
    assert all(value is before[name] for name, value in vars(fitted).items())
    np.testing.assert_array_equal(fitted.predict_proba(Xt), expected)


def test_a_non_finite_loss_raises(task):
    model = quick(LADAClassifier, source_learning_rate=1e30)
    with pytest.raises(ValueError, match="non-finite"):
        model.fit(*task[:3])
    assert not hasattr(model, "classes_")


def test_work_beyond_memory_is_refused_with_its_size(no_training):
    X = sparse.csr_array((4, 10**7))
    with pytest.raises(MemoryError, match=r"needs about [\d,.]+ GiB"):
        LADAClassifier(n_components=None).fit(X, [0, 1, 0, 1], X)


def test_too_many_classes_are_refused(no_training):
    y = np.repeat(np.arange(5001), 3)
    with pytest.raises(ValueError, match="5,001 classes; the limit is 5,000"):
        LADAClassifier().fit(y[:, None], y, y[:, None])


LONG = np.random.default_rng(0).random(900)
MISTAKES = {
    "ys.*continuous.*bin the values": lambda X, y: (LONG[:, None], LONG, LONG[:, None]),
    "ys.*one-hot.*argmax": lambda X, y: (X, np.eye(3)[y], X),
    "ys.*one-hot.*idxmax": lambda X, y: (X, pd.get_dummies(y), X),
    "ys.*3 columns.*one-hot": lambda X, y: (X, sparse.csr_array(np.eye(3)[y]), X),
    "Xs is a DataLoader.*torch.cat": lambda X, y: (torch.utils.data.DataLoader(X), y, X),
    "Xt is a DataLoader.*torch.cat": lambda X, y: (X, y, torch.utils.data.DataLoader(X)),
    "Xt is a generator": lambda X, y: (X, y, (row for row in X)),
    "Xt is a list of 2 arrays.*vstack": lambda X, y: (X, y, [X, X[:9]]),
    "Xt is a dict of 2 arrays.*one at a time": lambda X, y: (X, y, {"May": X, "June": X}),
    "Xs is a tuple of 2 arrays": lambda X, y: ((X, X), np.r_[y, y], X),
    "Xt.*2D.*Reshape": lambda X, y: (X, y, LONG),
}


@every_estimator
def test_common_mistakes_get_a_short_error_with_the_fix(cls, task, no_training):
    for message, arguments in MISTAKES.items():
        with pytest.raises(ValueError, match=message) as error:
            quick(cls).fit(*arguments(*task[:2]))
        assert len(str(error.value)) < 300


def test_a_list_of_frames_is_not_passed_to_your_own_classifier(task):
    Xs, Xt = pd.DataFrame(task[0]), pd.DataFrame(task[2])
    with pytest.raises(ValueError, match=r"Xt is a list of 2 arrays.*pd\.concat"):
        AdaptedClassifier(LogisticRegression()).fit(Xs, task[1], [Xt, Xt])


@every_estimator
def test_two_unicode_forms_of_a_name_are_one_class(cls, task):
    Xs, ys, Xt, _ = task
    names = np.array(["caf\u00e9", "mug", "the\u0301", "cafe\u0301"])
    mixed = np.where((ys == 0) & (np.arange(len(ys)) % 2 == 0), 3, ys)
    model = quick(cls).fit(Xs, names[mixed], Xt)
    assert model.classes_.tolist() == names[:3].tolist()
    clean = quick(cls).fit(Xs, names[ys], Xt)
    np.testing.assert_array_equal(model.predict_proba(Xt), clean.predict_proba(Xt))


def test_classes_spelt_alike_are_named_and_kept_apart(task):
    Xs, ys, Xt, _ = task
    with pytest.warns(UserWarning, match=r"ys .*'MUG' and 'mug' and 'mug\.'"):
        model = quick(OTClassifier).fit(Xs, np.array(["mug", "MUG", "mug."])[ys], Xt)
    assert len(model.classes_) == 3


@pytest.mark.filterwarnings("error:Classes in")
def test_signs_make_another_class_without_a_warning(task):
    Xs, ys, Xt, _ = task
    model = quick(OTClassifier).fit(Xs, np.array(["C", "C++", "C#"])[ys], Xt)
    assert len(model.classes_) == 3


def test_target_labels_meet_the_classes_by_spelling():
    classes = np.array(["A", "a", "caf\u00e9"])
    assert read_labels(["a", "A", "cafe\u0301"], 3, classes)[1] == ["a", "A", "caf\u00e9"]
    with pytest.raises(ValueError, match="Write it as 'café'"):
        read_labels(["café."], 1, classes)
