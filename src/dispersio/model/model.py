"""A model: a design, a family and the options, checked against each other and put as the engine needs them."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from dispersio.arrays import Floats, Mask
from dispersio.engine.problem import Predictor, Problem, Term
from dispersio.errors import DispersioError
from dispersio.families.family import Family
from dispersio.families.likelihood import Likelihood
from dispersio.families.links import Link
from dispersio.formula import Design
from dispersio.model.basis import INTERCEPT, Basis, Limit, basis_of, constant_basis
from dispersio.model.effects import Effects, effects_of, is_olre, olre_term
from dispersio.model.options import Options, family_named, link_for
from dispersio.model.response import Observed, default_family, observe

MEAN, ZERO, DISPERSION, SECOND_SHAPE = range(4)
UNBOUNDED_LINKS = ("log", "logit", "probit", "cloglog")


@dataclass(slots=True, eq=False, repr=False)
class Model:
    design: Design
    options: Options
    likelihood: Likelihood
    observed: Observed
    own_response: bool  # False where another stands in for the design's
    bases: list[Basis | None] = field(default_factory=lambda: [None] * 4)  # by predictor
    terms: list[Effects] = field(default_factory=list)  # without an OLRE that the likelihood integrates
    olre_name: str | None = None
    parameter_count: int = 0
    # A linear model's response reaches the engine as (y - shift) / scale, so that units and origin cost no digits.
    shift: Floats | None = None
    scale: float = 1.0
    clipped: bool = False  # see engine.clipped: used only where the usual approximation has no maximum

    @property
    def family(self) -> Family:
        return self.likelihood.family

    @property
    def link(self) -> Link:
        return self.likelihood.link

    @property
    def mean(self) -> Basis:
        basis = self.bases[MEAN]
        assert basis is not None
        return basis

    @property
    def n_parameters(self) -> int:
        """Those at a boundary, or infinite, count."""
        return sum(basis.rank for basis in self.bases if basis) + sum(t.engine.parameter_count for t in self.terms)

    @property
    def linear(self) -> bool:
        return self.family.support == "real" and self.link.name == "identity"

    @property
    def unbounded(self) -> bool:
        """Whether the link takes any predictor, and reaches the ends of the mean's range only at infinity."""
        name = self.link.name
        return (
            name in UNBOUNDED_LINKS
            and self.family.scale != "identity"
            and (name, self.family.scale) != ("log", "logit")
        )

    @property
    def mixed(self) -> bool:
        return bool(self.terms) or self.olre_name is not None

    @property
    def plain_dispersion(self) -> bool:
        """Whether the dispersion parameter, if any, is one estimated constant."""
        basis = self.bases[DISPERSION]
        return basis is None or (basis.part is None and basis.engine.width == 1)

    @property
    def classical(self) -> bool:
        """Whether R's `glm` fits it."""
        return self.family.fitted_by_glm and not self.mixed and self.design.zero is None and self.plain_dispersion

    @property
    def like_lmer(self) -> bool:
        """Whether it is a gaussian mixed model whose errors hold the variances fixed, as lme4's do."""
        plain = self.plain_dispersion and not any(term.serial for term in self.terms)
        return self.linear and bool(self.terms) and (plain or self.options.reml)

    @property
    def binary(self) -> bool:
        """Whether each row is one trial, so that there is no dispersion to measure."""
        size = self.observed.size
        return self.family.has_trials and not self.family.quasi and (size is None or bool(size.max() <= 1))

    @property
    def olre_shape(self) -> Basis | None:
        """The log variance of an OLRE that the likelihood integrates."""
        return self.bases[DISPERSION + len(self.family.shapes)] if self.likelihood.olre_nodes else None

    def engine_response(self, y: Floats) -> Floats:
        return y if self.shift is None else (y - self.shift) / self.scale

    def loglik_shift(self, restricted: bool) -> float:
        """What the engine's log-likelihood lacks, having worked in other units."""
        if self.shift is None:
            return 0.0
        informative = self.observed.informative
        rows = self.design.nobs if informative is None else int(informative.sum())
        if not restricted:
            return -rows * math.log(self.scale)
        columns, width = self.mean.columns, self.mean.engine.width
        assert columns is not None
        volume = -float(np.log(columns.units).sum())
        if columns.transform is not None:
            volume += float(np.linalg.slogdet(columns.transform[columns.transform.any(axis=1)])[1])
        return (width - rows) * math.log(self.scale) + 0.5 * width * math.log(2 * math.pi) + volume

    def problem(self, restricted: bool = False) -> Problem:
        """If `restricted` (REML), the mean's coefficients are the last term's effects, and not parameters."""
        predictors = [basis.engine if basis else None for basis in self.bases]
        terms = [term.engine for term in self.terms]
        mean = self.mean.engine
        if restricted and mean.matrix is not None and mean.units is not None:
            codes = np.zeros(self.design.nobs, np.int32)
            terms.append(Term(codes, 1, mean.matrix / mean.units[:, None], flat=True))
            predictors[MEAN] = Predictor(0)
        nodes = 1 if self.likelihood.olre_nodes else int(self.options.quadrature or 1)
        reach = 3.0 if self.unbounded or self.link.name == "log" else math.inf
        size, weights = self.observed.size, self.observed.weights
        rows = self.design.nobs
        return Problem(
            self.likelihood, rows, tuple(predictors), tuple(terms), size, weights, nodes, reach, self.clipped
        )

    def informative_rows(self, predictor: int) -> Mask | None:
        rows = self.observed.informative
        if self.likelihood.hurdle and predictor != ZERO:
            return self.observed.y > 0 if rows is None else rows & (self.observed.y > 0)
        return rows

    def with_limit(self, predictor: int, limit: Limit) -> "Model":
        bases = [basis and replace(basis) for basis in self.bases]
        old = bases[predictor]
        assert old is not None and old.part is not None
        bases[predictor] = basis_of(old.part, self.informative_rows(predictor), limit)
        model = replace(self, bases=bases, terms=[replace(term) for term in self.terms])
        _number_parameters(model)
        return model


