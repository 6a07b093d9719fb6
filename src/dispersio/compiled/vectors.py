"""Loops over one or two vectors."""

from dispersio.compiled.jit import routine, summing
from dispersio.compiled.memory import Reals


@routine
def clear(target: Reals, count: int) -> None:
    for i in range(count):
        target[i] = 0.0


@routine
def copy(target: Reals, source: Reals, count: int) -> None:
    for i in range(count):
        target[i] = source[i]


@routine
def add_scaled(target: Reals, scale: float, source: Reals, count: int) -> None:
    for i in range(count):
        target[i] += scale * source[i]


@routine
def multiply(target: Reals, first: Reals, second: Reals, count: int) -> None:
    for i in range(count):
        target[i] = first[i] * second[i]


@summing
def total(source: Reals, count: int) -> float:
    result = 0.0
    for i in range(count):
        result += source[i]
    return result


@summing
def dot(first: Reals, second: Reals, count: int) -> float:
    result = 0.0
    for i in range(count):
        result += first[i] * second[i]
    return result


@routine
def add_product(target: Reals, scale: float, first: Reals, second: Reals, count: int) -> None:
    for i in range(count):
        target[i] += scale * first[i] * second[i]
