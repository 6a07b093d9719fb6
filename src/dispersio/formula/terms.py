"""R's algebra of terms: from a formula's tree to its fixed terms, offsets and random terms. It knows no data."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from dispersio.errors import DispersioError
from dispersio.formula.syntax import Node, quote, read

MAX_TERMS = 5_000
_MAX_PRODUCTS = 2_000_000
_OTHER_STRUCTURES = ("cs", "toep", "ou", "gau", "mat", "rr", "homdiag", "homcs", "hetar1", "propto", "exp")


@dataclass(frozen=True, slots=True, eq=False)
class Terms:
    """What makes one model matrix."""

    intercept: bool
    variables: tuple[Node, ...]  # in order of first appearance
    products: tuple[tuple[int, ...], ...]  # each term's variables; main effects first

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(":".join(self.variables[i].text for i in product) for product in self.products)


@dataclass(frozen=True, slots=True, eq=False)
class Bar:
    """A random term with one grouping: `(x | a/b)` makes two."""

    structure: str  # "us", "diag" or "ar1"
    effects: Terms
    grouping: tuple[Node, ...]
    group: str
    text: str
    node: Node


@dataclass(frozen=True, slots=True, eq=False)
class Formula:
    """A formula, expanded as R expands it. Make one with `parse`."""

    text: str
    left: Node | None
    right: Node
    fixed: Terms
    offset_calls: tuple[Node, ...]
    bars: tuple[Bar, ...]
    has_dot: bool

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"parse({self.text!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return parse, (self.text,)

    @property
    def response(self) -> str | None:
        return self.left.text if self.left else None

    @property
    def intercept(self) -> bool:
        return self.fixed.intercept

    @property
    def terms(self) -> tuple[str, ...]:
        """R's labels of the fixed terms, without the intercept."""
        return self.fixed.labels

    @property
    def offsets(self) -> tuple[str, ...]:
        """Such as "offset(log(hours))"."""
        return tuple(node.text for node in self.offset_calls)

    @property
    def random(self) -> tuple[str, ...]:
        """Such as "(1 | site)". Nesting is spelled out: `(1 | a/b)` gives "(1 | b:a)" and "(1 | a)"."""
        return tuple(bar.text for bar in self.bars)

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the columns that it uses."""
        nodes = [*filter(None, [self.left]), *self.fixed.variables, *self.offset_calls]
        nodes += [node for bar in self.bars for node in (*bar.effects.variables, *bar.grouping)]
        return column_names(nodes)

    def rebuild(
        self,
        *,
        response: str | None = None,
        intercept: bool | None = None,
        terms: Iterable[str] | None = None,
        offsets: Iterable[str] | None = None,
        random: Iterable[str] | None = None,
    ) -> str:
        """The text of this formula with some parts replaced. `response=""` makes it one-sided."""
        parts = list(self.terms if terms is None else terms)
        if not (self.intercept if intercept is None else intercept):
            parts.insert(0, "0")
        parts = [*(parts or ["1"]), *(self.offsets if offsets is None else offsets)]
        parts += self.random if random is None else random
        return f"{(self.response or '') if response is None else response} ~ {' + '.join(parts)}".lstrip()

    def add(self, *terms: str) -> str:
        """The text of this formula with more terms, of any kind."""
        return update_formula(self.text, "~ ." + "".join(f" + {term}" for term in terms))

    def drop(self, *terms: str) -> str:
        """The text of this formula without some terms, of any kind."""
        return update_formula(self.text, "~ ." + "".join(f" - {term}" for term in terms))

    def with_dot_as(self, terms: str) -> Formula:
        return parse(f"{self.response or ''} ~ {_substitute(self.right, f'({terms})')}")

    def with_dot_from(self, columns: Sequence[str]) -> Formula:
        """`.` as every column that the response does not use."""
        used = column_names([self.left] if self.left else [])
        return self.with_dot_as(" + ".join(quote(name) for name in columns if name not in used) or "1")


def column_names(nodes: Iterable[Node]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(part.value for node in nodes for part in node.walk() if part.kind == "name"))


def parse(text: str) -> Formula:
    """Read a formula. One without a response, such as "~ x", is allowed."""
    if not isinstance(text, str):
        raise DispersioError(f'A formula must be text, such as "count ~ x + (1 | site)", not a {type(text).__name__}.')
    return _parse(text)


@lru_cache(maxsize=512)
def _parse(text: str) -> Formula:
    if not text.strip():
        raise DispersioError('The formula is empty. Write one such as "count ~ x + (1 | site)".')
    tree = read(text)
    if tree.kind != "~":
        raise tree.fault("The formula has no ~. Write the response, then ~, then the predictors.")
    for node in tree.walk():
        if node.kind == "~" and node is not tree:
            raise node.fault("A formula has only one ~.")
    left, right = tree.args[0] if len(tree.args) == 2 else None, tree.args[-1]
    expander = _Expander(top=True)
    fixed = expander.terms(right)
    for variable in fixed.variables:
        if left and variable.text == left.text and left.kind != "dot":
            raise variable.fault("The response cannot also be a predictor. Remove it from the right-hand side.")
    text = f"{left.text} ~ {right.text}" if left else f"~ {right.text}"
    has_dot = any(node.kind == "dot" for node in right.walk())
    return Formula(text, left, right, fixed, tuple(expander.offsets.values()), tuple(expander.bars.values()), has_dot)


def update_formula(old: str, new: str) -> str:
    """R's `update`: in `new`, a dot stands for the same side of `old`, as in ". ~ . - x + (1 | site)"."""
    before, change = parse(old), parse(new)
    left = _substitute(change.left, before.response or ".") if change.left else before.response or ""
    right = change.right.text
    if change.has_dot:
        # The dot is the fixed terms alone, so that `. * x` and `.^2` leave the rest as it is.
        fixed = before.rebuild(response="", offsets=(), random=()).removeprefix("~ ")
        right = " + ".join([*before.offsets, *before.random, _substitute(change.right, f"({fixed})")])
    return parse(f"{left} ~ {right}").rebuild()


