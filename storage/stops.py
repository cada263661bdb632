"""The reasons that the shift engineer gives for stops. They are kept by time, so they outlast a
recomputation of the cycles."""

from pathlib import Path

import msgspec
from filelock import FileLock

from storage.files import atomic_write
from storage.project import Project
from tunneling.errors import BorewiseError

FORMAT = 1
LONGEST_NOTE = 500
REASONS = (
    "Regrip",
    "Ring build",
    "Ground support",
    "Cutter change",
    "Maintenance",
    "Breakdown",
    "Muck removal",
    "Waiting for supplies",
    "Extending services",
    "Survey",
    "Probing or grouting",
    "Shift change",
    "Other",
)


class StopReason(msgspec.Struct, frozen=True):
    """Where two overlap, the later entry holds."""

    start_ms: int
    #: None: until the machine bores again.
    end_ms: int | None
    #: One of ``REASONS``. None withdraws what was entered before.
    reason: str | None
    note: str = ""


class _Versioned(msgspec.Struct):
    format: int


class _Stored(_Versioned):
    machines: dict[str, list[StopReason]]


def stop_reasons(project: Project, machine: str) -> list[StopReason]:
    return _read(project).machines.get(machine, [])


def add_stop_reason(project: Project, machine: str, entry: StopReason) -> None:
    if entry.end_ms is not None and entry.end_ms <= entry.start_ms:
        raise BorewiseError("A stop must end after it starts.")
    if len(entry.note) > LONGEST_NOTE:
        raise BorewiseError(f"A note may have at most {LONGEST_NOTE} characters.")
    with FileLock(_path(project).with_suffix(".lock")):
        stored = _read(project)
        stored.machines.setdefault(machine, []).append(entry)
        with atomic_write(_path(project)) as temporary:
            temporary.write_bytes(msgspec.json.encode(stored))


def _path(project: Project) -> Path:
    return project.folder / "stops" / "reasons.json"


def _read(project: Project) -> _Stored:
    path = _path(project)
    try:
        content = path.read_bytes()
        if (found := msgspec.json.decode(content, type=_Versioned).format) > FORMAT:
            raise BorewiseError(f"{path} has format {found}. Upgrade Borewise.")
        return msgspec.json.decode(content, type=_Stored)
    except FileNotFoundError:
        return _Stored(FORMAT, {})
    except msgspec.DecodeError as error:
        raise BorewiseError(f"{path} is damaged ({error}). Restore it from a backup.") from error
