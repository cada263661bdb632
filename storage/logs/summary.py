"""What an import read, and what it set aside and why."""

from collections import Counter
from dataclasses import dataclass, field

from storage.convert import Converted
from tunneling.rows import RawRows

_MOST_NOTES = 20


@dataclass
class Summary:
    files: set[str] = field(default_factory=set)
    read: int = 0
    #: By reason.
    set_aside: Counter[str] = field(default_factory=Counter)
    #: By channel: sentinels, and values out of range.
    blanked: Counter[str] = field(default_factory=Counter)
    #: Each with the first file that it is about, and how many it is about.
    notes: dict[str, tuple[str, int]] = field(default_factory=dict)
    _first: dict[str, str] = field(default_factory=dict)
    _noted: set[tuple[str, str]] = field(default_factory=set)

    @property
    def kept(self) -> int:
        return self.read - self.set_aside.total()

    def add(self, raw: RawRows, converted: Converted) -> None:
        self.files.add(raw.file)
        self.read += len(raw)
        self.blanked.update(converted.blanked)
        for place, reason in converted.set_aside:
            kind, _, cell = reason.partition(": ")
            self.set_aside[kind] += 1
            if kind not in self._first:
                self._first[kind] = place_of(raw, place) + (f": {cell}" if cell else "")

    def note(self, file: object, text: str) -> bool:
        """Whether this is news."""
        if (str(file), text) in self._noted:
            return False
        self._noted.add((str(file), text))
        first, count = self.notes.get(text, (str(file), 0))
        self.notes[text] = first, count + 1
        return True

    def __str__(self) -> str:
        lines = [
            f"Read {_counted(self.read, 'row')} from {_counted(len(self.files), 'file')}; "
            f"{self.set_aside.total():,} set aside."
        ]
        for kind, count in self.set_aside.most_common():
            lines.append(f"  {_counted(count, 'row')}: {kind} (first: {self._first[kind]})")
        if self.blanked:
            counts = ", ".join(f"{name} {count:,}" for name, count in self.blanked.most_common())
            lines.append(f"Sentinels and values out of range, left empty in channels: {counts}.")
        for text, (file, count) in list(self.notes.items())[:_MOST_NOTES]:
            lines.append(f"{file}{f' and {count - 1:,} more' if count > 1 else ''}: {text}")
        if len(self.notes) > _MOST_NOTES:
            lines.append(f"And {_counted(len(self.notes) - _MOST_NOTES, 'more note')}.")
        return "\n".join(lines)


def place_of(raw: RawRows, place: int) -> str:
    return raw.file if raw.lines is None else f"{raw.file}, line {raw.lines[place]}"


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"
