"""`dispersio confint`, `anova`, `emmeans`, `pairs`, `slopes` and `predict`: each asks a question of one fit."""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from dispersio.cli import shared
from dispersio.cli.fit import fit as fit_command
from dispersio.errors import DispersioError

Level = Annotated[float, shared.option("--level", "Of the intervals (default 0.95).", "P")]
Part = Annotated[str, shared.option("--part", "mean (the default), zi or dispersion.", "NAME")]
Replicates = Annotated[int, shared.option("--replicates", "Refits in a bootstrap (default 1000).", "N")]
Columns = Annotated[list[str], typer.Argument(metavar="COLUMN...", help="The factors whose levels get a mean each.")]
By = Annotated[list[str] | None, shared.option("--by", "Split the results by this column; repeatable.", "COLUMN")]
At = Annotated[list[str] | None, shared.option("--at", "A covariate's values, or levels to keep.", "COLUMN=A,B")]

_READING = ("levels", "sheet", "missing", "decimal")


class _Request:
    """What the arguments of `dispersio fit` say. The fit waits until it is needed, so that other checks come first."""

    def __init__(self, table: str, as_json: bool, **settings: Any) -> None:
        self.table, self.as_json = table, as_json
        self.reading = {name: settings.pop(name) for name in _READING}
        settings["dispersion"] = shared.formula_or_value(settings["dispersion"])
        self._settings = settings

    @functools.cached_property
    def fit(self) -> Any:
        from dispersio.api.fit import fit

        return fit(data=shared.open_table(self.table, **self.reading), **self._settings)

    def heading(self) -> str:
        from dispersio.inference.plain_check import is_plain

        fit = self.fit
        lines = [f"Family: {fit.family} ({fit.link} link)", *fit.estimate.design.describe()]
        assumed = "These results assume a dispersion of 1: `dispersio analyze` tests that."
        return "\n".join(lines + [assumed] * is_plain(fit.estimate))

    def show(self, frame: Any) -> None:
        from dispersio.report.frames import frame_text, frame_values

        if self.as_json:
            shared.print_json(frame_values(frame), self.fit)
        else:
            print(self.heading(), frame_text(frame), sep="\n\n")


def _with_fit_arguments(question: Callable[..., None]) -> Callable[..., None]:
    """A command that takes the arguments of `dispersio fit` in place of the first of `question`."""
    table, formula, *options = inspect.signature(fit_command).parameters.values()
    _, *own = inspect.signature(question).parameters.values()

    def command(**arguments: Any) -> None:
        asked = {parameter.name: arguments.pop(parameter.name) for parameter in own}
        question(_Request(**arguments), **asked)

    command.__name__, command.__doc__ = question.__name__, question.__doc__
    command.__signature__ = inspect.Signature([table, formula, *own, *options])  # type: ignore[attr-defined]
    return command


def confint(
    request: _Request,
    method: Annotated[str, shared.option("--method", "wald (the default), profile or bootstrap.", "NAME")] = "wald",
    everything: Annotated[bool, shared.option("--all", "Add SDs, dispersion parameters and the zero part.")] = False,
    level: Level = 0.95,
    replicates: Replicates = 1000,
    seed: shared.Seed = shared.DEFAULT_SEED,
) -> None:
    """Give confidence intervals for a model's parameters."""
    parameters = "all" if everything else None
    request.show(request.fit.confint(method, level, parameters=parameters, replicates=replicates, seed=seed))


def anova(
    request: _Request,
    kind: Annotated[int | None, shared.option("--type", "2 (the default) or 3.", "N")] = None,
    test: Annotated[str | None, shared.option("--test", "lr, wald or F.", "NAME")] = None,
    drop1: Annotated[bool, shared.option("--drop1", "Refit without each term; --part may be random.")] = False,
    part: Part = "mean",
    against: Annotated[str | None, shared.option("--against", "Test against a nested model.", "FORMULA")] = None,
    bootstrap: Annotated[bool, shared.option("--bootstrap", "With --against, simulate the p-value.")] = False,
    replicates: Replicates = 1000,
    seed: shared.Seed = shared.DEFAULT_SEED,
) -> None:
    """Test each term of a model, or the model against a nested one."""
    if drop1 + (against is not None) + (kind is not None or test is not None) > 1:
        raise DispersioError("--drop1, --against, and --type or --test ask for different tables. Choose one.")
    if (bootstrap and against is None) or (against is not None and part != "mean"):
        raise DispersioError("--bootstrap goes with --against, and --part without it.")
    fit = request.fit
    if against is not None:
        from dispersio.api.inferring import anova as test_nested

        method = "bootstrap" if bootstrap else "asymptotic"
        other = fit.update(against, fit.estimate.design.table)  # the same rows, even if it could use more
        request.show(test_nested(fit, other, method=method, replicates=replicates, seed=seed))
    else:
        request.show(fit.drop1(part) if drop1 else fit.anova(2 if kind is None else kind, test=test, part=part))


