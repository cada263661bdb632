"""The project folder: the archive, the models, and the site they belong to."""

import hashlib
from functools import cached_property
from pathlib import Path

import msgspec
from filelock import FileLock

from storage.archive import Archive
from storage.files import atomic_write
from storage.registry import Registry
from tunneling.errors import BorewiseError
from tunneling.model import Model, Task
from tunneling.site import Machine, Site

FORMAT = 1


class _Stored(msgspec.Struct):
    format: int
    content: msgspec.Raw


class Project:
    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        self.archive = Archive(self.folder / "archive")

    @cached_property
    def registry(self) -> Registry:
        return Registry(self.folder / "models")

    def site(self, site_file: Path | None = None) -> Site:
        """That site file, else the site that the folder last ran with, else ``./site.toml``."""
        remembered = self.folder / "site.json"
        if site_file is None and remembered.exists():
            return msgspec.json.decode(_read(remembered), type=Site)
        if site_file is None and not Path("site.toml").exists():
            raise BorewiseError(
                f"{self.folder} has no site yet. Draft one with `borewise init LOG --out "
                "site.toml`, then give it with --site."
            )
        from storage.site_file import load_site  # Brings the log readers, which are slow to load.

        return load_site(site_file or Path("site.toml"))

    def remember(self, site: Site) -> None:
        """Keep the site for commands run without --site. Other site files' machines stay."""
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / "site.json"
        with FileLock(self.folder / "site.lock"):
            before = self.site() if path.exists() else None
            if before:
                site = msgspec.structs.replace(site, machines=before.machines | site.machines)
            if site != before:
                _write(path, msgspec.json.encode(site))

    def served_models(self, machine: Machine) -> dict[Task, Model]:
        owner = machine.models_from or machine.name
        served = self.registry.served(owner)
        return {task: self.registry.load(owner, task, version) for task, version in served.items()}

    def store_machine(self, machine: Machine) -> str:
        """Keep a machine's settings for good, under a version that frames can name."""
        content = msgspec.json.encode(machine)
        version = hashlib.sha256(content).hexdigest()[:16]
        if not (path := self.folder / "machines" / f"{version}.json").exists():
            _write(path, content)
        return version

    def stored_machine(self, version: str) -> Machine:
        if not version.isalnum():
            raise BorewiseError(f"{version!r} is no version of a machine's settings.")
        path = self.folder / "machines" / f"{version}.json"
        return msgspec.json.decode(_read(path), type=Machine)


def _write(path: Path, content: bytes) -> None:
    with atomic_write(path) as temporary:
        temporary.write_bytes(msgspec.json.encode(_Stored(FORMAT, msgspec.Raw(content))))


def _read(path: Path) -> msgspec.Raw:
    try:
        stored = msgspec.json.decode(path.read_bytes(), type=_Stored)
    except (OSError, msgspec.DecodeError) as error:
        raise BorewiseError(f"{path} cannot be read: {error}") from error
    if stored.format > FORMAT:
        raise BorewiseError(f"{path} has format {stored.format}. Upgrade Borewise.")
    return stored.content
