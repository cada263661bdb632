"""Progress bars, on standard error."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(label: str, total: float | None, unit: str = "rows") -> Any:
    """A tqdm bar that shows once the job has taken half a second. Use it in a ``with`` block."""
    scaled = total is None or total >= 10_000
    return tqdm(
        desc=label,
        total=total,
        unit=f" {unit}",
        unit_scale=scaled,
        delay=0.5,
        leave=False,
        # In a log file every redraw stays.
        mininterval=0.1 if sys.stderr.isatty() else 2.0,
    )
