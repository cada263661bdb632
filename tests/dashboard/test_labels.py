import ast
import re

import pytest

from dashboard.app import PAGES
from storage.stops import REASONS
from tests.support import ROOT
from tunneling import frozen
from tunneling.channels import CHANNELS
from tunneling.gec import advisor as ground
from tunneling.labels.chinese import LABELS
from tunneling.labels.chinese_messages import MESSAGES
from tunneling.labels.columns import COLUMNS
from tunneling.labels.language import Language
from tunneling.steering import wording

CHINESE = Language("zh")


def texts_said():
    """The literal given to each ``say(...)``, directly or through a variable named ``text``."""
    for folder in ("dashboard", "storage/reports"):
        for path in (ROOT / folder).rglob("*.html"):
            yield from (text for _, text in re.findall(r"say\(([\"'])(.+?)\1", path.read_text()))
        for path in (ROOT / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text())):
                match node:
                    case ast.Call(
                        ast.Name("say") | ast.Attribute(attr="say" | "_say"),
                        [ast.Constant(text), *_],
                    ) | ast.Assign([ast.Name("text")], ast.Constant(text)):
                        yield text


def test_every_label_has_a_translation():
    texts = {*texts_said(), *PAGES.values(), *REASONS, *(title for title, _ in COLUMNS.values())}
    assert len(texts) > 200
    assert sorted(texts - LABELS.keys() - MESSAGES.keys()) == []


def test_translations_keep_every_value():
    for english, chinese in (LABELS | MESSAGES).items():
        values = [f"<{place}>" for place in range(english.count("{}"))]
        assert all(value in chinese.format(*values) for value in values), english


def test_every_channel_is_titled_with_its_unit():
    for name, channel in CHANNELS.items():
        title = Language().column(name)
        assert "_" not in title and channel.unit in title


@pytest.mark.parametrize(
    "message",
    [
        *wording.REASONS.values(),
        wording.NO_MODEL,
        wording.OTHER_MACHINE,
        wording.direction_only(["unclear", "reversed"]),
        *(
            wording.alarm_text(level, side, side == 1, -61, 50)
            for level in (1, 2)
            for side in (0, 1)
        ),
        frozen.REASON,
        ground.NO_MODEL,
        ground.UNFAMILIAR,
        ground.NOTHING_TO_GO_BY,
    ],
)
def test_the_advisors_own_words_reach_the_cab_in_chinese(message):
    said = CHINESE.message(message)
    assert not re.search("[a-z]{3}", re.sub("`.*?`", "", said)), said
    assert sorted(re.findall(r"-?\d+", said)) == sorted(re.findall(r"-?\d+", message))


def test_amounts_keep_their_sides_and_signs():
    said = CHINESE.message("left groups -15 bar, right groups +15 bar")
    assert said == "左侧分区 -15 bar，右侧分区 +15 bar"


def test_an_unknown_sentence_stays_as_it_is():
    assert CHINESE.message("Odd {thing}, seen. Odd again.") == "Odd {thing}, seen. Odd again."
    assert CHINESE("a {name} of a shift") == "a {name} of a shift"
