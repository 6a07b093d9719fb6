"""What a family must supply. A new one subclasses `Family` in a module of its own and is listed in `registry`."""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from dispersio.arrays import Floats, Mask
from dispersio.compiled.jit import Callback

Scale = Literal["log", "logit", "identity"]
Support = Literal["count", "positive_count", "successes", "real", "positive", "non_negative", "unit_interval"]


@dataclass(frozen=True)
class Shape:
    """A parameter other than the mean. Its predictor is its log, unless `bounds` makes it a scaled logit."""

    name: str
    # Where the family becomes a simpler one: +1 as the parameter goes to 0, -1 as it goes to infinity.
    bend: int = 0
    limit: str = ""  # the name of that simpler family
    bounds: tuple[float, float] | None = None
    # Outside this range the density of a single response can grow without limit. A search that fails there has found
    # that no maximum exists, and `collapse` says why.
    safe: tuple[float, float] = (0.0, math.inf)
    collapse: str = "the model fits those rows exactly. Simplify the model or its dispersion formula"

    def value(self, eta: Floats) -> Floats:
        if self.bounds is None:
            return np.exp(eta)
        low, high = self.bounds
        return np.asarray(low + (high - low) / (1 + np.exp(-eta)))

    def predictor(self, value: float) -> float:
        if self.bounds is None:
            return float(np.log(value))
        low, high = self.bounds
        return float(np.log((value - low) / (high - value)))


class Family:
    """A distribution, written on its natural scale: the log, the logit or the identity of its mean.

    In every method `mean` is the inverse link of the predictor (a probability for binomial families, whose responses
    are counts of successes), `size` is the trials or a gaussian row's precision, and `shapes` holds the values of the
    parameters in `shapes`. Arguments broadcast against each other.
    """

    name: ClassVar[str]
    scale: ClassVar[Scale]
    support: ClassVar[Support]
    shapes: ClassVar[tuple[Shape, ...]] = ()
    variance_text: ClassVar[str]
    # Fills LOGLIK, M, MM, MMM and each shape's S, MS, MMS from Y, SIZE, LOG_Y, ETA and SHAPE.
    density: ClassVar[Callback]
    # Runs once for a response: sets LOG_Y, and LOGLIK to the part of the log density that no parameter changes
    # and `density` leaves out. That part is 0 for a response of 0.
    prepare: ClassVar[Callback | None] = None
    fitted_by_glm: ClassVar[bool] = False  # R's `glm` fits it, and has its own conventions for errors
    scaled: ClassVar[bool] = False  # its variance has a free scale, which `glm` estimates from Pearson's statistic
    quasi: ClassVar[bool] = False
    truncated: ClassVar[bool] = False

    @property
    def discrete(self) -> bool:
        return self.support in ("count", "positive_count", "successes")

    @property
    def has_trials(self) -> bool:
        return self.support == "successes"

    def moments(self, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> tuple[Floats, Floats]:
        """The mean and the variance of the response."""
        raise NotImplementedError

    def draw(self, rng: np.random.Generator, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> Floats:
        """One response for each element of `mean`."""
        raise NotImplementedError

    def cdf(self, y: Floats, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> Floats:
        """P(response <= y), for y within the support."""
        raise NotImplementedError

    def start_shapes(self, y: Floats, size: Floats) -> tuple[float, ...]:
        """Rough values of the shapes, away from any limit."""
        return ()

    def unit_deviance(self, y: Floats, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> Floats | None:
        """Each row's deviance as `glm` defines it, without the scale; None where R defines none."""
        return None

    def at_bounds(self, y: Floats, size: Floats) -> tuple[Mask, Mask]:
        """The rows whose likelihood rises all the way as the predictor goes to minus, and to plus, infinity."""
        lowest = y == 1 if self.truncated else (y == 0) & (self.discrete or self.support == "non_negative")
        return lowest, (y == size) & self.has_trials
