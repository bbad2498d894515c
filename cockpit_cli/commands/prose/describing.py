"""Turns any result into prose. All text goes in as `Text` without control codes, never as markup."""

import io
from functools import singledispatch
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.text import Text

from cockpit_cli.commands.prose import (
    agents,
    autoruns,
    browsers,
    chats,
    crews,
    devices,
    fleets,
    folder_trust,
    hooks,
    showing,
    specialists,
    studio,
    talk,
    tasks,
    tracking,
)
from cockpit_cli.commands.prose.tables import fields, shown, table
from cockpit_server.protocol.accounts import Account
from cockpit_server.protocol.agents import AgentInfo, FoundConversation, ModelChoice
from cockpit_server.protocol.operations.accounts import Accounts
from cockpit_server.protocol.operations.lifecycle import KeptWorktree
from cockpit_server.protocol.operations.moving import Alternative
from cockpit_server.protocol.operations.settings import Setting, SystemPrompt
from cockpit_server.protocol.specialists import SpecialistSummary
from cockpit_server.protocol.tasks import TaskSummary
from cockpit_server.protocol.text import one_line, plain
from cockpit_server.protocol.workspaces import Project


def describe(data: object, columns: int) -> str:
    output = io.StringIO()
    Console(file=output, width=columns, force_terminal=True, color_system="standard").print(_prose(data))
    return output.getvalue()


@singledispatch
def _prose(data: object) -> RenderableType:
    return fields(data)


for _describe in (
    *tasks.ALL,
    *talk.ALL,
    *fleets.ALL,
    *folder_trust.ALL,
    *hooks.ALL,
    *browsers.ALL,
    *showing.ALL,
    *studio.ALL,
    *chats.ALL,
    *crews.ALL,
    *autoruns.ALL,
    *specialists.ALL,
    *tracking.ALL,
    devices.devices,
):
    _prose.register(_describe)


@_prose.register(list)
def _list(items: list[Any]) -> RenderableType:
    match items:
        case [TaskSummary(), *_]:
            return tasks.tasks(items)
        case [Setting(), *_]:
            settings = [(s.key, shown(s.value), Text(plain(s.description), "red" if s.problem else "")) for s in items]
            return table(("Setting", "Value", "Meaning"), settings)
        case [KeptWorktree(), *_]:
            rows = [
                (k.task_id, k.name or "(no task)", k.worktree.state, k.worktree.branch, k.worktree.path) for k in items
            ]
            return table(("Task", "Name", "State", "Branch", "Folder"), rows)
        case [SpecialistSummary(), *_]:
            return specialists.specialists(items)
        case [Project(), *_]:
            return table(("Project", "Name", "Folders"), [(p.id, p.name, "\n".join(p.folders)) for p in items])
        case [AgentInfo(), *_]:
            return agents.agents(items)
        case [ModelChoice(), *_]:
            return agents.models(items)
        case [Account(), *_]:
            return agents.accounts(items)
        case [Alternative(), *_]:
            return agents.alternatives(items)
        case [FoundConversation(), *_]:
            return agents.conversations(items)
        case [SystemPrompt(), *_]:
            return table(("Name", "Mode", "Prompt"), [(p.name, p.mode, one_line(p.prompt, 60)) for p in items])
    return Group(*map(_prose, items)) if items else Text("None.", "dim")


@_prose.register
def _accounts(listed: Accounts) -> RenderableType:
    return _prose(listed.accounts)
