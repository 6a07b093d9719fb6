"""What `analyze` finds, as plain values. report/verdict_words.py puts them into sentences."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from dispersio.diagnostics.autocorrelation import Autocorrelation
from dispersio.diagnostics.dispersion import Dispersion
from dispersio.diagnostics.hints import Hint, Hints
from dispersio.diagnostics.residuals import Outliers, QuantileResiduals
from dispersio.diagnostics.zeros import Zeros
from dispersio.inference.r2 import RSquared
from dispersio.model import Estimate

Source = Literal["none", "noise", "aggregation", "zero_inflation", "underdispersion", "not_applicable"]
Reason = Literal[
    "binary",  # a 0/1 response
    "kept",  # the test does not reject, and no remedy leads by enough
    "test",  # it rejects
    "lead",  # it does not, but a remedy leads by enough
    "no_remedy",  # it rejects, and no remedy could be recommended
]


@dataclass(frozen=True)
class Request:
    """What repeats the run."""

    formula: str  # as the user gave it
    options: dict[str, Any]  # the keywords of `analyze` that were set, besides these two
    replicates: int
    seed: int
    version: str
    table_name: str | None  # a path or a bundled data set; None for a frame


@dataclass(frozen=True, eq=False, repr=False)
class Candidate:
    name: str  # "poisson", "olre", "nbinom2", "zi_nbinom2", "zi_nbinom2~x" (predictors in its zero part), ...
    description: str  # "zero-inflated negative binomial (nbinom2)"
    options: dict[str, Any]  # the keywords of `fit` that make it from the plain model
    source: Source
    estimate: Estimate | None  # None if it could not be fitted
    aicc: float = math.inf
    delta: float = math.inf  # from the best
    weight: float = 0.0
    problem: str = ""  # why it has no rank
    same_as: str = ""  # the simpler candidate that it reduces to, with a parameter at its boundary

    @property
    def usable(self) -> bool:
        return not (self.problem or self.same_as)

    @property
    def fitted(self) -> Estimate:
        assert self.estimate is not None
        return self.estimate

    @property
    def has_zero_part(self) -> bool:
        return "zi" in self.options


@dataclass(frozen=True, eq=False, repr=False)
class Decision:
    candidates: dict[str, Candidate]  # best first; those without a rank last
    plain: Candidate
    recommended: Candidate
    reason: Reason
    source: Source
    plausible_sources: tuple[Source, ...]
    zero_lead: float | None = None  # in AICc, of the best model with a zero part over the best without
    deciding_zero: str = ""  # "row 12": without it, that lead is gone
    olre_passed_over: bool = False  # it led narrowly, at a dispersion where it is unreliable


@dataclass(frozen=True, eq=False, repr=False)
class Effects:
    """The plain model first, then the recommended one, then the others near the best, and the quasi fit of a GLM."""

    coefficients: dict[str, pd.DataFrame]  # by model, each as `coefficient_table` gives it
    on_overall_mean: tuple[str, ...]  # the models whose own coefficients are only those of their count part
    components: pd.DataFrame  # SDs, dispersion parameters and the share of extra zeros; a column a model, NaN for none
    se_ratio: "pd.Series[float]"  # by term: the error under `against` over the plain model's
    against: str  # the recommended model; in a borderline case that keeps the plain one, the best remedy
    changed: pd.DataFrame  # by term, `plain` and `against` p-values that lie on different sides of 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Checks:
    """Of the recommended model. A check that does not apply is None."""

    residuals: QuantileResiduals | None
    zeros: Zeros | None
    outliers: Outliers | None
    autocorrelation: Autocorrelation | None
    collinearity: pd.DataFrame
    influence: pd.DataFrame | None
    misfits: tuple[str, ...]  # which of "residuals", "zeros", "outliers" and "autocorrelation" it fails


@dataclass(frozen=True, eq=False, repr=False)
class Amended:
    """The rule applied again, with the strongest hint in the model."""

    hint: Hint
    decision: Decision


@dataclass(frozen=True, eq=False, repr=False)
class Verdict:
    request: Request
    decision: Decision
    dispersion: Dispersion | None  # of the plain model; None for a 0/1 response
    zeros: Zeros | None  # of the plain model, from the same refits
    borderline: bool
    deciding_row: str  # "row 12": an outlier without which the plain model would do
    quasi: Estimate | None  # for a GLM
    effects: Effects
    checks: Checks
    hints: Hints
    amended: Amended | None
    r2: RSquared | None  # the recommended model's
    notes: tuple[str, ...]  # on how the request was read

    @property
    def plain(self) -> Estimate:
        return self.decision.plain.fitted

    @property
    def recommended(self) -> Estimate:
        return self.decision.recommended.fitted

    @property
    def hint_changes_verdict(self) -> bool:
        return self.amended is not None and self.amended.decision.source != self.decision.source
