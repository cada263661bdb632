"""The ground class along the drive, as predicted and as mapped."""

import numpy as np
import polars as pl

from storage.archive import Archive
from storage.mapping_store import load_mapping
from storage.reports.plots import Lane, Trace, plain
from storage.reports.series import Stretch
from tunneling.labels.language import Language
from tunneling.rows import NO_TIME
from tunneling.site import Machine
from tunneling.ticks import ticks_at

TABLES = "track gec mapping"
#: Cividis, from good ground to bad: it darkens steadily, for any color vision.
_SHADES = ("#fee838", "#c8b866", "#958f78", "#666970", "#35456c")
#: A bin stands for the tunnel back to the bin before, unless that is further than this.
_GAP_M = 10.0


def read_classes(archive: Archive, machine: Machine, stretch: Stretch) -> pl.DataFrame:
    """A row a bin: the class most often ``predicted`` in it, and the one ``mapped`` (0: none)."""
    place = f"floor(chainage_m / {stretch.bin_width})"
    bins = stretch.query(
        archive,
        machine,
        f"""SELECT {place} AS bin, min(chainage_m) AS first, max(chainage_m) AS last,
            avg(chainage_m) AS chainage_m, round(avg(ring)) AS ring,
            avg(epoch_ms(time))::BIGINT AS time_ms
        FROM track WHERE {{within}} GROUP BY 1 ORDER BY 1""",
    )
    calls = stretch.query(
        archive,
        machine,
        f"""SELECT {place} AS bin, mode(gec) AS predicted, 100 * min(confidence) AS low,
            100 * max(confidence) AS high, bool_or(in_training) AS in_training
        FROM gec WHERE {{within}} AND status = 'ok' GROUP BY 1""",
    )
    middles = ticks_at(
        bins["time_ms"].fill_null(NO_TIME).to_numpy(),
        bins["chainage_m"].to_numpy(),
        bins["ring"].to_numpy(),
    )
    mapped = load_mapping(archive, machine).classes(middles, machine.direction)
    bins = bins.with_columns(mapped=mapped).join(calls, "bin", "left", maintain_order="left")
    return bins.with_columns(pl.col("predicted").fill_null(0))


def class_lanes(machine: Machine, bins: pl.DataFrame, say: Language) -> list[Lane]:
    """A strip for each that has anything, with the class written in each run wide enough."""
    titles = {"predicted": say("Predicted class"), "mapped": say("Mapped class")}
    hidden = {"visible": False, "fixedrange": True}
    return [
        Lane(title, [_strip(machine, bins, name)], 0.2, hidden)
        for name, title in titles.items()
        if bins[name].sum()
    ]


def _strip(machine: Machine, bins: pl.DataFrame, name: str) -> Trace:
    step_m = pl.col("first") - pl.col("last").shift()
    apart = (step_m > pl.max_horizontal(_GAP_M, 2 * (pl.col("last") - pl.col("first")))).fill_null(
        True
    )
    half_m = pl.when(apart).then(0.5).otherwise(step_m / 2)
    names = machine.ground.classes
    runs = (
        bins.with_columns(
            run=(apart | (pl.col(name) != pl.col(name).shift())).cum_sum(),
            first=pl.col("first") - half_m,
            last=pl.col("last") + half_m.shift(-1).fill_null(0),
        )
        .filter(pl.col(name).is_between(1, len(names)))
        .group_by("run", maintain_order=True)
        .agg(pl.min("first"), pl.max("last"), code=pl.first(name))
    )
    shades = np.linspace(0, len(_SHADES) - 1, len(names)).round().astype(int)
    return {
        "type": "bar",
        "orientation": "h",
        "base": runs["first"].to_list(),
        "x": (runs["last"] - runs["first"]).to_numpy(),
        "y": np.zeros(len(runs)),
        "marker": {
            "color": [_SHADES[shades[code - 1]] for code in runs["code"]],
            "line": {"width": 0},
        },
        "text": [plain(names[code - 1]) for code in runs["code"]],
        "textposition": "inside",
        "insidetextanchor": "middle",
        "textangle": 0,
        "hoverinfo": "text",
    }
