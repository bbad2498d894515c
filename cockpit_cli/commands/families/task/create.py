"""`task create` and `task run`, which take the same options, and the pane that they can open."""

from typing import Annotated, Any, cast

from typer import Option

from cockpit_cli.commands import options
from cockpit_cli.commands.families.specialists import folder
from cockpit_cli.commands.families.task.send import call_after, wait_after
from cockpit_cli.commands.families.task.worktrees import offer_to_copy
from cockpit_cli.commands.invocation import Json, invocation
from cockpit_cli.commands.output import failure
from cockpit_cli.commands.parsing import Family, with_options
from cockpit_cli.commands.results import DelegatedFindings, Waited, WithFields
from cockpit_server.protocol.agents import UiMode
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operation import Operation
from cockpit_server.protocol.operations.forge import CreateFromForge
from cockpit_server.protocol.operations.lifecycle import CreatedTask, CreateTask, FindCreatedTask
from cockpit_server.protocol.operations.panes import FindMultiplexer, OpenPane, PaneMode
from cockpit_server.protocol.operations.reading import GetTask, WaitForReport
from cockpit_server.protocol.operations.specialists import Delegate, Delegated, Findings, WaitForSpecialist
from cockpit_server.protocol.specialists import Thinking
from cockpit_server.protocol.studio import StudioKind


def _specialist_options(
    profile: Annotated[str | None, Option(metavar="NAME", help="Start a specialist. See `cockpit profiles`.")] = None,
    parent_context: Annotated[
        str | None, Option(metavar="TEXT", help="For a specialist: what you know that the files do not say.")
    ] = None,
    proposed_change: Annotated[
        list[str] | None, Option(metavar="TEXT", help="For a specialist: a change that you intend. Can be repeated.")
    ] = None,
    conversation_id: Annotated[
        str | None, Option(metavar="ID", help="Keep the specialist under this name, or go on with it.")
    ] = None,
    resume: Annotated[str | None, Option(metavar="TASK", help="Go on with this specialist.")] = None,
    compare: Annotated[bool, Option("--compare", help="Run the profile's first two models side by side.")] = False,
    thinking: Annotated[Thinking | None, Option(help="For a specialist whose profile sets none.")] = None,
    fast: Annotated[bool, Option("--fast", help="For a specialist: the priority service tier.")] = False,
) -> dict[str, Any]:
    """The fields of `Delegate` that were given."""
    fields = {
        "profile": profile,
        "parent_context": parent_context,
        "proposed_changes": proposed_change or None,
        "conversation_id": conversation_id,
        "task_id": resume,
        "compare": compare or None,
        "thinking": thinking,
        "fast": fast or None,
    }
    given = {name: value for name, value in fields.items() if value is not None}
    if given and profile is None:
        raise CockpitError(Code.OPTION_REQUIRED, "That option is for a specialist, and needs --profile.")
    return given


def _delegation(task: CreateTask, fields: dict[str, Any], workspace_group: str | None, background: bool) -> Delegate:
    if isinstance(task, CreateFromForge):
        raise CockpitError(Code.OPTION_CONFLICT, "--profile cannot be combined with --issue or --pr.")
    here = None if task.directory or task.project else folder()
    return Delegate(task=task, folder=here, workspace_group=workspace_group, background=background, **fields)


def _findings_of(task_id: str, timeout: float) -> WaitForSpecialist:
    return WaitForSpecialist(specialist=task_id, timeout=timeout, until_approval=True)


async def _wait_for_findings(task: CreatedTask, timeout: float) -> Findings | Waited:
    findings = await call_after(task, _findings_of(task.id, timeout))
    if isinstance(findings, Waited):
        return findings
    warnings = task.warnings if isinstance(task, Delegated) else []
    return DelegatedFindings(**dict(findings), warnings=warnings, replayed=task.replayed)


pane_app = Family()

WithPane = Annotated[bool, Option("--pane", help="Show the task in a new tmux or HerdR pane.")]
WorkspaceGroup = Annotated[str | None, Option(metavar="NAME", help="In HerdR, the workspace that the pane opens in.")]


