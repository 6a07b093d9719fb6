"""Polynomial and spline bases, as R's poly, bs and ns make them. Each is learned once and then applied."""

from dataclasses import dataclass

import numpy as np

from dispersio.arrays import Floats


@dataclass(frozen=True, slots=True)
class Polynomials:
    """Orthonormal polynomials, by their three-term recurrence."""

    centre: float
    shifts: tuple[float, ...]
    norms: tuple[float, ...]  # the first is the constant's

    @classmethod
    def learn(cls, x: Floats, degree: int) -> "Polynomials":
        centre = float(x.mean())
        x = x - centre
        shifts, norms = [], [len(x) ** 0.5]
        before, current = np.zeros(len(x)), np.full(len(x), 1 / norms[0])
        for _ in range(degree):
            shifts.append(float(x @ current**2))
            following = (x - shifts[-1]) * current - norms[-1] * before
            norms.append(float(np.linalg.norm(following)))
            before, current = current, following / norms[-1]
        return cls(centre, tuple(shifts), tuple(norms))

    def __call__(self, x: Floats) -> Floats:
        rows = np.zeros((len(self.shifts) + 2, len(x)))
        rows[1] = 1 / self.norms[0]
        for k, shift in enumerate(self.shifts):
            rows[k + 2] = ((x - self.centre - shift) * rows[k + 1] - self.norms[k] * rows[k]) / self.norms[k + 1]
        return rows[2:]


@dataclass(frozen=True, slots=True)
class Spline:
    """B-splines that go on past the boundary knots as polynomials, or as straight lines if `natural`."""

    inner: tuple[float, ...]
    boundary: tuple[float, float]
    degree: int
    intercept: bool
    natural: bool

    def __call__(self, x: Floats) -> Floats:
        from scipy.interpolate import BSpline

        knots = np.sort([*self.boundary * (self.degree + 1), *self.inner])
        weights = np.eye(len(knots) - self.degree - 1)[:, 0 if self.intercept else 1 :]
        if not self.natural:
            return np.asarray(BSpline(knots, weights, self.degree)(x).T)
        # Keep the combinations that have no curvature at either end.
        curvature = BSpline(knots, weights, self.degree)(np.array(self.boundary), nu=2)
        spline = BSpline(knots, weights @ _null_space(curvature.T), self.degree)
        inside = np.clip(x, *self.boundary)
        values = spline(inside)
        outside = np.flatnonzero(x != inside)
        values[outside] += spline(inside[outside], nu=1) * (x - inside)[outside, None]
        return np.asarray(values.T)


def _null_space(constraints: Floats) -> Floats:
    """The last columns of Q, by reflections whose signs follow R's qr even where a pivot is zero."""
    rest, rotation = constraints.copy(), np.eye(len(constraints))
    for k in range(constraints.shape[1]):
        normal = rest[k:, k] / (np.linalg.norm(rest[k:, k]) * (-1 if rest[k, k] < 0 else 1))
        normal[0] += 1
        rest[k:] -= np.outer(normal, normal @ rest[k:]) / normal[0]
        rotation[:, k:] -= np.outer(rotation[:, k:] @ normal, normal) / normal[0]
    return rotation[:, constraints.shape[1] :]


def quantile_knots(x: Floats, count: int, boundary: tuple[float, float]) -> tuple[float, ...]:
    """Knots at equally spaced quantiles. As in R, any that land on a boundary move a little inside."""
    x = x[(x >= boundary[0]) & (x <= boundary[1])]
    if count == 0 or not len(x):
        return ()
    knots = np.quantile(x, np.arange(1, count + 1) / (count + 1))
    for edge in boundary:
        others = knots[knots != edge]
        if len(others):
            knots[knots == edge] += (others[np.argmin(np.abs(others - edge))] - edge) / 8
    return tuple(knots.tolist())
