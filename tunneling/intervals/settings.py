"""A machine's ``[loads]`` table in the site file."""

from msgspec import Struct

from tunneling.cycles.settings import Positive


class LoadSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    #: What-if keeps the bands under these.
    max_torque_knm: Positive | None = None
    max_thrust_kn: Positive | None = None
    #: How long a load stays on one side of its band before it raises an alert.
    alert_after_s: Positive = 45.0
