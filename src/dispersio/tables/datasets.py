"""The bundled data sets. data/NOTICE gives their sources and terms."""

from pathlib import Path

import pandas as pd

from dispersio.errors import DispersioError
from dispersio.tables.source import sort_key
from dispersio.tables.wording import listing, shown, suggestion

# Each factor's levels in R's order; None where they are simply sorted.
_FACTORS: dict[str, dict[str, list[str] | None]] = {
    "salamanders": {
        "site": [f"R-{i}" for i in range(1, 13)] + [f"VF-{i}" for i in range(1, 12)],
        "mined": ["yes", "no"],
        "spp": ["GP", "PR", "DM", "EC-A", "EC-L", "DES-L", "DF"],
        "visit": None,
    },
    "grouseticks": dict.fromkeys(["INDEX", "BROOD", "YEAR", "LOCATION"]),
    "owls": dict.fromkeys(["Nest", "FoodTreatment", "SexParent"]),
    "galapagos": {},
    "cbpp": dict.fromkeys(["herd", "period"]),
}
DATASETS = tuple(_FACTORS)


def dataset(name: str) -> pd.DataFrame:
    """A bundled data set: "salamanders", "grouseticks", "owls", "galapagos" or "cbpp".

    Factors are categoricals, with their levels in the order that R has them.
    """
    if name not in DATASETS:
        hint = suggestion(str(name), DATASETS)
        raise DispersioError(f"There is no data set {shown(str(name))}.{hint} The data sets are {listing(DATASETS)}.")
    factors = _FACTORS[name]
    frame = pd.read_csv(Path(__file__).parent.parent / "data" / f"{name}.csv", dtype=dict.fromkeys(factors, str))
    for column, levels in factors.items():
        found = set(frame[column])
        order = levels or (sorted(found, key=int) if all(map(str.isdigit, found)) else sorted(found, key=sort_key))
        frame[column] = pd.Categorical(frame[column], order)
    return frame
