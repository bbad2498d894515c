"""How each table of the store is checked, and what becomes of a row that is damaged.

A stand-in keeps whole whatever refers to its row, and allows nothing that the row may have forbidden.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from cockpit_server.core.store.damage import Row, Table
from cockpit_server.core.store.events import parse_event
from cockpit_server.features.autoruns.record import AutorunRecord
from cockpit_server.features.checks.record import FailureRecord, MergeRecord
from cockpit_server.features.crews.permission_checks import Proposal
from cockpit_server.features.crews.record import ChildRecord, CrewRecord
from cockpit_server.features.fleets.record import NodeState, RunConfig, RunRecord
from cockpit_server.features.hooks.triggers import Trigger
from cockpit_server.features.review.record import Restoration, ReviewState, TurnCheckpoints
from cockpit_server.features.rules.grants import StoredGrant
from cockpit_server.features.specialists.deliveries import PendingResult
from cockpit_server.features.specialists.store import SpecialistRecord
from cockpit_server.features.talk.record import RoomRecord
from cockpit_server.host.messages import Failed, Packet
from cockpit_server.integrations.discord.client.logins import LoginRecord
from cockpit_server.integrations.discord.crew_chat.record import ConnectionRecord, InboundMessage
from cockpit_server.integrations.discord.relay.posts import Post, Route
from cockpit_server.integrations.forge.record import ForgeLink
from cockpit_server.protocol.agents import ApprovalMode, UiMode
from cockpit_server.protocol.asks import Ask
from cockpit_server.protocol.autoruns import Run
from cockpit_server.protocol.browsers import Identity
from cockpit_server.protocol.devices import PairedClient
from cockpit_server.protocol.fleets import LogEntry
from cockpit_server.protocol.hooks import Hook, HookRun
from cockpit_server.protocol.mailbox import Message, Origin, OriginKind, Receipt
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operations.remote_access import AccessSettings
from cockpit_server.protocol.rules import AuditEntry, Effect, Rule
from cockpit_server.protocol.showing import Notice, Page
from cockpit_server.protocol.talk import NOTICE_AUTHOR, TalkMessage, TalkReceipt
from cockpit_server.protocol.tasks import Outcome, Report, Status
from cockpit_server.protocol.transcript import Entry, EntryKind
from cockpit_server.protocol.workspaces import Project
from cockpit_server.tasks.accounts import AccountRecord
from cockpit_server.tasks.record import RewindPoint, TaskRecord
from cockpit_server.tasks.run import RunState
from cockpit_server.workspaces.trusted_folders import TrustRecord

_LOST = "This was damaged in the store, and has been set aside. It is kept in `set-aside/`, in the home of Cockpit."
_NEVER = "FALSE"
_ON_ITS_WAY = "receipt IN ('queued', 'sending')"
_NO_FOLDER = "/dev/null/set-aside"  # can never exist, so nothing can be run in it


def _body(model: type[Model]) -> Callable[[Row], Model]:
    return lambda row: model.model_validate_json(row["body"])


def _whole_body(model: type[Model]) -> Callable[[Row], Model]:
    """For what allows or forbids. A field with a damaged name would otherwise be skipped, and get its default.

    `extra="forbid"` takes any unknown field for damage. So a new field in these models needs a migration, which keeps
    an older version from opening the store. So does one that is renamed or removed.
    """
    return lambda row: model.model_validate_json(row["body"], extra="forbid")


def _among_set_aside(value: str, *tables: str) -> str:
    return f"{value} IN (SELECT key FROM set_aside WHERE name IN ({', '.join(map(repr, tables))}))"


def _field(name: str) -> str:
    return f"json_extract(body, '$.{name}')"


def _first(database: Connection, sql: str, *parameters: object) -> Any:
    return next((value for (value,) in database.execute(sql, parameters)), None)


def _now() -> datetime:
    return datetime.now(UTC)


def _last_report(database: Connection, task_id: str) -> int:
    return _first(database, "SELECT max(seq) FROM reports WHERE task_id = ?", task_id) or 0


def _parse_task(row: Row) -> TaskRecord:
    record = TaskRecord.model_validate_json(row["body"])
    _ = record.interface  # which its agent may not have
    return record


def _completed_task(database: Connection, row: Row) -> Row:
    """Its conversation can still be read, and its children and its worktree stay as they are."""
    # If the damage is in the id, the instruction that has lost its task knows the right one.
    sql = "SELECT task_id FROM instructions WHERE task_id = ? OR task_id NOT IN (SELECT id FROM tasks)"
    task_id = _first(database, f"{sql} ORDER BY task_id != ?", row["id"], row["id"]) or row["id"]
    record = TaskRecord(
        id=task_id,
        name="Damaged task",
        created_at=_now(),
        last_activity_at=_now(),
        completed_at=_now(),
        directory=_NO_FOLDER,
        agent_type="cockpit",
        ui_mode=UiMode.VISUAL,
        approval_mode=ApprovalMode.SUPERVISED,
        report_seq=_last_report(database, task_id),
    )
    return {"id": task_id, "body": record}


def _undeliverable_message(_: Connection, row: Row) -> Row:
    message = Message(
        id=row["id"],
        task_id=row["task_id"],
        text=_LOST,
        origin=Origin(kind=OriginKind.NOTICE),
        restorable=False,
        receipt=Receipt.UNDELIVERABLE,
        reason="store_damaged",
        created_at=_now(),
    )
    return {"receipt": message.receipt, "body": message}


def _note(_: Connection, row: Row) -> Row:
    place = {"position": row["position"], "turn_id": row["turn_id"]}
    entry = Entry(**place, role="system", kind=EntryKind.NOTICE, text=_LOST, created_at=_now())
    return {"is_open": False, "pinned": False, "body": entry}


def _failure_report(_: Connection, row: Row) -> Row:
    place = {name: row[name] for name in ("seq", "task_id", "turn_id")}
    report = Report(
        **place, status=Status.ERROR, waiting_reason=None, message=_LOST, outcome=Outcome.FAILED, created_at=_now()
    )
    return {"body": report}


def _rule_that_asks(_: Connection, row: Row) -> Row | None:
    if '"effect":"allow"' in str(row["body"]):
        return None
    return {"body": Rule(id=row["id"], effect=Effect.ASK, created_at=_now())}


def _revoked_trust(_: Connection, row: Row) -> Row:
    """Without any record, the agents' own trust of the folder would count again."""
    folder = row["path"]
    with suppress(ValueError, OSError):  # The damage may be in the column.
        folder = folder if Path(folder).exists() else TrustRecord.model_validate_json(row["body"]).folder
    return {"path": folder, "body": TrustRecord(folder=folder, first_seen_at=_now(), was_revoked=True)}


