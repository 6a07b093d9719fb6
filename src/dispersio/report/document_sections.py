"""The report on an analysis: the verdict, the evidence, the methods, and how to repeat it."""

from dispersio.analysis.result import Verdict
from dispersio.diagnostics.result import rounded
from dispersio.report import document_figures as figures
from dispersio.report import document_tables as tables
from dispersio.report import verdict_words as words
from dispersio.report.document_blocks import Block, Facts, Finding, Items, Words, paragraph_of
from dispersio.report.document_methods import methods, references
from dispersio.report.document_repeat import python_code, versions


def title_of(verdict: Verdict) -> str:
    return f"Dispersion analysis of {verdict.plain.design.plan.response[0].text}"


def sections(verdict: Verdict, command: str | None) -> list[Block]:
    steps = (_opening, _evidence, _consequences, _model, _checks, _methods)
    return [*(block for step in steps for block in step(verdict)), *_repeat(verdict, command)]


def _opening(verdict: Verdict) -> list[Block]:
    plain, name = verdict.plain, verdict.request.table_name
    table = f" of {name}" if name and name != "-" else ""
    said = [" ".join(sentences) for sentences in (words.recommendation(verdict), words.consequences(verdict))]
    return [
        Words("title", title_of(verdict)),
        Words("aside", f"{plain.design.formula}, fitted to {plain.nobs:,} rows{table}"),
        Finding(words.headline(verdict), list(filter(None, said))),
        Facts(_facts(verdict)),
        *(Words("caution", text) for text in verdict.recommended.flags.values()),
    ]


def _facts(verdict: Verdict) -> list[tuple[str, str, str]]:
    decision, facts = verdict.decision, []
    if (found := verdict.dispersion) is not None:
        low, high = (rounded(end, 3) for end in found.interval)
        facts.append(("Dispersion ratio", rounded(found.ratio, 3), f"95% interval {low} to {high}"))
    facts.append(("Recommended model", decision.recommended.name, decision.recommended.description))
    ratios = verdict.effects.se_ratio.dropna()
    ratios = ratios if len(ratios) == 1 else ratios.drop("(Intercept)", errors="ignore")
    if decision.recommended is not decision.plain and len(ratios):
        facts.append(("Standard errors", f"× {ratios.median():.1f}", "the plain model's (median)"))
    if (r2 := verdict.r2) is not None:
        note = f"{r2.conditional:.2f} with the random effects" if r2.group_variances else "on the link scale"
        facts.append(("Marginal R²", f"{r2.marginal:.2f}", note))
    return facts


def _evidence(verdict: Verdict) -> list[Block]:
    blocks = [*paragraph_of(words.evidence(verdict)), *figures.dispersion_figures(verdict)]
    blocks += [*tables.ranking_table(verdict), *figures.rootograms(verdict)]
    return [Words("heading", "The evidence"), *blocks] if blocks else []


def _consequences(verdict: Verdict) -> list[Block]:
    blocks = [*figures.effects_figure(verdict), *tables.changes_table(verdict), *tables.components_table(verdict)]
    several = len(verdict.effects.coefficients) > 1
    return [Words("heading", "The effects under each model" if several else "The effects"), *blocks] if blocks else []


def _model(verdict: Verdict) -> list[Block]:
    estimate, found = verdict.recommended, verdict.r2
    blocks: list[Block] = [Words("heading", f"The recommended model: {verdict.decision.recommended.description}")]
    blocks += [*tables.coefficient_tables(estimate), *figures.model_figures(estimate)]
    if found is None:
        return blocks
    shares = f"The fixed effects explain {found.marginal:.0%} of the variance on the link scale (marginal R²)"
    if found.group_variances:
        shares += f", and with the groups {found.conditional:.0%} (conditional R²). The adjusted ICC is {found.icc:.2f}"
    sentences = [f"{shares}.", f"Method: {found.description}.", *found.notes]
    if found.deviance_r2 is not None:
        sentences.append(f"The deviance pseudo-R² is {found.deviance_r2:.2f}.")
    blocks += [Words("subheading", "Explained variance"), *paragraph_of(sentences)]
    return blocks + tables.explained_table(estimate, found)


def _checks(verdict: Verdict) -> list[Block]:
    blocks = [*paragraph_of(words.checks(verdict)), *figures.residual_figures(verdict)]
    if hints := words.hints(verdict):
        blocks += [Words("subheading", "Does the model lack a term?"), *(Words("paragraph", text) for text in hints)]
    return [Words("heading", "Checks of the recommended model"), *blocks] if blocks else []


def _methods(verdict: Verdict) -> list[Block]:
    text = methods(verdict)
    blocks: list[Block] = [Words("heading", "Methods"), Words("paragraph", text)]
    if cited := references(text):
        blocks += [Words("subheading", "References"), Items("references", cited)]
    return blocks


def _repeat(verdict: Verdict, command: str | None) -> list[Block]:
    blocks: list[Block] = [Words("heading", "To repeat this analysis")]
    if command is not None:
        blocks += [Words("code", command), Words("paragraph", "Or in Python:")]
    read = [*verdict.plain.design.describe(), *words.notes(verdict)]
    blocks += [Words("code", python_code(verdict)), Words("subheading", "What was read"), Items("list", read)]
    return [*blocks, Words("aside", versions(verdict))]
