"""Evaluates an extent as a signature spells it. Unlike the library, it takes PyTorch's symbolic sizes too."""

import operator
import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

Values = Mapping[str, Any]
Formula = Callable[[Values], Any]

# From the loosest.
_LEVELS: list[dict[str, Callable[[Any, Any], Any]]] = [
    {"||": operator.or_},
    {"&&": operator.and_},
    {"==": operator.eq, "!=": operator.ne},
    {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": operator.floordiv, "%": operator.mod},
]
_FUNCTIONS: dict[str, Callable[[Any, Any], Any]] = {
    "min": min,
    "max": max,
    "exact_div": operator.floordiv,
    "ceil_div": lambda a, b: (a + b - 1) // b,
}


class _Parser:
    """Raises a LookupError at what it does not know."""

    def __init__(self, text: str) -> None:
        self.tokens = [*re.findall(r"\w+|[<>=!]=|&&|\|\||\S", text), ""][::-1]

    def accept(self, token: str) -> bool:
        return self.tokens[-1] == token and self.tokens.pop() is not None

    def before(self, token: str) -> Formula:
        condition = self.binary(0)
        if self.accept("?"):
            first, second = self.before(":"), self.before(token)
            return lambda values: first(values) if condition(values) else second(values)
        if not self.accept(token):
            raise LookupError(self.tokens[-1])
        return condition

    def binary(self, level: int) -> Formula:
        if level == len(_LEVELS):
            return self.operand()
        left = self.binary(level + 1)
        while self.tokens[-1] in _LEVELS[level]:
            left = _applied(_LEVELS[level][self.tokens.pop()], left, self.binary(level + 1))
        return left

    def operand(self) -> Formula:
        if self.accept("("):
            return self.before(")")
        word = self.tokens.pop()
        if self.accept("("):
            return _applied(_FUNCTIONS[word], self.before(","), self.before(")"))
        if re.fullmatch(r"0|[1-9]\d*", word):
            return lambda values: int(word)
        return operator.itemgetter(word)


def _applied(function: Callable[[Any, Any], Any], left: Formula, right: Formula) -> Formula:
    return lambda values: function(left(values), right(values))


@cache
def _parsed(text: str) -> Formula:
    return _Parser(text).before("")


def evaluate(text: str, values: Values) -> Any:
    """None if it reads more than those values and plain arithmetic, as a constant of the source does."""
    try:
        return _parsed(text)(values)
    except (LookupError, ZeroDivisionError):
        return None
