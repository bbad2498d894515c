"""HTML pages that a task shows (`cockpit html`), and the actions that a person chooses on them.

Pages can be large, so they are read from the store each time.
"""

import asyncio
import json
from html import escape

from cockpit_server.core.dispatch import Caller, Handlers, keyed_id
from cockpit_server.core.store.files import write_whole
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
from cockpit_server.protocol.showing import ACTION_ATTRIBUTE, Page, PageAction, PageParser, PageWithHtml
from cockpit_server.protocol.text import one_line
from cockpit_server.tasks.builder import ServerBuilder
from cockpit_server.tasks.interface import Tasks

_POLICY = (
    "default-src 'none'; form-action 'none'; base-uri 'none';"
    " style-src 'unsafe-inline'; img-src data:; font-src data:; media-src data:"
)


class Outline(PageParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.wants_scripts = False
        self._titles: dict[str, list[str]] = {}  # of the first `title`, and the first `h1`
        self._labels: dict[str, list[str]] = {}  # by action
        self._open: dict[str, list[str]] = {}  # by tag: where the text that follows belongs
        self.read(html)

    @property
    def title(self) -> str:
        return _label(self._titles.get("title", [])) or _label(self._titles.get("h1", []))

    def actions(self) -> list[PageAction]:
        if len(self._labels) > limits.PAGE_ACTIONS or any(len(name) > limits.NAME_CHARACTERS for name in self._labels):
            message = f"A page takes {limits.PAGE_ACTIONS} actions, each of {limits.NAME_CHARACTERS} characters."
            raise CockpitError(Code.INPUT_TOO_LARGE, message)
        return [PageAction(action=name, label=_label(words) or _label([name])) for name, words in self._labels.items()]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: (value or "").strip() for name, value in attrs}
        if tag == "meta" and given.get("name", "").lower() == "cockpit-scripts":
            self.wants_scripts |= given.get("content", "").lower() == "isolated"
        elif (action := given.get(ACTION_ATTRIBUTE)) and action not in self._labels:
            self._labels[action] = [given.get("value" if tag == "input" else "alt", "")]
            if tag not in ("input", "img") and len(self._labels) <= limits.PAGE_ACTIONS:
                self._open[tag] = self._labels[action]
        elif tag in ("title", "h1") and tag not in self._titles:
            self._titles[tag] = self._open[tag] = []

    def handle_endtag(self, tag: str) -> None:
        self._open.pop(tag, None)

    def handle_data(self, data: str) -> None:
        for words in self._open.values():
            words.append(data)


def framed(page: PageWithHtml) -> str:
    """Wrap a page in a sandboxed frame.

    A content policy cannot stop a page from navigating away, but can stop a frame.
    """
    if page.scripts:
        policy, allowed, html = f"{_POLICY}; script-src 'unsafe-inline'", "allow-scripts", page.html
    else:  # only a person can follow a link here
        policy, allowed = _POLICY, "allow-popups allow-popups-to-escape-sandbox"
        html = f'<base target="_blank">{page.html}'
    return (
        f'<!doctype html><meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{policy}">'
        f"<title>{escape(page.title)}</title>"
        "<style>iframe { position: fixed; inset: 0; width: 100%; height: 100%; border: 0 }</style>"
        f'<iframe sandbox="{allowed}" srcdoc="{escape(html)}"></iframe>\n'
    )


def _label(words: list[str]) -> str:
    return one_line("".join(words), limits.NAME_CHARACTERS)


handlers = Handlers[Tasks]()


@handlers.operation
async def show_page(tasks: Tasks, show: ShowPage, caller: Caller) -> Page:
    task_id = caller.acting_task(show.task_id)
    if not show.html.strip():
        raise CockpitError(Code.TEXT_REQUIRED, "The page is empty.")
    outline = await asyncio.to_thread(Outline, show.html)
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
    query = f"SELECT body, seen FROM pages WHERE {conditions} ORDER BY rowid DESC"
    pages = await tasks.store.read_parsed(lambda body, seen: Page(**json.loads(body), seen=seen), query, *task_ids)
    return Pages(pages=pages)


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
    await asyncio.to_thread(write_whole, path, framed(page))
    return ExportedPage(path=str(path))


async def find(tasks: Tasks, page_id: str | None, task_id: str | None, caller: Caller) -> PageWithHtml:
    """Find a page by its id, or without an id the task's newest page."""
    if page_id is None:
        task_id = tasks.get(task_id or caller.acting_task(None)).id
    column, wanted = ("task_id", task_id) if page_id is None else ("id", page_id)
    query = f"SELECT body, seen, html FROM pages WHERE {column} = ? ORDER BY rowid DESC LIMIT 1"
    for page in await tasks.store.read_parsed(
        lambda body, seen, html: PageWithHtml(**json.loads(body), seen=seen, html=html), query, wanted
    ):
        if task_id in (None, page.task_id):
            return page
    missing = f"{task_id} has no page." if page_id is None else f"Page not found: {page_id}."
    raise CockpitError(Code.HTML_NOT_FOUND, f"{missing} `cockpit html show` adds one.")


async def wire_pages(builder: ServerBuilder) -> None:
    builder.mount(builder.tasks, handlers)
