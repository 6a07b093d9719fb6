"""The rule that turns ranked candidates and the dispersion test into a recommendation. docs/verdict.md states it."""

from dataclasses import replace

from dispersio.analysis.dispersion_test import LEVEL
from dispersio.analysis.one_row import deciding_zero
from dispersio.analysis.result import Candidate, Decision, Reason
from dispersio.diagnostics.dispersion import Dispersion
from dispersio.errors import DispersioError

CLEAR_LEAD = 4.0  # in AICc
ZERO_PART_LEAD = 2.0
OLRE_LIMIT = 20.0  # of the dispersion ratio (Harrison 2014)


def decide(candidates: dict[str, Candidate], plain_name: str, dispersion: Dispersion | None) -> Decision:
    plain, usable = candidates[plain_name], [candidate for candidate in candidates.values() if candidate.usable]
    if not usable:
        raise DispersioError(f"Neither the plain model nor a remedy can be recommended. {plain.problem}")
    if dispersion is None:
        return Decision(candidates, plain, plain, "binary", "not_applicable", ("not_applicable",))
    eligible, zero_lead, row = _with_earned_zero_parts(usable, plain)
    recommended, reason = _choose(eligible, plain, dispersion)
    passed_over = False
    if recommended.source == "noise" and dispersion.ratio > OLRE_LIMIT:
        rival = next((c for c in eligible if c.source == "aggregation"), None)
        if rival is not None and rival.aicc - recommended.aicc <= CLEAR_LEAD:
            recommended, passed_over = rival, True
    if recommended is not plain and recommended.source == "none" and is_too_regular(dispersion):
        recommended = replace(recommended, source="underdispersion")  # truncation, which narrows the counts
        candidates = candidates | {recommended.name: recommended}
    close = (c.source for c in candidates.values() if c.usable and c.delta <= CLEAR_LEAD)
    plausible = tuple(dict.fromkeys((recommended.source, *close)))
    return Decision(candidates, plain, recommended, reason, recommended.source, plausible, zero_lead, row, passed_over)


def is_too_regular(dispersion: Dispersion) -> bool:
    return dispersion.p_under is not None and dispersion.p_under < LEVEL


def _with_earned_zero_parts(usable: list[Candidate], plain: Candidate) -> tuple[list[Candidate], float | None, str]:
    """The candidates that may be recommended, the lead of the best zero part, and the one zero that it rests on."""
    with_part, without = [c for c in usable if c.has_zero_part], [c for c in usable if not c.has_zero_part]
    if not (with_part and without):
        return usable, None, ""
    lead = without[0].aicc - with_part[0].aicc
    if lead <= ZERO_PART_LEAD:
        return without, lead, ""
    rivals = [without[0], plain] if plain.usable and plain is not without[0] else without[:1]
    row = deciding_zero(with_part[0], rivals, ZERO_PART_LEAD)
    return without if row else usable, lead, row


def _choose(eligible: list[Candidate], plain: Candidate, dispersion: Dispersion) -> tuple[Candidate, Reason]:
    rejects, best = dispersion.p_value < LEVEL, eligible[0]
    if rejects and (remedy := best_remedy(eligible)):
        return remedy, "test"
    if plain.aicc - best.aicc > CLEAR_LEAD:
        # What a truncated model adds to the truncated Poisson has to earn its place too.
        simplest = next((c for c in eligible if c.source == "none"), best)
        return best if simplest.aicc - best.aicc > CLEAR_LEAD else simplest, "lead"
    return plain, "no_remedy" if rejects else "kept"


def best_remedy(candidates: list[Candidate]) -> Candidate | None:
    """The best of those that allow for overdispersion."""
    return next((c for c in candidates if c.usable and c.source not in ("none", "underdispersion")), None)
