"""Reads text into a tree by R's grammar. Nothing is ever run as Python."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from dispersio.errors import DispersioError

MAX_LENGTH = 100_000
MAX_DEPTH = 50

_NAME = r"(?:[^\W\d]|\.(?![0-9]))[\w.]*"
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?L?)"
    rf"|(?P<name>(?:(?:splines|stats|base)::)?{_NAME})"
    r"""|(?P<quoted>`(?:[^`\\]|\\.)+`)|(?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
    r"|(?P<symbol>%in%|%/%|%%|\*\*|\|\||[<>=!]=|[-+*/^:~|&!<>=(),])|(?P<space>\s+)|(?P<other>.)",
    re.DOTALL,
)
_BINDING = {"~": 1, "|": 2, "||": 2, "&": 3, "+": 6, "-": 6, "*": 7, "/": 7, ":": 9, "^": 11}
_BINDING |= dict.fromkeys(["<", ">", "<=", ">=", "==", "!="], 5) | dict.fromkeys(["%in%", "%%", "%/%"], 8)
_UNSPACED = {"/", "^", ":", "%%", "%/%"}
_RESERVED = {"TRUE", "FALSE", "NULL", "NA", "Inf", "NaN", "if", "else", "for", "in", "while", "function", "."}
_RESERVED |= {"repeat", "next", "break"}


@dataclass(frozen=True, slots=True, eq=False)
class Node:
    # "name", "number", "string", "logical", "dot", "call", "(", "sum", or an operator, unary or binary
    kind: str
    text: str  # as R would print it
    source: str  # the whole formula, of which this is source[start:end]
    start: int
    end: int
    value: str = ""  # a column's or function's name, a string's content, a number's digits
    args: tuple[Node, ...] = ()
    tags: tuple[str, ...] = ()  # for each argument: its name in a call, its sign in a sum
    depth: int = 0

    def walk(self) -> Iterator[Node]:
        yield self
        for arg in self.args:
            yield from arg.walk()

    def fault(self, message: str) -> DispersioError:
        return underlined(message, self.source, self.start, self.end)

    def calls(self, *names: str) -> bool:
        return self.kind == "call" and self.value in names


def underlined(message: str, source: str, start: int, end: int) -> DispersioError:
    """An error that shows the formula with source[start:end] marked."""
    end = min(end, start + 60)
    before = source[:start] if start <= 60 else "..." + source[start - 40 : start]
    after = source[end:] if len(source) - end <= 40 else source[end : end + 30] + "..."
    line = "".join(c if c.isprintable() else " " for c in before + source[start:end] + after)
    return DispersioError(f"{message}\n    {line}\n    {' ' * len(before)}{'^' * max(end - start, 1)}")


def quote(name: str) -> str:
    """A column's name as a formula must spell it: in backticks, unless it is a plain R name."""
    if re.fullmatch(_NAME, name) and name[0] != "_" and name not in _RESERVED:
        return name
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"


def number_text(value: float) -> str:
    """A number as R prints it: 15 digits, in scientific notation where that is shorter."""
    mantissa, exponent = f"{value:.14e}".split("e")
    mantissa = mantissa.rstrip("0").rstrip(".")
    fixed = f"{value:.{max(len(mantissa.replace('.', '')) - 1 - int(exponent), 0)}f}"
    return min(fixed, f"{mantissa}e{exponent}", key=len)


def read(text: str) -> Node:
    """The tree of a whole formula."""
    if len(text) > MAX_LENGTH:
        raise DispersioError(f"The formula has {len(text):,} characters; the limit is {MAX_LENGTH:,}. Shorten it.")
    parser = _Parser(unicodedata.normalize("NFC", text))
    tree = parser.expression(0, 0)
    parser.expect("")
    return tree


class _Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


class _Parser:
    """Precedence climbing. A chain of + and - is one node, so that a long formula is not a deep one."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.tokens = []
        for match in _TOKEN.finditer(source):
            token = _Token(match.lastgroup or "", "^" if match[0] == "**" else match[0], *match.span())
            if token.kind == "other":
                raise self.fault(token, _stray_character(token.text))
            if token.kind != "space":
                self.tokens.append(token)
        self.tokens.append(_Token("end", "", len(source), len(source)))
        self.tokens.reverse()

    def fault(self, token: _Token, message: str) -> DispersioError:
        return underlined(message, self.source, token.start, token.end)

    def expect(self, text: str, opening: _Token | None = None) -> _Token:
        token = self.tokens[-1]
        if token.text == text:
            return self.tokens.pop()
        if token.kind == "end" and opening:
            raise self.fault(opening, "This bracket is never closed.")
        if token.text == ")":
            raise self.fault(token, "This bracket closes nothing.")
        if token.text == "=":
            raise self.fault(token, "Write ~ between the response and the predictors, and == to compare.")
        raise self.fault(
            token,
            "An operator such as + is missing before this. A column name with spaces or symbols, or that starts "
            "with a digit, goes in backticks: `seed count`.",
        )

    def branch(
        self, kind: str, text: str, start: int, end: int, args: list[Node], tags: list[str], value: str = ""
    ) -> Node:
        depth = 1 + max((arg.depth for arg in args), default=0)
        node = Node(kind, text, self.source, start, end, value, tuple(args), tuple(tags), depth)
        if depth > MAX_DEPTH:
            raise node.fault(_TOO_DEEP)
        return node

    def expression(self, binding: int, depth: int) -> Node:
        if depth > MAX_DEPTH:
            raise self.fault(self.tokens[-1], _TOO_DEEP)
        left = self.operand(depth)
        while (strength := _BINDING.get(operator := self.tokens[-1].text, 0)) > binding:
            args, tags = [left], ["+"]
            if operator in "+-":
                while self.tokens[-1].text in ("+", "-"):
                    tags.append(self.tokens.pop().text)
                    args.append(self.expression(strength, depth + 1))
                text = " ".join(f"{sign} {arg.text}" for sign, arg in zip(tags, args, strict=True))[2:]
                operator = "sum"
            else:
                self.tokens.pop()
                args.append(self.expression(strength - (operator == "^"), depth + 1))
                text = (operator if operator in _UNSPACED else f" {operator} ").join(arg.text for arg in args)
            left = self.branch(operator, text, left.start, args[-1].end, args, tags)
        return left

    def operand(self, depth: int) -> Node:
        token = self.tokens.pop()
        kind, text, start, end = token
        if text in ("+", "-", "!", "~"):
            arg = self.expression({"!": 4, "~": 1}.get(text, 10), depth + 1)
            return self.branch(text, text + arg.text, start, arg.end, [arg], [])
        if text == "(":
            arg = self.expression(0, depth + 1)
            return self.branch("(", f"({arg.text})", start, self.expect(")", token).end, [arg], [])
        if kind == "number":
            digits = text.removesuffix("L")
            if float(digits) == float("inf"):
                raise self.fault(token, "This number is too large.")
            return Node(kind, number_text(float(digits)), self.source, start, end, digits)
        if kind in ("string", "quoted"):
            content = re.sub(r"\\([\\`'\"])", r"\1", text[1:-1])
            if kind == "quoted":
                return Node("name", quote(content), self.source, start, end, content)
            printed = '"' + content.replace("\\", "\\\\").replace('"', '\\"') + '"'
            return Node(kind, printed, self.source, start, end, content)
        if kind != "name":
            raise self.fault(token, "A column name, a number or a bracket is missing here.")
        if self.tokens[-1].text == "(":
            return self.call(token, depth)
        kind = "dot" if text == "." else "logical" if text in ("TRUE", "FALSE") else "name"
        return Node(kind, quote(text) if kind == "name" else text, self.source, start, end, text)

    def call(self, function: _Token, depth: int) -> Node:
        opening = self.tokens.pop()
        args: list[Node] = []
        tags = []
        while self.tokens[-1].text != ")" and self.tokens[-1].kind != "end":
            if args:
                self.expect(",", opening)
            tags.append("")
            if self.tokens[-1].kind == "name" and self.tokens[-2].text == "=":
                tags[-1] = self.tokens.pop().text
                self.tokens.pop()
            args.append(self.expression(0, depth + 1))
        end = self.expect(")", opening).end
        inside = ", ".join(f"{tag} = {arg.text}" if tag else arg.text for tag, arg in zip(tags, args, strict=True))
        name = function.text.rpartition("::")[2]
        return self.branch("call", f"{function.text}({inside})", function.start, end, args, tags, name)


_TOO_DEEP = f"The formula is nested more than {MAX_DEPTH} deep. Compute part of it as a column of the table."


def _stray_character(character: str) -> str:
    if character in "`'\"":
        return "This quotation mark is never closed, or encloses nothing."
    if unicodedata.category(character) == "Cs":  # how Python keeps a byte of an argument that it could not decode
        return "This letter is outside the terminal's character set. Use a UTF-8 locale, or set PYTHONUTF8=1."
    if character == "$":
        return "Name the column alone, without the table and $."
    if character in "−–—∼˜“”‘’":
        return f"{character!r} comes from a word processor. Type the plain -, ~ or quotation mark."
    return f"A formula cannot hold {character!r}. If it is part of a column's name, put the name in backticks."
