"""Fits the rivals, tries them on the most recent mapped ground, and keeps the winner."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.special import log_softmax

from batch.gec.calls import Calls, actual_classes, advised, join_calls, last_mapped
from batch.gec.knowledge import knowledge_of, mean_run_m
from batch.gec.lesson import Lesson, lesson_of
from batch.gec.rivals import RIVALS
from storage.drives import Drive
from tunneling.arrays import Floats, Ints
from tunneling.errors import NotEnoughDataError
from tunneling.gec.advisor import GroundAdvisor
from tunneling.gec.learned import GroundModel
from tunneling.gec.trail import Trail
from tunneling.model import Model

#: The trials walk forward through these shares of the mapped stations, with a refit at each.
_TRIALS = (0.5, 0.75, 1.0)
_SHARPNESS = np.geomspace(0.4, 2.5, 21)


def fit(drive: Drive, seed: int = 0, quick: bool = False) -> Model:
    lesson = lesson_of(drive)
    actual, tried = _trials(lesson, seed, quick)
    trial_losses = {name: calls.losses(actual) for name, calls in tried.items()}
    winner = _winner(trial_losses)
    model = fit_rivals(lesson, [winner], seed, quick)[winner]
    if tried:
        sharpness = model.trust.sharpness * _sharpness(tried[winner], actual)
        model = replace(model, trust=model.trust._replace(sharpness=sharpness))
    return model.to_model(
        float(drive.ticks.progress[-1]),
        trial_losses={name: round(float(each.mean()), 4) for name, each in trial_losses.items()},
    )


def losses(drive: Drive, model: Model | None, test_from: int) -> Floats:
    if model is None:
        calls = last_mapped(Trail(drive.machine), drive)
    else:
        calls = advised(GroundAdvisor(drive.machine, model), drive)
    return calls.take(slice(test_from, None)).losses(actual_classes(drive)[test_from:])


def fit_rivals(
    lesson: Lesson, names: Iterable[str], seed: int, quick: bool
) -> dict[str, GroundModel]:
    rivals = {name: RIVALS[name] for name in names}
    readers = {each: each(lesson, seed, quick) for each in {rival.fit for rival in rivals.values()}}
    shared = (
        lesson.drive.machine.ground.classes,
        lesson.columns,
        lesson.station_m,
        mean_run_m(lesson),
        knowledge_of(lesson),
    )
    return {
        name: GroundModel(name, *shared, readers[rival.fit], rival.trust)
        for name, rival in rivals.items()
    }


def _trials(lesson: Lesson, seed: int, quick: bool) -> tuple[Ints, dict[str, Calls]]:
    """The actual classes of the stations tried, and each rival's calls. No rivals if too few."""
    drive, mapped = lesson.drive, np.flatnonzero(lesson.mapped)
    places: list[int] = []
    tried: dict[str, list[Calls]] = {}
    for first, last in pairwise(int(share * len(mapped)) for share in _TRIALS):
        test = mapped[first:last]
        with suppress(NotEnoughDataError):
            earlier = lesson_of(replace(drive, ticks=drive.ticks.take(slice(test[0]))))
            for name, model in fit_rivals(earlier, RIVALS, seed, quick).items():
                calls = advised(GroundAdvisor(drive.machine, model.to_model(0.0)), drive)
                tried.setdefault(name, []).append(calls.take(test))
            places.extend(test)
    return lesson.gec[places], {name: join_calls(parts) for name, parts in tried.items()}


def _winner(trial_losses: dict[str, Floats]) -> str:
    """The first rival, unless another leads it by more than the standard error of the lead.

    The trials hold few changes of class, so a smaller lead is mostly luck.
    """
    default = next(iter(RIVALS))
    clear = {}
    for name, each in trial_losses.items():
        parts = np.array_split(trial_losses[default] - each, min(10, len(each)))
        leads = np.array([part.mean() for part in parts])
        if leads.mean() > leads.std() / np.sqrt(max(len(leads) - 1, 1)):
            clear[name] = each.mean()
    return min(clear, key=clear.__getitem__, default=default)


def _sharpness(calls: Calls, actual: Ints) -> float:
    """Temperature scaling, drawn toward 1 where the trials held few runs of a class."""
    called = calls.gec > 0
    scores, truth = np.log(calls.chances[called] + 1e-12), actual[called] - 1
    if not len(truth):
        return 1.0
    runs = np.count_nonzero(np.diff(truth)) + 1
    fits = [
        runs * log_softmax(each * scores, axis=1)[np.arange(len(truth)), truth].mean()
        - 2 * np.log(each) ** 2
        for each in _SHARPNESS
    ]
    return float(_SHARPNESS[np.argmax(fits)])
