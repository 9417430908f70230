import io
import pickle
from pathlib import Path

import joblib
import numpy as np
import pytest
import torch
from estimators import every_estimator, quick
from sklearn.neighbors import KNeighborsClassifier

from skuda import LADAClassifier, OTClassifier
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


@every_estimator
def test_a_pickle_does_not_grow_with_the_source(cls, task):
    Xs, ys, Xt, _ = task
    small = len(pickle.dumps(quick(cls).fit(Xs, ys, Xt)))
    large = len(pickle.dumps(quick(cls).fit(np.tile(Xs, (5, 1)), np.tile(ys, 5), Xt)))
    assert large - small < 100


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


@every_estimator
def test_format_1_opens_whole(cls):
    """Never regenerate these files: they stand for the models that users have saved."""
    saved = pickle.loads((SAVED / "format-1" / f"{cls.__name__}.pickle").read_bytes())
    model, Xt = saved["model"], saved["Xt"]
    assert type(model) is cls
    np.testing.assert_allclose(model.predict_proba(Xt), saved["proba"], atol=1e-4)
    np.testing.assert_allclose(model.embed(Xt, "source"), saved["embedding"], atol=1e-4)
    assert model.predict(Xt).tolist() == saved["labels"]
    assert model.get_params().keys() == cls().get_params().keys()