def build_model(design: Design, options: Options, response: Floats | None = None, every_row: bool = False) -> Model:
    """With `every_row`, a hurdle's count part is set up for any response, not only for the rows now above 0."""
    family = default_family(design) if options.family is None else family_named(options.family)
    link = link_for(family, options.link)
    observed = observe(design, family, response)
    random = list(design.mean.random)
    olres = [term for term in random if is_olre(term)]
    if options.olre and not olres:
        olres = [olre_term(design.nobs)]
        random += olres
    nodes = int(options.quadrature or 1) if olres else 1
    if nodes > 1:
        random = [term for term in random if term is not olres[0]]
    zero = design.zero
    likelihood = Likelihood(family, link, zero is not None, bool(zero and zero.random), nodes if nodes > 1 else 0)
    model = Model(design, options, likelihood, observed, response is None, olre_name=olres[0].group if olres else None)

    counted = model.informative_rows(ZERO if every_row else MEAN)
    model.bases[MEAN] = basis_of(design.mean, counted)
    if model.linear:
        _standardise(model)
    elif not model.unbounded and model.link.name != "log":
        model.mean.engine.units = np.zeros(model.mean.engine.width)
    if zero is not None:
        model.bases[ZERO] = basis_of(zero, model.informative_rows(ZERO), bend=1)
    for k, shape in enumerate(likelihood.shapes):
        model.bases[DISPERSION + k] = constant_basis(shape.bend)
    model.terms = [effects_of(term, MEAN, model.scale) for term in random]
    model.terms += [effects_of(term, ZERO, 1.0) for term in (zero.random if zero else ())]
    _refuse_conflicts(model)
    if family.shapes:
        _set_dispersion(model, counted)
    _number_parameters(model)
    return model


def _number_parameters(model: Model) -> None:
    first = 0
    for basis in model.bases:
        if basis is not None:
            basis.first, first = first, first + basis.engine.width
    for term in model.terms:
        term.first, first = first, first + term.engine.parameter_count
    model.parameter_count = first


