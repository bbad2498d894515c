"""Agents, accounts and conversations, for a person at a terminal."""

from rich.console import RenderableType
from rich.text import Text

from cockpit_cli.commands.pretty.tables import long_time, table
from cockpit_server.protocol.accounts import Account, UsageWindow
from cockpit_server.protocol.agents import AgentInfo, FoundConversation, ModelChoice
from cockpit_server.protocol.operations.moving import Alternative
from cockpit_server.protocol.text import one_line


def agents(listed: list[AgentInfo]) -> RenderableType:
    rows = [
        (agent.agent_type, _readiness(agent), ", ".join(agent.approval_modes), _next_step(agent)) for agent in listed
    ]
    return table(("Agent", "State", "Approval modes", "Next step"), rows)


def models(listed: list[ModelChoice]) -> RenderableType:
    rows = [(model.id, model.label + " (default)" * model.is_default, ", ".join(model.efforts)) for model in listed]
    return table(("Model", "Name", "Efforts"), rows)


def accounts(listed: list[Account]) -> RenderableType:
    rows = [
        (
            account.agent_type,
            account.name,
            Text("✓ signed in", "green") if account.logged_in else Text(f"○ {account.auth_state}".replace("_", " ")),
            account.email or "",
            account.error or "\n".join(map(_window, account.usage)),
        )
        for account in listed
    ]
    return table(("Agent", "Account", "State", "Email", "Plan"), rows)


def alternatives(listed: list[Alternative]) -> RenderableType:
    rows = [
        (
            one.agent_type,
            one.account,
            one.provider,
            "unknown" if one.used_percent is None else f"{one.used_percent:.0f}%",
        )
        for one in listed
    ]
    return table(("Agent", "Account", "History goes to", "Used"), rows)


def conversations(listed: list[FoundConversation]) -> RenderableType:
    rows = [
        (
            one.session_id,
            one.agent_type,
            long_time(one.updated_at),
            one_line(one.title, 60),
            one.directory,
        )
        for one in listed
    ]
    return table(("Session", "Agent", "Last used", "Began with", "Folder"), rows)


def _readiness(agent: AgentInfo) -> Text:
    if not agent.installed:
        return Text("· not installed", "dim")
    if agent.signed_in is None:
        return Text("✓ installed")
    return Text("✓ signed in", "green") if agent.signed_in else Text("○ signed out", "yellow")


def _next_step(agent: AgentInfo) -> str:
    return agent.install_hint if not agent.installed else agent.sign_in_hint if agent.signed_in is False else ""


def _window(used: UsageWindow) -> str:
    until = f", resets {used.resets_at.astimezone():%a %H:%M}" if used.resets_at else ""
    return f"{used.used_percent:.0f}% of {used.window}{until}"
