"""A project that starts empty, fills, and then loses its feed, its worker and its dashboard."""

import time

import pytest
from playwright.sync_api import expect

from benchmarks.browser import turn_to, visit
from dashboard.app import PAGES
from dashboard.cab.moment import read_moment
from dashboard.cab.screen import live_screen
from dashboard.view import View
from storage.convert import convert
from storage.health import Heartbeat, MachineHealth, Pulse, beating
from storage.project import Project
from streams.backfill import Backfill
from tunneling.labels.language import Language
from tunneling.simulator.logs import Simulation
from tunneling.simulator.scenario import Scenario, site_of

expect.set_options(timeout=60_000)
NAME = "<img src=x onerror=alert(1)>/' OR 1=1 -- **a**"


def test_from_an_empty_project_to_a_frozen_screen(serving, page, tmp_path):
    scenario = Scenario(name=NAME, period_s=2, boring_share=0.85)
    project, simulation = Project(tmp_path / "project"), Simulation(scenario)
    state, clock = page.locator("#screen .state"), page.locator("#clock")

    def bore_until(phase):
        """Two minutes at a time, until they all lie in that phase."""
        while True:
            chunk = simulation.rows(60)
            rows = convert(simulation.machine, chunk.raw).rows
            Backfill(project, simulation.machine).add([rows], live=True)
            if (chunk.phase == phase).all():
                return time.strftime("%H:%M:%S", time.gmtime(chunk.time_ms[-1] / 1000))

    with serving(project.folder) as server:
        visit(page, server.address)
        for title in [*PAGES.values()][::-1]:
            turn_to(page, title)
            expect(page.get_by_text("borewise init LOG")).to_be_visible()
        assert not project.folder.exists()

        project.remember(site_of([scenario]))
        expect(page.get_by_text("No rows of this machine have arrived yet")).to_be_visible()
        with beating(project):
            for _ in range(2):
                expect(clock).to_have_text(bore_until(phase=2))
            expect(state).to_contain_text("boring")
            expect(page.locator(".name b")).to_have_text(NAME)
            expect(page.locator(".steering")).to_contain_text("No model yet")
            expect(page.locator(".banner")).to_have_count(0)

            turn_to(page, "Axis")
            plot = page.locator(".st-key-deviations .js-plotly-plot")
            seen = "plot => [plot._fullLayout.xaxis.range, Math.max(...plot.data[0].x)]"
            whole, _ = plot.evaluate(seen)
            area = plot.locator(".nsewdrag").first
            area.drag_to(
                area,
                source_position={"x": 200, "y": 40},
                target_position={"x": 500, "y": 40},
                force=True,
                steps=4,
            )
            zoomed, face_m = plot.evaluate(seen)
            assert whole[0] < zoomed[0] < zoomed[1] < whole[1]
            bore_until(phase=2)
            page.wait_for_function(
                f"plot => ({seen})(plot)[1] > {face_m}", arg=plot.element_handle()
            )
            assert plot.evaluate(seen)[0] == pytest.approx(zoomed, abs=1e-6)

            turn_to(page, "Cab")
            bore_until(phase=0)
            expect(state).to_contain_text("machine stopped")
            expect(page.locator(".banner")).to_have_count(0)
            expect(state).to_contain_text("feed lost")
            expect(page.locator(".banner")).to_contain_text("OLD DATA")
        Pulse(project).beat(Heartbeat(at=time.time() - 60))
        expect(state).to_contain_text("worker stuck")
        expect(page.locator("#frozen")).to_be_hidden()
    expect(page.locator("#frozen")).to_be_visible()


@pytest.fixture
def advised(demo):
    """The demo's gripper at its last moment of steering advice."""
    project = Project(demo)
    machine = project.site().machine("gripper")
    sql = "SELECT epoch_ms(max(time)) FROM policy WHERE status = 'ok'"
    moment = read_moment(project.archive, machine, project.archive.query(sql, (), "gripper").item())
    return View(project, project.site(), machine, Language()), moment


@pytest.mark.parametrize(
    ("state", "later_s", "shown"),
    [
        ("boring", 5, True),
        ("boring", 600, False),
        ("machine stopped", 5, False),
        ("feed lost", 5, False),
        ("worker stuck", 5, False),
    ],
)
def test_steering_advice_shows_only_while_it_is_current(advised, state, later_s, shown):
    view, moment = advised
    health = MachineHealth("gripper", state, "", "steady", moment.time_ms + 1000 * later_s)
    screen = live_screen(view, health, moment)
    assert ('class="orders"' in screen, "No advice" in screen) == (shown, not shown)


def test_withheld_advice_shows_its_reason_and_no_setpoint(advised):
    view, moment = advised
    moment.advice["policy"] |= {"status": "withheld", "reason": "Guidance has jumped."}
    health = MachineHealth("gripper", "boring", "", "steady", moment.time_ms)
    screen = live_screen(view, health, moment)
    assert "Advice withheld" in screen and "Guidance has jumped." in screen
    assert "Set to" not in screen and "as advised" not in screen
