"""A report as an Excel workbook and as a printable page."""

import hashlib
import io
import re
from datetime import date
from typing import Any

import polars as pl
import xlsxwriter
from jinja2 import Environment, PackageLoader
from plotly.offline import get_plotlyjs
from plotly.utils import PlotlyJSONEncoder

from storage.reports.content import Report

_TEMPLATES = Environment(loader=PackageLoader("storage.reports", "."), autoescape=True)
_TEMPLATES.policies["json.dumps_kwargs"] = {"cls": PlotlyJSONEncoder}
_LONGEST_NAME_BYTES = 120


def file_stem(machine: str, name: str) -> str:
    """Safe on any system. Names that have to be changed for that still stay apart."""
    wanted = f"{machine}-{name}"
    safe = re.sub(r"[^\w-]+", "_", wanted).strip("_-")
    safe = safe.encode()[:_LONGEST_NAME_BYTES].decode(errors="ignore")
    return safe if safe == wanted else f"{safe}-{hashlib.sha256(wanted.encode()).hexdigest()[:6]}"


def decimals(values: pl.Series) -> int:
    """By the unit in a column's title, else by the size of its numbers."""
    if values.dtype.is_integer():
        return 0
    if re.search(r"\((m|h)[,)，]", values.name):
        return 2
    size = values.to_frame().select(pl.first().abs().max()).item() or 0
    return 0 if size >= 200 else 1 if size >= 10 else 2


def written(values: pl.Series) -> list[str]:
    """A column as people read it."""
    if values.dtype.is_numeric():
        form = "d" if values.dtype.is_integer() else f"z,.{decimals(values)}f"
        return ["" if value is None else format(value, form) for value in values]
    if values.dtype == pl.Boolean:
        return ["✓" if value else "" for value in values]
    if values.dtype == pl.Datetime:
        values = values.dt.to_string("%Y-%m-%d %H:%M:%S")
    return values.cast(pl.String).fill_null("").to_list()


def _summary(report: Report) -> list[pl.Series]:
    column = report.say.column
    return [
        pl.Series(column(name, report.machine), [value]) for name, value in report.summary.items()
    ]


def printable(report: Report) -> bytes:
    """One HTML file that needs no internet."""
    tables = {
        title: (frame.schema, zip(*map(written, frame), strict=True))
        for title, frame in report.tables.items()
    }
    summary = {each.name: written(each)[0] for each in _summary(report)}
    template = _TEMPLATES.get_template("report.html")
    page = template.render(report=report, summary=summary, tables=tables, plotly=get_plotlyjs())
    return page.encode()


def excel(report: Report) -> bytes:
    """Numbers keep their full precision. Text stays text, whatever it looks like."""
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        bold = book.add_format({"bold": True})
        sheet = book.add_worksheet(report.say("Summary"))
        sheet.set_column(0, 0, 38)
        sheet.set_column(1, 1, 24)
        sheet.write_string(0, 0, report.title, book.add_format({"bold": True, "font_size": 14}))
        lines = [pl.Series(label, [text]) for label, text in report.heading] + _summary(report)
        for row, line in enumerate(lines, 2):
            sheet.write_string(row, 0, line.name, bold)
            _write(sheet, row, 1, line[0], _cell_format(book, line))
        for row, remark in enumerate(report.remarks, len(lines) + 3):
            sheet.write_string(row, 0, remark)
        for title, frame in report.tables.items():
            _write_table(book, book.add_worksheet(title), frame)
        if report.site.simulated:
            for sheet in book.worksheets():
                sheet.set_header("&C" + report.say("simulated"))
    return out.getvalue()


def _write_table(book: Any, sheet: Any, frame: pl.DataFrame) -> None:
    header = book.add_format({"bold": True, "text_wrap": True, "bottom": 1, "valign": "top"})
    for place, values in enumerate(frame):
        width = 14 if values.dtype.is_numeric() else max(14, *map(len, written(values))) + 1
        sheet.set_column(place, place, min(width, 70))
        sheet.write_string(0, place, values.name, header)
        look = _cell_format(book, values)
        for row, value in enumerate(values, 1):
            _write(sheet, row, place, value, look)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(frame), frame.width - 1)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)


def _cell_format(book: Any, values: pl.Series) -> Any:
    if values.dtype.is_float():
        form = f"#,##0.{'0' * decimals(values)}".rstrip(".")
    elif values.dtype.is_temporal():
        form = "yyyy-mm-dd" if values.dtype == pl.Date else "yyyy-mm-dd hh:mm:ss"
    else:
        form = "@" if values.dtype == pl.String else "General"
    return book.add_format({"num_format": form})


def _write(sheet: Any, row: int, place: int, value: str | float | date | None, look: Any) -> None:
    # ``write`` would take a text such as {=1+1} for a formula, whatever the workbook's options.
    (sheet.write_string if isinstance(value, str) else sheet.write)(row, place, value, look)
