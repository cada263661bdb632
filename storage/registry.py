"""The versions of each machine's models, and which of them are served.

A version is a safetensors file and a JSON card, neither ever rewritten. They are written in that
order, and ``served.json`` last, so a killed job leaves every pointer on a whole model.
"""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
import safetensors.numpy
from filelock import FileLock
from msgspec import Struct
from msgspec.structs import replace

from storage.files import UNFINISHED, atomic_write
from tunneling.errors import BorewiseError
from tunneling.model import TASKS, Model, Task

FORMAT = 1
_VERSION = re.compile(r"v\d{4,9}")


class DataRange(Struct, frozen=True, kw_only=True):
    """A stretch of a drive. What the source does not record is None."""

    ticks: int = 0
    start_time: datetime | None = None
    end_time: datetime | None = None
    start_chainage_m: float | None = None
    end_chainage_m: float | None = None


class Trial(Struct, frozen=True, kw_only=True):
    """How a version was made and judged."""

    promoted: bool
    #: Why it was promoted, or why not.
    reason: str
    seed: int = 0
    trained_on: DataRange = DataRange()
    tested_on: DataRange = DataRange()
    #: Mean losses on ``tested_on`` of ``candidate``, ``rival`` and ``served``. Lower is better.
    scores: dict[str, float] = {}
    #: Of all that went in, so that the same job is not run twice.
    fingerprint: str = ""


