import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers
from lab_support import mouse, own_network  # noqa: F401
from ros_support import ros  # noqa: F401 (a fixture for every folder)

UNTIMED = {"deadline": None, "suppress_health_check": [HealthCheck.too_slow], "database": None}
settings.register_profile("seeded", derandomize=True, max_examples=50, **UNTIMED)
settings.register_profile("search", derandomize=False, max_examples=2000, **UNTIMED)
settings.load_profile("seeded")
# Even when seeded, Hypothesis draws constants from whichever of our modules a process has imported,
# so its examples would depend on which tests ran before. It has no setting for this.
providers._get_local_constants = lambda: providers._local_constants


@pytest.fixture(scope="session")
def real_data():
    """The folder of public measurements, which is not part of the project."""
    beside = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("LVS_REAL_DATA", beside))
    if not folder.is_dir():
        pytest.skip("the public measurements are absent; set LVS_REAL_DATA to their folder")
    return folder
