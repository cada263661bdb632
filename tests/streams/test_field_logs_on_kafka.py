"""Real logs through replay, a worker and training."""

import uuid
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

import borewise as api
from tests.kafka_site import messages
from tests.support import EXAMPLES, borewise, wait_for

pytestmark = pytest.mark.xdist_group("kafka")


@pytest.fixture
def site_on_kafka(tmp_path, broker):
    def options(example):
        prefix, site = f"test-{uuid.uuid4().hex[:8]}", tmp_path / "site.toml"
        site.write_text(
            f'topic_prefix = "{prefix}"\n' + (EXAMPLES / example).read_text("utf-8"), "utf-8"
        )
        return prefix, ("--site", site, "--broker", broker.address, "--dir", tmp_path / "live")

    return options


def near(text, day, times, margin_s):
    found = datetime.fromisoformat(text)
    labels = (datetime.fromisoformat(f"{day} {time}") for time in times.split())
    zone, margin = ZoneInfo("Asia/Shanghai"), timedelta(seconds=margin_s)
    return any(abs(found - label.replace(tzinfo=zone)) <= margin for label in labels)


# Model-labelled: start, steady phase, end and advance.
YINSONG = [("00:12:55 00:13:47", "00:17", "00:49:30", 1850), ("03:14:41", "03:17", "03:25:31", 470)]
GRIPPER = [("16:04:59", None, "16:28:07", 830), ("17:01:00 17:02:01", None, "17:31:52", 990)]


@pytest.mark.parametrize(
    ("example", "log", "day", "labels", "margin_s"),
    [
        ("yinsong.toml", "yinsong/20171113.zip", "2017-11-13", YINSONG, 10),
        ("gripper-30s.toml", "gripper-30s", "2023-10-24", GRIPPER, 62),
    ],
)
def test_replay_publishes_the_labelled_cycles_and_run_gives_the_same(
    field_data, broker, start, site_on_kafka, tmp_path, example, log, day, labels, margin_s
):
    prefix, options = site_on_kafka(example)
    worker = start("worker", *options)
    borewise("replay", field_data / log, *options)
    borewise("run", field_data / log, "--site", EXAMPLES / example, "--dir", tmp_path / "run")

    for table in ("samples", "cycles", "track", "gec"):
        sql = f"SELECT COLUMNS(lambda name: name != 'live') FROM {table} ORDER BY time, id"
        expected = api.query(sql, tmp_path / "run")
        filled = [column.name for column in expected if column.null_count() < len(expected)]
        wait_for(
            lambda sql=sql, expected=expected, filled=filled: (
                (live := api.query(sql, tmp_path / "live")).height == expected.height
                and live[filled].equals(expected[filled])
            ),
            f"the same {table} as run gave",
        )
    worker.stop()

    published = {cycle["id"]: cycle for cycle in messages(broker.address, f"{prefix}.cycles")}
    for cycle, (starts, steady, end, advance_mm) in zip(published.values(), labels, strict=True):
        assert near(cycle["start_time"], day, starts, margin_s)
        assert near(cycle["end_time"], day, end, margin_s)
        assert steady is None or near(cycle["steady_time"], day, steady, 60)
        assert cycle["advance_mm"] == pytest.approx(advance_mm, rel=0.03)


def test_a_running_worker_serves_intervals_learned_from_the_first_120_rings(
    field_data, broker, start, site_on_kafka, tmp_path
):
    prefix, options = site_on_kafka("slurry-shield.toml")
    rings = sorted((field_data / "slurry-shield").glob("*.csv"))

    def archived(count):
        sql = "SELECT count(*) FROM rings"
        wait_for(lambda: api.query(sql, tmp_path / "live").item() == count, f"{count} rings", 180)

    worker = start("worker", *options).says("Reading")
    borewise("replay", *rings[:120], *options)
    archived(120)
    borewise("train", "intervals", "--dir", tmp_path / "live")
    borewise("replay", *rings[120:], *options)
    archived(148)
    worker.stop()

    assert "worker failed" not in worker.output
    advice = messages(broker.address, f"{prefix}.intervals")
    first_later_ring = int(rings[120].stem)
    early = [each for each in advice if each["ring"] < first_later_ring]
    later = [each for each in advice if each["ring"] >= first_later_ring]
    assert {each["status"] for each in early} == {"no_model"}
    assert "borewise train" in early[0]["reason"]
    assert {(each["model_version"], each["in_training"]) for each in later} == {("v0001", False)}
    banded = [each for each in later if each["status"] == "ok"]
    assert len(banded) > 0.9 * len(later)
    inside = [e["torque_low_knm"] <= e["torque_knm"] <= e["torque_high_knm"] for e in banded]
    assert 0.85 < sum(inside) / len(inside) < 0.95
