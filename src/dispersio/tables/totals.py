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


def refuse_totals_row(table: Table, columns: list[Column]) -> None:
    """`columns` are those in use, the response first."""
    length = len(table)
    if length < 4 or table.rows is not None or table.held:
        return
    labels = list(table.source.foot_labels().items())
    response, summed = columns[0], False
    # A total is the largest value of its column, which rules out most tables at once.
    if type(response) is np.ndarray and not response[-1] < response[response.argmax()]:
        factors = [column for column in columns if isinstance(column, Factor) and column.codes[-1] >= 0]
        own = [f.levels[f.codes[-1]] for f in factors if np.count_nonzero(f.codes == f.codes[-1]) == 1]
        labels += [(length - 1, text) for text in own]
        summed = len(own) == len(factors) and _ends_with_sums([c for c in columns if not isinstance(c, Factor)])
    signs = [(row, f"it is labelled {shown(text)}") for row, text in labels if _SUMMARY.fullmatch(text)]
    if signs or summed:
        row, sign = signs[0] if signs else (length - 1, "it holds the sum of the rows above")
        raise DispersioError(
            f"At the foot of the table, {table.name_rows(np.array([row]))} looks like a row of totals: {sign}. "
            "Delete it. If it is an observation, move it to the top of the table."
        )


def _ends_with_sums(columns: list[Floats]) -> bool:
    with np.errstate(all="ignore"):
        addends = [int(np.count_nonzero(c[:-1])) for c in columns if abs(np.nansum(c[:-1]) / c[-1] - 1) < 1e-9]
    return bool(addends) and max(addends) >= (3 if len(addends) > 1 else _ENOUGH_ADDENDS)