def _parse_trust(row: Row) -> None:
    if TrustRecord.model_validate_json(row["body"], extra="forbid").folder != row["path"]:
        raise LookupError(row["path"])


def _account_of_its_tasks(database: Connection, row: Row) -> Row | None:
    """Those tasks must not go on under another login."""
    sql = f"SELECT {_field('agentType')} FROM tasks WHERE ? IN ({_field('accountId')}, {_field('sessionAccountId')})"
    agent_type = _first(database, sql, row["id"])
    return {"body": AccountRecord(id=row["id"], name=row["id"], agent_type=agent_type)} if agent_type else None


def _closed_room(database: Connection, row: Row) -> Row:
    last = _first(database, "SELECT max(seq) FROM room_messages WHERE room_id = ?", row["id"]) or 0
    room = RoomRecord(id=row["id"], topic="Damaged room", created_at=_now(), updated_at=_now(), closed=True)
    room.latest_seq = room.read_seq = last
    return {"body": room}


def _room_notice(_: Connection, row: Row) -> Row:
    return {"body": TalkMessage(seq=row["seq"], kind="notice", author=NOTICE_AUTHOR, text=_LOST, created_at=_now())}


def _child_of_its_crew(database: Connection, row: Row) -> Row:
    """It stays within the Crew's limits."""
    told = _last_report(database, row["task_id"])
    return {"body": ChildRecord(task_id=row["task_id"], crew_id=row["crew_id"], notified_report=told)}


