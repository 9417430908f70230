"""The GPU's code path, on a pretend device. tests/test_cuda.py runs it on a real one."""

import pickle

import numpy as np
import pytest
import torch
from estimators import ALL, VARIANTS, inferring, quick
from pretend_device import DEVICE, pretend_device

from skuda import LADAClassifier, adapt, report, suggest_rows
from skuda._features.precision import full_precision
from skuda._model.model import map_arrays
from skuda._model.parts import Forest
from skuda._neural import stages
from skuda.datasets import load_shifted_digits, make_shifted_features
from skuda.metrics import class_imbalance, make_labelled_target_scorer, target_scorer
from skuda.model_selection import imbalance_curve, sample_imbalanced


def sent(*arrays):
    return [torch.tensor(array).to(DEVICE) for array in arrays]


@pytest.mark.parametrize(("cls", "params"), [(cls, {}) for cls in ALL] + VARIANTS)
def test_the_device_gives_the_cpus_model(cls, params, task):
    Xs, ys, Xt, yt = task
    expected = quick(cls, device="cpu", **params).fit(Xs, ys, Xt)
    with pretend_device() as device:
        from_arrays = quick(cls, device=DEVICE, **params).fit(Xs, ys, Xt)
        assert device.waits > 0
        model = quick(cls, device=DEVICE, **params).fit(*sent(Xs, ys, Xt))
        rows, labels = sent(Xt, yt)
        found = from_arrays.target_proba_, model.target_proba_, model.predict_proba(rows)
        score, embedding = model.score(rows, labels), model.embed(rows)
    for proba in (*found, pickle.loads(pickle.dumps(model)).predict_proba(Xt)):
        np.testing.assert_allclose(proba, expected.target_proba_, atol=5e-3)
    assert score == expected.score(Xt, yt)
    np.testing.assert_allclose(embedding, expected.embed(Xt), atol=5e-3)


@inferring
def test_the_functions_take_tensors_on_the_device(cls, task):
    def work(device, Xs, ys, Xt, yt):
        model = quick(cls, device=device).fit(Xs, ys, Xt, sample_weight=1 + ys)
        rows = suggest_rows(model, Xt, 5)
        curve = imbalance_curve(
            {"": model}, Xs, ys, Xt, yt, imbalances=[0.6], n_repeats=1, random_state=0
        )
        return [
            *rows,
            adapt(model, Xt, yt).score(Xt, yt, sample_weight=1 + yt),
            adapt(model, Xt, {row: yt[row] for row in rows}).score(Xt, yt),
            report(model, Xt, yt).accuracy,
            target_scorer(model),
            make_labelled_target_scorer(Xt, yt)(model, Xs, ys),
            class_imbalance(ys, yt),
            len(sample_imbalanced(ys, yt, 0.6, random_state=0)),
            *curve["accuracy"],
        ]

    expected = work("cpu", *task)
    with pretend_device():
        assert work(DEVICE, *sent(*task)) == pytest.approx(expected, abs=0.01)


def test_a_tensor_left_on_the_host_is_caught(task, monkeypatch):
    def on_the_host(self, n_batches):
        return torch.zeros(n_batches, self.batch_size, dtype=torch.int64)

    monkeypatch.setattr(stages.NetworkStage, "draw_target", on_the_host)
    quick(LADAClassifier, device="cpu").fit(*task[:3])
    with pretend_device(), pytest.raises(RuntimeError, match="left on the host"):
        quick(LADAClassifier, device=DEVICE).fit(*task[:3])


@inferring
def test_a_default_fit_waits_for_the_device_under_100_times(cls):
    Xs, ys, Xt, _ = load_shifted_digits()
    with pretend_device() as device:
        cls(device=DEVICE, random_state=0).fit(*sent(Xs, ys, Xt))
    assert 0 < device.waits < 100


@pytest.mark.parametrize("precision", ["high", "medium"])
def test_products_are_in_float32_whatever_the_caller_has_set(precision):
    Xs, ys, Xt, _ = make_shifted_features(class_sep=1000, random_state=0)
    expected, seen = quick(LADAClassifier).fit(Xs, ys, Xt).target_proba_, set()
    model = quick(LADAClassifier, callback=lambda _: seen.add(torch.get_float32_matmul_precision()))
    torch.set_float32_matmul_precision(precision)
    try:
        np.testing.assert_array_equal(model.fit(Xs, ys, Xt).target_proba_, expected)
        assert (seen, torch.get_float32_matmul_precision()) == ({"highest"}, precision)
    finally:
        torch.set_float32_matmul_precision("highest")


def test_a_backends_own_precision_is_overruled_and_restored(task):
    matmul, seen = torch.backends.cuda.matmul, set()
    before, matmul.fp32_precision = matmul.fp32_precision, "tf32"
    try:
        quick(LADAClassifier, callback=lambda _: seen.add(matmul.fp32_precision)).fit(*task[:3])
        assert (seen, matmul.fp32_precision) == ({"ieee"}, "tf32")
    finally:
        matmul.fp32_precision = before


@pytest.mark.parametrize("parent", [torch.backends, torch.backends.cudnn], ids=["all", "cuda"])
def test_a_backend_still_follows_the_callers_precision_after_a_fit(parent, task):
    matmul = torch.backends.cuda.matmul
    matmul.fp32_precision, parent.fp32_precision = "none", "tf32"
    try:
        quick(LADAClassifier).fit(*task[:3])
        assert matmul.fp32_precision == "tf32"
        parent.fp32_precision = "ieee"
        assert matmul.fp32_precision == "ieee"
    finally:
        parent.fp32_precision = "none"


@pytest.mark.parametrize("kind", ["cpu", "mps"])
def test_autocast_is_off_on_the_device_in_use(kind):
    with torch.autocast(kind, torch.float16):
        assert torch.is_autocast_enabled(kind)
        with full_precision(torch.device(kind)):
            assert not torch.is_autocast_enabled(kind)


def test_a_forests_vote_takes_memory_for_a_few_trees_at_a_time():
    n_trees, n_rows, n_classes = 64, 20_000, 100
    votes = np.random.default_rng(0).integers(256, size=(n_trees, n_classes), dtype=np.uint8)
    stumps = np.arange(n_trees)
    forest = Forest(stumps[:1], stumps, 0 * stumps, np.full(n_trees, np.inf), stumps, votes)
    with torch.profiler.profile(profile_memory=True) as profile:
        proba = map_arrays(forest, torch.tensor)(torch.zeros(n_rows, 1))
    largest = max(event.self_cpu_memory_usage for event in profile.events())
    assert 0 < largest < n_trees * n_rows * n_classes / 4
    np.testing.assert_allclose(proba[-1], votes.mean(axis=0) / 255, rtol=1e-5)


def test_broken_columns_are_mended_on_the_device():
    Xs, ys, Xt, _ = make_shifted_features(n_features=12, shift=0, random_state=0)
    Xt[:, 0] *= 1000
    Xt[:, 1] += np.random.default_rng(0).normal(0, 4 * Xt[:, 1].std(), len(Xt))
    model = quick(LADAClassifier, device="cpu").fit(Xs, ys, Xt)
    assert model._model.repair.denoiser.columns.tolist() == [1]
    with pretend_device():
        proba, embedding = model.predict_proba(*sent(Xt)), model.embed(*sent(Xt))
    np.testing.assert_allclose(proba, model.target_proba_, atol=0.02)
    np.testing.assert_allclose(embedding, model.embed(Xt), atol=5e-3)
