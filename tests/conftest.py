import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support import require

# Tests run side by side on small computers, where thread pools only get in each other's way.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile(
    "borewise",
    derandomize=True,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("borewise")


@pytest.fixture(scope="session")
def field_data():
    folder = os.environ.get("BOREWISE_FIELD_DATA")
    require(folder, "BOREWISE_FIELD_DATA does not name the folder of field data")
    return Path(folder).resolve()
