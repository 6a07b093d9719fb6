"""The small changes to a model whose lack would look like overdispersion."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dispersio.arrays import Floats, Ints
from dispersio.errors import DispersioError
from dispersio.formula import Design, FixedTerm, RandomTerm, quote
from dispersio.formula.terms import Bar, column_names
from dispersio.model import Estimate
from dispersio.model.effects import is_olre
from dispersio.tables import Factor, Table
from dispersio.tables.factor import factor_of_numbers, rank_codes

_MOST_NEW_COLUMNS = 40
_MOST_UNUSED_COLUMNS = 40
_LEAST_RANDOM_LEVELS = 5
_OTHER_LINKS = {"log": ("sqrt",), "logit": ("cloglog",), "sqrt": ("log",), "identity": ("log",)}


@dataclass(frozen=True)
class Amendment:
    kind: str  # "curvature", "interaction", "random_slope", "group_by_factor", "grouping", "link" or "dispersion"
    term: str  # what is added
    meaning: str  # a clause: "the effect of x is curved"
    keyword: str  # the argument of `fit` that changes: "formula", "link" or "dispersion"
    value: str
    adds_variance: bool = False


def amendments(estimate: Estimate) -> list[Amendment]:
    """Taken from each kind in turn, so that a limit on their number leaves every kind tried."""
    design = estimate.design
    mains = [term for term in design.mean.terms if len(term.factors) == 1]
    kinds = (
        _curvatures(design, mains),
        _interactions(design, mains),
        _within_groups(design, mains),
        _unused_groupings(estimate),
        _links(estimate, mains),
        dispersion_amendments(estimate),
    )
    return [found for turn in itertools.zip_longest(*kinds) for found in turn if found]


def _added(design: Design, kind: str, term: str, meaning: str) -> Amendment:
    return Amendment(kind, term, meaning, "formula", design.plan.mean.add(term), term.startswith("("))


def _sources(design: Design) -> dict[str, set[str]]:
    """The columns behind each of the formula's variables."""
    return {node.text: set(column_names([node])) for node in design.plan.mean.fixed.variables}


def _numbers(design: Design, term: FixedTerm) -> Floats | None:
    return design.mean.matrix[term.columns[0]] if len(term.columns) == 1 and term.label not in design.factors else None


def _curvatures(design: Design, mains: list[FixedTerm]) -> Iterator[Amendment]:
    sources = _sources(design)
    for term in mains:
        values = _numbers(design, term)
        alone = sum(bool(columns & sources[term.label]) for columns in sources.values()) == 1
        if values is not None and alone and len(np.unique(values)) > 2:
            yield _added(design, "curvature", f"I({term.label}^2)", f"the effect of {term.label} is curved")


def _interactions(design: Design, mains: list[FixedTerm]) -> Iterator[Amendment]:
    sources, present = _sources(design), {frozenset(term.factors) for term in design.mean.terms}
    for a, b in itertools.combinations(mains, 2):
        affordable = len(a.columns) * len(b.columns) <= min(_MOST_NEW_COLUMNS, design.nobs / 4)
        if affordable and frozenset((a.label, b.label)) not in present and not sources[a.label] & sources[b.label]:
            yield _added(design, "interaction", f"{a.label}:{b.label}", f"the effect of {a.label} depends on {b.label}")


def _crossed_count(first: Ints, second: Ints) -> int:
    width = int(second.max()) + 1
    return len(rank_codes(first.astype(np.int64) * width + second, (int(first.max()) + 1) * width)[1])


def _level_codes(design: Design, term: FixedTerm) -> Ints:
    columns = design.mean.matrix[term.columns.start : term.columns.stop]
    return np.unique(np.sqrt(np.arange(2, len(columns) + 2) + np.pi) @ columns, return_inverse=True)[1]


def _intercept_groups(design: Design) -> Iterator[tuple[Bar, RandomTerm]]:
    for bar in design.plan.mean.bars:
        term = next((term for term in design.mean.random if term.group == bar.group and term.gaps is None), None)
        if term and bar.effects.intercept and not is_olre(term) and term.level_count >= 3:
            yield bar, term


