import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import sklearn
import torch
from estimators import ALL, every_estimator, main_estimators, quick
from threadpoolctl import threadpool_info

from skuda import LADAClassifier


def global_settings():
    return (
        sklearn.get_config(),
        np.geterr(),
        np.getbufsize(),
        np.random.get_state()[1].tolist(),  # noqa: NPY002
        np.random.get_state()[2],  # noqa: NPY002
        random.getstate(),
        torch.get_rng_state().tolist(),
        torch.get_num_threads(),
        torch.get_default_dtype(),
        torch.is_grad_enabled(),
        [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"],
    )


@every_estimator
def test_fitting_changes_no_global_setting(cls, task):
    before = global_settings()
    for seed in (0, None):
        quick(cls, random_state=seed).fit(*task[:3]).predict(task[2])
    assert global_settings() == before


def test_importing_is_lazy_and_changes_no_global_setting():
    script = """
import sys, skuda
assert not {"torch", "ot", "sklearn"} & set(sys.modules)
import numpy, sklearn, torch
def settings():
    seeds = torch.get_rng_state().tolist(), numpy.random.get_state()[1].tolist()
    return sklearn.get_config(), torch.get_num_threads(), torch.get_default_dtype(), seeds
before = settings()
[getattr(skuda, name) for name in dir(skuda)]
assert settings() == before and "ot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_fits_in_threads_do_not_disturb_each_other(task):
    def fit(cls):
        return quick(cls).fit(*task[:3]).target_proba_

    before = global_settings()
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(fit, ALL))
    assert global_settings() == before
    for cls, found in zip(ALL, together, strict=True):
        np.testing.assert_allclose(found, fit(cls), atol=1e-5)


def test_seeds_differ(task):
    first, second = (quick(LADAClassifier, random_state=n).fit(*task[:3]) for n in (0, 1))
    assert not np.allclose(first.target_proba_, second.target_proba_, atol=1e-4)


@main_estimators
def test_the_callers_torch_modes_do_not_matter(cls, task):
    expected = quick(cls).fit(*task[:3]).predict_proba(task[2])
    for mode in (torch.no_grad(), torch.inference_mode(), torch.autocast("cpu")):
        with mode:
            found = quick(cls).fit(*task[:3]).predict_proba(task[2])
        np.testing.assert_array_equal(found, expected)


@every_estimator
def test_the_default_dtype_does_not_matter(cls, task):
    expected = quick(cls).fit(*task[:3]).target_proba_
    torch.set_default_dtype(torch.float64)
    try:
        found = quick(cls).fit(*task[:3]).target_proba_
    finally:
        torch.set_default_dtype(torch.float32)
    np.testing.assert_allclose(found, expected, atol=1e-5)


@every_estimator
def test_every_tensor_is_made_on_the_chosen_device(cls, task):
    """A tensor left on the default device would break a GPU fit, and breaks this one."""
    expected = quick(cls, device="cpu").fit(*task[:3]).predict_proba(task[2])
    with torch.device("meta"):
        found = quick(cls, device="cpu").fit(*task[:3]).predict_proba(task[2])
    np.testing.assert_array_equal(found, expected)
