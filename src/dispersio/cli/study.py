"""`dispersio study`."""

import contextlib
import sys
from typing import Annotated

import typer

from dispersio.cli import shared


def study(
    source: Annotated[str, typer.Argument(metavar="harrison2014|FILE.toml", help="A bundled study, or your own.")],
    out: Annotated[str, shared.option("--out", "Where the tables and the report go.", "FOLDER")],
    replicates: Annotated[int | None, shared.option("--replicates", "Data sets for each level.", "N")] = None,
    seed: Annotated[
        int | None, shared.option("--seed", f"By default the file's, or {shared.DEFAULT_SEED}.", "N")
    ] = None,
    scheduler: Annotated[str | None, shared.option("--scheduler", "Run on a Dask cluster.", "ADDRESS")] = None,
    as_json: shared.Json = False,
) -> None:
    """Run a simulation study. If it is stopped, the same command resumes it."""
    from dispersio.api.studies import Study, run
    from dispersio.report.text import printable
    from dispersio.studies.folder import REPLICATES, REPORT, SUMMARY
    from dispersio.studies.workers import cluster

    given, defaults = {"replicates": replicates, "seed": seed}, {"seed": shared.DEFAULT_SEED}
    try:
        with contextlib.nullcontext() if scheduler is None else cluster(scheduler) as executor:
            found = Study(run(source, {}, given, defaults, out, executor))
    except KeyboardInterrupt:
        print("Stopped. Run the same command to resume.", file=sys.stderr)
        raise typer.Exit(130) from None
    if as_json:
        shared.print_json(found.to_dict())
    else:
        print(f"{found}\n\nWrote {REPORT}, {SUMMARY} and {REPLICATES} in {printable(out)}.")


COMMANDS = (study,)
