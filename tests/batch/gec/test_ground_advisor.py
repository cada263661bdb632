import re
from dataclasses import replace
from itertools import pairwise

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from batch.gec.calls import actual_classes
from batch.gec.evaluation import known_at_end
from batch.gec.rivals import RIVALS
from tunneling.gec.advisor import GroundAdvisor
from tunneling.gec.settings import GroundSettings
from tunneling.mapping import Basis, Entry, Mapping
from tunneling.packing import pack, unpack
from tunneling.tables import to_frame

RIVAL = st.sampled_from(list(RIVALS))
BASIS, DIRECTION = st.sampled_from(Basis), st.sampled_from([1, -1])


def advise(drive, model, cuts=()):
    """Messages and alerts, with the state stored and loaded at each cut."""
    state, blocks, alerts = None, [], []
    for start, end in pairwise([0, *sorted(cuts), len(drive.ticks)]):
        advisor = GroundAdvisor(drive.machine, model, state)
        ticks = drive.ticks.take(slice(start, end))
        advice = advisor.advise(ticks, drive.mapping)
        blocks.append(advice.columns | {"key": ticks.key, "machine": "east"})
        alerts += [alert._replace(tick=alert.tick + start) for alert in advice.alerts]
        state = unpack(pack(advisor.save()))
    return to_frame("gec", blocks), alerts


@given(RIVAL, BASIS, DIRECTION, st.sets(st.integers(1, 2_800), max_size=12))
def test_blocks_and_checkpoints_change_nothing(drive_of, models, rival, basis, direction, cuts):
    drive = drive_of((2, 4, 3, 5, 3, 4) * 4, basis, direction, noise=0.15)
    (whole, alerts), (cut, cut_alerts) = (advise(drive, models[rival], c) for c in ((), cuts))
    assert whole.equals(cut)
    assert alerts == cut_alerts


@given(RIVAL, BASIS, DIRECTION, st.integers(100, 1_400))
def test_later_rows_and_unrevealed_mapping_change_nothing(
    drive_of, scaled, models, rival, basis, direction, now
):
    drive = drive_of(basis=basis, direction=direction)
    known = known_at_end(replace(drive, ticks=drive.ticks.take(slice(now))))
    # Class V from the start of the drive on, except for what the last of those ticks may know.
    onward = sorted([1_000, 1_000 + direction * 1e9]) if basis == Basis.CHAINAGE else (0, 1e9)
    entries = [Entry(basis, *onward, 5), *(Entry(basis, *span[1:4]) for span in known.spans)]
    other = replace(scaled(drive, 0.3, slice(now, None)), mapping=Mapping.of(entries))
    before, after = (advise(each, models[rival])[0] for each in (drive, other))
    assert before[:now].equals(after[:now])
    assert not before[now:].equals(after[now:])


@pytest.mark.parametrize("basis", Basis)
@pytest.mark.parametrize("direction", [1, -1])
def test_the_mapping_shows_only_behind_the_lag(drive_of, basis, direction):
    drive = drive_of((2, 4), basis, direction)
    advice = advise(drive, None)[0]
    assert set(advice["status"]) == {"no_model"}
    assert advice["gec"].is_null().all()
    first = {name: advice["mapped_class"].index_of(name) * 0.1 for name in ("II", "IV")}
    assert 6 <= first["II"] <= 7.5
    assert 18 <= first["IV"] <= 19.5
    assert advice["mapped_behind_m"].min() >= 6 - 1e-9


def test_a_correction_by_ring_replaces_a_class_by_chainage(drive_of):
    mapping = Mapping.of([Entry(Basis.CHAINAGE, 1_000, 1_024, 2), Entry(Basis.RING, 4, 8, 5)])
    drive = replace(drive_of((2, 2)), mapping=mapping)
    assert actual_classes(drive)[[59, 60, 119, 120]].tolist() == [2, 5, 5, 2]
    assert advise(drive, None)[0]["mapped_class"][[100, 150, 230]].to_list() == ["II", "V", "II"]


@pytest.mark.parametrize("rival", ["forest", "linear", "paper"])
def test_the_response_alone_reads_new_ground_without_flicker(drive_of, models, rival):
    drive = drive_of((3, 2, 4, 2))
    advice = advise(replace(drive, mapping=Mapping()), models[rival])[0]
    assert advice["status"][:2].to_list() == ["withheld", "ok"]
    assert (advice["gec"].to_numpy() == actual_classes(drive)).mean() > 0.95
    assert advice["gec"][1:].rle().len() <= 7
    assert advice["probabilities"][1:].list.sum().to_numpy() == pytest.approx(1)
    assert not advice["unfamiliar"].any()


def with_long_runs(model, **trust):
    settings = model.settings | {"run_m": 50.0, "trust": model.settings["trust"] | trust}
    return replace(model, settings=settings)


