"""From terms and their variables to a model matrix, with R's treatment coding and names.

A factor in a term loses its first level when the rest of the term is empty or lies within an earlier term: the
model then already spans what that level's column would add. Otherwise it keeps every level. Without an intercept,
the first factor of the first term that has one keeps every level too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np

from dispersio.arrays import Floats
from dispersio.errors import DispersioError
from dispersio.formula.evaluation import Basis, Variable, all_finite
from dispersio.formula.parts import FixedTerm
from dispersio.formula.terms import Terms
from dispersio.tables import Factor
from dispersio.tables.memory import require_memory

INTERCEPT = "(Intercept)"
MAX_COLUMNS = 5_000
_REMEDY = "Use fewer terms or levels. A factor with many levels is better as a random effect, such as (1 | site)."


@dataclass(frozen=True, slots=True)
class _Layout:
    width: int
    terms: tuple[FixedTerm, ...]
    # For each term but the intercept: its first column, its end, and (variable, first level kept) for each variable.
    blocks: tuple[tuple[int, int, tuple[tuple[int, int], ...]], ...]
    names: tuple[str, ...] | None  # where they do not depend on any factor's labels


def model_matrix(
    terms: Terms, variables: list[Any], length: int, most: int = MAX_COLUMNS
) -> tuple[tuple[str, ...], Floats, tuple[FixedTerm, ...]]:
    """The names, the (columns, rows) matrix and its terms. A numeric main effect in `variables` becomes its row."""
    shapes = tuple([0 if type(v) is np.ndarray else v.count if type(v) is Factor else -_width(v) for v in variables])
    layout = _layout(terms, shapes, most)
    require_memory(8 * layout.width * length, "The model matrix", _REMEDY)
    matrix = np.empty((layout.width, length))
    if terms.intercept:
        matrix[0].fill(1.0)
    for start, stop, members in layout.blocks:
        index, first = members[0]
        if len(members) > 1:
            _multiply([_columns(variables[i], first) for i, first in members], matrix[start:stop])
            if not all_finite(matrix[start:stop]):
                raise terms.variables[index].fault("An interaction of this is too large to compute. Rescale it.")
        elif shapes[index]:
            matrix[start:stop] = _columns(variables[index], first)
        else:
            matrix[start] = variables[index]
            variables[index] = matrix[start]
    return layout.names or _names(terms, layout.blocks, shapes, variables), matrix, layout.terms


def _width(basis: Any) -> int:
    return len(basis.matrix)


def _columns(variable: Variable, first: int) -> Any:
    if isinstance(variable, Factor):
        return variable.codes == np.arange(first, variable.count, dtype=np.int32)[:, None]
    return variable.matrix if isinstance(variable, Basis) else variable[None]


def _multiply(blocks: list[Any], out: Floats) -> None:
    """Every product of a row from each block, the first block changing fastest."""
    product = blocks[0]
    with np.errstate(all="ignore"):
        for block in blocks[1:-1]:
            product = (block[:, None] * product).reshape(len(block) * len(product), out.shape[1])
        np.multiply(blocks[-1][:, None], product, out=out.reshape(len(blocks[-1]), len(product), out.shape[1]))


@lru_cache(maxsize=1024)
def _layout(terms: Terms, shapes: tuple[int, ...], most: int) -> _Layout:
    """A shape is 0 for numbers, a factor's count of levels, or minus the width of a basis."""
    fixed = [FixedTerm(INTERCEPT, (), range(1))] if terms.intercept else []
    width, constant_spanned = len(fixed), terms.intercept
    blocks = []
    within: list[int] = [0] * len(shapes)  # for each variable, a bit for each earlier term that has it
    for number, (product, label) in enumerate(zip(terms.products, terms.labels, strict=True)):
        members = []
        for index in product:
            first = 0
            if shapes[index] > 0:
                holders = -1
                for other in product:
                    holders &= within[other] if other != index else -1
                first, constant_spanned = int(constant_spanned and holders != 0), True
            members.append((index, first))
        for index in product:
            within[index] |= 1 << number
        size = prod((abs(shapes[index]) or 1) - first for index, first in members)
        if width + size > most:
            raise DispersioError(
                f"The term {label} takes the model matrix to {width + size:,} columns; the limit is {most:,}. {_REMEDY}"
            )
        blocks.append((width, width + size, tuple(members)))
        fixed.append(FixedTerm(label, tuple(terms.variables[i].text for i in product), range(width, width + size)))
        width += size
    names = None if any(shape > 0 for shape in shapes) else _names(terms, blocks, shapes, [])
    return _Layout(width, tuple(fixed), tuple(blocks), names)


def _names(
    terms: Terms,
    blocks: Sequence[tuple[int, int, tuple[tuple[int, int], ...]]],
    shapes: tuple[int, ...],
    variables: list[Any],
) -> tuple[str, ...]:
    names = [INTERCEPT] if terms.intercept else []
    for _, _, members in blocks:
        block: list[str] = []
        for index, first in members:
            text, shape = terms.variables[index].text, shapes[index]
            if shape > 0:
                own = [text + level for level in variables[index].levels[first:]]
            else:
                own = [f"{text}{k + 1}" for k in range(-shape)] if shape < -1 else [text]
            block = [f"{earlier}:{name}" for name in own for earlier in block] if block else own
        names += block
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise DispersioError(f"Two coefficients would both be named {twice}. Rename one of the columns or levels.")
    return tuple(names)
