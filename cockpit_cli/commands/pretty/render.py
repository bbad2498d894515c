"""Picks the layout for any result. Settings, projects, devices and other one-table layouts are here too.

All text goes in as `Text` without control codes, never as markup.
"""

import io
from functools import singledispatch
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.text import Text

from cockpit_cli.commands.pretty import (
    activity,
    agents,
    automation,
    browsers,
    checks,
    crews,
    display,
    forge,
    landing,
    rewinds,
    safety,
    talk,
    tasks,
    worktrees,
)
from cockpit_cli.commands.pretty.tables import fields, shown, table
from cockpit_server.protocol.accounts import Account
from cockpit_server.protocol.agents import AgentInfo, FoundConversation, ModelChoice
from cockpit_server.protocol.operations.accounts import Accounts
from cockpit_server.protocol.operations.devices import Devices
from cockpit_server.protocol.operations.lifecycle import KeptWorktree
from cockpit_server.protocol.operations.moving import Alternative
from cockpit_server.protocol.operations.settings import Setting, SystemPrompt
from cockpit_server.protocol.specialists import SpecialistSummary
from cockpit_server.protocol.tasks import TaskSummary
from cockpit_server.protocol.text import one_line, plain
from cockpit_server.protocol.workspaces import Project


def render(data: object, columns: int) -> str:
    output = io.StringIO()
    Console(file=output, width=columns, force_terminal=True, color_system="standard").print(_layout(data))
    return output.getvalue()


@singledispatch
def _layout(data: object) -> RenderableType:
    return fields(data)


for _each in (
    *tasks.ALL,
    *rewinds.ALL,
    *landing.ALL,
    *checks.ALL,
    *worktrees.ALL,
    *forge.ALL,
    *talk.ALL,
    *automation.ALL,
    *safety.ALL,
    *activity.ALL,
    *browsers.ALL,
    *display.ALL,
    *crews.ALL,
):
    _layout.register(_each)


@_layout.register(list)
def _list(items: list[Any]) -> RenderableType:
    match items:
        case [TaskSummary(), *_]:
            return tasks.tasks(items)
        case [Setting(), *_]:
            settings = [(s.key, shown(s.value), Text(plain(s.description), "red" if s.problem else "")) for s in items]
            return table(("Setting", "Value", "Meaning"), settings)
        case [KeptWorktree(), *_]:
            return worktrees.worktrees(items)
        case [SpecialistSummary(), *_]:
            return tasks.specialists(items)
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
    return Group(*map(_layout, items)) if items else Text("None.", "dim")


@_layout.register
def _accounts(listed: Accounts) -> RenderableType:
    return _layout(listed.accounts)


_DEVICE_STATES = {True: ("● up", "green"), False: ("✗ down", "red"), None: ("not tried", "dim")}


@_layout.register
def _devices(listed: Devices) -> RenderableType:
    if not listed.devices:
        return Text("None. Save one with `cockpit devices alias-set ALIAS HOST`.", "dim")
    rows = [
        (it.alias, Text(*_DEVICE_STATES[it.reachable]), it.host, it.transport, it.os or "", it.version or "")
        for it in listed.devices
    ]
    causes = [Text(plain(down.error), "dim") for down in listed.diagnostics.unreachable]
    return Group(table(("Device", "State", "Host", "Over", "System", "Cockpit"), rows), *causes)
