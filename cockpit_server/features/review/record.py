"""What is stored about a task's checkpoints, and the queries for it. The files are in `workspaces/checkpoints.py`."""

import os
from typing import Literal, Self
from urllib.parse import quote, unquote_to_bytes

from cockpit_server.core.store.store import Store
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.tasks import ChangeSummary
from cockpit_server.workspaces.checkpoints import Version
from cockpit_server.workspaces.restoring import Swap


class CheckpointRef(Model):
    store: str  # the key of its repository
    checkout: str  # the key of its checkout
    id: str
    others: dict[str, "CheckpointRef"] = {}  # of the task's other repositories at the same moment, by prefix

    @property
    def parts(self) -> dict[str, "CheckpointRef"]:
        return {"": self, **self.others}

    @property
    def whole_id(self) -> str:
        return "".join(part.id for part in self.parts.values())

    def at(self, whole_id: str) -> "CheckpointRef":
        """The same checkouts at another moment."""
        parts, rest = {}, whole_id
        for prefix, part in self.parts.items():
            parts[prefix], rest = part.model_copy(update={"id": rest[: len(part.id)]}), rest[len(part.id) :]
        first = parts.pop("")
        return first.model_copy(update={"id": first.id + rest, "others": parts})


class TurnCheckpoints(Model):
    task_id: str
    turn_id: str
    before: CheckpointRef | None = None  # None if it could not be taken, or has been dropped
    after: CheckpointRef | None = None
    is_open: bool = True
    changes: ChangeSummary | None = None
    overlapping_task_ids: list[str] = []  # those that changed the same checkout meanwhile, or may have
    edited_later: list[str] = []  # printable paths that changed between its end and a checkpoint that came late


class ReviewState(Model):
    start: CheckpointRef | None = None  # the files as a task without a worktree found them
    seen: CheckpointRef | None = None
    viewed: list[str] = []  # digests of changed files, oldest first
    notes: list[str] = []  # for the agent, with its next prompt
    landed: ChangeSummary | None = None  # the work that was merged last
    summarised_tree: str | None = None  # the files that the task's row is true of


class StoredSwap(Model):
    quoted_path: str  # since JSON cannot carry a name that is not UTF-8
    old: Version
    new: Version
    is_private: bool

    @classmethod
    def of(cls, swap: Swap) -> Self:
        return cls(quoted_path=quote(os.fsencode(swap.path)), old=swap.old, new=swap.new, is_private=swap.is_private)

    @property
    def swap(self) -> Swap:
        return Swap(os.fsdecode(unquote_to_bytes(self.quoted_path)), self.old, self.new, self.is_private)


class Restoration(Model):
    """A rewind or a revert. It is stored before the first file is touched."""

    id: str
    task_id: str
    kind: Literal["rewind", "revert"]
    description: str  # as in "the rewind to before turn 2"
    found: CheckpointRef | None = None  # the files just before; None if it leaves them alone
    swaps: list[StoredSwap] = []
    position: int | None = None  # of its note in the transcript, if it has rewound the conversation
    note: str | None = None  # what the agent was to be told
    turn_ids: list[str] = []  # those whose files a rewind has put back


class ReviewRecords:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.states: dict[str, ReviewState] = {}  # those that have been read

    async def state(self, task_id: str) -> ReviewState:
        if task_id not in self.states:
            sql = "SELECT body FROM reviews WHERE task_id = ?"
            stored = await self._store.read_parsed(ReviewState.model_validate_json, sql, task_id)
            self.states.setdefault(task_id, stored[0] if stored else ReviewState())
        return self.states[task_id]

    def save_state(self, task_id: str) -> None:
        # Like the writes below, this does nothing if the task was removed while git ran.
        if state := self.states.get(task_id):
            sql = "REPLACE INTO reviews SELECT id, ? FROM tasks WHERE id = ?"
            self._store.write(sql, state.model_dump_json(), task_id)

    async def turns(self, task_id: str) -> list[TurnCheckpoints]:
        return await self._turns("task_id = ?", task_id)

    async def open_turns(self) -> list[TurnCheckpoints]:
        return await self._turns("is_open")

    def save_turn(self, turn: TurnCheckpoints) -> None:
        self._store.write(
            "INSERT INTO turn_checkpoints SELECT NULL, id, ?, ?, ? FROM tasks WHERE id = ?"
            " ON CONFLICT DO UPDATE SET is_open = excluded.is_open, body = excluded.body",
            *(turn.turn_id, turn.is_open, turn.model_dump_json(), turn.task_id),
        )

    def delete_turn(self, turn: TurnCheckpoints) -> None:
        self._store.write("DELETE FROM turn_checkpoints WHERE task_id = ? AND turn_id = ?", turn.task_id, turn.turn_id)

    async def restorations(self, task_id: str) -> list[Restoration]:
        return await self._restorations("task_id = ?", task_id)

    def save_restoration(self, restoration: Restoration) -> None:
        self._store.write(
            "INSERT INTO restorations SELECT NULL, ?, id, ? FROM tasks WHERE id = ?"
            " ON CONFLICT DO UPDATE SET body = excluded.body",
            *(restoration.id, restoration.model_dump_json(), restoration.task_id),
        )

    def delete_restoration(self, restoration: Restoration) -> None:
        self._store.write("DELETE FROM restorations WHERE id = ?", restoration.id)

    async def using(self, store: str) -> tuple[dict[str, ReviewState], list[TurnCheckpoints], list[Restoration]]:
        """All that names a checkpoint store."""
        rows = await self._store.read_parsed(
            lambda task_id, body: (task_id, ReviewState.model_validate_json(body)),
            *("SELECT task_id, body FROM reviews WHERE instr(body, ?)", store),
        )
        return dict(rows), await self._turns("instr(body, ?)", store), await self._restorations("instr(body, ?)", store)

    async def _turns(self, condition: str, *parameters: str) -> list[TurnCheckpoints]:
        sql = f"SELECT body FROM turn_checkpoints WHERE {condition} ORDER BY seq"
        return await self._store.read_parsed(TurnCheckpoints.model_validate_json, sql, *parameters)

    async def _restorations(self, condition: str, *parameters: str) -> list[Restoration]:
        sql = f"SELECT body FROM restorations WHERE {condition} ORDER BY seq"
        return await self._store.read_parsed(Restoration.model_validate_json, sql, *parameters)
