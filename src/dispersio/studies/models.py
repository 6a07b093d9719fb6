"""The models that a study compares. Each says only how it differs from the plain one."""

from collections.abc import Mapping, Sequence
from typing import Any

from dispersio.errors import DispersioError
from dispersio.formula import parse, update_formula
from dispersio.formula.plan import make_plan
from dispersio.model import Options
from dispersio.model.options import family_named, link_for
from dispersio.studies.settings import MOST_NAMES, Range, checked_name, checked_table, described
from dispersio.studies.truth import Truth, aggregated_family
from dispersio.tables.wording import shown, suggestion

Spec = dict[str, Any]
PRESETS: dict[str, Spec] = {
    "naive": {"bootstrap": 1},
    "olre": {"olre": True},
    "nbinom2": {"family": "nbinom2"},
    "betabinomial": {"family": "betabinomial"},
    "zero_inflated": {"zi": "~ 1"},
    "matched": {"matched": True},
}
_KINDS: dict[str, Any] = dict.fromkeys(("formula", "family", "link", "zi", "r2"), str)
_KINDS |= dict.fromkeys(("olre", "reml", "matched"), bool)
_KINDS |= {"dispersion": str | int | float, "quadrature": int, "bootstrap": int, "scenarios": list | tuple}


def checked_models(models: Any, scenarios: Sequence[str]) -> dict[str, Spec]:
    """From a list of presets, or from a mapping of names to keywords or to a formula."""
    if isinstance(models, str):
        models = [models]
    if isinstance(models, list | tuple) and len(models) <= MOST_NAMES:
        for name in models:
            if checked_name("The name of a model", name) not in PRESETS:
                raise DispersioError(
                    f"There is no ready-made model {shown(name)}.{suggestion(name, PRESETS)} Choose from "
                    f'{", ".join(PRESETS)}, or give each model its keywords, as in {{"nb1": {{"family": "nbinom1"}}}}.'
                )
        models = {name: PRESETS[name] for name in models}
    specs = {name: _checked_spec(name, spec, scenarios) for name, spec in checked_table("models", models).items()}
    for scenario in scenarios:
        if not any(applies(spec, scenario) for spec in specs.values()):
            raise DispersioError(f"No model is fitted in the scenario {shown(scenario)}. Add one to models.")
    return specs


def _checked_spec(name: str, given: Any, scenarios: Sequence[str]) -> Spec:
    spec = checked_table(f"the model {shown(name)}", {"formula": given} if isinstance(given, str) else given, _KINDS)
    spec = {key: value for key, value in spec.items() if value is not None}
    for key, value in spec.items():
        if not isinstance(value, _KINDS[key]):
            raise DispersioError(f"In the model {shown(name)}, {key} cannot be {described(value)}.")
    Range(0, 1000, whole=True).number("bootstrap", spec.get("bootstrap", 0))
    for key in ("quadrature", "dispersion"):
        if not isinstance(spec.get(key, ""), str):
            Range(0, 1e12).number(key, spec[key])
    for scenario in spec.get("scenarios", ()):
        if checked_name("The name of a scenario", scenario) not in scenarios:
            raise DispersioError(f"The model {shown(name)} names a scenario, {shown(scenario)}, that the study lacks.")
    return spec


def applies(spec: Spec, scenario: str) -> bool:
    return scenario in spec.get("scenarios", (scenario,))


def usual_models(truths: Sequence[Truth], binary: bool) -> list[str]:
    """The plain model and its remedies, and the true model where it is none of those."""
    family = family_named(truths[0].plain_model()["family"])
    if binary or family.support not in ("count", "successes"):
        return ["matched"]
    names = ["naive", "olre", aggregated_family(family.has_trials), "zero_inflated"]
    for truth in truths:
        true = _essentials(truth.matched_model())
        if all(_essentials(keywords_for(PRESETS[name], truth)) != true for name in names):
            return [*names, "matched"]
    return names


def _essentials(keywords: Spec) -> Spec:
    essential = {key: value for key, value in keywords.items() if value and key != "bootstrap"}
    return essential | {key: parse(essential[key]).text for key in ("formula", "zi") if key in essential}


def keywords_for(spec: Spec, truth: Truth) -> Spec:
    """The formula and keywords of `fit`, with `r2` and `bootstrap`. In a formula, `.` stands for the true one."""
    base = truth.matched_model() if spec.get("matched") else truth.plain_model()
    keywords = base | {key: value for key, value in spec.items() if key not in ("matched", "scenarios")}
    if "formula" in spec:
        keywords["formula"] = update_formula(base["formula"], spec["formula"])
    link_for(family_named(keywords["family"]), keywords.get("link"))
    return keywords


def formulas_of(keywords: Spec) -> tuple[str, str | None, str | None]:
    dispersion = keywords.get("dispersion")
    return keywords["formula"], keywords.get("zi"), dispersion if isinstance(dispersion, str) else None


def columns_of(keywords: Spec) -> Mapping[Any, Any]:
    return make_plan(*formulas_of(keywords)).uses


def options_of(keywords: Spec) -> Options:
    dispersion = keywords.get("dispersion")
    chosen = {key: keywords[key] for key in ("family", "link", "olre", "reml", "quadrature") if key in keywords}
    return Options(held_dispersion=None if isinstance(dispersion, str) else dispersion, **chosen)
