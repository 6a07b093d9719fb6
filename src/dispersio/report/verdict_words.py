"""A verdict in sentences, for the terminal and the report alike."""

import math

import numpy as np

from dispersio.analysis.effects import SIGNIFICANCE
from dispersio.analysis.export import fit_keywords, keywords_text
from dispersio.analysis.result import Candidate, Verdict
from dispersio.analysis.rule import CLEAR_LEAD, OLRE_LIMIT, ZERO_PART_LEAD
from dispersio.diagnostics.dispersion import Dispersion
from dispersio.diagnostics.result import p_is, rounded
from dispersio.formula.coding import INTERCEPT
from dispersio.report.verdict_cautions import checks, hints, notes
from dispersio.tables.wording import listing

__all__ = ["checks", "consequences", "evidence", "headline", "hints", "notes", "recommendation"]

_SOURCES = {
    "none": "no overdispersion",
    "noise": "noise",
    "aggregation": "aggregation",
    "zero_inflation": "zero inflation",
    "underdispersion": "underdispersion",
}
_GROWTH = {
    "nbinom1": "a variance proportional to the mean",
    "nbinom2": "a variance that grows with the square of the mean",
    "poisson": "a variance that grows with the square of the mean",
    "betabinomial": "a chance of success that varies from row to row",
    "binomial": "a chance of success that varies from row to row",
    "compois": "a variance above the mean",
    "genpois": "a variance proportional to the mean",
}
_QUASI_LIMIT = 4.0


def headline(verdict: Verdict) -> str:
    decision, amended = verdict.decision, verdict.amended
    if verdict.dispersion is None:
        return "A 0/1 response cannot be overdispersed: its mean fixes its variance."
    text = _finding(verdict, verdict.dispersion)
    if row := decision.deciding_zero or verdict.deciding_row:
        text += f" {'The case for extra zeros' if decision.deciding_zero else 'This'} rests on {row} alone: check it."
    if amended is not None and verdict.hint_changes_verdict:
        after = amended.decision.source
        instead = "is left" if after == "none" else "fits best"
        text += f" But with {amended.hint.term} in the model, {_SOURCES[after]} {instead}: try that first."
    return text


def _finding(verdict: Verdict, dispersion: Dispersion) -> str:
    decision, best = verdict.decision, verdict.decision.recommended
    if decision.reason == "no_remedy":
        return "The test finds overdispersion, but no remedy fits better than the plain model."
    if best is decision.plain:
        if verdict.borderline:
            return "Borderline: there may be slight overdispersion, but the evidence falls short."
        return "No clear sign of overdispersion."
    if best.source == "none":
        return "No clear sign of overdispersion, but zeros never occur."
    opening = "Underdispersed" if best.source == "underdispersion" else "Overdispersed"
    if verdict.borderline:
        opening = "Borderline overdispersion"
    elif decision.reason == "lead" and best.source != "underdispersion":
        opening = "Not " + decision.plain.description + (", though the variance is near it" * (dispersion.ratio < 1.2))
    return f"{opening}: the data show {_pattern(best)}."


def _pattern(best: Candidate) -> str:
    family = best.fitted.model.family
    varies = best.source == "noise" or (family.shapes and best.source != "underdispersion")
    found = [_GROWTH[family.name.removeprefix("truncated_")]] if varies else []
    if best.has_zero_part:
        found.insert(0, "extra zeros" if best.source == "zero_inflation" else "too few zeros")
    elif family.truncated:
        found.append("no zeros where many are expected")
    return ", and ".join(found) or "counts more regular than chance would make them"


def evidence(verdict: Verdict) -> list[str]:
    dispersion, zeros = verdict.dispersion, verdict.zeros
    if dispersion is None:
        return []
    low, high = (rounded(end, 3) for end in dispersion.interval)
    under = dispersion.p_under is not None and dispersion.p_under < dispersion.p_value and dispersion.p_under < 0.05
    p_value = dispersion.p_under if under and dispersion.p_under is not None else dispersion.p_value
    test = f"{p_is(p_value)}{' for underdispersion' * under}; {dispersion.basis()}"
    if dispersion.replicates >= 20 and p_value * (dispersion.replicates + 1) < 1.5:
        test = f"{'below' if under else 'above'} all {dispersion.basis()}, {p_is(p_value).replace('=', '<=')}"
    if 0 < dispersion.replicates + dispersion.failed < verdict.request.replicates:
        test += "; more could not change the verdict"
    found = [
        f"The data vary {rounded(dispersion.ratio, 3)} times as much as the {verdict.decision.plain.description} model "
        f"allows (95% interval {low} to {high}; {test})."
    ]
    if zeros is not None and zeros.p_value < 0.05:
        found.append(f"It expects {rounded(zeros.expected)} zeros; the data have {zeros.observed:,}.")
    return found


