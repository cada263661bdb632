"""What one viewer is looking at, and reads from the archive that all viewers share."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

import msgspec
import streamlit as st

from storage.archive import Archive
from storage.health import MachineHealth, machine_health
from storage.project import Project
from storage.reports.periods import local
from tunneling.labels.language import Language
from tunneling.site import Machine, Site

_Result = TypeVar("_Result")
_Arguments = ParamSpec("_Arguments")


@dataclass(frozen=True)
class View:
    project: Project
    site: Site
    machine: Machine
    say: Language

    def read(
        self,
        tables: str,
        reader: Callable[Concatenate[Archive, Machine, _Arguments], _Result],
        *arguments: _Arguments.args,
        **named: _Arguments.kwargs,
    ) -> _Result:
        """The reader's result, kept until one of those tables or the machine's settings change."""
        archive, machine = self.project.archive, self.machine
        revisions = [archive.revision(table) for table in tables.split()]
        settings = hash(msgspec.json.encode(machine))
        key = repr((archive.folder, settings, reader, arguments, named, revisions))
        return cast(_Result, _kept(key, lambda: reader(archive, machine, *arguments, **named)))

    def healths(self) -> list[MachineHealth]:
        has_run = (self.project.folder / "site.json").exists()
        known = {each.name: each for each in machine_health(self.project)} if has_run else {}
        return [
            known.get(name) or MachineHealth(name, "no data", "No row has arrived yet.")
            for name in self.site.machines
        ]

    def health(self) -> MachineHealth:
        return next(each for each in self.healths() if each.name == self.machine.name)

    def clock(self, time_ms: int, form: str = "%Y-%m-%d %H:%M:%S") -> str:
        return local(self.site, time_ms).strftime(form)

    def key(self, widget: str) -> str:
        """For a choice that must not carry over to another machine."""
        return f"{widget}-{self.machine.name.encode().hex()}"


@st.cache_resource(max_entries=48, show_spinner=False)
def _kept(key: Hashable, _compute: Callable[[], Any]) -> Any:
    return _compute()
