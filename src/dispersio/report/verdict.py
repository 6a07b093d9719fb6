"""A verdict on one screen."""

import math

from dispersio.analysis.effects import SIGNIFICANCE
from dispersio.analysis.result import Verdict
from dispersio.diagnostics.result import rounded
from dispersio.report import verdict_words as words
from dispersio.report.text import WIDTH, Text, error_decimals, number, paragraph, table
from dispersio.tables.wording import listing

_MOST_TERMS, _LONGEST_LABEL = 12, 36


def verdict_text(verdict: Verdict) -> Text:
    design = verdict.plain.design
    finding = [words.headline(verdict), *words.evidence(verdict)]
    advice = [*words.recommendation(verdict), *_explained(verdict)]
    hints = words.hints(verdict)
    cautions = [
        *([_labelled("Hint: ", hints[:1]), paragraph(" ".join(hints[1:]), "    ")] if verdict.hints.found else []),
        _labelled("Checks: ", [*words.checks(verdict), *([] if verdict.hints.found else hints)]),
        *(paragraph(note, "Note: ") for note in words.notes(verdict)),
    ]
    blocks = [
        [paragraph(design.formula), paragraph(f"{_what_was_read(verdict)} Seed {verdict.request.seed}.")],
        [_labelled("", finding[:1]), _labelled("", finding[1:])],
        [_labelled("", advice), _labelled("", words.consequences(verdict))],
        _side_by_side(verdict),
        cautions,
    ]
    return Text("\n\n".join("\n".join(filter(None, block)) for block in blocks if any(block)))


def _labelled(label: str, sentences: list[str]) -> str:
    return paragraph(" ".join(sentences), label) if sentences else ""


def _what_was_read(verdict: Verdict) -> str:
    design = verdict.plain.design
    lines = [line for line in design.describe() if not line.startswith("Factor ")]
    if design.factors:
        baselines = [f"{name} = {levels[0]}" for name, levels in design.factors.items()]
        lines.insert(1, f"Factor baseline{'s' * (len(baselines) > 1)}: {listing(baselines)}.")
    return " ".join(lines)


def _explained(verdict: Verdict) -> list[str]:
    r2 = verdict.r2
    if r2 is None or not math.isfinite(r2.marginal):
        return []
    with_groups = f", {r2.conditional:.2f} with the groups" if r2.group_variances else ""
    return [f"R2 is {r2.marginal:.2f}{with_groups} ({r2.description.split(',')[0]})."]


def _side_by_side(verdict: Verdict) -> list[str]:
    """As many of the models as the width allows, the quasi fit among them."""
    effects = verdict.effects
    names, terms = list(effects.coefficients), _terms_to_show(verdict)
    text = _table(verdict, names, terms)
    while max(map(len, text.splitlines())) > WIDTH and len(names) > 2:
        last = -2 if verdict.quasi is not None and len(names) > 3 else -1
        del names[last]
        text = _table(verdict, names, terms)
    key = [f"Effects on the {verdict.plain.model.link.name} scale (standard error); * is p < {SIGNIFICANCE}."]
    if hidden := len(effects.se_ratio) - len(terms):
        key.append(f"{hidden} more are in the report and in .effects.")
    if any(name.endswith("~x") for name in verdict.decision.candidates):
        key.append("~x: with the predictors in the zero part.")
    if projected := [name for name in names if name in effects.on_overall_mean]:
        key.append(f"For {listing(projected)} they are effects on the overall mean, not the count part's own.")
    others = [c for c in verdict.decision.candidates.values() if c.usable and c.name not in names]
    if others:
        key.append(f"Other models: {listing([f'{c.name} +{rounded(c.delta)}' for c in others], most=7)}.")
    return [text, paragraph(" ".join(key))]


def _terms_to_show(verdict: Verdict) -> list[str]:
    """In the model's order. Where there are too many, those whose conclusion changes come before the others."""
    terms = list(verdict.effects.se_ratio.index)
    chosen = set(list(dict.fromkeys([*verdict.effects.changed.index, *terms]))[:_MOST_TERMS])
    return [term for term in terms if term in chosen]


def _table(verdict: Verdict, names: list[str], terms: list[str]) -> str:
    effects, decision = verdict.effects, verdict.decision
    rows = [["", *(f"[{name}] " if name == decision.recommended.name else f"{name} " for name in names)]]
    if len(decision.candidates) > 1:
        deltas = (decision.candidates[name].delta if name in decision.candidates else math.inf for name in names)
        rows.append(["AICc behind best", *(f"{delta:,.1f} " if math.isfinite(delta) else "" for delta in deltas)])
    values = [effects.coefficients[name][["estimate", "se", "p_value"]].loc[terms].to_numpy() for name in names]
    for j, term in enumerate(terms):
        decimals = _decimals(max((v[j, 1] for v in values[:2] if math.isfinite(v[j, 1])), default=1.0))
        rows.append([_cut(term), *(_cell(v[j, 0], v[j, 1], v[j, 2], decimals) for v in values)])
    for label, row in effects.components[names].dropna(how="all").iterrows():
        rows.append([_cut(str(label)), *("" if math.isnan(value) else f"{number(value, 3)} " for value in row)])
    return table(rows)


def _cut(label: str) -> str:
    half = _LONGEST_LABEL // 2 - 1
    return label if len(label) <= _LONGEST_LABEL else f"{label[:half]}..{label[-half:]}"


def _decimals(se: float) -> int:
    """Enough for two digits of the error."""
    return error_decimals(se) if se > 0 else 2


def _cell(estimate: float, se: float, p_value: float, decimals: int) -> str:
    if not math.isfinite(estimate):
        return f"{number(estimate)} "
    form = f".{decimals}f" if decimals <= 6 and abs(estimate) < 1e6 else ".2e"
    return (
        f"{estimate:{form}} ({format(se, form) if math.isfinite(se) else 'NA'}){'*' if p_value < SIGNIFICANCE else ' '}"
    )
