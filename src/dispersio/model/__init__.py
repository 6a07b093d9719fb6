"""A design and the engine, joined: estimates under their names, with prediction, simulation and refitting."""

from dispersio.model.distribution import Distribution
from dispersio.model.estimate import Estimate
from dispersio.model.fitting import fit_design, fit_formula, refit, respecify
from dispersio.model.model import Model
from dispersio.model.options import Options
from dispersio.model.refits import Refits, Refitter

__all__ = [
    "Distribution",
    "Estimate",
    "Model",
    "Options",
    "Refits",
    "Refitter",
    "fit_design",
    "fit_formula",
    "refit",
    "respecify",
]
