"""A machine's ``[cycles]`` table in the site file."""

from typing import Annotated

from msgspec import Meta, Struct

Positive = Annotated[float, Meta(gt=0)]


class CycleSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    #: A shorter push is an aborted start.
    min_advance_mm: Positive = 20.0
    #: A stop up to this long, from its first idle row to its last, does not end a cycle.
    dropout_s: Positive = 45.0
    #: No rows for longer than this is a gap in the log, which ends a cycle.
    gap_s: Positive = 200.0