@pane_app.verb("pane")
def open_pane(
    task_id: options.TaskId,
    mode: Annotated[PaneMode | None, Option(help="Default: attach to a shell or an agent's interface.")] = None,
    workspace_group: WorkspaceGroup = None,
) -> OpenPane:
    """Show a task in a new tmux or HerdR pane, without taking the focus."""
    return OpenPane(task_id=task_id, mode=mode, workspace_group=workspace_group, environment=invocation().environment())


async def _plan_pane(is_wanted: bool, workspace_group: str | None) -> OpenPane | None:
    """Check that a pane can open, before a task is created for it."""
    if workspace_group is not None and not is_wanted:
        raise CockpitError(Code.OPTION_CONFLICT, "--workspace-group needs --pane.")
    if not is_wanted:
        return None
    planned = open_pane("", workspace_group=workspace_group)
    await invocation().call(FindMultiplexer(environment=planned.environment))
    return planned


async def _open_planned_pane(planned: OpenPane | None, task_id: str) -> Json:
    """The fields to print next to `data`. The task exists even if its pane fails, so that is not an error."""
    if planned is None:
        return {}
    try:
        return {"pane": await invocation().call(planned.model_copy(update={"task_id": task_id}))}
    except CockpitError as error:
        await invocation().send({"err": f"cockpit: {error.message}\n"})
        return {"paneError": {"code": error.code, "message": error.message}}


app = Family()
_LAST_ATTEMPT = 3


@with_options(launch_options=options.launch_options)
def _create_options(
    *,
    instruction: options.Instruction = None,
    instruction_file: options.InstructionFile = None,
    stdin: options.Stdin = False,
    name: Annotated[str | None, Option(metavar="TEXT", help="Default: a short title, from the instruction.")] = None,
    agent_type: options.AgentType = None,
    command: Annotated[str | None, Option(metavar="LINE", help="What a terminal task runs.")] = None,
    directory: Annotated[str | None, Option(metavar="PATH|master", help="Default: a new temporary folder.")] = None,
    studio: Annotated[StudioKind | None, Option(help="Make a 3D model or a picture book, in a new Studio.")] = None,
    project: Annotated[str | None, Option(metavar="ID|NAME", help="Start in this project.")] = None,
    worktree: Annotated[str | None, Option(metavar="BRANCH", help="Work in a new git worktree.")] = None,
    issue: Annotated[
        str | None,
        Option("--issue", "--pr", metavar="NUMBER|URL", help="Work on this issue or pull request, in a new worktree."),
    ] = None,
    base: Annotated[
        str | None, Option(metavar="REF", help="Begin a worktree there. A remote, such as origin, is fetched first.")
    ] = None,
    approval_mode: options.ApprovalMode = None,
    plan: Annotated[bool, Option("--plan", help="Change nothing until a plan is accepted.")] = False,
    model: Annotated[str | None, Option(metavar="ID", help="Default: the agent's own choice.")] = None,
    launch_options: dict[str, Any],
    ui_mode: Annotated[UiMode | None, Option(help="terminal: the agent's own interface.")] = None,
    system_prompt: Annotated[
        str | None, Option("--system-prompt", "--system-prompt-preset", metavar="NAME", help="A saved system prompt.")
    ] = None,
    smart_routing: Annotated[
        bool, Option("--smart-routing", help="Let your own model choose agent, model, effort and folder.")
    ] = False,
    account: Annotated[
        str | None,
        Option("--account", "--claude-profile", "--codex-profile", metavar="NAME", help="Default: auto."),
    ] = None,
    browser_identity: Annotated[str | None, Option(metavar="NAME", help="Its browser profile.")] = None,
    branch_from: Annotated[str | None, Option(metavar="TASK", help="Begin with that task's conversation.")] = None,
    confirm_stop: Annotated[bool, Option("--confirm-stop", help="Stop that task's turn, if it is in one.")] = False,
    media: options.Media = None,
    env: options.Env = None,
    parent_task_id: Annotated[str | None, Option(metavar="TASK", help="Default: the calling task.")] = None,
    top_level: Annotated[bool, Option("--top-level", help="Give the task no parent.")] = False,
    pin: Annotated[bool, Option("--pin", help="Pin the task.")] = False,
    create_key: Annotated[str | None, Option(metavar="KEY", help="A repeat with this key gets the same task.")] = None,
) -> CreateTask:
    if issue is not None and directory is None and project is None:
        directory = "."
    create = CreateTask(
        instruction=options.optional_text(instruction, instruction_file, stdin) or "",
        name=name,
        agent_type=agent_type,
        command=command,
        directory=options.directory(directory),
        studio=studio,
        project=project,
        worktree=worktree,
        base=base,
        approval_mode=approval_mode,
        plan=plan,
        model=model,
        **launch_options,
        ui_mode=ui_mode,
        system_prompt=system_prompt,
        smart_routing=smart_routing,
        account=account,
        browser_identity=browser_identity,
        branch_from=branch_from,
        confirm_stop=confirm_stop,
        media=options.paths(media),
        extra_environment=options.variables(env),
        environment=invocation().environment(),
        parent_task_id=parent_task_id,
        top_level=top_level,
        pin=pin,
        create_key=invocation().request_id if create_key is None else create_key,
    )
    return create if issue is None else CreateFromForge.of(create, issue)


