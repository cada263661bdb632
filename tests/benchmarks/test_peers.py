"""The peers must do the same job as Borewise, or the ratios mean nothing."""

import sys

import numpy as np
import pytest

from benchmarks.inputs import SMALL, Inputs
from benchmarks.peers.cutting import BlockCutter, RowCutter
from benchmarks.peers.tags import CHANNELS
from benchmarks.processes import run
from storage.convert import convert
from storage.simulated_logs import log_frame
from tunneling.cycles.tracker import Tracker


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_peers_cut_the_same_ticks_and_cycles_as_borewise(tmp_path, seed):
    inputs = Inputs(tmp_path, seed, SMALL)
    (chunk,) = inputs.chunks(80_000, 0)
    ticks, cycles = Tracker(inputs.machine).feed(convert(inputs.machine, chunk.raw).rows)
    assert len(cycles["advance_mm"]) > 10
    time_ms, values = chunk.time_ms, log_frame(chunk).select(CHANNELS).to_numpy()
    blocks, rows = BlockCutter(), RowCutter()
    for parts in (
        [
            blocks.feed(time_ms[at : at + 777], values[at : at + 777])
            for at in range(0, 80_000, 777)
        ],
        [rows.feed(*row) for row in zip(time_ms.tolist(), values.tolist(), strict=True)],
    ):
        found = [part for part, _ in parts if part]
        assert np.array_equal(np.concatenate([part.time_ms for part in found]), ticks.time_ms)
        assert np.array_equal(np.concatenate([part.boring for part in found]), ticks.boring)
        advances = [cycle["advance_mm"] for _, closed in parts for cycle in closed]
        assert advances == pytest.approx(cycles["advance_mm"], rel=0.02)


def test_a_command_is_charged_for_its_memory_and_a_failure_shows_its_output():
    holds = "import time; held = b'x' * 200_000_000; time.sleep(1)"
    assert 200 < run([sys.executable, "-c", holds]).peak_mb < 300
    with pytest.raises(RuntimeError, match="status 1:\nno broker"):
        run([sys.executable, "-c", "raise SystemExit('no broker')"])
