"""The simulator's drives as rows in memory, and as the files that a site would have."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec
import polars as pl
import tomli_w

from storage.convert import convert
from storage.drives import Drive, drive_of_rows
from storage.landxml_writing import landxml_of
from storage.progress import progress_bar
from storage.site_file import FORMAT
from tunneling.errors import BorewiseError
from tunneling.mapping import Basis, Entry, Mapping
from tunneling.rows import Rows
from tunneling.simulator.logs import Chunk, MappedFace, Simulation
from tunneling.simulator.scenario import TIME_TAG, Scenario, site_of
from tunneling.site import Machine, Site

_CHUNK_ROWS = 50_000


def simulated_rows(scenario: Scenario, count: int) -> Rows:
    simulation = Simulation(scenario)
    return convert(simulation.machine, simulation.rows(count).raw).rows


def simulated_drive(scenario: Scenario, meters: float) -> Drive:
    """A manual drive, with the mapping that had been revealed by its end."""
    simulation = Simulation(scenario)
    faces: list[MappedFace] = []

    def blocks() -> Iterator[Rows]:
        for chunk in simulation.bore(meters):
            faces.extend(chunk.mapping)
            yield convert(simulation.machine, chunk.raw).rows

    ticks = drive_of_rows(simulation.machine, blocks()).ticks
    return Drive(simulation.machine, ticks, Mapping.of(mapping_entries(faces)))


def mapping_entries(faces: Iterable[MappedFace]) -> list[Entry]:
    """One entry for each run of a class."""
    runs = [list(run) for _, run in groupby(faces, lambda face: face.gec)]
    return [Entry(Basis.CHAINAGE, min(run).start_m, max(run).end_m, run[0].gec) for run in runs]


def log_frame(chunk: Chunk) -> pl.DataFrame:
    """The rows as a logger writes them, with times in milliseconds since 1970."""
    columns = dict(zip(chunk.raw.tags, chunk.raw.numbers, strict=True))
    return pl.DataFrame({**columns, TIME_TAG: chunk.time_ms})


def write_simulated(folder: Path, scenarios: Sequence[Scenario], hours: float) -> None:
    """A site file, and for each machine its axis, its mapping sheet and a log a day."""
    if folder.exists() and any(folder.iterdir()):
        raise BorewiseError(f"{folder} is not empty. Choose a new folder.")
    write_site(folder, site_of(scenarios))
    counts = [max(round(hours * 3600 / scenario.period_s), 1) for scenario in scenarios]
    with progress_bar("Simulating", sum(counts)) as bar:
        for scenario, count in zip(scenarios, counts, strict=True):
            simulation = Simulation(scenario)
            faces: list[MappedFace] = []
            for done in range(0, count, _CHUNK_ROWS):
                chunk = simulation.rows(min(_CHUNK_ROWS, count - done))
                faces += chunk.mapping
                _append_log(folder / simulation.machine.name, log_frame(chunk))
                bar.update(len(chunk.raw))
            _write_mapping(folder, simulation.machine, mapping_entries(faces))


def write_site(folder: Path, site: Site) -> Path:
    """Write ``site.toml``, and the axis files that it names."""
    folder.mkdir(parents=True, exist_ok=True)
    machines = {}
    for name, machine in site.machines.items():
        table = machines[name] = _settings(machine)
        del table["name"]
        table["time"] = TIME_TAG
        table["channels"] = {channel: each.column for channel, each in machine.channels.items()}
        if "axis" in table:
            table["axis"] = f"{name}-axis.xml"
            (folder / table["axis"]).write_bytes(landxml_of(machine.axis, name))
    path = folder / "site.toml"
    table = {"format": FORMAT, **_settings(site), "machines": machines}
    path.write_text(tomli_w.dumps(table), encoding="utf-8")
    return path


def _settings(struct: msgspec.Struct) -> dict[str, Any]:
    """The fields that differ from their defaults."""
    return {
        field.name: _settings(value) if isinstance(value, msgspec.Struct) else value
        for field in msgspec.structs.fields(struct)
        if (value := getattr(struct, field.name)) != field.default
    }


def _append_log(folder: Path, frame: pl.DataFrame) -> None:
    folder.mkdir(exist_ok=True)
    day = pl.from_epoch(TIME_TAG, time_unit="ms").dt.date()
    for (date,), rows in frame.group_by(day.alias("day"), maintain_order=True):
        with (folder / f"{date}.csv").open("ab") as file:
            rows.select(frame.columns).write_csv(file, include_header=file.tell() == 0)


def _write_mapping(folder: Path, machine: Machine, entries: list[Entry]) -> None:
    pl.DataFrame(
        [(entry.start, entry.end, machine.ground.classes[entry.gec - 1]) for entry in entries],
        schema=["from_chainage_m", "to_chainage_m", "class"],
        orient="row",
    ).write_csv(folder / f"{machine.name}-mapping.csv")
