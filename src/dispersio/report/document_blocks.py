"""What a report is made of. Every string is plain text, which each format escapes in its own way."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, slots=True)
class Words:
    kind: Literal["title", "heading", "subheading", "paragraph", "aside", "caution", "code"]
    text: str


@dataclass(frozen=True, slots=True)
class Items:
    kind: Literal["list", "references"]
    items: Sequence[str]


@dataclass(frozen=True, slots=True)
class Finding:
    kind: ClassVar[str] = "finding"
    headline: str
    paragraphs: Sequence[str]


@dataclass(frozen=True, slots=True)
class Facts:
    kind: ClassVar[str] = "facts"
    facts: Sequence[tuple[str, str, str]]  # a name, a value and a note


@dataclass(frozen=True, slots=True)
class Grid:
    kind: ClassVar[str] = "table"
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    left: int = 1  # so many columns are text, and the rest numbers
    marked: Sequence[int] = ()  # rows to stress


@dataclass(frozen=True, slots=True)
class Picture:
    alt: str
    caption: str
    draw: Callable[[], Figure]  # called only by a format that holds figures
    wide: bool = False


@dataclass(frozen=True, slots=True)
class Pictures:
    kind: ClassVar[str] = "figures"
    pictures: Sequence[Picture]


Block = Words | Items | Finding | Facts | Grid | Pictures


def paragraph_of(sentences: Sequence[str]) -> list[Block]:
    return [Words("paragraph", " ".join(sentences))] if sentences else []
