"""A study written in TOML."""

import os
import tomllib
from dataclasses import fields
from pathlib import Path
from typing import Any

from dispersio.errors import DispersioError
from dispersio.studies.scenario import Scenario
from dispersio.studies.settings import MOST_NAMES, Range, checked_table
from dispersio.tables.wording import shown, suggestion

BUNDLED = {path.stem: path for path in Path(__file__).parent.glob("*.toml")}
LARGEST_FILE, LONGEST_LINE = 256_000, 4_000
SCENARIO_KEYS = tuple(setting.name for setting in fields(Scenario))
_STUDY_KEYS = ("title", "replicates", "seed", "alpha", "false_positives", "models")


def read_study(source: str | os.PathLike[str]) -> tuple[list[Scenario], dict[str, Any]]:
    """The scenarios, and the keywords of `study`. `source` is a path, or the name of a bundled study."""
    name = os.fspath(source)
    try:
        with open(BUNDLED.get(name) or os.path.expanduser(name), "rb") as file:
            content = file.read(LARGEST_FILE + 1)
    except (OSError, ValueError) as error:
        raise DispersioError(
            f"Cannot read the study {shown(name, 200)}: {getattr(error, 'strerror', error)}."
            f"{suggestion(name, BUNDLED)} Give a TOML file, or the name of a bundled study: {', '.join(BUNDLED)}."
        ) from None
    return parse_study(content)


def parse_study(content: bytes) -> tuple[list[Scenario], dict[str, Any]]:
    # The time that TOML takes over a dotted key grows with the square of its length, hence the limit on lines.
    if len(content) > LARGEST_FILE or max(map(len, content.split(b"\n"))) > LONGEST_LINE:
        raise DispersioError(
            f"A study file has at most {LARGEST_FILE:,} bytes, and {LONGEST_LINE:,} in a line. Break long lists over "
            "several lines, or write them as {from = 0, to = 1, steps = 10}."
        )
    try:
        document = tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        cause = "its brackets are nested too deeply" if isinstance(error, RecursionError) else error
        raise DispersioError(f"The study file is not valid TOML in UTF-8: {cause}.") from None
    given = checked_table("the study file", document, (*_STUDY_KEYS, "design", "scenario"))
    design = checked_table("[design]", given.pop("design", {}), SCENARIO_KEYS)
    if not document.keys() & {"design", "scenario"}:
        raise DispersioError("The study file says nothing about the data. Add a [design] or a [[scenario]] table.")
    listed = given.pop("scenario", [{}])
    listed = listed if isinstance(listed, list) else [listed]
    if len(listed) > MOST_NAMES:
        raise DispersioError(f"A study file has at most {MOST_NAMES} scenarios. Make a setting a list instead.")
    if "seed" in given:
        Range(0, 2**63, whole=True).number("seed", given["seed"])
    return [Scenario(**design | checked_table("[[scenario]]", own, SCENARIO_KEYS)) for own in listed], given
