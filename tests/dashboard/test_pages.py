"""Every page in Chromium, on the demo and on real logs."""

import shutil
from contextlib import suppress

import openpyxl
import polars as pl
import pytest
from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import expect

from benchmarks.browser import choose, click, turn_to, visit
from dashboard.app import PAGES
from storage.drives import load_drive
from storage.project import Project
from storage.stops import stop_reasons
from tests.support import EXAMPLES, borewise, wait_for

pytestmark = pytest.mark.xdist_group("pages")
expect.set_options(timeout=60_000)
HOSTILE = "<img src=x onerror=alert(1)> **a** =1+1"


@pytest.fixture(scope="module")
def demo_server(demo, serving, tmp_path_factory):
    folder = shutil.copytree(demo, tmp_path_factory.mktemp("demo") / "copy")
    with serving(folder) as server:
        server.project = Project(folder)
        yield server


@pytest.fixture(scope="module")
def field_server(field_data, serving, tmp_path_factory):
    folder = tmp_path_factory.mktemp("field")
    for log, site in (
        ("yinsong/20171113.zip", "yinsong"),
        ("shield-rings/zj.csv", "shield-rings-zj"),
    ):
        borewise("run", field_data / log, "--site", EXAMPLES / f"{site}.toml", "--dir", folder)
    with serving(folder) as server:
        yield server


def tour(page, expected):
    """Each page shows its text, and no exception or problem."""
    assert expected.keys() == PAGES.keys()
    for name, text in expected.items():
        if name != "cab":
            turn_to(page, PAGES[name])
        expect(page.get_by_text(text).locator("visible=true").first).to_be_visible()
        assert not page.locator("[data-testid=stException], .notice.problem").all_inner_texts()
        yield name


def test_every_page_of_the_demo_draws_and_says_simulated(demo_server, page):
    visit(page, f"{demo_server.address}/?machine=shield")
    expected = {
        "cab": "Confidence",
        "axis": "Within tolerance (%)",
        "ground": "Predicted class",
        "cycles": "Thrust (kN)",
        "progress": "Utilization (%)",
        "reports": "Download Excel",
        "health": "v0001",
    }
    for _ in tour(page, expected):
        expect(page.locator(".simulated")).to_have_text("simulated")
        expect(page.get_by_role("combobox", name="Machine")).to_have_value("shield")
        assert page.url.endswith("machine=shield")


def test_every_page_of_the_yinsong_log(field_server, page):
    visit(page, f"{field_server.address}/?machine=yinsong")
    expected = {
        "cab": "2017-11-13",
        "axis": "Horizontal deviation",
        "ground": "Specific energy",
        "cycles": "Time (UTC+08:00)",
        "progress": "No reason given",
        "reports": "Shift report: 2017-11-12 Night",
        "health": "No model yet",
    }
    for name in tour(page, expected):
        expect(page.locator(".simulated")).to_have_count(0)
        if name == "cycles":
            # On the site's clock, whatever the viewer's: the log ends at 03:25:51.
            shown = page.locator(".js-plotly-plot").evaluate("plot => plot.data.at(-1).x.at(-1)")
            assert shown.startswith("2017-11-13 03:25:")
            # Zoomed in, the trace is read again, down to a point each second.
            zoom = {"xaxis.range": ["2017-11-13 00:20:00", "2017-11-13 00:21:00"]}
            page.evaluate(
                "zoom => void Plotly.relayout(document.querySelector('.chart'), zoom)", zoom
            )
            page.wait_for_function("document.querySelector('.chart').data.at(-1).x.length <= 62")


def test_every_page_of_a_drive_with_rings_and_no_times(field_server, page):
    visit(page, f"{field_server.address}/?machine=zj")
    expected = {
        "cab": "Chainage (derived)",
        "axis": "Chainage (m, derived)",
        "ground": "No class has been predicted here",
        "cycles": "Torque (kN·m)",
        "progress": "have no times",
        "reports": "Ring report: 1 – 3089",
        "health": "No model yet",
    }
    for name in tour(page, expected):
        if name == "axis":
            choose(page, "Past moment")
            page.get_by_role("slider").press("Home")
            expect(page.locator("#chainage")).to_have_text("0.00 m")


