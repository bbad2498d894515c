"""Actions on the app as a whole: the palette, help, settings, quitting, search, the digest and usage."""

import asyncio
from contextlib import suppress

from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.operations.asks import GetAsk
from cockpit_server.protocol.operations.server import GetServerInfo, ServerInfo, StopServer
from cockpit_server.protocol.operations.settings import SetSetting
from cockpit_server.protocol.operations.talk import ListRooms
from cockpit_server.protocol.operations.tracking import DigestItem, GetDigest, Hit
from cockpit_server.protocol.talk import RoomSummary
from cockpit_server.protocol.tasks import Task
from cockpit_server.protocol.text import one_line, plain
from cockpit_tui.actions import targets
from cockpit_tui.actions.context import Context
from cockpit_tui.actions.navigation import enter_task, show, show_ask, show_request
from cockpit_tui.dialogs.chooser import Choice, Chooser
from cockpit_tui.dialogs.search import SearchDialog
from cockpit_tui.dialogs.settings import SettingsDialog
from cockpit_tui.dialogs.text_dialog import FactsDialog, HelpDialog
from cockpit_tui.dialogs.usage import UsageDialog
from cockpit_tui.keymap import Action
from cockpit_tui.panes.history import History
from cockpit_tui.panes.pane import Pane
from cockpit_tui.rendering.labels import MINUTE, counted, duration
from cockpit_tui.rendering.status import FAILED, FINISHED, TODO_LOOKS, WAITING, badge_of
from cockpit_tui.scope import Job, Scope
from cockpit_tui.state.connection import Connection, ConnectionState
from cockpit_tui.state.task_tree import folder_of
from cockpit_tui.state.tasks import host_of

QUIT_TIMEOUT_SECONDS = 5  # a server that hangs must not keep a person from leaving


async def search(context: Context) -> None:
    if hit := await context.open_dialog(
        SearchDialog[Hit](context.session, "Search", [], "Words from any conversation, Ask or room")
    ):
        await go_to_hit(context, hit)


async def go_to_hit(context: Context, hit: Hit) -> None:
    if hit.ask_id in context.session.state.asks:
        show_ask(context, hit.ask_id)
        return
    if hit.task_id:
        show(context, await context.find_task(hit.task_id))
    else:
        rooms = (await context.call(ListRooms(all=True))).rooms
        show(context, next((room for room in rooms if room.id == hit.room_id), None))
    position = hit.seq if hit.room_id else hit.position
    if hit.ask_id:
        ask = await context.call(GetAsk(ask_id=hit.ask_id))
        asked = ["\n· ".join([question.summary, *question.choices]) for question in ask.asked]
        text = "\n\n".join([ask.summary, *asked] if ask.questions else asked)
        await context.open_dialog(FactsDialog(f"Ask · {hit.title}", {"Status": ask.status, "Asked": plain(text)}))
    elif position is not None and isinstance(view := context.screen.centre.view, History):
        context.screen.go_to(view)
        view.reveal(position, next((hit.excerpt[start:end] for start, end in hit.marks), ""))


async def open_digest(context: Context) -> None:
    async def load() -> list[Choice[DigestItem]]:
        digest, now = await context.call(GetDigest()), context.session.clock()
        return [
            Choice(
                item,
                one_line(item.name, 24),
                item.summary,
                (f"{badge.glyph} {badge.word:<8} {duration(now - item.at, MINUTE)[0]:>3}", badge.style),
            )
            for badge, items in ((WAITING, digest.waiting), (FAILED, digest.failed), (FINISHED, digest.finished))
            for item in items
        ]

    if not context.session.state.needs:
        context.notify("Nothing new.")
    elif item := await context.open_dialog(Chooser("Digest", load)):
        requests = context.screen.requests
        if pending := next((pending for pending in requests.pending if pending.id == item.request_id), None):
            show_request(context, pending.request)
        elif item.ask_id in context.session.state.asks:
            show_ask(context, item.ask_id)
        else:
            show(context, await context.find_task(item.task_id))


async def show_todos(context: Context, task: Task) -> None:
    steps = {f"{TODO_LOOKS[it.status][0]} {number}": it.text for number, it in enumerate(task.todos, 1)}
    await context.open_dialog(FactsDialog(f"To-do list of {task.name}", steps))


async def open_usage(context: Context) -> None:
    await context.open_dialog(UsageDialog(context.session.client))


async def open_palette(context: Context) -> None:
    session, targets_before = context.session, targets.under_cursors(context)
    keymap, elsewhere = context.keymap, _panes_elsewhere(context)
    offered = [action for action in keymap.actions if action.in_palette]
    usable = {action.id for action in offered if action.when(context)}
    # One job may have another key in each scope.
    chain = reversed(context.screen.active.scope.chain)
    keys_here = {action.title: action.key_labels for scope in chain for action in keymap.bound_in(scope)}
    choices: list[Choice[Action[Context] | Task | RoomSummary | Hit]] = []
    for action in offered:
        key, scope = ("".join(keys_here.get(action.title, action.key_labels)[:1]), "key"), keymap.scopes[action.id]
        if action.id in usable:
            choices.append(Choice(action, action.title, aside=key, words=action.words))
        elif scope in elsewhere:
            choices.append(Choice(action, action.title, scope.value, key, action.words, is_listed=False))
    for task in session.state.tasks.values():
        detail = f"{task.agent_type} in {session.shorten(folder_of(task))}"
        choices.append(Choice(task, task.name, detail, badge_of(task, session.connection).label))
    choices += [Choice(room, room.topic, "room") for room in context.screen.talk.rooms]

    heading = f"Commands · {context.task.name}" if context.task else "Commands"
    chosen = await context.open_dialog(
        SearchDialog(session, heading, choices, "Search commands, tasks and conversations")
    )
    if isinstance(chosen, Hit):
        await go_to_hit(context, chosen)
    elif isinstance(chosen, Task):
        enter_task(context, chosen)
    elif isinstance(chosen, RoomSummary):
        show(context, chosen)
    elif chosen and chosen.id not in usable:
        await _lead_to(context, chosen, elsewhere[keymap.scopes[chosen.id]])
    # The cursors may have moved to other targets behind the palette.
    elif chosen and chosen.when(context) and targets.under_cursors(context) == targets_before:
        await context.perform(chosen)
    elif chosen:
        context.notify("Things changed while the palette was open, so nothing was done.")


