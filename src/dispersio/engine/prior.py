"""The distribution of the random effects: b = Λu, where u has precision Q. Q is I but for AR(1) and flat terms."""

import math

from dispersio.compiled.jit import inlined, routine
from dispersio.compiled.memory import Reals, indices_at, shifted
from dispersio.compiled.vectors import add_scaled, clear, multiply
from dispersio.engine.state import COUNT, DIAGONAL, FLAT, GAPS, START, STOP, State, slot_at

STRONGEST_SERIAL = 7.5  # atanh of the largest correlation whose precision keeps enough digits


@inlined
def serial_correlation(parameter: float, gap: int) -> tuple[float, float]:
    """The correlation across a gap, and its slope in the parameter."""
    rho = math.tanh(max(min(parameter, STRONGEST_SERIAL), -STRONGEST_SERIAL))
    lower = math.pow(rho, float(gap - 1))
    return lower * rho, gap * lower * (1.0 - rho * rho) * (abs(parameter) < STRONGEST_SERIAL)


@routine
def set_prior(s: State) -> None:
    m = s.slot_count
    s.prior_log_determinant = 0.0
    for a in range(m):
        slot = slot_at(s, a)
        s.loading[a * m + a] = 1.0
        if slot[GAPS] or s.evaluations == 0:
            for j in range(slot[START], slot[START] + slot[COUNT]):
                s.prior_diagonal[j] = 1.0 - slot[FLAT]
    for p in range(s.parameter_count - s.fixed_count):
        row, column, value = s.loading_entries[2 * p], s.loading_entries[2 * p + 1], s.parameters[s.fixed_count + p]
        if row >= 0:
            s.loading[row * m + column] = value
            continue
        slot = slot_at(s, column)
        gaps, gap, phi, precision, log_precision = indices_at(slot[GAPS]), 0, 0.0, 1.0, 0.0
        for level in range(slot[COUNT]):
            if gaps[level]:
                if gaps[level] != gap:
                    gap = gaps[level]
                    phi = serial_correlation(value, gap)[0]
                    precision = 1.0 / (1.0 - phi * phi)
                    log_precision = math.log(precision)
                j = slot[START] + level
                s.prior_diagonal[j - 1] += precision - 1.0
                s.prior_diagonal[j], s.prior_link[j] = precision, -phi * precision
                s.prior_log_determinant += log_precision


@routine
def times_precision(s: State, u: Reals, result: Reals) -> None:
    multiply(result, s.prior_diagonal, u, s.effect_count)
    for j in range(1, s.effect_count * s.serial):
        result[j] += s.prior_link[j] * u[j - 1]
        result[j - 1] += s.prior_link[j] * u[j]


@routine
def add_loaded(s: State, transposed: bool, source: Reals, result: Reals) -> None:
    """result += Λ source, or Λ' source."""
    m = s.slot_count
    for b in range(m):
        column = slot_at(s, b)
        for a in range(b, column[STOP]):
            to, origin = (column[START], slot_at(s, a)[START]) if transposed else (slot_at(s, a)[START], column[START])
            add_scaled(shifted(result, to), s.loading[a * m + b], shifted(source, origin), column[COUNT])


@routine
def to_effects(s: State, u: Reals, effects: Reals) -> None:
    clear(effects, s.effect_count)
    add_loaded(s, False, u, effects)


@routine
def serial_terms(s: State, a: int, parameter: float, u: Reals, v: Reals) -> tuple[float, float]:
    """The gradient in an AR(1) slot's correlation, and roughly its information. `v` is H⁻¹ A' c."""
    slot = slot_at(s, a)
    gaps, diagonal = indices_at(slot[GAPS]), shifted(s.position, slot[DIAGONAL])
    gradient, information, gap, phi, slope = 0.0, 0.0, 0, 0.0, 0.0
    for level in range(slot[COUNT]):
        if gaps[level]:
            if gaps[level] != gap:
                gap = gaps[level]
                phi, slope = serial_correlation(parameter, gap)
            j, precision = slot[START] + level, 1.0 / (1.0 - phi * phi)
            variances = s.inverse[diagonal[level]] + s.inverse[diagonal[level - 1]]
            squares = variances + u[j] * (u[j] - 2.0 * v[j]) + u[j - 1] * (u[j - 1] - 2.0 * v[j - 1])
            cross = s.inverse[s.position[s.entry_count + j]] + u[j] * u[j - 1] - v[j] * u[j - 1] - u[j] * v[j - 1]
            gradient += slope * precision * (phi * precision * (squares - 2.0 * phi * cross) - cross - phi)
            known = 1.0 - 0.5 * variances
            information += (slope * known) ** 2 * precision
    return gradient, information
