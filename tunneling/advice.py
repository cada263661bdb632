"""What an advisor hands back to the pipeline.

The three advisors (``GroundAdvisor``, ``LoadAdvisor``, ``SteeringAdvisor``) are built as
``Advisor(machine, model, state)``, where the model and the state may be None, and have
``advise(ticks, ...) -> Advice`` and ``save() -> State``. A new model or site file means a new
advisor, built on the old one's state. Advice is the same, bit for bit, however the ticks are cut
into blocks and wherever the state is saved and loaded between them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from numpy.typing import NDArray

#: One entry a column of a table. NaN and None become null, a 2-D array becomes a list a row, a
#: string stands for all rows, and a column that is left out is null.
Columns: TypeAlias = dict[str, NDArray[Any] | list[Any] | str]


class Alert(NamedTuple):
    #: The place of the tick that raised it, in the block that was advised on.
    tick: int
    #: Such as ``ground_worsening``. A tick raises each kind at most once.
    kind: str
    severity: Literal["warning", "critical"]
    message: str


@dataclass(frozen=True)
class Advice:
    """A row a tick. Besides the advisor's own ``SCHEMA``, the columns hold ``status`` (``ok``,
    ``withheld`` or ``no_model``) and ``reason`` (why not, or what data is still needed)."""

    columns: Columns
    alerts: Sequence[Alert] = ()
