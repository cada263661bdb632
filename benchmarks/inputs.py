"""Simulated logs, trained models and archives, each made once for all the benchmarks of a run."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec import structs

from benchmarks.peers.tags import CHANNELS, TAGS, TIME
from storage.convert import convert
from storage.drives import Drive, drive_of_rows
from storage.mapping_store import add_mapping
from storage.progress import progress_bar
from storage.project import Project
from storage.registry import Trial
from storage.simulated_logs import log_frame, mapping_entries, write_site
from streams.backfill import Backfill
from tunneling.mapping import Mapping
from tunneling.model import Model, Task
from tunneling.rows import RawRows, Rows
from tunneling.simulator.logs import Chunk, MappedFace, Simulation
from tunneling.simulator.scenario import Scenario
from tunneling.site import Site, Source

MACHINE = "gripper"
DAY_ROWS = 86_400


class Size(NamedTuple):
    small: bool
    repeats: int
    training_m: int
    backlog_rows: int
    fleet: int
    fleets: tuple[int, ...]
    watch_s: int
    backfill_rows: int
    week_days: int
    year_days: int


FULL = Size(False, 3, 800, 500_000, 200, (500, 1_000, 2_000, 4_000), 40, 10_000_000, 7, 365)
SMALL = Size(True, 1, 150, 50_000, 20, (50,), 12, 400_000, 3, 10)


class Inputs:
    """One gripper TBM with 30 channels under a PLC's short tags: about 430 bytes a JSON row."""

    def __init__(self, folder: Path, seed: int, size: Size) -> None:
        self.folder, self.seed, self.size = folder, seed, size
        self._scenario = Scenario(seed=seed, boring_share=0.6, run_m=10 if size.small else 40)
        machine = self._scenario.machine()
        channels = {name: Source(column=TAGS[name]) for name in machine.channels}
        self.machine = structs.replace(machine, channels=channels)
        self.site = Site(name="Benchmark", machines={MACHINE: self.machine}, simulated=True)

    def chunks(
        self, rows: int, drive: int, step: int = DAY_ROWS, **changes: float
    ) -> Iterator[Chunk]:
        """A drive of its own for each number. Drive 0 follows the machine's axis."""
        simulation = Simulation(replace(self._scenario, seed=self.seed + drive, **changes))  # type: ignore[arg-type]
        for done in range(0, rows, step):
            chunk = simulation.rows(min(step, rows - done))
            yield replace(chunk, raw=short_tagged(chunk.raw))

    def once(self, name: str, make: Callable[[Path], object]) -> Path:
        """The folder of that name, filled by the function unless that has been done."""
        folder, done = self.folder / name, self.folder / f"{name}.done"
        if not done.exists():
            make(self.scratch(name))
            done.touch()
        return folder

    def scratch(self, name: str) -> Path:
        """An empty folder."""
        shutil.rmtree(folder := self.folder / name, ignore_errors=True)
        folder.mkdir(parents=True)
        return folder

    def site_file(self) -> Path:
        return self.once("site", lambda folder: write_site(folder, self.site)) / "site.toml"

    def logs(self, rows: int) -> Path:
        """A CSV file a day."""

        def write(folder: Path) -> None:
            with progress_bar("Writing logs", rows) as bar:
                for day, chunk in enumerate(self.chunks(rows, 0)):
                    log_frame(chunk).write_csv(folder / f"day-{day:03}.csv")
                    bar.update(len(chunk.raw))

        return self.once(f"logs-{rows}", write)

    def serve_models(self, folder: Path) -> Project:
        """The project in that folder, with the trained models and no others."""
        shutil.rmtree(folder / "models", ignore_errors=True)
        shutil.copytree(self.once("trained", self._train) / "models", folder / "models")
        return Project(folder)

    def peer_models(self) -> Path:
        return self.once("peer", self._train_peer)

    def fleet(self, folder: Path, count: int, prefix: str) -> Project:
        """A project of machines that all use the first one's models."""
        axis = self.machine.axis
        first_km = structs.replace(axis, elements=axis.elements[:13], slopes=axis.slopes[:5])
        twin = structs.replace(self.machine, axis=first_km, models_from=MACHINE)
        machines = {name: structs.replace(twin, name=name) for name in fleet_names(count)}
        project = self.serve_models(folder)
        project.remember(structs.replace(self.site, machines=machines, topic_prefix=prefix))
        return project

    def archive(self, days: int) -> Path:
        """A project with that many days of 1 Hz rows, their advice and their mapping."""

        def fill(folder: Path) -> None:
            project, faces = self.serve_models(folder), list[MappedFace]()
            project.remember(self.site)

            def blocks() -> Iterator[Rows]:
                with progress_bar("Filling the archive", days * DAY_ROWS) as bar:
                    for chunk in self.chunks(days * DAY_ROWS, 0, boring_share=0.4):
                        faces.extend(chunk.mapping)
                        yield convert(self.machine, chunk.raw).rows
                        bar.update(len(chunk.raw))
                add_mapping(project.archive, self.machine, mapping_entries(faces))

            Backfill(project, self.machine).add(blocks(), live=False)

        return self.once(f"archive-{days}", fill)

    def _lesson(self) -> list[Chunk]:
        """The first drive at a row every 5 s, dated before every log that is advised on."""
        start_ms = self._scenario.start_ms - 60 * DAY_ROWS * 1000
        rows = self.size.training_m * 420
        return list(self.chunks(rows, 0, period_s=5, boring_share=0.8, start_ms=start_ms))

    def _train(self, folder: Path) -> None:
        from batch.gec import training as gec
        from batch.intervals import training as intervals
        from batch.steering import training as policy

        chunks = self._lesson()
        mapping = Mapping.of(mapping_entries(face for chunk in chunks for face in chunk.mapping))
        blocks = (convert(self.machine, chunk.raw).rows for chunk in chunks)
        drive = drive_of_rows(self.machine, blocks, mapping)
        fits: dict[Task, Callable[[Drive, int, bool], Model]]
        fits = {"gec": gec.fit, "intervals": intervals.fit, "policy": policy.fit}
        for task, fit in fits.items():
            model = fit(drive, self.seed, self.size.small)
            trial = Trial(promoted=True, reason="Trained for the benchmarks.")
            Project(folder).registry.add(MACHINE, task, model, trial)

    def model_sizes(self) -> dict[str, dict[str, list[int]]]:
        """By task and part: an ensemble's number of trees, or a network's widths."""
        models = Project(self.once("trained", self._train)).served_models(self.machine)
        return {
            task: {
                name: [len(array)] if name.endswith(".roots") else array[:, 1].tolist()
                for name, array in model.arrays.items()
                if name.endswith((".roots", ".layers"))
            }
            for task, model in models.items()
        }

    def _train_peer(self, folder: Path) -> None:
        from benchmarks.peers.training import train

        frames = [log_frame(chunk).with_columns(gec=chunk.gec) for chunk in self._lesson()]
        train(pl.concat(frames).to_pandas(), self.model_sizes(), folder, self.seed)


def short_tagged(raw: RawRows) -> RawRows:
    """A simulated gripper TBM's rows as the benchmarks' machine logs them."""
    known = {tag: TAGS[name] for name, tag in Scenario().rig().tags.items()}
    spare = iter(CHANNELS[len(TAGS) :])
    tags = (TIME, *(known.get(tag) or next(spare) for tag in raw.tags[1:]), *spare)
    # The simulator has 28 channels. The other two are like oil temperatures.
    more = np.random.default_rng(int(raw.numbers[0, 0])).normal(45, 2, (2, len(raw))).round(2)
    return RawRows(tags, np.vstack([raw.numbers, more]))


def fleet_names(count: int) -> list[str]:
    return [f"tbm{number}" for number in range(count)]


def json_rows(frame: pl.DataFrame) -> list[bytes]:
    return frame.write_ndjson().encode().splitlines()
