"""Move a conversation to another account or agent, or into Cockpit."""

from typing import Annotated

from typer import Argument, Option

from cockpit_cli.commands import options
from cockpit_cli.commands.invocation import invocation
from cockpit_cli.commands.options import AgentType, TaskId
from cockpit_cli.commands.parsing import Family
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations import moving

app = Family()


@app.verb("account")
def task_account(
    task_id: TaskId,
    account: Annotated[str | None, Argument(metavar="[ACCOUNT]", help="A name, an id, default or auto.")] = None,
) -> moving.GetTaskAccount | moving.SetTaskAccount:
    """Show a task's account, or resume its conversation under another. That stops a running turn."""
    if account is None:
        return moving.GetTaskAccount(task_id=task_id)
    return moving.SetTaskAccount(task_id=task_id, account=account, environment=invocation().environment())


@app.verb("continue")
def continue_with(
    task_id: TaskId,
    agent_type: AgentType = None,
    account: Annotated[str | None, Option(metavar="NAME", help="Default: the one with the most room.")] = None,
) -> moving.ListAlternatives | moving.ContinueWith:
    """Go on with the last request under another account or agent. With neither named, list those that have room."""
    environment = invocation().environment()
    if agent_type is None and account is None:
        return moving.ListAlternatives(task_id=task_id, environment=environment)
    return moving.ContinueWith(task_id=task_id, agent_type=agent_type, account=account, environment=environment)


@app.verb("import")
def import_conversation(
    session_id: Annotated[str | None, Argument(metavar="[SESSION]", help="Its id, or the start of that.")] = None,
    agent_type: AgentType = None,
    directory: Annotated[
        str | None, Option(metavar="PATH", help="List only those begun in this folder, or go on in it.")
    ] = None,
    limit: Annotated[int | None, Option(metavar="N", help="How many to list. Default: 50.")] = None,
    name: Annotated[str | None, Option(metavar="TEXT", help="Default: the start of its first prompt.")] = None,
    approval_mode: options.ApprovalMode = None,
) -> moving.FindConversations | moving.ImportConversation:
    """List the conversations begun in Claude Code or Codex outside Cockpit, or continue one as a task."""
    folder, environment = options.optional_path(directory), invocation().environment()
    if session_id is None:
        if name is not None or approval_mode is not None:
            raise CockpitError(Code.OPTION_REQUIRED, "Name the conversation too: `cockpit task import SESSION`.")
        most = {} if limit is None else {"limit": limit}
        return moving.FindConversations(agent_type=agent_type, directory=folder, environment=environment, **most)
    if limit is not None:
        raise CockpitError(Code.OPTION_CONFLICT, "--limit is for the list.")
    return moving.ImportConversation(
        session_id=session_id,
        agent_type=agent_type,
        name=name,
        directory=folder,
        approval_mode=approval_mode,
        environment=environment,
    )
