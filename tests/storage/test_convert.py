import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from storage.convert import convert
from tests.log_files import MACHINE, START_MS, imported, log, machine, write
from tunneling.identity import row_ids
from tunneling.rows import RawRows, join_rows
from tunneling.site import Source, unmapped

NAN = np.nan


def _raw(**columns):
    numbers = [[NAN if isinstance(c, str) else c for c in cells] for cells in columns.values()]
    text = {
        tag: pl.Series([cell if isinstance(cell, str) else None for cell in cells])
        for tag, cells in columns.items()
        if any(isinstance(cell, str) for cell in cells)
    }
    return RawRows(tuple(columns), np.array(numbers, float), text)


def _channel(name, source, **columns):
    count = len(next(iter(columns.values())))
    raw = _raw(Time=[START_MS] * count, **columns)
    return convert(machine(channels={name: source}), raw).rows.column(name).tolist()


def test_units_signs_means_and_differences():
    assert _channel("thrust_kn", Source(column="F", unit="MN"), F=[1.5]) == [1500]
    assert _channel("torque_knm", Source(column="T", unit="(MN.M)"), T=[-2]) == [2000]
    assert _channel("stroke_mm", Source(column=("a", "b"), unit="m"), a=[1], b=[2]) == [1500]
    lift = Source(column="a", minus="b", sign=-1)
    assert _channel("gripper_difference_mm", lift, a=[1], b=[4]) == [3]
    assert _channel("chainage_m", Source(column="c"), c=["K12+345.6", 7]) == [12_345.6, 7]


def test_sentinels_are_blanked_in_channels_and_kept_in_the_source():
    thrust = [-999, -2_147_483_648, 9e6, -30, 32_767]
    converted = convert(MACHINE, _raw(Time=[START_MS] * 5, Thrust=thrust, Deviation=[-999] * 5))
    np.testing.assert_array_equal(converted.rows.column("thrust_kn"), [NAN, NAN, NAN, 0, 32_767])
    assert converted.rows.column("Thrust").tolist() == thrust
    assert converted.blanked == {"thrust_kn": 3, "head_vertical_mm": 5}


def test_penetration_and_speed_follow_from_each_other():
    raw = _raw(Time=[START_MS] * 3, Speed=[60, 0, 5], RPM=[6, 0, 0])
    np.testing.assert_array_equal(
        convert(MACHINE, raw).rows.column("penetration_mm_rev"), [10, 0, NAN]
    )
    other = machine(
        channels={"rpm": Source(column="RPM"), "penetration_mm_rev": Source(column="Speed")}
    )
    assert convert(other, raw).rows.column("speed_mm_min").tolist() == [360, 0, 0]


def test_names_of_the_source_never_collide_with_channels():
    raw = _raw(time=[START_MS], rpm=[6], THRUST=[9], ID=[1], oil=[40], OIL=[41], Note=["wet"])
    rows = convert(MACHINE, raw).rows
    own = len(MACHINE.channel_names)
    assert rows.names[own:] == ("RPM (source)", "Thrust", "ID (source)", "oil", "OIL.1")
    assert unmapped(MACHINE, rows.names) == ("ID (source)", "oil", "OIL.1")
    assert list(rows.text) == ["Note (text)"]


def test_rows_without_a_time_or_a_channel_are_set_aside():
    times = [START_MS, NAN, "noon", "01/02/2024 10:00", START_MS]
    converted = convert(MACHINE, _raw(Time=times, Deviation=[1, 1, 1, 1, NAN], oil=[40] * 5))
    assert converted.kept.tolist() == [0]
    said = ["no time", "no readable", "day and month", "none of the machine's channels"]
    assert [place for place, _ in converted.set_aside] == [1, 2, 3, 4]
    assert all(why.startswith(s) for (_, why), s in zip(converted.set_aside, said, strict=True))


def test_a_live_record_has_the_id_of_the_row_in_the_file(tmp_path):
    rows, _ = imported(write(tmp_path / "log.csv", log(1) * 2))
    cells = {"RPM": 6.123, "Speed": 60.25, "Torque (kN·m)": 2500, "Thrust": 15_000.5}
    columns = {tag: [cell] * 2 for tag, cell in {**cells, "Deviation": -12.5, "spare": NAN}.items()}
    live = _raw(Time=[START_MS, "2024-03-14T09:00:07Z"], _repeat=[NAN, 1], **columns)
    assert convert(MACHINE, live).rows.id.tolist() == rows.id.tolist()


def test_ids_never_change():
    assert row_ids(np.array([START_MS]), np.array([[1.5], [-0.0], [NAN]])).tolist() == [
        -2576270140525336291
    ]


@given(
    st.lists(
        st.tuples(
            st.sampled_from([START_MS, "2024-10-27 02:10", "2024-10-27 02:50", "13/02/2024", "?"]),
            st.sampled_from([15_000, -999, NAN, "#N/A"]),
        ),
        min_size=1,
        max_size=8,
    )
)
def test_a_live_row_does_not_depend_on_its_batch(cells):
    times, thrusts = zip(*cells, strict=True)
    together = convert(MACHINE, _raw(Time=times, Thrust=thrusts)).rows
    singly, after_ms = [], None
    for time, thrust in cells:
        singly.append(convert(MACHINE, _raw(Time=[time], Thrust=[thrust]), after_ms).rows)
        after_ms = int(singly[-1].time_ms[0]) if len(singly[-1]) else after_ms
    assert join_rows(singly).id.tolist() == together.id.tolist()
    assert join_rows(singly).column("thrust_kn") == pytest.approx(
        together.column("thrust_kn"), nan_ok=True
    )
