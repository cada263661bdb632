"""The parts that pages share. Streamlit reads Markdown in its labels and messages, so users' text
goes only through these, or into options and table cells."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from html import escape
from typing import Literal, ParamSpec

import polars as pl
import streamlit as st

from dashboard.view import View
from storage.reports.content import for_reading
from storage.reports.files import decimals, written
from storage.reports.series import Stretch, reach
from tunneling.errors import BorewiseError

_Arguments = ParamSpec("_Arguments")
_LAST_M = (50, 200, 1000)


def notice(text: str, kind: Literal["info", "done", "warning", "problem"] = "info") -> None:
    """What stands between backticks is shown as a command."""
    parts = escape(text).split("`")
    body = "".join(f"<code>{part}</code>" if at % 2 else part for at, part in enumerate(parts))
    st.html(f'<div class="notice {kind}" role="status">{body}</div>')


@contextmanager
def problems_shown() -> Iterator[None]:
    try:
        yield
    except (BorewiseError, OSError) as error:
        notice(str(error), "problem")


def panel(
    every_s: float | None = None,
) -> Callable[[Callable[_Arguments, None]], Callable[_Arguments, None]]:
    """A part of a page that redraws alone: when its own controls change, and at that interval."""

    def decorate(draw: Callable[_Arguments, None]) -> Callable[_Arguments, None]:
        @wraps(draw)
        def guarded(*arguments: _Arguments.args, **named: _Arguments.kwargs) -> None:
            with problems_shown():
                draw(*arguments, **named)

        return st.fragment(guarded, run_every=every_s)

    return decorate


@panel(every_s=2)
def wait_until(ready: Callable[[], object]) -> None:
    """Draws the whole page again once there is something to show."""
    if ready():
        st.rerun()


def table(view: View, frame: pl.DataFrame, most_rows: int = 10) -> None:
    if frame.is_empty():
        st.caption(view.say("None."))
        return
    frame = for_reading(view.site, view.machine, frame, view.say)
    looks = {
        values.name: st.column_config.NumberColumn(format=f"%,.{decimals(values)}f")
        for values in frame
        if values.dtype.is_float()
    }
    looks |= {each.name: st.column_config.DateColumn() for each in frame if each.dtype == pl.Date}
    height = 35 * (min(len(frame), most_rows) + 1) + 3
    st.dataframe(
        frame,
        hide_index=True,
        column_config=looks,
        width="content" if frame.width < 4 else "stretch",
        height=height,
        placeholder="",
    )


def figures(view: View, values: Mapping[str, float | None]) -> None:
    """A row of large numbers, keyed by column name."""
    with st.container(horizontal=True, gap="medium"):
        for name, value in values.items():
            if value is not None:
                series = pl.Series(view.say.column(name, view.machine), [value])
                st.metric(series.name, written(series)[0], width="content")


def choice(label: str, options: Mapping[str, str], key: str, default: str | None = None) -> str:
    """One of the options' keys. Their values are the texts shown."""
    chosen = st.segmented_control(
        label,
        list(options),
        default=default or next(iter(options)),
        required=True,
        format_func=options.__getitem__,
        key=key,
        label_visibility="collapsed",
        persist_state="session",
    )
    return str(chosen)


def choose_stretch(view: View) -> float | Stretch | None:
    """A length behind the face, or fixed chainages. None until there is a drive to choose from."""
    say = view.say
    if (whole := view.read("track", reach)) is None:
        notice(say("No boring with a chainage has been recorded yet."))
        wait_until(lambda: view.read("track", reach))
        return None
    options = {str(meters): say("Last {} m", f"{meters:,}") for meters in _LAST_M}
    options |= {"inf": say("Whole drive"), "fixed": say("From and to")}
    chosen = choice(
        say("Stretch"),
        options,
        "stretch",
        "inf" if whole.high_m - whole.low_m > 200 and view.machine.row_is != "sample" else "200",
    )
    if chosen != "fixed":
        return float(chosen)
    ends = [
        st.number_input(say.column(name), value=at_m, step=10.0, key=view.key(name), width=180)
        for name, at_m in zip(
            ("from_chainage_m", "to_chainage_m"), whole[:2][:: view.machine.direction], strict=True
        )
    ]
    return Stretch(False, min(ends), max(ends))


def stretch_now(view: View, chosen: float | Stretch) -> Stretch:
    """A length behind the face moves on with it."""
    if isinstance(chosen, Stretch):
        return chosen
    whole = view.read("track", reach)
    low_m, high_m = whole[:2] if whole else (0.0, 0.0)
    if view.machine.direction > 0:
        return Stretch(False, max(low_m, high_m - chosen), high_m)
    return Stretch(False, low_m, min(high_m, low_m + chosen))
