"""English is the source text, and the key to its translation."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache

from tunneling.channels import CHANNELS, GROUPS
from tunneling.labels.chinese import LABELS
from tunneling.labels.chinese_messages import MESSAGES
from tunneling.labels.columns import COLUMNS
from tunneling.site import Machine

LANGUAGES = {"en": "English", "zh": "中文"}
_CHINESE = LABELS | MESSAGES
#: Longer texts quote users' records. They stay as they are.
_LONGEST_MESSAGE = 600


@dataclass(frozen=True)
class Language:
    code: str = "en"

    def __call__(self, text: str, *values: object) -> str:
        """The text, with the values in place of each ``{}``."""
        text = _CHINESE.get(text, text) if self.code == "zh" else text
        return text.format(*values) if values else text

    def message(self, text: str) -> str:
        """A text whose values are filled in already. An unknown sentence stays in English."""
        return _in_chinese(text) if self.code == "zh" and len(text) <= _LONGEST_MESSAGE else text

    def name(self, column: str) -> str:
        if column in GROUPS:
            return self("Group {}", GROUPS.index(column) + 1)
        return self(COLUMNS[column][0]) if column in COLUMNS else column

    def column(self, column: str, machine: Machine | None = None) -> str:
        """The title with its unit. Given the machine, a chainage that is derived says so."""
        unit = CHANNELS[column].unit if column in GROUPS else COLUMNS.get(column, ("", ""))[1]
        if machine and column.endswith("chainage_m") and is_derived(machine):
            unit += f", {self('derived')}"
        return f"{self.name(column)} ({unit})" if unit else self.name(column)


def is_derived(machine: Machine) -> bool:
    """Whether its chainage comes from ring numbers or the distance bored, and not from a survey."""
    return "chainage_m" not in machine.channels


@lru_cache(maxsize=1024)
def _in_chinese(text: str) -> str:
    if text in _CHINESE:
        return _CHINESE[text]
    if len(sentences := re.split(r"(?<=\.) (?=[A-Z])", text)) > 1:
        return " ".join(map(_in_chinese, sentences)).replace("。 ", "。")
    if whole := _by_pattern(text):
        return whole
    separator = "; " if "; " in text else ", "
    if text.endswith(".") or separator not in text:
        return text
    return "，".join(map(_in_chinese, text.split(separator)))


def _by_pattern(text: str) -> str | None:
    for pattern, chinese in _patterns():
        if found := pattern.fullmatch(text):
            return chinese.format(*map(_in_chinese, found.groups()))
    return None


@cache
def _patterns() -> list[tuple[re.Pattern[str], str]]:
    """The most specific first. A value holds a comma only in a whole sentence, or in a number."""
    patterns = []
    for english in sorted(MESSAGES, key=len, reverse=True):
        if "{}" in english:
            value = "(.+?)" if english.endswith(".") else r"((?:[^,;]|,\d)+?)"
            pattern = re.compile(value.join(map(re.escape, english.split("{}"))))
            patterns.append((pattern, MESSAGES[english]))
    return patterns
