import json
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from storage.convert import convert
from storage.health import machine_health
from streams.records import Block, RecordDecoder
from tests.kafka_site import SimulatedSite, messages
from tests.support import wait_for
from tunneling.simulator.scenario import Scenario

on_shared_broker = pytest.mark.xdist_group("kafka")


def spoil(chance, good):
    """A bad record's key and value, and a word of its reason."""
    row = json.loads(good)

    def changed(**cells):
        return json.dumps(row | cells).encode()

    return chance.choice(
        [
            lambda: ("m0", good[: chance.randrange(1, len(good) - 1)], "not valid JSON"),
            lambda: ("m0", b"\xff" + chance.randbytes(40), "not valid JSON"),
            lambda: ("m0", good.replace(b"Total", b"\xc3\x28"), "not valid JSON"),
            lambda: ("m0", b"[" * 5000 + b"]" * 5000, "not valid JSON"),
            lambda: ("m0", changed(extra=float("nan")), "not valid JSON"),
            lambda: ("m0", chance.choice([b"", None]), "empty"),
            lambda: ("m0", b"[]", "1 to 5,000 rows"),
            lambda: ("m0", chance.choice([b"7", b"null", b'"text"', b"[[1]]"]), "JSON object"),
            lambda: ("m0", changed(time=chance.choice(["soon", "2026-13-45", -5, None])), "time"),
            lambda: ("m0", good.replace(b'"time"', b'"when"'), "no time"),
            lambda: ("m0", b'{"time": %d}' % row["time"], "none of the machine's channels"),
            lambda: ("m0", changed(**{f"tag {chance.random()}": {"a": 1}}), "nested"),
            lambda: ("m0", changed(**{"x" * 300: 1}), "characters"),
            lambda: (f"'; DROP TABLE {chance.randrange(50)}", good, "no such machine"),
            lambda: (None, good, "no key"),
        ]
    )()


@on_shared_broker
def test_ten_thousand_bad_records_are_each_rejected_and_change_nothing(
    tmp_path, broker, start, demo
):
    site = SimulatedSite(tmp_path / "project", broker.address, rows=2500, models=demo)
    worker = start(*site.worker)
    chance, topic, bad = random.Random(7), site.topics["sensors"], []
    for good in site.records("m0"):
        site.producer.send(topic, good, b"m0")
        for key, value, word in (spoil(chance, good) for _ in range(4)):
            bad.append((site.producer.send(topic, value, key and key.encode()), word))
    bad.append((site.producer.send(topic, b" " * 1_000_001, b"m0"), "larger than"))

    site.archived(2500)
    site.settles_to_clean_pass("m0")
    wait_for(lambda: len(site.table("rejected")) == len(bad), "every rejection")
    worker.stop()
    assert "worker failed" not in worker.output
    reasons = {e["source"]: e["reason"] for e in messages(broker.address, site.topics["rejected"])}
    assert len(reasons) == len(bad) == 10_001
    for send, word in bad:
        assert word in reasons[f"{topic}/{send.get().partition}/{send.get().offset}"]


@on_shared_broker
def test_resent_late_and_future_rows_are_archived_and_change_nothing(tmp_path, broker, start):
    site = SimulatedSite(tmp_path / "project", broker.address)
    worker = start(*site.worker)
    records = site.records("m0")
    row = json.loads(records[1000])
    odd = [json.dumps(row | {"time": row["time"] + shift}).encode() for shift in (10**12, -60_001)]
    site.send("m0", [*records[:1001], *odd, *records[500:2000], records[1999], *records[2000:]])
    site.archived(3002)
    site.settles_to_clean_pass("m0")

    wait_for(lambda: machine_health(site.project)[0].state == "feed lost", "the feed to be missed")
    worker.stop()
    assert machine_health(site.project)[0].state == "no worker"


@on_shared_broker
def test_guidance_and_mapping_arrive_on_their_own_topics(tmp_path, broker, start):
    site = SimulatedSite(tmp_path / "project", broker.address, rows=1500)
    head = site.machines["m0"].channels["head_horizontal_mm"].column
    rows = [json.loads(record) for record in site.records("m0")]
    readings = [{"time": row["time"] - 1, head: place} for place, row in enumerate(rows)]
    for row in rows:
        del row[head]
    worker = start(*site.worker)
    site.send("m0", [json.dumps(readings).encode()], "guidance")
    face = {"from_chainage_m": "K1+000", "to_chainage_m": 1005, "class": "IIIb"}
    site.send(
        "m0", [json.dumps(each).encode() for each in (face, face | {"class": "?"}, [3])], "mapping"
    )
    site.archived(1500)
    site.send("m0", [json.dumps(row).encode() for row in rows])
    site.archived(3000)
    worker.stop()

    # Though all the guidance came first, each tick sees only the reading of its own time.
    track = site.archive.query("SELECT epoch_ms(time), head_horizontal_mm FROM track").rows()
    assert len(track) > 300
    assert all(seen == (time_ms - rows[0]["time"]) // 5000 for time_ms, seen in track)
    assert site.table("mapping")["gec"].to_list() == [3]
    assert len(site.table("rejected")) == 2


MACHINE = Scenario(curved=False).machine()
THRUST = MACHINE.channels["thrust_kn"].column
cells = (
    st.none()
    | st.booleans()
    | st.floats(-1e6, 1e6)
    | st.integers()
    | st.sampled_from(["1.5", "off"])
)
tags = st.sampled_from(["a", "b", 'quo"te', "刀盘\n", "f0", "rpm"])
rows = st.builds(
    lambda time, thrust, more: {"time": time, THRUST: thrust, **more},
    st.sampled_from([1_767_571_200_000, "2026-01-05T08:00:00+08:00", "never"]),
    cells,
    st.dictionaries(tags, cells | st.just([]), max_size=3),
)


def decoded(decoder, records):
    found = []
    for block in decoder.decode(records):
        if isinstance(block, Block):
            rows = convert(MACHINE, block.raw).rows
            for place, row_id in enumerate(rows.id):
                numbers = zip(rows.names, rows.values[:, place], strict=True)
                values = {name: value for name, value in numbers if not np.isnan(value)}
                text = {name: each[place] for name, each in rows.text.items() if each[place]}
                found.append((row_id, values, text))
    return found


@given(st.lists(rows | st.lists(rows, max_size=3), max_size=12))
def test_a_row_does_not_depend_on_the_records_around_it(contents):
    records = [json.dumps(content).encode() for content in contents]
    alone = [row for record in records for row in decoded(RecordDecoder(MACHINE), [record])]
    assert decoded(RecordDecoder(MACHINE), records) == alone
