"""Full-text search in all conversations, Asks and rooms, with SQLite's FTS5.

SQL triggers only record each finished document. Its words are indexed a little later, or when somebody searches, so
that no agent's commit waits for the index.

The index splits text at everything but letters and digits, so a path or a snake_case name is found as a phrase. Text
in a script without spaces is split into characters first, and is found as a phrase too.
"""

import asyncio
import json
import re
import unicodedata
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime
from itertools import accumulate
from typing import Any, NamedTuple, Self

from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.core.timers import Timers
from cockpit_server.protocol.asks import Ask
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.tracking import Hit, HitKind, Hits, Search
from cockpit_server.protocol.talk import TalkMessage
from cockpit_server.protocol.text import plain
from cockpit_server.protocol.transcript import Entry
from cockpit_server.tasks.builder import ServerBuilder
from cockpit_server.tasks.interface import Tasks

_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]"
)
_CAMEL_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_CAMEL_CASE = re.compile(r"(?<![A-Za-z0-9])(?=[A-Za-z0-9]{1,60}?[A-Z][a-z]|[A-Za-z0-9]{0,60}?[a-z][A-Z])[A-Za-z0-9]+")
_TOKEN = re.compile(r"[^\W_]+")
_TERM = re.compile(r'"([^"]+)"|(\S+)')
_SHORTEST_PREFIX = 3  # a shorter prefix matches too many words to be quick or useful
_LEAD, _WIDTH = 30, 160


def indexed_words(text: str) -> str:
    """The parts of each camelCase name follow the text, so that both `GitHub` and `hub` find it."""
    text = _spaced(plain(text))
    return " ".join(
        [text, *(_CAMEL_BOUNDARY.sub(" ", name) for name in dict.fromkeys(_CAMEL_CASE.findall(text)))]
    ).casefold()


def fts_query(text: str) -> str:
    """Each term as a quoted string, so that nothing in it is query syntax. Empty if it has no letter or digit."""
    alternatives = []
    for phrase, word in _TERM.findall(plain(text)):
        term = _spaced(phrase or word)
        if tokens := _TOKEN.findall(term):
            is_prefix = not phrase and len(tokens[-1]) >= _SHORTEST_PREFIX
            forms = dict.fromkeys(form.casefold().replace('"', " ") for form in (term, _CAMEL_BOUNDARY.sub(" ", term)))
            alternatives.append(" OR ".join(f'"{form}"{"*" * is_prefix}' for form in forms))
    return " AND ".join(f"({either})" for either in alternatives)


def excerpt_of(text: str, search_text: str) -> tuple[str, list[tuple[int, int]]]:
    """One line around the first match, and where the matches are in it."""
    text = " ".join(plain(text).split())
    terms = [
        _TOKEN.findall(_CAMEL_BOUNDARY.sub(" ", phrase or word)) for phrase, word in _TERM.findall(plain(search_text))
    ]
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
    """Remove accents and keep the length, so that positions still apply to the original."""
    return text.translate({ord(letter): unicodedata.normalize("NFD", letter)[0] for letter in set(text)})


# SQL for the kind and the body of the row `d` of `search_documents`. `_document` takes these two.
_KIND = "CASE WHEN d.ask_id IS NOT NULL THEN 'ask' WHEN d.room_id IS NOT NULL THEN 'room' ELSE 'conversation' END"
_BODY = """coalesce(
    (SELECT body FROM entries WHERE task_id = d.task_id AND position = d.position),
    (SELECT body FROM asks WHERE id = d.ask_id),
    (SELECT body FROM room_messages WHERE room_id = d.room_id AND seq = d.seq))"""


class Document(NamedTuple):
    author: str
    text: str
    created_at: datetime


def _document(kind: HitKind, body: str) -> Document:
    if kind == "room":
        message = TalkMessage.model_validate_json(body)
        return Document(message.author, message.text, message.created_at)
    if kind == "ask":  # its answer is in the conversation
        ask = Ask.model_validate_json(body)
        parts = [ask.summary, *(question.summary for question in ask.questions or ())]
        for question in ask.asked:
            parts += [*question.choices, *question.choice_descriptions.values()]
        return Document("ask", "\n".join(parts), ask.created_at)
    entry = Entry.model_validate_json(body)
    parts = [entry.text]
    if tool := entry.tool:
        parts += [tool.name, tool.subject, tool.input, tool.output]
        parts += [text for change in tool.changes for text in (change.path, change.diff)]
    return Document(entry.role, "\n".join(parts), entry.created_at)


