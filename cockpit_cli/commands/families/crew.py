"""`crew`: resident agents. The verbs for their chats are in `crew_chat`."""

from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar, get_args

from typer import Argument, Option

from cockpit_cli.commands import options
from cockpit_cli.commands.invocation import invocation
from cockpit_cli.commands.parsing import Family, with_options
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.crews import MemberTrust
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations import crews

CrewName = Annotated[str | None, Argument(metavar="CREW", help="Its id or name. In a Crew's session: itself.")]
Platform = Annotated[str, Option("--platform", metavar="PLATFORM", help="The chat.")]
_Word = TypeVar("_Word", bound=str)


# The `crew` commands check values themselves, because their error codes differ from the parser's.


def message_text(
    text: options.Text = None, text_file: options.TextFile = None, stdin: options.Stdin = False
) -> str | None:
    try:
        given = options.optional_text(text, text_file, stdin)
    except CockpitError as error:
        is_missing = error.message.endswith(("No such file or directory.", "Is a directory.", "Not a directory."))
        if error.code == Code.FILE_UNREADABLE and is_missing:
            raise CockpitError(Code.FILE_NOT_FOUND, error.message) from None
        raise
    if text_file is not None and not given:
        raise CockpitError(Code.INVALID_ARGUMENTS, f"{text_file} is empty.")
    return given and given.replace("\0", "")


def only_one(**values: str | None) -> tuple[str, str]:
    """The name and value of the one option that was given."""
    given = [(name, value) for name, value in values.items() if value is not None]
    if len(given) != 1:
        code = Code.OPTION_CONFLICT if given else Code.OPTION_REQUIRED
        raise CockpitError(code, f"Give {' or '.join(f'--{name}' for name in values)}.")
    return given[0]


def one_of(option: str, given: str, *choices: _Word) -> _Word:
    for choice in choices:
        if choice == given:
            return choice
    raise CockpitError(Code.OPTION_VALUE_INVALID, f"{option} takes {' or '.join(choices)}.")


def whole_number(option: str, given: str, least: int = 1) -> int:
    if given.isascii() and given.isdecimal() and len(given) < 19 and int(given) >= least:
        return int(given)
    raise CockpitError(Code.OPTION_VALUE_INVALID, f"{option} takes a whole number from {least}.")


app = Family("Resident agents that take requests from you, from chats and from schedules.")


@with_options(launch_options=options.launch_options)
def _agent_options(
    *,
    agent_type: options.AgentType = None,
    model: Annotated[str | None, Option("--model", metavar="MODEL", help="Empty: the agent's default.")] = None,
    launch_options: dict[str, Any],
    approval_mode: options.ApprovalMode = None,
    project: Annotated[
        str | None, Option("--project", metavar="PROJECT", help="Where it works. Empty: in its home.")
    ] = None,
) -> dict[str, Any]:
    if approval_mode not in (None, *ApprovalMode):
        message = f"There is no approval mode {approval_mode!r}. Choose from: {', '.join(ApprovalMode)}."
        raise CockpitError(Code.INVALID_ARGUMENTS, message, field="approvalMode")
    return {
        "agent_type": agent_type,
        "model": model,
        **launch_options,
        "approval_mode": approval_mode,
        "project": project,
    }


@app.verb("list")
def list_crews() -> crews.ListCrews:
    """List the Crews."""
    return crews.ListCrews()


@app.verb("get")
def get(crew: CrewName = None) -> crews.GetCrew:
    """Show its settings and its state."""
    return crews.GetCrew(crew=crew)


@app.verb("create")
@with_options(agent_options=_agent_options)
def create(
    name: Annotated[str, Option("--name", metavar="NAME", help="What it is called.")], agent_options: dict[str, Any]
) -> crews.CreateCrew:
    """Make a Crew and its home folder, and start it."""
    return crews.CreateCrew(
        name=name, **agent_options, create_key=invocation().request_id, environment=invocation().environment()
    )


@app.verb("update")
@with_options(agent_options=_agent_options)
def update(
    crew: CrewName = None,
    name: Annotated[str | None, Option("--name", metavar="NAME", help="What it is called.")] = None,
    *,
    agent_options: dict[str, Any],
    heartbeat: Annotated[str | None, Option(metavar="on|off", help="The periodic check.")] = None,
    heartbeat_interval: Annotated[str | None, Option(metavar="MINUTES", help="30, 60 and so on, to 240.")] = None,
    heartbeat_hours: Annotated[str | None, Option(metavar="HH:MM-HH:MM", help="In local time; or always.")] = None,
    heartbeat_skip: Annotated[
        str | None, Option(metavar="on|off", help="Leave out checks while it is settled.")
    ] = None,
    member_trust: Annotated[
        str | None, Option(metavar="colleagues|strict", help="With strict, only you can have it change its settings.")
    ] = None,
) -> crews.UpdateCrew:
    """Change its settings. Another agent or place applies once the running turn has ended."""
    minutes = None if heartbeat_interval is None else whole_number("--heartbeat-interval", heartbeat_interval, least=0)
    change = crews.UpdateCrew(
        crew=crew,
        name=name,
        **agent_options,
        heartbeat=_on_off("--heartbeat", heartbeat),
        heartbeat_interval=minutes,
        heartbeat_hours=heartbeat_hours,
        heartbeat_skip=_on_off("--heartbeat-skip", heartbeat_skip),
        member_trust=None if member_trust is None else one_of("--member-trust", member_trust, *get_args(MemberTrust)),
    )
    if change == crews.UpdateCrew(crew=crew):
        raise CockpitError(Code.OPTION_REQUIRED, "Name a setting to change. See `cockpit crew update --help`.")
    return change


