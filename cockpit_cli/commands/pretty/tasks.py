"""Tasks and specialists, with their queues, for a person at a terminal."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from cockpit_cli.commands.pretty.tables import facts_line, headline, table, table_or
from cockpit_cli.commands.results import DelegatedFindings, Waited
from cockpit_server.protocol import cards
from cockpit_server.protocol.forge import VERDICT_WORDS
from cockpit_server.protocol.operations.messages import Queue, SentMessage
from cockpit_server.protocol.operations.reading import WaitResult
from cockpit_server.protocol.operations.specialists import Delegated, Findings, Profiles
from cockpit_server.protocol.operations.turns import RequestResult
from cockpit_server.protocol.requests import Resolution, TurnRequest
from cockpit_server.protocol.review import Conflicts
from cockpit_server.protocol.specialists import Specialist, SpecialistState, SpecialistSummary
from cockpit_server.protocol.tasks import Status, StopReason, Task, TaskDetail, TaskSummary
from cockpit_server.protocol.text import one_line, plain, visible

_STATES: dict[str, tuple[str, str]] = {
    Status.RUNNING: ("● running", "green"),
    Status.ERROR: ("✗ error", "red"),
    Status.COMPLETED: ("✓ completed", "dim"),
    StopReason.APPROVAL: ("! approval", "yellow"),
    StopReason.QUESTION: ("? question", "yellow"),
    StopReason.USAGE_LIMIT: ("◷ usage limit", "yellow"),
}
_BY_CHECK = {
    None: ("○ at rest", ""),
    "queued": ("◷ queued", "dim"),
    "checking": ("◐ checking", "green"),
    "failed": ("✗ check failed", "red"),
    "set_aside": ("✗ not merged", "red"),
}


def tasks(listed: list[TaskSummary]) -> RenderableType:
    rows = [(task.id, _state(task), task.agent_type, task.name, task.directory) for task in listed]
    return table(("Task", "State", "Agent", "Name", "Folder"), rows)


def one_task(task: Task) -> RenderableType:
    is_removed = task.worktree and task.worktree.state == "removed"
    place = f"worktree put away: `cockpit task restore {task.id}` brings it back" if is_removed else task.directory
    facts = [task.agent_type, task.approval_mode, task.model, place]
    lines = [
        headline(task.id, _state(task), task.name),
        facts_line(*facts),
    ]
    if task.error_message:
        lines += [Text(plain(task.error_message), "red"), Text(task.next_step or "")]
    others = task.worktree.others if task.worktree and not is_removed else []
    lines += [facts_line(f"also in {other.path}") for other in others]
    if task.worktree and task.worktree.note:
        lines.append(Text(plain(task.worktree.note), "yellow"))
    if pull := task.pull_request:
        lines.append(
            facts_line(
                f"pull request {pull.number}",
                pull.state,
                pull.checks and f"checks {pull.checks}",
                pull.review and VERDICT_WORDS[pull.review],
                f"{pull.held} for you" if pull.held else None,
            )
        )
    if task.untrusted_fork:
        hint = f"Cockpit runs no code from the fork {task.untrusted_fork} until `cockpit task trust-fork {task.id}`."
        lines.append(Text(plain(hint), "yellow"))
    if task.trust_hint:
        lines.append(Text(plain(task.trust_hint), "yellow"))
    return Group(*lines, *map(_request, task.turn_requests))


def _detail(task: TaskDetail) -> RenderableType:
    styles = {"user": "bold", "assistant": "", "tool": "cyan", "system": "dim"}
    said = [
        Text(f"{'❯ ' * (item.role == 'user')}{item.text.rstrip()}\n", styles[item.role]) for item in task.conversation
    ]
    return Group(*said, one_task(task))


def _waited(result: Waited | WaitResult) -> RenderableType:
    if report := result.report:
        outcome = Text.assemble(report.message.rstrip(), "\n", (f"report {report.seq}", "dim"))
    elif isinstance(result, Waited) and result.wait_error:
        outcome = Text(plain(result.wait_error.message), "red")
    else:
        outcome = Text("No report yet." if result.timeout else "The message was not delivered.", "yellow")
    return Group(outcome, one_task(result.task))


def _sent(sent: SentMessage) -> RenderableType:
    return Group(Text(f"{sent.message.id}: {sent.message.receipt}"), one_task(sent.task))


def _queue(queue: Queue) -> RenderableType:
    rows = [(message.id, message.receipt, one_line(message.text, 200)) for message in queue.messages]
    shown = table_or("Nothing is queued.", ("Message", "Receipt", "Text"), rows)
    return Group(shown, Text("Held after a failure: resume the task.", "yellow")) if rows and queue.held else shown


def _decided(result: RequestResult) -> RenderableType:
    verb, request = (result.resolution or "decided").replace("_", " ").capitalize(), result.request
    if result.resolution is not Resolution.ALLOWED_ALWAYS:
        request = request.model_copy(update={"always": None})
    decided = Text(f"{verb} {request.request_id}: {one_line(visible(request.detail), 200)}")
    return Group(decided, *_terms(request), *map(_request, result.remaining))


def conflicts(found: Conflicts) -> RenderableType:
    rows = [(*conflict.task_ids, "\n".join(conflict.files)) for conflict in found.conflicts]
    rows += [(*conflict.task_ids, conflict.branch, "\n".join(conflict.files)) for conflict in found.target_conflicts]
    unchecked = (Text(plain(f"Not checked: {task.task_id}: {task.reason}"), "yellow") for task in found.unchecked)
    return Group(table_or("No conflicts.", ("Task", "Conflicts with", "In"), rows), *unchecked)


def _request(request: TurnRequest) -> RenderableType:
    questions = [
        f"{question.id}: {question.question} ({', '.join(option.label for option in question.options)})"
        for question in request.questions
    ]
    body = "\n".join(filter(None, [request.detail, *questions, *(change.diff for change in request.changes)]))
    heading = (f"\n{request.request_id} wants to {visible(request.action)}\n", "yellow")
    return Group(Text.assemble(heading, visible(body)), *_terms(request))


def _terms(request: TurnRequest) -> list[Text]:
    lines = [Text.assemble((label, "dim"), " ", text) for label, text in cards.in_lines(request)]
    return [Text(warning, "bold red"), *lines] if (warning := cards.warning(request)) else lines


def _state(task: TaskSummary) -> Text:
    return Text(*_STATES.get(task.status) or _STATES.get(task.stop_reason or "") or _BY_CHECK[task.check_state])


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
    title = headline(ids, _SPECIALIST_STATES[SpecialistState.RUNNING], task.name)
    facts = facts_line(task.profile, task.agent_type, task.approval_mode, task.directory)
    return Group(title, facts, *_warnings([*task.warnings, *filter(None, [task.trust_hint])]))


def _specialist(found: Specialist) -> RenderableType:
    compared = found.comparison if isinstance(found, Findings) else []
    warnings = found.warnings if isinstance(found, DelegatedFindings) else []
    return Group(*(line for each in compared or [found] for line in _specialist_lines(each)), *_warnings(warnings))


def _specialist_lines(found: Specialist) -> Iterator[Text]:
    yield headline(found.task_id, _SPECIALIST_STATES[found.state], found.name)
    yield facts_line(found.profile, found.conversation_id, found.task.agent_type, found.task.model)
    yield from _warnings([found.task.trust_hint] if found.task.trust_hint else [])
    if found.report:
        yield Text(found.report.message.rstrip())


def _warnings(warnings: list[str]) -> list[Text]:
    return [Text(plain(warning), "yellow") for warning in warnings]


ALL = (one_task, _detail, _waited, _sent, _queue, _decided, conflicts, _profiles, _delegated, _specialist)
