"""Intake: checks the site's records, converts their units and packs them into frames.

Only intake reads which models are served and what has been mapped. It writes both into the frames,
so that what follows depends on the frames alone.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from storage.convert import convert
from storage.mapping_store import add_mapping, entries_of_records, load_mapping
from storage.project import Project
from streams import metrics
from streams.frames import Frame, Part, Rejection
from streams.records import NOT_AN_OBJECT, RecordDecoder, Refusal, parse_json
from streams.topics import Topics
from tunneling.errors import BorewiseError
from tunneling.model import Task
from tunneling.rows import Rows, join_rows
from tunneling.site import Machine, Site

log = logging.getLogger("borewise")

_FRAME_BYTES = 3_000_000
_REJECTIONS_A_FRAME = 500
#: A rejected record is quoted up to this length. The whole stays in its topic.
_QUOTED_BYTES = 1_000
_LOOK_EVERY_S = 0.25


class Intake:
    def __init__(self, project: Project, site: Site, topics: Topics) -> None:
        self._project, self._topics = project, topics
        self._machines = {name.encode(): machine for name, machine in site.machines.items()}
        self._settings = {name: project.store_machine(each) for name, each in site.machines.items()}
        self._decoders: dict[tuple[str, str], RecordDecoder] = {}
        self._last_ms: dict[tuple[str, str], int] = {}
        self._served: dict[str, dict[Task, str]] = {}
        self._mapping_sent: set[str] = set()
        self._mapped: set[str] = set()
        self._revisions: tuple[object, object] = None, None
        self._looked_at = 0.0

    def forget_sent(self) -> None:
        """Another worker may have sent other mapping meanwhile."""
        self._mapping_sent.clear()

    def pack(
        self, fetched: dict[Any, list[Any]], lost: Sequence[Rejection] = ()
    ) -> dict[int, list[Frame]]:
        """Frames by partition, from records by topic and partition."""
        blocks: dict[str, list[Rows]] = defaultdict(list)
        rejected = list(lost)
        # Guidance goes first, so that sensor rows fetched with it see it.
        for place in sorted(fetched, key=lambda place: place.topic):
            by_key: dict[bytes | None, list[Any]] = defaultdict(list)
            for record in fetched[place]:
                by_key[record.key].append(record)
            for records in by_key.values():
                refusals = self._take(records, blocks)
                rejected += [_rejection(records[each.record], each) for each in refusals]
        self._look_for_changes()

        received_ms = min(records[0].timestamp for records in fetched.values())
        frames: dict[int, list[Frame]] = defaultdict(list)
        room: dict[int, int] = defaultdict(int)
        for name, rows in blocks.items():
            partition = self._topics.partition("frames", name)
            for piece, (part, size) in enumerate(self._parts(name, rows)):
                if piece or size > room[partition]:
                    frames[partition].append(Frame([], [], received_ms))
                    room[partition] = _FRAME_BYTES
                frames[partition][-1].parts.append(part)
                room[partition] -= size
        if rejected:
            metrics.REJECTED.inc(len(rejected))
            for start in range(0, len(rejected), _REJECTIONS_A_FRAME):
                some = rejected[start : start + _REJECTIONS_A_FRAME]
                frames[self._topics.partition("frames", some[0].machine)].append(Frame([], some))
        return frames

    def _take(self, records: list[Any], blocks: dict[str, list[Rows]]) -> list[Refusal]:
        """Records of one topic and key."""
        key, topic = records[0].key, records[0].topic
        if (machine := self._machines.get(key or b"")) is None:
            reason = "The site has no such machine." if key else "The record has no key."
            reason += " A record's key is its machine's name in the site file."
            return [Refusal(record, None, reason) for record in range(len(records))]
        try:
            if topic == self._topics["mapping"]:
                return list(self._store_mapping(machine, records))
            rows: list[Rows] = []
            refusals = list(self._convert(machine, records, rows))
        except OSError:
            raise
        except Exception as error:
            # Whatever it is, it would come again on each restart and hold up every machine.
            if len(records) == 1:
                log.error("A record of %r could not be read: %r", machine.name, error)
                return [Refusal(0, None, f"The record could not be read: {error!r}")]
            return [
                refusal._replace(record=place)
                for place, record in enumerate(records)
                for refusal in self._take([record], blocks)
            ]
        blocks[machine.name] += rows
        return refusals

    def _convert(self, machine: Machine, records: list[Any], into: list[Rows]) -> Iterator[Refusal]:
        feed = records[0].topic, machine.name
        if (decoder := self._decoders.get(feed)) is None:
            decoder = self._decoders[feed] = RecordDecoder(machine)
        for block in decoder.decode([record.value for record in records]):
            if isinstance(block, Refusal):
                yield block
                continue
            converted = convert(machine, block.raw, self._last_ms.get(feed, records[0].timestamp))
            for row, reason in converted.set_aside:
                yield Refusal(*block.origins[row], reason)
            if len(converted.rows):
                self._last_ms[feed] = int(converted.rows.time_ms[-1])
                into.append(converted.rows)

    def _store_mapping(self, machine: Machine, records: list[Any]) -> Iterator[Refusal]:
        for place, record in enumerate(records):
            try:
                rows = parse_json(record.value)
                if not all(isinstance(row, dict) for row in rows):
                    raise ValueError(NOT_AN_OBJECT)
                entries = entries_of_records(machine, rows)
            except (BorewiseError, ValueError) as error:
                yield Refusal(place, None, str(error))
            else:
                add_mapping(self._project.archive, machine, entries)
                self._looked_at = 0.0

    def _look_for_changes(self) -> None:
        if time.monotonic() - self._looked_at < _LOOK_EVERY_S:
            return
        self._looked_at = time.monotonic()
        revisions = self._project.registry.revision(), self._project.archive.revision("mapping")
        if revisions[0] != self._revisions[0]:
            for owner in {each.models_from or each.name for each in self._machines.values()}:
                try:
                    self._served[owner] = self._project.registry.served(owner)
                except BorewiseError as error:
                    log.error("%r keeps the models it has: %s", owner, error)
        if revisions[1] != self._revisions[1]:
            self._mapped = set(self._project.archive.spans("mapping"))
            self._mapping_sent.clear()
        self._revisions = revisions

    def _parts(self, name: str, blocks: list[Rows]) -> Iterator[tuple[Part, int]]:
        """A machine's rows in pieces that fit a frame, each with its size in bytes."""
        if not blocks:
            return
        machine, mapping = self._machines[name.encode()], None
        if name in self._mapped and name not in self._mapping_sent:
            mapping = load_mapping(self._project.archive, machine).save()
            self._mapping_sent.add(name)
        models = self._served.get(machine.models_from or name, {})
        rows = join_rows(blocks)
        metrics.ROWS.inc(len(rows))
        for piece, size in _fitting(rows):
            size += mapping["spans"].nbytes if mapping else 0
            yield Part(name, self._settings[name], models, mapping, piece), size
            mapping = None