def _within_groups(design: Design, mains: list[FixedTerm]) -> Iterator[Amendment]:
    formula = design.plan.mean
    for term, (bar, groups) in itertools.product(mains, _intercept_groups(design)):
        name, numeric = term.label, _numbers(design, term) is not None
        group = ":".join(node.text for node in bar.grouping)
        sloped = any(name in other.effects.labels for other in formula.bars if other.group == bar.group)
        if sloped or not (numeric or name in design.factors):
            continue
        cells, meaning = (
            _crossed_count(groups.codes, _level_codes(design, term)),
            f"the effect of {name} varies by {group}",
        )
        if cells < groups.level_count + 3:
            continue
        if numeric and bar.structure == "us" and len(groups.names) < 3:
            wider = f"({' + '.join((*bar.effects.labels, name))} | {group})"
            text = formula.rebuild(random=[wider if other is bar else other.text for other in formula.bars])
            yield Amendment("random_slope", wider, meaning, "formula", text, True)
        elif not numeric and cells <= 0.75 * design.nobs and all(cells != t.level_count for t in design.mean.random):
            yield _added(design, "group_by_factor", f"(1 | {group}:{name})", meaning)


def _as_grouping(table: Table, name: str) -> Factor | None:
    """Labels, or whole numbers that look like labels and not like another count."""
    try:
        column = table.column(name)
    except DispersioError:
        try:
            column = table.factor(name)
        except DispersioError:
            return None
    if isinstance(column, Factor):
        return column.without_unused() if column.codes.min() >= 0 else None
    if not np.isfinite(column).all() or (column != np.rint(column)).any():
        return None
    factor = factor_of_numbers(column)
    sizes = np.bincount(factor.codes)
    return factor if column.min() >= 1 or sizes.max() <= 2 * sizes.min() else None


def _unused_groupings(estimate: Estimate) -> Iterator[Amendment]:
    design, table = estimate.design, estimate.design.table
    used = {*design.plan.mean.columns, design.weights_name}
    names = [name for name in dict.fromkeys(table.names) if name not in used][:_MOST_UNUSED_COLUMNS]
    table.load((name, False) for name in names)
    known = [term.codes for term in design.mean.random]
    known += [_level_codes(design, term) for term in design.mean.terms if term.label in design.factors]
    responses = np.unique(estimate.response, return_inverse=True)[1]
    for name in names:
        factor = _as_grouping(table, name)
        if factor is None or not 2 <= factor.count <= design.nobs / 2:
            continue
        repeated = any(codes.max() + 1 == factor.count == _crossed_count(codes, factor.codes) for codes in known)
        # A column worked out from the response, such as presence, explains it but is no cause.
        crossed = _crossed_count(responses, factor.codes)
        if repeated or crossed == factor.count or crossed == responses.max() + 1 <= design.nobs / 2:
            continue
        known.append(factor.codes)
        label = quote(name)
        term = f"(1 | {label})" if factor.count >= _LEAST_RANDOM_LEVELS else f"factor({label})"
        yield _added(design, "grouping", term, f"rows with the same {label} are alike")


def _links(estimate: Estimate, mains: list[FixedTerm]) -> Iterator[Amendment]:
    design, model = estimate.design, estimate.model
    one_mean_a_level = len(mains) <= 1 and all(term.label in design.factors for term in mains)
    if design.mean.offset is not None or one_mean_a_level or not model.family.discrete:
        return
    for link in ("logit",) if model.family.has_trials and model.link.name != "logit" else _OTHER_LINKS[model.link.name]:
        yield Amendment("link", f'link="{link}"', f"the effects add up better on the {link} scale", "link", link)


def dispersion_amendments(estimate: Estimate) -> Iterator[Amendment]:
    model = estimate.model
    if model.family.shapes and model.plain_dispersion and not model.olre_name:
        for term in estimate.design.mean.terms:
            if len(term.factors) == 1 and len(term.columns) <= min(_MOST_NEW_COLUMNS, estimate.nobs / 20):
                value, meaning = f"~ {term.label}", f"the dispersion varies with {term.label}"
                yield Amendment("dispersion", f'dispersion="{value}"', meaning, "dispersion", value)
