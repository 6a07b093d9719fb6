"""A random term: how its variances and effects follow from the engine's."""

import functools
from dataclasses import dataclass

import numpy as np

from dispersio.arrays import Floats, Ints
from dispersio.engine.prior import STRONGEST_SERIAL
from dispersio.engine.problem import Term
from dispersio.errors import DispersioError
from dispersio.formula import RandomTerm
from dispersio.model.basis import INTERCEPT
from dispersio.model.conditioning import condition

MOST_CORRELATED = 30


@dataclass(slots=True)
class Effects:
    source: RandomTerm
    predictor: int  # 0 for the mean, 1 for the zero part
    engine: Term
    transform: Floats  # the effects in the data's units are transform × the engine's
    is_olre: bool = False
    first: int = 0  # its first parameter

    @property
    def group(self) -> str:
        return self.source.group

    @property
    def names(self) -> tuple[str, ...]:
        return self.source.names

    @property
    def serial(self) -> bool:
        return self.source.gaps is not None

    @property
    def own(self) -> slice:
        return slice(self.first, self.first + self.engine.parameter_count)

    def loading(self, parameters: Floats) -> Floats:
        """(..., width, width): a root of the covariance of one level's effects, in the data's units."""
        width = len(self.names)
        rows, columns = lower_by_columns(width)
        lower = np.zeros((*parameters.shape[:-1], width, width))
        lower[..., rows, columns] = parameters[..., self.first : self.first + len(rows)]
        return self.transform @ lower

    def covariance(self, parameters: Floats) -> Floats:
        loading = self.loading(parameters)
        return np.asarray(loading @ loading.swapaxes(-1, -2))

    def serial_correlation(self, parameters: Floats) -> Floats:
        return np.tanh(np.clip(parameters[..., self.first + 1], -STRONGEST_SERIAL, STRONGEST_SERIAL))

    def draw(self, rng: np.random.Generator, parameters: Floats, count: int) -> Floats:
        """New effects: (count, width, levels)."""
        u = rng.standard_normal((count, len(self.names), self.source.level_count))
        if self.source.gaps is not None:
            gaps = self.source.gaps
            carried = np.where(gaps > 0, self.serial_correlation(parameters) ** gaps, 0.0)
            u *= np.sqrt(1 - carried**2)
            reach = 1  # u[j] += carried[j] u[j - 1], for all j at once by doubling
            while carried.any():
                u[..., reach:] += carried[reach:] * u[..., :-reach]
                carried[reach:] = carried[reach:] * carried[:-reach]
                reach *= 2
        loading = self.loading(parameters)
        return u * loading[0, 0] if len(loading) == 1 else loading @ u


@functools.cache
def lower_by_columns(width: int) -> tuple[Ints, Ints]:
    columns, rows = np.triu_indices(width)
    return rows, columns


def by_row(term: RandomTerm, effects: Floats) -> Floats:
    """(..., rows): what effects of shape (..., width, levels) add to each row. An unseen level's is 0."""
    values = effects.take(term.codes, axis=-1)
    result = values[..., 0, :] if term.matrix is None else np.einsum("...kn,kn->...n", values, term.matrix)
    return result if not len(term.codes) or term.codes.min() >= 0 else result * (term.codes >= 0)


def olre_term(rows: int) -> RandomTerm:
    return RandomTerm("olre", INTERCEPT, np.arange(rows, dtype=np.int32), rows, None)


def is_olre(term: RandomTerm) -> bool:
    return term.level_count == len(term.codes) and term.names == INTERCEPT


def effects_of(term: RandomTerm, predictor: int, scale: float) -> Effects:
    """Any mixture of one term's columns gives the same model, so the engine gets orthonormal ones."""
    engine = Term(term.codes, term.level_count, predictor=predictor, gaps=term.gaps)
    if term.matrix is None:
        return Effects(term, predictor, engine, np.array([[scale]]), predictor == 0 and is_olre(term))
    if len(term.names) > MOST_CORRELATED:
        raise DispersioError(
            f"The random term for {term.group} has {len(term.names)} correlated effects; the limit is "
            f"{MOST_CORRELATED}. For a factor, write (1 | {term.group}) + (1 | {term.group}:factor) instead."
        )
    columns = condition(term.matrix, orthonormal=True)
    if columns.aliased is not None:
        raise DispersioError(
            f"In the random term for {term.group}, {', '.join(term.names[j] for j in columns.aliased)} adds nothing "
            "to the columns before it, so its variance cannot be estimated. Remove it from the term."
        )
    assert columns.transform is not None
    engine.intercept = term.names[0] == INTERCEPT[0]
    engine.matrix = columns.matrix[engine.intercept :]
    return Effects(term, predictor, engine, scale * columns.transform)
