"""The `task` tool, which takes the parameters of pi-task's tool of that name."""

import asyncio
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from cockpit_cli.commands.invocation import Json
from cockpit_cli.mcp import tools
from cockpit_server.protocol.client import Client
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.home import task_identity
from cockpit_server.protocol.operation import AbsolutePath, Name, PromptText
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.operations.panes import WorkspaceGroup
from cockpit_server.protocol.operations.specialists import (
    CancelSpecialist,
    Delegate,
    Delegated,
    Findings,
    ListProfiles,
    Profiles,
    WaitForSpecialist,
)
from cockpit_server.protocol.specialists import SpecialistState, Thinking
from cockpit_server.protocol.text import one_line

NAME = "task"
_PURPOSE = (
    "Delegate to a specialist, which sees nothing of this conversation. In the background its result comes to you"
    " as a message: do not poll for it or do its work. Check what it claims."
)
_LISTED_PROFILES = 20
_DESCRIPTION_WIDTH = 160
_ANSWER_SECONDS = 5


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid")

    agent_type: Annotated[Name, Field(description="The specialist's profile.")]
    description: Annotated[Name, Field(description="Three to five words.")]
    prompt: Annotated[
        PromptText,
        Field(description="Goal, scope and references, non-goals, whether it may write, when to stop, how to verify."),
    ]
    parent_context: Annotated[PromptText, Field(description="What you know that the files do not say.")] = ""
    proposed_changes: list[PromptText] = []
    background: Annotated[bool, Field(description="Default true. False waits for the result.")] = True
    cwd: Annotated[AbsolutePath | None, Field(description="An absolute folder. Default: yours.")] = None
    task_id: Annotated[Name | None, Field(description="Go on with this specialist.")] = None
    conversation_id: Annotated[Name | None, Field(description="A name under which to keep it, or go on.")] = None
    compare: Annotated[bool, Field(description="Run two of a read-only profile's models.")] = False
    thinking: Thinking | None = None
    fast: bool | None = None
    runtime: Annotated[str | None, Field(description="The agent to run on, such as claude.")] = None
    workspace_group: WorkspaceGroup | None = None


async def describe(client: Client) -> list[Json]:
    """Its entry in the tool list. The list is empty for a specialist, which may not delegate."""
    try:
        catalogue = await client.call(ListProfiles(folder=_folder(), environment=tools.caller_environment()))
    except CockpitError:  # no server, so far
        catalogue = Profiles(profiles=[], broken=[], may_delegate=True)
    if not catalogue.may_delegate:
        return []
    schema = Request.model_json_schema()
    fields = tools.field_types([schema])
    for name, field in Request.model_fields.items():
        fields[name] |= {"description": field.description} if field.description else {}
    described = {"type": "object", "properties": fields, "required": schema["required"]}
    return [{"name": NAME, "description": "\n".join([_PURPOSE, *_catalogue(catalogue)]), "inputSchema": described}]


async def call(client: Client, arguments: Json) -> tuple[str, bool]:
    """The text for the model, and whether it tells of a failure."""
    request = _checked(arguments)
    if request.background:
        delegated = await client.call(_delegation(request))
        return "\n".join([_started(delegated), *delegated.warnings]), False
    delegating = asyncio.create_task(client.call(_delegation(request)))
    try:
        delegated = await asyncio.shield(delegating)
        findings = await _wait(client, delegated)
    except asyncio.CancelledError:  # nobody would read the result
        await asyncio.shield(_cancel(client, delegating))
        raise
    has_failed = all(each.state is not SpecialistState.DONE for each in findings.comparison or [findings])
    return "\n".join([findings.text or "", *delegated.warnings]), has_failed


def _catalogue(catalogue: Profiles) -> list[str]:
    described, others = catalogue.profiles[:_LISTED_PROFILES], catalogue.profiles[_LISTED_PROFILES:]
    lines = [f"- {profile.name}: {one_line(profile.description, _DESCRIPTION_WIDTH)}" for profile in described]
    named = {"Also": others, "Use unasked where they fit": [each for each in catalogue.profiles if each.proactive]}
    return lines + [f"{label}: {', '.join(each.name for each in found)}." for label, found in named.items() if found]


def _checked(arguments: Json) -> Request:
    try:
        return Request.model_validate({name: value for name, value in arguments.items() if value is not None})
    except ValidationError as error:
        problems = [f"{problem['loc'][0]}: {problem['msg']}" for problem in error.errors(include_input=False)]
        raise CockpitError(Code.INVALID_REQUEST, "; ".join(problems[:20]) + ".") from None


def _delegation(request: Request) -> Delegate:
    task = CreateTask(
        instruction=request.prompt,
        name=request.description,
        agent_type=request.runtime,
        directory=request.cwd,
        create_key=uuid.uuid4().hex,
        environment=tools.caller_environment(),
    )
    same = request.model_dump(include=set(Delegate.model_fields))
    return Delegate(profile=request.agent_type, task=task, folder=_folder(), **same)


async def _wait(client: Client, delegated: Delegated) -> Findings:
    try:
        return await client.call(WaitForSpecialist(specialist=delegated.task_id))
    except CockpitError as error:
        error.details["taskId"] = delegated.task_id
        raise


async def _cancel(client: Client, delegating: asyncio.Task[Delegated]) -> None:
    """The specialist may have started although its id has not yet come back."""
    try:
        delegated = await asyncio.wait_for(delegating, _ANSWER_SECONDS)
    except (TimeoutError, CockpitError):  # it waited for the owner, or was refused
        return
    for task_id in filter(None, [delegated.task_id, delegated.compared_with]):
        with suppress(CockpitError):  # it has just finished
            await client.call(CancelSpecialist(specialist=task_id))


def _started(delegated: Delegated) -> str:
    ids = " and ".join(filter(None, [delegated.task_id, delegated.compared_with]))
    fetching = (
        "The result will come as a message." if delegated.delivery else "Get the result with cockpit_task `wait`."
    )
    return f"The specialist {delegated.profile} works in the background. {fetching}\nTask ID: {ids}"


def _folder() -> str | None:
    """None in a task, because the server already knows a task's folder."""
    return None if task_identity() else str(Path.cwd())
