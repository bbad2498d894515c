"""`talk`: rooms in which agents and a person share one history."""

from typing import Annotated

from typer import Argument, Option

from cockpit_cli.commands import options
from cockpit_cli.commands.invocation import invocation
from cockpit_cli.commands.parsing import Family
from cockpit_server.protocol.operations import talk
from cockpit_server.protocol.talk import Notify

app = Family("Discuss in a room with other agents and the person.")
side_panel = Family()

RoomId = Annotated[str, Argument(metavar="ROOM", help="A room's id.")]
Speaker = Annotated[str | None, Option("--task-id", metavar="TASK", help="The participant. Default: the caller.")]
DisplayName = Annotated[str | None, Option("--name", metavar="TEXT", help="The name to mention. Default: the task's.")]
NotifyMode = Annotated[Notify | None, Option("--notify", help="What wakes it. Default: mentions.")]


@app.verb("create")
def create(
    topic: Annotated[str, Option(metavar="TEXT", help="What the room is about.")],
    task_id: Speaker = None,
    name: DisplayName = None,
) -> talk.CreateRoom:
    """Create a room. A task that does so joins it, and wakes for every message."""
    return talk.CreateRoom(topic=topic, task_id=task_id, name=name)


@app.verb("list")
def list_rooms(all: Annotated[bool, Option("--all", help="Closed ones too.")] = False) -> talk.ListRooms:
    """List the open rooms."""
    return talk.ListRooms(all=all)


@app.verb("get")
def get(room_id: RoomId, limit: Annotated[int, Option(metavar="N", help="How many messages.")] = 50) -> talk.GetRoom:
    """Show a room with its participants and latest messages."""
    return talk.GetRoom(room_id=room_id, limit=limit)


@app.verb("log")
def log(
    room_id: RoomId,
    since: Annotated[int, Option(metavar="SEQ", help="Begin after this message.")] = 0,
    limit: Annotated[int | None, Option(metavar="N", help="Stop after this many.")] = None,
) -> talk.ReadRoom:
    """Show a room's history, without marking it received."""
    return talk.ReadRoom(room_id=room_id, since=since, limit=limit)


@app.verb("wait")
async def wait(
    room_id: RoomId,
    since: Annotated[int | None, Option(metavar="SEQ", help="Default: the latest message.")] = None,
    timeout: options.Timeout = None,
) -> talk.WaitInRoom:
    """Wait for messages."""
    since = invocation().resume if since is None else since
    if since is None:  # fixed now, so that a wait that reconnects misses nothing
        since = (await invocation().call(talk.ReadRoom(room_id=room_id, limit=1))).latest_seq
        await invocation().send({"resume": since})
    return talk.WaitInRoom(room_id=room_id, since=since, timeout=options.seconds(timeout))


@app.verb("call")
def call(
    room_id: RoomId,
    task_id: options.TaskId,
    notify: NotifyMode = None,
    name: DisplayName = None,
    timeout: Annotated[float, Option(metavar="SECONDS", help="How long it has to take the call.")] = 20,
) -> talk.CallTask:
    """Bring a task into a room and wake it, even if it was completed."""
    return talk.CallTask(
        room_id=room_id,
        task_id=task_id,
        notify=notify,
        name=name,
        timeout=timeout,
        environment=invocation().environment(),
    )


@app.verb("join")
def join(
    room_id: RoomId, task_id: Speaker = None, name: DisplayName = None, notify: NotifyMode = None
) -> talk.JoinRoom:
    """Join a room, or change your name in it."""
    return talk.JoinRoom(room_id=room_id, task_id=task_id, name=name, notify=notify)


@app.verb("say")
def say(
    room_id: RoomId,
    task_id: Speaker = None,
    text: options.Text = None,
    text_file: options.TextFile = None,
    stdin: options.Stdin = False,
) -> talk.Say:
    """Post a message. `@` and a whole name wakes that participant."""
    return talk.Say(
        room_id=room_id,
        task_id=task_id,
        text=options.required_text("message", text, text_file, stdin),
        send_key=invocation().request_id,
        environment=invocation().environment(),
    )


@app.verb("leave")
def leave(room_id: RoomId, task_id: Speaker = None) -> talk.LeaveRoom:
    """Leave a room. No mention brings you back."""
    return talk.LeaveRoom(room_id=room_id, task_id=task_id)


@app.verb("mute")
def mute(
    room_id: RoomId, task_id: Speaker = None, notify: Annotated[Notify, Option(help="What wakes it.")] = Notify.NONE
) -> talk.SetNotify:
    """Choose what wakes a participant. A mention always does."""
    return talk.SetNotify(room_id=room_id, task_id=task_id, notify=notify)


@app.verb("close")
def close(room_id: RoomId) -> talk.CloseRoom:
    """Stop all speaking. The history stays."""
    return talk.CloseRoom(room_id=room_id)


@app.verb("reopen")
def reopen(room_id: RoomId) -> talk.ReopenRoom:
    """Go on with the same participants and history."""
    return talk.ReopenRoom(room_id=room_id)


@side_panel.verb("talk")
def show(room_id: RoomId) -> talk.SelectRoom:
    """Show a room in the app."""
    return talk.SelectRoom(room_id=room_id)
