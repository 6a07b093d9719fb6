"""Tests of one fit's terms: single deletions, and type II and III tables."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from dispersio.arrays import Floats
from dispersio.errors import DispersioError
from dispersio.formula import Part, parse
from dispersio.inference.hypotheses import Hypothesis, after_all_others, respecting_margins, sum_coded, with_columns
from dispersio.inference.likelihood_ratio import REFITTED, boundary_notes, chi_squared_p, deviance_gain, has_free_scale
from dispersio.inference.nesting import nesting_of
from dispersio.inference.results import formula_part, noted
from dispersio.inference.wald import checked_choice, degrees_of_freedom
from dispersio.model import Estimate, fit_design, respecify
from dispersio.model.basis import Basis
from dispersio.model.model import DISPERSION, MEAN, ZERO
from dispersio.model.profile import by_maximum_likelihood
from dispersio.resample import run_in_order

_FIELDS = {MEAN: "mean", ZERO: "zero", DISPERSION: "dispersion"}
_WORTH_THREADS = 2_000  # rows
_NEW = 1e-10  # the share of a column's length that counts as adding something


def term_table(estimate: Estimate, kind: int = 2, test: str | None = None, part: str = "mean") -> pd.DataFrame:
    if kind not in (2, 3, "II", "III"):
        raise DispersioError(f"type is 2 or 3; not {kind!r}. For terms in sequence, pass nested fits to anova().")
    k, basis = formula_part(estimate.model, part)
    assert basis.part is not None
    test, marginal = _chosen_test(estimate, k, basis, test), kind in (2, "II")
    columns = basis.part if marginal else sum_coded(estimate.design, basis.part)
    hypotheses = respecting_margins(columns) if marginal else after_all_others(columns)
    notes = []
    if test == "wald" or (test == "F" and estimate.model.like_lmer):
        df, statistic, denominator = _wald_tests(estimate, basis, columns, hypotheses, test == "F")
        name = "F tests with Satterthwaite's degrees of freedom" if test == "F" else "Wald chi-squared tests"
    else:
        notes += [REFITTED] * estimate.model.options.reml
        df, statistic, _ = _refitting_tests(by_maximum_likelihood(estimate), k, columns, hypotheses)
        denominator, name = np.full(len(df), estimate.df_residual), "likelihood-ratio tests"
        if has_free_scale(estimate):
            statistic = statistic / estimate.pearson_dispersion
            name = f"{'F tests' if test == 'F' else name}, scaled by the Pearson dispersion"
    notes.insert(0, f"Type {'II' if marginal else 'III'} {name}.")
    if not marginal and columns is not basis.part:
        notes.append("A term within an interaction is averaged over the other factors' levels, at covariates of 0.")
    if any(count < len(hypothesis.tested) for count, hypothesis in zip(df, hypotheses, strict=True)):
        notes.append("Some columns are aliased, so a term is tested only for what it adds; with 0 df it adds nothing.")
    index = pd.Index([hypothesis.label for hypothesis in hypotheses], name="term")
    return noted(_test_columns(df, statistic, denominator if test == "F" else None), notes, index, test=test)


def _chosen_test(estimate: Estimate, k: int, basis: Basis, test: str | None) -> str:
    model = estimate.model
    has_f = k == MEAN and (has_free_scale(estimate) or model.like_lmer)
    infinite = basis.limit is not None or bool(np.isinf(estimate.coefficients(k).values).any())
    if test is None:
        return "F" if has_f else "lr" if model.classical or infinite else "wald"
    checked_choice("test", test, ("lr", "wald", "F"))
    if test == "F" and not has_f:
        raise DispersioError('F tests are for quasi families, gamma GLMs and gaussian means. Use test="lr" or "wald".')
    if test == "wald" and infinite:
        raise DispersioError('An infinite coefficient has no error, so there is no Wald test. Use test="lr".')
    return test


def _test_columns(df: Floats, chisq: Floats, denominator: Floats | None) -> dict[str, Floats]:
    chisq = np.where(df > 0, chisq, np.nan)
    if denominator is None:
        return {"df": df, "statistic": chisq, "p_value": special.chdtrc(df, chisq)}
    statistic = chisq / np.maximum(df, 1)
    p_value = np.where(np.isinf(denominator), special.chdtrc(df, chisq), special.fdtrc(df, denominator, statistic))
    return {"df": df, "df_denominator": denominator, "statistic": statistic, "p_value": p_value}


def _refitting_tests(
    estimate: Estimate, k: int, part: Part, hypotheses: list[Hypothesis]
) -> tuple[Floats, Floats, list[Estimate]]:
    """Each hypothesis's degrees of freedom, gain in deviance and smaller fit."""
    model, everything = estimate.model, tuple(range(len(part.names)))
    options = replace(model.options, family=model.family.name)

    def fit_with(columns: tuple[int, ...]) -> Estimate:
        design = replace(model.design, **{_FIELDS[k]: with_columns(part, columns)})  # type: ignore[arg-type]
        return fit_design(design, options, None if model.own_response else estimate.y)

    pairs = [(h.given, tuple(sorted(h.given + h.tested))) for h in hypotheses]
    wanted = list(dict.fromkeys(columns for pair in pairs for columns in pair if columns != everything))
    found = (run_in_order if estimate.nobs >= _WORTH_THREADS else map)(fit_with, wanted)
    fits = {everything: estimate} | dict(zip(wanted, found, strict=True))
    df = np.array([fits[large].n_parameters - fits[small].n_parameters for small, large in pairs], int)
    gains = [
        deviance_gain(fits[small], fits[large], h.label) for h, (small, large) in zip(hypotheses, pairs, strict=True)
    ]
    return df, np.array(gains), [fits[small] for small, _ in pairs]


