"""Pages. They can be large, so they stay in the store."""

import asyncio
import json

from cockpit_server.core.dispatch.callers import Caller, keyed_id
from cockpit_server.core.dispatch.handlers import Handlers
from cockpit_server.core.store.files import write_whole
from cockpit_server.features.showing import markup
from cockpit_server.protocol import limits
from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.events import PagesChanged
from cockpit_server.protocol.mailbox import Message, Origin, OriginKind
from cockpit_server.protocol.operation import Done
from cockpit_server.protocol.operations.showing import (
    ChoosePageAction,
    ExportedPage,
    ExportPage,
    GetPage,
    ListPages,
    MarkPageSeen,
    Pages,
    ShowPage,
)
from cockpit_server.protocol.showing import Page, PageWithHtml
from cockpit_server.tasks.interface import Tasks

handlers = Handlers[Tasks]()


@handlers.operation
async def show_page(tasks: Tasks, show: ShowPage, caller: Caller) -> Page:
    task_id = caller.acting_task(show.task_id)
    if not show.html.strip():
        raise CockpitError(Code.TEXT_REQUIRED, "The page is empty.")
    outline = await asyncio.to_thread(markup.Outline, show.html)
    record = tasks.get_open(task_id)
    page = Page(
        id=keyed_id("page", task_id, None),
        task_id=task_id,
        title=show.title or outline.title or "Page",
        created_at=tasks.now(),
        scripts=outline.wants_scripts,
    )
    if show.interactive and not record.can(Capability.COMMAND):  # a shell would run the action
        page.actions = outline.actions()
    body = page.model_dump_json(exclude={"seen"})
    tasks.store.write("INSERT INTO pages VALUES (?, ?, 0, ?, ?)", page.id, task_id, body, show.html)
    tasks.store.write(
        "DELETE FROM pages WHERE id IN (SELECT id FROM pages WHERE task_id = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
        *(task_id, limits.KEPT_PAGES),
    )
    tasks.events.append(PagesChanged(task_id=task_id))
    return page


@handlers.operation
async def list_pages(tasks: Tasks, wanted: ListPages, caller: Caller) -> Pages:
    task_ids = [tasks.get(task_id).id] if (task_id := wanted.task_id or caller.task_id) else []
    conditions = " AND ".join(["TRUE", *["task_id = ?"] * len(task_ids), *["NOT seen"] * wanted.unseen])
    rows = await tasks.store.read(f"SELECT body, seen FROM pages WHERE {conditions} ORDER BY rowid DESC", *task_ids)
    return Pages(pages=[Page(**json.loads(body), seen=seen) for body, seen in rows])


@handlers.operation
async def get_page(tasks: Tasks, get: GetPage, caller: Caller) -> PageWithHtml:
    return await find(tasks, get.page_id, get.task_id, caller)


@handlers.operation
async def mark_seen(tasks: Tasks, mark: MarkPageSeen, caller: Caller) -> Done:
    page = await find(tasks, mark.page_id, None, caller)
    tasks.store.write(
        "UPDATE pages SET seen = 1 WHERE task_id = ? AND NOT seen AND rowid <= (SELECT rowid FROM pages WHERE id = ?)",
        *(page.task_id, page.id),
    )
    tasks.events.append(PagesChanged(task_id=page.task_id))
    return Done()


@handlers.operation
async def choose_action(tasks: Tasks, choose: ChoosePageAction, caller: Caller) -> Message:
    page = await find(tasks, choose.page_id, None, caller)
    if not (chosen := next((offered for offered in page.actions if offered.action == choose.action), None)):
        raise CockpitError(Code.HTML_ACTION_NOT_FOUND, "This page does not offer that action.")
    event = {"event": "cockpit.html.action", "version": 1, "page_id": page.id, **dict(chosen)}
    text = json.dumps(event, ensure_ascii=False, separators=(",", ":"))
    tasks.mailbox.check_room(tasks.get(page.task_id))
    async with tasks.revived(page.task_id) as record:
        tasks.lend_environment(record, caller, choose.environment)
        return tasks.send(record, text, Origin(kind=OriginKind.PAGE, source_id=page.id, label="its page"))


@handlers.operation
async def export_page(tasks: Tasks, export: ExportPage, caller: Caller) -> ExportedPage:
    page = await find(tasks, export.page_id, None, caller)
    path = tasks.media_folder(tasks.get(page.task_id)) / f"{page.id}.html"
    await asyncio.to_thread(write_whole, path, markup.framed(page))
    return ExportedPage(path=str(path))


async def find(tasks: Tasks, page_id: str | None, task_id: str | None, caller: Caller) -> PageWithHtml:
    """Without an id, the task's newest."""
    if page_id is None:
        task_id = tasks.get(task_id or caller.acting_task(None)).id
    column, wanted = ("task_id", task_id) if page_id is None else ("id", page_id)
    query = f"SELECT body, seen, html FROM pages WHERE {column} = ? ORDER BY rowid DESC LIMIT 1"
    for body, seen, html in await tasks.store.read(query, wanted):
        page = PageWithHtml(**json.loads(body), seen=seen, html=html)
        if task_id in (None, page.task_id):
            return page
    missing = f"{task_id} has no page." if page_id is None else f"Page not found: {page_id}."
    raise CockpitError(Code.HTML_NOT_FOUND, f"{missing} `cockpit html show` adds one.")
