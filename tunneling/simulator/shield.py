"""An earth-pressure shield of metro size, with the second paper's panel settings."""

import string

import numpy as np

from tunneling.arrays import Floats
from tunneling.channels import GROUPS
from tunneling.intervals.settings import LoadSettings
from tunneling.simulator.attitude import Plant
from tunneling.simulator.ground import Face
from tunneling.simulator.rig import COMMON_TAGS, Moment, Rig, by_class
from tunneling.steering.settings import SteeringSettings

_HEAD_TO_TAIL_M = 8.0
_KN_PER_BAR = 90.0
#: What the cylinders hold against the face while the machine stands.
_HOLDING_BAR = 25.0


class Shield(Rig):
    plant = Plant(
        turn=0.0,
        bend=0.015,
        lag_m=0.6,
        most_effort=(180.0, 180.0),
        slip=1.0,
        pull=0.2,
        noise_mm=(5.0, 5.0),
        heading_noise_mm_m=0.4,
        refresh_s=30.0,
        stall_share=0.5,
        stall_s=120.0,
        spike_share=0.002,
        aim_mm=16.0,
        notch=4.0,
    )
    stroke_mm = 1_500.0
    rpm = (1.6, 1.4, 1.2, 1.0)
    speed_mm_min = (28.0, 36.0, 44.0, 50.0)

    def __init__(self, groups: int) -> None:
        angles_deg = tuple(360 * place / groups for place in range(groups))
        angles = np.radians(angles_deg)
        # Pushing harder on the left turns the shield right, and harder at the invert, upward.
        self.mix = -np.column_stack([np.sin(angles), np.cos(angles)]).round(12) / 2
        self.controls = GROUPS[:groups]
        self._letters = string.ascii_uppercase[:groups]
        self.tags = COMMON_TAGS | {
            "tail_horizontal_mm": "Tail horizontal deviation (mm)",
            "tail_vertical_mm": "Tail vertical deviation (mm)",
            "ring": "Ring",
            "screw_rpm": "Screw speed (rpm)",
        }
        for channel, letter in zip(self.controls, self._letters, strict=True):
            self.tags[channel] = f"Group {letter} pressure (bar)"
        self.description = {
            "diameter_m": 6.28,
            "ring_width_m": self.stroke_mm / 1000,
            "group_angles_deg": angles_deg,
            "loads": LoadSettings(max_torque_knm=5_500.0, max_thrust_kn=25_000.0),
            "steering": SteeringSettings(
                head_to_tail_m=_HEAD_TO_TAIL_M, group_range_bar=(10.0, 330.0)
            ),
        }

    def loads(self, face: Face, speed_mm_min: Floats, rpm: Floats) -> tuple[Floats, Floats]:
        root = np.sqrt(speed_mm_min / rpm / 30)
        thrust = by_class(face.weakness, (17_500, 15_000, 13_000, 11_300)) * (0.7 + 0.3 * root)
        torque = by_class(face.weakness, (3_700, 2_900, 2_250, 1_700)) * (0.4 + 0.6 * root)
        return (
            thrust * np.exp(0.04 * face.traits[0] + 0.04 * face.traits[1]),
            torque * np.exp(0.07 * face.traits[2]),
        )

    def neutral(self, thrust_kn: Floats) -> Floats:
        return (thrust_kn / _KN_PER_BAR)[None]

    def guidance(self, deviation_mm: Floats, heading_mm_m: Floats) -> dict[str, Floats]:
        tail_mm = deviation_mm - _HEAD_TO_TAIL_M * heading_mm_m
        return {
            "head_horizontal_mm": deviation_mm[0],
            "head_vertical_mm": deviation_mm[1],
            "tail_horizontal_mm": tail_mm[0],
            "tail_vertical_mm": tail_mm[1],
        }

    def sensors(self, now: Moment, random: np.random.Generator) -> dict[str, Floats]:
        groups, face, pushing = len(self.controls), now.face, now.speed_mm_min > 0
        noise = random.standard_normal((groups + 5, len(now.rpm)))
        pressures = np.where(pushing, self.steering(now.effort, now.thrust_kn), _HOLDING_BAR)
        sensors = dict(zip(self.controls, np.abs(pressures + 1.5 * noise[5:]), strict=True))
        # The side that pushes harder gets ahead.
        ahead_mm = 0.15 * self.steering(now.effort, np.zeros(1))
        for letter, ahead in zip(self._letters, ahead_mm, strict=True):
            sensors[f"Group {letter} stroke (mm)"] = now.stroke_mm + ahead
        swell = by_class(face.weakness, (0.24, 0.225, 0.21, 0.2)) * np.exp(0.06 * face.traits[1])
        screw_rpm = now.speed_mm_min * swell * (1 + 0.03 * noise[0])
        earth_bar = by_class(face.weakness, (1.2, 1.3, 1.45, 1.6)) * np.exp(0.1 * face.traits[1])
        screw_knm = by_class(face.weakness, (40, 36, 32, 29)) * np.exp(0.1 * face.traits[0])
        return sensors | {
            "ring": now.ring,
            "screw_rpm": screw_rpm,
            "Screw torque (kNm)": screw_knm * (1 + 0.1 * noise[1]) * pushing,
            "Earth pressure crown (bar)": earth_bar + 0.08 * noise[2],
            "Earth pressure invert (bar)": earth_bar + 0.9 + 0.08 * noise[3],
            "Grout pressure (bar)": (earth_bar + 1.2 + 0.25 * noise[4]) * pushing,
        }
