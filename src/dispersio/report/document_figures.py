"""The report's figures, and the captions that say how to read them."""

from functools import partial

from dispersio.analysis.result import Verdict
from dispersio.diagnostics.conditional import with_distribution
from dispersio.diagnostics.tally import can_unroll
from dispersio.formula import Predictor
from dispersio.model import Estimate
from dispersio.report import plots
from dispersio.report.document_blocks import Block, Picture, Pictures
from dispersio.report.plots.groups import MOST_NAMED
from dispersio.report.plots.predictions import Curves
from dispersio.tables.wording import listing

_MOST_PREDICTORS, _MOST_GROUPINGS, _MOST_SERIES = 2, 2, 3


def _together(pictures: list[Picture]) -> list[Block]:
    return [Pictures(pictures)] if pictures else []


def dispersion_figures(verdict: Verdict) -> list[Block]:
    if verdict.dispersion is None:
        return []
    pictures = []
    if verdict.dispersion.simulated is not None:
        caption = (
            "The dispersion test. The histogram shows data simulated from the plain model and refitted; the line is "
            "the real data. A line far to the right means overdispersion."
        )
        draw = partial(plots.bootstrap_plot, verdict.dispersion, None)
        pictures.append(Picture("Histogram of the simulated dispersion, with the observed value", caption, draw))
    caption = (
        "How the variance grows with the mean. Black points average the squared residuals (grey; triangles lie above "
        "the plot). A good model's line follows them."
    )
    pictures.append(Picture("Variance against the mean", caption, partial(plots.candidate_variances, verdict)))
    return _together(pictures)


def rootograms(verdict: Verdict) -> list[Block]:
    decision = verdict.decision
    if verdict.dispersion is None or not can_unroll(verdict.plain):
        return []
    captions = {
        decision.recommended: f"The same for the recommended model, {decision.recommended.description}.",
        decision.plain: f"Rootogram of the plain model, {decision.plain.description}. Bars hang from the expected "
        "frequencies: one that ends below 0 marks a count that is more common than the model expects.",
    }
    return _together(
        [
            Picture(f"Rootogram of {one.name}", captions[one], partial(plots.rootogram_plot, {"": one.fitted}, None))
            for one in reversed(captions)
        ]
    )


def effects_figure(verdict: Verdict) -> list[Block]:
    effects = verdict.effects
    if set(verdict.plain.design.mean.names) <= {"(Intercept)"}:
        return []
    caption = "The effects, with 95% Wald intervals"
    if len(effects.coefficients) > 1:
        caption += ", under the plain model and the candidates that fit about as well as the best"
    caption += ". A level is set against its factor's baseline."
    if effects.on_overall_mean:
        caption += f" For {listing(effects.on_overall_mean)} they are effects on the overall mean, zeros included."
    draw = partial(plots.candidate_effects, verdict)
    return [Pictures([Picture("The effects under each model", caption, draw, wide=True)])]


def model_figures(estimate: Estimate) -> list[Block]:
    pictures = []
    for x, by in _views(estimate):
        found = plots.curves(estimate, x, by, None, 0.95)
        draw = partial(plots.predictions_plot, estimate, found, None)
        pictures.append(Picture(f"Predictions against {x}", _predictions_caption(estimate, found), draw))
    if any(not term.is_olre for term in estimate.model.terms):
        varying = {name: rows for name, rows in plots.effects_by_term(estimate).items() if rows["mode"].any()}
        for name, rows in list(varying.items())[:_MOST_GROUPINGS]:
            caption = f"The random effects of {name}, in order of size."
            caption += " Normal effects lie near a straight line." * (len(rows) > MOST_NAMED)
            draw = partial(plots.groups_plot, {name: rows}, None)
            pictures.append(Picture(f"Random effects of {name}", caption, draw))
    return _together(pictures)


def _views(estimate: Estimate) -> list[tuple[str, str | None]]:
    """The first predictors, each split by a factor with few levels, if there is one to spare."""
    predictors: list[Predictor] = [
        one for one in estimate.design.predictors(all_parts=False).values() if not one.offset_only
    ]
    few = [one.name for one in predictors if one.levels and len(one.levels) <= _MOST_SERIES]
    by = few[-1] if few and len(predictors) > 1 else None
    return [(one.name, by) for one in predictors if one.name != by][:_MOST_PREDICTORS]


def _predictions_caption(estimate: Estimate, found: Curves) -> str:
    caption = f"The predicted mean against {found.x.name}, with its 95% confidence interval, over the data."
    caption += " It is averaged over the random effects." * estimate.model.mixed
    caption += " The data are scaled to the same exposure." * found.rescaled
    return caption + " Grey points are rows at other levels than those stated." * found.has_other_rows


def residual_figures(verdict: Verdict) -> list[Block]:
    found = verdict.checks.residuals
    if found is None:
        return []
    captions = {
        "qq": "Quantile residuals of the recommended model. Under a right model they follow the dashed line, and "
        "mostly stay in the band (95% for each point).",
        "fitted": "The same residuals against the fitted values. Their average (squares) should stay near 0, and "
        "their spread should be even.",
    }
    draw = partial(plots.quantile_plot, with_distribution(verdict.recommended), found, against=None, ax=None)
    alts = ("Normal Q-Q plot of the quantile residuals", "Quantile residuals against fitted values")
    return _together(
        [Picture(alt, text, partial(draw, which)) for alt, (which, text) in zip(alts, captions.items(), strict=True)]
    )
