"""From a formula and a table to a design."""

from dispersio.formula.building import build_design
from dispersio.formula.design import Design, FixedTerm, NewDesign, Part, Predictor, RandomTerm, Response
from dispersio.formula.syntax import quote
from dispersio.formula.terms import Formula, parse, update_formula

__all__ = [
    "Design",
    "FixedTerm",
    "Formula",
    "NewDesign",
    "Part",
    "Predictor",
    "RandomTerm",
    "Response",
    "build_design",
    "parse",
    "quote",
    "update_formula",
]
