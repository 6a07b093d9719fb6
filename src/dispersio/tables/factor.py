"""A categorical column: a code for each row, and a label for each code."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from dispersio.arrays import Floats, Ints, Mask

LOGICAL_LEVELS = ("FALSE", "TRUE")


class Factor:
    """`codes` are int32, and -1 where the value is missing. The labels become text only when asked for."""

    __slots__ = ("_levels", "codes", "count", "declared", "values")

    def __init__(self, codes: Ints, values: Any, declared: bool = False) -> None:
        self.codes = codes
        self.values = values  # what each level stands for: a tuple, an array or a pandas Index
        self.count = len(values)
        self.declared = declared  # the user chose the levels and their order
        self._levels: tuple[str, ...] | None = None

    @property
    def levels(self) -> tuple[str, ...]:
        if self._levels is None:
            values = self.values if isinstance(self.values, tuple) else np.asarray(self.values, dtype=object).tolist()
            self._levels = tuple([value if type(value) is str else label(value) for value in values])
        return self._levels

    @property
    def is_logical(self) -> bool:
        return self.count <= 2 and all(level in LOGICAL_LEVELS for level in self.levels)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Ints | Mask) -> Factor:
        return Factor(self.codes[rows], self.values, self.declared)

    def without_unused(self) -> Factor:
        """The same factor with only the levels that occur. No value may be missing."""
        counts = np.bincount(self.codes, minlength=self.count)
        if np.count_nonzero(counts) == self.count:
            return self
        kept = np.flatnonzero(counts)
        values = tuple([self.values[i] for i in kept]) if isinstance(self.values, tuple) else self.values[kept]
        return Factor((np.cumsum(counts > 0, dtype=np.int32) - 1)[self.codes], values, self.declared)

    def with_levels(self, levels: tuple[str, ...]) -> Factor:
        """Recode by label. A value that is not among `levels` becomes missing."""
        position = {level: i for i, level in enumerate(levels)}
        return Factor(recode(self.codes, [position.get(level, -1) for level in self.levels]), levels, True)


Column: TypeAlias = Floats | Factor


def recode(codes: Ints, new_codes: list[int]) -> Ints:
    """Look each code up in `new_codes`, leaving -1 as it is."""
    return np.array([*new_codes, -1], dtype=np.int32)[codes]


def label(value: object) -> str:
    """A value as R prints it in a level: 3 and not 3.0, TRUE and not True."""
    if isinstance(value, bool | np.bool_):
        return LOGICAL_LEVELS[bool(value)]
    if isinstance(value, float | np.floating):
        return str(int(value)) if float(value).is_integer() and abs(float(value)) < 1e18 else f"{value:.15g}"
    text = str(value)
    return text if isinstance(value, str) else text.removesuffix(" 00:00:00")


def logical_factor(truth: Mask) -> Factor:
    return Factor(truth.astype(np.int32), LOGICAL_LEVELS)


def rank_codes(keys: Ints, size: int) -> tuple[Ints, Ints]:
    """Number the distinct keys, which lie in range(size), in rising order. Returns the codes and those keys."""
    if size > 8 * len(keys) + 1000:
        distinct, codes = np.unique(keys, return_inverse=True)
        return codes.astype(np.int32), distinct
    distinct = np.bincount(keys).nonzero()[0]
    ranks = np.empty(size, dtype=np.int32)
    ranks[distinct] = np.arange(len(distinct), dtype=np.int32)
    return ranks[keys], distinct


def factor_of_numbers(values: Floats | Ints) -> Factor:
    """Each distinct number as a level, in rising order."""
    if values.dtype.kind == "i" and len(values):
        low, high = int(values[values.argmin()]), int(values[values.argmax()])
        if high - low < 2**62:
            codes, distinct = rank_codes(values.astype(np.int64) - low, high - low + 1)
            return Factor(codes, distinct + low)
    numbers, codes = np.unique(values, return_inverse=True)
    if values.dtype.kind != "f":
        return Factor(codes.astype(np.int32), numbers)
    numbers = numbers[~np.isnan(numbers)]
    # 0.1 + 0.2 and 0.3 print alike, so they are one level, as in R.
    first = np.ones(len(numbers), dtype=bool)
    with np.errstate(all="ignore"):
        for i in np.flatnonzero(np.diff(numbers) < 1e-14 * np.abs(numbers[1:])):
            first[i + 1] = label(numbers[i]) != label(numbers[i + 1])
    return Factor(recode(codes, (np.cumsum(first) - 1).tolist()), numbers[first])
