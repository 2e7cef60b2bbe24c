import gc
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

gc.set_threshold(100_000)  # With the libraries loaded, collecting at Python's own pace takes much of the suite's time.

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of reference data and right answers beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the reference data is not beside the checkout")
    return folder
