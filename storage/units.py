"""The units in which sites log each channel."""

import math
import re
import unicodedata

from tunneling.channels import CHANNELS

_TONNE_KN = 9.80665
_KIP_KN = 4.4482216152605

#: For each of Borewise's units, how many of it another unit is.
FACTORS: dict[str, dict[str, float]] = {
    "kN": {"kN": 1, "MN": 1e3, "N": 1e-3, "t": _TONNE_KN, "tf": _TONNE_KN, "kip": _KIP_KN},
    "kN·m": {
        "kN·m": 1,
        "MN·m": 1e3,
        "N·m": 1e-3,
        "t·m": _TONNE_KN,
        "tf·m": _TONNE_KN,
        "kip·ft": _KIP_KN * 0.3048,
    },
    "mm/min": {
        "mm/min": 1,
        "m/min": 1e3,
        "cm/min": 10,
        "mm/s": 60,
        "m/h": 1e3 / 60,
        "in/min": 25.4,
        "ft/h": 304.8 / 60,
    },
    "rpm": {"rpm": 1, "r/min": 1, "1/min": 1, "min-1": 1, "rad/s": 30 / math.pi},
    "mm/rev": {"mm/rev": 1, "m/rev": 1e3, "cm/rev": 10, "in/rev": 25.4},
    "mm": {"mm": 1, "m": 1e3, "cm": 10, "in": 25.4, "ft": 304.8},
    "m": {"m": 1, "mm": 1e-3, "km": 1e3, "ft": 0.3048},
    # Headings are small, so an angle and its tangent are the same.
    "mm/m": {"mm/m": 1, "mrad": 1, "‰": 1, "%": 10, "deg": 1e3 * math.pi / 180, "rad": 1e3},
    "bar": {"bar": 1, "MPa": 10, "kPa": 0.01, "psi": 0.0689475729, "kgf/cm2": 0.980665},
    "": {},
}
_SPELLINGS = {
    "u/min": "rpm",
    "rev/min": "rpm",
    "转/分": "rpm",
    "mm/r": "mm/rev",
    "mm/u": "mm/rev",
    "mm/rot": "mm/rev",
    "mm/转": "mm/rev",
    "m/r": "m/rev",
    "°": "deg",
    "度": "deg",
    "米": "m",
    "毫米": "mm",
    "千牛": "kN",
    "吨": "t",
}


def _plain(unit: str) -> str:
    return re.sub(r"[\s·⋅•.*×^()\[\]\-−]", "", unicodedata.normalize("NFKC", unit).casefold())


_KNOWN = {_plain(unit): unit for units in FACTORS.values() for unit in units} | _SPELLINGS


def unit_named(text: str) -> str | None:
    """The unit that a spelling such as ``(KN.M)`` stands for."""
    return _KNOWN.get(_plain(text))


def units_of(channel: str) -> dict[str, float]:
    return FACTORS[CHANNELS[channel].unit]


def factor(channel: str, unit: str | None) -> float | None:
    """What turns that unit into the channel's own; None where it measures something else."""
    return 1.0 if unit is None else units_of(channel).get(unit_named(unit) or "")