def recommendation(verdict: Verdict) -> list[str]:
    decision, best, ratio = (
        verdict.decision,
        verdict.decision.recommended,
        verdict.dispersion and verdict.dispersion.ratio,
    )
    kept = best is decision.plain
    found = [f"{'Keep' if kept else 'Use'} the {best.description} model: {keywords_text(fit_keywords(verdict))}."]
    if kept:
        if len(decision.candidates) > 1 and decision.plain.delta <= CLEAR_LEAD:
            found.append(f"No remedy leads it by more than {CLEAR_LEAD:g} in AICc.")
    else:
        found += _standing(verdict)
    if decision.olre_passed_over:
        found.append(f"The OLRE ranks a little higher, but is unreliable above a dispersion of {OLRE_LIMIT:g}.")
    elif best.source == "noise" and ratio and ratio > OLRE_LIMIT:
        found.append(f"An OLRE can be unreliable above a dispersion of {OLRE_LIMIT:g}: compare the next best model.")
    if best.source == "zero_inflation":
        found.append("An OLRE is no remedy for extra zeros.")
    if verdict.quasi is not None and not kept and verdict.quasi.pearson_dispersion > _QUASI_LIMIT:
        found.append(f"At a c-hat above {_QUASI_LIMIT:g}, this is better than the quasi fit.")
    return found


def _standing(verdict: Verdict) -> list[str]:
    decision, best = verdict.decision, verdict.decision.recommended
    lead, found = decision.plain.aicc - best.aicc, []
    if math.isfinite(lead) and lead > 0:
        found.append(f"It leads the plain model by {rounded(lead)} in AICc.")
    elif lead <= 0:
        found.append("AICc does not prefer it, but the test rejects the plain model, and wider errors are safer.")
    if others := [_SOURCES[source] for source in decision.plausible_sources[1:]]:
        found.append(
            f"Its source is {_SOURCES[best.source]}, but the data cannot rule out {' or '.join(others)} (within "
            f"{CLEAR_LEAD:g} of the best)."
        )
    elif best.source != "none":
        found.append(f"That points to {_SOURCES[best.source]}, as a pattern and not as a mechanism.")
    if decision.zero_lead is not None and 0 < decision.zero_lead <= ZERO_PART_LEAD:
        found.append(f"A zero part gains only {rounded(decision.zero_lead)}, too little to name it.")
    return found


def consequences(verdict: Verdict) -> list[str]:
    effects, decision = verdict.effects, verdict.decision
    ratios = effects.se_ratio[np.isfinite(effects.se_ratio)]
    ratios = ratios.drop(INTERCEPT, errors="ignore") if len(ratios) > 1 else ratios
    if effects.against == decision.plain.name or ratios.empty:
        return []
    under = "" if effects.against == decision.recommended.name else f"If {effects.against} is right, "
    errors = f"{under}{'the' if under else 'The'} plain model's errors {_how_far_off(ratios.min(), ratios.max())}."
    changes = {False: [], True: []}  # type: dict[bool, list[str]]
    for term, before, after in effects.changed.itertuples():
        changes[bool(after < SIGNIFICANCE)].append(
            f"{term} (from {p_is(before)} to {p_is(after).removeprefix('p = ')})"
        )
    found = [
        f"{'Now' if gained else 'No longer'} significant: {listing(terms, most=4)}."
        for gained, terms in changes.items()
        if terms
    ]
    has_terms = bool((effects.se_ratio.index != INTERCEPT).any())
    return [errors, *(found or ["No conclusion changes at the 5% level."] * has_terms)]


def _how_far_off(low: float, high: float) -> str:
    def span(first: float, last: float) -> str:
        return " to ".join(dict.fromkeys((f"{first:.1f}", f"{last:.1f}")))

    if low >= 0.95 and high < 1.05:
        return "are about right"
    if low >= 0.95:
        return f"are {span(low, high) if low >= 1.05 else f'up to {high:.1f}'} times too small"
    if high < 1.05:
        return f"are {span(1 / high, 1 / low) if high < 0.95 else f'up to {1 / low:.1f}'} times too large"
    return f"should be {span(low, high)} times as large"
