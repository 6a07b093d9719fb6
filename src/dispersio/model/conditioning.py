"""Columns that the engine can work on: none aliased, and none so alike that digits are lost."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from dispersio.arrays import Floats, Ints
from dispersio.model.sparse import gram

ALIASED = 1e-11  # as in R's glm: a column is dropped if less than this share of its length is new
_DISTINCT = 0.03  # with at least this share new in each, columns are used as they are
_CLEAR_IN_PRODUCTS = 1e-4  # a smaller share is blurred in the columns' products, which square it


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
    products = gram(columns)
    factor, failure = lapack.dpotrf(products)
    lengths = np.sqrt(products.diagonal())
    pairs = zip(factor.diagonal().tolist(), lengths.tolist(), strict=True)
    least = 0 if failure else min(new / length if 1e6 * rows > length > 1e-6 else 0 for new, length in pairs)
    if least < (_DISTINCT if orthonormal else _CLEAR_IN_PRODUCTS):
        return _condition_by_qr(columns, orthonormal)
    if least > _DISTINCT and not orthonormal:
        return Conditioned(columns, None, lengths / rows**0.5, factor)
    return _separated(columns, slice(None), factor, 1.0, orthonormal)


def _separated(columns: Floats, kept: Ints | slice, factor: Floats, sizes: Floats | float, every: bool) -> Conditioned:
    """Put in place of `every` kept column, or only of those too like the earlier ones, the part of it that is new.

    `factor` is the Cholesky factor of the products of the kept columns, each divided by its size.
    """
    root_rows = columns.shape[1] ** 0.5
    own = lapack.dtrtri(factor)[0] * root_rows if len(factor) else factor
    transform = np.zeros((len(columns), len(factor)))
    if every:
        transform[kept] = (own.T / sizes).T
        return Conditioned(transform.T @ columns, transform, np.ones(len(own)), np.eye(len(own)) * root_rows)
    lengths = np.linalg.norm(factor, axis=0)
    alike = factor.diagonal() <= _DISTINCT * lengths
    own = np.where(alike, own, np.diag(root_rows / lengths))  # dummies keep their zeros
    transform[kept] = (own.T / sizes).T
    matrix = columns[kept] * transform[kept].diagonal()[:, None]
    matrix[alike] = transform[:, alike].T @ columns
    return Conditioned(matrix, transform, np.ones(len(own)), factor @ own)


def _condition_by_qr(columns: Floats, orthonormal: bool) -> Conditioned:
    width = len(columns)
    sizes = np.maximum(columns.max(axis=1), -columns.min(axis=1))
    sizes[sizes == 0] = 1
    root = linalg.qr((columns / sizes[:, None]).T, mode="raw", overwrite_a=True, check_finite=False)[1]
    kept = _independent(root)
    aliased = np.setdiff1d(np.arange(width), kept)
    orthogonal, factor = linalg.qr(root[:, kept], mode="economic")
    signs = np.sign(factor.diagonal())
    orthogonal, factor = orthogonal * signs, factor * signs[:, None]
    result = _separated(columns, kept, factor, sizes[kept], orthonormal)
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
