import numpy as np
import pytest

from storage.drafting.draft import draft_site
from storage.site_file import load_site
from tests.log_files import log, write
from tests.support import EXAMPLES, borewise
from tunneling.site import FileSettings, Source


def _draft(path):
    return draft_site([path], "tbm", None, FileSettings())


def _log(folder, columns, **options):
    """Boring, with each column near the given size."""
    noise = np.random.default_rng(0).uniform(0.95, 1.05, (40, len(columns)))
    values = (noise * list(columns.values())).round(4).tolist()
    rows = [[row[0], *cells] for row, cells in zip(log(**options), values, strict=True)]
    return write(folder / "log.csv", rows, ["Timestamp", *columns])


@pytest.mark.parametrize(
    "names",
    [
        ("[22]推进总推力(KN)", "刀盘转矩（MN.M）", "刀盘旋转速度", "掘进速度(mm/min)"),
        ("Thrust.Force", "CH.Torque", "CH.Spd", "Thrust.Spd"),
        ("Total thrust [kN]", "Cutterhead torque / MNm", "Cutterhead RPM", "Advance rate"),
        ("Vorschubkraft", "Bohrkopfdrehmoment", "Bohrkopfdrehzahl", "Vorschubgeschwindigkeit"),
        ("thrust_kn", "torque_mnm", "rpm", "speed_mm_min"),
    ],
)
def test_names_and_units_in_each_language(tmp_path, names):
    decoys = {"推进速度设定值": 55, "Thrust pump pressure": 210, "主驱动1#电机扭矩": 900}
    draft = _draft(_log(tmp_path, decoys | dict(zip(names, (15_000, 2.5, 6, 60), strict=True))))
    assert draft.machine.channels == {
        "thrust_kn": Source(column=names[0]),
        "torque_knm": Source(column=names[1], unit="MN·m"),
        "rpm": Source(column=names[2]),
        "speed_mm_min": Source(column=names[3]),
    }
    assert not draft.to_fill
    assert any(line.startswith("time_zone") for line in draft.assumptions)


DRIVE = {"总推力": 15_000, "刀盘扭矩": 2_500, "推进速度": 40}


def test_a_name_that_fits_with_a_size_that_does_not(tmp_path):
    draft = _draft(_log(tmp_path, DRIVE | {"刀盘转速": 706, "刀盘速度": 3}))
    assert draft.machine.channels["rpm"].column == "刀盘速度"
    assert "Not 刀盘转速" in draft.text


@pytest.mark.parametrize(
    ("groups", "angles"),
    [
        (
            {
                f"Thrust - {side} sector pressure": 100
                for side in ("Left", "Top", "Right", "Bottom")
            },
            (270, 0, 90, 180),
        ),
        (
            {f"{at}组油缸推进压力(bar)": 100 for at in ("右A", "下B", "左C", "上D")},
            (90, 180, 270, 0),
        ),
        (
            {"A组推进压力": 100, "B组推进压力": 160, "C组推进压力": 100, "D组推进压力": 60},
            (90, 180, 270, 0),
        ),
        (
            {f"Group {n} pressure": 200 if n == 4 else 90 for n in range(1, 7)},
            (0, 60, 120, 180, 240, 300),
        ),
    ],
)
def test_thrust_groups_and_their_angles(tmp_path, groups, angles):
    strokes = {"A组推进位移": 900, "C组推进位移": 950, "A组注浆压力": 3}
    machine = _draft(_log(tmp_path, DRIVE | groups | strokes)).machine
    assert machine.kind == "shield"
    assert machine.group_angles_deg == angles
    assert [machine.channels[name].column for name in machine.groups] == list(groups)
    assert machine.channels["stroke_mm"].column == ("A组推进位移", "C组推进位移")


def test_numeric_tags_leave_a_list_to_fill_in(tmp_path):
    draft = _draft(_log(tmp_path, {"100005": 30_000, "100004": 2.1}))
    assert {"thrust_kn", "torque_knm", "rpm", "kind"} <= {x.split(":")[0] for x in draft.to_fill}
    assert '"100005": ' in draft.text


def test_dates_that_need_an_order_are_left_to_the_user(tmp_path):
    draft = _draft(_log(tmp_path, DRIVE, spelled="01/02/%Y %H:%M:%S"))
    assert "date_order" in draft.to_fill[0]


def test_names_stay_text_in_the_draft(tmp_path):
    path = _log(tmp_path, DRIVE | {"刀盘转速\x7f\\": 706, "刀盘速度'": 3})
    machine = draft_site([path], 'a"]\\ 1', None, FileSettings()).machine
    assert (machine.name, machine.channels["rpm"].column) == ('a"]\\ 1', "刀盘速度'")


@pytest.mark.parametrize(
    ("site", "path"),
    [
        ("yinsong", "yinsong/20171113.zip"),
        ("yinsong-cycles", "yinsong/cycles.csv"),
        ("gripper-30s", "gripper-30s"),
        ("epb-rings", "epb-rings/ReportA.csv"),
    ],
)
def test_drafts_of_field_data_agree_with_the_examples(field_data, site, path):
    draft, example = _draft(field_data / path), load_site(EXAMPLES / f"{site}.toml").machine()
    assert not draft.to_fill
    for key in ("kind", "row_is", "time", "direction", "channels"):
        assert getattr(draft.machine, key) == getattr(example, key)


def test_the_command_writes_a_draft_and_replaces_nothing_unasked(tmp_path):
    path, out = _log(tmp_path, DRIVE), tmp_path / "site.toml"
    assert "总推力" in borewise("init", path, "--out", out, "--time-zone", "UTC+2").stdout
    assert load_site(out).time_zone == "Etc/GMT-2"
    out.write_text("mine")
    assert "--force" in borewise("init", path, "--out", out, fails=True).stderr
    assert "log itself" in borewise("init", path, "--out", path, "--force", fails=True).stderr
    assert out.read_text() == "mine"
