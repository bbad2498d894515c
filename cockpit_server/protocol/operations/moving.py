"""Move a conversation: to another account, to another agent, into Cockpit, or to the agent's own interface."""

from cockpit_server.protocol.agents import FoundConversation
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import AbsolutePath, Change, Count, Environment, Name, Query
from cockpit_server.protocol.operations.base import TaskChange, TaskQuery
from cockpit_server.protocol.operations.lifecycle import CreatedTask
from cockpit_server.protocol.rights import ForCrew, ForTask, OwnerFrom, Rights
from cockpit_server.protocol.tasks import Task


class TaskAccount(Model):
    task_id: str
    agent_type: str
    account: str
    account_profile_id: str | None  # None: the default account
    account_selection: str  # "auto" or "pinned"


class GetTaskAccount(TaskQuery[TaskAccount]):
    op = "task.account.get"
    rights = Rights(task=ForTask.ALLOWED, device=True)


class SetTaskAccount(TaskChange[TaskAccount]):
    """Stops the agent, a running turn included, and resumes its conversation under the other login."""

    op = "task.account.set"
    rights = Rights(
        task=ForTask.WITH_APPROVAL, crew_on_own_task=ForCrew.OWNERS_TURN, owner_on_crew_task=OwnerFrom.APP, device=True
    )
    account: Name  # a name, an id, "default" or "auto"
    environment: Environment | None = None


class Alternative(Model):
    agent_type: str
    label: str
    provider: str  # who would be sent the conversation
    account: str
    used_percent: float | None  # of its fullest window; None where the provider names no limits


class ListAlternatives(TaskQuery[list[Alternative]]):
    """The signed-in accounts and agents with room left that could go on with this task, its own agent first."""

    op = "task.alternatives"
    rights = Rights(task=ForTask.ALLOWED, device=True)
    environment: Environment | None = None


class ContinueWith(TaskChange[Task]):
    """Move a resting task to one of its alternatives, and have it go on with the last request."""

    op = "task.continue"
    rights = Rights(task=ForTask.WITH_APPROVAL, device=True)
    agent_type: str | None = None  # None: its own
    account: Name | None = None  # None: the one with the most room
    environment: Environment | None = None


class FindConversations(Query[list[FoundConversation]]):
    """Those that no task holds, newest first."""

    op = "conversation.find"
    rights = Rights(device=True)
    agent_type: str | None = None
    directory: AbsolutePath | None = None  # only those begun in or below it
    limit: Count = 50
    environment: Environment | None = None


class ImportConversation(Change[CreatedTask]):
    """Make a resting task of a copy of the conversation. The original stays as it is."""

    op = "task.import"
    rights = Rights(device=True)
    session_id: Name  # or its start, if only one begins so
    agent_type: str | None = None
    name: Name | None = None
    directory: AbsolutePath | None = None  # None: where it was begun
    approval_mode: str | None = None
    environment: Environment | None = None


class TakeOver(Change[Task]):
    """Open a resting conversation in the agent's own interface. It comes back when that ends."""

    op = "task.takeover"
    rights = Rights(device=True)
    task_id: str
    environment: Environment | None = None


class TakeBack(Change[Task]):
    op = "task.takeback"
    rights = Rights(device=True)
    task_id: str
