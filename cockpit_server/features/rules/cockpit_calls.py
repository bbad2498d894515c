"""Applies the rules to a task's call of Cockpit, once that call has reached the server.

A file that the call has Cockpit read is judged as the task's own Read, by its real path. A command that the call has
Cockpit run is judged as the task's own command. `permissions.py` uses the second half.
"""

import asyncio
import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, get_args, get_type_hints
from urllib.parse import unquote, urlsplit

from pydantic import BaseModel

from cockpit_server.core.checkouts import checkout_holding, git_may_show
from cockpit_server.core.dispatch import Caller, Dispatcher
from cockpit_server.features.rules.service import Rules, decision_for
from cockpit_server.host.rules import verdicts
from cockpit_server.host.rules.actions import Action
from cockpit_server.host.rules.cockpit_commands import STARTING_TOOLS, actions_of_call
from cockpit_server.host.rules.verdicts import Situation
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operation import AbsolutePath, Call, Change, Role
from cockpit_server.protocol.operations import autoruns, fleets, lifecycle, messages
from cockpit_server.protocol.operations.browsers import OpenTab
from cockpit_server.protocol.operations.fleets import Launch
from cockpit_server.protocol.operations.review import GetDiff
from cockpit_server.protocol.operations.rules import CheckRules
from cockpit_server.protocol.operations.showing import ShowPanel
from cockpit_server.protocol.requests import RequestContent, RequestKind, RequestType, Resolution
from cockpit_server.protocol.rules import READ, Effect, short_path
from cockpit_server.protocol.showing import Panel
from cockpit_server.tasks.interface import worktree_and_source
from cockpit_server.tasks.permission_checks import Hold, PlannedCommand, await_consent, is_owners_terminal
from cockpit_server.tasks.record import TaskRecord

_FOLDER_FIELDS = ("directory", "folder", "folders")  # these fields name a location, and no file to read
_DESCRIPTOR = re.compile(r"/dev/(stdin|null|fd/\d+)")  # the gate has judged the redirection that opened it


async def check_call(rules: Rules, dispatcher: Dispatcher, call: Call[Any], caller: Caller) -> None:
    """Judge the files that the server would open for a call. Every path in it counts, except `_FOLDER_FIELDS`."""
    if caller.task_id and not isinstance(call, CheckRules):
        await _check(rules, [*_files_of(call), *await _restricted_in_diff(rules, dispatcher, call, caller)], caller)


async def check_input(rules: Rules, path: str, caller: Caller) -> None:
    """Judge a file whose path is not in a call, such as one that the launcher is about to read."""
    if caller.task_id and not _DESCRIPTOR.fullmatch(path):
        await _check(rules, [path], caller)


async def unreviewed(rules: Rules, caller: Caller) -> list[Action]:
    """The actions that may have made this call without a person seeing it. If a person approved, there are none."""
    record = rules.tasks.get(caller.acting_task(None))
    verbs = await rules.tasks.unreviewed_verbs(record)
    return actions_of_call(verbs, rules.commands, caller.argv, Path(caller.directory or record.directory))


async def _restricted_in_diff(rules: Rules, dispatcher: Dispatcher, call: Call[Any], caller: Caller) -> list[str]:
    """The files that a rule keeps from being read, and that a diff would print, or could by the time it is made."""
    if not (isinstance(call, GetDiff) and call.patches):
        return []
    target = rules.tasks.get(call.task_id)
    directory = Path(target.directory)  # A worktree's turns can be shown even when it is removed.
    top = Path(target.worktree.path) if target.worktree else checkout_holding(directory) or directory
    places = worktree_and_source(target)
    around = places[0] if places and target.worktree and target.worktree.others else top
    held = [path for path in rules.gate(target).unreadable() if path.is_relative_to(around)]
    wanted = [Path(os.path.normpath(folder / path)) for folder in (top, directory) for path in call.paths]
    asked_for = [
        path for path in held if not wanted or any(path.is_relative_to(it) or it.is_relative_to(path) for it in wanted)
    ]
    if not asked_for:
        return []
    # A checkpoint may hold what has since been deleted or ignored.
    listed = await dispatcher.call(call.model_copy(update={"patches": False}), Caller(Role.CLI))
    names = (name for file in listed.files for name in (file.path, file.old_path) if name)
    files = (Path(os.path.normpath(top / name)) for name in names)
    shown = {above for file in files for above in (file, *file.parents)}
    tops = [top, *(Path(other.path) for other in (target.worktree.others if target.worktree else []))]

    def may_appear(path: Path) -> bool:
        holder = next(filter(path.is_relative_to, tops), None)
        return holder is None or git_may_show(holder, path.relative_to(holder), "--others", "--exclude-standard")

    restricted = [path for path in asked_for if path in shown or await asyncio.to_thread(may_appear, path)]
    # The caller's gate does not know which folder another task's worktree stands in for.
    if caller.task_id != target.id and places:
        restricted += [places[1] / path.relative_to(around) for path in restricted]
    return list(map(str, restricted))


async def _check(rules: Rules, paths: list[str], caller: Caller) -> None:
    if not paths:
        return
    record = rules.tasks.get(caller.acting_task(None))
    if is_owners_terminal(record):
        return
    paths = list(dict.fromkeys(paths))
    content = RequestContent(
        kind=RequestKind.APPROVAL,
        request_type=RequestType.TOOL_APPROVAL,
        action=f"have Cockpit read {short_path(paths[0]) if len(paths) == 1 else f'{len(paths)} files'}",
        detail="\n".join(dict.fromkeys([*paths, *(os.path.realpath(path) for path in paths if "\0" not in path)])),
        tool=READ,
        paths=paths,
    )
    if rules.gate(record).check(content, rules_only=not await unreviewed(rules, caller)).needs_request:
        await _raise_request(rules, record, content)


