"""A fit's marginal means, contrasts and slopes."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from dispersio.api.base import FitBase
from dispersio.inference.marginal_means import Margins, Names


class Marginal(FitBase):
    def emmeans(
        self,
        specs: Names = None,
        *,
        by: Names = None,
        at: Mapping[str, Any] | None = None,
        scale: str = "response",
        level: float = 0.95,
        part: str = "mean",
    ) -> pd.DataFrame:
        """Estimated marginal means: other factors are averaged with equal weights, and covariates are at their means.

        Args:
            specs: The column, or columns, whose levels get a mean each.
            by: Columns that split the means into groups.
            at: Values of covariates, or the levels to keep, such as `{"size": [20, 30]}`.
            scale: `"response"` or `"link"`. The averaging is always on the link scale.
            level: Of the intervals.
            part: `"mean"`, `"zi"` or `"dispersion"`.
        """
        return Margins(self.estimate, specs, by, at, part, None).means(scale, level)

    def pairs(
        self,
        specs: Names,
        *,
        by: Names = None,
        at: Mapping[str, Any] | None = None,
        scale: str = "response",
        adjust: str = "tukey",
        reverse: bool = False,
        slope: str | None = None,
        level: float = 0.95,
        part: str = "mean",
    ) -> pd.DataFrame:
        """Compare each pair of the marginal means that `emmeans` gives, within each level of `by`.

        Args:
            scale: `"response"` gives ratios under a log link, odds ratios under a logit, and otherwise differences.
                `"difference"` gives differences of the means, and `"link"` differences on the link scale.
            adjust: `"tukey"`, `"holm"`, `"bonferroni"` or `"none"`.
            reverse: Set later levels against earlier ones.
            slope: A covariate, to compare its slopes instead of the means.
        """
        return Margins(self.estimate, specs, by, at, part, slope).pairs(scale, adjust, level, reverse)

    def contrast(
        self,
        specs: Names,
        contrasts: Mapping[str, Any],
        *,
        by: Names = None,
        at: Mapping[str, Any] | None = None,
        scale: str = "response",
        adjust: str = "none",
        slope: str | None = None,
        level: float = 0.95,
        part: str = "mean",
    ) -> pd.DataFrame:
        """Weighted sums of marginal means. The keywords are those of `pairs`, without Tukey's adjustment.

        Args:
            contrasts: By name, a weight for each mean or a dict of weights by level: `{"b vs a": {"a": -1, "b": 1}}`.
        """
        return Margins(self.estimate, specs, by, at, part, slope).custom(contrasts, scale, adjust, level)

    def slopes(
        self,
        covariate: str,
        by: Names = None,
        *,
        at: Mapping[str, Any] | None = None,
        level: float = 0.95,
        part: str = "mean",
    ) -> pd.DataFrame:
        """A covariate's slope on the link scale in each level of `by`; under a log or logit link, also as `percent`."""
        return Margins(self.estimate, by, None, at, part, covariate).slopes(level)