def _parse_hook_run(row: Row) -> HookRun:
    if row["firing"] is not None:
        Trigger.model_validate_json(row["firing"])
    return HookRun.model_validate_json(row["body"])


def _parse_decision(row: Row) -> AuditEntry:
    json.loads(row["rule_ids"])
    return AuditEntry.model_validate_json(row["body"])


def _parse_call(row: Row) -> None:
    packet = Packet.decode(row["packet"])
    if isinstance(packet.message, Failed) or (packet.run, packet.number) != (row["run_id"], row["number"]):
        raise LookupError(row["run_id"])


def _parse_fleet_run(row: Row) -> None:
    if RunRecord.model_validate_json(row["body"]).run_id != row["id"]:
        raise LookupError(row["id"])


# Tasks come first, because the conditions and stand-ins of others read them.
TABLES = (
    Table(
        "tasks",
        _parse_task,
        unlink="UPDATE tasks SET body = json_remove(body, '$.parentId')"
        f" WHERE {_field('parentId')} NOT IN (SELECT id FROM tasks)",
        follows=_among_set_aside(_field("keptBy"), "crews"),
        stand_in=_completed_task,
        advice="Its conversation and worktree are left under a completed task of that id.",
    ),
    Table("instructions", key=("task_id",), checked_at_start=_NEVER, stand_in=lambda *_: {}),
    Table(
        "messages",
        _body(Message),
        key=("id", "task_id"),
        checked_at_start=_ON_ITS_WAY,
        follows=f"{_ON_ITS_WAY} AND {_among_set_aside('task_id', 'tasks')}",
        stand_in=_undeliverable_message,
        afterwards="UPDATE tasks SET body = json_set(body, '$.queued',"
        " (SELECT count(*) FROM messages WHERE task_id = tasks.id AND receipt = 'queued'))"
        f" WHERE id IN (SELECT task_id FROM messages WHERE {_among_set_aside('id', 'messages')})",
    ),
    Table("entries", _body(Entry), key=("task_id", "position"), checked_at_start="is_open", stand_in=_note),
    Table("reports", _body(Report), key=("task_id", "seq"), checked_at_start=_NEVER, stand_in=_failure_report),
    Table("rewind_points", _body(RewindPoint), key=("task_id", "turn_id"), checked_at_start=_NEVER),
    Table("turn_checkpoints", _body(TurnCheckpoints), key=("task_id", "turn_id"), checked_at_start="is_open"),
    Table("reviews", _body(ReviewState), key=("task_id",), checked_at_start=_NEVER),
    Table("restorations", _body(Restoration), key=("id", "task_id"), checked_at_start=_NEVER),
    Table("queued_merges", _body(MergeRecord), key=("task_id",)),
    Table("check_failures", _body(FailureRecord)),
    Table("passed_checks", key=("key",), checked_at_start=_NEVER),
    Table("events", lambda row: parse_event(row["body"]), key=("seq",), checked_at_start=_NEVER),
    # Its outcome is then unknown. Without a row, a retry would repeat the change.
    Table("changes", key=("key",), checked_at_start=_NEVER, stand_in=lambda *_: {"result": ""}),
    Table("screens", key=("task_id",), checked_at_start=_NEVER),
    Table("usage", key=("day", "task_id"), checked_at_start=_NEVER, stand_in=lambda *_: {}),
    Table("removed_task_names", key=("task_id",), checked_at_start=_NEVER),
    Table("search_documents", checked_at_start=_NEVER),
    Table(
        "projects",
        _body(Project),
        afterwards="UPDATE tasks SET body = json_remove(body, '$.projectId')"
        f" WHERE {_among_set_aside(_field('projectId'), 'projects')}",
    ),
    Table("accounts", _body(AccountRecord), stand_in=_account_of_its_tasks),
    # The folder of an identity that has no row is deleted.
    Table(
        "browser_identities", _body(Identity), stand_in=lambda _, row: {"body": Identity(id=row["id"], name=row["id"])}
    ),
    Table(
        "rules",
        _whole_body(Rule),
        stand_in=_rule_that_asks,
        advice="Every tool call now asks. Add the rule again, and then run `cockpit rules remove {key}`.",
    ),
    Table("grants", _whole_body(StoredGrant)),
    Table("decisions", _parse_decision, key=("seq",), checked_at_start=_NEVER),
    Table(
        "folder_trust",
        _parse_trust,
        key=("path",),
        stand_in=_revoked_trust,
        advice="That folder is not trusted until you run `cockpit trust` there.",
    ),
    Table(
        "asks",
        _body(Ask),
        key=("id", "task_id"),
        checked_at_start="status = 'pending'",
        follows=f"status = 'pending' AND {_among_set_aside('task_id', 'tasks')}",
        afterwards="UPDATE tasks SET body = json_remove(body, '$.hasPendingAsk')"
        f" WHERE {_field('hasPendingAsk')} AND id NOT IN (SELECT task_id FROM asks WHERE status = 'pending')",
    ),
    Table("rooms", _body(RoomRecord), stand_in=_closed_room),
    Table("room_messages", _body(TalkMessage), key=("room_id", "seq"), checked_at_start=_NEVER, stand_in=_room_notice),
    Table("room_receipts", TalkReceipt.model_validate, key=("room_id", "seq"), checked_at_start=_NEVER),
    Table("specialists", _body(SpecialistRecord), key=("task_id",)),
    Table("owed_results", _body(PendingResult), key=("id", "parent_id")),
    Table(
        "crews",
        _body(CrewRecord),
        is_damaged=f"{_field('taskId')} NOT IN (SELECT id FROM tasks)",
        follows=_among_set_aside(_field("taskId"), "tasks"),
    ),
    Table("crew_children", _body(ChildRecord), key=("task_id", "crew_id"), stand_in=_child_of_its_crew),
    Table("crew_proposals", _body(Proposal), key=("ask_id",)),
    Table("chat_logins", _body(LoginRecord), key=("holder",)),
    Table(
        "crew_connections",
        _body(ConnectionRecord),
        key=("crew_id",),
        is_damaged="crew_id NOT IN (SELECT id FROM crews)",
    ),
    Table("crew_arrivals", _body(InboundMessage), key=("crew_id", "id")),
    Table("relays", _body(Route), key=("platform",)),
    Table("relay_posts", _body(Post), key=("ask_id",)),
    Table("autoruns", _body(AutorunRecord)),
    Table("autorun_runs", _body(Run), key=("autorun_id", "seq")),
    Table("autorun_completions", key=("task_id",)),
    Table(
        "fleet_runs",
        _parse_fleet_run,
        follows=_among_set_aside("id", "fleet_terms", "fleet_nodes"),
        afterwards="UPDATE tasks SET body = json_remove(body, '$.fleetRunId', '$.fleetNode')"
        f" WHERE {_among_set_aside(_field('fleetRunId'), 'fleet_runs')}",
    ),
    Table("fleet_terms", _body(RunConfig), key=("run_id",)),
    Table("fleet_nodes", _body(NodeState), key=("run_id", "id")),
    Table("fleet_log", _body(LogEntry), key=("run_id", "seq"), checked_at_start=_NEVER),
    Table("hooks", _body(Hook)),
    Table(
        "hook_runs",
        _parse_hook_run,
        key=("id", "hook_id"),
        checked_at_start="firing NOT NULL OR status = 'running'",
        follows=f"firing NOT NULL AND {_among_set_aside('hook_id', 'hooks')}",
    ),
    Table("hook_cursor"),
    Table("hook_tasks", key=("task_id",)),
    Table("remote_access", _whole_body(AccessSettings)),
    Table("paired_clients", _body(PairedClient), key=("token_hash",)),
    Table("forge_links", _body(ForgeLink), key=("task_id",)),
    Table("notices", _body(Notice)),
    Table("pages", _body(Page), checked_at_start=_NEVER),
    # A task whose run is set aside is cut short, and its host is told to end that run.
    Table("hosts"),
    Table("runs", _body(RunState), follows=_among_set_aside("id", "run_calls")),
    Table("run_calls", _parse_call, key=("run_id", "number")),
    Table("streamed_text", key=("task_id", "position", "start")),
)
