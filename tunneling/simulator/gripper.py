"""An open gripper TBM, with the channels and the means of the first paper's Table 1."""

import numpy as np

from tunneling.arrays import Floats
from tunneling.channels import GRIPPER_CONTROLS
from tunneling.intervals.settings import LoadSettings
from tunneling.simulator.attitude import Plant
from tunneling.simulator.ground import Face
from tunneling.simulator.rig import COMMON_TAGS, Moment, Rig, by_class
from tunneling.steering.settings import SteeringSettings

#: From the front support, about which the machine turns, to the grippers.
_LEVER_M = 12.0
_NEUTRAL_MM = np.array([[20.0], [110.0]])

#: Mean in bar; its change for each class weaker, for each of the ground's three traits and for
#: each 1,000 kN·m of torque; and the noise.
_PRESSURES = {
    "Roof support rod": (71, -5, 9, 0, 4, 0, 9),
    "Roof support piston": (115, 11, 0, 12, 5, 0, 11),
    "Left support rod": (45, -4, -6, 5, 0, 0, 9),
    "Left support piston": (97, 9, 10, 0, -6, 0, 11),
    "Right support rod": (66, -4, 0, -8, 5, 0, 9),
    "Right support piston": (130, 9, -8, 7, 0, 0, 11),
    "Propel cylinder rod": (1.0, 0, 0, 0.1, 0, 0, 0.2),
    "Left gripper rod": (38, 2, 0, 5, 0, 0, 6),
    "Right gripper rod": (42, 2, 4, 3, 0, 0, 6),
    "Left torque cylinder piston": (123, -3, 3, 0, 0, 22, 6),
    "Left torque cylinder rod": (64, 2, 0, 4, 0, -14, 6),
    "Right torque cylinder piston": (92, 2, 0, 0, 3, -14, 5),
    "Right torque cylinder rod": (101, -3, 0, -3, 0, 20, 5),
}


class Gripper(Rig):
    # The grippers stand in the tunnel already bored, so an offset that is held keeps the machine
    # on the circle through the head and the grippers.
    plant = Plant(
        turn=1 / _LEVER_M,
        bend=2 / _LEVER_M**2,
        lag_m=0.3,
        most_effort=(180.0, 100.0),
        slip=0.8,
        pull=0.15,
        noise_mm=(7.0, 11.0),
        heading_noise_mm_m=0.7,
        refresh_s=5.0,
        stall_share=0.15,
        stall_s=120.0,
        spike_share=0.0,
        aim_mm=20.0,
        notch=5.0,
    )
    stroke_mm = 1_800.0
    rpm = (6.5, 6.0, 5.2, 4.4)
    speed_mm_min = (32.0, 39.0, 43.0, 39.0)
    controls = GRIPPER_CONTROLS

    def __init__(self) -> None:
        self.mix = np.eye(2)
        self.tags = COMMON_TAGS | {
            "heading_horizontal_mm_m": "Horizontal heading (mm/m)",
            "heading_vertical_mm_m": "Vertical heading (mm/m)",
            "gripper_difference_mm": "Gripper difference (mm)",
            "torque_cylinder_mm": "Torque cylinder (mm)",
        }
        sideways, upward = (
            (neutral - most, neutral + most)
            for neutral, most in zip(
                _NEUTRAL_MM[:, 0].tolist(), self.plant.most_effort, strict=True
            )
        )
        self.description = {
            "diameter_m": 7.03,
            "cutters": 49,
            "loads": LoadSettings(max_torque_knm=3_800.0, max_thrust_kn=20_000.0),
            "steering": SteeringSettings(
                gripper_difference_range_mm=sideways, torque_cylinder_range_mm=upward
            ),
        }

    def loads(self, face: Face, speed_mm_min: Floats, rpm: Floats) -> tuple[Floats, Floats]:
        depth = speed_mm_min / rpm / 6.5
        cutting = by_class(face.weakness, (13_000, 10_000, 6_300, 3_700)) * np.sqrt(depth)
        rolling = by_class(face.weakness, (1_800, 1_500, 1_000, 600)) * depth
        return (
            3_000 + cutting * np.exp(0.06 * face.traits[0]),
            150 + rolling * np.exp(0.1 * face.traits[2]),
        )

    def neutral(self, thrust_kn: Floats) -> Floats:
        return _NEUTRAL_MM

    def guidance(self, deviation_mm: Floats, heading_mm_m: Floats) -> dict[str, Floats]:
        return {
            "head_horizontal_mm": deviation_mm[0],
            "head_vertical_mm": deviation_mm[1],
            "heading_horizontal_mm_m": heading_mm_m[0],
            "heading_vertical_mm_m": heading_mm_m[1],
        }

    def sensors(self, now: Moment, random: np.random.Generator) -> dict[str, Floats]:
        noise = random.standard_normal((len(_PRESSURES) + 4, len(now.rpm)))
        cylinders = self.steering(now.effort, now.thrust_kn) + 0.3 * noise[:2]
        # Off the wall, the cylinders swing without turning the machine.
        cylinders += np.array([[200.0], [30.0]]) * now.swing
        sensors = dict(zip(self.controls, cylinders, strict=True))
        sensors["Cutterhead current (A)"] = (50 + 0.092 * now.torque_knm + 4 * noise[2]) * (
            now.rpm > 0
        )
        sensors["Propel cylinder piston (bar)"] = np.abs(now.thrust_kn / 78.4 + 1.5 * noise[3])
        causes = [now.face.weakness - 3, *now.face.traits, now.torque_knm / 1000 - 1.5]
        for (name, (mean, *slopes, spread)), own in zip(_PRESSURES.items(), noise[4:], strict=True):
            pressure = mean + spread * own
            for slope, cause in zip(slopes, causes, strict=True):
                if slope:
                    pressure += slope * cause
            sensors[f"{name} (bar)"] = np.maximum(pressure, 0)
        return sensors
