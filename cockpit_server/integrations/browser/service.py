"""The running browsers and their tabs. An identity's Chromium starts with its first tab and ends with its last."""

import asyncio
import secrets
import shutil
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from cockpit_server.core.background import Background
from cockpit_server.integrations.browser.chromium import PATTERNS_BY_PART, Chromium, Page
from cockpit_server.protocol import limits
from cockpit_server.protocol.browsers import Tab
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.text import one_line, plain
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord


@dataclass
class LiveTab:
    view: Tab
    chromium: Chromium
    page: Page


class Browsers:
    def __init__(self, tasks: Tasks) -> None:
        self.tasks, self.identities = tasks, tasks.browser_identities
        self.tabs: dict[str, LiveTab] = {}  # oldest first
        self._root = tasks.home.path / "browsers"
        self._running: dict[str, Chromium] = {}
        self._background = Background()
        tasks.on.changed.add(lambda record: self._close_tabs_of(record) if record.completed_at else None)
        tasks.on.removing.add(self._close_tabs_of)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        for folder in self._root.glob("*/"):
            if folder.name not in self.identities.by_id:  # a crash cut its removal short
                await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
        try:
            yield
        finally:
            await self._background.join()
            await asyncio.gather(*map(self._stop, list(self._running)))

    def _lock(self, identity_id: str) -> asyncio.Lock:
        """Held while the identity's Chromium starts or stops, or its folder changes."""
        return self.tasks.lock(f"browser {identity_id}")

    async def new_tab(self, identity_id: str, task_id: str | None) -> LiveTab:
        async with self._lock(identity_id):
            self.identities.find(identity_id)  # it may have been removed meanwhile
            if len(self.tabs) >= limits.BROWSER_TABS:
                message = f"{limits.BROWSER_TABS} tabs are open. Close one with `cockpit browser close`."
                raise CockpitError(Code.BROWSER_TAB_LIMIT_REACHED, message)
            if identity_id not in self._running or self._running[identity_id].has_ended:
                await self._stop(identity_id)
                self._running[identity_id] = await Chromium.start(self.tasks, self._root / identity_id)
            tab_id, chromium = f"tab_{secrets.token_hex(4)}", self._running[identity_id]
            view = Tab(tab_id=tab_id, browser_identity_id=identity_id, task_id=task_id, url="", title="")
            try:
                self.tabs[tab_id] = LiveTab(view, chromium, await chromium.new_page())
            finally:
                if not self._tabs_of(identity_id):
                    await self._stop(identity_id)
            return self.tabs[tab_id]

    async def refresh(self) -> None:
        """Read each tab's URL and title again, and forget the tabs whose window a person has closed."""
        for chromium in list(self._running.values()):
            tabs = [tab for tab in self.tabs.values() if tab.chromium is chromium]
            pages = await chromium.pages() if tabs else {}
            for tab in tabs:
                if found := pages.get(tab.page.target):
                    tab.view.url, tab.view.title = plain(found[0]), one_line(found[1], limits.NAME_CHARACTERS)
                else:
                    await self.close(tab)

    async def close(self, tab: LiveTab) -> None:
        identity_id = tab.view.browser_identity_id
        async with self._lock(identity_id):
            self.tabs.pop(tab.view.tab_id, None)
            if self._tabs_of(identity_id):
                tab.chromium.close_page(tab.page)
            else:
                await self._stop(identity_id)

    async def erase(self, identity_id: str, parts: Iterable[str]) -> None:
        folder = self._root / identity_id
        async with self._lock(identity_id):
            await self._stop(identity_id)
            try:
                for path in [
                    path for part in parts for pattern in PATTERNS_BY_PART[part] for path in folder.glob(pattern)
                ]:
                    await asyncio.to_thread(_delete, path)
            except OSError as error:
                raise CockpitError(Code.BROWSER_FAILED, f"Cannot delete all of {folder}: {error}.") from error

    async def _stop(self, identity_id: str) -> None:
        for tab in self._tabs_of(identity_id):
            del self.tabs[tab.view.tab_id]
        if chromium := self._running.pop(identity_id, None):
            await chromium.stop()

    def _tabs_of(self, identity_id: str) -> list[LiveTab]:
        return [tab for tab in self.tabs.values() if tab.view.browser_identity_id == identity_id]

    def _close_tabs_of(self, record: TaskRecord) -> None:
        for tab in self.tabs.values():
            if tab.view.task_id == record.id:
                self._background.start(self.close(tab))


def _delete(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
