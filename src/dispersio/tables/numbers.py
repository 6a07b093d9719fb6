"""Numbers as people type them: decimal commas, thousands separators, and the spellings of a missing value."""

import re
from collections.abc import Sequence

# Among numbers, in any case. In a column of text several of these are likely names, so it has a shorter list.
MISSING_NUMBER = frozenset(
    ["", "na", "n/a", "n.a.", "n.a", "#n/a", "#na", "<na>", "nan", "-nan", "null", "(null)", "\\n", "missing"]
) | {".", "..", "-", "--", "–", "—", "?", "#nv", "#n/d", "#n/b"}
MISSING_TEXT = frozenset(
    ["", "NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", "nan", "NULL", "null", "\\N", ".", "-", "--", "–", "—", "?"]
)

_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"
_FORMS = {
    mark: re.compile(
        rf"[+-]?(?:(?:[0-9]+(?:[{mark}][0-9]*)?|[{mark}][0-9]+){_EXPONENT}"
        rf"|[1-9][0-9]{{0,2}}(?:[{other} '’][0-9]{{3}})+(?:[{mark}][0-9]*)?|(?i:inf|infinity))"
    )
    for mark, other in (".,", ",.")
}
_MARK = re.compile("[.,]")
_PLAIN = {".": str.maketrans("−", "-", ", '’"), ",": str.maketrans(",−", ".-", ". '’")}


def is_missing_number(text: str) -> bool:
    return text.lower() in MISSING_NUMBER or text == "None"  # "none" may well mean zero


def read_number(text: str, decimal: str = ".") -> float | None:
    """The number that `text` spells with this decimal mark, if it spells one."""
    return float(text.translate(_PLAIN[decimal])) if _FORMS[decimal].fullmatch(text.replace("−", "-")) else None


def is_number(text: str) -> bool:
    if text.isascii() and text.isdigit():
        return True
    return read_number(text, ".") is not None or read_number(text, ",") is not None


def decimal_evidence(texts: Sequence[str]) -> str | None:
    """The decimal mark, if some values can be read with it alone and none with the other alone."""
    marks = set()
    for text in filter(_MARK.search, texts):
        point, comma = read_number(text, "."), read_number(text, ",")
        if (point is None) != (comma is None):
            marks.add("." if comma is None else ",")
    return marks.pop() if len(marks) == 1 else None
