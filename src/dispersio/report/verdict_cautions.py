"""What a verdict leaves to look into: terms that the model may lack, its remaining misfit, and its flags."""

import numpy as np

from dispersio.analysis.result import Verdict
from dispersio.diagnostics.hints import Hint
from dispersio.diagnostics.result import p_is, rounded
from dispersio.tables.wording import listing

_INFLATED_ERRORS = 3.0  # times, by collinearity: a VIF of 9
_INFLUENTIAL = 1.0  # Cook's distance


def hints(verdict: Verdict) -> list[str]:
    """The strongest hint with its formula, then the others."""
    found, amended = verdict.hints.found, verdict.amended
    if not found:
        return [verdict.hints.coverage()] * bool(verdict.hints.tested)
    first = amended.hint if amended else found[0]
    lines = first.sentences()
    if amended is not None:
        best = amended.decision.recommended
        same = best.name == verdict.decision.recommended.name
        lines.append(f"With it, {best.name} is {'still ' * same}the model to use.")
    others = [_in_brief(hint) for hint in found if hint is not first]
    allowing = f"These p-values allow for the {verdict.hints.tested} additions tried."
    return [
        *lines,
        f"Also: {listing(others, most=4)}. {allowing}"
        if others
        else allowing.replace("These p-values allow", "The p-value allows"),
    ]


def _in_brief(hint: Hint) -> str:
    return f"{hint.term} ({p_is(hint.p_value)})"


def checks(verdict: Verdict) -> list[str]:
    found, name = verdict.checks, verdict.decision.recommended.name
    results = {key: getattr(found, key) for key in ("residuals", "zeros", "outliers", "autocorrelation")}
    passed = [key for key, result in results.items() if result is not None and key not in found.misfits]
    lines = []
    if found.misfits:
        still = "still " * (verdict.decision.recommended is not verdict.decision.plain)
        lines.append(f"The {name} model {still}misfits.")
    elif passed:
        lines.append(f"The {name} model passes the checks of its {listing(passed)}.")
    for key in found.misfits:
        if key == "residuals" and found.residuals is not None:
            lines.append(f"Its quantile residuals are not uniform ({p_is(found.residuals.p_value)}).")
        else:
            lines += results[key].sentences()
    return lines + _fragility(verdict)


def _fragility(verdict: Verdict) -> list[str]:
    found, design, lines = verdict.checks, verdict.recommended.design, []
    # A term overlaps with its own products and powers by construction.
    labels = list(found.collinearity.index)
    products = {factor for term in design.mean.terms if len(term.factors) > 1 for factor in (*term.factors, term.label)}
    products |= {name for a in labels for b in labels if b.startswith(f"I({a}^") for name in (a, b)}
    inflated = found.collinearity["se_factor"].drop(list(products), errors="ignore")
    if len(inflated := inflated[inflated > _INFLATED_ERRORS]):
        lines.append(
            f"Collinearity makes the errors of {listing(list(inflated.index), most=4)} up to "
            f"{rounded(inflated.max())} times larger."
        )
    if found.influence is not None and (weights := design.weights) is None:
        weights = found.influence["cooks_distance"].to_numpy()
        if len(rows := np.flatnonzero(weights > _INFLUENTIAL)):
            lines.append(f"The estimates lean on {design.name_rows(rows)} (Cook's distance above {_INFLUENTIAL:g}).")
    return lines


def notes(verdict: Verdict) -> list[str]:
    """Rows that were dropped are in the description of what was read."""
    lines = [*verdict.notes, *(verdict.dispersion.notes if verdict.dispersion else ())]
    lines += [text for flag, text in verdict.recommended.flags.items() if flag != "rows_dropped"]
    failed = [c for c in verdict.decision.candidates.values() if c.problem]
    for problem in dict.fromkeys(candidate.problem for candidate in failed):
        names = [candidate.name for candidate in failed if candidate.problem == problem]
        lines.append(f"Not ranked: {listing(names)}. {problem.split('. ')[0].rstrip('.')}.")
    return lines
