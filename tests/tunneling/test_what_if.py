import msgspec
import numpy as np
import polars as pl
import pytest

from tunneling.errors import NotEnoughDataError
from tunneling.intervals.settings import LoadSettings
from tunneling.intervals.what_if import WhatIf
from tunneling.simulator.scenario import Scenario

SHIELD = Scenario(kind="shield").machine()


def track(power=0.6):
    """Loads that follow a known power of speed. Hard ground is bored slowly, at high loads."""
    random = np.random.default_rng(0)
    rows = np.arange(3000)
    hardness = np.repeat(random.uniform(0.7, 1.4, 15), 200)
    speed = 40 / hardness * np.repeat(random.uniform(0.7, 1.3, 150), 20)
    hardness[-200:], speed[-200:-40], speed[-40:] = 1, np.repeat([30, 50, 35, 45], 40), 40
    noise = random.normal(1, 0.02, (2, len(rows)))
    thrust = 15_000 * hardness * (speed / 40) ** (power / 2) * noise[0]
    return pl.DataFrame(
        {
            "time": pl.Series(rows * 10_000).cast(pl.Datetime("ms", "UTC")),
            "phase": np.where(rows % 200 == 0, "idle", "steady"),
            "speed_mm_min": speed,
            "rpm": 1.5,
            "screw_rpm": speed / 4,
            "torque_knm": 3000 * hardness**2 * (speed / 40) ** power * noise[1],
            "thrust_kn": thrust,
            **dict.fromkeys(SHIELD.groups, thrust / 100),
        }
    )


def limited(**limits):
    return msgspec.structs.replace(SHIELD, loads=LoadSettings(**limits))


def test_loads_follow_speed_though_slow_ground_was_heavy():
    rows = track()
    assert rows.select(pl.corr("speed_mm_min", "torque_knm")).item() < 0

    proposal = WhatIf(SHIELD, rows).at(50)

    band = proposal.bands["torque"]
    assert band.expected == pytest.approx(3000 * 1.25**0.6, rel=0.03)
    assert 0.9 * band.expected < band.low < 3000 * 1.25**0.6 < band.high < 1.1 * band.expected


def test_pressures_and_screw_move_with_speed():
    what_if = WhatIf(SHIELD, track())
    settings = what_if.at(50).settings
    assert settings["screw_rpm"] == pytest.approx(12.5, rel=0.01)
    for group in SHIELD.groups:
        assert settings[group] / what_if.current[group] == pytest.approx(1.25**0.3, rel=0.02)
    assert any("Face pressure and settlement" in caveat for caveat in what_if.caveats)


def test_the_fastest_advance_keeps_the_whole_band_under_the_limit():
    what_if = WhatIf(limited(max_torque_knm=3400, max_thrust_kn=30_000), track())
    fastest = what_if.fastest()
    speed = fastest.settings["speed_mm_min"]
    assert 40 < speed < 40 * (3400 / 3000) ** (1 / 0.6)
    assert fastest.bands["torque"].high <= 3400
    assert not what_if.at(speed + 1).within_limits
    assert WhatIf(limited(max_torque_knm=500), track()).fastest() is None


@pytest.mark.parametrize("settings", [(90, None), (0, None), (40, 3.0), (40, 0), (np.nan, None)])
def test_settings_never_seen_get_no_band(settings):
    proposal = WhatIf(SHIELD, track()).at(*settings)
    assert not proposal.supported and not proposal.bands and not proposal.within_limits


def test_no_faster_advance_is_offered_where_loads_seem_to_fall_with_speed():
    what_if = WhatIf(limited(max_torque_knm=9000, max_thrust_kn=30_000), track(power=-0.3))
    assert what_if.fastest().settings["speed_mm_min"] == pytest.approx(40)
    assert any("does not show" in caveat for caveat in what_if.caveats)


@pytest.mark.parametrize(
    "rows", [track().head(0), track().head(12), track().with_columns(torque_knm=None)]
)
def test_too_little_data_is_said(rows):
    with pytest.raises(NotEnoughDataError, match="What-if needs"):
        WhatIf(SHIELD, rows)
