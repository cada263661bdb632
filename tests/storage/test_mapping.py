from datetime import datetime

import msgspec
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from storage.archive import Archive
from storage.mapping_sheet import read_mapping
from storage.mapping_store import (
    add_mapping,
    current_intervals,
    entries_of_records,
    history,
    load_mapping,
)
from tests.support import EXAMPLES, borewise
from tunneling.errors import BorewiseError
from tunneling.gec.classes import read_class
from tunneling.gec.settings import GroundSettings
from tunneling.mapping import Basis, Entry, Mapping
from tunneling.site import Machine

MACHINE = Machine(name="east", kind="gripper", time_zone="Asia/Shanghai")
ROCK = MACHINE.ground.classes
MARCH_1 = datetime.fromisoformat("2026-03-01T00:00+08:00").timestamp() * 1000
HOUR = 3_600_000


@pytest.fixture
def read(tmp_path):
    def read(text, machine=MACHINE, encoding="utf-8"):
        (tmp_path / "sheet.csv").write_text(text, encoding)
        return read_mapping(tmp_path / "sheet.csv", machine)

    return read


@pytest.fixture
def archive(tmp_path):
    return Archive(tmp_path / "archive")


def chainage(start, end, gec):
    return Entry(Basis.CHAINAGE, start, end, gec, ROCK[gec - 1] if gec else "unmapped")


def standing(archive):
    rows = current_intervals(archive, MACHINE)
    return rows.select("from_chainage_m", "to_chainage_m", "class_name").rows()


@pytest.mark.parametrize(
    ("text", "expected"),
    {
        "Ⅲb": (3, "IIIb"),
        "iii B": (3, "IIIb"),
        "3a": (3, "IIIa"),
        "Ⅳ偏好": (4, "IV偏好"),
        "4.0": (4, "IV"),
        "Ⅴ类": (5, "V"),
        "Class II": (2, "II"),
        "三级": (3, "III"),
        "IV2": (4, "IV2"),
        "I": (1, "I"),
    }.items(),
)
def test_classes_as_people_write_them(text, expected):
    assert read_class(text, ROCK) == expected


@pytest.mark.parametrize("text", ["III-IV", "Ⅲ～Ⅳ", "3/4", "3.5", "VI", "very poor", "45", "ill"])
def test_an_unclear_class_is_refused(text):
    with pytest.raises(BorewiseError, match=r"two classes|none of the site's"):
        read_class(text, ROCK)


def test_a_site_has_its_own_classes():
    assert read_class(" silty  CLAY", ("Gravel", "Silty clay")) == (2, "Silty clay")
    assert read_class("3b", ("II", "IIIa", "IIIb"))[0] == 3


@pytest.mark.parametrize(
    "text",
    [
        "from_chainage_m,to_chainage_m,class\n12345.6,12400,III\n12400,12410,IV\n",
        "From chainage (m)\tTo chainage (m)\tRock class\n12345.6\t12400\t3\n12400\t12410\t4\n",
        "From chainage, To chainage, Rock class\n12345.6, 12400, III\n12400, 12410, IV\n",
        "Face logs\n\nVon;Bis;Gebirgsklasse\n12345,6;12400;3\n\n12410;12400;4\n12410;12420;\n",
        "起始桩号,结束桩号,设计围岩等级,围岩等级\nK12+345.6,K12+400,Ⅴ,Ⅲ\nDK12+410,K12+400,Ⅴ,Ⅳ\n",
        "Start (km),End (km),Class,Corrected class\n12.3456,12.4,III,\n12.4,12.41,III,IV\n",
        "Chainage,Rock type,Rock class\nK12+345.6~K12+400,granite,III\n12400 - 12410,schist,IV\n",
    ],
)
def test_sheets_by_chainage(read, text):
    assert read(text) == [chainage(12345.6, 12400, 3), chainage(12400, 12410, 4)]


def test_sheets_by_ring(read):
    assert read("From (ring),To (ring),Class\n8,5,II\n") == [Entry(Basis.RING, 4, 8, 2, "II")]
    soils = msgspec.structs.replace(MACHINE, ground=GroundSettings(classes=("clay", "sand")))
    assert read("Ring,Soil,Remarks\n5-8,Sand,wet\n9,clay,\n", soils) == [
        Entry(Basis.RING, 4, 8, 2, "sand", "wet"),
        Entry(Basis.RING, 8, 9, 1, "clay"),
    ]


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        ("from_time,to_time,class\n2026-03-01 00:00,2026-03-02 00:00,II", 24),
        ("start date,end date,class\n2026-03-01,2026-03-02,II", 48),
        ("start time,start date,end date,end time,class\n00:00,2026-03-01,2026-03-01,07:00,II", 7),
    ],
)
def test_sheets_by_local_time(read, text, hours):
    assert read(text) == [Entry(Basis.TIME, MARCH_1, MARCH_1 + hours * HOUR, 2, "II")]


