"""What a process costs."""

import resource
import shlex
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple, Self

import psutil

ROOT = Path(__file__).resolve().parent.parent
_POLL_S = 0.02


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float


def medians(costs: Iterable[Cost]) -> Cost:
    return Cost(*(median(values) for values in zip(*costs, strict=True)))


def ratio(peer: Cost, ours: Cost) -> float:
    """The smaller of the leads in wall time and in CPU time."""
    return min(peer.wall_s / ours.wall_s, peer.cpu_s / ours.cpu_s)


def python(*arguments: object) -> list[str]:
    return [sys.executable, *map(str, arguments)]


def borewise(*arguments: object) -> list[str]:
    return python("-m", "borewise", *arguments)


class Processes:
    """Commands that run side by side until the block ends. Figures include their children."""

    def __init__(self, *commands: list[str]) -> None:
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self.started = time.monotonic()
        self._running = [
            psutil.Popen(command, cwd=ROOT, stdout=self._output, stderr=self._output)
            for command in commands
        ]
        self._family: list[psutil.Process] = list(self._running)
        self._counted_at = self.started
        self.peak_mb = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._running:
            if process.poll() is None:
                process.kill()
            process.wait()
        self._output.close()

    def cpu_s(self) -> float:
        return sum(sum(process.cpu_times()[:4]) for process in self._family if process.is_running())

    def ended(self) -> bool:
        """Also notes the memory in use, and raises if a command has failed."""
        with suppress(psutil.NoSuchProcess):
            if time.monotonic() - self._counted_at > 1:
                self._counted_at = time.monotonic()
                children = [each for one in self._running for each in one.children(recursive=True)]
                self._family = [*self._running, *children]
            self.peak_mb = max(self.peak_mb, sum(p.memory_info().rss for p in self._family) / 1e6)
        for process in self._running:
            if process.poll():
                raise self.failure(f"ended with status {process.returncode}")
        return all(process.returncode == 0 for process in self._running)

    def wait_for(self, condition: Callable[[], object], what: str, patience_s: float = 600) -> None:
        deadline = time.monotonic() + patience_s
        while not condition():
            if self.ended() or time.monotonic() > deadline:
                raise self.failure(f"did not get to {what}")
            time.sleep(2 * _POLL_S)

    def failure(self, what: str) -> RuntimeError:
        self._output.seek(0)
        output = self._output.read().decode(errors="replace")[-3000:]
        return RuntimeError(f"{shlex.join(self._running[0].args)} {what}:\n{output}")


def run(command: list[str]) -> Cost:
    """From launch to exit."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with Processes(command) as processes:
        while not processes.ended():
            time.sleep(_POLL_S if time.monotonic() - processes.started > 2 else _POLL_S / 5)
        wall_s = time.monotonic() - processes.started
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Cost(wall_s, sum(after[:2]) - sum(before[:2]), processes.peak_mb)
