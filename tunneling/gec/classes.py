"""Ground classes as geologists write them."""

import re
import unicodedata

from tunneling.errors import BorewiseError

#: Written instead of a class, it withdraws what was mapped.
UNMAPPED = "unmapped"
_ROMAN = ("I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")
_NUMBERS = {
    numeral.casefold(): number
    for numerals in (_ROMAN, "123456789", "一二三四五六七八九")
    for number, numeral in enumerate(numerals, 1)
}
_CLASS = re.compile(
    r"(?:(?:rock )?class|grade|klasse|gec|第)? ?"
    r"(?P<numeral>[ivx]+|\d|[一二三四五六七八九])(?:[.,]0+)?[类级]?"
    r"(?:[ -]?(?P<subclass>[a-e]|(?<=[iv])\d))?(?![a-z\d])(?P<remark>.*)"
)
_ANOTHER_CLASS = re.compile(r"(?<![a-z])[ivx]+[a-e]?(?![a-z])|[\d一二三四五六]")


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def read_class(text: str, classes: tuple[str, ...]) -> tuple[int, str]:
    """The code of a class such as ``Ⅲb``, ``3b`` or ``Ⅳ偏好``, and its spelling as ``IIIb``.

    A subclass counts as its class, unless the site lists it as a class of its own.
    """
    codes = {_plain(name): code for code, name in enumerate(classes, 1)}
    written = _plain(text).removeprefix("'")
    if written in codes:
        return codes[written], classes[codes[written] - 1]
    if written == UNMAPPED:
        return 0, UNMAPPED
    parts = _CLASS.fullmatch(written)
    if parts and _ANOTHER_CLASS.search(parts["remark"]):
        raise BorewiseError(f"{text[:40]!r} names two classes. Split the interval, or choose one.")
    if parts and (number := _NUMBERS.get(parts["numeral"])):
        roman, subclass = _ROMAN[number - 1], parts["subclass"] or ""
        for name in (f"{roman}{subclass}", f"{number}{subclass}", roman, str(number)):
            if name.casefold() in codes:
                return codes[name.casefold()], roman + subclass + parts["remark"]
    raise BorewiseError(
        f"{text[:40]!r} is none of the site's classes ({', '.join(classes)}). "
        "List others under ground.classes in the site file."
    )