def test_a_workbook_with_a_title_and_dates(tmp_path):
    book = openpyxl.Workbook()
    for row in (["East drive"], [], ["起始日期", "结束日期", "围岩类别"]):
        book.active.append(row)
    book.active.append([datetime(2026, 3, 1), datetime(2026, 3, 1), 4])
    book.save(tmp_path / "sheet.xlsx")
    assert read_mapping(tmp_path / "sheet.xlsx", MACHINE) == [
        Entry(Basis.TIME, MARCH_1, MARCH_1 + 24 * HOUR, 4, "IV")
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("from,to,class\n1,2,III\n2,x,IV", "Line 3: 'x' is not a chainage"),
        ("from,to,class\n1,,III", "no end"),
        ("from,to,class\n1,2,II\n,,III", "no start"),
        ("from,to,class\n1,1,III", "starts and ends"),
        ("from,to,class,grade\n1,2,III,IV", "class and grade differ"),
        ("from_ring,to_ring,design class\n1,2,III", "no column for the class"),
        ("chainage,class\n1,III", "no column for the intervals"),
        ("from_time,to_time,class\n01/02/2026,03/02/2026,II", "day and month"),
        ("from,to,class\n", "No row"),
    ],
)
def test_a_bad_sheet_names_the_cause(read, text, cause):
    with pytest.raises(BorewiseError, match=cause):
        read(text)


def test_records_are_read_like_sheets():
    records = [
        {"from_chainage_m": "K1+020", "to_chainage_m": 1000, "class": 3},
        {"from_ring": 7, "to_ring": 7, "class": "V", "note": "fault"},
        {"from_time": MARCH_1, "to_time": "2026-03-01T01:00:00+08:00", "class": "II"},
    ]
    assert entries_of_records(MACHINE, records) == [
        chainage(1000, 1020, 3),
        Entry(Basis.RING, 6, 7, 5, "V", "fault"),
        Entry(Basis.TIME, MARCH_1, MARCH_1 + HOUR, 2, "II"),
    ]
    for bad in ({}, {"from": 1, "to": 2, "class": None}, {"from": [1], "to": {}, "class": "V"}):
        with pytest.raises(BorewiseError):
            entries_of_records(MACHINE, [bad])


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(1, 9), st.integers(0, 5)), max_size=12))
def test_each_entry_replaces_those_before_it(drawn):
    painted, resolved = {}, {}
    for start, length, gec in drawn:
        painted |= dict.fromkeys(range(start, start + length), gec)
    mapping = Mapping.of([chainage(start, start + length, gec) for start, length, gec in drawn])
    for _, start, end, gec, _ in Mapping.load(mapping.save()).spans.astype(int):
        assert resolved.keys().isdisjoint(range(start, end))
        resolved |= dict.fromkeys(range(start, end), gec)
    assert resolved == painted


def test_corrections_keep_the_history_and_repeats_add_nothing(archive):
    sheet = [chainage(0, 30, 3), chainage(20, 50, 4)]
    assert standing(archive) == []
    assert [add_mapping(archive, MACHINE, sheet) for _ in range(2)] == [2, 0]
    assert add_mapping(archive, MACHINE, [chainage(5, 10, 5), chainage(45, 50, 0)]) == 2
    assert standing(archive) == [(0, 5, "III"), (5, 10, "V"), (10, 20, "III"), (20, 45, "IV")]
    assert add_mapping(archive, MACHINE, sheet) == 2
    assert standing(archive) == [(0, 20, "III"), (20, 50, "IV")]
    assert history(archive, MACHINE)["revision"].to_list() == [1, 1, 2, 2, 3, 3]


def test_rings_and_times_come_back_as_they_were_stored(archive):
    sheet = [Entry(Basis.TIME, MARCH_1, MARCH_1 + HOUR, 2), Entry(Basis.RING, 4, 8, 3)]
    assert [add_mapping(archive, MACHINE, sheet) for _ in range(2)] == [2, 0]
    assert (load_mapping(archive, MACHINE).spans == Mapping.of(sheet).spans).all()
    assert history(archive, MACHINE).select("from_ring", "to_ring").row(1) == (5, 8)


def test_a_new_class_in_the_site_file_changes_no_interval(archive):
    add_mapping(archive, MACHINE, [chainage(0, 30, 4)])
    changed = msgspec.structs.replace(MACHINE, ground=GroundSettings(classes=("III", "IV")))
    assert current_intervals(archive, changed).select("gec", "class_name").rows() == [(2, "IV")]


def test_the_command_loads_the_yinsong_sheet_once(field_data, tmp_path):
    site = ("--site", EXAMPLES / "yinsong-cycles.toml")
    command = ("mapping", field_data / "yinsong/mapping.xlsx", "--dir", tmp_path)
    assert "Read 275 intervals" in borewise(*command, *site).stdout
    assert ": 0 new or corrected" in borewise(*command).stdout
