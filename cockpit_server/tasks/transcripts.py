"""Each task's conversation: stored by position, read in pages, and sent live to those who watch."""

from collections.abc import AsyncGenerator, Iterable
from functools import partial
from typing import Any

from cockpit_server.core.store.events import Clock
from cockpit_server.core.store.feed import Feed
from cockpit_server.core.store.store import Store
from cockpit_server.protocol import limits
from cockpit_server.protocol.transcript import (
    Entry,
    EntryKind,
    EntrySaved,
    Speaker,
    TextAppended,
    ToolStatus,
    TranscriptPage,
    TranscriptUpdate,
)
from cockpit_server.tasks.record import RewindPoint, TaskRecord

_IS_ANSWER = "json_extract(body, '$.role') = 'assistant' AND json_extract(body, '$.kind') = 'message'"
_IS_CURRENT = "CASE WHEN json_valid(body) THEN json_extract(body, '$.rewoundAt') IS NULL END"
_MARK = "\n\n[… Cockpit cut the middle of this text, which was over 1 MiB …]\n\n"


def clip(text: str) -> str:
    data = text.encode()
    if len(data) <= limits.STORED_TEXT_BYTES:
        return text
    half = (limits.STORED_TEXT_BYTES - len(_MARK.encode())) // 2
    return data[:half].decode(errors="ignore") + _MARK + data[-half:].decode(errors="ignore")


def is_open(entry: Entry) -> bool:
    return entry.streaming or (entry.tool is not None and entry.tool.status in (ToolStatus.RUNNING, ToolStatus.WAITING))


def _as_it_is_now(entry: Entry) -> Entry:
    return entry.model_copy(update={"tool": entry.tool and entry.tool.model_copy()})


