"""`analyze`, and the object that it returns."""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import pandas as pd

from dispersio.analysis.export import ranking, verdict_dict
from dispersio.analysis.result import Checks, Request, Source, Verdict
from dispersio.analysis.run import analyze_table
from dispersio.api.fit import Fit
from dispersio.api.plotting import AnalysisPlotting
from dispersio.diagnostics.dispersion import Dispersion
from dispersio.diagnostics.hints import Hints
from dispersio.diagnostics.zeros import Zeros
from dispersio.report.verdict import verdict_text
from dispersio.report.verdict_words import headline
from dispersio.resample import checked_replicates, resolve_seed
from dispersio.version import VERSION


def analyze(
    formula: str,
    data: Any,
    *,
    family: str | None = None,
    link: str | None = None,
    zi: str | None = None,
    weights: Any = None,
    replicates: int = 250,
    seed: int | None = None,
    time: str | None = None,
    coordinates: Sequence[str] | None = None,
    by: str | None = None,
    name: str | None = None,
) -> "Analysis":
    """Measure the overdispersion of a Poisson or binomial model, find its source, and show what it changes.

    Args:
        formula: As in R and lme4, such as `"count ~ spp + mined + (1 | site)"`.
        data: A pandas or polars frame, an Arrow table, a dict of columns, or the path of a table file.
        family: The plain one: `"poisson"`, `"binomial"` or `"truncated_poisson"`. By default it follows the response.
        link: For every candidate.
        zi: The zero formula of the candidates that have one. By default a constant and the predictors are both tried.
        weights: A column name or an array: trials for proportions, otherwise how often each row occurred.
        replicates: Refits for the dispersion test. A borderline result gets more, and a large table may need fewer.
        seed: With none, one is drawn and recorded in the result.
        time: A column along which to test the residuals for autocorrelation.
        coordinates: Instead of `time`, columns that give a position.
        by: A column whose levels are separate series or maps.
        name: What the report calls the table; by default its path.
    """
    given = {"family": family, "link": link, "zi": zi, "weights": weights}
    given |= {"time": time, "coordinates": coordinates, "by": by}
    options = {key: value for key, value in given.items() if value is not None}
    name = name or (os.fspath(data) if isinstance(data, str | os.PathLike) else None)
    request = Request(formula, options, checked_replicates(replicates), resolve_seed(seed), VERSION, name)
    verdict = analyze_table(request, data)
    Fit._announced(verdict.recommended)
    return Analysis(verdict)


class Analysis(AnalysisPlotting):
    """The verdict on a table. Print it to read it. It never changes, and can be pickled."""

    def __init__(self, verdict: Verdict) -> None:
        self._result = verdict

    def __repr__(self) -> str:
        return str(verdict_text(self._result))

    def _repr_html_(self) -> str:
        return verdict_text(self._result)._repr_html_()

    @property
    def verdict(self) -> Verdict:
        """Everything that was found, as plain values."""
        return self._result

    @property
    def headline(self) -> str:
        return headline(self._result)

    @property
    def source(self) -> Source:
        """`"none"`, `"noise"`, `"aggregation"`, `"zero_inflation"`, `"underdispersion"` or `"not_applicable"`."""
        return self._result.decision.source

    @property
    def plausible_sources(self) -> list[Source]:
        """`source`, then those of the other candidates within 4 of the best AICc."""
        return list(self._result.decision.plausible_sources)

    @property
    def borderline(self) -> bool:
        return self._result.borderline

    @property
    def dispersion(self) -> Dispersion | None:
        """The bootstrap test of the plain model; None for a 0/1 response."""
        return self._result.dispersion

    @property
    def zeros(self) -> Zeros | None:
        """The plain model's zeros, observed and expected."""
        return self._result.zeros

    @cached_property
    def candidates(self) -> dict[str, Fit]:
        """Each model that was fitted, best first."""
        return {name: Fit(c.estimate) for name, c in self._result.decision.candidates.items() if c.estimate}

    @property
    def recommended(self) -> Fit:
        return self.candidates[self._result.decision.recommended.name]

    @property
    def plain(self) -> Fit:
        return self.candidates[self._result.decision.plain.name]

    @property
    def quasi(self) -> Fit | None:
        """The quasi fit of a GLM. It has no likelihood, so it is not among the candidates."""
        return None if self._result.quasi is None else Fit(self._result.quasi)

    @property
    def ranking(self) -> pd.DataFrame:
        """Every candidate's AICc, or why it has none."""
        return ranking(self._result.decision)

    @property
    def effects(self) -> pd.DataFrame:
        """By model and term, for the plain model and those within 7 of the best: effects on the overall mean."""
        return pd.concat(self._result.effects.coefficients, names=["model"])

    @property
    def hints(self) -> Hints:
        """What the recommended model seems to lack."""
        return self._result.hints

    @property
    def checks(self) -> Checks:
        """The diagnostics of the recommended model."""
        return self._result.checks

    @property
    def seed(self) -> int:
        return self._result.request.seed

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values."""
        return {"headline": self.headline} | verdict_dict(self._result)

    def save(self, path: str | os.PathLike[str], *, command: str | None = None) -> None:
        """Write the report: HTML, Markdown or JSON, by the file's extension. It quotes `command`, a shell line."""
        from dispersio.report.document import check_report_path, save_report

        check_report_path(path, inputs=filter(None, [self._result.request.table_name]))
        save_report(self._result, self.to_dict(), path, command=command)
