"""Keeps the index up with the store, and looks things up in it.

Triggers only note each finished document. Its words are indexed a little later, or when somebody searches, so no
agent's commit waits for that.
"""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import accumulate
from typing import Any, Self

from cockpit_server.features.search import documents, words
from cockpit_server.protocol.operations.tracking import Hit, Hits, Search
from cockpit_server.tasks.interface import Tasks

GATHER_SECONDS = 5
_BATCH_DOCUMENTS = 500
_BATCH_CHARACTERS = 500_000
# What was cleared from a conversation is still stored, below its task's `transcriptStart`.
_FIND = f"""
    SELECT d.id, {documents.KIND} AS kind, {documents.BODY}, d.task_id, d.position, d.ask_id, d.room_id, d.seq,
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
        self._has_news = asyncio.Event()
        tasks.on.changed.add(lambda _: self._has_news.set())

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Self]:
        self._has_news.set()  # an older store has all of its past to index
        keeping_up = asyncio.create_task(self._keep_up())
        try:
            yield self
        finally:
            keeping_up.cancel()
            await asyncio.wait([keeping_up])

    async def find(self, query: str, search: Search) -> Hits:
        await self._catch_up()
        before = 2**62 if search.before is None else search.before
        rows = await self._store.read(_FIND, query, before, search.kind, search.task_id, search.limit + 1)
        hits = await asyncio.to_thread(lambda: [_hit(row, search.text) for row in rows[: search.limit]])
        return Hits(hits=hits, has_more=len(rows) > search.limit)

    async def _keep_up(self) -> None:
        while await self._has_news.wait():
            await asyncio.sleep(GATHER_SECONDS)
            self._has_news.clear()
            await self._catch_up()

    async def _catch_up(self) -> None:
        async with self._lock:
            while await self._index_some():
                pass

    async def _index_some(self) -> bool:
        """Whether more may be left."""
        pending = await self._store.read(
            f"SELECT d.id, length({documents.BODY}) FROM search_documents AS d"
            " WHERE d.id > coalesce((SELECT rowid FROM search_words ORDER BY rowid DESC LIMIT 1), 0)"
            " ORDER BY d.id LIMIT ?",
            _BATCH_DOCUMENTS,
        )
        if not pending:
            return False
        totals = accumulate(length for _, length in pending)
        count = max(1, sum(total <= _BATCH_CHARACTERS for total in totals))
        rows = await self._store.read(
            f"SELECT d.id, {documents.KIND}, {documents.BODY} FROM search_documents AS d"
            " WHERE d.id BETWEEN ? AND ? ORDER BY d.id",
            *(pending[0][0], pending[count - 1][0]),
        )
        # In one statement, since FTS5 writes a segment for each. A document may have been removed meanwhile.
        self._store.write(
            "INSERT INTO search_words (rowid, words)"
            " SELECT d.id, value FROM json_each(?) CROSS JOIN search_documents AS d ON d.id = CAST(key AS INTEGER)",
            await asyncio.to_thread(_words_by_id, rows),
        )
        return count < len(pending) or count == _BATCH_DOCUMENTS


def _words_by_id(rows: list[Any]) -> str:
    indexed = {row_id: words.indexed(documents.read(kind, body).text) for row_id, kind, body in rows}
    return json.dumps(indexed, ensure_ascii=False)


def _hit(row: Any, sought: str) -> Hit:
    hit_id, kind, body, task_id, position, ask_id, room_id, seq, title = row
    document = documents.read(kind, body)
    excerpt, marks = words.excerpt(document.text, sought)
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