INDEX_DELAY_SECONDS = 5
_BATCH_DOCUMENTS = 500
_BATCH_CHARACTERS = 500_000
# What was cleared from a conversation is still stored, below its task's `transcriptStart`.
_FIND = f"""
    SELECT d.id, {_KIND} AS kind, {_BODY}, d.task_id, d.position, d.ask_id, d.room_id, d.seq,
        coalesce(
            (SELECT json_extract(body, '$.name') FROM tasks WHERE id = d.task_id),
            (SELECT json_extract(body, '$.topic') FROM rooms WHERE id = d.room_id))
    FROM search_words(?) AS found CROSS JOIN search_documents AS d ON d.id = found.rowid
    WHERE found.rowid < ? AND kind = coalesce(?, kind) AND d.task_id IS coalesce(?, d.task_id) AND (
        d.position IS NULL
        OR d.position >= (SELECT json_extract(body, '$.transcriptStart') FROM tasks WHERE id = d.task_id))
    ORDER BY found.rowid DESC LIMIT ?"""


class Index:
    def __init__(self, tasks: Tasks) -> None:
        self.tasks = tasks
        self._store = tasks.store
        self._lock = asyncio.Lock()
        self._timers = Timers(tasks.now)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Self]:
        self._schedule_indexing()  # a store from an older version has all of its past to index
        try:
            with self.tasks.on.changed.added(lambda _: self._schedule_indexing()):
                yield self
        finally:
            await self._timers.close()

    async def find(self, query: str, search: Search) -> Hits:
        await self._catch_up()
        before = 2**62 if search.before is None else search.before
        terms = (query, before, search.kind, search.task_id, search.limit + 1)
        hits = await self._store.read_parsed(lambda *row: _hit(row, search.text), _FIND, *terms, in_thread=True)
        return Hits(hits=hits[: search.limit], has_more=len(hits) > search.limit)

    def _schedule_indexing(self) -> None:
        if "index" not in self._timers:
            self._timers.after("index", INDEX_DELAY_SECONDS, self._catch_up)

    async def _catch_up(self) -> None:
        async with self._lock:
            while await self._index_some():
                pass

    async def _index_some(self) -> bool:
        """Index one batch of documents, and return whether more may be left."""
        pending = await self._store.read(
            f"SELECT d.id, length({_BODY}) FROM search_documents AS d"
            " WHERE d.id > coalesce((SELECT rowid FROM search_words ORDER BY rowid DESC LIMIT 1), 0)"
            " ORDER BY d.id LIMIT ?",
            _BATCH_DOCUMENTS,
        )
        if not pending:
            return False
        totals = accumulate(length for _, length in pending)
        count = max(1, sum(total <= _BATCH_CHARACTERS for total in totals))
        words = await self._store.read_parsed(
            lambda row_id, kind, body: (row_id, indexed_words(_document(kind, body).text)),
            f"SELECT d.id, {_KIND}, {_BODY} FROM search_documents AS d WHERE d.id BETWEEN ? AND ? ORDER BY d.id",
            *(pending[0][0], pending[count - 1][0]),
            in_thread=True,
        )
        # In one statement, since FTS5 writes a segment for each. A document may have been removed meanwhile.
        self._store.write(
            "INSERT INTO search_words (rowid, words)"
            " SELECT d.id, value FROM json_each(?) CROSS JOIN search_documents AS d ON d.id = CAST(key AS INTEGER)",
            json.dumps(dict(words), ensure_ascii=False),
        )
        return count < len(pending) or count == _BATCH_DOCUMENTS


def _hit(row: Any, search_text: str) -> Hit:
    hit_id, kind, body, task_id, position, ask_id, room_id, seq, title = row
    document = _document(kind, body)
    excerpt, marks = excerpt_of(document.text, search_text)
    return Hit(
        id=hit_id,
        kind=kind,
        title=title,
        author=document.author,
        excerpt=excerpt,
        marks=marks,
        created_at=document.created_at,
        task_id=task_id,
        position=position,
        ask_id=ask_id,
        room_id=room_id,
        seq=seq,
    )


handlers = Handlers[Index]()


@handlers.operation
async def search(index: Index, search: Search, caller: Caller) -> Hits:
    if not (query := fts_query(search.text)):
        raise CockpitError(Code.TEXT_REQUIRED, "Search for something with a letter or a digit in it.")
    if search.task_id is not None:
        index.tasks.get(search.task_id)
    return await index.find(query, search)


async def wire_search(builder: ServerBuilder) -> None:
    index = Index(builder.tasks)
    builder.mount(index, handlers)
    builder.run(index.running())