def _values(at: list[str] | None) -> dict[str, list[str]]:
    chosen = {}
    for text in at or ():
        column, equals, values = text.partition("=")
        if not (column and equals and values):
            raise DispersioError(f"--at takes a column and its values, as in size=20,30; not {text!r}.")
        chosen[column.strip()] = [value.strip() for value in values.split(",")]
    return chosen


def emmeans(
    request: _Request,
    columns: Columns,
    by: By = None,
    at: At = None,
    scale: Annotated[str, shared.option("--scale", "response (the default) or link.", "NAME")] = "response",
    part: Part = "mean",
    level: Level = 0.95,
) -> None:
    """Give the marginal mean of each level of a factor."""
    request.show(request.fit.emmeans(columns, by=by, at=_values(at), scale=scale, level=level, part=part))


def pairs(
    request: _Request,
    columns: Columns,
    by: By = None,
    at: At = None,
    scale: Annotated[str, shared.option("--scale", "response (ratios), difference or link.", "NAME")] = "response",
    adjust: Annotated[
        str, shared.option("--adjust", "tukey (the default), holm, bonferroni or none.", "NAME")
    ] = "tukey",
    reverse: Annotated[bool, shared.option("--reverse", "Set later levels against earlier ones.")] = False,
    slope: Annotated[str | None, shared.option("--slope", "Compare this covariate's slopes.", "COLUMN")] = None,
    part: Part = "mean",
    level: Level = 0.95,
) -> None:
    """Compare each pair of a factor's levels."""
    options = {"scale": scale, "adjust": adjust, "reverse": reverse, "slope": slope, "level": level, "part": part}
    request.show(request.fit.pairs(columns, by=by, at=_values(at), **options))


def slopes(
    request: _Request,
    covariate: Annotated[str, typer.Argument(metavar="COLUMN", help="The covariate.")],
    by: By = None,
    at: At = None,
    part: Part = "mean",
    level: Level = 0.95,
) -> None:
    """Give a covariate's slope within each level of a factor."""
    request.show(request.fit.slopes(covariate, by, at=_values(at), level=level, part=part))


def predict(
    request: _Request,
    newdata: Annotated[
        str | None, typer.Argument(metavar="[NEWDATA]", help="The rows to predict; by default TABLE's.")
    ] = None,
    out: Annotated[str | None, shared.option("--out", "Write the CSV here, not to standard output.", "FILE")] = None,
    new_sheet: Annotated[str | None, shared.option("--new-sheet", "The sheet of NEWDATA.", "NAME")] = None,
    scale: Annotated[
        str, shared.option("--scale", "response (the default), link, count or zero.", "NAME")
    ] = "response",
    conditional: Annotated[bool, shared.option("--conditional", "Use each row's own groups.")] = False,
    average: Annotated[bool, shared.option("--average", "Average over groups.")] = False,
    interval: Annotated[
        str, shared.option("--interval", "confidence (the default) or prediction.", "NAME")
    ] = "confidence",
    trials: Annotated[str | None, shared.option("--trials", "For a new proportion's interval.", "N|COLUMN")] = None,
    level: Level = 0.95,
    seed: shared.Seed = shared.DEFAULT_SEED,
) -> None:
    """Predict the rows of a file, as CSV."""
    from dispersio.report.frames import frame_values, predictions_csv
    from dispersio.tables import as_table
    from dispersio.tables.output import check_destination, write_atomically

    if out is not None:
        if request.as_json or not out.lower().endswith(".csv"):
            raise DispersioError("--out writes CSV. Give a name that ends in .csv, and leave out --json.")
        check_destination(out, [request.table, newdata or request.table])
    if request.table == newdata == "-":
        raise DispersioError("Standard input can hold only one of the two tables. Give the other as a file.")
    reading: dict[str, Any] = {**request.reading, "levels": None, "sheet": new_sheet}
    rows = None if newdata is None else shared.open_table(newdata, **reading)
    design = request.fit.estimate.design
    rows = None if rows is None else as_table(rows, wanted=list(design.predictors()))
    options = {"scale": scale, "conditional": conditional, "average": average, "interval": interval, "level": level}
    found = request.fit.predict(rows, trials=shared.formula_or_value(trials), seed=seed, **options)
    if request.as_json:
        shared.print_json(frame_values(found), request.fit)
        return
    print(request.heading(), *found.attrs["notes"], sep="\n", file=sys.stderr)
    if rows is None:
        rows, found = design.source, found.set_axis(design.rows).reindex(range(len(design.source)))
    if out is None:
        print(predictions_csv(rows, found), end="")
    else:
        write_atomically(out, predictions_csv(rows, found))


_QUESTIONS: list[Callable[..., None]] = [confint, anova, emmeans, pairs, slopes, predict]
COMMANDS = tuple(map(_with_fit_arguments, _QUESTIONS))
