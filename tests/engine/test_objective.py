"""The engine's objective against a dense NumPy version, and its gradient against differences."""

import numpy as np
import pytest
from scipy import integrate, linalg, stats

from dispersio.engine.problem import Predictor, Problem, Term
from dispersio.engine.solver import Solver
from dispersio.families.likelihood import Likelihood
from dispersio.families.links import LINKS
from dispersio.families.registry import FAMILIES

ROWS = 700


def grouping(rng, levels):
    return rng.permutation(np.arange(ROWS) % levels).astype(np.int32)


def structures(rng):
    site, x = grouping(rng, 70), rng.normal(size=(2, ROWS))
    gaps = np.tile([0, 1, 1, 3, 1, 2, 1], 10).astype(np.int32)
    return {
        "none": (),
        "nested": (Term(site // 10, 7), Term(site, 70)),
        "olre": (Term(site, 70), Term(grouping(rng, ROWS), ROWS)),
        "slopes": (Term(site, 70, x, intercept=True), Term(site, 70, x[:1] ** 2)),
        "crossed": (Term(site, 70), Term(grouping(rng, 9), 9, x[:1], intercept=True)),
        "widely crossed": (Term(site, 70), Term(grouping(rng, 61), 61), Term(grouping(rng, 150), 150)),
        "serial": (Term(site, 70, gaps=gaps), Term(grouping(rng, 5), 5)),
    }


def setup(name, family="poisson", random_zero=False, nodes=1, terms=None, clipped=False):
    rng = np.random.default_rng(5)
    terms = terms or structures(rng)[name]
    x = np.vstack([np.ones(ROWS), rng.normal(size=ROWS)])
    if random_zero:
        terms += (Term(grouping(rng, 12), 12, predictor=1),)
    likelihood = Likelihood(FAMILIES[family], LINKS["log"], random_zero, random_zero)
    predictors = (
        Predictor(2, x, offset=rng.normal(0, 0.1, ROWS)),
        Predictor(2, x) if random_zero else None,
        Predictor(1, bend=-1) if likelihood.shapes else None,
        None,
    )
    weights = rng.uniform(0.5, 2, ROWS) if family != "poisson" else None
    solver = Solver(Problem(likelihood, ROWS, predictors, terms, weights=weights, nodes=nodes, clipped=clipped))
    return solver, rng.negative_binomial(3, 0.5, ROWS).astype(float), rng.uniform(0.2, 0.6, solver.parameter_count)


def dense_term(term, parameters):
    """Z, and the covariance of the term's effects."""
    columns = [np.ones(ROWS)] * (term.intercept or term.matrix is None) + list(
        [] if term.matrix is None else term.matrix
    )
    z = np.hstack([np.eye(term.levels)[term.codes] * column[:, None] for column in columns])
    if term.gaps is not None:
        time, group = np.cumsum(term.gaps), np.cumsum(term.gaps == 0)
        return z, parameters[0] ** 2 * np.tanh(parameters[1]) ** np.abs(time[:, None] - time) * (
            group[:, None] == group
        )
    loading = np.zeros((term.width, term.width))
    loading.T[np.triu_indices(term.width)] = parameters
    return z, np.kron(loading @ loading.T, np.eye(term.levels))


def dense_laplace(problem, y, parameters):
    cuts = np.cumsum([2] + [term.parameter_count for term in problem.terms])
    beta, *by_term = np.split(parameters, cuts[:-1])
    z, covariances = zip(*map(dense_term, problem.terms, by_term), strict=True)
    z, precision = np.hstack(z), np.linalg.inv(linalg.block_diag(*covariances))
    fixed, b = beta @ problem.predictors[0].matrix + problem.predictors[0].offset, np.zeros(z.shape[1])
    for _ in range(15):
        mu = np.exp(fixed + z @ b)
        hessian = z.T @ (mu[:, None] * z) + precision
        b += np.linalg.solve(hessian, z.T @ (y - mu) - precision @ b)
    determinants = np.linalg.slogdet(hessian)[1] - np.linalg.slogdet(precision)[1]
    return stats.poisson.logpmf(y, mu).sum() - 0.5 * (b @ precision @ b + determinants), b


NAMES = list(structures(np.random.default_rng(0)))


@pytest.mark.parametrize("name", NAMES[1:])
def test_objective_and_modes_match_dense_algebra(name):
    solver, y, parameters = setup(name)
    loglik, _, effects = solver.evaluate(y, parameters)
    expected, modes = dense_laplace(solver.problem, y, parameters)
    assert loglik == pytest.approx(expected, abs=1e-8)
    np.testing.assert_allclose(np.concatenate([term.ravel() for term in effects]), modes, atol=1e-8)


@pytest.mark.parametrize("name", NAMES[1:])
def test_selected_inverse_matches_solves(name):
    solver, y, parameters = setup(name)
    solver.evaluate(y, parameters)
    rows, columns, values = solver.selected_inverse()
    np.testing.assert_allclose(values, solver.solve(np.eye(solver.effect_count))[rows, columns], atol=1e-11)


def check_gradient(solver, y, parameters):
    gradient = solver.evaluate(y, parameters)[1]
    steps = 1e-5 * np.eye(len(parameters))
    numerical = [(solver.evaluate(y, parameters + h)[0] - solver.evaluate(y, parameters - h)[0]) / 2e-5 for h in steps]
    np.testing.assert_allclose(gradient, numerical, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(("family", "random_zero"), [("poisson", False), ("nbinom2", True)])
@pytest.mark.parametrize("name", NAMES)
def test_gradient_matches_differences(name, family, random_zero):
    check_gradient(*setup(name, family, random_zero))


@pytest.mark.parametrize("name", ["nested", "slopes"])
def test_gradient_with_clipped_curvature(name):
    check_gradient(*setup(name, "nbinom2", random_zero=True, clipped=True))


@pytest.mark.parametrize("nodes", [2, 5])
def test_quadrature_gradient_is_exact_with_few_nodes(nodes):
    terms = (Term(grouping(np.random.default_rng(1), 300), 300),)
    check_gradient(*setup("", "nbinom2", nodes=nodes, terms=terms))


def test_quadrature_matches_numerical_integration():
    term = Term(grouping(np.random.default_rng(1), 100), 100)
    solver, y, parameters = setup("", nodes=25, terms=(term,))
    mean = solver.problem.predictors[0]
    fixed, b = parameters[:2] @ mean.matrix + mean.offset, np.linspace(-4, 4, 801)
    rows = stats.poisson.logpmf(y[:, None], np.exp(fixed[:, None] + b))
    groups = np.exp(np.eye(100)[term.codes].T @ rows) * stats.norm.pdf(b, 0, parameters[2])
    assert solver.evaluate(y, parameters)[0] == pytest.approx(np.log(integrate.trapezoid(groups, b)).sum(), abs=1e-8)
