"""Predicted against mapped class along the drive, and the geologist's way to add mapping."""

import re
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
import streamlit as st

from dashboard import classes
from dashboard.charts import chart
from dashboard.view import View
from dashboard.widgets import choice, choose_stretch, notice, panel, stretch_now, table
from storage.logs.files import WORKBOOKS
from storage.mapping_sheet import MOST_NOTE_CHARACTERS, read_mapping
from storage.mapping_store import add_mapping, current_intervals, entries_of_records
from storage.reports import plots, series
from storage.reports.plots import Lane
from storage.reports.series import Stretch
from tunneling.errors import BorewiseError
from tunneling.gec.classes import UNMAPPED
from tunneling.mapping import Entry

_INDICES = ("fpi", "tpi", "specific_energy_mj_m3")
_EDGES = ("from_chainage_m", "to_chainage_m", "from_ring", "to_ring", "from_time", "to_time")


def draw(view: View) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        chosen = choose_stretch(view)
    if chosen is not None:
        _along_drive(view, chosen)
    _mapping(view)


@panel(every_s=5)
def _along_drive(view: View, chosen: float | Stretch) -> None:
    machine, say, stretch = view.machine, view.say, stretch_now(view, chosen)
    bins = view.read(classes.TABLES, classes.read_classes, stretch)
    lanes = classes.class_lanes(machine, bins, say)
    if len(confidence := bins.drop_nulls("low")):
        trace = plots.envelope(confidence, plots.GREEN)
        lanes.append(Lane(say.column("confidence_pct"), [trace], 0.7, {"range": [0, 105]}))
    indices = view.read("cycles", series.envelopes, "cycles", _INDICES, stretch)
    lanes += [
        Lane(say.column(name), [plots.envelope(values, plots.BLUE)])
        for name, values in indices.items()
        if len(values)
    ]
    if lanes:
        height = round(80 + sum(30 + 85 * lane.weight for lane in lanes))
        figure = plots.stacked(lanes, plots.chainage_axis(machine, say), height)
        chart(figure, "ground", (machine.name, chosen))
    if not bins["predicted"].sum():
        text = "No class has been predicted here. Add mapping below, then run `borewise train`."
        notice(say(text))
    if bins["in_training"].any():
        st.caption(say("The model has learned from part of this stretch, which flatters it there."))
    if machine.diameter_m is None or machine.cutters is None:
        st.caption(say("The indices need `diameter_m` and `cutters` in the site file."))


@panel()
def _mapping(view: View) -> None:
    say = view.say
    form, sheet = st.columns(2, gap="large")
    with form:
        st.subheader(say("Add or correct mapping"))
        _form(view)
    with sheet:
        st.subheader(say("Upload a mapping sheet"))
        _upload(view)
    st.subheader(say("Mapping as it stands"))
    standing = view.read("mapping", current_intervals).sort("revision", maintain_order=True)
    shown = standing.select(*_EDGES, pl.coalesce("written", "class_name").alias("class"), "note")
    table(view, shown.reverse())


def _form(view: View) -> None:
    say, machine = view.say, view.machine
    basis = "chainage_m"
    if "ring" in machine.channels:
        bases = {"chainage_m": say("Chainage"), "ring": say("Ring")}
        basis = choice(say("Mapped by"), bases, "mapped-by")
    with st.form(view.key("mapping")):
        with st.container(horizontal=True):
            names = (f"from_{basis}", f"to_{basis}")
            record: dict[str, str | None] = {
                name: st.text_input(say.column(name), max_chars=40) for name in names
            }
            record["class"] = st.selectbox(
                say("Class"),
                (*machine.ground.classes, UNMAPPED),
                None,
                lambda name: say(name) if name == UNMAPPED else name,
                placeholder="",
            )
        record["note"] = st.text_input(say("Note"), max_chars=MOST_NOTE_CHARACTERS)
        if st.form_submit_button(say("Save mapping"), type="primary"):
            try:
                if not all(record[name] for name in (*names, "class")):
                    raise BorewiseError(say("Fill in both ends and the class."))
                _store(view, entries_of_records(machine, [record]))
            except BorewiseError as error:
                notice(str(error), "problem")


def _upload(view: View) -> None:
    say = view.say
    with st.form(view.key("sheet"), clear_on_submit=True):
        label = say("A row an interval: from, to and class. CSV or Excel.")
        upload = st.file_uploader(label, [".csv", ".tsv", ".txt", *WORKBOOKS])
        if st.form_submit_button(say("Save sheet"), type="primary") and upload:
            with TemporaryDirectory() as folder:
                path = Path(folder, re.sub(r"[^\w.-]", "_", upload.name)[-60:])
                path.write_bytes(upload.getvalue())
                try:
                    _store(view, read_mapping(path, view.machine))
                except BorewiseError as error:
                    notice(str(error), "problem")


def _store(view: View, entries: Sequence[Entry]) -> None:
    added = add_mapping(view.project.archive, view.machine, entries)
    text = "Intervals new or corrected: {}. The next training learns from them."
    notice(view.say(text, added), "done")
