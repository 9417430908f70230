"""The CUDA path against the CPU's results. Skipped without a GPU."""

import gc
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from estimators import VARIANTS, every_estimator, main_estimators, quick
from joblib import parallel_config
from sklearn.model_selection import GridSearchCV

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


@pytest.mark.parametrize(("cls", "params"), VARIANTS)
def test_each_variant_repeats_and_is_as_accurate_as_on_the_cpu(cls, params):
    Xs, ys, Xt, yt = make_shifted_features(2000, 1000, 40, 3, shift=0.1, random_state=0)
    on_cpu, first, second = (
        cls(device=device, random_state=0, **params).fit(Xs, ys, Xt)
        for device in ("cpu", "cuda", "cuda")
    )
    np.testing.assert_array_equal(first.target_proba_, second.target_proba_)
    assert first.score(Xt, yt) == pytest.approx(on_cpu.score(Xt, yt), abs=0.05)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64, torch.int32])
def test_tensors_of_any_type_are_read_as_float32(dtype, task):
    Xs, Xt = (torch.tensor(10 * task[n]).to("cuda", dtype) for n in (0, 2))
    model = quick(LADAClassifier).fit(Xs, task[1], Xt)
    expected = model.predict_proba(Xt.float().cpu().numpy())
    np.testing.assert_allclose(model.predict_proba(Xt), expected, atol=1e-3)


def test_the_callers_precision_and_random_state_play_no_part(task):
    expected = quick(LADAClassifier, device="cuda").fit(*task[:3]).target_proba_
    state = torch.cuda.get_rng_state()
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast("cuda"), torch.inference_mode():
            found = quick(LADAClassifier, device="cuda").fit(*task[:3]).target_proba_
    finally:
        torch.set_float32_matmul_precision("highest")
    np.testing.assert_array_equal(found, expected)
    assert torch.equal(torch.cuda.get_rng_state(), state)


def test_a_fit_leaves_nothing_on_the_gpu(task):
    def held_after_a_fit():
        model = quick(LADAClassifier, device="cuda").fit(*task[:3])
        return model, torch.cuda.memory_allocated()

    held_after_a_fit()  # cuBLAS keeps its workspaces
    gc.collect()
    before = torch.cuda.memory_allocated()
    assert held_after_a_fit()[1] == before


def test_a_search_fits_in_several_threads_and_processes(task):
    search = GridSearchCV(quick(LADAClassifier, device="cuda"), {"dropout": [0, 0.5]}, cv=2)
    expected = search.fit(*task[:2], Xt=task[2]).cv_results_["mean_test_score"]
    for backend in ("threading", "loky"):
        with parallel_config(backend):
            search.set_params(n_jobs=2).fit(*task[:2], Xt=task[2])
        np.testing.assert_allclose(search.cv_results_["mean_test_score"], expected, atol=0.01)
