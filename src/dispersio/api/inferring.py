"""A fit's intervals, tests and predictions, and the calls that take several fits."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from typing import Any, Self

import pandas as pd

from dispersio.api.margins import Marginal
from dispersio.api.naming import named_estimates
from dispersio.inference.bootstrap import Bootstrap, bootstrap
from dispersio.inference.intervals import confidence_intervals
from dispersio.inference.likelihood_ratio import compare_nested
from dispersio.inference.prediction import predict
from dispersio.inference.side_by_side import side_by_side
from dispersio.inference.term_tests import single_deletions, term_table
from dispersio.inference.wald import checked_choice
from dispersio.report.publication import FORMATS, publish


class Inferring(Marginal):
    def predict(
        self,
        newdata: Any = None,
        *,
        scale: str = "response",
        conditional: bool = False,
        average: bool = False,
        level: float = 0.95,
        interval: str = "confidence",
        trials: Any = None,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """`estimate`, `se`, `lower` and `upper` for each row. By default for a typical group: random effects of 0.

        Args:
            newdata: Any table that `fit` takes; by default the rows fitted. A row with a missing value gives NaN.
            scale: `"response"` or `"link"`; for the two parts of a fit with `zi`, `"count"`, `"zero"` or `"zero_link"`.
            conditional: Use each row's own groups. An unseen group gets the population's value and a wider interval.
            average: Average the mean over groups and the OLRE. Under a log link that exceeds a typical group's mean.
            level: Of the interval.
            interval: `"confidence"` for the mean, or `"prediction"` for a new response.
            trials: For a prediction interval of a proportion: a number, an array or the name of a column.
            seed: Of the draws behind a prediction interval. Without one, it is drawn and recorded in `attrs`.
        """
        groups = {"conditional": conditional, "average": average}
        return predict(
            self.estimate, newdata, scale=scale, level=level, interval=interval, trials=trials, seed=seed, **groups
        )

    def confint(
        self,
        method: str = "wald",
        level: float = 0.95,
        *,
        parameters: str | Sequence[str] | None = None,
        replicates: int = 1000,
        seed: int | None = None,
        executor: Executor | None = None,
    ) -> pd.DataFrame:
        """`estimate`, `lower` and `upper` for each coefficient of the mean.

        Args:
            method: `"wald"`, `"profile"` or `"bootstrap"`.
            level: Of the intervals.
            parameters: Names, or `"all"` to add the SDs, correlations, dispersion parameters and the zero part.
            replicates: Refits for the bootstrap.
            seed: Of the bootstrap. Without one, it is drawn and recorded in `attrs`.
            executor: Where the bootstrap runs. By default, on all cores.
        """
        return confidence_intervals(self.estimate, method, level, parameters, replicates, seed, executor)

    def bootstrap(
        self,
        statistic: Callable[[Self], Any],
        replicates: int = 1000,
        *,
        level: float = 0.95,
        seed: int | None = None,
        executor: Executor | None = None,
    ) -> Bootstrap:
        """The parametric bootstrap of a function from a fit to a number, or to a list, dict or Series of them.

        The result has a `table` of `estimate`, `bias`, `se`, `lower` and `upper`, and the `replicates` themselves.
        """
        return bootstrap(self.estimate, statistic, type(self), replicates, level, seed, executor)

    def anova(self, type: int = 2, *, test: str | None = None, part: str = "mean") -> pd.DataFrame:
        """A test of each term, as in `car::Anova` and lmerTest.

        Args:
            type: 2 tests a term after those that do not contain it; 3 after all others, with sum-to-zero contrasts.
            test: `"lr"`, `"wald"` or `"F"`. By default F where a scale is estimated, the likelihood ratio for other
                GLMs and under separation, and otherwise Wald.
            part: `"mean"`, `"zi"` or `"dispersion"`.
        """
        return term_table(self.estimate, type, test, part)

    def drop1(self, part: str = "mean") -> pd.DataFrame:
        """Refit without each term that no other contains. `part` is `"mean"`, `"zi"`, `"dispersion"` or `"random"`."""
        return single_deletions(self.estimate, part)


def anova(
    *fits: Any,
    method: str = "asymptotic",
    replicates: int = 1000,
    seed: int | None = None,
    executor: Executor | None = None,
) -> pd.DataFrame:
    """Test nested fits, each against the next smaller: by the likelihood ratio, or by F where a GLM estimates a scale.

    `p_value` allows for a variance, theta or zero part that is tested at the edge of its range; `p_chisq` is R's plain
    value. REML fits are refitted by maximum likelihood. Fits that are not nested or use other rows are refused.

    Args:
        fits: Two or more fits, or one list or dict of them.
        method: `"asymptotic"`, or `"bootstrap"` to simulate the ratio's distribution from the smaller fit.
        replicates: Responses to simulate.
        seed: Of the bootstrap. Without one, it is drawn and recorded in `attrs`.
        executor: Where the bootstrap runs. By default, on all cores.
    """
    return compare_nested(
        named_estimates(fits[0] if len(fits) == 1 else fits, "anova"), method, replicates, seed, executor
    )


def model_table(
    fits: Any,
    format: str = "markdown",
    *,
    uncertainty: str = "se",
    ratios: bool = False,
    stars: bool = False,
    digits: int = 3,
    level: float = 0.95,
    seed: int = 1,
) -> Any:
    """Fits side by side, with their random effects, dispersion, R², AIC and rows under the coefficients.

    Args:
        fits: A dict of name to fit, a list of fits, or one fit.
        format: `"markdown"`, `"html"` or `"latex"` for text, or `"frame"` for the numbers, a row for each.
        uncertainty: What stands in brackets: `"se"` or `"interval"`.
        ratios: Give rate or odds ratios in place of coefficients on a log or logit scale.
        stars: Mark p-values under 0.05, 0.01 and 0.001.
        digits: Significant digits.
        level: Of the intervals.
        seed: Of the bootstrap that measures a mixed model's dispersion.
    """
    checked_choice("format", format, (*FORMATS, "frame"))
    estimates = named_estimates(fits, "model_table")
    if not isinstance(fits, Mapping):  # formulas are too long to head a column
        estimates = {f"Model {number}": estimate for number, estimate in enumerate(estimates.values(), 1)}
    frame = side_by_side(estimates, ratios, level, seed)
    return frame if format == "frame" else publish(frame, format, uncertainty, stars, digits)
