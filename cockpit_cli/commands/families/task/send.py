"""`task send`, `task wait` and `task queue`: messages to a task, and its reports."""

from typing import Annotated

from typer import Argument, Option

from cockpit_cli.commands import options
from cockpit_cli.commands.invocation import invocation
from cockpit_cli.commands.options import TaskId
from cockpit_cli.commands.output import success
from cockpit_cli.commands.parsing import Family, with_default_verb
from cockpit_cli.commands.results import Waited, WaitError
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operation import Operation, Result
from cockpit_server.protocol.operations.messages import (
    EditMessage,
    ListQueue,
    RemoveMessage,
    SendMessage,
    SentMessage,
    SteerMessage,
)
from cockpit_server.protocol.operations.reading import WaitForReport, WaitResult
from cockpit_server.protocol.tasks import Task

app = Family()


async def call_after(task: Task, wait: Operation[Result]) -> Result | Waited:
    """The wait's result. If it fails, or the server goes away, the answer is the task with a `wait_error`."""

    def failed(error: CockpitError) -> Waited:
        return Waited(task_id=task.id, task=task, wait_error=WaitError(code=error.code, message=error.message))

    fallback = success(
        invocation(), failed(CockpitError(Code.TASK_SERVER_UNREACHABLE, "The server did not come back."))
    )
    await invocation().send({"resume": task.id, "fallback": fallback, "details": {"taskId": task.id}})
    try:
        return await invocation().call(wait)
    except CockpitError as error:
        return failed(error)


async def wait_after(task: Task, wait: WaitForReport) -> Waited:
    got = await call_after(task, wait.model_copy(update={"task_id": task.id}))
    if isinstance(got, Waited):
        return got
    return Waited(task_id=task.id, task=got.task, report=got.report, timeout=got.timeout, message=got.message)


@app.verb("send")
async def send(
    task_id: options.TaskId,
    text: options.Text = None,
    text_file: options.TextFile = None,
    stdin: options.Stdin = False,
    media: options.Media = None,
    steer: Annotated[bool, Option("--steer", help="Cut into the running turn instead of queueing.")] = False,
    wait: Annotated[bool, Option("--wait", help="Wait for the report of the turn that takes it.")] = False,
    timeout: options.Timeout = None,
) -> SentMessage | Waited:
    """Send a message. Without text, press Enter in a terminal."""
    if timeout is not None and not wait:
        raise CockpitError(Code.OPTION_CONFLICT, "--timeout needs --wait.")
    waiting = WaitForReport(task_id=task_id, timeout=options.seconds(timeout))  # checked before anything is sent
    message = SendMessage(
        task_id=task_id,
        text=options.optional_text(text, text_file, stdin) or "",
        media=options.paths(media),
        steer=steer,
        send_key=invocation().request_id,
        environment=invocation().environment(),
    )
    sent = await invocation().call(message)
    waiting.message_id = sent.message.id
    return await wait_after(sent.task, waiting) if wait else sent


@app.verb("wait")
async def wait(
    task_id: options.TaskId,
    since: Annotated[int | None, Option(metavar="SEQ", help="Wait for the first report after this one.")] = None,
    timeout: options.Timeout = None,
) -> WaitForReport | WaitResult:
    """Return the latest report of a task at rest, or wait for its next one."""
    since = invocation().resume if since is None else since
    waiting = WaitForReport(task_id=task_id, since=since, timeout=options.seconds(timeout))
    if since is None:
        now = await invocation().call(WaitForReport(task_id=task_id, timeout=0))
        if not now.timeout:
            return now
        # Fixed from here on, so that a wait that reconnects cannot skip the report of a turn that was cut short.
        waiting.since = now.since
        await invocation().send({"resume": now.since})
    return waiting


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