def _fitting(rows: Rows) -> Iterator[tuple[Rows, int]]:
    size = rows.values.nbytes + 16 * len(rows) + 4 * len("".join(rows.names))
    size += sum(int(text.str.len_bytes().sum()) + 5 * len(rows) for text in rows.text.values())
    if size <= _FRAME_BYTES or len(rows) == 1:
        yield rows, size
    else:
        yield from _fitting(rows.take(slice(len(rows) // 2)))
        yield from _fitting(rows.take(slice(len(rows) // 2, None)))


def _rejection(record: Any, refusal: Refusal) -> Rejection:
    source = f"{record.topic}/{record.partition}/{record.offset}"
    quoted = (record.value or b"")[:_QUOTED_BYTES].decode(errors="backslashreplace")
    reason = refusal.reason[:_QUOTED_BYTES]
    if refusal.place:
        reason = f"Row {refusal.place + 1} of the record: {reason}"
    machine = (record.key or b"")[:100].decode(errors="backslashreplace")
    row_id = f"{source}/{refusal.place or 0}"
    return Rejection(row_id, machine, max(record.timestamp, 0), source, reason, quoted)


def lost_to_retention(topic: str, partition: int, wanted: int, first: int) -> Rejection:
    reason = f"Kafka deleted offsets {wanted} to {first - 1} before they were read."
    log.error("%s, partition %d: %s", topic, partition, reason)
    metrics.LOST_OFFSETS.inc(first - wanted)
    source = f"{topic}/{partition}/{wanted}"
    return Rejection(f"{source}/lost", "", int(time.time() * 1000), source, reason, "")
