"""Open, list, photograph and close tabs."""

import asyncio
import re
import secrets

from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.core.dispatch.handlers import Handlers
from cockpit_server.integrations.browser.service import Browsers, LiveTab
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.browsers import DEFAULT_IDENTITY, Tab
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations import browsers as operations
from cockpit_server.protocol.operations.browsers import OpenedTab, OpenTab, Screenshot, Tabs, TakeScreenshot

handlers = Handlers[Browsers]()
_URL = re.compile(r"(https?://[^/\s]|(?P<file>file:///))[^\x00-\x1f]*", re.IGNORECASE)


def checked_identity(browsers: Browsers, opening: OpenTab, caller: Caller) -> str:
    """The identity's id, if the caller may open this page with it."""
    if not (url := _URL.fullmatch(opening.url)):
        raise CockpitError(Code.BROWSER_URL_INVALID, "A URL must begin with http://, https:// or file:///.")
    if caller.task_id is None:
        return browsers.identities.find(opening.browser_identity or DEFAULT_IDENTITY).id
    record = browsers.tasks.get_open(caller.task_id)
    if url["file"] and record.approval_mode not in (None, ApprovalMode.FULL_ACCESS):  # its page could show any other
        raise CockpitError(Code.FORBIDDEN, f"In {record.approval_mode}, a task cannot open files in a browser.")
    identity = browsers.identities.find(opening.browser_identity or record.browser_identity_ids[0])
    if identity.id not in record.browser_identity_ids:
        raise CockpitError(
            Code.BROWSER_IDENTITY_NOT_ASSIGNED,
            f"{identity.name} is not assigned to this task. See `cockpit task browser-identity --help`.",
        )
    return identity.id


@handlers.operation
async def open_tab(browsers: Browsers, opening: OpenTab, caller: Caller) -> OpenedTab:
    tab = await browsers.new_tab(checked_identity(browsers, opening, caller), caller.task_id)
    try:
        loaded = await tab.chromium.go(tab.page, opening.url)
        checked_identity(browsers, opening, caller)  # the task may have ended meanwhile
    except CockpitError:
        await browsers.close(tab)
        raise
    await browsers.refresh()
    return OpenedTab(**dict(tab.view), loaded=loaded)


@handlers.operation
async def list_tabs(browsers: Browsers, _: operations.ListTabs, caller: Caller) -> Tabs:
    return Tabs(tabs=[tab.view.model_copy() for tab in await _visible(browsers, caller)])


@handlers.operation
async def take_screenshot(browsers: Browsers, take: TakeScreenshot, caller: Caller) -> Screenshot:
    tasks, tab = browsers.tasks, await _find(browsers, take.tab_id, caller)
    picture = await tab.chromium.screenshot(tab.page, take.full_page)
    folder = tasks.media_folder(tasks.get(caller.task_id)) if caller.task_id else tasks.home.path / "screenshots"
    path = folder / f"{tasks.now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}.png"
    folder.mkdir(parents=True, exist_ok=True)
    await asyncio.to_thread(path.write_bytes, picture)
    return Screenshot(**dict(tab.view), path=str(path))


@handlers.operation
async def close_tab(browsers: Browsers, close: operations.CloseTab, caller: Caller) -> Tab:
    tab = await _find(browsers, close.tab_id, caller)
    await browsers.close(tab)
    return tab.view


async def _visible(browsers: Browsers, caller: Caller) -> list[LiveTab]:
    await browsers.refresh()
    if caller.task_id is None:
        return list(browsers.tabs.values())
    assigned = browsers.tasks.get(caller.task_id).browser_identity_ids
    own = (tab for tab in browsers.tabs.values() if tab.view.task_id == caller.task_id)
    return [tab for tab in own if tab.view.browser_identity_id in assigned]


async def _find(browsers: Browsers, tab_id: str | None, caller: Caller) -> LiveTab:
    for tab in reversed(await _visible(browsers, caller)):
        if tab.view.tab_id == tab_id or (tab_id is None and tab.view.task_id == caller.task_id):
            return tab
    missing = "You have no tab open" if tab_id is None else f"There is no tab {tab_id!r}"
    raise CockpitError(Code.BROWSER_TAB_NOT_FOUND, f"{missing}. See `cockpit browser tabs`.")
