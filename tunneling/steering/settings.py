"""A machine's ``[steering]`` table in the site file."""

from msgspec import Struct

from tunneling.cycles.settings import Positive


class SteeringSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    tolerance_horizontal_mm: Positive = 50.0
    tolerance_vertical_mm: Positive = 50.0
    #: Between the points whose deviations are the head and tail channels.
    head_to_tail_m: Positive | None = None
    min_radius_m: Positive = 500.0
    #: The largest difference of head and tail deviation that the tail clearance allows.
    max_head_to_tail_offset_mm: Positive = 50.0
    #: Lowest and highest setpoint. Without one, advice keeps near the range the crew has used.
    gripper_difference_range_mm: tuple[float, float] | None = None
    torque_cylinder_range_mm: tuple[float, float] | None = None
    group_range_bar: tuple[float, float] | None = None
    #: The most that a setpoint may change over a meter bored.
    cylinder_rate_mm_m: Positive = 30.0
    #: A slurry shield's crew changed a group by 23 bar in half a meter at the median, 41 at 90%.
    group_rate_bar_m: Positive = 60.0
    #: Advice is withheld after this long without a guidance reading.
    stale_guidance_s: Positive = 600.0
    #: It is also withheld once this much has been bored with every deviation frozen.
    frozen_guidance_m: Positive = 2.0

    def __post_init__(self) -> None:
        for name in ("gripper_difference_range_mm", "torque_cylinder_range_mm", "group_range_bar"):
            limits = getattr(self, name)
            if limits is not None and not limits[0] < limits[1]:
                raise ValueError(f"{name} must be [lowest, highest]")
