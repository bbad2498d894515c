"""A short name for a task that was given none, made from its prompt without asking a model."""

import re
from collections.abc import Container, Iterator
from itertools import count

from cockpit_server.protocol.text import one_line

_WIDTH = 36
_READ_CHARACTERS = 1_000
_MARKUP = re.compile(r"`|\*\*|\[Image \d+(?:: [^\]\n]*)?\]")  # the last is how the app names an attached image
_OPENING = re.compile(
    r"(?:[#>*\-\s]+|(?:hi|hey|hello|ok|okay)[,!.]\s+|please,?\s+|(?:can|could|would|will) you\s+|let'?s\s+"
    r"|i(?:'d| would)? (?:like|want|need) (?:you )?to\s+|(?:your (?:task|job) is to|help me(?: to)?)\s+)*",
    re.IGNORECASE,
)
_END_OF_SENTENCE = re.compile(r"(?<!e\.g)(?<!i\.e)[.?!:](?:\s|$)|[。？！\n]")
_ENOUGH_WORDS = 3  # a shorter sentence, such as "Bug:" or "Quick question.", says too little
_CLAUSE = re.compile(rf"(.{{{_WIDTH // 2},{_WIDTH}}}), ")  # one that is long enough to stand alone
_TELLING_LETTERS = 4  # a shorter last word, such as "it", tells no two titles apart
_FOLDERS = re.compile(r"^\S*/(?=[^/])")


def of_prompt(prompt: str, taken: Container[str] = ()) -> str:
    """The start of the first sentence. If that is taken, its end or a number tells the two apart."""
    words = _first_sentence(prompt)
    return _free(_titles(words), taken) if words else of_command(prompt, taken)


def of_command(command: str, taken: Container[str] = ()) -> str:
    """Every character of a command counts, so it is only cut."""
    return _free(_numbered(one_line(command, _WIDTH)), taken)


def is_made_from(name: str, text: str) -> bool:
    """False for a name that somebody chose."""
    return "…" in name or any(
        re.fullmatch(rf"{re.escape(made(text))}( \d+)?", name) for made in (of_prompt, of_command)
    )


def whole_sentence(prompt: str) -> str:
    """The first sentence, with none of its words left out. Only a blank line or a list ends it without a stop."""
    unwrapped = re.sub(r"\r?\n(?=[^\W\dA-Z])", " ", prompt.lstrip()[:_READ_CHARACTERS])
    return " ".join(_first_sentence(unwrapped))


def _first_sentence(prompt: str) -> list[str]:
    text = _MARKUP.sub("", prompt.lstrip()[:_READ_CHARACTERS])
    opening = _OPENING.match(text)
    assert opening
    words: list[str] = []
    for sentence in _END_OF_SENTENCE.split(text[opening.end() :]):
        words += one_line(sentence, _READ_CHARACTERS).split()
        if len(words) >= _ENOUGH_WORDS:
            break
    if words and re.search(r"\w", opening[0]) and words[0].isalpha() and words[0].islower():
        words[0] = words[0].capitalize()
    return words


def _titles(words: list[str]) -> Iterator[str]:
    clause = None
    if len(" ".join(words)) > _WIDTH:
        clause = _CLAUSE.match(" ".join(words))
        words = words[:1] + [_FOLDERS.sub("", word) for word in words[1:] if word.lower() != "the"]
    title = clause[1] if clause else _start(words, _WIDTH)
    yield title
    last = words[-1]
    is_telling = len(last) >= _TELLING_LETTERS or not last.isalpha()
    if len(" ".join(words)) > _WIDTH and is_telling and len(last) < _WIDTH // 2:
        title = f"{_start(words, _WIDTH - len(last) - 1)} {last}"
    yield from _numbered(title)


def _start(words: list[str], width: int) -> str:
    """Whole words, unless that leaves too little, as in a language without spaces."""
    line = " ".join(words)
    whole = line[:width].rpartition(" ")[0].rstrip(",;")
    return f"{whole}…" if len(line) > width and len(whole) >= width // 2 else one_line(line, width)


def _numbered(title: str) -> Iterator[str]:
    yield title
    yield from (f"{title} {number}" for number in count(2))


def _free(titles: Iterator[str], taken: Container[str]) -> str:
    return next(title for title in titles if title not in taken)
