import numpy as np
import pytest
from msgspec.structs import replace

from storage.convert import convert
from storage.logs.reading import read_logs
from storage.mapping_sheet import read_mapping
from storage.simulated_logs import simulated_drive, simulated_rows
from storage.site_file import load_site
from tests.support import borewise
from tunneling.rows import join_rows
from tunneling.simulator.logs import Simulation
from tunneling.simulator.scenario import Scenario


def test_the_written_site_reads_back_as_the_same_drive(tmp_path):
    command = ["simulate", "--out", tmp_path, "--days", 3, "--period", 30, "--boring-share", 0.7]
    borewise(*command)
    site = load_site(tmp_path / "site.toml")
    assert site.simulated
    assert list(site.machines) == ["gripper", "shield"]
    for kind, machine in site.machines.items():
        scenario = Scenario(kind, period_s=30, boring_share=0.7)
        true = scenario.machine()
        assert replace(machine, axis=true.axis) == true
        np.testing.assert_allclose(machine.axis.stations(50), true.axis.stations(50), 0, 1e-4)
        assert len(list((tmp_path / kind).glob("*.csv"))) == 3
        rows = join_rows(
            [convert(machine, raw).rows for raw in read_logs(tmp_path / kind, machine)]
        )
        assert np.array_equal(rows.id, simulated_rows(scenario, 3 * 2880).id)
        assert not np.isnan(rows.values).any()
        assert read_mapping(tmp_path / f"{kind}-mapping.csv", machine)[0].start == 1000
    assert "not empty" in borewise(*command, fails=True).stderr


@pytest.mark.parametrize("direction", [1, -1])
def test_a_simulated_drive_carries_its_true_classes(direction):
    scenario = Scenario(period_s=10, boring_share=0.8, run_m=8, direction=direction)
    drive = simulated_drive(scenario, 80)
    (chunk,) = Simulation(scenario).bore(80)
    true = chunk.gec[chunk.time_ms.searchsorted(drive.ticks.time_ms)]
    mapped = drive.mapping.classes(drive.ticks, direction)
    assert 0.5 < (mapped > 0).mean() < 0.75
    assert len(set(mapped)) > 2
    assert (mapped == true)[mapped > 0].mean() > 0.97
