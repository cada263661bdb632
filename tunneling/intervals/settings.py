"""A machine's ``[loads]`` table in the site file."""

from msgspec import Struct


class LoadSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    max_torque_knm: float | None = None
    max_thrust_kn: float | None = None
