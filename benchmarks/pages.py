"""How long each page takes to draw while rows arrive, and the server's memory with five viewers.

python -m benchmarks.pages PROJECT            both
python -m benchmarks.pages PROJECT MINUTES    the memory alone, for that long
"""

import json
import os
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import psutil
from playwright.sync_api import Browser, Page

from benchmarks import browser
from benchmarks.inputs import short_tagged
from dashboard import server
from dashboard.app import PAGES
from storage.convert import convert
from storage.health import beating
from storage.progress import progress_bar
from storage.project import Project
from storage.reports.series import reach
from streams.backfill import Backfill
from tests.support import free_port
from tunneling.arrays import Floats
from tunneling.simulator.logs import Simulation
from tunneling.simulator.scenario import Scenario

#: The choice on each page that reads the most.
_WIDEST = {"axis": "Whole drive", "ground": "Whole drive", "cycles": "All", "progress": "All"}
#: After its first page the server loads the other pages' libraries.
_SETTLING_S = 5
_VIEWERS = ("", "", "axis", "cycles", "progress")
#: Memory is the median of each of so many equal parts of the time watched.
_PARTS, _SAMPLES = 6, 120
#: The cab's watchdog writes its text anew with each refresh that reaches the browser.
_COUNT_REFRESHES = """(watchdog) => {
    window.refreshes = 0;
    new MutationObserver(() => window.refreshes++).observe(watchdog, { childList: true });
}"""


class _Bench(NamedTuple):
    chromium: Browser
    address: str
    server: psutil.Process

    def clocks(self) -> Floats:
        """Wall time, and the server's CPU time."""
        return np.array([time.perf_counter(), sum(self.server.cpu_times()[:2])])


def measure(folder: Path) -> dict[str, float]:
    """On a copy of a project of the simulated machine ``gripper``, which bores on meanwhile."""
    with _bench(folder) as bench:
        return _draw_times(bench) | _five_viewers(bench, 0.2)


def _draw_times(bench: _Bench) -> dict[str, float]:
    """From the click until the last chart is drawn, on each page's first visit."""
    page, figures = browser.new_page(bench.chromium), {}

    def timed(name: str, draw: Callable[[Page, str], None], what: str) -> None:
        before = bench.clocks()
        draw(page, what)
        taken = (bench.clocks() - before).round(2).tolist()
        figures[f"{name}_s"], figures[f"{name}_server_cpu_s"] = taken

    timed("first_load", browser.visit, bench.address)
    page.wait_for_timeout(_SETTLING_S * 1000)
    for name, title in [*PAGES.items()][::-1]:
        timed(name, browser.turn_to, title)
        if name in _WIDEST:
            timed(f"{name}_all", browser.choose, _WIDEST[name])
        if name == "ground":
            browser.choose(page, "Last 200 m")  # The axis page shares this choice.
    page.close()
    return figures


def _five_viewers(bench: _Bench, minutes: float) -> dict[str, float]:
    viewers = [browser.new_page(bench.chromium) for _ in _VIEWERS]
    for viewer, path in zip(viewers, _VIEWERS, strict=True):
        browser.visit(viewer, f"{bench.address}/{path}")
    cab, memory_mb = viewers[0], []
    before = bench.clocks()
    cab.locator("#frozen").evaluate(_COUNT_REFRESHES)
    with progress_bar("Watching", _SAMPLES, "samples") as bar:
        for _ in range(_SAMPLES):
            cab.wait_for_timeout(minutes * 60_000 / _SAMPLES)
            memory_mb.append(bench.server.memory_info().rss / 1e6)
            bar.update()
    wall_s, cpu_s = (bench.clocks() - before).tolist()
    parts = np.median(np.reshape(memory_mb, (_PARTS, -1)), axis=1).round().tolist()
    return {
        "cab_refreshes_a_s": round(cab.evaluate("window.refreshes") / wall_s, 2),
        "five_viewers_cores": round(cpu_s / wall_s, 2),
        **{f"memory_part_{number}_mb": part for number, part in enumerate(parts, 1)},
    }


@contextmanager
def _bench(folder: Path) -> Iterator[_Bench]:
    port = free_port()
    with (
        _live_copy(folder) as copy,
        server.start(copy, port) as process,
        browser.chromium() as chromium,
    ):
        browser.wait_until_serving(server.address(port))
        yield _Bench(chromium, server.address(port), psutil.Process(process.pid))


@contextmanager
def _live_copy(folder: Path) -> Iterator[Path]:
    def copy_file(source: str, target: str) -> None:
        # Parquet files are never edited, so links will do.
        (os.link if source.endswith(".parquet") else shutil.copy)(source, target)

    with TemporaryDirectory(dir=folder.parent) as temporary:
        project = Project(shutil.copytree(folder, Path(temporary, "live"), copy_function=copy_file))
        machine = project.site().machine("gripper")
        bored = reach(project.archive, machine)
        last_ms = project.archive.spans("samples")[machine.name].last_ms
        assert bored and last_ms, f"{folder} holds no simulated drive"
        simulation = Simulation(Scenario(start_ms=last_ms + 1000, boring_share=0.85))
        backfill, stopping = Backfill(project, machine), threading.Event()

        def bore(count: int) -> None:
            raw = simulation.rows(count).raw
            rows = convert(
                machine, raw if machine.columns[0] in raw.tags else short_tagged(raw)
            ).rows
            rows.values[rows.names.index("chainage_m")] += bored.high_m - bored.low_m
            backfill.add([rows], live=True)

        def bore_on() -> None:
            while not stopping.wait(1):
                bore(1)

        with beating(project):
            bore(900)
            feeder = threading.Thread(target=bore_on)
            feeder.start()
            try:
                yield project.folder
            finally:
                stopping.set()
                feeder.join()


if __name__ == "__main__":
    if len(sys.argv) > 2:
        with _bench(Path(sys.argv[1])) as _running:
            print(json.dumps(_five_viewers(_running, float(sys.argv[2])), indent=2))
    else:
        print(json.dumps(measure(Path(sys.argv[1])), indent=2))
