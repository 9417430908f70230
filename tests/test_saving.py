import io
import pickle
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import torch
from estimators import ALL, every_estimator, inferring, quick
from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier

from skuda import AdaptedClassifier, LADAClassifier, OTClassifier, adapt, report, suggest_rows
from skuda._features.encoding import Encoding
from skuda._model import saving

SAVED = Path(__file__).parent / "saved"


@every_estimator
def test_round_trips_predict_the_same(cls, task, tmp_path):
    Xs, ys, Xt, _ = task
    model = quick(cls).fit(Xs, ys, Xt)
    joblib.dump(model, path := tmp_path / "model.joblib")
    for copy in (pickle.loads(pickle.dumps(model)), joblib.load(path), joblib.load(path, "r")):
        np.testing.assert_array_equal(copy.predict_proba(Xt), model.predict_proba(Xt))
        np.testing.assert_array_equal(copy.embed(Xs, "source"), model.embed(Xs, "source"))


@every_estimator
def test_a_pickle_names_only_the_public_class_and_numpy(cls, task):
    named = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            named.add((module, name))
            return super().find_class(module, name)

    model = quick(cls, device=torch.device("cpu")).fit(*task[:3])
    Recorder(io.BytesIO(pickle.dumps(model))).load()
    ((module, name),) = (pair for pair in named if not pair[0].startswith("numpy"))
    assert module in ("skuda", "skuda.baselines")
    assert name == cls.__name__


def test_a_pickle_stops_growing_with_the_source():
    rng, sizes = np.random.default_rng(0), []
    for n_rows in (30_000, 300_000):  # noise, on which trees grow largest
        X = rng.normal(size=(n_rows, 3))
        model = AdaptedClassifier(random_state=0).fit(X, rng.integers(2, size=n_rows), X[:50])
        sizes.append(len(pickle.dumps(model)))
    assert sizes[1] < 1.1 * sizes[0] < 2 * 2**20


@every_estimator
def test_a_file_from_before_a_parameter_existed_opens(cls, task):
    model = quick(cls).fit(*task[:3])
    model.note = "mine"
    state = model.__getstate__()
    del state["parameters"]["device"]
    opened = cls.__new__(cls)
    opened.__setstate__(state)
    assert (opened.device, opened.note) == ("auto", "mine")
    assert vars(opened).keys() == vars(model).keys()


@every_estimator
def test_every_setting_is_a_parameter_and_all_fitted_state_is_declared(cls, task):
    model = quick(cls).fit(*task[:3])
    assert model.__getstate__()["parameters"] == model.get_params(deep=False)
    parameters = {name for other in ALL for name in other().get_params()}
    assert not [name for name in parameters - model.get_params().keys() if hasattr(cls, name)]


def test_saved_models_predict_without_torch(task, tmp_path):
    models = [quick(cls).fit(*task[:3]) for cls in ALL]
    (path := tmp_path / "models").write_bytes(pickle.dumps((models, task[2])))
    script = """
import pickle, sys
models, X = pickle.load(open(sys.argv[1], "rb"))
assert all(abs(model.predict_proba(X) - model.target_proba_).max() < 1e-4 for model in models)
assert not {"torch", "ot"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, path], check=True)


def test_a_users_classifier_is_pickled_as_it_is(task):
    model = OTClassifier(classifier=KNeighborsClassifier()).fit(*task[:3])
    copy = pickle.loads(pickle.dumps(model))
    assert isinstance(copy.classifier_, KNeighborsClassifier)
    np.testing.assert_array_equal(copy.predict_proba(task[2]), model.target_proba_)


def test_a_newer_format_is_refused(monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(saving, "SAVED_FORMAT", saving.SAVED_FORMAT + 1)
        saved = pickle.dumps(LADAClassifier())
    with pytest.raises(ValueError, match="newer skuda"):
        pickle.loads(saved)


@pytest.mark.parametrize(
    ("number", "cls"),
    [
        (number, cls)
        for number in (1, 2, 3)
        for cls in ALL
        if (number, cls) != (1, AdaptedClassifier)
    ],
)
def test_a_released_format_opens_whole(number, cls):
    """Never regenerate these files: they stand for the models that users have saved."""
    saved = pickle.loads((SAVED / f"format-{number}" / f"{cls.__name__}.pickle").read_bytes())
    model, Xt = saved["model"], saved["Xt"]
    assert type(model) is cls
    np.testing.assert_allclose(model.predict_proba(Xt), saved["proba"], atol=1e-4)
    np.testing.assert_allclose(model.embed(Xt, "source"), saved["embedding"], atol=1e-4)
    assert model.predict(Xt).tolist() == saved["labels"]
    assert model.get_params().keys() == cls().get_params().keys()
    again = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(again.predict_proba(Xt), model.predict_proba(Xt))
    fresh = cls(**model.get_params()).fit(Xt, saved["labels"], Xt)
    for refitted in (clone(model), again):
        found = refitted.fit(Xt, saved["labels"], Xt).target_proba_
        np.testing.assert_array_equal(found, fresh.target_proba_)


@inferring
def test_format_2_keeps_its_summary_of_the_source(cls):
    saved = pickle.loads((SAVED / "format-2" / f"{cls.__name__}.pickle").read_bytes())
    model, Xt = saved["model"], saved["Xt"]
    assert report(model, Xt).features_moved
    assert len(suggest_rows(model, Xt, 3)) == 3
    assert adapt(model, Xt).score(Xt, saved["labels"]) > 0.8


def test_format_2_encodes_a_users_table_as_it_did():
    plans = np.array(["pro", "nan", "2.0"])
    old = {
        "medians": np.float32([40]),
        "categories": (plans, None, np.array([], str)),
        "names": np.array(["age", *(f"plan={plan}" for plan in plans)]),
    }
    state = saving.upgraded({"_saved_format": 2, "fitted": {"_encoding": old}})
    encoding = saving.from_plain(state["fitted"]["_encoding"], Encoding)
    frame = pd.DataFrame({"plan": ["pro", None, 2.0, "new"], "age": [1, 2, None, 4], "id": "x"})
    expected = [[1, 1, 0, 0], [2, 0, 1, 0], [40, 0, 0, 1], [4, 0, 0, 0]]
    assert encoding(frame)[:].tolist() == expected
    assert encoding.names[:2].tolist() == ["plan", "age"]


def test_format_3_keeps_a_tables_encoding_and_a_monitors_stream():
    saved = pickle.loads((SAVED / "format-3" / "Monitor.state").read_bytes())
    monitor, table = saved["monitor"], pd.DataFrame(saved["table"])
    np.testing.assert_allclose(monitor.model.predict_proba(table), saved["model_proba"], atol=1e-4)
    np.testing.assert_allclose(monitor.predict_proba(table), saved["proba"], atol=1e-4)
    assert monitor.history().accuracy.tolist() == saved["accuracies"]
    monitor.label(1, {59: "mug"})
    assert monitor.observe(table) == 3
    assert (
        np.mean(
            monitor.predict(table) == np.argmax(saved["proba"], axis=1).choose(monitor.classes_)
        )
        > 0.9
    )
