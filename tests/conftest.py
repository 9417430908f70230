import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=20, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data_folder():
    if "SKUDA_DATA" not in os.environ:
        pytest.skip("SKUDA_DATA does not name a folder of real features")
    return Path(os.environ["SKUDA_DATA"])
