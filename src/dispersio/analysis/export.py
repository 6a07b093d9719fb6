"""A verdict as tables, as JSON values, and as the calls that repeat its fits."""

import dataclasses
import json
from typing import Any

import pandas as pd

from dispersio.analysis.result import Decision, Verdict
from dispersio.diagnostics.result import exported
from dispersio.model.export import plain, to_dict


def ranking(decision: Decision) -> pd.DataFrame:
    """Best first. `note` says why a candidate has no rank, or which simpler one it reduces to."""
    rows = {
        name: (
            c.source,
            c.estimate and c.estimate.n_parameters,
            *((None,) * 4 if c.problem else (c.fitted.loglik, c.aicc, c.delta, c.weight)),
            c.problem or (c.same_as and f"Reduces to {c.same_as}."),
        )
        for name, c in decision.candidates.items()
    }
    columns = ["source", "k", "loglik", "aicc", "delta", "weight", "note"]
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="model"), columns)


def fit_keywords(verdict: Verdict) -> dict[str, Any]:
    """Those of `fit` that give the recommended model. Weights that came as an array are left out."""
    given = {key: verdict.request.options.get(key) for key in ("link", "weights")}
    return verdict.decision.recommended.options | {key: value for key, value in given.items() if isinstance(value, str)}


def keywords_text(keywords: dict[str, Any]) -> str:
    return ", ".join(f"{key}={_literal(value)}" for key, value in keywords.items())


def _literal(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


def fit_call(verdict: Verdict) -> str:
    as_array = verdict.plain.design.weights is not None and verdict.plain.design.weights_name is None
    keywords = keywords_text(fit_keywords(verdict)) + ", weights=weights" * as_array
    return f"dp.fit({_literal(verdict.plain.design.formula)}, data, {keywords})"


def verdict_dict(verdict: Verdict) -> dict[str, Any]:
    request, decision, effects, amended = verdict.request, verdict.decision, verdict.effects, verdict.amended
    checks = {item.name: getattr(verdict.checks, item.name) for item in dataclasses.fields(verdict.checks)}
    del checks["influence"]  # a row for each of the table's
    named = {key: value for key, value in request.options.items() if key != "weights" or isinstance(value, str)}
    values = {
        **_decision_dict(decision),
        "borderline": verdict.borderline,
        "deciding_row": decision.deciding_zero or verdict.deciding_row or None,
        "dispersion": exported(verdict.dispersion) or {"ratio": None, "p_value": None, "interval": None},
        "zeros": exported(verdict.zeros),
        "recommended": to_dict(verdict.recommended),
        "candidates": {name: to_dict(c.estimate) for name, c in decision.candidates.items() if c.estimate},
        "quasi": verdict.quasi and to_dict(verdict.quasi),
        "effects": {
            "coefficients": {name: exported(table) for name, table in effects.coefficients.items()},
            "on_overall_mean": effects.on_overall_mean,
            "components": {name: column.dropna().to_dict() for name, column in effects.components.items()},
            "against": effects.against,
            "se_ratio": effects.se_ratio.to_dict(),
            "changed": exported(effects.changed),
        },
        "checks": {name: exported(value) for name, value in checks.items()},
        "hints": exported(verdict.hints),
        "amended": amended and {"hint": exported(amended.hint), **_decision_dict(amended.decision)},
        "r2": verdict.r2 and {key: getattr(verdict.r2, key) for key in ("marginal", "conditional", "description")},
        "formula": request.formula,
        "options": named,
        "replicates": request.replicates,
        "seed": request.seed,
        "version": request.version,
        "table": request.table_name,
    }
    result: dict[str, Any] = plain(values)
    return result


def _decision_dict(decision: Decision) -> dict[str, Any]:
    return {
        "source": decision.source,
        "plausible_sources": decision.plausible_sources,
        "recommended_name": decision.recommended.name,
        "reason": decision.reason,
        "ranking": exported(ranking(decision)),
    }
