"""The feeds, what is served and how well it does, and what was refused."""

import polars as pl
import streamlit as st

from dashboard.view import View
from dashboard.widgets import notice, panel, table
from storage.archive import Archive
from storage.live_skill import live_skill
from tunneling.cycles.message import INSTANT
from tunneling.model import TASKS
from tunneling.pipeline import turned_off
from tunneling.site import Machine

_TITLES = {"gec": "Ground class", "intervals": "Load bands", "policy": "Steering"}
_NEWEST = 200


def draw(view: View) -> None:
    st.subheader(view.say("Feeds"))
    _feeds(view)
    _models(view)
    _records(view)


@panel(every_s=2)
def _feeds(view: View) -> None:
    rows = [
        (each.name, each.state, each.detail, each.last_row_ms, each.age_s and round(each.age_s))
        for each in view.healths()
    ]
    texts = dict.fromkeys(("machine", "state", "detail"), pl.String)
    feeds = pl.DataFrame(rows, {**texts, "last_row": pl.Int64, "age_s": pl.Int64}, orient="row")
    table(view, feeds.cast({"last_row": INSTANT}))


@panel(every_s=30)
def _models(view: View) -> None:
    say, machine, registry = view.say, view.machine, view.project.registry
    owner, off = machine.models_from or machine.name, turned_off(machine)
    st.subheader(say("Served models"))
    for task, place in zip(TASKS, st.columns(len(TASKS), border=True), strict=True):
        pointer = registry.pointer(owner, task)
        version = say("Turned off") if task in off else pointer.version or say("No model yet")
        place.metric(
            say(_TITLES[task]) + (f" · {say('pinned')}" if pointer.pinned else ""), version
        )
    for reason in off.values():
        notice(say.message(reason))
    if machine.models_from:
        notice(say("These models are borrowed from {}.", owner))

    st.subheader(say("Live skill against the trivial rival"))
    skills = [
        {
            "task": say(_TITLES[skill.task])
            + f" · {say.message(skill.quantity)}" * (skill.task != "gec"),
            "verdict": "✓ " + say("better") if skill.beats_rival else "✕ " + say("no better"),
            "measure": skill.measure,
            "served": _score(skill.served),
            "rival": _score(skill.rival),
            "rival_name": skill.rival_name,
            "coverage_pct": skill.coverage and 100 * skill.coverage,
            "ticks": skill.ticks,
            "version": skill.model_version,
        }
        for skill in view.read("gec intervals policy mapping", live_skill)
    ]
    table(view, pl.DataFrame(skills))
    st.caption(say("Scored on the newest advice, never on rows that its model has learned from."))
    if skills:
        st.caption(say("Accuracy: higher is better. Interval score: lower is better."))

    st.subheader(say("Training history"))
    history = [
        {
            "created": card.created,
            "task": say(_TITLES[card.task]),
            "version": card.version,
            "promoted": card.trial.promoted,
            **{
                name: _score(card.trial.scores.get(name))
                for name in ("candidate", "rival", "served")
            },
            "reason": card.trial.reason,
        }
        for card in sorted(registry.cards(owner), key=lambda card: card.created, reverse=True)
    ]
    table(view, pl.DataFrame(history, infer_schema_length=None), 6)
    if history:
        st.caption(say("Mean losses on data held back from training. Lower is better."))


def _score(value: float | None) -> str | None:
    """One column holds scores of all sizes, so each gets its own digits."""
    return None if value is None else format(value, ",.0f" if value >= 100 else ".3g")


def _read_alerts(archive: Archive, machine: Machine) -> pl.DataFrame:
    sql = f"""SELECT time, chainage_m, severity, message FROM alerts
        ORDER BY time DESC, {machine.direction} * chainage_m DESC LIMIT {_NEWEST}"""
    return archive.query(sql, machine=machine.name)


def _read_rejected(archive: Archive, _: Machine) -> pl.DataFrame:
    """Of all machines, since a bad record may name none."""
    return archive.query(
        f"""SELECT time, machine, source, reason, left(record, 300) AS record FROM rejected
        ORDER BY time DESC, id DESC LIMIT {_NEWEST}"""
    )


@panel(every_s=10)
def _records(view: View) -> None:
    st.subheader(view.say("Alerts"))
    table(view, view.read("alerts", _read_alerts), 6)
    count = sum(span.rows for span in view.project.archive.spans("rejected").values())
    st.subheader(view.say("Rejected records: {}", f"{count:,}"))
    if count:
        table(view, view.read("rejected", _read_rejected), 6)