def _substitute(node: Node, text: str) -> str:
    """The source of `node` with `text` for each dot."""
    pieces, position = [], node.start
    for dot in (part for part in node.walk() if part.kind == "dot"):
        pieces.append(node.source[position : dot.start])
        position = dot.end
    if len(pieces) * len(text) > 10_000_000:
        raise node.fault("The formula is too long once each dot is spelled out. Use fewer dots.")
    return text.join([*pieces, node.source[position : node.end]])


class _Expander:
    """A term is a set of variables, held as the bits of an integer."""

    def __init__(self, top: bool, parent: _Expander | None = None) -> None:
        self.top = top  # random terms and offsets may stand here
        self.root: _Expander = parent or self
        self.products = 0
        self.intercept = True
        self.variables: dict[str, tuple[int, Node]] = {}
        self.offsets: dict[str, Node] = {}
        self.bars: dict[object, Bar] = {}

    def terms(self, node: Node) -> Terms:
        found = [_bits(term) for term in sorted(self.expand(node, adding=True, alone=True), key=int.bit_count)]
        used = {old: new for new, old in enumerate(sorted({i for term in found for i in term}))}
        variables = tuple(variable for i, variable in self.variables.values() if i in used)
        return Terms(self.intercept, variables, tuple(tuple(used[i] for i in term) for term in found))

    def expand(self, node: Node, adding: bool, alone: bool) -> list[int]:
        """`adding` is false under a minus; `alone` is false inside an interaction."""
        kind, args = node.kind, node.args
        if kind == "sum" or (kind in ("+", "-") and len(args) == 1):
            found: dict[int, None] = {}
            for sign, arg in zip(node.tags or (kind,), args, strict=True):
                for term in self.expand(arg, adding == (sign == "+"), alone):
                    if sign == "+":
                        found[term] = None
                    else:
                        found.pop(term, None)
            return _limited(node, found)
        if bar := _bar_in(node):
            self.special(node, alone, "A random term")
            self.random(node, bar, adding)
            return []
        if node.calls("offset"):
            self.special(node, alone, "An offset")
            if adding:
                self.offsets[node.text] = node
            else:
                self.offsets.pop(node.text, None)
            return []
        if kind == "(":
            return self.expand(args[0], adding, alone)
        if kind == "number" and float(node.value) in (0, 1):
            self.intercept = adding == (float(node.value) == 1)
            return []
        if kind in ("name", "call", "dot"):
            if len(self.variables) > MAX_TERMS:
                raise node.fault(_TOO_MANY)
            return [1 << self.variables.setdefault(node.text, (len(self.variables), node))[0]]
        if kind == "^":
            return self.power(node, self.expand(args[0], adding, False))
        if kind in (":", "*", "/", "%in%"):
            return self.combine(node, *(self.expand(arg, adding, False) for arg in args))
        if kind in ("|", "||"):
            raise node.fault("A random term needs brackets of its own, as in y ~ x + (1 | site).")
        if kind == "string":
            raise node.fault(f"A column's name goes in backticks, not quotation marks: {quote(node.value or 'x')}.")
        raise node.fault("This is not a term. Put arithmetic and comparisons inside I(), as in I(2 * x) or I(x > 0).")

    def special(self, node: Node, alone: bool, what: str) -> None:
        if not (alone and self.top):
            raise node.fault(f"{what} cannot be part of another term. Add it on its own, with +.")

    def combine(self, node: Node, left: list[int], right: list[int]) -> list[int]:
        if node.kind == "*":
            return _limited(node, [*left, *right, *self.cross(node, left, right)])
        if not left or not right:
            raise node.fault(f"{node.kind} needs a term on each side. For arithmetic, write I({node.text}).")
        if node.kind == ":":
            return self.cross(node, left, right)
        if node.kind == "/":
            return _limited(node, [*left, *self.cross(node, [_union(left)], right)])
        return self.cross(node, left, [_union(right)])

    def power(self, node: Node, base: list[int]) -> list[int]:
        exponent = node.args[1]
        if exponent.kind != "number" or not float(exponent.value).is_integer() or float(exponent.value) < 1:
            raise node.fault(f"Here ^ crosses terms, and needs a whole number. For a power, write I({node.text}).")
        if len(base) == 1 and node.args[0].kind in ("name", "call"):
            # R reads x^2 as x, in silence. Nobody who writes it means that.
            raise node.fault(f"Here ^ crosses terms, so this is just {node.args[0].text}. Write I({node.text}).")
        found = base
        for _ in range(min(int(float(exponent.value)), len(base)) - 1):
            found = self.cross(node, base, found)
        return found

    def cross(self, node: Node, left: list[int], right: list[int]) -> list[int]:
        self.root.products += len(left) * len(right)
        if self.root.products > _MAX_PRODUCTS:
            raise node.fault(_TOO_MANY)
        found: dict[int, None] = {}
        for first in left:
            found.update(dict.fromkeys(first | second for second in right))
            if len(found) > MAX_TERMS:
                raise node.fault(_TOO_MANY)
        return list(found)

    def random(self, node: Node, bar: Node, adding: bool) -> None:
        structure = node.value if node.kind == "call" else "diag" if bar.kind == "||" else "us"
        if structure not in ("us", "diag", "ar1") or (node.kind == "call" and bar.kind == "||"):
            raise node.fault("This covariance structure is not available. Use (x | g), (x || g) or ar1(t + 0 | g).")
        effects = _Expander(top=False, parent=self).terms(bar.args[0])
        if not effects.intercept and not effects.products:
            raise node.fault("This random term has no effects. Write (1 | g) for a random intercept.")
        if structure == "ar1" and (effects.intercept or effects.products != ((0,),)):
            raise node.fault("An AR(1) term has one time column and no intercept: ar1(time + 0 | group).")
        labels = frozenset(effects.labels)
        for grouping in _groupings(bar.args[1]):
            group = ":".join(part.text for part in grouping)
            text = f"({bar.args[0].text} {'||' if structure == 'diag' else '|'} {group})"
            key = (structure, effects.intercept, labels, frozenset(part.text for part in grouping))
            if adding:
                name = grouping[0].value if len(grouping) == 1 and grouping[0].kind == "name" else group
                self.bars.setdefault(
                    key, Bar(structure, effects, grouping, name, "ar1" * (structure == "ar1") + text, node)
                )
            else:
                self.bars.pop(key, None)
        if len(self.bars) > _MAX_GROUPINGS:
            raise node.fault(_TOO_MANY_GROUPINGS)


