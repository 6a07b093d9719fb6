"""One replicate: draw a data set, fit each model to it, and keep a row of numbers from each fit."""

import contextlib
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from dispersio.arrays import Floats
from dispersio.errors import DispersioError
from dispersio.formula import Design, build_design
from dispersio.inference.r2 import null_for, variances_of
from dispersio.inference.wald import degrees_of_freedom
from dispersio.model import Estimate, Refitter, fit_design
from dispersio.model.basis import INTERCEPT
from dispersio.model.model import DISPERSION, MEAN, ZERO
from dispersio.model.quantities import quantities_of, values_at
from dispersio.resample import stream
from dispersio.resample.running import one_blas_thread
from dispersio.studies.models import Spec, formulas_of, options_of
from dispersio.studies.truth import Sample, Truth
from dispersio.tables.wording import quoted_listing, shown

_COEFFICIENTS = ("intercept", "intercept_se", "slope", "slope_se")
ESTIMATES = (*_COEFFICIENTS, "group_sd", "olre_sd", "dispersion_parameter", "zero_probability")
R_SQUARED = ("r2_marginal", "r2_conditional", "r2_olre_as_explained")
VARIANCES = ("fixed_variance", "random_variance", "olre_variance", "residual_variance")
_TESTS, _SQUARES = ("df", "p_value", "null_p_value"), ("pearson_chisq", "bootstrap_chisq")
FIELDS = (*ESTIMATES, *_TESTS, *R_SQUARED, *VARIANCES, *_SQUARES, "flags")
# A fit's flags are kept as the bits of one number. "refused" is a data set that the model cannot be fitted to at all.
FLAGS = ("refused", "not_converged", "separation", "rank_deficient", "singular", "zi_boundary", "dispersion_boundary")


@dataclass(frozen=True, eq=False)
class Cell:
    """One level of one scenario, and all that a worker needs to run it."""

    scenario: str
    level: int  # from 1
    place: tuple[int, int]  # among the random streams
    truth: Truth
    models: dict[str, Spec]  # as `keywords_for` gives them
    seed: int
    false_positives: bool

    def samples(self, replicate: int) -> list[Sample]:
        """The data set, and its twin without the effect where one is needed."""
        twin = self.false_positives and self.truth.values()["slope"] != 0
        return self.truth.draw(stream(self.seed, *self.place, replicate), twin)


def run_chunk(chunk: tuple[Cell, range]) -> Floats:
    """(replicate, model, field)."""
    cell, replicates = chunk
    found = np.full((len(replicates), len(cell.models), len(FIELDS)), np.nan)
    found[..., FIELDS.index("flags")] = 1 << FLAGS.index("refused")
    with one_blas_thread():
        for rows, replicate in zip(found, replicates, strict=True):
            with contextlib.suppress(DispersioError):
                trial = Trial(cell, replicate)
                for row, name in zip(rows, cell.models, strict=True):
                    with contextlib.suppress(DispersioError):
                        values = trial.measure(name)
                        row[:] = [values.get(field, math.nan) for field in FIELDS]
    return found


class Trial:
    """One replicate's data. Models with the same formulas share a design."""

    def __init__(self, cell: Cell, replicate: int) -> None:
        self._cell, self._replicate, self._samples = cell, replicate, cell.samples(replicate)
        self._designs: dict[Any, Design] = {}

    def measure(self, name: str, strict: bool = False) -> dict[str, float]:
        """If `strict`, an extra that cannot be worked out raises, where otherwise it is left out."""
        cell, keywords = self._cell, self._cell.models[name]
        estimate = self._fit(0, keywords)
        values = _test(estimate, cell.truth.tested) | _parameters(estimate, cell.truth.group)
        if _baseline_moved(estimate.design, self._samples[0].baselines, cell.truth.tested):
            values |= {"intercept": math.nan, "intercept_se": math.nan}
        values["flags"] = sum(1 << FLAGS.index(flag) for flag in estimate.flags if flag in FLAGS)
        optional = contextlib.nullcontext() if strict else contextlib.suppress(DispersioError)
        if cell.false_positives:
            with contextlib.suppress(DispersioError):
                null = values if len(self._samples) == 1 else _test(self._fit(1, keywords), cell.truth.tested)
                values["null_p_value"] = null["p_value"]
        if "r2" in keywords and estimate.converged:
            with optional:
                values |= _r_squared(estimate, keywords["r2"])
        if keywords.get("bootstrap") and estimate.converged:
            with optional:
                rng = stream(cell.seed, *cell.place, self._replicate, 0)
                values |= _bootstrap(estimate, keywords["bootstrap"], rng)
        return values

    def _fit(self, which: int, keywords: Spec) -> Estimate:
        sample, formulas = self._samples[which], formulas_of(keywords)
        if (design := self._designs.get((which, formulas))) is None:
            formula, zi, dispersion = formulas
            design = build_design(formula, sample.data, zi=zi, dispersion=dispersion, weights=keywords.get("weights"))
            self._designs[which, formulas] = design
        if design.dropped and sample.response is not None:
            raise DispersioError(f"It uses {quoted_listing(list(design.dropped_by_column))}, with missing values.")
        return fit_design(design, options_of(keywords), sample.response)