@pytest.mark.parametrize(
    ("width", "height", "language"), [(1366, 768, "English"), (1920, 1080, "中文")]
)
def test_the_cab_fits_the_screen_in_large_type(demo_server, page, width, height, language):
    page.set_viewport_size({"width": width, "height": height})
    visit(page, f"{demo_server.address}/?machine=shield&language={language}")
    expect(page.locator(".ground h2")).to_contain_text(
        {"English": "Ground", "中文": "围岩"}[language]
    )
    overflow = "part => part.scrollHeight - part.clientHeight"
    assert page.get_by_test_id("stMain").evaluate(overflow) == 0
    for part in ("position", "steering", "ground", "loads"):
        assert page.locator(f"#screen .{part}").evaluate(overflow) <= 1, part
    size = "part => parseFloat(getComputedStyle(part).fontSize)"
    assert page.locator(".deviation b").first.evaluate(size) > height / 12
    assert page.locator("#screen h2").first.evaluate(size) > height / 40


def test_the_axis_exports_draws_in_space_and_shows_the_past(demo_server, page):
    project = demo_server.project
    track = project.archive.query("SELECT * FROM track ORDER BY time", machine="gripper")
    visit(page, f"{demo_server.address}/axis")
    choose(page, "Whole drive")
    with page.expect_download() as download:
        page.get_by_text("As built (CSV)").click()
    built = pl.read_csv(download.value.path())
    assert built["chainage_m"].max() == pytest.approx(track["chainage_m"].max(), abs=0.5)
    off_m = (
        (built["easting"] - built["design_easting"]) ** 2
        + (built["northing"] - built["design_northing"]) ** 2
    ) ** 0.5
    assert (1000 * off_m - built["horizontal_mm"].abs()).abs().max() < 0.3

    choose(page, "3D")
    expect(page.get_by_text("3D (offsets ×")).to_be_visible()
    choose(page, "Past moment")
    page.get_by_role("slider").press("Home")
    expect(page.locator("#chainage")).to_have_text(f"{track['chainage_m'][0]:,.2f} m")
    expect(page.locator(".banner")).to_contain_text("PAST MOMENT Worked out from the log afterward")


def pick(page, label, option):
    box, wanted = (
        page.get_by_role("combobox", name=label),
        page.get_by_role("option", name=option, exact=True),
    )

    def picked():
        box.click()
        with suppress(PlaywrightTimeout):  # Scrolling to the box can close its list again.
            wanted.click(timeout=3000)
        return box.input_value() == option

    wait_for(picked, f"{option} in {label}")


def test_mapping_from_the_form_and_a_sheet_reaches_training(demo_server, page, tmp_path):
    visit(page, f"{demo_server.address}/ground")
    page.get_by_label("From chainage (m)").fill("K1+010")
    page.get_by_label("To chainage (m)").fill("1020")
    pick(page, "Class", "I")
    page.get_by_label("Note").fill(HOSTILE)
    choose(page, "Save mapping")
    expect(page.locator(".notice.done")).to_contain_text("corrected: 1.")

    for name, outcome, text in ((HOSTILE, "problem", "<img src=x"), ("I", "done", "corrected: 1.")):
        (sheet := tmp_path / f"{outcome}.csv").write_text(f"from;to;class\n1030;1040,5;{name}\n")
        with page.expect_response(lambda response: "upload_file" in response.url):
            page.locator("input[type=file]").set_input_files(sheet)
        click(page, page.get_by_role("button", name="Save sheet"))
        expect(page.locator(f".notice.{outcome}")).to_contain_text(text)
        expect(page.get_by_test_id("stFileUploader")).not_to_contain_text(sheet.name)

    drive = load_drive(demo_server.project, demo_server.project.site().machine("gripper"))
    first_class = drive.ticks.chainage_m[drive.mapping.classes(drive.ticks, 1) == 1]
    assert (first_class.min(), first_class.max()) == pytest.approx((1010, 1040.5), abs=0.1)


def test_a_stop_reason_reaches_the_downloaded_reports(demo_server, page, tmp_path):
    visit(page, f"{demo_server.address}/progress")
    pick(page, "Reason", "Cutter change")
    page.get_by_label("Note").fill(HOSTILE)
    choose(page, "Save reason")
    expect(page.locator(".chart").get_by_text("Cutter change")).to_be_visible()
    (entered,) = stop_reasons(demo_server.project, "gripper")

    turn_to(page, "Reports")
    choose(page, "Day report")
    for label, name in (("Download Excel", "day.xlsx"), ("Download printable page", "day.html")):
        with page.expect_download() as download:
            page.get_by_text(label).click()
        download.value.save_as(tmp_path / name)
    book = openpyxl.load_workbook(tmp_path / "day.xlsx")
    assert ("Data", "simulated") in book["Summary"].iter_rows(values_only=True)
    assert ("Cutter change", HOSTILE) in [
        row[3:] for row in book["Stops"].iter_rows(values_only=True)
    ]
    page.goto((tmp_path / "day.html").as_uri())
    expect(page.locator(".plot.js-plotly-plot")).to_have_count(3)
    expect(page.get_by_role("cell", name=entered.note)).to_be_visible()