async def _raise_request(rules: Rules, record: TaskRecord, content: RequestContent) -> None:
    tasks = rules.tasks
    decision = tasks.on.decide(record, content)
    if decision is None:
        await await_consent(tasks, record, content)
        return
    tasks.decide_at_once(record, content, decision)
    await tasks.store.settled()
    if decision.resolution is Resolution.DENIED:
        message = f"This task may not {content.action}: {decision.reason}."
        raise CockpitError(Code.RULE_DENIED, message, ruleId=decision.rule_ids[0])


def _files_of(value: object) -> Iterator[str]:
    match value:
        case Launch() if value.fleet.startswith("/"):
            yield value.fleet
        case ShowPanel(panel=Panel.FILE, subject=str(path)):
            yield path
        case OpenTab() if value.url.lower().startswith("file:///"):
            yield unquote(urlsplit(value.url).path)
    if isinstance(value, list):
        for item in value:
            yield from _files_of(item)
    elif isinstance(value, BaseModel):
        for name, field in value:
            if name in _file_fields(type(value)):
                yield from filter(None, field if isinstance(field, list) else [field])
            else:
                yield from _files_of(field)


@cache
def _file_fields(model: type[BaseModel]) -> set[str]:
    hints = get_type_hints(model, include_extras=True)
    return {name for name in model.model_fields if name not in _FOLDER_FIELDS and _holds_path(hints[name])}


def _holds_path(hint: object) -> bool:
    return hint == AbsolutePath or any(map(_holds_path, get_args(hint)))


_DESCRIPTIONS: dict[type[Change[Any]], str] = {
    lifecycle.CreateTask: "start a task",
    lifecycle.CompleteTask: "complete a task, and remove its worktree",
    messages.SendMessage: "send to a terminal",
    autoruns.CreateAutorun: "create an Autorun",
    autoruns.RunAutorun: "run an Autorun",
    fleets.RunFleet: "run a Fleet",
}


def describe_change(change: Change[Any]) -> str:
    """The change in words, for an approval request."""
    return _DESCRIPTIONS.get(type(change), f"call {change.op}")


def is_exempt(rules: Rules, asker: TaskRecord, change: Change[Any], caller: Caller) -> bool:
    """No rule applies to the owner's terminal, nor to a repeat that starts nothing new."""
    if isinstance(change, lifecycle.CreateTask) and rules.tasks.find_created(change.create_key, caller):
        return True
    return is_owners_terminal(asker)


def restricts_anything(rules: Rules) -> bool:
    return any(rule.effect is not Effect.ALLOW for rule in rules.by_id.values())


def hold_for_commands(
    rules: Rules, asker: TaskRecord, change: Change[Any], commands: list[PlannedCommand]
) -> Hold | None:
    """Return a hold if a rule asks about any of these commands. Raise if a rule denies one."""
    held = [(planned, reason) for planned in commands if (reason := _reason_to_ask(rules, asker, planned))]
    if not held:
        return None
    lines = "\n".join(planned.command for planned, _ in held if planned.command)
    return Hold(describe_change(change), lines, because="; ".join(dict.fromkeys(reason for _, reason in held)))


def _reason_to_ask(rules: Rules, asker: TaskRecord, planned: PlannedCommand) -> str | None:
    if planned.command is None:
        return "no rule holds in a terminal"
    content = _command_request(planned.command, Path(planned.directory or rules.tasks.home.scratch))
    _, verdict = rules.gate(asker).judge(content)
    if verdict.effect is Effect.DENY and (decision := decision_for(verdict)):
        rules.tasks.decide_at_once(asker, content, decision)
        message = f"This task may not have Cockpit run that: {decision.reason}."
        raise CockpitError(Code.RULE_DENIED, message, ruleId=decision.rule_ids[0])
    return held.reason if (held := verdicts.strongest_restriction(verdict)) else None


def is_allowed_by_rules(rules: Rules, asker: TaskRecord, unreviewed: list[Action]) -> bool:
    """Whether the owner's rules allow the command, or each of the tools that could have made the change."""
    if not (sources := [action for action in unreviewed if action.words or action.tool in STARTING_TOOLS]):
        return True
    verdict = verdicts.judge(
        list(rules.by_id.values()), sources, Situation(worktree_and_source=worktree_and_source(asker))
    )
    if verdict.effect is not Effect.ALLOW or not (decision := decision_for(verdict)):
        return False
    action = sources[0]
    content = _command_request(action.text, action.directories[0]) if action.words else _tool_request(action.tool)
    rules.tasks.decide_at_once(asker, content, decision)  # for the audit
    return True


def _command_request(command: str, directory: Path) -> RequestContent:
    kind = RequestType.COMMAND_EXECUTION_APPROVAL
    return RequestContent(
        kind=RequestKind.APPROVAL, request_type=kind, action="run", detail=command, directory=str(directory)
    )


def _tool_request(tool: str) -> RequestContent:
    kind = RequestType.TOOL_APPROVAL
    return RequestContent(kind=RequestKind.APPROVAL, request_type=kind, action=f"use {tool}", tool=tool)
