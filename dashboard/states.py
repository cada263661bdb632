"""How a feed's state is shown. Each has its own word and sign, so none depends on color."""

from typing import Literal, NamedTuple

from storage.health import MachineHealth
from tunneling.labels.language import Language

Tone = Literal["live", "resting", "recorded", "lost"]


class Shown(NamedTuple):
    tone: Tone
    sign: str
    text: str
    detail: str


_LOOKS: dict[str, tuple[Tone, str]] = {
    "boring": ("live", "●"),
    "machine stopped": ("resting", "■"),
    "feed lost": ("lost", "✕"),
    "worker stuck": ("lost", "▲"),
    "no worker": ("recorded", "◆"),
    "no data": ("recorded", "○"),
}


def describe(health: MachineHealth, say: Language) -> Shown:
    text = say(health.state)
    if health.state == "boring" and health.phase:
        text += f" · {say(health.phase)}"
    return Shown(*_LOOKS[health.state], text, say.message(health.detail))
