"""A machine's ``[steering]`` table in the site file."""

from msgspec import Struct


class SteeringSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    tolerance_horizontal_mm: float = 50.0
    tolerance_vertical_mm: float = 50.0
    #: Between the points whose deviations are the head and tail channels.
    head_to_tail_m: float | None = None
    min_radius_m: float = 500.0
