"""Notices a row of totals at the foot of a table, which would otherwise be fitted as an observation."""

import re

import numpy as np

from dispersio.arrays import Floats
from dispersio.errors import DispersioError
from dispersio.tables.factor import Column, Factor
from dispersio.tables.table import Table
from dispersio.tables.wording import shown

_SUMMARY = re.compile(
    r"(?:(?:grand|overall|column|col|sub)[ -]?)?(?:total(?:s|e|es|en|t|i)?|totaa?l|totaux|sum|sums|summe|somme|"
    r"suma|soma|summa|somma|gesamt(?:summe|ergebnis)?|insgesamt|razem|celkem|итого|всего|合计|合計|总计|σ|"
    r"mean|average|avg|mittelwert|moyenne|promedio)(?: [^\d]{0,30})?[:.]?",
    re.IGNORECASE,
)
_ENOUGH_ADDENDS = 8  # with fewer, one count can be the sum of the others by chance


def is_summary_word(text: str) -> bool:
    return _SUMMARY.fullmatch(text) is not None


def refuse_totals_row(table: Table, columns: list[Column]) -> None:
    """`columns` are those in use, the response first."""
    if table.rows is not None or table.held or table.source.length < 4:
        return
    words = table.source.last_row_text()
    response = columns[0]
    # A total is the largest value of its column, which rules out most tables at once.
    largest = type(response) is np.ndarray and not response[-1] < response[response.argmax()]
    if not largest and not words:
        return
    factors = [column for column in columns if isinstance(column, Factor)]
    own = [f.levels[f.codes[-1]] for f in factors if f.codes[-1] >= 0 and np.count_nonzero(f.codes == f.codes[-1]) == 1]
    word = next(filter(is_summary_word, [*words, *own]), None)
    if word or (len(own) == len(factors) and _ends_with_sums([c for c in columns if not isinstance(c, Factor)])):
        sign = f"it is labelled {shown(word)}" if word else "it holds the sum of the rows above"
        raise DispersioError(
            f"The last row ({table.name_rows(np.array([len(table) - 1]))}) looks like a row of totals: {sign}. "
            "Delete it. If it is an observation, move it up the table."
        )


def _ends_with_sums(columns: list[Floats]) -> bool:
    with np.errstate(all="ignore"):
        addends = [np.count_nonzero(c[:-1]) for c in columns if abs(np.nansum(c[:-1]) / c[-1] - 1) < 1e-9]
    return bool(addends) and max(addends) >= (3 if len(addends) > 1 else _ENOUGH_ADDENDS)
