"""The log's tags. Its other columns, up to ai030, are pressures and temperatures."""

TIME = "time"
TAGS = {
    name: f"ai{number:03}"
    for number, name in enumerate(
        (
            *("thrust_kn", "torque_knm", "speed_mm_min", "rpm", "penetration_mm_rev"),
            *("stroke_mm", "chainage_m", "head_horizontal_mm", "head_vertical_mm"),
            *("heading_horizontal_mm_m", "heading_vertical_mm_m"),
            *("gripper_difference_mm", "torque_cylinder_mm"),
        ),
        start=1,
    )
}
CHANNELS = [f"ai{number:03}" for number in range(1, 31)]
#: Places in ``CHANNELS``.
THRUST, TORQUE, SPEED, RPM, PENETRATION, STROKE, CHAINAGE, HEAD, _, HEADING, _, CONTROL = range(12)
RESPONSE = [*range(5), *range(len(TAGS), len(CHANNELS))]
