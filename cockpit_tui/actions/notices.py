"""Open or dismiss what the notice bar shows, and act on pages and artifacts."""

from cockpit_server.protocol.asks import Ask
from cockpit_server.protocol.events import ArtifactSelected, TaskSelected
from cockpit_server.protocol.operations.showing import (
    ChoosePageAction,
    CloseNotice,
    ExportPage,
    ListPages,
    MarkPageSeen,
)
from cockpit_server.protocol.showing import Notice, Page, Panel
from cockpit_server.protocol.tasks import Task
from cockpit_tui.actions import targets
from cockpit_tui.actions.context import Context
from cockpit_tui.actions.navigation import show_ask
from cockpit_tui.dialogs.artifacts import ArtifactsDialog
from cockpit_tui.dialogs.chooser import Choice, Chooser
from cockpit_tui.dialogs.text_dialog import FactsDialog
from cockpit_tui.panes.notice_bar import GUARD_TARGET, NoticeBarItem
from cockpit_tui.panes.pane import Pane
from cockpit_tui.state.viewer import open_in_viewer


async def open_artifacts(context: Context, wanted: ArtifactSelected | None = None) -> None:
    await context.open_dialog(ArtifactsDialog(context.session, wanted))


async def open_notice(context: Context, item: NoticeBarItem) -> None:
    source = item.source
    if not context.claim(GUARD_TARGET):
        return
    if isinstance(source, Notice):
        sender = context.session.state.name_of(source.task_id) if source.task_id else "Cockpit"
        await context.open_dialog(FactsDialog(item.heading, {"From": sender, "": source.text}))
        if item in context.screen.notice_bar.waiting:
            await context.call(CloseNotice(notice_id=source.id))
    elif isinstance(source, Page):
        _enter_page(context, source)
    elif isinstance(source, ArtifactSelected):
        context.screen.notice_bar.defer(None)
        await open_artifacts(context, source)
    else:
        context.screen.notice_bar.defer(None)
        _enter(context, source)


async def dismiss_notice(context: Context, item: NoticeBarItem) -> None:
    if not context.claim(GUARD_TARGET):
        return
    if isinstance(item.source, Notice):
        await context.call(CloseNotice(notice_id=item.source.id))
    elif isinstance(item.source, Page):
        await context.call(MarkPageSeen(page_id=item.source.id))
    else:
        context.screen.notice_bar.defer(None)


def close_panel(context: Context, _: Pane) -> None:
    context.screen.centre.close_panels()
    # Otherwise the same key, held down, would also dismiss the item in the notice bar.
    context.session.guard.mark_changed(GUARD_TARGET)


async def choose_page(context: Context, task: Task) -> None:
    if not (pages := (await context.call(ListPages(task_id=task.id))).pages):
        context.notify("This task has shown no page.")
    elif page := await context.open_dialog(Chooser("Pages", list(map(_choice, pages)))):
        _enter_page(context, page)


async def choose_action(context: Context, page: Page) -> None:
    choices = [Choice(offered, offered.label, aside=(offered.action, "muted")) for offered in page.actions]
    if chosen := await context.open_dialog(Chooser(f"Send to {context.session.state.name_of(page.task_id)}", choices)):
        environment = context.session.environment
        await context.call(ChoosePageAction(page_id=page.id, action=chosen.action, environment=environment))
        context.notify(f"Sent: {chosen.label}")


async def open_in_browser(context: Context, page: Page) -> None:
    context.notify("Opening it in a browser.")
    await open_in_viewer((await context.call(ExportPage(page_id=page.id))).path, context.session.environment)


def go_to_ask(context: Context, ask: Ask) -> None:
    context.screen.centre.close_panels()
    show_ask(context, ask.id)
    context.screen.asks.guard_keys()


def _enter_page(context: Context, page: Page) -> None:
    _enter(context, TaskSelected(task_id=page.task_id, panel=Panel.HTML, subject=page.id))


def _enter(context: Context, wanted: TaskSelected) -> None:
    """Open a panel and focus it, since the person asked for it."""
    screen = context.screen
    screen.go_to(screen.composer)
    screen.notice_bar.open(wanted)
    if ask := targets.open_ask(context):
        go_to_ask(context, ask)
    else:
        screen.go_to(targets.open_panel(context) or screen.composer)


def _choice(page: Page) -> Choice[Page]:
    when = f"{page.created_at.astimezone():%a %H:%M}"
    return Choice(page, page.title, aside=(when, "muted") if page.seen else (f"new · {when}", "accent"))
