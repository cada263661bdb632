"""The built package, and the compose file's commands."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import uuid
import zipfile

import pytest

from storage.project import Project
from tests.support import ROOT, borewise, free_port, require, wait_for

PACKAGES = ("batch", "borewise", "dashboard", "storage", "streams", "tunneling")


def test_the_wheel_holds_every_file_of_the_packages(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info" not in name}
    files = (path for package in PACKAGES for path in (ROOT / package).rglob("*") if path.is_file())
    assert packed == {p.relative_to(ROOT).as_posix() for p in files if "__pycache__" not in p.parts}


@pytest.fixture(scope="module")
def services():
    compose = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    found = shutil.which(compose[0]) and subprocess.run([*compose, "version"], capture_output=True)
    require(found and found.returncode == 0, "Docker Compose is not installed")
    settings = {
        "BOREWISE_SITE": "/data/simulated/site.toml",
        "BOREWISE_DASHBOARD_PASSWORD": "x" * 9,
    }
    config = subprocess.run(
        [*compose, "--profile", "simulated", "config", "--format", "json"],
        cwd=ROOT,
        env=os.environ | settings,
        check=True,
        capture_output=True,
    )
    return json.loads(config.stdout)["services"]


def test_compose_publishes_on_loopback_alone_and_runs_nothing_as_root(services):
    assert set(services) == {"kafka", "worker", "train", "dashboard", "simulated-feed"}
    for name, service in services.items():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        assert service["user"] not in ("root", "0")
        assert "healthcheck" in service or name == "simulated-feed"


@pytest.mark.xdist_group("kafka")
def test_the_compose_commands_work_together(services, broker, start, tmp_path):
    """Without containers: the volume is a folder, and addresses are loopback."""
    here = {
        "/data/": f"{tmp_path}/",
        "kafka:19092": broker.address,
        "0.0.0.0": "127.0.0.1",
        "8501": str(free_port()),
    }

    def local(text):
        for there, substitute in here.items():
            text = text.replace(there, substitute)
        return text

    def environment(name):
        given = {key: local(value) for key, value in services[name]["environment"].items()}
        return (
            os.environ | given | {"PATH": f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}"}
        )

    def up(name):
        service = services[name]
        entrypoint = service.get("entrypoint") or ["borewise"]
        return start(*map(local, service["command"]), command=entrypoint, env=environment(name))

    def healthy(name):
        check = map(local, services[name]["healthcheck"]["test"][1:])
        return not subprocess.run([*check], env=environment(name), capture_output=True).returncode

    # A shorter drive than the feed would simulate, on topics of this test's own.
    borewise(
        "simulate",
        "--kind",
        "gripper",
        "--out",
        tmp_path / "simulated",
        "--start",
        "2026-01-07",
        "--days",
        4.1,
        "--period",
        60,
    )
    site = tmp_path / "simulated/site.toml"
    site.write_text(f'topic_prefix = "test-{uuid.uuid4().hex[:8]}"\n{site.read_text()}')
    running = {name: up(name) for name in ("simulated-feed", "worker", "dashboard")}
    archive = Project(tmp_path / "project").archive
    wait_for(lambda: archive.count("samples", "gripper") > 5761, "rows at the paced replay")
    running["train"] = up("train").says("gec")
    for name in ("worker", "train", "dashboard"):
        wait_for(lambda name=name: healthy(name), f"{name} to be healthy")
    for name in ("worker", "train", "dashboard"):
        running[name].stop()
    assert archive.count("cycles", "gripper") and archive.count("mapping", "gripper")
    assert not healthy("worker")