@app.verb("instructions")
def instructions(
    crew: CrewName = None,
    get: Annotated[bool, Option("--get", help="Show it.")] = False,
    set_stdin: Annotated[bool, Option("--set-stdin", help="Replace it with standard input, and commit it.")] = False,
) -> crews.GetInstructions | crews.SetInstructions:
    """Read or replace its AGENTS.md."""
    if get == set_stdin:
        raise CockpitError(Code.OPTION_CONFLICT if get else Code.OPTION_REQUIRED, "Give either --get or --set-stdin.")
    return (
        crews.GetInstructions(crew=crew) if get else crews.SetInstructions(crew=crew, content=invocation().read_stdin())
    )


@app.verb("icon")
def icon(
    crew: CrewName = None,
    file: Annotated[str | None, Option(metavar="PATH", help="An image, whose centre is used.")] = None,
    remove: Annotated[bool, Option("--remove", help="Go back to its initial.")] = False,
) -> crews.SetCrewIcon:
    """Set its picture, which is also its avatar in a connected chat."""
    if (file is not None) == remove:
        raise CockpitError(Code.OPTION_CONFLICT if remove else Code.OPTION_REQUIRED, "Give either --file or --remove.")
    return crews.SetCrewIcon(crew=crew, image=options.optional_path(file))


@app.verb("open-home")
def open_home(crew: CrewName = None) -> crews.OpenHome:
    """Open its home folder in the file manager."""
    return crews.OpenHome(crew=crew, environment=invocation().environment())


@app.verb("start")
def start(crew: CrewName = None) -> crews.StartCrew:
    """Let its queue go on, and connect its chats."""
    return crews.StartCrew(crew=crew, environment=invocation().environment())


@app.verb("stop")
def stop(crew: CrewName = None) -> crews.StopCrew:
    """Stop its session and disconnect its chats. Its queue stays."""
    return crews.StopCrew(crew=crew)


@app.verb("restart")
def restart(crew: CrewName = None) -> crews.RestartCrew:
    """Begin a new session, after the messages that wait now."""
    return crews.RestartCrew(crew=crew, environment=invocation().environment())


@app.verb("retry")
def retry(
    crew: CrewName = None,
    message: Annotated[str | None, Option(metavar="ID", help="Send this unconfirmed message again.")] = None,
) -> crews.RetryDelivery:
    """Go on at once after a failure."""
    return crews.RetryDelivery(crew=crew, message_id=message)


@app.verb("status")
def status(crew: CrewName = None) -> crews.GetCrewStatus:
    """Show its state, connections, child tasks, Asks, queue and Autoruns."""
    return crews.GetCrewStatus(crew=crew)


@app.verb("check")
def check(
    crew: CrewName = None,
    settled: Annotated[
        bool, Option("--settled", help="Declare that nothing needs it, so checks can be skipped.")
    ] = False,
    next: Annotated[str | None, Option(metavar="TIME", help="Until then: 14:30, 90m, 2h, or an ISO time.")] = None,
    note: Annotated[str | None, Option(metavar="TEXT", help="Why, or what it waits for.")] = None,
) -> crews.CheckCrew | crews.DeclareSettled:
    """Show all that a periodic check looks at."""
    if settled:
        return crews.DeclareSettled(crew=crew, next=None if next is None else _next_check_time(next), note=note)
    if next is not None or note is not None:
        raise CockpitError(Code.OPTION_REQUIRED, "--next and --note need --settled.")
    return crews.CheckCrew(crew=crew)


@app.verb("send")
@with_options(text=message_text)
def send(crew: CrewName = None, *, text: str | None) -> crews.SendToCrew:
    """Add a message to its queue."""
    if text is None:
        raise CockpitError(Code.OPTION_REQUIRED, "Give the message with --text, --text-file or --stdin.")
    return crews.SendToCrew(
        crew=crew, text=text, send_key=invocation().request_id, environment=invocation().environment()
    )


@app.verb("remove")
def remove(crew: CrewName = None) -> crews.RemoveCrew:
    """Delete its settings and conversation, and move its home to the trash."""
    return crews.RemoveCrew(crew=crew)


def _on_off(option: str, given: str | None) -> bool | None:
    return None if given is None else one_of(option, given, "on", "off") == "on"


def _next_check_time(given: str) -> datetime:
    if moment := options.future_time(given, datetime.now(UTC)):
        return moment
    raise CockpitError(Code.OPTION_VALUE_INVALID, "--next takes a time such as 14:30, 90m, 2h or ISO 8601.")
