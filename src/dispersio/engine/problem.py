"""What the engine is given, and what it gives back."""

from dataclasses import dataclass

from dispersio.arrays import Floats, Ints, Mask
from dispersio.families.likelihood import Likelihood


@dataclass(slots=True)
class Layers:
    """The columns of a matrix from `first` on, which are mostly 0: each row's entries, padded with zeros."""

    first: int
    columns: Ints  # (layer, rows) int64, rising within a row
    values: Floats  # (layer, rows)


@dataclass(slots=True)
class Predictor:
    """offset + matrix' parameters; or, with no matrix, the offset plus one constant or (`width` 0) nothing."""

    width: int
    matrix: Floats | None = None  # (width, rows), C order, well conditioned
    units: Floats | None = None  # the root mean square of each of its rows; 0 where any step is safe
    offset: Floats | None = None
    bend: int = 0  # the constant is 2 bend log sinh(parameter)
    layers: Layers | None = None  # a quicker form of most of `matrix`


@dataclass(slots=True)
class Term:
    """Random effects. Its parameters are the lower triangle of Λ by columns, or an AR(1)'s SD and atanh correlation."""

    codes: Ints  # (rows,) int32; every level is used
    levels: int
    matrix: Floats | None = None  # (width, rows) with entries near 1 in size; None for one intercept
    intercept: bool = False  # an intercept comes before the rows of `matrix`
    predictor: int = 0
    gaps: Ints | None = None
    flat: bool = False  # no prior and no parameters: REML integrates the fixed effects this way

    @property
    def width(self) -> int:
        return 1 if self.matrix is None else len(self.matrix) + self.intercept

    @property
    def parameter_count(self) -> int:
        return 0 if self.flat else 2 if self.gaps is not None else self.width * (self.width + 1) // 2


@dataclass(slots=True)
class Problem:
    """The parameters are those of the predictors, in order, and then those of the terms."""

    likelihood: Likelihood
    rows: int
    predictors: tuple[Predictor | None, ...]  # the mean, the zero part and two shapes
    terms: tuple[Term, ...] = ()
    size: Floats | None = None
    weights: Floats | None = None
    nodes: int = 1  # above 1, adaptive quadrature over the one scalar term
    reach: float = 3.0  # the longest safe step in an effect
    clipped: bool = False  # log det H takes only the positive part of each row's curvature


@dataclass(slots=True)
class Solution:
    parameters: Floats
    loglik: float
    effects: list[Floats]  # for each term, (width, levels)
    converged: bool
    pinned: Mask  # parameters that sit at a boundary
    covariance: Floats  # 0 in pinned and constrained directions
    evaluations: int


@dataclass(slots=True)
class Solutions:
    """Fits to several responses. Every array has a row for each."""

    parameters: Floats
    loglik: Floats
    effects: list[Floats]
    converged: Mask
