"""A report as Markdown: its text and tables. One file cannot hold figures that every reader shows."""

import re
from collections.abc import Iterable, Sequence

from dispersio.report.document_blocks import Block, Facts, Finding, Grid, Items, Pictures, Words
from dispersio.report.text import printable

_MARKS = {"title": "# ", "heading": "## ", "subheading": "### ", "caution": "> "}
_ENTITIES = {"<": "&lt;", "&": "&amp;"}  # not every dialect lets a backslash escape these
# An underscore within a word is never emphasis, nor is a "<" before a space a tag.
_SPECIAL = re.compile(r"[\\`*\[\]|$~&]|<(?! )|(?<![^\W_])_|_(?![^\W_])|^[#>+-](?![\d.])|(?<=^\d)[.)](?= )")


def markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(_block(block) for block in blocks if not isinstance(block, Pictures)) + "\n"


def _escaped(text: str) -> str:
    return _SPECIAL.sub(lambda found: _ENTITIES.get(found[0], "\\" + found[0]), printable(text))


def _block(block: Words | Items | Finding | Facts | Grid) -> str:
    if isinstance(block, Finding):
        return "\n\n".join([f"## {_escaped(block.headline)}", *map(_escaped, block.paragraphs)])
    if isinstance(block, Facts):
        return "\n".join("- {}: **{}** ({})".format(*map(_escaped, fact)) for fact in block.facts)
    if isinstance(block, Items):
        return "\n".join(f"- {_escaped(item)}" for item in block.items)
    if isinstance(block, Grid):
        rule = "|" + ":--|" * block.left + "--:|" * (len(block.header) - block.left)
        rows = [_row(row, place in block.marked) for place, row in enumerate(block.rows)]
        return "\n".join([_escaped(block.caption), "", _row(block.header, False), rule, *rows])
    if block.kind == "code":
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", block.text))])
        return f"{fence}\n{block.text}\n{fence}"
    return _MARKS.get(block.kind, "") + _escaped(block.text)


def _row(cells: Sequence[str], marked: bool) -> str:
    return "| " + " | ".join(f"**{_escaped(c)}**" if marked and c else _escaped(c) for c in cells) + " |"