def _standardise(model: Model) -> None:
    basis, observed = model.mean, model.observed
    columns, offset = basis.columns, basis.engine.offset
    assert columns is not None
    rest = observed.y if offset is None else observed.y - offset
    coefficients = columns.regress(rest)
    if basis.engine.matrix is not None:
        rest = rest - coefficients @ basis.engine.matrix
    weighted = rest if observed.size is None else rest * observed.size * observed.multipliers
    spread = math.sqrt(weighted @ rest / len(rest))
    typical = 1.0 if observed.size is None else float(observed.size.mean())
    if not spread > 1e-14 * math.sqrt(typical * (observed.y @ observed.y) / len(rest)):
        if model.design.nobs > basis.rank:
            raise DispersioError(
                f"The predictors give {model.design.response.name} exactly, so no residual variance is left to "
                "estimate. Check that the response is not among them."
            )
        spread = 1.0
    model.shift, model.scale = observed.y - rest, spread / math.sqrt(typical)
    basis.origin = coefficients if columns.transform is None else columns.transform @ coefficients
    basis.scale, basis.engine.offset, basis.engine.units = model.scale, None, columns.units


def _set_dispersion(model: Model, counted: Mask | None) -> None:
    part, held, rows = model.design.dispersion, model.options.held_dispersion, model.design.nobs
    log_scale, basis = math.log(model.scale), model.bases[DISPERSION]
    assert basis is not None
    if held is not None:
        origin = model.family.shapes[0].predictor(held)
        basis = Basis(None, Predictor(0, offset=np.full(rows, origin - log_scale)), origin=origin)
    elif part is not None and (part.names != INTERCEPT or part.offset is not None):
        basis = basis_of(part, counted)
        if log_scale:
            basis.engine.offset = np.full(rows, -log_scale) if part.offset is None else part.offset - log_scale
    else:
        basis.origin = log_scale
    model.bases[DISPERSION] = basis


def _refuse_conflicts(model: Model) -> None:
    design, options, family, olre = model.design, model.options, model.family, model.olre_name
    name, rows, width = family.name, design.nobs, model.mean.rank
    if width >= rows and (len(design.mean.names) > rows or family.scaled or family.shapes):
        raise DispersioError(
            f"The model has {len(design.mean.names)} coefficients for {rows} rows of {design.response.name}: too few "
            "rows are left to estimate them and their errors. Drop terms, or make a factor with many levels a random "
            "effect, as in (1 | site)."
        )
    if family.quasi and (model.mixed or design.zero):
        remedy = 'family="nbinom1", which has the same variance' if family.scale == "log" else 'family="betabinomial"'
        raise DispersioError(
            f"The {name} family has no likelihood, so it cannot have "
            f"{'random effects' if model.mixed else 'a zero part'}. "
            f'Use an OLRE (family="{name.removeprefix("quasi")}", olre=True), or {remedy}'
            + ("." if family.scale == "log" else ", which is to proportions what nbinom1 is to counts.")
        )
    if olre and family.support == "real":
        raise DispersioError(
            f"{'An OLRE' if options.olre else f'The grouping factor {olre}'} has a level for every row, and in a "
            "gaussian model that cannot be told from the residual. "
            f"Remove {'olre=True' if options.olre else 'that term'}."
        )
    if (olre or family.shapes or design.zero) and model.binary:
        extra = (
            f"the observation-level effect ({olre})"
            if olre
            else "the zero part"
            if design.zero
            else f"the {name} family"
        )
        raise DispersioError(
            f"The response {design.response.name} is 0 or 1, which cannot be overdispersed, so {extra} has nothing to "
            'estimate. Use a plain family="binomial" model, or sum the rows into cbind(successes, failures).'
        )
    if design.zero and family.support == "real":
        raise DispersioError(
            'A gaussian response has no point mass at 0. Remove zi, or use family="tweedie" or "gamma".'
        )
    if not family.shapes and (design.dispersion or options.held_dispersion):
        other = "betabinomial" if family.has_trials else "nbinom2"
        raise DispersioError(f'The {name} family has no dispersion parameter to model or hold. Use family="{other}".')
    if options.reml and not model.linear:
        raise DispersioError(
            f"REML is for gaussian models with the identity link. Remove reml=True for this {name} model."
        )
    if (options.quadrature or 1) > 1:
        scalar = [term for term in model.terms if len(term.names) == 1 and not term.serial and term.predictor == MEAN]
        if options.reml or len(model.likelihood.shapes) > 2 or not (olre or len(scalar) == len(model.terms) == 1):
            raise DispersioError(
                "Quadrature needs maximum likelihood and either exactly one scalar random term, such as (1 | site), or "
                "an OLRE in a family with at most one dispersion parameter. Remove quadrature to use the Laplace fit."
            )
