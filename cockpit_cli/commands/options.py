"""Arguments that several families share, and how their values are read. A time that cannot be read gives None."""

import asyncio
import re
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from datetime import time as day_time
from typing import Annotated, Any, Literal

from typer import Argument, Option

from cockpit_cli.commands.invocation import invocation
from cockpit_cli.thin_client import WAIT_SECONDS
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.home import Home
from cockpit_server.protocol.operations.reading import ListTaskSummaries
from cockpit_server.protocol.studio import MASTER
from cockpit_server.protocol.text import one_line


def _complete_task(incomplete: str) -> list[tuple[str, str]]:
    from cockpit_server.protocol.client import Client  # loads httpx, which the server never needs

    async def names() -> list[tuple[str, str]]:
        async with Client(Home.from_environment()) as client:
            return [
                (task.id, one_line(task.name, 50)) for task in await client.without_retries().call(ListTaskSummaries())
            ]

    with suppress(CockpitError):
        return [(task_id, name) for task_id, name in asyncio.run(names()) if task_id.startswith(incomplete)]
    return []


Boolean = Literal["true", "false"]
TaskId = Annotated[str, Argument(metavar="TASK", help="A task's id.", autocompletion=_complete_task)]
Env = Annotated[list[str] | None, Option(metavar="NAME[=VALUE]", help="Add a variable. Can be repeated.")]
Stdin = Annotated[bool, Option("--stdin", help="Read the text from standard input.")]
Timeout = Annotated[float | None, Option(metavar="SECONDS", help=f"Give up waiting (default {WAIT_SECONDS}).")]
Media = Annotated[list[str] | None, Option(metavar="PATH", help="Attach an image. Can be repeated.")]
Instruction = Annotated[str | None, Option(metavar="TEXT", help="What the task should do.")]
InstructionFile = Annotated[str | None, Option(metavar="PATH", help="Read the instruction from a file.")]
Text = Annotated[str | None, Option("--text", metavar="TEXT", help="The message.")]
TextFile = Annotated[str | None, Option(metavar="PATH", help="Read the message from a file.")]
AgentType = Annotated[str | None, Option(metavar="AGENT", help="One of `cockpit agents`, such as claude or codex.")]
ApprovalMode = Annotated[str | None, Option(metavar="MODE", help="supervised, accept-edits, auto or full-access.")]


def launch_options(
    effort: Annotated[str | None, Option(metavar="LEVEL", help="Reasoning effort, such as low or high.")] = None,
    service_tier: Annotated[
        str | None, Option(metavar="TIER", help="Where the model has it: standard, fast or ultrafast.")
    ] = None,
) -> dict[str, Any]:
    """The flags for the fields of `LaunchOptions`, except the model, which each command describes in its own way."""
    return {"effort": effort, "service_tier": service_tier}


def boolean(given: Boolean | None) -> bool | None:
    return None if given is None else given == "true"


def optional_text(given: str | None, file: str | None, stdin: bool) -> str | None:
    if (given is not None) + (file is not None) + stdin > 1:
        raise CockpitError(
            Code.INPUT_SOURCE_CONFLICT, "Give the text in one way: as a value, a file or standard input."
        )
    if file is not None:
        return invocation().read_file(file)
    return invocation().read_stdin() if stdin else given


def required_text(what: str, given: str | None, file: str | None, stdin: bool) -> str:
    text = optional_text(given, file, stdin)
    if text is None:
        raise CockpitError(Code.OPTION_REQUIRED, f"Give the {what} as a value, a file or --stdin.")
    return text


def variables(assignments: list[str] | None) -> dict[str, str]:
    return dict(map(_variable, assignments or []))


def _variable(assignment: str) -> tuple[str, str]:
    name, equals, value = assignment.partition("=")
    if not equals and name not in invocation().variables():
        raise CockpitError(Code.INVALID_OPTION, f"--env {name}: that variable is not set in this shell.")
    return name, value if equals else invocation().variables()[name]


def optional_path(given: str | None) -> str | None:
    return None if given is None else invocation().path(given)


def directory(given: str | None) -> str | None:
    """The bare word `master` names the Master's folder, while `./master` is a folder like any other."""
    return given if given == MASTER else optional_path(given)


def paths(given: list[str] | None) -> list[str]:
    return [invocation().path(path) for path in given or []]


def seconds(timeout: float | None) -> float:
    """The time that is left to wait. A wait that reconnects keeps its first deadline."""
    allowed = WAIT_SECONDS if timeout is None else timeout
    return max(0, allowed - (time.time() - invocation().started_at)) if invocation().is_late else allowed


_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def exact_time(given: str) -> datetime | None:
    """An ISO 8601 time. One without an offset stays naive, so that the machine that acts on it uses its own zone."""
    with suppress(ValueError):
        return datetime.fromisoformat(given.strip().upper())
    return None


def past_time(given: str, now: datetime) -> datetime | None:
    """An age such as 2h, or an exact time."""
    with suppress(ValueError, OverflowError):
        if (age := _duration(given)) is not None:
            return now - age
        return _in_utc(exact_time(given))
    return None


def future_time(given: str, now: datetime) -> datetime | None:
    """A delay such as 90m, the next time that the local clock shows 14:30, or an exact time."""
    with suppress(ValueError, OverflowError):
        if (delay := _duration(given.removeprefix("+"))) is not None:
            return now + delay
        if clock := re.fullmatch("([0-9]{1,2}):([0-9]{2})", given):
            today = datetime.combine(now.astimezone().date(), day_time(int(clock[1]), int(clock[2])))
            return _in_utc(today if today.astimezone() > now else today + timedelta(days=1))
        return _in_utc(exact_time(given))
    return None


def _duration(given: str) -> timedelta | None:
    found = re.fullmatch("([0-9]+)([smhd])", given)
    return timedelta(**{_UNITS[found[2]]: int(found[1])}) if found else None


def _in_utc(moment: datetime | None) -> datetime | None:
    return moment and moment.astimezone(UTC)
