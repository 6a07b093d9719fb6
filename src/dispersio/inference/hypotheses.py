"""What the test of a term compares: two sets of columns, the second within the first."""

from dataclasses import dataclass, replace

import numpy as np

from dispersio.arrays import Floats
from dispersio.errors import DispersioError
from dispersio.formula import Design, FixedTerm, Part, build_design
from dispersio.inference.nesting import spans


@dataclass(frozen=True, slots=True)
class Hypothesis:
    label: str
    given: tuple[int, ...]  # the columns of the smaller model
    tested: tuple[int, ...]  # those that the larger one adds


def _contains(outer: FixedTerm, inner: FixedTerm) -> bool:
    return set(inner.factors) < set(outer.factors)


def _hypothesis(part: Part, term: FixedTerm, without: list[FixedTerm]) -> Hypothesis:
    given = (j for other in part.terms if other is not term and other not in without for j in other.columns)
    return Hypothesis(term.label, tuple(given), tuple(term.columns))


def respecting_margins(part: Part) -> list[Hypothesis]:
    """Type II: each term after all the others but those that contain it."""
    terms = [term for term in part.terms if term.factors]
    return [_hypothesis(part, term, [other for other in terms if _contains(other, term)]) for term in terms]


def after_all_others(part: Part, outermost: bool = False) -> list[Hypothesis]:
    """Type III; or, with `outermost`, only the terms that no other contains."""
    terms = [term for term in part.terms if term.factors]
    kept = [term for term in terms if not (outermost and any(_contains(other, term) for other in terms))]
    return [_hypothesis(part, term, []) for term in kept]


def with_columns(part: Part, columns: tuple[int, ...]) -> Part:
    """`columns` are those of whole terms, in order."""
    place = {column: j for j, column in enumerate(columns)}
    terms = tuple(
        replace(term, columns=range(place[term.columns[0]], place[term.columns[-1]] + 1))
        for term in part.terms
        if term.columns[0] in place
    )
    return replace(part, names=tuple(part.names[j] for j in columns), matrix=part.matrix[list(columns)], terms=terms)


def sum_coded(design: Design, part: Part) -> Part:
    """The same model with contrasts that sum to 0 over each factor's levels, so that no test depends on a baseline."""
    if not any(_contains(outer, inner) for outer in part.terms for inner in part.terms if inner.factors):
        return part
    factors, table, response = design.factors, design.table, design.plan.mean.response
    texts = dict.fromkeys(text for term in part.terms for text in term.factors)
    variables = {text: build_design(f"{response} ~ 0 + {text}", table).mean.matrix for text in texts}
    has_constant = any(len(term.factors) < 2 and set(term.factors) <= set(factors) for term in part.terms)
    blocks: list[Floats] = [np.ones((1, design.nobs))] * has_constant
    terms = [FixedTerm("(Intercept)", (), range(1))] * has_constant
    for term in part.terms:
        block = np.ones((1, design.nobs))
        for text in term.factors:
            columns, margin = variables[text], set(term.factors) - {text}
            if text in factors and any(margin <= set(earlier.factors) for earlier in terms):
                columns = columns[1:] - 1 / len(columns)
            block = (columns[:, None] * block).reshape(-1, design.nobs)
        if term.factors:
            first = sum(map(len, blocks))
            terms.append(replace(term, columns=range(first, first + len(block))))
            blocks.append(block)
    matrix = np.vstack(blocks)
    if not (spans(matrix, part.matrix) and spans(part.matrix, matrix)):
        raise DispersioError("Type III tests need every term that an interaction contains. Add them, or use type=2.")
    names = tuple(
        f"{term.label}{j + 1}" if term.factors else term.label for term in terms for j in range(len(term.columns))
    )
    return replace(part, names=names, matrix=matrix, terms=tuple(terms))