_MAX_GROUPINGS = 100
_TOO_MANY = f"The formula expands to more than {MAX_TERMS:,} terms. Use fewer interactions."
_TOO_MANY_GROUPINGS = f"The formula expands to more than {_MAX_GROUPINGS} random terms. Use fewer."


def _bar_in(node: Node) -> Node | None:
    wrapped = node.kind == "(" or node.calls("ar1", "diag", "us", *_OTHER_STRUCTURES)
    return node.args[0] if wrapped and len(node.args) == 1 and node.args[0].kind in ("|", "||") else None


def _groupings(node: Node) -> list[tuple[Node, ...]]:
    """What stands right of the bar, as lme4 expands it: a/b is b:a and a."""
    if node.kind in ("name", "call", "dot"):
        return [(node,)]
    if node.kind not in ("(", ":", "/", "*", "sum") or "-" in node.tags:
        raise node.fault("After the bar comes a grouping column, or several joined by / or :, as in (1 | site/plot).")
    sides = [_groupings(arg) for arg in node.args]
    if node.kind == "/":
        outer = max(sides[0], key=len)
        found = [_joined(inner, outer) for inner in sides[1]] + sides[0]
    else:
        found = [] if node.kind == ":" else [grouping for side in sides for grouping in side]
        if node.kind in (":", "*"):
            found += [_joined(first, second) for first in sides[0] for second in sides[1]]
    if len(found) > _MAX_GROUPINGS:
        raise node.fault(_TOO_MANY_GROUPINGS)
    return found


def _joined(first: tuple[Node, ...], second: tuple[Node, ...]) -> tuple[Node, ...]:
    return tuple({node.text: node for node in first + second}.values())


def _limited(node: Node, terms: Iterable[int]) -> list[int]:
    distinct = list(dict.fromkeys(terms))
    if len(distinct) > MAX_TERMS:
        raise node.fault(_TOO_MANY)
    return distinct


def _union(terms: list[int]) -> int:
    union = 0
    for term in terms:
        union |= term
    return union


def _bits(term: int) -> list[int]:
    positions = []
    while term:
        positions.append((term & -term).bit_length() - 1)
        term &= term - 1
    return positions
