"""Columns that the engine can work on: none aliased, and none so alike that digits are lost."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from dispersio.arrays import Floats, Ints

ALIASED = 1e-11  # as in R's glm: a column is dropped if less than this share of its length is new
_DISTINCT = 0.03  # with at least this share new in each, columns are used as they are


@dataclass(slots=True)
class Conditioned:
    """`matrix` = `transform`' × the columns given, so their coefficients are `transform` × the engine's."""

    matrix: Floats
    transform: Floats | None  # None for the identity
    units: Floats  # root mean squares
    cholesky: Floats  # the upper factor of matrix × matrix'
    aliased: Ints | None = None
    null: Floats | None = None  # (aliased column, column): combinations that are 0 in every row

    def regress(self, values: Floats) -> Floats:
        """Least-squares coefficients."""
        if not len(self.matrix):
            return np.zeros(0)
        return np.asarray(lapack.dpotrs(self.cholesky, self.matrix @ values)[0])


def condition(columns: Floats, orthonormal: bool = False) -> Conditioned:
    """`columns` has a row for each column of a design."""
    width, rows = columns.shape
    if width == 0:
        return Conditioned(columns, None, np.zeros(0), np.zeros((0, 0)))
    with np.errstate(over="ignore", invalid="ignore"):
        gram = columns @ columns.T
    factor, failure = lapack.dpotrf(gram)
    lengths = np.sqrt(gram.diagonal())
    pairs = zip(factor.diagonal().tolist(), lengths.tolist(), strict=True)
    if failure or not all(1e6 * rows > length > 1e-6 and new > _DISTINCT * length for new, length in pairs):
        return _condition_by_qr(columns, orthonormal)
    if orthonormal:
        return _transformed(columns, lapack.dtrtri(factor)[0] * rows**0.5)
    return Conditioned(columns, None, lengths / rows**0.5, factor)


def _transformed(columns: Floats, transform: Floats) -> Conditioned:
    width = transform.shape[1]
    return Conditioned(transform.T @ columns, transform, np.ones(width), np.eye(width) * columns.shape[1] ** 0.5)


def _condition_by_qr(columns: Floats, orthonormal: bool) -> Conditioned:
    width, rows = columns.shape
    sizes = np.maximum(columns.max(axis=1), -columns.min(axis=1))
    sizes[sizes == 0] = 1
    root = linalg.qr((columns / sizes[:, None]).T, mode="raw", overwrite_a=True, check_finite=False)[1]
    kept = _independent(root)
    aliased = np.setdiff1d(np.arange(width), kept)
    orthogonal, factor = linalg.qr(root[:, kept], mode="economic")
    signs = np.sign(factor.diagonal())
    orthogonal, factor = orthogonal * signs, factor * signs[:, None]
    lengths = np.linalg.norm(factor, axis=0)
    transform = np.zeros((width, len(kept)))
    if not orthonormal and (factor.diagonal() > _DISTINCT * lengths).all():  # keep the zeros of dummy columns
        transform[kept, np.arange(len(kept))] = 1 / sizes[kept]
        result = Conditioned(columns[kept] / sizes[kept, None], transform, lengths / rows**0.5, factor)
    else:
        transform[kept] = linalg.solve_triangular(factor, np.eye(len(kept))) * rows**0.5 / sizes[kept, None]
        result = _transformed(columns, transform)
    if len(aliased):
        null = np.zeros((len(aliased), width))
        null[:, kept] = -linalg.solve_triangular(factor, orthogonal.T @ root[:, aliased]).T
        null[np.abs(null) < 1e-9] = 0
        null[np.arange(len(aliased)), aliased] = 1
        result.aliased, result.null = aliased, null / sizes
    return result


def _independent(root: Floats) -> Ints:
    """The columns that add something to those before them."""
    basis = np.zeros((min(root.shape), len(root)))
    kept: list[int] = []
    for j, column in enumerate(root.T):
        found, rest = basis[: len(kept)], column
        for _ in range(2):
            rest = rest - (found @ rest) @ found
        length = np.linalg.norm(rest)
        if len(kept) < len(basis) and length > ALIASED * np.linalg.norm(column):
            basis[len(kept)] = rest / length
            kept.append(j)
    return np.array(kept, dtype=np.intp)
