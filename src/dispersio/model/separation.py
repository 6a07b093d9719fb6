"""Separation: a direction of the coefficients in which some rows' likelihood rises for ever and no row's falls."""

import numpy as np

from dispersio.arrays import Floats, Mask
from dispersio.model.basis import Basis, Limit
from dispersio.model.conditioning import condition


def find_limit(basis: Basis, sides: Floats, informative: Mask | None) -> Limit | None:
    """Take as many rows as can go to infinity on their side (-1 or +1), while those with side 0 stay where they are."""
    from scipy import optimize, sparse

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
    rows, width = margins.shape
    if not width:
        return None

    # Maximise the sum of slacks t in [0, 1] with margin >= t: at the optimum, t is 1 for each row that can go.
    most = optimize.linprog(
        np.r_[np.zeros(width), -np.ones(rows)],
        A_ub=sparse.hstack([-margins, sparse.identity(rows)]),
        b_ub=np.zeros(rows),
        bounds=[(None, None)] * width + [(0, 1)] * rows,
    )
    if not most.success or not (going := most.x[width:] > 0.5).any():
        return None

    # Among such directions, the one with the least total of coefficients leaves out those that need not be infinite.
    to_coefficients = staying.null.T @ free.transform
    sizes = np.abs(columns).max(axis=1)
    scaled, count = to_coefficients * sizes[:, None], len(columns)
    identity = sparse.identity(count)
    sparsest = optimize.linprog(
        np.r_[np.zeros(width), np.ones(count)],
        A_ub=sparse.bmat([[-margins, None], [scaled, -identity], [-scaled, -identity]]),
        b_ub=np.r_[-1.0 * going, np.zeros(2 * count)],
        bounds=(None, None),
    )
    found = to_coefficients @ (sparsest if sparsest.success else most).x[:width]
    direction = np.zeros(len(basis.names))
    direction[kept] = found * (np.abs(found * sizes) > 1e-7 * np.abs(found * sizes).max())
    saturated = np.zeros(len(sides))
    saturated[movable] = sides[movable] * going[row_of.ravel()]
    return Limit(direction, saturated)
