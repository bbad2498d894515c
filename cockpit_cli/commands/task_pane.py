"""`task pane`, and the pane that `task create` and `task run` can open."""

from typing import Annotated

from typer import Option

from cockpit_cli.commands import options
from cockpit_cli.commands.parsing import Family
from cockpit_cli.commands.session import Json, session
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.panes import FindMultiplexer, OpenPane, PaneMode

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
    return OpenPane(task_id=task_id, mode=mode, workspace_group=workspace_group, environment=session().environment())


async def plan_pane(is_wanted: bool, workspace_group: str | None) -> OpenPane | None:
    """Refuses before a task is created for a pane that cannot open."""
    if workspace_group is not None and not is_wanted:
        raise CockpitError(Code.OPTION_CONFLICT, "--workspace-group needs --pane.")
    if not is_wanted:
        return None
    planned = open_pane("", workspace_group=workspace_group)
    await session().call(FindMultiplexer(environment=planned.environment))
    return planned


async def open_planned(planned: OpenPane | None, task_id: str) -> Json:
    """The fields to stand beside `data`. The task stands even if its pane fails, so that is no error."""
    if planned is None:
        return {}
    try:
        return {"pane": await session().call(planned.model_copy(update={"task_id": task_id}))}
    except CockpitError as error:
        await session().send({"err": f"cockpit: {error.message}\n"})
        return {"paneError": {"code": error.code, "message": error.message}}