class Card(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    machine: str
    task: Task
    version: str
    created: datetime
    trial: Trial
    trained_until: float
    settings: dict[str, Any]
    #: SHA-256 of the arrays' file, the settings and ``trained_until``.
    checksum: str = ""


class Pointer(Struct, frozen=True, kw_only=True):
    #: The versions served so far, less those rolled back. The last is served now.
    history: tuple[str, ...] = ()
    #: Training does not replace a pinned version.
    pinned: bool = False

    @property
    def version(self) -> str | None:
        return self.history[-1] if self.history else None


class _Pointers(Struct):
    format: int = FORMAT
    machines: dict[str, dict[Task, Pointer]] = {}


class _Versioned(Struct):
    format: int


_Record = TypeVar("_Record", Card, _Pointers)


class Registry:
    """Any number of processes may read and write one folder. Reading creates nothing."""

    #: Old versions drop out of a long-running worker's cache beyond this many of one model.
    _CACHED_VERSIONS = 2

    def __init__(self, folder: Path) -> None:
        self.folder = Path(folder)
        self._pointer_file = self.folder / "served.json"
        self._pointers = (0, _Pointers())
        self._models: dict[tuple[str, Task], dict[str, Model]] = {}

    def revision(self) -> int:
        """A number that changes when any pointer does."""
        try:
            status = self._pointer_file.stat()
        except FileNotFoundError:
            return 0
        return hash((status.st_ino, status.st_mtime_ns, status.st_size))

    def pointer(self, machine: str, task: Task) -> Pointer:
        return self._pointers_of(machine).get(task, Pointer())

    def served(self, machine: str) -> dict[Task, str]:
        """The version served for each task that has one."""
        return {task: each.history[-1] for task, each in self._pointers_of(machine).items()}

    def load(self, machine: str, task: Task, version: str) -> Model:
        cached = self._models.setdefault((machine, task), {})
        if (model := cached.get(version)) is None:
            card, weights = self._read_version(machine, task, version)
            arrays = safetensors.numpy.load(weights)
            model = cached[version] = Model(card.settings, arrays, card.trained_until, version)
            for old in list(cached)[: -self._CACHED_VERSIONS]:
                cached.pop(old, None)
        return model

    def card(self, machine: str, task: Task, version: str) -> Card:
        return self._read_version(machine, task, version)[0]

    def fault(self, machine: str, task: Task, version: str) -> str | None:
        """Why that version, as it is on the disk now, cannot be served."""
        try:
            self._read_version(machine, task, version)
        except BorewiseError as error:
            return str(error)
        return None

    def machines(self) -> list[str]:
        """The machines that have any version."""
        firsts = (next(_cards_in(folder, "*/v*.json"), None) for folder in self.folder.glob("*/"))
        return sorted(card.machine for card in firsts if card)

    def cards(self, machine: str) -> list[Card]:
        """Every version whose card can be read, by task and then oldest first."""
        cards = _cards_in(self._machine_folder(machine), "*/v*.json")
        return sorted(cards, key=lambda card: (TASKS.index(card.task), int(card.version[1:])))

    def add(self, machine: str, task: Task, model: Model, trial: Trial) -> Card:
        """Store a version. It is served if its trial promotes it and no version is pinned."""
        folder = self._machine_folder(machine) / task
        weights = safetensors.numpy.save(
            {name: np.asarray(array, order="C") for name, array in model.arrays.items()}
        )
        with self._writing():
            for unfinished in folder.glob(UNFINISHED):
                unfinished.unlink()
            taken = [int(path.stem[1:]) for path in folder.glob("v*") if _is_version(path.stem)]
            pointer = self.pointer(machine, task)
            # A deleted version's name is not given again: archived advice refers to it.
            taken += [int(version[1:]) for version in pointer.history]
            if trial.promoted and pointer.pinned:
                reason = f"{trial.reason} But {pointer.version} is pinned."
                trial = replace(trial, promoted=False, reason=reason)
            card = Card(
                machine=machine,
                task=task,
                version=f"v{max(taken, default=0) + 1:04d}",
                created=datetime.now(UTC).replace(microsecond=0),
                trial=trial,
                trained_until=float(model.trained_until),
                settings=msgspec.json.decode(_encode(model.settings)),
            )
            card = replace(card, checksum=_checksum(card, weights))
            _write(folder / f"{card.version}.safetensors", weights)
            _write(folder / f"{card.version}.json", msgspec.json.format(_encode(card)))
            if trial.promoted:
                self._point(machine, task, Pointer(history=(*pointer.history, card.version)))
        return card

    def pin(self, machine: str, task: Task, version: str) -> None:
        """Serve this version until it is unpinned."""
        with self._writing():
            pointer = self.pointer(machine, task)
            added = () if pointer.version == version else (version,)
            self._point(machine, task, Pointer(history=pointer.history + added, pinned=True))

    def unpin(self, machine: str, task: Task) -> None:
        with self._writing():
            pointer = self.pointer(machine, task)
            if not pointer.pinned:
                raise BorewiseError(f"No {task} model of {machine} is pinned.")
            self._save_pointer(machine, task, replace(pointer, pinned=False))

    def rollback(self, machine: str, task: Task) -> str:
        """Serve the version served before, pinned so that the next training does not undo it."""
        with self._writing():
            history = self.pointer(machine, task).history[:-1]
            if not history:
                raise BorewiseError(f"{machine} has no earlier {task} model to roll back to.")
            self._point(machine, task, Pointer(history=history, pinned=True))
        return history[-1]

    def training_lock(self, machine: str, task: Task) -> FileLock:
        """Held from choosing the test data to promotion. The system frees it if a job is killed."""
        return FileLock(self._machine_folder(machine) / f"{task}.lock")

    def _machine_folder(self, machine: str) -> Path:
        # The digest keeps apart names that differ only in case or in what the slug drops.
        slug = re.sub(r"[^a-z0-9]+", "-", machine.lower()).strip("-")[:32] or "machine"
        return self.folder / f"{slug}-{hashlib.sha256(machine.encode()).hexdigest()[:10]}"

    def _pointers_of(self, machine: str) -> dict[Task, Pointer]:
        if (revision := self.revision()) != self._pointers[0]:
            self._pointers = (revision, self._read_pointers())
        return self._pointers[1].machines.get(machine, {})

    def _read_pointers(self) -> _Pointers:
        try:
            return _read(self._pointer_file, _Pointers)
        except FileNotFoundError:
            return _Pointers()
        except msgspec.DecodeError as error:
            raise BorewiseError(
                f"{self._pointer_file} is damaged ({error}). Restore it from a backup, or delete "
                "it and choose the versions again with `borewise models pin`."
            ) from error

    def _read_version(self, machine: str, task: Task, version: str) -> tuple[Card, bytes]:
        name = f"The {task} model {version} of {machine}"
        fix = "Restore it, or choose another with `borewise models`."
        if not _is_version(version):
            raise BorewiseError(f"{version!r} is not a model version, such as v0003.")
        folder = self._machine_folder(machine) / task
        try:
            card = _read(folder / f"{version}.json", Card)
            weights = (folder / f"{version}.safetensors").read_bytes()
        except FileNotFoundError as error:
            raise BorewiseError(f"{name} is missing from {folder}. {fix}") from error
        except msgspec.DecodeError as error:
            raise BorewiseError(f"{name} has a damaged card ({error}). {fix}") from error
        if _checksum(card, weights) != card.checksum:
            raise BorewiseError(f"{name} is damaged: its checksum does not match. {fix}")
        return card, weights

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with FileLock(self.folder / "served.lock"):
            for unfinished in self.folder.glob(UNFINISHED):
                unfinished.unlink()
            self._pointers = (self.revision(), self._read_pointers())
            yield

    def _point(self, machine: str, task: Task, pointer: Pointer) -> None:
        """Move the pointer, but only to a version that reads back whole from the disk."""
        self._read_version(machine, task, pointer.history[-1])
        self._save_pointer(machine, task, pointer)

    def _save_pointer(self, machine: str, task: Task, pointer: Pointer) -> None:
        pointers = self._read_pointers()
        pointers.machines.setdefault(machine, {})[task] = pointer
        _write(self._pointer_file, msgspec.json.format(_encode(pointers)))


def _is_version(text: str) -> bool:
    return _VERSION.fullmatch(text) is not None


def _cards_in(folder: Path, pattern: str) -> Iterator[Card]:
    for path in folder.glob(pattern):
        try:
            yield _read(path, Card)
        except msgspec.DecodeError:
            continue  # ``load`` reports it, should it be served.


def _read(path: Path, kind: type[_Record]) -> _Record:
    content = path.read_bytes()
    if (found := msgspec.json.decode(content, type=_Versioned).format) > FORMAT:
        raise BorewiseError(
            f"{path} has format {found}, from a newer Borewise. This one reads format {FORMAT}: "
            "upgrade it."
        )
    return msgspec.json.decode(content, type=kind)


def _write(path: Path, content: bytes) -> None:
    with atomic_write(path) as temporary:
        temporary.write_bytes(content)


def _encode(value: Any) -> bytes:
    return msgspec.json.encode(value, enc_hook=lambda numpy_value: numpy_value.tolist())


def _checksum(card: Card, weights: bytes) -> str:
    return hashlib.sha256(weights + _encode([card.settings, card.trained_until])).hexdigest()
