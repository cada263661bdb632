"""``borewise evaluate gec``: walks forward through a drive, with the mapping arriving late."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from batch.gec import report
from batch.gec.calls import Calls, actual_classes, advised, join_calls, last_mapped
from batch.gec.lesson import Lesson, lesson_of
from batch.gec.measures import gains, measures
from batch.gec.rivals import paper
from batch.gec.training import fit, fit_rivals
from batch.scoring import Scores, predictions, write_predictions, write_scores
from storage.drives import Drive
from storage.progress import progress_bar
from tunneling.arrays import Ints, State
from tunneling.errors import NotEnoughDataError
from tunneling.gec.advisor import GroundAdvisor
from tunneling.gec.trail import Trail, along
from tunneling.mapping import BASIS, END, START, Basis, Mapping
from tunneling.model import Model

HEADLINE = ("accuracy", "macro_f1", "accuracy_gain", "brier")
BLOCKS = 6
_TRAINING_SHARE = 0.4
#: About as many rows as the paper had.
_PAPER_ROWS = 150_000


def evaluate(drive: Drive, test_from: int | None, out: Path, seed: int = 0) -> Scores:
    actual = actual_classes(drive)
    if not actual.any():
        raise NotEnoughDataError(
            f"None of the ground that {drive.machine.name} has bored is mapped. Give the "
            "geologist's sheet with --mapping, and check that its chainages are this drive's."
        )
    end = int(np.flatnonzero(actual)[-1]) + 1
    start = int(_TRAINING_SHARE * end) if test_from is None else test_from
    if start >= end:
        raise NotEnoughDataError("No ground is mapped after --test-from. Choose an earlier one.")
    edges = np.unique(np.linspace(start, end, BLOCKS + 1).astype(np.int64)).tolist()
    with progress_bar("Scoring the ground class", len(edges), "fits") as bar:
        walk = Walk(drive, seed)
        for first, last in pairwise(edges):
            walk.refit_and_advise(first, last)
            bar.update()
        shuffled, channels = _shuffled(drive, seed)

    scored = np.flatnonzero(actual[start:end])
    ticks, truth = drive.ticks.take(start + scored), actual[start + scored]
    calls = {name: join_calls(parts).take(scored) for name, parts in walk.calls.items()}
    classes = drive.machine.ground.classes
    scores = {name: measures(each, truth, classes) for name, each in calls.items()}
    for name in ("served", "paper"):
        scores[name] |= gains(calls[name], calls["last_mapped"], truth)
    scores["paper_shuffled"] = measures(*shuffled, classes)

    write_scores(out, scores)
    called = {name: np.where(each.gec, each.gec, np.nan) for name, each in calls.items()}
    parts = [predictions(name, "gec", ticks, truth, gec) for name, gec in called.items()]
    write_predictions(out, [part.cast({"predicted": part["actual"].dtype}) for part in parts])
    report.write(out, drive.machine, ticks, truth, calls, scores, walk.models, channels)
    return scores


class Walk:
    """As in a worker, each new model takes over the state that the last one left."""

    def __init__(self, drive: Drive, seed: int) -> None:
        self._drive, self._seed = drive, seed
        self._states: dict[str, State] = {}
        self._trail = Trail(drive.machine)
        #: The served model of each block.
        self.models: list[Model] = []
        #: A part a block, for each method.
        self.calls: dict[str, list[Calls]] = {}

    def refit_and_advise(self, first: int, last: int) -> None:
        drive, machine = self._drive, self._drive.machine
        past = replace(drive, ticks=drive.ticks.take(slice(first)))
        try:
            served = fit(past, self._seed)
            as_written = fit_rivals(_paper_lesson(past), ["paper"], self._seed, False)["paper"]
        except NotEnoughDataError as error:
            raise NotEnoughDataError(f"{error} A later --test-from gives more.") from error
        models = {"served": served, "paper": as_written.to_model(served.trained_until)}
        if not self.models:
            last_mapped(self._trail, past)
            for name, model in models.items():
                advised(advisor := GroundAdvisor(machine, model), past)
                self._states[name] = advisor.save()
        self.models.append(served)

        frozen = replace(drive, mapping=known_at_end(past))
        unaided = GroundAdvisor(machine, served, self._states["served"])
        frozen_trail = Trail(machine, self._trail.save())
        block = {}
        for name, model in models.items():
            advisor = GroundAdvisor(machine, model, self._states[name])
            block[name] = advised(advisor, drive, first, last)
            self._states[name] = advisor.save()
        block["last_mapped"] = last_mapped(self._trail, drive, first, last)
        block["served_no_new_mapping"] = advised(unaided, frozen, first, last)
        block["last_mapped_no_new_mapping"] = last_mapped(frozen_trail, frozen, first, last)
        for name, calls in block.items():
            self.calls.setdefault(name, []).append(calls)


def known_at_end(drive: Drive) -> Mapping:
    """The mapping, cut off where the drive's last tick can no longer see it."""
    machine, ticks = drive.machine, drive.ticks
    along_m = along(machine, ticks)
    cut_m = along_m[-1] - machine.ground.mapping_lag_m
    behind = along_m <= cut_m
    spans = drive.mapping.spans.copy()
    for basis, places in ((Basis.RING, ticks.ring), (Basis.TIME, ticks.time_ms * 1.0)):
        cut = np.fmax.reduce(places[behind], initial=-np.inf)
        spans[spans[:, BASIS] == basis, END] = spans[spans[:, BASIS] == basis, END].clip(max=cut)
    by_chainage = spans[:, BASIS] == Basis.CHAINAGE
    if machine.direction > 0:
        spans[by_chainage, END] = spans[by_chainage, END].clip(max=cut_m)
    else:
        spans[by_chainage, START] = spans[by_chainage, START].clip(min=-cut_m)
    return Mapping(spans[spans[:, START] < spans[:, END]])


def _paper_lesson(drive: Drive) -> Lesson:
    """The paper reads single rows, not stations."""
    stride = len(drive.ticks) // _PAPER_ROWS + 1
    return lesson_of(replace(drive, ticks=drive.ticks.take(slice(None, None, stride))), 0.0)


def _shuffled(drive: Drive, seed: int) -> tuple[tuple[Calls, Ints], list[str]]:
    """The paper's own test, on a random fifth of the cleaned rows; and the channels it chose."""
    lesson = _paper_lesson(drive)
    fifth = np.random.default_rng(seed).permutation(len(lesson.gec)) % 5 == 0
    taught = replace(lesson, gec=lesson.gec * ~fifth)
    model = fit_rivals(taught, ["paper"], seed, False)["paper"]
    clean = fifth & paper.clean_rows(lesson, model.reader.inputs)
    test = np.flatnonzero(clean if clean.any() else fifth & lesson.mapped)
    calls = advised(GroundAdvisor(drive.machine, model.to_model(0.0)), lesson.drive)
    channels = [lesson.names[place] for place in model.reader.inputs]
    return (calls.take(test), lesson.gec[test]), channels
