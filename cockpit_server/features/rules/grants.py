"""Grants: what the owner has allowed "always". A grant covers exactly what one request showed, for one task."""

import hashlib
import json
import os
import secrets
from collections import defaultdict
from pathlib import Path

from cockpit_server.core.store.events import Clock
from cockpit_server.core.store.store import Store
from cockpit_server.host.rules.requests import actions_of_request, changed_paths, tool_of
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.requests import RequestContent, RequestType, Sandbox
from cockpit_server.protocol.rules import GRANT_PREFIX, Grant, short_path
from cockpit_server.protocol.text import one_line
from cockpit_server.tasks.record import TaskRecord

_SHOWN_CHARACTERS = 2_000


class StoredGrant(Grant):
    digests: set[str]


class Grants:
    def __init__(self, store: Store, now: Clock) -> None:
        self._store = store
        self._now = now
        self._by_task: dict[str, dict[str, StoredGrant]] = defaultdict(dict)

    async def load(self) -> None:
        for (body,) in await self._store.read("SELECT body FROM grants ORDER BY rowid"):
            grant = StoredGrant.model_validate_json(body)
            self._by_task[grant.task_id][grant.id] = grant

    def all(self) -> list[Grant]:
        return [_public(grant) for grants in self._by_task.values() for grant in grants.values()]

    def add(self, record: TaskRecord, request: RequestContent) -> None:
        if self.covering(record, request):
            return
        grant = StoredGrant(
            id=f"{GRANT_PREFIX}{secrets.token_hex(4)}",
            task_id=record.id,
            task_name=record.name,
            scope=_scope(request, names_it=True),
            created_at=self._now(),
            digests=_digests(request),
        )
        self._by_task[record.id][grant.id] = grant
        self._store.write("INSERT INTO grants VALUES (?, ?)", grant.id, grant.model_dump_json())

    def covering(self, record: TaskRecord, request: RequestContent) -> list[Grant]:
        """Return the grants that together cover the whole request, or none if a part is not covered."""
        wanted = _digests(request)
        grants = [grant for grant in self._by_task.get(record.id, {}).values() if grant.digests & wanted]
        return list(grants) if wanted <= set().union(*(grant.digests for grant in grants)) else []

    def withdraw(self, grant_id: str) -> Grant:
        for grants in self._by_task.values():
            if grant := grants.pop(grant_id, None):
                self._store.write("DELETE FROM grants WHERE id = ?", grant_id)
                return _public(grant)
        raise CockpitError(Code.RULE_NOT_FOUND, f"Nothing is always allowed as {grant_id!r}. See `cockpit rules list`.")

    def forget(self, record: TaskRecord) -> None:
        for grant_id in self._by_task.pop(record.id, {}):
            self._store.write("DELETE FROM grants WHERE id = ?", grant_id)


def offer(request: RequestContent) -> str | None:
    """Describe what "always" would cover. Return None if the same request could mean something else next time."""
    is_typing = request.request_type is RequestType.COMMAND_EXECUTION_APPROVAL and not request.action.startswith("run")
    if is_typing or request.needs_person or request.request_type is RequestType.PLAN_APPROVAL or not _subjects(request):
        return None
    return f"{_scope(request, names_it=False)}, for this task"


def _scope(request: RequestContent, names_it: bool) -> str:
    where = short_path(os.path.realpath(request.directory or "/"))
    leaving = ", also outside the sandbox" if request.sandbox is Sandbox.MAY_LEAVE else ""
    detail = one_line(request.detail[:_SHOWN_CHARACTERS], _SHOWN_CHARACTERS)
    paths = ", ".join(map(short_path, _subjects(request)))
    if request.request_type is RequestType.COMMAND_EXECUTION_APPROVAL:
        return f"{f'`{detail}`' if names_it else 'this exact command'} in {where}{leaving}"
    if request.request_type is RequestType.FILE_CHANGE_APPROVAL:
        return f"edits to {paths}{leaving}"
    if _is_read(request):
        return f"{tool_of(request)} of {paths}{leaving}"
    return f"{tool_of(request)} with {detail if names_it else 'these exact arguments'}{leaving}"


def _is_read(request: RequestContent) -> bool:
    is_tool = request.request_type is RequestType.TOOL_APPROVAL
    return is_tool and bool(request.paths) and actions_of_request(request, Path("/"))[0].is_read


def _subjects(request: RequestContent) -> list[str]:
    """Return the real paths of the files that the request is about, or else its exact text."""
    if request.request_type is RequestType.FILE_CHANGE_APPROVAL:
        paths = changed_paths(request)
    elif _is_read(request):
        paths = request.paths
    else:
        return [request.detail] if request.detail else []
    if any(path.startswith("~") or "\0" in path for path in paths):
        return []
    return [os.path.realpath(Path(request.directory or "/", path)) for path in paths]


def _digests(request: RequestContent) -> set[str]:
    is_command = request.request_type is RequestType.COMMAND_EXECUTION_APPROVAL
    kind = [
        request.request_type,
        request.sandbox is Sandbox.MAY_LEAVE,
        os.path.realpath(request.directory or "/") if is_command else None,
        tool_of(request) if request.request_type is RequestType.TOOL_APPROVAL else None,
    ]
    return {hashlib.sha256(json.dumps([*kind, subject]).encode()).hexdigest() for subject in _subjects(request)}


def _public(grant: StoredGrant) -> Grant:
    return Grant.model_validate(grant.model_dump())
