"""Wide designs that are mostly 0, as a factor with many levels makes them."""

from typing import Any

import numpy as np

from dispersio.arrays import Floats
from dispersio.engine.problem import Layers

_WIDE = 32  # columns
_LAYER_COST = 10.0  # in dense columns


def _by_rows(matrix: Floats) -> tuple[int, Any] | None:
    """How many leading columns are best left dense, and the rest as a sparse array of rows; None if all are."""
    width, rows = matrix.shape
    if width < _WIDE:
        return None
    sample = matrix[:, :: rows // 1000 + 1]
    entries_from = np.cumsum((sample != 0).mean(axis=1)[::-1])[::-1]
    costs = np.arange(width) + _LAYER_COST * np.maximum(entries_from, 1)
    first = 1 + int(costs[1:].argmin())
    if costs[first] > 0.5 * width:
        return None
    from scipy import sparse

    places = [np.flatnonzero(column != 0) for column in matrix[first:]]
    values = np.concatenate([column[where] for column, where in zip(matrix[first:], places, strict=True)])
    starts = np.cumsum([0, *map(len, places)])
    return first, sparse.csc_array((values, np.concatenate(places), starts), (rows, width - first)).tocsr()


def gram(matrix: Floats) -> Floats:
    """matrix × matrix'."""
    split = _by_rows(matrix)
    with np.errstate(over="ignore", invalid="ignore"):
        if split is None:
            return matrix @ matrix.T
        dense, rest = matrix[: split[0]], split[1]
        mixed = dense @ rest
        return np.block([[dense @ dense.T, mixed], [mixed.T, (rest.T @ rest).toarray()]])


def layers_of(matrix: Floats) -> Layers | None:
    split = _by_rows(matrix)
    if split is None:
        return None
    first, rest = split
    depths = np.diff(rest.indptr)
    if _LAYER_COST * depths.max() > len(matrix) - first:
        return None
    rows = np.repeat(np.arange(len(depths)), depths)
    places = np.arange(len(rows)) - rest.indptr[rows], rows
    columns, values = np.full((depths.max(), len(depths)), first, np.int64), np.zeros((depths.max(), len(depths)))
    columns[places], values[places] = first + rest.indices, rest.data
    return Layers(first, columns, values)
