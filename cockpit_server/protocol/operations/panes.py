"""Open panes in the owner's tmux or HerdR."""

from typing import Annotated, Literal

from pydantic import StringConstraints

from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import Change, Environment, Query
from cockpit_server.protocol.operations.base import TaskChange
from cockpit_server.protocol.rights import ForTask, InSupervised, OwnerFrom, Rights

PaneMode = Literal["watch", "attach"]
WorkspaceGroup = Annotated[str, StringConstraints(pattern=r"^\w[\w .:/-]{0,99}$")]


class Multiplexer(Model):
    multiplexer: Literal["tmux", "herdr"]


class FindMultiplexer(Query[Multiplexer]):
    """Where this caller's panes would open. It is refused where they could not."""

    op = "pane.multiplexer"
    rights = Rights(task=ForTask.ALLOWED)
    environment: Environment | None = None  # the owner's own, which names their pane


class Pane(Multiplexer):
    task_id: str
    pane_id: str
    mode: Literal[PaneMode, "shell"]
    already_open: bool = False


class OpenPane(TaskChange[Pane]):
    """Show a task beside the owner's pane, without taking the focus."""

    op = "pane.open"
    # A task chooses neither what the pane runs nor where, and cannot type into it.
    rights = Rights(task=ForTask.ALLOWED, supervised=InSupervised.ALLOWED, owner_on_crew_task=OwnerFrom.APP_OR_CLI)
    mode: PaneMode | None = None  # None: attach to a live shell or agent's interface, and watch all else
    workspace_group: WorkspaceGroup | None = None  # in HerdR, the panes of a group share a workspace
    environment: Environment | None = None


class OpenShellPane(Change[Pane]):
    """Open the owner's shell in a task's folder, and give it the focus."""

    op = "pane.shell"
    rights = Rights(owner_on_crew_task=OwnerFrom.APP_OR_CLI)
    task_id: str
    environment: Environment
