import os
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

from scripts import local_kafka
from tests.support import Background, borewise, require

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


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The project of one headless demo, shared by all tests. Copy it before changing it."""
    shared = tmp_path_factory.getbasetemp()
    folder = (shared.parent if "PYTEST_XDIST_WORKER" in os.environ else shared) / "demo"
    with FileLock(folder.with_suffix(".lock")):
        if not folder.with_suffix(".txt").exists():
            done = borewise("demo", "--headless", "--dir", folder, timeout=600)
            folder.with_suffix(".txt").write_text(done.stdout)
    return folder


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    require(local_kafka.available(), "Apache Kafka needs Java and Maven")
    with local_kafka.Broker(tmp_path_factory.mktemp("kafka")) as running:
        yield running


@pytest.fixture
def start(tmp_path):
    """Starts commands in the background, and kills those still running after the test."""
    started = []

    def start(*arguments, **options):
        started.append(Background(arguments, tmp_path / f"process-{len(started)}.log", **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
        print(process.args, process.output[-3000:], sep="\n")


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="the full fault run, about seven minutes")
