"""The steps of `analyze`, in order."""

from typing import Any

from dispersio.analysis.candidates import find_candidates
from dispersio.analysis.checks import Neighbours, check
from dispersio.analysis.dispersion_test import LEVEL, check_by_refits, near_threshold
from dispersio.analysis.effects import compare_effects
from dispersio.analysis.one_row import deciding_outlier
from dispersio.analysis.plain import fit_plain
from dispersio.analysis.result import Amended, Decision, Request, Verdict
from dispersio.analysis.rule import CLEAR_LEAD, ZERO_PART_LEAD, best_remedy, decide, is_too_regular
from dispersio.diagnostics.dispersion import Dispersion
from dispersio.diagnostics.hints import Hints, find_hints
from dispersio.diagnostics.tally import can_unroll, unrolled
from dispersio.diagnostics.zeros import Zeros
from dispersio.errors import DispersioError
from dispersio.inference.r2 import RSquared, r_squared
from dispersio.model import Estimate, respecify


def analyze_table(request: Request, data: Any) -> Verdict:
    options = request.options
    plain, notes = fit_plain(request.formula, data, *map(options.get, ("family", "link", "zi", "weights")))
    neighbours = Neighbours(*map(options.get, ("time", "coordinates", "by")))
    for name in filter(None, (neighbours.time, neighbours.by)):
        plain.design.source.require(name)
    decision, dispersion, zeros = _judge(plain, request)
    recommended = decision.recommended
    remedy = best_remedy(list(decision.candidates.values()))
    borderline = dispersion is not None and _is_borderline(decision, dispersion)
    against = remedy if borderline and remedy and recommended is decision.plain else recommended
    quasi = _quasi(plain)
    checks = check(recommended.fitted, neighbours, request.seed)
    hints = find_hints(recommended.fitted, _with_dispersion_parameter(decision))
    return Verdict(
        request,
        decision,
        dispersion,
        zeros,
        borderline,
        "" if recommended is decision.plain else deciding_outlier(recommended, decision.plain, ZERO_PART_LEAD),
        quasi,
        compare_effects(decision, against, quasi),
        checks,
        hints,
        _amended(plain, hints, request),
        _r_squared(recommended.fitted),
        tuple(notes),
    )


def _judge(plain: Estimate, request: Request) -> tuple[Decision, Dispersion | None, Zeros | None]:
    dispersion, zeros = (None, None) if plain.model.binary else check_by_refits(plain, request.replicates, request.seed)
    candidates = find_candidates(
        plain,
        request.options.get("zi"),
        odd_zeros=zeros is not None and zeros.p_value < LEVEL,
        too_regular=dispersion is not None and is_too_regular(dispersion),
    )
    return decide(candidates, plain.model.family.name, dispersion), dispersion, zeros


def _is_borderline(decision: Decision, dispersion: Dispersion) -> bool:
    """The test is near its threshold, and AICc does not settle the matter either."""
    return near_threshold(dispersion) and decision.plain.aicc - decision.recommended.aicc <= CLEAR_LEAD


def _quasi(plain: Estimate) -> Estimate | None:
    model = plain.model
    if model.mixed or model.binary or model.family.truncated or not can_unroll(plain):
        return None
    return respecify(unrolled(plain), family=f"quasi{model.family.name}")


def _with_dispersion_parameter(decision: Decision) -> Estimate | None:
    """An OLRE's nearest relative: its own variance takes no formula, and its tails leave a sqrt link's range."""
    if decision.source != "noise":
        return None
    relatives = (c for c in decision.candidates.values() if c.usable and c.name in ("nbinom2", "betabinomial"))
    return next((candidate.fitted for candidate in relatives), None)


def _amended(plain: Estimate, hints: Hints, request: Request) -> Amended | None:
    hint = next((hint for hint in hints.found if hint.kind != "dispersion"), None)
    if hint is None or plain.model.binary:
        return None
    try:
        return Amended(hint, _judge(respecify(plain, **{hint.amendment.keyword: hint.amendment.value}), request)[0])
    except DispersioError:
        return None


def _r_squared(estimate: Estimate) -> RSquared | None:
    try:
        return r_squared(estimate)
    except DispersioError:  # not defined for this model
        return None