def _baseline_moved(design: Design, baselines: dict[str, str], tested: str) -> bool:
    """A design with fewer rows than the fit's may lack a factor's first level, which changes what coefficients mean."""
    moved = (
        [text for text, levels in design.factors.items() if baselines.get(text, levels[0]) != levels[0]]
        if baselines
        else []
    )
    for text in moved:
        if text in tested or any(text in name and ":" in name for name in design.mean.names):
            raise DispersioError(f"The data set lacks {shown(baselines[text])}, the baseline of {text}.")
    return bool(moved)


def _test(estimate: Estimate, tested: str) -> dict[str, float]:
    """The Wald test of the summary. A fit that did not converge has no p-value."""
    found = estimate.coefficients()
    if tested not in found.names:
        raise DispersioError(f"It has no coefficient {shown(tested)}, only {quoted_listing(found.names)}.")
    j = found.names.index(tested)
    slope, se = float(found.values[j]), float(found.se[j])
    values = {"slope": slope, "slope_se": se, "p_value": math.nan}
    if found.names[:1] == INTERCEPT:
        values |= {"intercept": found.values[0], "intercept_se": found.se[0]}
    if estimate.converged and 0 < se < math.inf:
        df = values["df"] = float(degrees_of_freedom(estimate, np.eye(1, len(found.names), j))[0])
        values["p_value"] = 2 * float(special.stdtr(df, -abs(slope / se)))
    return values


def group_sd(estimate: Estimate, group: str | None) -> float:
    for term in estimate.model.terms:
        if (term.group, term.predictor, term.names[:1]) == (group, MEAN, INTERCEPT):
            return math.sqrt(term.covariance(estimate.parameters)[0, 0])
    return math.nan


def _parameters(estimate: Estimate, group: str | None) -> dict[str, float]:
    model, values = estimate.model, {"group_sd": group_sd(estimate, group)}
    if model.olre_name:
        values["olre_sd"] = estimate.olre_sd
    if model.family.shapes:
        for quantity, value in zip(quantities_of(model), values_at(model, estimate.parameters), strict=True):
            if (quantity.kind, quantity.predictor) == ("shape", DISPERSION):
                values["dispersion_parameter"] = value
    if (zero := model.design.zero) is not None:
        simple = zero.names == INTERCEPT and zero.offset is None and not zero.random
        chances = special.expit(estimate.coefficients(ZERO).values) if simple else estimate.given_modes.zero_probability
        values["zero_probability"] = float(chances.mean())
    return values


def _r_squared(estimate: Estimate, method: str) -> dict[str, float]:
    found = variances_of(estimate, method, null_for(estimate, method))
    explained = found.conditional + found.olre / found.total
    values = (found.marginal, found.conditional, explained, found.fixed, found.random, found.olre, found.residual)
    return dict(zip((*R_SQUARED, *VARIANCES), map(float, values), strict=True))


def _bootstrap(estimate: Estimate, count: int, rng: np.random.Generator) -> dict[str, float]:
    if estimate.model.family.quasi:
        raise DispersioError("A quasi family has no distribution to bootstrap from. Remove bootstrap.")
    if estimate.model.binary:
        return {}
    refitter, simulated = Refitter(estimate), []
    for _ in range(count):
        refits = refitter(estimate.simulate(rng, 1))
        simulated += refits.pearson_chisq()[refits.converged].tolist()
    return {"pearson_chisq": estimate.pearson_chisq, "bootstrap_chisq": float(np.mean(simulated))} if simulated else {}
