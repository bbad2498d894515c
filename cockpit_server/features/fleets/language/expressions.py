"""The conditions of `when` and `enabled`. They are parsed here, and can only read and compare values."""

import operator
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from cockpit_server.features.fleets.language.document import as_text

Reference = tuple[str, ...]  # such as ("needs", "review", "report")
Lookup = Callable[[Reference], Any]
_Term = Callable[[Lookup], Any]

REFERENCE = r"[A-Za-z_][A-Za-z0-9_-]*(?:\.[\w-]+)*"
MAX_TOKENS = 200
_TOKEN = re.compile(rf"""\{{\{{\s*({REFERENCE})\s*\}}\}}|({REFERENCE}|-?[0-9.]+|"[^"]*"|'[^']*'|[=!<>]=|&&|\|\||\S)""")
_NUMBER = re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?")
_SYNONYMS = {"&&": "and", "||": "or", "!": "not"}
_CONSTANTS = {"true": True, "false": False, "null": None}
_ORDER_OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Condition:
    """Raises ValueError for text that is none."""

    def __init__(self, text: str) -> None:
        self.references: list[Reference] = []
        tokens = [found[1] or _SYNONYMS.get(found[2], found[2]) for found in _TOKEN.finditer(text)]
        if len(tokens) > MAX_TOKENS:
            raise ValueError(f"A condition has at most {MAX_TOKENS} parts.")
        self._tokens = tokens[::-1]
        self._term = self._parse_or()
        if self._tokens:
            raise ValueError(f"`{self._tokens[-1]}` is not expected in this condition.")

    def evaluate(self, lookup: Lookup) -> bool:
        return is_true(self._term(lookup))

    def _take(self, *wanted: str) -> str | None:
        return self._tokens.pop() if self._tokens and self._tokens[-1] in wanted else None

    def _parse_or(self) -> _Term:
        terms = [self._parse_and()]
        while self._take("or"):
            terms.append(self._parse_and())
        return lambda lookup: any(is_true(term(lookup)) for term in terms)

    def _parse_and(self) -> _Term:
        terms = [self._parse_comparison()]
        while self._take("and"):
            terms.append(self._parse_comparison())
        return lambda lookup: all(is_true(term(lookup)) for term in terms)

    def _parse_comparison(self) -> _Term:
        if self._take("not"):
            negated = self._parse_comparison()
            return lambda lookup: not is_true(negated(lookup))
        left = self._parse_value()
        if symbol := self._take("==", "!=", "in", *_ORDER_OPERATORS):
            right = self._parse_value()
            return lambda lookup: _compare(left(lookup), symbol, right(lookup))
        return left

    def _parse_value(self) -> _Term:
        if not self._tokens:
            raise ValueError("The condition ends too soon.")
        token = self._tokens.pop()
        if token == "(":
            inner = self._parse_or()
            if not self._take(")"):
                raise ValueError("A `(` in the condition is not closed.")
            return inner
        if token in _CONSTANTS or _NUMBER.fullmatch(token):
            return lambda _: _CONSTANTS.get(token, token)
        if len(token) > 1 and token[0] in "'\"":
            return lambda _: token[1:-1]
        if not re.fullmatch(REFERENCE, token):
            raise ValueError(f"`{token}` is not expected in this condition.")
        self.references.append(reference := tuple(token.split(".")))
        return lambda lookup: lookup(reference)


def is_true(value: object) -> bool:
    """Arguments are text, and `--arg deploy=false` must not be true."""
    return value.strip().lower() not in ("", "false", "no", "off", "0") if isinstance(value, str) else bool(value)


def _compare(left: object, symbol: str, right: object) -> bool:
    if symbol == "in":
        if isinstance(right, list | dict):
            return any(_comparable(left) == _comparable(item) for item in right)
        return as_text(left) in as_text(right)
    left, right = _comparable(left), _comparable(right)
    if symbol in _ORDER_OPERATORS:
        with suppress(TypeError):
            return bool(_ORDER_OPERATORS[symbol](left, right))
        return False
    return (left == right) == (symbol == "==")


def _comparable(value: object) -> str | float:
    text = as_text(value).strip()
    return float(text) if _NUMBER.fullmatch(text) else text
