"""The two small languages in a Fleet file: conditions and templates."""

import operator
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from cockpit_server.features.fleets.language.document import as_text
from cockpit_server.protocol import limits
from cockpit_server.protocol.errors import CockpitError, Code

# Conditions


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
    """The condition of `when`, `enabled` or `until`, which can only read and compare values.

    Raises ValueError for text that is not a valid condition.
    """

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


# Templates


# Other braces, such as JSX's or those of a Go template, are ordinary text.
_PLACEHOLDER = re.compile(rf"(\\?)\{{\{{\s*({REFERENCE})\s*\}}\}}")
_SHELL_TOKEN = re.compile(r"""\\.|\$?\(\(|\$\(|[()'"`\n]|(?<![^\s;&|(])#""", re.DOTALL)
_CLOSERS = {"'": "'", '"': '"', "`": "`", "#": "\n", "(": ")", "$(": ")", "((": ")", "$((": ")"}
_EXPANSIONS = {'"': "${{{}}}", "'": "'\"${{{}}}\"'"}


class Template:
    """Text with `{{references}}`. An inserted value is never read as a template or as shell syntax."""

    def __init__(self, text: str) -> None:
        self.references: list[Reference] = []
        self._find_strings = [""]  # one before each reference, and one after the last
        parts = _PLACEHOLDER.split(text)
        for before, escape, name in zip(parts[::3], parts[1::3], parts[2::3], strict=False):
            self._find_strings[-1] += before + ("{{" + name + "}}" if escape else "")
            if not escape:
                self.references.append(tuple(name.split(".")))
                self._find_strings.append("")
        self._find_strings[-1] += parts[-1]

    def value(self, lookup: Lookup) -> object:
        """A template that is one reference alone keeps that value's type."""
        is_alone = len(self.references) == 1 and not "".join(self._find_strings).strip()
        return lookup(self.references[0]) if is_alone else self.render(lookup)

    def render(self, lookup: Lookup) -> str:
        text = self._find_strings[0]
        for reference, after in zip(self.references, self._find_strings[1:], strict=True):
            text += as_text(lookup(reference)) + after
            if len(text) > limits.PROMPT_BYTES:
                raise CockpitError(Code.INPUT_TOO_LARGE, "With its values put in, the text is over the limit of 1 MiB.")
        return text

    def as_script(self) -> tuple[str, dict[str, Reference]]:
        """A shell script in which each reference is a variable, quoted so that it is one word wherever it appears."""
        script, variables, opened = "", dict[str, Reference](), list[str]()
        for before, reference in zip(self._find_strings, self.references, strict=False):
            _track_quotes(script + before, len(script), opened)
            if any(token.endswith("((") for token in opened):
                raise ValueError("A template cannot stand in arithmetic, where some shells run what it holds.")
            name = f"FLEET_VALUE_{len(variables) + 1}"
            variables[name] = reference
            script += before + _EXPANSIONS.get(opened[-1] if opened else "", '"${{{}}}"').format(name)
        return script + self._find_strings[-1], variables


def _track_quotes(text: str, position: int, opened: list[str]) -> None:
    while found := _SHELL_TOKEN.search(text, position):
        token, inside = found[0], opened[-1] if opened else ""
        position = found.start() + 1 if inside in ("'", "#") else found.end()  # there, a backslash escapes nothing
        if token == _CLOSERS.get(inside):
            opened.pop()
        elif token in _CLOSERS and inside not in ("'", "#") and (inside != '"' or token[0] in "$`"):
            opened += [token] * (2 if token.endswith("((") else 1)
