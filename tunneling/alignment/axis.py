"""The design axis: position, heading and curvature by chainage."""

import numpy as np
from msgspec import Struct

from tunneling.arrays import Floats


class Axis(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Plain data, stored with the site. With no elements it is straight and level."""

    def curvature(self, chainage_m: Floats, direction: int) -> tuple[Floats, Floats]:
        """Horizontal and vertical curvature in 1/m, positive turning right and upward."""
        return np.zeros_like(chainage_m), np.zeros_like(chainage_m)
