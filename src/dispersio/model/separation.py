"""Separation: a direction of the coefficients in which some rows' likelihood rises for ever and no row's falls."""

import numpy as np

from dispersio.arrays import Floats, Mask
from dispersio.model.basis import Basis, Limit
from dispersio.model.conditioning import condition


def find_limit(basis: Basis, sides: Floats, informative: Mask | None) -> Limit | None:
    """Take as many rows as can go to infinity on their side (-1 or +1), while those with side 0 stay where they are."""
    assert basis.part is not None
    used = np.ones(len(sides), bool) if informative is None else informative
    kept = slice(None) if basis.aliased is None else ~basis.aliased
    columns = basis.part.matrix[kept]
    staying = condition(columns * (used & (sides == 0)))
    movable = used & (sides != 0)
    if staying.null is None or not movable.any():
        return None
    free = condition(staying.null @ columns[:, movable], orthonormal=True)
    assert free.transform is not None
    margins, row_of = np.unique((free.matrix * sides[movable]).T.round(11), axis=0, return_inverse=True)
    sizes = np.abs(columns).max(axis=1)
    to_scaled = staying.null.T @ free.transform * sizes[:, None]
    solved = margins.shape[1] and (_one_by_one(margins, to_scaled) or _by_linear_programs(margins, to_scaled))
    if not solved:
        return None
    found, going = to_scaled @ solved[0], solved[1]
    direction = np.zeros(len(basis.names))
    direction[kept] = found / sizes * (np.abs(found) > 1e-7 * np.abs(found).max())
    saturated = np.zeros(len(sides))
    saturated[movable] = sides[movable] * going[row_of.ravel()]
    return Limit(direction, saturated)


def _one_by_one(margins: Floats, to_scaled: Floats) -> tuple[Floats, Mask] | None:
    """Whole levels of a factor, the usual case: each kind of row has a direction of its own, and none can cancel."""
    going = np.abs(margins).max(axis=1) > 1e-9
    if going.sum() != margins.shape[1]:
        return None
    directions = np.linalg.inv(margins[going])
    moves = to_scaled @ directions
    signs = np.sign(moves) * (np.abs(moves) > 1e-7 * np.abs(moves).max(axis=0))
    return None if (np.ptp(signs, axis=1) == 2).any() else (directions.sum(axis=1), going)


def _by_linear_programs(margins: Floats, to_scaled: Floats) -> tuple[Floats, Mask] | None:
    from scipy import optimize, sparse

    # Maximise the sum of slacks t in [0, 1] with margin >= t: at the optimum, t is 1 for each row that can go.
    (rows, width), count = margins.shape, len(to_scaled)
    most = optimize.linprog(
        np.r_[np.zeros(width), -np.ones(rows)],
        A_ub=sparse.hstack([-margins, sparse.identity(rows)]),
        b_ub=np.zeros(rows),
        bounds=[(None, None)] * width + [(0, 1)] * rows,
    )
    if not most.success or not (going := most.x[width:] > 0.5).any():
        return None

    # Among such directions, the one with the least total of coefficients leaves out those that need not be infinite.
    identity = sparse.identity(count)
    sparsest = optimize.linprog(
        np.r_[np.zeros(width), np.ones(count)],
        A_ub=sparse.bmat([[-margins, None], [to_scaled, -identity], [-to_scaled, -identity]]),
        b_ub=np.r_[-1.0 * going, np.zeros(2 * count)],
        bounds=(None, None),
    )
    return (sparsest if sparsest.success else most).x[:width], going