@app.verb("create")
@with_options(creation=_create_options, specialist=_specialist_options)
async def create(
    creation: CreateTask,
    specialist: Json,
    pane: WithPane = False,
    workspace_group: WorkspaceGroup = None,
) -> WithFields:
    """Start a task, and return at once."""
    return WithFields(*await _create(creation, specialist, pane, workspace_group, background=True))


@app.verb("run")
@with_options(creation=_create_options, specialist=_specialist_options)
async def run(
    creation: CreateTask,
    specialist: Json,
    timeout: options.Timeout = None,
    pane: WithPane = False,
    workspace_group: WorkspaceGroup = None,
) -> Waited | Findings | WithFields:
    """Start a task, and wait for its first report."""
    wait = WaitForReport(task_id="", since=0, timeout=options.seconds(timeout))  # checked before anything is created
    if task_id := invocation().resume:  # the wait was cut off, and the create key may have expired since
        if specialist:
            return await invocation().call(_findings_of(task_id, options.seconds(timeout)))
        return await wait_after(await invocation().call(GetTask(task_id=task_id, turns=0)), wait)
    created, opened = await _create(creation, specialist, pane, workspace_group, background=False)
    if specialist:
        return WithFields(await _wait_for_findings(created, options.seconds(timeout)), opened)
    waited = await wait_after(created, wait)
    waited.replayed, waited.smart_routing, waited.account = created.replayed, created.smart_routing, created.account
    return WithFields(waited, opened)


async def _create(
    creation: CreateTask, specialist: Json, pane: bool, group: str | None, background: bool
) -> tuple[CreatedTask, Json]:
    """The task, and the fields that describe its pane."""
    await offer_to_copy(creation)
    planned = await _plan_pane(pane, group) if pane or not specialist else None
    operation = _delegation(creation, specialist, group, background) if specialist else creation
    created = await _create_once(operation)
    return created, await _open_planned_pane(planned, created.id)


async def _create_once(creation: CreateTask | Delegate) -> CreatedTask:
    assert creation.create_key
    unknown = CockpitError(
        Code.TASK_CREATE_OUTCOME_UNKNOWN,
        f"The server went away, and the task may exist. Repeat the command with --create-key {creation.create_key}.",
    )
    details = {"createKey": creation.create_key}
    await invocation().send({"fallback": failure(invocation(), unknown, **details), "details": details})
    if invocation().attempt <= _LAST_ATTEMPT:
        return await invocation().call(cast(Operation[CreatedTask], creation))  # a `Delegated` is one too
    # The creation itself may be what breaks the connection, so from now on only look.
    try:
        return await invocation().call(FindCreatedTask(create_key=creation.create_key))
    except CockpitError as error:
        if error.code != Code.TASK_CREATE_NOT_FOUND:
            raise
    raise CockpitError(Code.TASK_CREATE_INTERRUPTED, "The connection kept breaking, and no task was created.")
