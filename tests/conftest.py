import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings
from threadpoolctl import threadpool_limits

from skuda.datasets import make_shifted_features

settings.register_profile("quick", derandomize=True, max_examples=20, deadline=None, database=None)
settings.load_profile("quick")
if "PYTEST_XDIST_WORKER" in os.environ:  # torch's threads would spin against the other workers'
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def data_folder():
    if "SKUDA_DATA" not in os.environ:
        pytest.skip("SKUDA_DATA does not name a folder of real features")
    return Path(os.environ["SKUDA_DATA"])


@pytest.fixture
def task():
    """A small source, a shifted and skewed target, and the labels of both."""
    return make_shifted_features(240, 150, 40, 3, target_prior=[6, 3, 1], shift=0.2, random_state=0)


@pytest.fixture
def one_thread():
    """As in a cluster's workers. On a busy machine, threads also slow small fits tenfold."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    with threadpool_limits(1):
        yield
    torch.set_num_threads(threads)
