import json
import subprocess
import sys
import time

import numpy as np
import pytest

from storage.files import UNFINISHED, atomic_write
from storage.registry import Registry, Trial
from tests.support import ROOT, wait_for
from tunneling.errors import BorewiseError
from tunneling.model import Model

WON, LOST = Trial(promoted=True, reason="Won."), Trial(promoted=False, reason="Lost.")
MODEL = Model({"rate": np.float64(0.1)}, {"weights": np.arange(6.0).reshape(2, 3).T}, 17.0)


@pytest.fixture
def registry(tmp_path):
    return Registry(tmp_path / "models")


def file_of(registry, name):
    (path,) = registry.folder.rglob(name)
    return path


def test_another_process_reads_what_was_promoted(registry):
    reader = Registry(registry.folder)
    assert reader.served("S1") == {} and not registry.folder.exists()
    empty = reader.revision()

    registry.add("S1", "gec", MODEL, WON)
    promoted = reader.revision()
    registry.add("S1", "gec", MODEL, LOST)

    assert empty != promoted == reader.revision()
    assert reader.served("S1") == {"gec": "v0001"}
    model = reader.load("S1", "gec", "v0001")
    assert (model.settings, model.trained_until, model.version) == ({"rate": 0.1}, 17, "v0001")
    np.testing.assert_array_equal(model.arrays["weights"], MODEL.arrays["weights"])
    assert reader.load("S1", "gec", "v0001") is model


def test_machine_names_stay_text(registry, tmp_path):
    names = ["../../up", "左线", "右线", "a", "A", "x" * 400, "*", "CON"]
    assert {registry.add(name, "gec", MODEL, WON).version for name in names} == {"v0001"}
    assert registry.machines() == sorted(names)
    assert [path.name for path in tmp_path.iterdir()] == ["models"]
    with pytest.raises(BorewiseError, match="not a model version"):
        registry.load("a", "gec", "../v0001")


def test_pin_rollback_and_unpin(registry):
    for trial in (WON, LOST, WON):
        registry.add("S1", "gec", MODEL, trial)

    assert registry.rollback("S1", "gec") == "v0001"
    held = registry.add("S1", "gec", MODEL, WON).trial
    assert not held.promoted and "v0001 is pinned" in held.reason
    with pytest.raises(BorewiseError, match="no earlier"):
        registry.rollback("S1", "gec")
    registry.pin("S1", "gec", "v0002")
    assert registry.served("S1") == {"gec": "v0002"}
    registry.unpin("S1", "gec")
    registry.add("S1", "gec", MODEL, WON)
    assert registry.served("S1") == {"gec": "v0005"}


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("v0001.safetensors", lambda path: path.write_bytes(path.read_bytes()[:-1] + b"!")),
        ("v0001.safetensors", lambda path: path.unlink()),
        ("v0001.json", lambda path: path.write_text(path.read_text().replace("0.1", "0.2"))),
        ("v0001.json", lambda path: path.write_text("")),
    ],
)
def test_a_damaged_version_is_neither_loaded_nor_served(registry, name, damage):
    for _ in range(2):
        registry.add("S1", "gec", MODEL, WON)
    damage(file_of(registry, name))

    for step in (registry.load, registry.pin):
        with pytest.raises(BorewiseError, match=r"damaged|missing"):
            step("S1", "gec", "v0001")
    with pytest.raises(BorewiseError, match=r"damaged|missing"):
        registry.rollback("S1", "gec")
    assert registry.served("S1") == {"gec": "v0002"}


def test_a_model_that_the_disk_damages_is_not_promoted(registry, monkeypatch):
    registry.add("S1", "gec", MODEL, WON)
    write = type(registry.folder).write_bytes
    monkeypatch.setattr(
        type(registry.folder),
        "write_bytes",
        lambda path, content: write(path, content if content[:1] == b"{" else content[:-8]),
    )
    with pytest.raises(BorewiseError, match="damaged"):
        registry.add("S1", "gec", MODEL, WON)
    assert registry.served("S1") == {"gec": "v0001"}


@pytest.mark.parametrize("name", ["served.json", "v0001.json"])
def test_a_newer_format_is_refused(registry, name):
    registry.add("S1", "gec", MODEL, WON)
    file_of(registry, name).write_text(json.dumps({"format": 2, "machines": "other"}))
    with pytest.raises(BorewiseError, match="newer Borewise"):
        reader = Registry(registry.folder)
        reader.load("S1", "gec", reader.served("S1")["gec"])


WRITER = """
import sys, numpy
from storage.registry import Registry, Trial
from tunneling.model import Model
while True:
    model = Model({}, {"weights": numpy.ones(20_000)}, 0.0)
    card = Registry(sys.argv[1]).add("S1", "gec", model, Trial(promoted=True, reason=""))
    print(card.version, flush=True)
"""


def test_writers_killed_side_by_side_lose_nothing(registry):
    reported = []
    for pause_s in np.random.default_rng(0).uniform(0, 0.05, 4):
        command = [sys.executable, "-c", WRITER, registry.folder]
        writers = [subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) for _ in range(2)]
        try:
            before = len(registry.pointer("S1", "gec").history)
            wait_for(lambda n=before: len(registry.pointer("S1", "gec").history) > n + 5, "models")
            time.sleep(pause_s)
        finally:
            for writer in writers:
                writer.kill()
                reported += writer.communicate()[0].decode().split()

    registry.add("S1", "gec", MODEL, WON)
    history = registry.pointer("S1", "gec").history
    assert len(set(reported)) == len(reported) and set(reported) <= set(history)
    assert not any(registry.fault("S1", "gec", card.version) for card in registry.cards("S1"))
    assert not list(registry.folder.rglob(UNFINISHED))


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "new" / "file"
    with atomic_write(path) as temporary:
        temporary.write_text("old")
    with pytest.raises(OSError, match="full"), atomic_write(path) as temporary:
        temporary.write_text("half")
        raise OSError("disk full")
    assert [each.read_text() for each in path.parent.iterdir()] == ["old"]
