"""The `dispersio` command. Its modules import the library inside their commands, so that help is instant."""

import gc
import io
import os
import sys
import warnings
from typing import Any

import typer

from dispersio.cli import analyze, compare, fit, inference, study
from dispersio.errors import DispersioError, DispersioWarning
from dispersio.version import VERSION

app = typer.Typer(
    help="Fit count models, measure overdispersion, find its source, and report honest effects.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for _group in (analyze, fit, compare, inference, study):
    for _command in _group.COMMANDS:
        app.command()(_command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"dispersio {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version."),
) -> None:
    pass


def _show_warning(message: Warning | str, *_where: Any, **_more: Any) -> None:
    print(f"warning: {message}", file=sys.stderr)


def main() -> None:
    gc.set_threshold(200_000)  # imports make many objects and little garbage
    for console in (sys.stdout, sys.stderr):
        if isinstance(console, io.TextIOWrapper):
            console.reconfigure(errors="backslashreplace")
    warnings.simplefilter("always", DispersioWarning)
    warnings.showwarning = _show_warning
    try:
        try:
            app(prog_name="dispersio")
        finally:
            gc.freeze()  # spares the last collection
            sys.stdout.flush()
    except DispersioError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except MemoryError:
        print("error: There is not enough memory for this table and model.", file=sys.stderr)
        sys.exit(2)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python fails again as it exits
        sys.exit(1)
