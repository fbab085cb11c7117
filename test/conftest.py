import os
from pathlib import Path

import pytest
from hypothesis import settings
from lab_support import mouse, own_network  # noqa: F401
from ros_support import ros  # noqa: F401 (a fixture for every folder)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public measurements, which is not part of the project."""
    beside = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("LVS_REAL_DATA", beside))
    if not folder.is_dir():
        pytest.skip("the public measurements are absent; set LVS_REAL_DATA to their folder")
    return folder
