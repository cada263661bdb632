"""A log gives the same rows however it was saved, or a message that names the cause."""

import gzip
import zipfile
from datetime import datetime

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from storage.logs import limits
from storage.logs.files import find_files
from storage.logs.reading import LogReader, read_logs
from storage.logs.table import read_numbers, read_table
from tests.log_files import (
    HEADER,
    MACHINE,
    START_MS,
    as_text,
    assert_same,
    imported,
    log,
    machine,
    write,
)
from tunneling.errors import BorewiseError
from tunneling.site import FileSettings

ROWS = [HEADER, *log()]
CLEAN = as_text(ROWS)
GERMAN = str.maketrans(".,", ",.")
SAVED = {
    "windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "no last line end": CLEAN.rstrip().encode(),
    "western": CLEAN.encode("cp1252"),
    "chinese": CLEAN.replace("Jürgen", "掘进班组").encode("gb18030"),
    "unicode text": as_text(ROWS, "\t").encode("utf-16"),
    "big-endian": b"\xfe\xff" + CLEAN.encode("utf-16-be"),
    "decimal commas": as_text(ROWS, ";", lambda n: f"{n:,}".translate(GERMAN)).encode(),
    "thousands": as_text(ROWS, ",", lambda n: f'"{n:,}"').encode(),
    "minus sign": CLEAN.replace("-12", "−12").replace("-13.5", "(13.5)").encode(),
    "padded": as_text(ROWS, " | ").encode(),
    "stated separator": ("sep=;\n" + as_text(ROWS, ";")).encode(),
    "title": ("Shift report, tunnel 2\n\nMachine,S-123,,,,,\n" + CLEAN).encode(),
    "units": as_text([HEADER, ["", "kN", "kNm", "mm/min", "1/min", "[mm]", ""], *log()]).encode(),
    "empty rows": CLEAN.replace("Jürgen\n", "Jürgen\n\n,,,,,,\n").encode(),
    "trailing separators": CLEAN.replace("\n", ",,\n").encode(),
    "other case": as_text([[n.upper() + " " for n in HEADER], *log()]).encode(),
    "other order": as_text([row[::-1] for row in ROWS]).encode(),
    "row numbers": as_text([["", *HEADER], *([n, *r] for n, r in enumerate(log()))]).encode(),
    "row names": as_text([HEADER, *([n, *r] for n, r in enumerate(log(), 1))]).encode(),
    "header twice": as_text([*ROWS[:20], HEADER, *ROWS[20:]]).encode(),
    "newest first": as_text([HEADER, *log()[::-1]]).encode(),
    "stray quote": CLEAN.replace("Jürgen", 'a 5" pipe', 1).encode(),
    "note of two lines": CLEAN.replace("Jürgen", '"two\nlines"').encode(),
    "power cut": CLEAN.replace("2024-03-14 10:00:30", "\0" * 99 + "2024-03-14 10:00:30").encode(),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return imported(write(tmp_path_factory.mktemp("clean") / "log.csv", log()))[0]


def test_a_clean_log_has_the_values_it_states(clean):
    assert clean.time_ms.tolist() == list(range(START_MS, START_MS + 40_000, 1000))
    assert clean.column("thrust_kn")[:2].tolist() == [15_000.5, 15_001.5]
    assert clean.column("rpm")[0] == 6.123
    assert clean.text["Driver (text)"][0] == "Jürgen"


@pytest.mark.parametrize("form", SAVED)
def test_text_as_people_save_it(form, clean, tmp_path):
    (tmp_path / "log.csv").write_bytes(SAVED[form])
    rows, summary = imported(tmp_path / "log.csv")
    assert_same(rows, clean)
    assert not summary.set_aside


def test_columns_apart_by_spaces(clean, tmp_path):
    text = as_text(ROWS, "   ").replace("Torque (kN·m)", "Torque(kN·m)")
    (tmp_path / "log.dat").write_text(text, encoding="utf-8")
    assert_same(imported(tmp_path)[0], clean)


@pytest.mark.parametrize("form", ["xlsx", "parquet", "jsonl", "csv.gz", "zip"])
def test_other_formats(form, clean, tmp_path):
    frame, path = pl.DataFrame(log(), HEADER, orient="row"), tmp_path / f"log.{form}"
    timed = frame.with_columns(pl.col("Time").str.to_datetime())
    if form == "xlsx":
        with xlsxwriter.Workbook(path) as book:
            book.add_worksheet("Notes").write_row(0, 0, ["Read", "me"])
            timed[:25].write_excel(book, "Monday", position="B3")
            timed[25:].write_excel(book, "Tuesday")
    elif form == "parquet":
        timed.with_columns(pl.col("Time").dt.replace_time_zone("Europe/Berlin")).write_parquet(path)
    elif form == "jsonl":
        frame.write_ndjson(path)
    elif form == "csv.gz":
        path.write_bytes(gzip.compress(CLEAN.encode()))
    else:
        with zipfile.ZipFile(path, "w") as packed:
            packed.writestr("a/late.csv", as_text([HEADER, *log()[9:]]))
            packed.writestr("b/early.csv", as_text(ROWS[:10]))
            packed.writestr("__MACOSX/._late.csv", b"\0\5\26")
    assert_same(imported(path)[0], clean)


def test_a_workbook_with_date_and_time_apart(clean, tmp_path):
    frame = pl.DataFrame(log(), HEADER, orient="row").with_columns(pl.col("Time").str.to_datetime())
    frame = frame.with_columns(Day=pl.col("Time").dt.date(), Time=pl.col("Time").dt.time())
    frame.write_excel(tmp_path / "log.xlsx")
    apart = machine(time=type(MACHINE.time)(column="Time", date_column="Day"))
    assert_same(imported(tmp_path, apart)[0], clean)


def test_a_workbook_with_thousands_points_in_text_beside_stored_numbers(clean, tmp_path):
    def typed(number):
        return f"{number:,}".translate(str.maketrans(",.", ".,"))

    with xlsxwriter.Workbook(tmp_path / "log.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, HEADER)
        for line, row in enumerate(log(), 1):
            # The torque is text such as 2.500, and the rpm a stored number such as 6.123.
            sheet.write_row(line, 0, [row[0], *map(typed, row[1:4]), *row[4:]])
    assert_same(imported(tmp_path)[0], clean)


@given(size=st.integers(16, 3000), form=st.sampled_from(sorted(SAVED)))
def test_rows_do_not_depend_on_the_size_of_blocks(tmp_path_factory, size, form):
    path = tmp_path_factory.mktemp("cut") / "log.csv"
    path.write_bytes(SAVED[form])
    reader = LogReader.of(find_files(path)[0], MACHINE)
    (whole,), cut = reader.blocks(), list(reader.blocks(size=size * 3))
    np.testing.assert_array_equal(np.hstack([each.numbers for each in cut]), whole.numbers)
    np.testing.assert_array_equal(np.hstack([each.lines for each in cut]), whole.lines)


def test_names_are_unique_ignoring_case_and_trailing_fields_are_kept(tmp_path):
    (tmp_path / "log.txt").write_text("Time\tSpeed\tspeed\tSpeed\n" + "1\t2\t3\t4\t5\n" * 3)
    (raw,) = read_logs([tmp_path], MACHINE)
    assert raw.tags == ("Time", "Speed", "speed.1", "Speed.2", "column 5")
    assert raw.numbers[:, 0].tolist() == [1, 2, 3, 4, 5]


def test_damaged_rows_are_set_aside_with_their_lines(tmp_path):
    rows = log()
    rows[3][0] = "yesterday"
    rows[5] = rows[5][:2] + rows[6]
    rows[8][1] = "#DIV/0!"
    text = as_text([HEADER, *rows, ["Total", 1, 2, 3, 4, 5, ""]]) + "2024-03-14 11:00:00,15"
    (tmp_path / "log.csv").write_text(text, encoding="utf-8")
    kept, summary = imported(tmp_path)
    assert (len(kept), summary.read) == (38, 42)
    for said in ("line 5: 'yesterday'", "more fields", "line 7", "totals", "cut short", "line 43"):
        assert said in str(summary)
    assert kept.text["Thrust (text)"].drop_nulls().to_list() == ["#DIV/0!"]


def test_a_comma_that_may_be_either_needs_the_site_file(tmp_path):
    (tmp_path / "log.csv").write_text("Time;Thrust\n2024-03-14 10:00;15,250\n")
    with pytest.raises(BorewiseError, match=r"'15,250' may mark decimals or thousands"):
        imported(tmp_path)
    rows, _ = imported(tmp_path, machine(files=FileSettings(decimal=".")))
    assert rows.column("thrust_kn").tolist() == [15_250]


def test_a_column_keeps_its_own_decimal_mark():
    columns = pl.Series(["1,5", "7,934"]), pl.Series(["2.25", "0.125"]), pl.Series(["3.5", "6.123"])
    assert read_numbers(*columns).tolist() == [[1.5, 7.934], [2.25, 0.125], [3.5, 6.123]]


def _zipped(path, name, data):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr(name, data)


def _sparse(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, HEADER)
        sheet.write(1_000_000, 16_000, 1)


REFUSED = {
    "wide.csv": (lambda p: p.write_text("a," * 5000 + "\n" + "1," * 5000), "limit is 4,000"),
    "long.csv": (lambda p: p.write_text(CLEAN + "x" * 1_100_000, "utf-8"), "Line 42 has more"),
    "line.csv": (lambda p: p.write_text("x" * 4_000_000), "Line 1 has more"),
    "packed.zip": (lambda p: _zipped(p, "a.csv", b"\n" * 60_000_000), "500 times"),
    "packed.gz": (lambda p: p.write_bytes(gzip.compress(b"0\n" * 26_000_000)), "500 times"),
    "mixed ends.csv": (lambda p: p.write_bytes(CLEAN.replace("\n", "\r", 3).encode()), "lines end"),
    "dates only.csv": (lambda p: write(p, log(spelled="%Y-%m-%d")), "no time of day"),
    "clock only.csv": (lambda p: write(p, log(spelled="%H:%M:%S")), "'10:00:07'.*date_column"),
    "nested.zip": (lambda p: _zipped(p, "a.zip", b"PK"), "another zip"),
    "deep.jsonl": (lambda p: p.write_text('{"a":' * 9000 + "1" + "}" * 9000), "flat object"),
    "nested.parquet": (lambda p: pl.DataFrame({"a": [[1]]}).write_parquet(p), "nested"),
    "sparse.xlsx": (_sparse, "limit is 5,000,000 cells"),
    "cut.csv.gz": (lambda p: p.write_bytes(gzip.compress(CLEAN.encode())[:99]), "incomplete"),
    "cut.zip": (lambda p: p.write_bytes(b"PK\3\4"), "incomplete"),
    "cut.parquet": (lambda p: p.write_bytes(b"PAR1"), "incomplete"),
    "text.xlsx": (lambda p: p.write_text("a,b"), "not a workbook"),
    "empty.csv": (lambda p: p.write_text(""), "no rows"),
    "other.csv": (lambda p: p.write_text("a,b\n1,2\n"), "none of the site file's columns"),
    "logs.7z": (lambda p: p.write_bytes(b"7z"), "Unpack it first"),
    "open quote.csv": (
        lambda p: p.write_text(CLEAN.replace("Jürgen", '"Jürgen', 1), "utf-8"),
        "quotation mark",
    ),
    "new header.csv": (
        lambda p: p.write_text(CLEAN + as_text([row[::-1] for row in ROWS]), "utf-8"),
        "Line 42 is a new header",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_the_file_and_the_cause(name, tmp_path):
    make, cause = REFUSED[name]
    make(tmp_path / name)
    with pytest.raises(BorewiseError, match=cause) as refusal:
        imported(tmp_path / name)
    assert name in str(refusal.value)


@given(data=st.binary(max_size=200), at=st.integers(0, 400))
def test_any_damage_gives_rows_or_a_message(tmp_path_factory, data, at):
    path = tmp_path_factory.mktemp("damaged") / "log.csv"
    path.write_bytes(CLEAN.encode()[:at] + data + CLEAN.encode()[at:])
    try:
        rows, _ = imported(path)
    except BorewiseError as error:
        assert str(path) in str(error)
    else:
        assert len(rows) >= 30


def test_blocks_are_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_CELLS", 100)
    sizes = [raw.numbers.size for raw in read_logs([write(tmp_path / "log.csv", log())], MACHINE)]
    assert max(sizes) <= 100
    assert sum(sizes) == 40 * 7


def test_a_small_table_is_text_under_its_header(tmp_path):
    text = "围岩分类表\n\n起始桩号;终止桩号;围岩类别\nK1+000;K1+020,5;Ⅲb\n;;\nK1+020,5;K1+040;\n"
    (tmp_path / "sheet.csv").write_bytes(text.encode("gbk"))
    table = read_table(tmp_path / "sheet.csv")
    assert table.cells.columns == ["起始桩号", "终止桩号", "围岩类别"]
    assert table.cells.rows() == [("K1+000", "K1+020,5", "Ⅲb"), ("K1+020,5", "K1+040", None)]
    assert table.lines == [4, 6]


def test_a_typed_comma_does_not_turn_a_sheets_stored_decimals_into_thousands(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["Elevation", 412.345, "412,5", 412.678])
    (numbers,) = read_numbers(*read_table(tmp_path / "a.xlsx").cells)
    assert numbers.tolist() == [412.345, 412.5, 412.678]


def test_a_workbook_gives_dates_as_text(tmp_path):
    pl.DataFrame({"when": [datetime(2024, 2, 1, 8)], "m": [1.5]}).write_excel(tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx").cells.rows() == [("2024-02-01 08:00:00", "1.5")]
