"""What the evaluations share: ranges for their scores, and the files of an output folder."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import jinja2
import numpy as np
import plotly.graph_objects as go
import plotly.offline
import polars as pl

from storage.files import atomic_write
from tunneling.arrays import Floats, Ints
from tunneling.rows import NO_TIME
from tunneling.ticks import Ticks

#: Method, then measure.
Scores: TypeAlias = dict[str, dict[str, float]]
#: A part of a report: a paragraph, a table or a plot.
Part: TypeAlias = str | pl.DataFrame | go.Figure

_RESAMPLES = 400


def bootstrap_range(
    measure: Callable[[Ints], float], count: int, blocks: int = 20
) -> tuple[float, float]:
    """The 95% range of a measure of ``count`` rows in drive order, given the rows to use.

    Neighbors share their ground, so runs of rows are drawn (a circular block bootstrap). For a
    paired difference, let the measure subtract one method from the other.
    """
    length = math.ceil(count / blocks)
    starts = np.random.default_rng(0).integers(count, size=(_RESAMPLES, math.ceil(count / length)))
    draws = [
        measure((each[:, None] + np.arange(length)).ravel()[:count] % count) for each in starts
    ]
    low, high = np.nanquantile(draws, [0.025, 0.975])
    return float(low), float(high)


def with_range(name: str, measure: Callable[[Ints], float], count: int) -> dict[str, float]:
    """The measure over all rows as ``name``, and its range as ``name_low`` and ``name_high``."""
    low, high = bootstrap_range(measure, count)
    return {name: float(measure(np.arange(count))), f"{name}_low": low, f"{name}_high": high}


def mean_with_range(name: str, values: Floats) -> dict[str, float]:
    """``with_range`` for the mean of the values that are not NaN. Empty where there are none."""
    known = values[~np.isnan(values)]
    return with_range(name, lambda rows: known[rows].mean(), len(known)) if len(known) else {}


def predictions(
    method: str,
    quantity: str,
    ticks: Ticks,
    actual: Floats | Ints,
    predicted: Floats | Ints,
    low: Floats | Ints | None = None,
    high: Floats | Ints | None = None,
) -> pl.DataFrame:
    """Rows of predictions.csv, one a tick."""
    return pl.DataFrame(
        {
            "method": method,
            "quantity": quantity,
            "actual": actual,
            "predicted": predicted,
            "low": low,
            "high": high,
            "time": pl.Series(ticks.time_ms).replace(NO_TIME, None).cast(pl.Datetime("ms", "UTC")),
            "chainage_m": ticks.chainage_m,
            "ring": pl.Series(ticks.ring).cast(pl.Int64, strict=False),
        }
    ).fill_nan(None)


def write_predictions(out: Path, parts: Sequence[pl.DataFrame]) -> None:
    write_table(out, "predictions", pl.concat(parts, how="vertical_relaxed"))


def write_table(out: Path, name: str, table: pl.DataFrame) -> None:
    with atomic_write(out / f"{name}.csv") as temporary:
        table.write_csv(temporary)


def write_scores(out: Path, scores: Scores) -> None:
    """scores.json. A measure that could not be taken is left out, since JSON has no NaN."""
    taken = {
        method: {name: float(value) for name, value in measures.items() if math.isfinite(value)}
        for method, measures in scores.items()
    }
    with atomic_write(out / "scores.json") as temporary:
        temporary.write_text(json.dumps(taken, indent=2) + "\n", encoding="utf-8")


def score_table(scores: Scores, measures: Sequence[str] = ()) -> pl.DataFrame:
    """A row a method, with those measures or else all, as text with their ranges."""
    every = dict.fromkeys(name for each in scores.values() for name in each)
    ends = {f"{name}_{end}" for name in every for end in ("low", "high")}
    names = [name for name in measures if name in every] or [
        name for name in every if name not in ends
    ]

    def cell(taken: dict[str, float], name: str) -> str:
        low, high = taken.get(f"{name}_low"), taken.get(f"{name}_high")
        span = "" if low is None or high is None else f" ({_text(low)} to {_text(high)})"
        return _text(taken.get(name)) + span

    columns = {name: [cell(taken, name) for taken in scores.values()] for name in names}
    return pl.DataFrame({"method": list(scores), **columns})


def score_lines(scores: Scores, measures: Sequence[str]) -> list[str]:
    """``score_table`` for a terminal, less the methods that have none of those measures."""
    table = score_table(scores, measures)
    rows = [tuple(table.columns), *(row for row in table.rows() if any(row[1:]))]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def write_report(out: Path, title: str, sections: Mapping[str, Sequence[Part]]) -> None:
    """report.html, which opens without a network. Text is escaped."""
    page = jinja2.Environment(autoescape=True)
    page.filters["text"] = _text
    page.tests["figure"] = lambda part: isinstance(part, go.Figure)
    html = page.from_string(_PAGE).render(
        title=title, sections=sections, plotly=plotly.offline.get_plotlyjs()
    )
    with atomic_write(out / "report.html") as temporary:
        temporary.write_text(html, encoding="utf-8")


def _text(value: object) -> str:
    if not isinstance(value, float):
        return "" if value is None else str(value)
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if abs(value) >= 100 or value.is_integer() else f"{value:.3g}"


_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>{{ title }}</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; display: block; overflow-x: auto; margin: 1rem 0 }
th, td { padding: .25rem .7rem; border-bottom: 1px solid #ddd; text-align: right }
td { white-space: nowrap }
th:first-child, td:first-child { text-align: left }
</style>
<script>{{ plotly | safe }}</script>
<h1>{{ title }}</h1>
{% for heading, parts in sections.items() %}<h2>{{ heading }}</h2>
{% for part in parts %}
{% if part is string %}<p>{{ part }}</p>
{% elif part is figure %}{{ part.to_html(full_html=False, include_plotlyjs=False,
  default_height="480px") | safe }}
{% else %}<table><tr>{% for name in part.columns %}<th>{{ name }}</th>{% endfor %}</tr>
{% for row in part.rows() %}<tr>{% for cell in row %}<td>{{ cell | text }}</td>{% endfor %}</tr>
{% endfor %}</table>
{% endif %}{% endfor %}{% endfor %}</html>
"""