def _panes_elsewhere(context: Context) -> dict[Scope, Pane]:
    """The panes that have something to act on, but not the focus."""
    screen, centre = context.screen, context.screen.centre
    filled = (
        screen.requests.pending and screen.requests,
        screen.asks.readers and screen.asks,
        centre.queue.messages and centre.queue,
        context.task and centre.diff,
        centre.view,
    )
    panes = {pane.scope: pane for pane in filled if isinstance(pane, Pane)}
    panes |= {Scope.ROOM: screen.talk} if screen.talk.rooms else {}
    return {scope: pane for scope, pane in panes.items() if scope not in screen.active.scope.chain}


async def _lead_to(context: Context, action: Action[Context], pane: Pane) -> None:
    """Go to the action's pane and name its key. It is not run, because the person has yet to see its target."""
    if pane is context.screen.centre.diff:
        await context.perform(context.keymap.get("tasks.diff"))
    else:
        context.screen.go_to(pane)
    context.notify(f"{action.title}: press {context.session.keys[action.id]} here.")


async def open_help(context: Context) -> None:
    """The job of the focused pane comes first, and in each job the keys that work there."""
    keymap, here = context.keymap, context.screen.active.scope
    jobs: dict[str, dict[str, list[tuple[str, str]]]] = {job.value: {} for job in (here.job, *Job)}
    for scope in dict.fromkeys([here, *here.chain[::-1], *Scope]):
        for action in keymap.bound_in(scope):
            row = " ".join(action.key_labels), action.title
            jobs[keymap.job_of(action).value].setdefault(scope.value, []).append(row)
    for action in (action for action in keymap.actions if not action.keys):
        row = context.session.keys["app.palette"], action.title
        jobs[keymap.job_of(action).value].setdefault("In the palette", []).append(row)
    await context.open_dialog(HelpDialog({job: places for job, places in jobs.items() if places}))


async def open_settings(context: Context) -> None:
    await context.open_dialog(SettingsDialog(context.session, context.keymap))


async def switch_theme(context: Context) -> None:
    await context.call(SetSetting(key="app.theme", value="light" if context.app.current_theme.dark else "dark"))


async def quit_app(context: Context) -> None:
    connection = context.session.connection
    if (server := await _server_info(context)) is None:
        await _quit_unheard(context)
        return
    other_apps = server.open_apps - (connection.state is ConnectionState.CONNECTED)
    stops_server: bool | None = connection.started_server and other_apps <= 0
    if server.live_tasks or (server.services and (stops_server or connection.server_ends_with_app)):
        stops_server = await context.open_dialog(_quit_dialog(server.live_tasks, server.services, connection))
    if stops_server is None:
        return
    if stops_server:
        with suppress(CockpitError):  # the server has already stopped
            await context.call(StopServer())
    context.app.exit()


async def _server_info(context: Context) -> ServerInfo | None:
    """None if the server does not answer, or would keep the person waiting for the next one."""
    if context.session.connection.state not in (ConnectionState.LOST, ConnectionState.SILENT):
        with suppress(CockpitError, TimeoutError):
            async with asyncio.timeout(QUIT_TIMEOUT_SECONDS):
                return await context.call(GetServerInfo())
    return None


async def _quit_unheard(context: Context) -> None:
    """Turns outlive a server that is only away, so ask about those that were running when it was last heard."""
    live = sum(bool(task.turn_id) and not host_of(task) for task in context.session.state.tasks.values())
    if live and not targets.is_server_down(context):
        if (stops_server := await context.open_dialog(_quit_dialog(live, [], context.session.connection))) is None:
            return
        if stops_server:
            context.notify("Waiting for the server, to stop it…")
            await context.call(StopServer())
    context.app.exit()


def _quit_dialog(live_tasks: int, services: list[str], connection: Connection) -> Chooser[bool | None]:
    """The dialog's answer says whether to stop the server. None means that the app stays open."""
    sentences = []
    if live_tasks:
        sentences.append(f"{counted(live_tasks, 'task')} {'is' if live_tasks == 1 else 'are'} still live.")
    if services:
        sentences.append(f"Stopping the server also stops {' and '.join(services)}.")
    message = " ".join(sentences)
    stop = Choice[bool | None](True, "Stop everything and quit", "you can resume later")
    if connection.server_ends_with_app:
        message += " The server runs inside this app, so it ends with it."
        return Chooser("Quit", [Choice(None, "Stay"), stop], message=message)
    return Chooser(
        "Quit", [Choice(False, "Leave running and quit", "tasks go on without the app"), stop], message=message
    )
