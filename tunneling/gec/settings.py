"""A machine's ``[ground]`` table in the site file."""

from typing import Annotated

from msgspec import Meta, Struct


class GroundSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    #: Best ground first. A class's code is its place in this list, counted from 1.
    classes: tuple[str, ...] = ("I", "II", "III", "IV", "V")
    #: Advice sees the mapping only up to this far behind the face, live and in hindsight alike.
    mapping_lag_m: Annotated[float, Meta(ge=0)] = 30.0
    #: A turn to this class or a worse one raises an alert. No alerts if it is none of the classes.
    alert_from: str = "IV"
