"""Plotly charts that are updated in place. Streamlit's own is built anew whenever its data changes,
which flickers and loses the viewer's zoom."""

from typing import Any

import streamlit as st
from plotly.io.json import to_json_plotly

from dashboard.markup import render
from storage.reports.plots import Figure


def chart(figure: Figure, key: str, showing: object = "", tells_zoom: bool = False) -> None:
    """The zoom lasts until ``showing`` changes. ``zoom`` reads it, if the chart tells it."""
    component = st.components.v2.component(
        "chart", html='<div class="chart"></div>', js=render("chart.js"), isolate_styles=False
    )
    layout = figure["layout"] | {"uirevision": repr(showing)}
    component(
        key=key,
        data={"figure": to_json_plotly(figure | {"layout": layout}), "tellsZoom": tells_zoom},
        height=layout["height"],
        on_zoom_change=lambda: None,
    )


def zoom(key: str, showing: object) -> tuple[float, float] | None:
    """The lowest and highest x in view, if the viewer has zoomed. Dates are in milliseconds."""
    told: dict[str, Any] = (st.session_state.get(key) or {}).get("zoom") or {}
    if told.get("showing") != repr(showing):
        return None
    return float(min(told["range"])), float(max(told["range"]))
