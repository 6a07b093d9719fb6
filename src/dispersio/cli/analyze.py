"""`dispersio analyze`."""

import shlex
import sys
import warnings
from typing import Annotated

from dispersio.cli import shared
from dispersio.errors import DispersioWarning

PlainFamily = Annotated[str | None, shared.option("--family", "The plain one: poisson or binomial.", "NAME")]
Report = Annotated[str | None, shared.option("--report", "Write a report: .html, .md or .json.", "FILE")]
Replicates = Annotated[int, shared.option("--replicates", "Refits for the dispersion test (default 250).", "N")]
Time = Annotated[str | None, shared.option("--time", "Test for autocorrelation along this column.", "COLUMN")]
Coordinates = Annotated[str | None, shared.option("--coordinates", "Test for it in space.", "X,Y")]
By = Annotated[str | None, shared.option("--by", "Its levels are separate series or maps.", "COLUMN")]


def analyze(
    table: shared.TableArgument,
    formula: shared.FormulaArgument,
    report: Report = None,
    family: PlainFamily = None,
    link: shared.Link = None,
    zi: shared.Zi = None,
    weights: shared.Weights = None,
    replicates: Replicates = 250,
    time: Time = None,
    coordinates: Coordinates = None,
    by: By = None,
    levels: shared.Levels = None,
    sheet: shared.Sheet = None,
    missing: shared.Missing = None,
    decimal: shared.Decimal = None,
    seed: shared.Seed = shared.DEFAULT_SEED,
    as_json: shared.Json = False,
) -> None:
    """Measure the overdispersion, find its source, and show what it changes."""
    if report is not None:
        from dispersio.report.document import check_report_path

        check_report_path(report, inputs=[table])
    from dispersio.api.analysis import analyze as analyze_table

    with warnings.catch_warnings():
        if not as_json:  # the text states each flag
            warnings.simplefilter("ignore", DispersioWarning)
        analysis = analyze_table(
            formula,
            shared.open_table(table, levels, sheet, missing, decimal),
            family=family,
            link=link,
            zi=zi,
            weights=weights,
            replicates=replicates,
            seed=seed,
            time=time,
            coordinates=None if coordinates is None else [name.strip() for name in coordinates.split(",")],
            by=by,
            name=table,
        )
    if report is not None:  # before the text, which a closed pipe can cut short
        analysis.save(report, command=shlex.join(["dispersio", *sys.argv[1:]]))
    if as_json:
        shared.print_json(analysis.to_dict(), analysis.plain)
    else:
        print(analysis)
    if report is not None:
        print(f"Wrote {report}.", file=sys.stderr)


COMMANDS = (analyze,)
