"""Count models that allow for overdispersion: fit them, measure it, find its source, and report honest effects.

Names are imported at first use, so that the command's help does not wait for NumPy.
"""

import importlib
from typing import TYPE_CHECKING, Any

from dispersio.errors import DispersioError, DispersioWarning
from dispersio.version import VERSION

if TYPE_CHECKING:
    from dispersio.api.analysis import Analysis, analyze
    from dispersio.api.comparison import Comparison, compare
    from dispersio.api.fit import Fit, fit
    from dispersio.api.inferring import anova, model_table
    from dispersio.api.plotting import explore
    from dispersio.api.studies import Power, Scenario, Study, generate, power, study
    from dispersio.tables import dataset

__version__ = VERSION
__all__ = [
    "Analysis",
    "Comparison",
    "DispersioError",
    "DispersioWarning",
    "Fit",
    "Power",
    "Scenario",
    "Study",
    "analyze",
    "anova",
    "compare",
    "dataset",
    "explore",
    "fit",
    "generate",
    "model_table",
    "power",
    "study",
]

_HOMES = {
    "dataset": "tables",
    "Fit": "api.fit",
    "fit": "api.fit",
    "Analysis": "api.analysis",
    "analyze": "api.analysis",
    "Comparison": "api.comparison",
    "compare": "api.comparison",
    "explore": "api.plotting",
    "anova": "api.inferring",
    "model_table": "api.inferring",
    "Scenario": "api.studies",
    "Study": "api.studies",
    "Power": "api.studies",
    "study": "api.studies",
    "power": "api.studies",
    "generate": "api.studies",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dispersio' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"dispersio.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return list(__all__)
