"""The CUDA path against the CPU's results. Skipped without a GPU."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from estimators import every_estimator, main_estimators, quick

from skuda import LADAClassifier
from skuda.datasets import make_shifted_features

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture(scope="module")
def task():
    return make_shifted_features(8000, 3000, 600, 8, shift=0.2, random_state=0)


@every_estimator
def test_as_accurate_as_the_cpu(cls, task):
    # The two devices draw different random numbers, so the models are not identical.
    Xs, ys, Xt, yt = task
    scores = [cls(device=d, random_state=0).fit(Xs, ys, Xt).score(Xt, yt) for d in ("cpu", "cuda")]
    assert scores[1] == pytest.approx(scores[0], abs=0.05)


@main_estimators
def test_cuda_tensors_give_the_same_model_as_arrays(cls, task):
    Xs, ys, Xt = (torch.tensor(array).cuda() for array in task[:3])
    model = quick(cls).fit(Xs, ys, Xt)
    np.testing.assert_allclose(
        model.target_proba_, quick(cls).fit(*task[:3]).target_proba_, atol=1e-4
    )
    np.testing.assert_allclose(model.predict_proba(Xt), model.predict_proba(task[2]), atol=1e-3)


def test_a_model_from_the_gpu_opens_without_one(task, tmp_path):
    model = quick(LADAClassifier, device="cuda").fit(*task[:3])
    (path := tmp_path / "model").write_bytes(pickle.dumps((model, task[2], model.predict(task[2]))))
    script = (
        "import pickle, sys; model, X, y = pickle.load(open(sys.argv[1], 'rb'));"
        "assert (model.predict(X) == y).all()"
    )
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    subprocess.run([sys.executable, "-c", script, path], env=hidden, check=True)


@main_estimators
def test_a_seed_repeats(cls, task):
    first, second = (quick(cls, device="cuda").fit(*task[:3]).target_proba_ for _ in range(2))
    np.testing.assert_allclose(first, second, atol=1e-5)
