"""What the choice of model changes: the effects, their errors and the variance components, side by side."""

import numpy as np
import pandas as pd

from dispersio.analysis.overall_mean import has_own_scale, on_overall_mean
from dispersio.analysis.result import Candidate, Decision, Effects
from dispersio.formula.coding import INTERCEPT
from dispersio.inference.wald import coefficient_table
from dispersio.model import Estimate
from dispersio.model.quantities import reported_values

WORTH_SHOWING = 7.0  # in AICc, from the best
SIGNIFICANCE = 0.05


def compare_effects(decision: Decision, against: Candidate, quasi: Estimate | None) -> Effects:
    plain = decision.plain.fitted
    close = [c for c in decision.candidates.values() if c.usable and c.delta <= WORTH_SHOWING]
    shown = {c.name: c.fitted for c in (decision.plain, decision.recommended, against, *close)}
    if quasi is not None:
        shown[quasi.model.family.name] = quasi
    projected = () if plain.model.family.truncated else tuple(name for name in shown if has_own_scale(shown[name]))
    tables = {
        name: coefficient_table(on_overall_mean(estimate, plain) if name in projected else estimate)
        for name, estimate in shown.items()
    }
    before, after = tables[decision.plain.name], tables[against.name]
    p_values = pd.DataFrame({"plain": before["p_value"], "against": after["p_value"]})
    p = p_values.to_numpy()
    differs = ((p[:, 0] < SIGNIFICANCE) != (p[:, 1] < SIGNIFICANCE)) & np.isfinite(p).all(axis=1)
    changed = p_values[differs & (p_values.index != INTERCEPT)]
    components = pd.DataFrame({name: _components(estimate) for name, estimate in shown.items()}, dtype=float)
    return Effects(tables, projected, components, after["se"] / before["se"], against.name, changed)


def _components(estimate: Estimate) -> dict[str, float]:
    model, found = estimate.model, {}
    for quantity, value in reported_values(estimate).items():
        if quantity.kind in ("sd", "correlation"):
            name = quantity.label.removesuffix(f"|{INTERCEPT}")
            found[f"{'SD' if quantity.kind == 'sd' else 'correlation'} {name}"] = value
        elif quantity.kind == "shape":
            found[model.family.shapes[0].name] = value
    if model.family.quasi:
        found["c-hat"] = estimate.pearson_dispersion
    if estimate.design.zero is not None:
        chances = np.broadcast_to(estimate.given_groups.zero_probability, estimate.nobs)
        label = "share of zeros" if model.likelihood.hurdle else "share of extra zeros"
        found[label] = float(np.average(chances, weights=model.observed.multipliers))
    return found
