"""The commands that are typed after "/" in the composer."""

import re
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cockpit_server.protocol.agents import AgentCommand, Capability, UiMode
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.tasks import Task
from cockpit_tui.actions import modes
from cockpit_tui.actions.context import Context
from cockpit_tui.panes.completion_menu import agent_commands
from cockpit_tui.state.tasks import can_rewind
from cockpit_tui.widgets.prompt_field import Recipient

if TYPE_CHECKING:
    from cockpit_tui.actions import agents, general, review, rewind, task_settings, tasks
else:
    from cockpit_tui.actions.lazy import agents, general, review, rewind, task_settings, tasks

_WORD = re.compile(r"/([\w:.-]+)(?:\s|$)")  # not the start of a path


@dataclass(frozen=True)
class Command:
    name: str
    hint: str  # what may follow the name; in brackets if it is optional
    description: str
    run: Callable[[Context, str], Awaitable[None] | None]
    when: Callable[[Context], object] = lambda _: True
    sends_argument: bool = False  # what follows the name is a prompt, which is sent once the command has run


def _on_task(
    name: str, hint: str, description: str, needs: Capability, run: Callable[[Context, Task, str], Awaitable[None]]
) -> Command:
    def run_on_task(context: Context, argument: str) -> Awaitable[None] | None:
        return run(context, context.task, argument) if context.task else None

    return Command(name, hint, description, run_on_task, lambda c: c.task and needs in c.task.capabilities)


def _can_review(context: Context) -> bool:
    """A mini app has no diff, and in a terminal these names belong to the program."""
    task = context.task
    return bool(task and task.ui_mode is UiMode.VISUAL and not getattr(context.app, "IS_MINI", False))


# fmt: off
COMMANDS = [
    Command("task", "", "Hide or show the list", lambda c, _: c.screen.toggle_tasks()),
    Command("task list", "", "Browse the tasks", lambda c, _: c.screen.go_to(c.screen.tasks)),
    Command("task status", "[task]", "Show where it stands", tasks.show_status),
    Command("task cancel", "[task]", "Stop its turn", tasks.cancel),
    Command("agents", "", "Go to a subagent", lambda c, _: tasks.choose_relative(c)),
    _on_task("model", "[name]", "Change model or agent", Capability.MODELS, agents.choose_model),
    Command("plan", "[prompt]", "Plan first, or stop planning", modes.toggle_planning, modes.can_plan, True),
    Command("diff", "", "Review what it changed", lambda c, _: review.open_diff(c, c.task) if c.task else None,
            _can_review),
    Command("rewind", "[turn|undo]", "Go back to before a prompt",
            lambda c, argument: rewind.run_command(c, c.task, argument) if c.task else None,
            lambda c: c.task and can_rewind(c.task) and _can_review(c)),
    _on_task("goal", "[objective]", "Work towards a goal", Capability.GOAL, task_settings.start_goal),
    _on_task("compact", "", "Sum up, to free context", Capability.COMPACT,
             lambda c, task, _: task_settings.compact(c, task)),
    _on_task("clear", "", "Forget what was said", Capability.CLEAR,
             lambda c, task, _: task_settings.clear(c, task)),
    Command("settings", "", "Settings and keys", lambda c, _: general.open_settings(c)),
    Command("help", "", "List every key", lambda c, _: general.open_help(c)),
]
# fmt: on


def offered(context: Context) -> list[AgentCommand]:
    return [AgentCommand(name=it.name, description=it.description, hint=it.hint) for it in COMMANDS if it.when(context)]


def find(context: Context, draft: str) -> tuple[Command, str] | None:
    """The command that a draft calls, and what follows its name."""
    for command in sorted(COMMANDS, key=lambda command: -len(command.name)):
        pattern = "/" + command.name.replace(" ", " +") + r"(?:\s+|$)"
        if (called := re.match(pattern, draft, re.IGNORECASE)) and command.when(context):
            return command, draft[called.end() :].strip()
    return None


async def run(context: Context, command: Command, argument: str) -> None:
    if argument and not command.hint:
        advice = "To send this as a message, put a space before it."
        raise CockpitError(Code.INVALID_REQUEST, f"/{command.name} takes nothing after it. {advice}")
    if running := command.run(context, argument):
        await running


async def warn_of_unknown_command(context: Context, task: Task | None, recipient: Recipient, draft: str) -> None:
    """Refuse an unknown command the first time it is sent, because a typo would cost a turn.

    A terminal task is exempt, since Cockpit does not know its program's commands.
    """
    word = _WORD.match(draft)
    if not word or draft == context.unknown_command_draft or (task and task.ui_mode is UiMode.TERMINAL):
        return
    async with aclosing(agent_commands(context.session, recipient)) as listings:
        async for advertised in listings:
            if any(command.name == word[1] for command in advertised):
                return
    context.unknown_command_draft = draft
    again = f"Press {context.session.keys['composer.send']} again to send it as it is."
    raise CockpitError(Code.INVALID_REQUEST, f"There is no command /{word[1]} here. {again}")
