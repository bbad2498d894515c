"""Profiles and specialists, for a person at a terminal."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from cockpit_cli.commands.prose.tables import table
from cockpit_cli.commands.task_profile import DelegatedFindings
from cockpit_server.protocol.operations.specialists import Delegated, Findings, Profiles
from cockpit_server.protocol.specialists import Specialist, SpecialistState, SpecialistSummary
from cockpit_server.protocol.text import one_line, plain

_SPECIALIST_STATES = {
    SpecialistState.RUNNING: ("● running", "green"),
    SpecialistState.WAITING: ("! waiting", "yellow"),
    SpecialistState.DONE: ("○ done", ""),
    SpecialistState.FAILED: ("✗ failed", "red"),
    SpecialistState.CANCELLED: ("■ cancelled", "dim"),
}


def specialists(listed: Sequence[SpecialistSummary]) -> RenderableType:
    rows = [(s.task_id, Text(*_SPECIALIST_STATES[s.state]), s.profile, s.conversation_id or "", s.name) for s in listed]
    return table(("Task", "State", "Profile", "Conversation", "Name"), rows)


def _profiles(listed: Profiles) -> RenderableType:
    rows = [(profile.name, profile.source, one_line(profile.description, 200)) for profile in listed.profiles]
    broken = [Text(plain(f"{each.path}, line {each.line}: {each.problem}"), "red") for each in listed.broken]
    return Group(table(("Profile", "From", "Description"), rows), *broken)


def _delegated(task: Delegated) -> RenderableType:
    ids = " and ".join(filter(None, [task.id, task.compared_with]))
    title = Text.assemble((ids, "bold"), "  ", _SPECIALIST_STATES[SpecialistState.RUNNING], "  ", plain(task.name))
    facts = _facts(task.profile, task.agent_type, task.approval_mode, task.directory)
    return Group(title, facts, *_warnings([*task.warnings, *filter(None, [task.trust_hint])]))


def _specialist(found: Specialist) -> RenderableType:
    compared = found.comparison if isinstance(found, Findings) else []
    warnings = found.warnings if isinstance(found, DelegatedFindings) else []
    return Group(*(line for each in compared or [found] for line in _specialist_lines(each)), *_warnings(warnings))


def _specialist_lines(found: Specialist) -> Iterator[Text]:
    yield Text.assemble((found.task_id, "bold"), "  ", _SPECIALIST_STATES[found.state], "  ", plain(found.name))
    yield _facts(found.profile, found.conversation_id, found.task.agent_type, found.task.model)
    yield from _warnings([found.task.trust_hint] if found.task.trust_hint else [])
    if found.report:
        yield Text(found.report.message.rstrip())


def _facts(*facts: str | None) -> Text:
    return Text(plain(" · ".join(filter(None, facts))), "dim")


def _warnings(warnings: list[str]) -> list[Text]:
    return [Text(plain(warning), "yellow") for warning in warnings]


ALL = (_profiles, _delegated, _specialist)
