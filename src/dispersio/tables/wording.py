"""Phrases that messages about tables share."""

import difflib
from collections.abc import Iterable, Sequence


def shown(text: str, width: int = 60) -> str:
    """A value in quotes, cut short and with its control characters spelled out."""
    return repr(text if len(text) <= width else text[: width - 3] + "...")


def listing(items: Sequence[str], total: int | None = None, most: int = 8) -> str:
    """'a, b and c', or 'a, b and 12 more' where `total` counts more than are shown."""
    items, total = items[:most], len(items) if total is None else total
    if total > len(items):
        return f"{', '.join(items)} and {total - len(items):,} more"
    return "".join(items) if total < 2 else f"{', '.join(items[:-1])} and {items[-1]}"


def numbered(names: Sequence[str], total: int) -> str:
    """'row 3', or 'rows 3, 7, 9 and 12 more', from the names of the first four."""
    return f"{'row' if total == 1 else 'rows'} {listing(names, total, 3 if total > 4 else 4)}"


def quoted_listing(items: Sequence[str], most: int = 8) -> str:
    return listing([shown(item) for item in items[:most]], len(items), most)


def suggestion(word: str, choices: Iterable[str]) -> str:
    """' Did you mean ...?', or nothing where no choice is near."""
    by_letters = {_letters(choice): choice for choice in choices}
    nearest = difflib.get_close_matches(_letters(word), by_letters, n=1, cutoff=0.65)
    return f" Did you mean {shown(by_letters[nearest[0]])}?" if nearest else ""


def _letters(word: str) -> str:
    return "".join(filter(str.isalnum, word[:100].casefold()))
