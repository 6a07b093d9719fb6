"""Apparent overdispersion: test each amendment to a model, and allow for how many were tried."""

from dataclasses import dataclass, field

from scipy import special

from dispersio.diagnostics.amendments import Amendment, amendments, dispersion_amendments
from dispersio.diagnostics.result import Result, p_is
from dispersio.diagnostics.tally import counted_rows
from dispersio.errors import DispersioError
from dispersio.model import Estimate, respecify
from dispersio.model.extending import extend
from dispersio.resample import progress, run_in_order

HINT_LEVEL = 0.05
_ROWS_TO_SPEND, _FEWEST_TESTS, _MOST_TESTS = 1_200_000, 12, 60


@dataclass(frozen=True, eq=False, repr=False)
class Hint(Result):
    kind: str
    term: str
    meaning: str
    formula: str  # with the term, where it is one of the formula's
    options: dict[str, str]  # otherwise, the keyword of `fit` that it sets
    statistic: float  # the likelihood ratio
    df: int
    p_value: float  # corrected for the number of tests
    amendment: Amendment = field(repr=False)

    def sentences(self) -> list[str]:
        change = self.term if self.options else self.formula
        return [f"{self.meaning[0].upper()}{self.meaning[1:]} ({p_is(self.p_value)}). Try {change}"]


@dataclass(frozen=True, eq=False, repr=False)
class Hints(Result):
    """What the model seems to lack, strongest first, and any other link last."""

    found: tuple[Hint, ...]
    tested: int
    untested: int  # beyond the limit on their number, or failed

    def __repr__(self) -> str:
        return "\n".join(self.sentences())

    def sentences(self) -> list[str]:
        return [self.coverage(), *(hint.sentences()[0] for hint in self.found)]

    def coverage(self) -> str:
        rest = f" ({self.untested} more could not be tried)" if self.untested else ""
        if not self.tested:
            return f"No addition to the model was tested{rest}."
        tried = f"{self.tested} addition{'s' * (self.tested > 1)} to the model tried{rest}"
        if not self.found:
            return f"Of {tried}, none clearly helps."
        return f"Of {tried}, {len(self.found)} help{'s' * (len(self.found) == 1)}, allowing for that number."


def find_hints(estimate: Estimate, stand_in: Estimate | None = None) -> Hints:
    """`stand_in` takes the tests of the dispersion and the link, which an OLRE does not allow."""
    if estimate.model.family.quasi:
        remedy = "betabinomial" if estimate.model.family.has_trials else "nbinom1"
        raise DispersioError(f'Hints compare likelihoods, and a quasi family has none. Use family="{remedy}".')
    if estimate.model.options.reml:
        estimate = respecify(estimate, reml=False)
    trials = [(stand_in if stand_in and a.kind == "link" else estimate, a) for a in amendments(estimate)]
    if stand_in is not None:
        trials += [(stand_in, amendment) for amendment in dispersion_amendments(stand_in)]
    chosen = trials[: min(max(_ROWS_TO_SPEND // estimate.nobs, _FEWEST_TESTS), _MOST_TESTS)]
    tests, idle = [], 0
    with progress("Looking for missing terms", len(chosen)) as advance:
        for (_, amendment), test in zip(chosen, run_in_order(_test, chosen), strict=True):
            advance(1)
            if test is not None and test[2] == 0:
                idle += 1
            elif test is not None:
                tests.append((*test, amendment))
    found, corrected = [], 0.0
    for rank, (p_value, statistic, df, amendment) in enumerate(sorted(tests, key=lambda test: (test[0], -test[1]))):
        corrected = max(corrected, p_value * (len(tests) - rank))  # Holm's
        if corrected < HINT_LEVEL:
            options = {amendment.keyword: amendment.value}
            formula = options.pop("formula", estimate.design.formula)
            named = amendment.kind, amendment.term, amendment.meaning
            found.append(Hint(*named, formula, options, statistic, df, corrected, amendment))
    found.sort(key=lambda hint: hint.kind == "link")  # another link can imitate a missing term, which says more
    return Hints(tuple(found), len(tests), len(trials) - len(tests) - idle)


def _test(trial: tuple[Estimate, Amendment]) -> tuple[float, float, int] | None:
    """The p-value, the likelihood ratio and its degrees of freedom: 0 if the amendment adds nothing new."""
    base, amendment = trial
    try:
        amended = extend(base, amendment.keyword, amendment.value)
    except DispersioError:
        return None
    rows, statistic = counted_rows(base), max(2 * (amended.loglik - base.loglik), 0.0)
    df = 1 if amendment.kind == "link" else amended.n_parameters - base.n_parameters
    if df <= 0 or (amendment.kind == "link" and not amended.converged):
        return 1.0, 0.0, 0
    if not amended.converged or amended.nobs != base.nobs or amended.n_parameters + 2 > rows:
        return None
    # Where the dispersion is estimated, the ratio runs high in small tables by about the share of rows spent.
    scaled = statistic * (1 - amended.n_parameters / rows if base.model.likelihood.shapes else 1)
    p_value = float(special.chdtrc(df, scaled))
    if amendment.adds_variance and statistic > 1e-6:  # its null value is on a boundary
        p_value = 0.5 * (p_value + (float(special.chdtrc(df - 1, scaled)) if df > 1 else 0.0))
    return p_value, statistic, df
