"""`task queue`: the messages that wait for a task."""

from typing import Annotated

from typer import Argument, Option

from cockpit_cli.commands import options
from cockpit_cli.commands.options import TaskId
from cockpit_cli.commands.parsing import Family, with_default_verb
from cockpit_server.protocol.operations.messages import EditMessage, ListQueue, RemoveMessage, SteerMessage

queue = Family("List, edit and remove the messages that wait for a task.", cls=with_default_verb("list"))
MessageId = Annotated[str, Argument(metavar="MESSAGE", help="A message's id.")]


@queue.verb("list")
def list_queue(
    task_id: TaskId, all: Annotated[bool, Option("--all", help="Every message, with its receipt.")] = False
) -> ListQueue:
    """List the queued and unconfirmed messages. The word `list` can be left out."""
    return ListQueue(task_id=task_id, all=all)


@queue.verb("edit")
def edit_queued(
    task_id: TaskId,
    message_id: MessageId,
    text: options.Text = None,
    text_file: options.TextFile = None,
    stdin: options.Stdin = False,
) -> EditMessage:
    """Replace a queued message's text. It keeps its place."""
    new_text = options.required_text("new text", text, text_file, stdin)
    return EditMessage(task_id=task_id, message_id=message_id, text=new_text)


@queue.verb("steer")
def steer_queued(task_id: TaskId, message_id: MessageId) -> SteerMessage:
    """Move a queued message into the running turn."""
    return SteerMessage(task_id=task_id, message_id=message_id)


@queue.verb("remove")
def remove_queued(task_id: TaskId, message_id: MessageId) -> RemoveMessage:
    """Withdraw a queued message, or take an unconfirmed one off the list."""
    return RemoveMessage(task_id=task_id, message_id=message_id)
