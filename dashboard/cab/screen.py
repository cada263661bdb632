"""What the cab shows of a moment, and what it holds back."""

import re
import time
from functools import partial
from typing import Any, NamedTuple

import streamlit as st

from dashboard.cab import drawings
from dashboard.cab.moment import Moment, Row
from dashboard.markup import render
from dashboard.states import Shown, describe
from dashboard.view import View
from storage.health import MachineHealth
from tunneling.channels import CHANNELS
from tunneling.gec import needs as ground_needs
from tunneling.intervals import needs as load_needs
from tunneling.labels.language import Language, is_derived
from tunneling.site import Machine
from tunneling.steering import needs as steering_needs

_LACKING = {
    "gec": ground_needs.lacking,
    "intervals": load_needs.lacking,
    "policy": steering_needs.lacking,
}
_ARROWS = {"Steer left": "◀", "Steer right": "▶", "Steer up": "▲", "Steer down": "▼"}


class Issued(NamedTuple):
    """One kind of advice: its row, or else why there is none."""

    row: Row | None
    headline: str = ""
    reason: str = ""


def live_screen(view: View, health: MachineHealth, moment: Moment | None) -> str:
    state = describe(health, view.say)
    if health.state == "boring" and moment and _is_behind(view.machine, moment, health.last_row_ms):
        detail = view.say("Rows arrive, but the advice has not kept up with them.")
        state = Shown("lost", "▲", view.say("advice is behind"), detail)
    time_ms = health.last_row_ms or (moment.time_ms if moment else None)
    return _screen(view, state, moment, time_ms, past=False)


def past_screen(view: View, moment: Moment, time_ms: int | None) -> str:
    say, phase = view.say, moment.tick["phase"]
    issued_live = all(row["live"] for row in moment.advice.values())
    detail = (
        "" if issued_live else say("Worked out from the log afterward; the cab did not show it.")
    )
    if phase == "idle":
        state = Shown("resting", "■", say("machine stopped"), detail)
    elif _is_behind(view.machine, moment, time_ms):
        state = Shown("lost", "✕", say("feed lost"), say("The log has a gap here."))
    else:
        state = Shown("live", "●", f"{say('boring')} · {say(phase)}", detail)
    return _screen(view, state, moment, time_ms or moment.time_ms, past=True)


def _is_behind(machine: Machine, moment: Moment, row_ms: int | None) -> bool:
    """By the machine's own clock, which may be years old or run fast."""
    if machine.row_is != "sample" or row_ms is None or moment.time_ms is None:
        return False
    return row_ms - moment.time_ms > 1000 * (machine.cadence_s + machine.cycles.gap_s)


def _issued(view: View, state: Shown, moment: Moment | None, table: str) -> Issued:
    say, row = view.say, moment.advice.get(table) if moment else None
    if reason := _LACKING[table](view.machine):
        return Issued(None, say("Turned off"), say.message(reason))
    if state.tone == "lost":
        return Issued(None, say("No advice"), say("The data is old."))
    if row and row["status"] == "no_model":
        return Issued(None, say("No model yet"), say.message(row["reason"] or ""))
    stopped = state.tone == "resting" or moment is None or moment.tick["phase"] == "idle"
    if stopped and (table != "gec" or row is None):
        return Issued(None, say("No advice"), say("The machine is not boring."))
    if row is None:
        return Issued(None, say("No advice"), say("None was issued for this moment."))
    if row["status"] != "ok":
        return Issued(None, say("Advice withheld"), say.message(row["reason"] or ""))
    return Issued(row, reason=say.message(row["reason"] or ""))


def _screen(
    view: View, state: Shown, moment: Moment | None, time_ms: int | None, past: bool
) -> str:
    machine, say = view.machine, view.say
    ground, loads, steering = (_issued(view, state, moment, table) for table in _LACKING)
    tick = moment.tick if moment else {}
    age_s = tick.get("guidance_age_s")
    is_boring = state.tone != "resting" and tick.get("phase", "idle") != "idle"
    return render(
        "cab.html",
        view=view,
        say=say,
        titled=partial(_titled, say),
        limits=machine.steering,
        derived=is_derived(machine),
        state=state,
        past=past,
        time_ms=time_ms,
        tick=tick,
        old_guidance_s=age_s if age_s and age_s > machine.steering.stale_guidance_s else None,
        target=moment and drawings.target(machine, moment),
        paths=moment
        and {
            axis: drawings.path(machine, moment, steering.row, axis)
            for axis in ("horizontal", "vertical")
        },
        steering=steering,
        orders=_orders(steering.row, say),
        setpoints=_setpoints(machine, steering.row, say),
        ground=ground,
        loads=loads,
        gauges=[
            {
                "name": say.name(channel),
                "unit": CHANNELS[channel].unit,
                "value": tick.get(channel) if is_boring else None,
                "band": loads.row and drawings.gauge(loads.row, load, tick.get(channel)),
            }
            for load, channel in load_needs.LOADS.items()
            if channel in machine.channels
        ],
        alerts=moment.alerts if moment else [],
    )


def _titled(say: Language, text: str) -> str:
    """With titles in place of channel names such as ``group_4_bar``."""
    return say.message(re.sub(r"\b[a-z]+_\w+", lambda name: say.name(name[0]), text))


def _orders(policy: Row | None, say: Language) -> list[tuple[str, str, str]]:
    """Each sentence of the instruction as an arrow, the way to steer, and by how much."""
    sentences = re.split(r"(?<=\.) ", policy["instruction"] or "") if policy else []
    parts = (sentence.removesuffix(".").partition(": ") for sentence in sentences)
    return [(_ARROWS.get(way, "＝"), say(way), say.message(amount)) for way, _, amount in parts]


def _setpoints(machine: Machine, policy: Row | None, say: Language) -> list[dict[str, Any]]:
    values = (policy["setpoints"] or []) if policy else []
    return [
        {"name": say.name(control), "value": value, "unit": CHANNELS[control].unit}
        for control, value in zip(steering_needs.controls(machine), values, strict=False)
        if value is not None
    ]


def show(html: str, key: str, frozen_text: str | None = None) -> None:
    """With ``frozen_text``, the browser covers the screen with it once refreshes stop coming."""
    component = st.components.v2.component(
        "cab",
        html='<div id="screen"></div><div id="frozen" role="alert" hidden></div>',
        css=render("cab.css"),
        js=render("cab.js"),
    )
    component(key=key, data={"html": html, "frozenText": frozen_text, "at": time.time()})
