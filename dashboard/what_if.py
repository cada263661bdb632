"""What other settings would do to torque and thrust."""

import polars as pl
import streamlit as st

from dashboard.view import View
from dashboard.widgets import notice, panel
from storage.archive import Archive
from tunneling.channels import CHANNELS
from tunneling.errors import BorewiseError
from tunneling.intervals.needs import LOADS
from tunneling.intervals.what_if import WhatIf
from tunneling.site import Machine

_RECENT_TICKS = 3000


def _learn(archive: Archive, machine: Machine) -> WhatIf:
    order, start_ms = "distance_m", None
    if machine.row_is == "sample":
        order, start_ms = "time", archive.start_of_newest("track", machine.name, _RECENT_TICKS)
    sql = f"SELECT * FROM track ORDER BY {order} DESC LIMIT {_RECENT_TICKS}"
    track: pl.DataFrame = archive.query(sql, machine=machine.name, start_ms=start_ms)
    return WhatIf(machine, track.reverse())


def draw(view: View) -> None:
    st.subheader(view.say("What if"))
    try:
        what_if = view.read("track", _learn)
    except BorewiseError as error:
        notice(view.say.message(str(error)))
    else:
        # Learned once a visit, so that the sliders' ranges hold still while they are moved.
        _try_settings(view, what_if)


@panel()
def _try_settings(view: View, what_if: WhatIf) -> None:
    say = view.say
    sliders, results = st.columns([2, 3], gap="large")
    settings = {}
    for name, (low, high) in what_if.supported.items():
        now = settings[name] = min(max(what_if.current[name], low), high)
        if low < high:
            form = "%.1f" if high > 15 else "%.2f"
            settings[name] = sliders.slider(
                say.column(name), low, high, now, (high - low) / 100, form
            )
        else:
            sliders.metric(say.column(name), f"{now:,.1f}")
    proposal = what_if.at(**settings)
    with results:
        with st.container(horizontal=True):
            for load, band in proposal.bands.items():
                unit = CHANNELS[LOADS[load]].unit
                with st.container():
                    st.metric(say.column(LOADS[load]), f"{band.expected:,.0f}")
                    st.caption(f"{say('90% band')}: {band.low:,.0f} – {band.high:,.0f} {unit}")
        if not proposal.supported:
            notice(say("The machine has not been run like this lately, so there is no answer."))
        elif not proposal.within_limits:
            notice(say("The band reaches beyond the machine's limits."), "warning")
        if fastest := what_if.fastest():
            named = (f"{say.column(name)} {fastest.settings[name]:,.1f}" for name in settings)
            notice(say("Fastest within the limits: {}", ", ".join(named)))
    st.caption(" ".join(map(say.message, what_if.caveats)))
