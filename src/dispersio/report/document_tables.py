"""The report's tables."""

import math

import numpy as np
import pandas as pd

from dispersio.analysis.result import Candidate, Verdict
from dispersio.inference.r2 import RSquared
from dispersio.inference.r2_table import variance_table
from dispersio.inference.wald import coefficient_table
from dispersio.model import Estimate
from dispersio.model.model import MEAN, ZERO
from dispersio.report.document_blocks import Block, Grid
from dispersio.report.summary import ratio_name
from dispersio.report.text import error_decimals, number

MOST_ROWS = 60
_ROWS_FOR_A_NULL_MODEL = 50_000  # beyond this, fitting it would take longer than all the rest of the report


def cell(value: float, digits: int = 3) -> str:
    return "–" if math.isnan(value) else number(value, digits).replace("Inf", "∞").replace("-", "−")


def fixed(value: float, decimals: int) -> str:
    return f"{value:z,.{decimals}f}".replace("-", "−") if math.isfinite(value) else cell(value)


def _p(value: float) -> str:
    """Near 0.05 it keeps the digits that say which side it is on."""
    return "<0.001" if value < 0.001 else fixed(value, 4 if abs(value - 0.05) < 5e-4 else 3)


def _decimals(se: float) -> int:
    """Three, or more where an error would show fewer than two digits."""
    return min(max(error_decimals(se), 3), 12) if 0 < se < math.inf else 3


def _with_error(estimate: float, se: float) -> str:
    return fixed(estimate, _decimals(se)) + f" ({fixed(se, _decimals(se))})" * math.isfinite(se)


def _cut(found: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    note = f" These are the first {MOST_ROWS} of {len(found):,}; the JSON report has all."
    return found.iloc[:MOST_ROWS], note * (len(found) > MOST_ROWS)


def ranking_table(verdict: Verdict) -> list[Block]:
    decision = verdict.decision
    candidates = list(decision.candidates.values())
    if len(candidates) < 2:
        return []
    rows = [[one.name, _described(one), *_criteria(one)] for one in candidates]
    caption = "The candidates by AICc, best first. K counts parameters. The recommended model is in bold."
    header = ["Model", "Description", "K", "logLik", "AICc", "ΔAICc", "Weight"]
    return [Grid(caption, header, rows, 2, [candidates.index(decision.recommended)])]


def _described(one: Candidate) -> str:
    aside = one.problem or (one.same_as and f"reduces to {one.same_as}")
    return one.description + f": {aside}" * bool(aside)


def _criteria(one: Candidate) -> list[str]:
    if one.estimate is None or one.problem:
        return ["–"] * 5
    ranks = [fixed(one.aicc, 1), fixed(one.delta, 1), fixed(one.weight, 2)] if one.usable else ["–"] * 3
    return [str(one.estimate.n_parameters), fixed(one.estimate.loglik, 1), *ranks]


def changes_table(verdict: Verdict) -> list[Block]:
    effects, plain = verdict.effects, verdict.decision.plain.name
    if effects.against == plain:
        return []
    first, note = _cut(effects.coefficients[plain])
    second = effects.coefficients[effects.against].reindex(first.index)
    ratios = effects.se_ratio.reindex(first.index)
    rows = [
        [term, *(t for r in (a, b) for t in (_with_error(r.estimate, r.se), _p(r.p_value))), fixed(ratio, 2)]
        for term, a, b, ratio in zip(first.index, first.itertuples(), second.itertuples(), ratios, strict=True)
    ]
    marked = np.flatnonzero(first.index.isin(effects.changed.index)).tolist()
    caption = f"Estimates (standard errors) on the {verdict.plain.model.link.name} scale."
    if effects.against in effects.on_overall_mean:
        caption += f" Those of {effects.against} are effects on the overall mean, zeros included."
    caption += " In bold, a p-value crosses 0.05." * bool(marked)
    return [Grid(caption + note, ["Term", plain, "p", effects.against, "p", "SE ratio"], rows, 1, marked)]


def components_table(verdict: Verdict) -> list[Block]:
    found = verdict.effects.components
    if found.empty:
        return []
    rows = [[str(name), *map(cell, values)] for name, *values in found.T.itertuples()]
    return [Grid("Variance components and dispersion parameters.", ["Model", *map(str, found.index)], rows)]


def coefficient_tables(estimate: Estimate) -> list[Block]:
    model = estimate.model
    part = "count part" if model.bases[ZERO] else "model"
    zero = "any zero" if model.likelihood.hurdle else "an extra zero"
    captions = {
        MEAN: f"Coefficients of the {part} ({model.link.name} link), with Wald tests and intervals.",
        ZERO: f"Coefficients of the zero part: the logit of the probability of {zero}.",
    }
    return [_coefficients(estimate, k, text) for k, text in captions.items() if (b := model.bases[k]) and b.names]


def _coefficients(estimate: Estimate, predictor: int, caption: str) -> Grid:
    found, note = _cut(coefficient_table(estimate, predictor))
    ratio, rows = ratio_name(estimate.model, predictor), []
    for row in found.itertuples():
        decimals = _decimals(row.se)
        cells = [fixed(row.estimate, decimals), fixed(row.se, decimals), fixed(row.statistic, 2), _p(row.p_value)]
        if ratio is None:
            ends = [fixed(row.lower, decimals), fixed(row.upper, decimals)]
        else:  # a ratio near 1 needs the digits of its error
            with np.errstate(over="ignore"):
                values = np.exp([row.estimate, row.lower, row.upper])
            centre, *ends = (cell(value, decimals + (row.se < 0.01)) for value in values)
            cells.append(centre)
        rows.append([row.Index, *cells, " to ".join(ends) if math.isfinite(row.se) else "–"])
    if ratio and "(Intercept)" in found.index:
        caption += " The intercept's is no ratio, but the value at the baseline."
    return Grid(caption + note, ["Term", "Estimate", "SE", "z", "p", *filter(None, [ratio]), "95% interval"], rows)


def explained_table(estimate: Estimate, found: RSquared) -> list[Block]:
    if estimate.nobs > _ROWS_FOR_A_NULL_MODEL:
        return []
    rows = []
    for name, null, full, pcv in variance_table(estimate, found.method).itertuples():
        if estimate.model.mixed or name not in ("Conditional R²", "ICC"):
            values = [fixed(value, 1 if name in ("AIC", "BIC") else 3) for value in (null, full)]
            rows.append([name, *values, "" if math.isnan(pcv) else f"{fixed(100 * pcv, 0)}%"])
    caption = (
        "Variances on the link scale, in the model without its fixed effects (null) and with them (full). "
        "PCV is the share of a component that the fixed effects take away."
    )
    return [Grid(caption, ["", "Null model", "Full model", "PCV"], rows)]