def _wald_tests(
    estimate: Estimate, basis: Basis, part: Part, hypotheses: list[Hypothesis], as_f: bool
) -> tuple[Floats, Floats, Floats]:
    """Degrees of freedom, chi-squared and the denominator's degrees of freedom, in the engine's coordinates.

    A term is tested by what its columns add to those given. "Add" is measured by the information, as in car, or for
    F tests by the columns' own products, as in lmerTest.
    """
    df, chisq, denominator = np.zeros(len(hypotheses), int), *np.full((2, len(hypotheses)), np.nan)
    if not hypotheses or basis.columns is None or basis.part is None or not basis.engine.width:
        return df, chisq, denominator
    coordinates = basis.columns.regress(part.matrix.T)
    values = basis.columns.regress(basis.finite(estimate.parameters) @ basis.part.matrix) / basis.scale
    covariance = estimate.covariance[basis.own, basis.own]
    try:
        metric = np.triu(basis.columns.cholesky) if as_f else np.linalg.inv(np.linalg.cholesky(covariance))
    except np.linalg.LinAlgError:
        raise DispersioError('This fit has no usable errors, so there is no Wald test. Use test="lr".') from None
    to_coefficients = np.linalg.pinv(basis.jacobian(estimate.parameters), 1e-300) if as_f else None
    for j, hypothesis in enumerate(hypotheses):
        rows = _added_directions(metric @ coordinates, hypothesis) @ metric
        variances, axes = np.linalg.eigh(rows @ covariance @ rows.T)
        rows = axes.T @ rows
        df[j], chisq[j] = len(rows), ((rows @ values) ** 2 / variances).sum()
        if to_coefficients is not None and len(rows):
            denominator[j] = _pooled_df(degrees_of_freedom(estimate, rows @ to_coefficients))
    return df, chisq, denominator


