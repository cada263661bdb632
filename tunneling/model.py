"""A trained model. It is data, never code."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

from numpy.typing import NDArray

Task: TypeAlias = Literal["gec", "intervals", "policy"]
TASKS: tuple[Task, ...] = get_args(Task)


@dataclass(frozen=True, eq=False)
class Model:
    #: Anything JSON can hold.
    settings: dict[str, Any]
    arrays: dict[str, NDArray[Any]]
    #: ``Ticks.progress`` of the last tick it learned from.
    trained_until: float
    #: Given by the registry, such as ``v0003``.
    version: str = ""
