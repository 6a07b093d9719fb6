"""Decides what a column of text holds: numbers, truth values or levels. What could be either is refused."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from dispersio.arrays import Floats, Ints
from dispersio.errors import DispersioError
from dispersio.tables.factor import LOGICAL_LEVELS, Column, Factor, label, recode
from dispersio.tables.numbers import MISSING_TEXT, decimal_evidence, is_missing_number, is_number, read_number
from dispersio.tables.source import Source, loosely, sort_key, tidy
from dispersio.tables.wording import quoted_listing, shown, suggestion

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DATE = re.compile(
    r"(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d\d|\d{4})"
    rf"|\d\d?[-/ .]+{_MONTH}[-/ ,]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})(?:[T ]\d\d?:\d\d.*)?"
    r"|\d\d?:\d\d(?::[\d.]+)?(?: ?[ap]m)?",
    re.IGNORECASE,
)
_WITH_UNIT = re.compile(r"[-+(]?([$€£¥<>≤≥]?) ?[-+]?\d[\d.,]* ?([^\d.,]{0,12})")
_ACCOUNTANTS_MINUS = re.compile(r"\(\d[\d.,]*\)|\d[\d.,]*-")
_WHOLE = re.compile(r"[+-]?[0-9]+")
_NUMBER_TYPES = {int, float, Decimal, np.int32, np.int64, np.float32, np.float64}
_FEW_LEVELS = 12  # up to here, "10 mg" and "20 mg", or a frame's "1" and "2", are taken to be levels


def date_refusal(name: str, example: str) -> DispersioError:
    return DispersioError(
        f"Column {shown(name)} holds dates or times, such as {shown(example)}, which can enter a model in several "
        "ways. For a trend, add a column of numbers, such as days since the start. For a level on each date, "
        "put the column inside factor()."
    )


class TextColumn:
    """The distinct values of a column, and which one each row has."""

    def __init__(
        self,
        name: str,
        raw: Any,
        source: Source,
        name_rows: Callable[[Ints], str],
        missing: frozenset[str] | None,
        decimal: str | None,
    ) -> None:
        self.name, self.source, self.name_rows, self.missing, self.decimal = name, source, name_rows, missing, decimal
        self.notes: list[str] = []
        try:
            codes, distinct = pd.factorize(raw)
        except (TypeError, NotImplementedError):
            self._refuse("holds lists or other objects. Give it one number or label in each row.")
        values = np.asarray(distinct, dtype=object).tolist()
        self.texts = [tidy(value) if type(value) is str else tidy(label(value)) for value in values]
        # A cell that is already a number is exact, and no decimal mark can change it.
        self.exact = {text: float(v) for text, v in zip(self.texts, values, strict=True) if type(v) in _NUMBER_TYPES}
        self.codes: Ints = codes
        self.trimmed = any(
            text != value and text for text, value in zip(self.texts, values, strict=True) if type(value) is str
        )
        self.counts: dict[str, int] = {}
        for text, count in zip(self.texts, np.bincount(codes + 1)[1:].tolist(), strict=True):
            self.counts[text] = self.counts.get(text, 0) + count

    def as_values(self) -> Column:
        """Numbers if the column is numeric, and otherwise a factor."""
        present = [text for text in self.counts if not self._is_missing(text, among_numbers=True)]
        strays = [text for text in present if text not in self.exact and not is_number(text)]
        if not strays:
            if self.source.is_text or self.exact or not present:
                return self._numbers(present)
            if len(present) > _FEW_LEVELS or not all(map(_WHOLE.fullmatch, present)):
                self._refuse(
                    f"holds numbers stored as text, such as {shown(present[0])}. Convert it to numbers "
                    "(pandas.to_numeric), or put it inside factor() if they are labels."
                )
            return self.as_labels()
        stray_rows, rows = (sum(self.counts[text] for text in texts) for texts in (strays, present))
        numbers = len(present) - len(strays)
        if numbers and all(map(_ACCOUNTANTS_MINUS.fullmatch, strays)):
            self._refuse(
                f"has {quoted_listing(strays, 3)} in {self._rows_of(strays)}. If those are negative numbers, write "
                "them with a minus in front. If the values are labels, put the column inside factor()."
            )
        marked = sum(bool(_WITH_UNIT.fullmatch(text)) for text in strays) if numbers else 0  # such as <0.5
        if 2 * stray_rows < rows or numbers > len(strays) or numbers + marked > _FEW_LEVELS:
            self._refuse(
                f"is numeric but for {quoted_listing(strays, 3)} in {self._rows_of(strays)}. Replace each with a "
                "number, or leave the cell empty if the value is missing. If the values are labels, put the column "
                "inside factor()."
            )
        dates = [text for text in strays if _DATE.fullmatch(text)]
        if 2 * len(dates) > len(present):
            raise date_refusal(self.name, dates[0])
        self._refuse_units(strays)
        return self.as_labels()

    def as_labels(self) -> Factor:
        """A factor with sorted levels, whatever the values look like."""
        present = [text for text in self.counts if not self._is_missing(text, among_numbers=True)]
        if present and all(text.upper() in LOGICAL_LEVELS for text in present) and self._is_logical(present):
            return self._factor({text: text.upper() for text in present}, LOGICAL_LEVELS)
        if all(map(is_number, present)):
            return self._numeric_labels(present)
        present = [text for text in self.counts if not self._is_missing(text, among_numbers=False)]
        self._refuse_lookalikes(present, loosely, "differ only by case, spaces, leading zeros or a full stop")
        self._refuse_na_code(present)
        if kept := [text for text in present if text in MISSING_TEXT or text == "None"]:
            self.notes.append(f"In {shown(self.name)}, {quoted_listing(kept)} is a level, not a missing value.")
        return self._factor({text: text for text in present}, tuple(sorted(present, key=sort_key)))

    def as_declared(self, levels: tuple[str, ...]) -> Factor:
        """A factor with the levels that the user listed."""
        listed = set(levels)
        by_number = {read_number(level): level for level in levels}
        by_number.pop(None, None)
        labels = {}
        for text in self.counts:
            if text in listed:
                labels[text] = text
            elif (number := read_number(text, self.decimal or self.source.decimal or ".")) in by_number:
                labels[text] = by_number[number]
            elif not self._is_missing(text, among_numbers=len(by_number) == len(levels)):
                self._refuse(
                    f"has {shown(text)} in {self._rows_of([text])}, which is not among the levels given "
                    f"({quoted_listing(levels)}).{suggestion(text, levels)} Correct the value or list it too."
                )
        if len(set(labels.values())) < len(labels):
            self._refuse_lookalikes(list(labels), labels.__getitem__, "are the same number")
        return self._factor(labels, levels, declared=True)

    def _is_logical(self, present: list[str]) -> bool:
        return self.source.is_text or all(text in LOGICAL_LEVELS for text in present)

    def _is_missing(self, text: str, among_numbers: bool) -> bool:
        if self.missing is not None:
            return not text or text in self.missing
        if among_numbers:
            return is_missing_number(text)
        if not self.source.is_text or (text == "-" and "+" in self.counts):
            return not text  # a frame has missing values of its own
        return text in MISSING_TEXT

    def _numbers(self, present: list[str]) -> Floats:
        typed = [text for text in present if text not in self.exact]
        decimal = self._decimal_mark(typed)
        numbers = {text: read_number(text, decimal) for text in typed} | self.exact
        if unread := [text for text in typed if numbers[text] is None]:
            self._refuse(
                f"mixes decimal points and decimal commas: see {quoted_listing(unread, 3)} in "
                f"{self._rows_of(unread)}. Write all its numbers the same way."
            )
        self._note_missing(set(present))
        kept = {text: numbers[text] for text in present}
        return np.array([*(kept.get(text, np.nan) for text in self.texts), np.nan], dtype=np.float64)[self.codes]

    def _decimal_mark(self, texts: list[str]) -> str:
        marked = [text for text in texts if "," in text or "." in text]
        if mark := self.decimal or decimal_evidence(marked):
            return mark
        commas = [text for text in marked if "," in text]
        if any(read_number(text, ".") is None or read_number(text, ",") is None for text in marked):
            return "," if 2 * len(commas) > len(marked) else "."  # mixed: the rarer kind is then refused
        # Every marked value is like 1,234 or 1.234. Only the mark that the rest of the file uses is beyond doubt.
        doubtful = [text for text in marked if not self.source.decimal or self.source.decimal not in text]
        if doubtful:
            self._refuse(
                f"has {shown(doubtful[0])} in {self._rows_of(doubtful[:1])}, where the mark may be a decimal mark or "
                "a thousands separator. Save the file without thousands separators, or say which is the decimal "
                'mark with decimal="," or decimal="." (--decimal on the command line).'
            )
        return self.source.decimal or "."

    def _numeric_labels(self, present: list[str]) -> Factor:
        def number(text: str) -> Decimal:
            if _WHOLE.fullmatch(text):
                return Decimal(text)  # an identifier may have more digits than a float
            value = self.exact.get(text, read_number(text, decimal))
            return Decimal(value if value is not None else read_number(text, "," if decimal == "." else ".") or 0)

        decimal = self.decimal or decimal_evidence(present) or self.source.decimal or "."
        self._refuse_lookalikes(present, number, "are the same number")
        if not (self.source.is_text or self.exact):
            return self._factor({text: text for text in present}, tuple(sorted(present, key=sort_key)))
        labels = {text: text if _WHOLE.fullmatch(text) else label(float(number(text))) for text in present}
        return self._factor(labels, tuple(dict.fromkeys(labels[text] for text in sorted(present, key=number))))

    def _factor(self, labels: dict[str, str], levels: tuple[str, ...], declared: bool = False) -> Factor:
        self._note_missing(set(labels))
        if self.trimmed:
            self.notes.append(f"In {shown(self.name)}, spaces around values were trimmed.")
        position = {level: i for i, level in enumerate(levels)}
        codes = recode(self.codes, [position[labels[text]] if text in labels else -1 for text in self.texts])
        return Factor(codes, levels, declared)

    def _note_missing(self, present: set[str]) -> None:
        if spellings := [text for text in self.counts if text and text not in present]:
            self.notes.append(
                f"In {shown(self.name)}, {quoted_listing(spellings)} was read as missing ({self._rows_of(spellings)})."
            )

    def _refuse_lookalikes(self, texts: list[str], key: Callable[[str], object], likeness: str) -> None:
        seen: dict[object, str] = {}
        for text in texts:
            if (other := seen.setdefault(key(text), text)) != text:
                self._refuse(
                    f"has the levels {shown(other)} ({self._rows_of([other])}) and {shown(text)} "
                    f"({self._rows_of([text])}), which {likeness}. If they are one level, spell it one way. If they "
                    "really differ, say so: list all the levels (levels= or --levels), or pass a pandas categorical."
                )

    def _refuse_na_code(self, present: list[str]) -> None:
        """NA among EU, AS and AF, and as common as they are, may be North America."""
        if "NA" in present or "NA" not in self.counts or self.missing is not None:
            return
        codes = all(len(text) == 2 and text.isalpha() and text.isupper() for text in present)
        if codes and 2 * self.counts["NA"] >= np.median([self.counts[text] for text in present]):
            self._refuse(
                f"has 'NA' in {self._rows_of(['NA'])}, which may be a missing value or a code like "
                f"{shown(present[0])}. If it is a level, list all the levels (levels= or --levels). If it is "
                'missing, leave those cells empty, or say so with missing=["NA"] (--missing NA).'
            )

    def _refuse_units(self, texts: list[str]) -> None:
        units: dict[tuple[str, ...], list[str]] = {}
        for text in texts:
            if match := _WITH_UNIT.fullmatch(text):
                units.setdefault(match.groups(), []).append(text)
        for alike in units.values():
            if len(alike) > _FEW_LEVELS and 2 * len(alike) > len(texts):
                self._refuse(
                    f"holds numbers with a unit or sign, such as {shown(alike[0])} in {self._rows_of(alike[:1])}. "
                    "Keep only the numbers in the cells, or put the column inside factor() if they are labels."
                )

    def _rows_of(self, texts: Sequence[str]) -> str:
        chosen = set(texts)
        return self.name_rows(np.flatnonzero(np.array([*(text in chosen for text in self.texts), False])[self.codes]))

    def _refuse(self, fault: str) -> NoReturn:
        raise DispersioError(f"Column {shown(self.name)} {fault}") from None
