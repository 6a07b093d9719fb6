"""A study's report, and the other forms in which it is saved."""

import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dispersio.errors import DispersioError
from dispersio.report import study_paper
from dispersio.report.page import embedded, render
from dispersio.report.plots.study import facets, performance_figure
from dispersio.report.plots.study_paper import estimates_figure, r_squared_figure, variances_figure
from dispersio.report.plots.style import styled
from dispersio.report.study import introduction, level_rows, overview_rows, study_values
from dispersio.studies.folder import as_csv
from dispersio.studies.results import Results
from dispersio.studies.workers import local_workers
from dispersio.tables.output import PathLike, check_destination, write_atomically
from dispersio.version import VERSION

Drawing = Callable[[], Any]
_MOST_FIGURES, _MOST_ROWS = 12, 200


def study_page(results: Results) -> str:
    plan, figures = results.plan, list[Drawing]()
    paper = _paper(results, figures) if study_paper.is_the_paper(results) else None
    scenarios = [_scenario(results, name, place, figures) for place, name in enumerate(plan.varied)]
    return render(
        "study.html",
        title=plan.title,
        introduction=introduction(results),
        cautions=plan.cautions,
        overview=overview_rows(results),
        images=_images(results, figures),
        paper=paper,
        scenarios=scenarios,
        alpha=f"{100 * plan.alpha:g}%",
        level=f"{100 * (1 - plan.alpha):g}%",
        settings=[(key, value) for key, value in plan.settings.items() if key not in ("title", "scenarios", "models")],
        models=[(name, _spelled(spec) or "the plain model") for name, spec in plan.settings["models"].items()],
        version=VERSION,
    )


def _images(results: Results, figures: list[Drawing]) -> list[str]:
    """Drawn on all cores, unless the results are too large to send."""
    small = len(results.replicates) + sum(cell.truth.rows for cell in results.plan.cells) < 200_000
    with local_workers(0.2 * len(figures) * small, len(figures)) as pool:
        return list((pool.map if pool else map)(_image, figures))


def _image(drawing: Drawing) -> str:
    with styled():
        return embedded(drawing())


def _ordered(figures: list[Drawing], draw: Callable[..., Any], *arguments: Any) -> int:
    """Adds a figure to those to be drawn, and returns its place."""
    figures.append(functools.partial(draw, *arguments))
    return len(figures) - 1


def _spelled(settings: dict[str, Any]) -> str:
    given = {key: value for key, value in settings.items() if value not in (None, {}) and key != "name"}
    return ", ".join(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in given.items())


def _scenario(results: Results, name: str, place: int, figures: list[Drawing]) -> dict[str, Any]:
    count, parts = len(results.plan.varied), facets(results, name)
    share = _MOST_FIGURES // count + (place < _MOST_FIGURES % count)
    first = next(cell for cell in results.plan.cells if cell.scenario == name)
    return {
        "name": name,
        "formula": first.truth.plain_model()["formula"],
        "settings": _spelled(results.plan.settings["scenarios"][place]),
        "figures": [(text, _ordered(figures, performance_figure, results, name, rows)) for text, rows in parts[:share]],
        "rows": level_rows(results, name, _MOST_ROWS),
        "shortened": len(parts) > share or len(results.of(name)) > _MOST_ROWS,
    }


def _paper(results: Results, figures: list[Drawing]) -> dict[str, Any]:
    return {
        "table": study_paper.table_one(results),
        "agreement": study_paper.agreement(results),
        "dispersion": study_paper.dispersion_rows(results),
        "checks": study_paper.check_rows(results),
        "estimates": [(name, _ordered(figures, estimates_figure, results, name)) for name in study_paper.SCENARIOS],
        "r_squared": _ordered(figures, r_squared_figure, results, "r2_marginal"),
        "variances": _ordered(figures, variances_figure, results),
        "mistake": _ordered(figures, r_squared_figure, results, "r2_conditional"),
    }


def save_study(results: Results, path: PathLike) -> None:
    writers: dict[str, Callable[[Results], str]] = {
        ".html": study_page,
        ".csv": lambda found: as_csv(found.summary),
        ".json": lambda found: json.dumps(study_values(found), indent=2) + "\n",
    }
    if (writer := writers.get(Path(path).suffix.lower())) is None:
        raise DispersioError(f"Cannot save a study as {path}. End the name in {', '.join(writers)}.")
    check_destination(path)
    write_atomically(path, writer(results))
