"""Text as the index holds it, and a person's words as a query.

The index splits text at all but letters and digits, so a path or a snake_case name is found as a phrase. Scripts
without spaces are split into characters here, and are found as phrases too.
"""

import re
import unicodedata

from cockpit_server.protocol.text import plain

_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]"
)
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_CAMEL_CASE = re.compile(r"(?<![A-Za-z0-9])(?=[A-Za-z0-9]{1,60}?[A-Z][a-z]|[A-Za-z0-9]{0,60}?[a-z][A-Z])[A-Za-z0-9]+")
_TOKEN = re.compile(r"[^\W_]+")
_TERM = re.compile(r'"([^"]+)"|(\S+)')
_SHORTEST_PREFIX = 3  # a shorter one begins too many words to be quick, or of use
_LEAD, _WIDTH = 30, 160


def indexed(text: str) -> str:
    """The parts of each camelCase name follow the text, so that both `GitHub` and `hub` find it."""
    text = _spaced(plain(text))
    return " ".join([text, *(_HUMP.sub(" ", name) for name in dict.fromkeys(_CAMEL_CASE.findall(text)))]).casefold()


def query(text: str) -> str:
    """Each term as a quoted string, so that nothing in it is query syntax. Empty if it has no letter or digit."""
    alternatives = []
    for phrase, word in _TERM.findall(plain(text)):
        term = _spaced(phrase or word)
        if tokens := _TOKEN.findall(term):
            is_prefix = not phrase and len(tokens[-1]) >= _SHORTEST_PREFIX
            forms = dict.fromkeys(form.casefold().replace('"', " ") for form in (term, _HUMP.sub(" ", term)))
            alternatives.append(" OR ".join(f'"{form}"{"*" * is_prefix}' for form in forms))
    return " AND ".join(f"({either})" for either in alternatives)


def excerpt(text: str, sought: str) -> tuple[str, list[tuple[int, int]]]:
    """One line around the first match, and where the matches are in it."""
    text = " ".join(plain(text).split())
    terms = [_TOKEN.findall(_HUMP.sub(" ", phrase or word)) for phrase, word in _TERM.findall(plain(sought))]
    body = "|".join(r"[\W_]{0,20}".join(map(re.escape, tokens)) for tokens in terms if tokens) or "(?!)"
    pattern = re.compile(f"(?:(?<![A-Za-z0-9])|(?=[^a-z0-9]))(?i:{body})")
    found = pattern.search(text) or pattern.search(_without_accents(text))
    start = max(0, found.start() - _LEAD) if found else 0
    if found and start and (space := text.find(" ", start, found.start())) >= 0:
        start = space + 1
    line = "…" * (start > 0) + text[start : start + _WIDTH] + "…" * (start + _WIDTH < len(text))
    marks = [mark.span() for mark in pattern.finditer(line)]
    return line, marks or [mark.span() for mark in pattern.finditer(_without_accents(line))]


def _spaced(text: str) -> str:
    return text if text.isascii() else _UNSPACED.sub(r" \g<0> ", unicodedata.normalize("NFKC", text))


def _without_accents(text: str) -> str:
    """Of the same length."""
    return text.translate({ord(letter): unicodedata.normalize("NFD", letter)[0] for letter in set(text)})