def _added_directions(columns: Floats, hypothesis: Hypothesis) -> Floats:
    """For each tested column that adds something, what it adds, scaled so that its own coefficient counts once."""
    found, count, added = np.zeros((len(columns), len(columns))), 0, []
    for position, j in enumerate(hypothesis.given + hypothesis.tested):
        rest = columns[:, j]
        for _ in range(2):
            rest = rest - (found[:count] @ rest) @ found[:count]
        length = np.linalg.norm(rest)
        if count < len(found) and length > _NEW * np.linalg.norm(columns[:, j]):
            found[count], count = rest / length, count + 1
            added += [rest / length**2] * (position >= len(hypothesis.given))
    return np.array(added).reshape(-1, len(columns))


def _pooled_df(df: Floats) -> float:
    """Those of the F whose mean is that of the average of independent squared t's (Fai and Cornelius)."""
    if np.ptp(np.minimum(df, 1e300)) < 1e-8:
        return float(df[0])
    return 2.0 if (df <= 2).any() else float(2 + len(df) / (1 / (df - 2)).sum())


def single_deletions(estimate: Estimate, part: str = "mean") -> pd.DataFrame:
    """R's `drop1`: the fit, then the fit without each term that no other contains."""
    notes = [REFITTED] * estimate.model.options.reml
    if part == "random":
        return _random_deletions(by_maximum_likelihood(estimate), notes)
    k, basis = formula_part(estimate.model, part)
    assert basis.part is not None
    estimate, hypotheses = by_maximum_likelihood(estimate), after_all_others(basis.part, outermost=True)
    df, gains, smaller = _refitting_tests(estimate, k, basis.part, hypotheses)
    df, gains, fits = np.r_[np.nan, df], np.r_[np.nan, gains], [estimate, *smaller]
    columns = {"deviance": [fit.deviance for fit in fits]} if estimate.model.classical else {}
    if not estimate.model.family.quasi:
        columns["aic"] = [fit.aic for fit in fits]
    if has_free_scale(estimate):
        residual = np.r_[np.nan, np.full(len(smaller), estimate.df_residual)]
        tests = _test_columns(df, gains / (estimate.deviance / estimate.df_residual), residual)
        notes.insert(0, "F tests, scaled by the deviance over its degrees of freedom.")
    else:
        tests = _test_columns(df, gains, None)
        notes.insert(0, "Likelihood-ratio tests.")
    index = pd.Index(["<none>", *(hypothesis.label for hypothesis in hypotheses)], name="term")
    return noted(columns | tests, notes, index, test="F" if has_free_scale(estimate) else "lr")


def _random_deletions(estimate: Estimate, notes: list[str]) -> pd.DataFrame:
    model, design, smaller = estimate.model, estimate.design, {}
    if not model.mixed:
        raise DispersioError('This fit has no random terms to drop. Use part="mean".')
    for key, text, prefix in (("formula", design.formula, ""), ("zi", design.zi_formula, "zi:")):
        for bar in parse(text).bars if text else ():
            assert text is not None
            changes: dict[str, object] = {
                key: parse(text).rebuild(random=[t for t in parse(text).random if t != bar.text])
            }
            if key == "formula" and bar.group == model.olre_name:
                changes |= {"olre": False, "quadrature": None}
            elif not model.olre_name:
                changes["quadrature"] = None
            smaller[prefix + bar.text] = respecify(estimate, **changes)
    if model.olre_name and all(bar.group != model.olre_name for bar in design.plan.mean.bars):
        smaller["olre"] = respecify(estimate, olre=False, quadrature=None)
    rows, nestings = [(estimate.aic, *[math.nan] * 4)], []
    for label, fit in smaller.items():
        nestings.append(nesting_of(fit, estimate, (f"The fit without {label}", "the whole fit")))
        df, gain = estimate.n_parameters - fit.n_parameters, deviance_gain(fit, estimate, label)
        rows.append((fit.aic, df, gain, chi_squared_p(gain, df, True), chi_squared_p(gain, df)))
    columns = dict(zip(("aic", "df", "statistic", "p_value", "p_chisq"), np.array(rows).T, strict=True))
    notes = ["Likelihood-ratio tests.", *notes, *boundary_notes(nestings)]
    return noted(columns, notes, pd.Index(["<none>", *smaller], name="term"), test="lr")
