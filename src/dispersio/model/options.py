"""What a user chooses about a model besides its formulas, and the checks that need no data."""

import math
import numbers
from dataclasses import dataclass

from dispersio.errors import DispersioError
from dispersio.families.family import Family
from dispersio.families.links import LINKS, OTHER_LINKS, Link
from dispersio.families.registry import FAMILIES
from dispersio.tables.wording import suggestion

MOST_NODES = 100
_R_SPELLINGS = {"Gamma": "gamma", "beta_family": "beta"}


@dataclass(frozen=True, slots=True)
class Options:
    family: str | None = None  # None: chosen from the response
    link: str | None = None
    olre: bool = False
    reml: bool = False
    quadrature: int | None = None  # nodes: for the OLRE if there is one, otherwise for the one scalar term
    held_dispersion: float | None = None

    def __post_init__(self) -> None:
        nodes, held = self.quadrature, self.held_dispersion
        if nodes is not None and not (_is_number(nodes) and 1 <= nodes <= MOST_NODES and nodes == int(nodes)):
            raise DispersioError(f"quadrature is a number of nodes from 1 to {MOST_NODES}, such as 15; not {nodes!r}.")
        if held is not None and not (_is_number(held) and 0 < held < math.inf):
            raise DispersioError(
                f'dispersion is a formula such as "~ treatment", or a positive number to hold it at; not {held!r}.'
            )
        if self.olre not in (True, False) or self.reml not in (True, False):
            raise DispersioError("olre and reml are True or False.")


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def family_named(name: str) -> Family:
    family = FAMILIES.get(_R_SPELLINGS.get(name, name)) if isinstance(name, str) else None
    if family is None:
        hint = suggestion(str(name), tuple(FAMILIES))
        raise DispersioError(f"There is no family {name!r}.{hint} The families are {', '.join(FAMILIES)}.")
    return family


def link_for(family: Family, name: str | None) -> Link:
    if name is None:
        return LINKS[family.scale]
    choices = (family.scale, *OTHER_LINKS[family.scale])
    if name not in choices:
        raise DispersioError(f"The {family.name} family has no link {name!r}. Its links are {', '.join(choices)}.")
    return LINKS[name]
