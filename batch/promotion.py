"""Which data a candidate is tested on, and whether it has earned promotion.

The model that is tested is the model that is served, so it never learns from the newest data. To
keep it fresh, that stretch is short: it is capped, and each later job halves what is left of it.
"""

from datetime import UTC, datetime

import numpy as np

from storage.drives import Drive
from storage.registry import DataRange
from tunneling.arrays import Floats
from tunneling.errors import NotEnoughDataError
from tunneling.model import Model, Task
from tunneling.rows import NO_TIME
from tunneling.ticks import Ticks

_TEST_SHARE = 0.2
# Some 55 hours of boring at the default cadence.
_MOST_TEST_TICKS = 20_000
# Fewer rows of a table, or ticks of a log, would leave the verdict to chance.
_LEAST_TEST_ROWS, _LEAST_TEST_TICKS = 15, 50

RIVALS: dict[Task, str] = {
    "gec": "the last mapped class",
    "intervals": "the last known load",
    "policy": "no change",
}


def choose_test_start(task: Task, drive: Drive, served: Model | None) -> int:
    """The first tick of a stretch that the served model has not learned from."""
    ticks = drive.ticks
    classes = drive.mapping.classes(ticks, drive.machine.direction)
    scorable = ticks.boring & (classes > 0) if task == "gec" else ticks.boring
    places = np.flatnonzero(scorable)
    kind = "mapped ticks" if task == "gec" else "ticks of boring"
    least = _LEAST_TEST_TICKS if drive.machine.row_is == "sample" else _LEAST_TEST_ROWS
    unseen = int((ticks.progress[places] > served.trained_until).sum()) if served else len(places)
    # The other half is what the candidate learns that the served model has not.
    most = unseen // 2
    if most < least:
        new = f" that {served.version} has not learned from" if served else ""
        fix = " Add the geologist's classes with `borewise mapping`." if task == "gec" else ""
        raise NotEnoughDataError(
            f"Training and testing need at least {2 * least} {kind}{new}. There are {unseen}.{fix}"
        )
    count = min(max(int(_TEST_SHARE * len(places)), least), _MOST_TEST_TICKS, most)
    if task == "gec":
        # While the ground stays the same, the last mapped class is perfect and proves nothing.
        changes = np.flatnonzero(np.diff(classes[places[-most:]]))
        if len(changes):
            count = min(max(count, most - changes[-1] + count // 4), most)
    return int(places[-count])


def judge(
    task: Task, candidate: Floats, rival: Floats, served: Floats | None
) -> tuple[bool, str, dict[str, float]]:
    """From each one's losses on the test data: whether to promote, why, and the mean losses."""
    scored = np.isfinite(rival)
    if not scored.any():
        raise NotEnoughDataError("Nothing in the newest data can be scored yet.")
    losses = {"candidate": candidate, "rival": rival} | (
        {} if served is None else {"served": served}
    )
    # Where a model gives no answer it counts as the rival, so that silence earns it nothing.
    means = {
        name: float(np.where(np.isnan(each), rival, each)[scored].mean())
        for name, each in losses.items()
    }
    if not np.isfinite(means["candidate"]) or np.isnan(candidate[scored]).mean() > 0.5:
        return False, "It gave no usable answer on the test data.", {"rival": means["rival"]}
    names = {"rival": RIVALS[task], "served": "the served model"}
    others = {name: f"{names[name]} ({means[name]:.4g})" for name in means if name in names}
    better = [text for name, text in others.items() if means[name] <= means["candidate"]]
    verdict = (
        f"does not beat {' or '.join(better)}"
        if better
        else f"beats {' and '.join(others.values())}"
    )
    finite = {name: mean for name, mean in means.items() if np.isfinite(mean)}
    return not better, f"Its loss on later data, {means['candidate']:.4g}, {verdict}.", finite


def data_range(ticks: Ticks, stretch: slice) -> DataRange:
    times, chainages = ticks.time_ms[stretch], ticks.chainage_m[stretch]
    start, end = (
        None if ms == NO_TIME else datetime.fromtimestamp(ms / 1000, UTC) for ms in times[[0, -1]]
    )
    known = chainages[~np.isnan(chainages)]
    first, last = known[[0, -1]].round(2).tolist() if len(known) else (None, None)
    return DataRange(
        ticks=len(times),
        start_time=start,
        end_time=end,
        start_chainage_m=first,
        end_chainage_m=last,
    )