class Transcripts:
    def __init__(self, store: Store, now: Clock) -> None:
        self._store = store
        self._now = now
        self._feed = Feed[TranscriptUpdate]()
        self._open: dict[str, dict[int, Entry]] = {}
        self._answers: dict[str, Entry] = {}
        self._stored_lengths: dict[tuple[str, int], int] = {}  # of the streaming entries, by task and position

    async def load(self) -> None:
        for task_id, body in await self._store.read("SELECT task_id, body FROM entries WHERE is_open"):
            entry = Entry.model_validate_json(body)
            self._open.setdefault(task_id, {})[entry.position] = entry
        streamed = await self._store.read("SELECT task_id, position, text FROM streamed_text ORDER BY 1, 2, start")
        for task_id, position, text in streamed:
            if streaming := self._open.get(task_id, {}).get(position):
                streaming.text += text
                self._stored_lengths[task_id, position] = len(streaming.text)

    async def rejoin(self, record: TaskRecord, positions: Iterable[int]) -> dict[int, Entry]:
        """Go on with a turn that an earlier server was writing. Returns the entries at these positions."""
        entries = dict(self._open.get(record.id, {}))
        for position in set(positions) - entries.keys():
            entries |= {entry.position: entry for entry in await self._select(record, "position = ?", position)}
        if record.turn:
            latest = f"SELECT position FROM entries WHERE task_id = ? AND (turn_id IS NOT ? OR {_IS_ANSWER})"
            condition = f"position = ({latest} ORDER BY position DESC LIMIT 1) AND turn_id = ?"
            for entry in await self._select(record, condition, record.id, record.turn_id, record.turn_id):
                self._answers[record.id] = entries.setdefault(entry.position, entry)
        return entries

    def append(self, record: TaskRecord, role: Speaker, kind: EntryKind, text: str = "", **more: Any) -> Entry:
        entry = Entry(
            position=record.transcript_end,
            turn_id=record.turn_id,
            role=role,
            kind=kind,
            text=text,
            created_at=self._now(),
            **more,
        )
        record.transcript_end += 1
        if role == "assistant" and kind is EntryKind.MESSAGE and record.turn:
            self._answers[record.id] = entry
        self.save(record, entry)
        return entry

    def note(self, record: TaskRecord, text: str, kind: EntryKind = EntryKind.NOTICE) -> None:
        self.append(record, "system", kind, text)

    def adopt(self, record: TaskRecord, entries: list[Entry]) -> None:
        """Add what was said elsewhere, with its own times and turns."""
        for entry in entries:
            entry.position = record.transcript_end
            record.transcript_end += 1
            self.save(record, entry)

    def save(self, record: TaskRecord, entry: Entry) -> None:
        entry.text = clip(entry.text)
        if is_open(entry):
            self._open.setdefault(record.id, {})[entry.position] = entry
        else:
            self._open.get(record.id, {}).pop(entry.position, None)
        size = self._write(record, entry)
        self._feed.publish(EntrySaved(entry=_as_it_is_now(entry)), record.id, size)

    def save_progress(self, record: TaskRecord, entry: Entry) -> None:
        """For an entry that changes often: however many changes a commit holds, they cost one `save`."""
        self._store.before_commit((record.id, entry.position), lambda: self._save_if_open(record, entry))

    def stream(self, record: TaskRecord, entry: Entry, text: str) -> None:
        self._stored_lengths.setdefault((record.id, entry.position), len(entry.text))
        entry.text += text
        if len(entry.text) > 2 * limits.STORED_TEXT_BYTES:
            self.save(record, entry)
            return
        self._feed.publish(TextAppended(position=entry.position, text=text), record.id, len(text))
        self._store.before_commit((record.id, entry.position), partial(self._write_streamed, record.id, entry))

    def open_entries(self, record: TaskRecord) -> list[Entry]:
        return list(self._open.get(record.id, {}).values())

    def close_turn(self, record: TaskRecord) -> str:
        """Finish what the agent left open, and return the last thing that it said in this turn."""
        for entry in self.open_entries(record):
            entry.streaming = False
            if entry.tool:
                entry.tool.status = ToolStatus.INTERRUPTED
            self.save(record, entry)
        self._open.pop(record.id, None)
        answer = self._answers.pop(record.id, None)
        return answer.text if answer else ""

    def clear(self, record: TaskRecord) -> None:
        record.transcript_start = record.transcript_end
        self._reload_watchers(record)

    def rewind(self, record: TaskRecord, first: int, note: str) -> None:
        """Take the entries from `first` on out of the conversation. They stay stored, for search and for an undo."""
        self._store.write(
            "UPDATE entries SET body = json_set(body, '$.rewoundAt', ?)"
            f" WHERE task_id = ? AND position >= ? AND {_IS_CURRENT}",
            *(record.transcript_end, record.id, first),
        )
        self._reload_watchers(record)
        self.note(record, note)

    def undo_rewind(self, record: TaskRecord, position: int, note: str) -> None:
        self._store.write(
            "UPDATE entries SET body = json_remove(body, '$.rewoundAt')"
            " WHERE task_id = ? AND CASE WHEN json_valid(body) THEN json_extract(body, '$.rewoundAt') = ? END",
            *(record.id, position),
        )
        self._reload_watchers(record)
        self.note(record, note)

    def save_rewind_point(self, record: TaskRecord, turn_id: str, point: RewindPoint) -> None:
        sql = "INSERT OR IGNORE INTO rewind_points VALUES (?, ?, ?)"  # a message that is steered in marks no turn
        self._store.write(sql, record.id, turn_id, point.model_dump_json())

    async def rewind_point(self, record: TaskRecord, turn_id: str) -> RewindPoint | None:
        sql = "SELECT body FROM rewind_points WHERE task_id = ? AND turn_id = ?"
        return next(iter(await self._store.read_parsed(RewindPoint.model_validate_json, sql, record.id, turn_id)), None)

    async def turn_openings(self, record: TaskRecord) -> list[Entry]:
        """For each turn, oldest first: its prompt, or the first thing that the agent did in a turn of its own."""
        firsts = (
            "SELECT min(position) FROM entries WHERE task_id = ? AND turn_id IS NOT NULL"
            " AND CASE WHEN json_valid(body) THEN json_extract(body, '$.role') != 'system' END GROUP BY turn_id"
        )
        return await self._select(record, f"position IN ({firsts})", record.id)

    def forget(self, record: TaskRecord) -> None:
        self._open.pop(record.id, None)
        self._feed.close(record.id)

    async def page(self, record: TaskRecord, first: int, count: int, with_rewound: bool = False) -> TranscriptPage:
        start, end = record.transcript_start, record.transcript_end
        # Copied before the read, so that text which streams in meanwhile is not seen twice.
        unfinished = {entry.position: _as_it_is_now(entry) for entry in self.open_entries(record)}
        stored = await self._select(
            record, "position >= ? AND position < ?", first, min(first + count, end), with_rewound=with_rewound
        )
        return TranscriptPage(start=start, end=end, entries=[unfinished.get(entry.position, entry) for entry in stored])

    async def watch(self, record: TaskRecord, tail: int) -> AsyncGenerator[TranscriptUpdate, None]:
        with self._feed.subscribe(record.id) as updates:
            yield await self.page(record, record.transcript_end - tail, tail, with_rewound=True)
            async for update in updates:
                yield update

    async def last_turns(self, record: TaskRecord, turns: int) -> list[Entry]:
        if turns == 0:
            return []
        # Walks back from the end, and stops at the first entry of one turn too many.
        boundary = await self._store.read(
            f"SELECT DISTINCT turn_id FROM entries WHERE task_id = ? AND turn_id IS NOT NULL AND {_IS_CURRENT}"
            " ORDER BY position DESC LIMIT 1 OFFSET ?",
            *(record.id, turns),
        )
        first = 0
        for (turn_id,) in boundary:
            sql = "SELECT position + 1 FROM entries WHERE task_id = ? AND turn_id = ? ORDER BY position DESC LIMIT 1"
            [(first,)] = await self._store.read(sql, record.id, turn_id)
        return (await self.page(record, first, record.transcript_end)).entries

    async def pinned(self, record: TaskRecord) -> list[Entry]:
        return await self._select(record, "pinned")

    async def answers(self, record: TaskRecord) -> list[Entry]:
        """The last thing that the agent said in each finished turn."""
        said = await self._select(record, _IS_ANSWER)
        return list({entry.turn_id: entry for entry in said if entry.turn_id != record.turn_id}.values())

    def _reload_watchers(self, record: TaskRecord) -> None:
        page = TranscriptPage(start=record.transcript_start, end=record.transcript_end, entries=[])
        self._feed.publish(page, record.id)

    def _save_if_open(self, record: TaskRecord, entry: Entry) -> None:
        if entry.position in self._open.get(record.id, {}):
            self.save(record, entry)

    def _write_streamed(self, task_id: str, entry: Entry) -> None:
        """Only what is new, so that a long reply is not written again with each commit."""
        if (start := self._stored_lengths.get((task_id, entry.position))) is not None and start < len(entry.text):
            self._stored_lengths[task_id, entry.position] = len(entry.text)
            self._store.write(
                "INSERT INTO streamed_text SELECT id, ?, ?, ? FROM tasks WHERE id = ?",
                *(entry.position, start, entry.text[start:], task_id),
            )

    def _write(self, record: TaskRecord, entry: Entry) -> int:
        """Returns its size."""
        if self._stored_lengths.pop((record.id, entry.position), None) is not None:
            self._store.write("DELETE FROM streamed_text WHERE task_id = ? AND position = ?", record.id, entry.position)
        body = entry.model_dump_json()
        self._store.write(
            "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?)"
            " ON CONFLICT DO UPDATE SET is_open = excluded.is_open, pinned = excluded.pinned, body = excluded.body",
            *(record.id, entry.position, entry.turn_id, is_open(entry), entry.pinned, body),
        )
        return len(body)

    async def _select(
        self, record: TaskRecord, condition: str, *parameters: object, with_rewound: bool = False
    ) -> list[Entry]:
        sql = f"SELECT body FROM entries WHERE task_id = ? AND {condition} ORDER BY position"
        entries = await self._store.read_parsed(Entry.model_validate_json, sql, record.id, *parameters)
        kept = (entry for entry in entries if with_rewound or entry.rewound_at is None)
        return [entry for entry in kept if entry.position >= record.transcript_start]