@pytest.mark.parametrize("rival", ["forest", "linear"])
def test_scatter_neither_flickers_nor_raises_alerts(drive_of, models, rival):
    drive = drive_of(np.repeat([3, 4, 3], 4), noise=0.12)

    def outcome(**trust):
        advice, alerts = advise(drive, with_long_runs(models[rival], **trust))
        turns = [each.tick for each in alerts if each.kind == "ground_worsening"]
        return advice["gec"][1:].rle().len() - 1, turns, advice["probabilities"]

    (changes, turns, chances), unheld = outcome(), outcome(patience=0.0)
    assert unheld[0] > 20
    assert len(unheld[1]) > 1
    assert changes <= 3
    (turn,) = turns
    assert 480 <= turn < 510  # Within 3 m of the real one.
    assert chances.equals(unheld[2])


def test_the_hold_yields_to_new_mapping_and_to_dead_channels(drive_of, scaled, models):
    drive, stubborn = drive_of((3, 4, 4)), with_long_runs(models["linear"], patience=1e6)
    advice = advise(drive, stubborn)[0]
    assert advice["class_name"].index_of("IV") == advice["mapped_class"].index_of("IV") == 180

    # The response had said III against the mapping, until the channels died.
    mapped_worse = replace(drive_of((3, 3)), mapping=drive_of((4, 4)).mapping)
    called = advise(scaled(mapped_worse, np.nan, slice(150, None)), stubborn)[0]["class_name"]
    assert (called[149], called[155]) == ("III", "IV")


def test_the_cautious_method_sees_worse_ground_before_the_mapping_does(drive_of, models):
    advice, alerts = advise(drive_of((3, 3, 4, 4)), models["cautious"])
    (alert,) = alerts
    assert 240 < alert.tick < 290
    assert advice["mapped_class"][alert.tick] == "III"
    assert (alert.kind, alert.severity) == ("ground_worsening", "warning")
    load = "(thrust|torque|thrust power|cutter power|FPI|TPI) low"
    assert re.fullmatch(rf"Ground is turning from III to IV \({load}, {load}\)\.", alert.message)
    assert re.fullmatch(f"mapping, {load}, {load}", advice["evidence"][-1])


def test_only_turns_toward_poor_ground_raise_an_alert(drive_of, models):
    _, alerts = advise(drive_of((2, 3, 2, 4, 3, 4, 5), noise=0.01), models["linear"])
    turns = [(each.tick // 120, each.severity) for each in alerts if "worsening" in each.kind]
    assert turns == [(3, "warning"), (5, "warning"), (6, "critical")]


@pytest.mark.parametrize("rival", ["cautious", "forest", "linear"])
def test_a_class_never_seen_is_flagged_and_called_once_it_is_mapped(drive_of, models, rival):
    advice, alerts = advise(drive_of((4, 5, 5)), models[rival])
    assert set(advice["class_name"][210:]) == {"V"}
    assert advice["unfamiliar"][140:].mean() > 0.9
    assert [alert.kind for alert in alerts].count("ground_unfamiliar") == 1


def test_only_the_mapping_announces_ground_better_than_any_seen(drive_of, models):
    called = advise(drive_of((2, 1, 1)), models["linear"])[0]["class_name"]
    assert set(called[1:180]) == {"II"}
    assert set(called[181:]) == {"I"}


def test_after_a_gap_the_mapping_counts_by_chainage(drive_of, models):
    drive = drive_of((2, 2, 3, 3, 4, 4))
    gapped = replace(drive, ticks=drive.ticks.take(np.r_[:200, 600:720]))
    gapped = replace(gapped, ticks=replace(gapped.ticks, distance_m=drive.ticks.distance_m[:320]))
    advice = advise(gapped, models["cautious"])[0]
    assert set(advice["class_name"][202:]) == set(advice["mapped_class"][200:]) == {"IV"}


def test_dead_channels_leave_the_call_to_the_mapping(drive_of, scaled, models):
    dead = scaled(drive_of((4, 4, 4)), np.nan)
    advice = advise(dead, models["linear"])[0]
    assert advice.select("class_name", "evidence").row(-1) == ("IV", "mapping")
    unmapped = advise(replace(dead, mapping=Mapping()), models["linear"])[0]
    assert set(unmapped["status"]) == {"withheld"}
    assert unmapped["probabilities"].is_null().all()


def test_a_model_of_other_classes_is_not_served(drive_of, models):
    drive = drive_of()
    advisor = GroundAdvisor(drive.machine, models["linear"])
    advisor.advise(drive.ticks, drive.mapping)
    soils = msgspec.structs.replace(drive.machine, ground=GroundSettings(classes=("clay", "sand")))
    advice = GroundAdvisor(soils, models["linear"], advisor.save()).advise(drive.ticks, Mapping())
    assert "other classes" in advice.columns["reason"]
    assert not advice.columns["gec"].any()
