"""Say something to a task, and manage what waits in its mailbox."""

from cockpit_server.protocol.mailbox import Message
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import AbsolutePath, Environment, IdempotencyKey, PromptText
from cockpit_server.protocol.operations.base import TaskChange, TaskQuery
from cockpit_server.protocol.rights import ForCrew, ForTask, InSupervised, OwnerFrom, Rights
from cockpit_server.protocol.tasks import Task


class SentMessage(Model):
    task_id: str
    task: Task
    message: Message


class SendMessage(TaskChange[SentMessage]):
    """Queue a prompt, waking a stopped agent for it. A terminal gets the text typed, then Enter."""

    op = "task.send"
    rights = Rights(
        task=ForTask.DIRECTS_NAMED_TASK,
        supervised=InSupervised.ALLOWED,
        crew_on_own_task=ForCrew.NEVER,
        owner_on_crew_task=OwnerFrom.APP_OR_DEVICE,
        device=True,
    )
    text: PromptText = ""
    media: list[AbsolutePath] = []
    steer: bool = False  # join the running turn instead of waiting for its end
    send_key: IdempotencyKey | None = None
    environment: Environment | None = None  # used only by a task that lost its own in a restart


class Queue(Model):
    task_id: str
    messages: list[Message]
    held: bool  # after a failure the queue waits for a resume or a new message


class ListQueue(TaskQuery[Queue]):
    """The messages that wait, and those whose delivery is in doubt."""

    op = "queue.list"
    rights = Rights(task=ForTask.ALLOWED, device=True)
    all: bool = False  # every message that the task was ever sent


class EditMessage(TaskChange[Message]):
    op = "queue.edit"
    rights = Rights(
        task=ForTask.DIRECTS_NAMED_TASK,
        own_tasks_only=True,
        supervised=InSupervised.ALLOWED,
        owner_on_crew_task=OwnerFrom.APP_OR_DEVICE,
        device=True,
    )
    message_id: str
    text: PromptText


class SteerMessage(TaskChange[Message]):
    """Move a queued message into the running turn."""

    op = "queue.steer"
    rights = Rights(
        task=ForTask.DIRECTS_NAMED_TASK,
        supervised=InSupervised.ALLOWED,
        owner_on_crew_task=OwnerFrom.APP_OR_DEVICE,
        device=True,
    )
    message_id: str


class RemoveMessage(TaskChange[Message]):
    """Withdraw a queued message, or take an unconfirmed one off the list."""

    op = "queue.remove"
    rights = Rights(
        task=ForTask.ALLOWED,
        own_tasks_only=True,
        supervised=InSupervised.ALLOWED,
        owner_on_crew_task=OwnerFrom.ANYWHERE,
        device=True,
    )
    message_id: str


class WithdrawMessages(TaskChange[list[Message]]):
    """Take back all that the owner has queued, oldest first, so that it does not run once a turn is stopped."""

    op = "queue.withdraw"
    rights = Rights(owner_on_crew_task=OwnerFrom.APP_OR_DEVICE, device=True)
