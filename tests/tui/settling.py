"""When an app has come to rest: a test acts and looks only then, so the machine's speed decides nothing."""

import asyncio
from contextlib import aclosing

from cockpit_server.protocol.client import Client
from cockpit_server.protocol.operation import Role
from cockpit_server.protocol.operations.checks import AwaitMerges
from cockpit_server.protocol.operations.server import FollowEvents
from cockpit_tui.widgets.lines import LinesView


class WatchedClient(Client):
    """An app's client, which knows whether anything is still on its way."""

    def __init__(self, home, host):
        super().__init__(home, Role.APP)
        self._host = host
        self._calls = []
        self._heard = {}  # the latest event of each feed from the host's server

    @property
    def is_behind(self):
        is_unheard = any(seq < self._host.latest_event for seq in self._heard.values())
        is_unanswered = any(not isinstance(call, AwaitMerges) for call in self._calls)  # that lasts as long as a check
        return self._host.hasten_commit() or is_unanswered or is_unheard

    async def call(self, operation):
        self._calls.append(operation)
        try:
            return await super().call(operation)
        finally:
            self._calls.remove(operation)

    async def follow(self, subscription):
        feed = object()
        if isinstance(subscription, FollowEvents) and not self.route(subscription):
            self._heard[feed] = subscription.since
        try:
            async with aclosing(super().follow(subscription)) as items:
                async for item in items:
                    yield item
                    if feed in self._heard:
                        self._heard[feed] = item.seq
        finally:
            self._heard.pop(feed, None)


class Rest:
    """The app has its answers, has heard every event, and has drawn all that follows from them.

    What comes by other ways must be waited for on screen: a task's transcript and terminal, another host's events,
    and whatever a thread, a program or a pause in typing delays.
    """

    def __init__(self, app, clock):
        self._app = app
        self._clock = clock
        self._drawn_at = clock()

    async def wait(self):
        app, loop = self._app, asyncio.get_running_loop()
        while app.return_code is None:
            if loop._ready:  # the server shares this loop, so this covers the work of both
                await asyncio.sleep(0)
            elif app.session.client.is_behind or app._resize_event:
                await asyncio.sleep(0.005)
            elif not (self._update_ages() or self._draw_frames()):
                return

    def _update_ages(self):
        """Their timers run in real time, and so know nothing of a clock that a test has moved."""
        drawn_at, self._drawn_at = self._drawn_at, self._clock()
        if has_moved := drawn_at != self._drawn_at:
            for view in self._app.main.query(LinesView):
                view.redraw_changes()
        return has_moved

    def _draw_frames(self):
        due = [screen for screen in self._app.screen_stack if screen._update_timer._active.is_set()]
        return [screen for screen in due if screen.call_later(screen._on_timer_update)]
