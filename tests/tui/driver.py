"""A person at the app: they press keys and read the screen."""

import asyncio
import math
from contextlib import AsyncExitStack
from datetime import UTC, datetime, timedelta
from unittest import mock

from rich.cells import cell_len
from textual import events
from textual._context import visible_screen_stack
from textual.drivers import linux_driver
from textual.geometry import Size

from cockpit_server.core.store.events import EventLog
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.server import running_server
from cockpit_tui.actions.navigation import enter_task
from tests.support.waiting import PATIENCE_SECONDS, until

WIDE, MEDIUM, SMALL = (150, 42), (80, 24), (40, 10)


class Clock:
    """Stands still until a test moves it."""

    def __init__(self):
        self.time = datetime(2026, 3, 2, 9, 30, tzinfo=UTC)

    def __call__(self):
        return self.time

    def advance(self, **length):
        self.time += timedelta(**length)


class Host:
    """Starts real servers on the test's event loop."""

    def __init__(self, home, commands, now):
        self.in_process = False
        self.refusal: CockpitError | None = None
        self.starts = 0
        self.server = None
        self._home = home
        self._arguments = home, commands, now
        self._stack = AsyncExitStack()
        self._events = None

    @property
    def latest_event(self):
        return self._events.cursor if self._events else 0

    def hasten_commit(self):
        """Whether one was due. A turn's progress becomes an event only then."""
        if batch := self._events and self._events._store._filling:
            batch.awaited.set()
        return bool(batch)

    async def start(self):
        if self.refusal:
            raise self.refusal
        if self.server:
            return False
        with mock.patch.object(EventLog, "load", autospec=True, side_effect=EventLog.load) as load:
            self.server = await self._stack.enter_async_context(running_server(*self._arguments))
        [self._events] = load.call_args.args
        self.starts += 1
        return True

    async def stop(self):
        await self._stack.aclose()
        self.server = None

    async def crash(self):
        """Leave the address file behind, as a killed server does."""
        address = self._home.address_file.read_bytes()
        await self.stop()
        self._home.address_file.write_bytes(address)


class Person:
    """They act and look only while the app is at `rest`. Without one, as in a benchmark, they do not wait for it."""

    def __init__(self, pilot, clock, rest=None):
        self.pilot = pilot
        self.app = pilot.app
        self.main = pilot.app.main
        self._clock = clock
        self._rest = rest

    @property
    def draft(self):
        return self.main.composer.text

    @property
    def has_quit(self):
        return self.app.return_code is not None

    def strips(self):
        with self.app._context():
            visible_screen_stack.set(self.app._background_screens)  # or a dialog would hide all behind it
            return self.app.screen._compositor.render_strips()

    def screen(self, pane=None):
        """The text on screen, or in one pane of it."""
        strips = self.strips()
        if pane is not None:
            x, y, width, height = pane.region
            strips = [strip.crop(x, x + width) for strip in strips[y : y + height]]
        return "\n".join(strip.text.rstrip() for strip in strips)

    async def settle(self):
        if self._rest:
            async with asyncio.timeout(PATIENCE_SECONDS):
                await self._rest.wait()
        if self.app._exception:
            raise self.app._exception

    async def waits_until(self, condition, what):
        async def holds():
            await self.settle()
            return condition()

        await until(holds, lambda: f"{what}\n{self.screen()}")

    async def sees(self, *texts, pane=None):
        await self.waits_until(lambda: all(map(self.screen(pane).__contains__, texts)), f"{texts} on screen")

    async def no_longer_sees(self, text, pane=None):
        await self.waits_until(lambda: text not in self.screen(pane), f"{text!r} gone")

    async def press(self, *keys):
        """One at a time, with a pause after each."""
        for key in keys:
            await self.send(events.Key(key, {"space": " "}.get(key)))
            await self.pause()

    async def pause(self):
        """Until every key that waits to see whether text follows has taken effect."""
        while self.app.keyboard.is_pausing and not self.has_quit:
            await self.let_one_pause_pass()

    async def let_one_pause_pass(self):
        await self.send(events.Callback(self.app.keyboard.end_pause))

    async def type(self, *reads):
        """All at once, as the bytes that a terminal sends."""
        parser = linux_driver.XTermParser()
        await self.send(*(event for keystrokes in reads for event in parser.feed(keystrokes)))

    async def paste(self, text):
        await self.send(events.Paste(text))

    def find(self, text):
        """The cell on screen where `text` begins."""
        y, line = next((y, line) for y, line in enumerate(self.screen().split("\n")) if text in line)
        return cell_len(line[: line.index(text)]), y

    async def click(self, text, times=1):
        await self.sees(text)
        # Textual counts clicks in a row by the time between them, which a busy machine stretches.
        with mock.patch.object(self.app, "CLICK_CHAIN_TIME_THRESHOLD", math.inf):
            cell, self.app._click_chain_last_offset = self.find(text), None
            for _ in range(times):
                await self.drag(cell, cell)

    async def drag(self, start, end):
        reports = (0, start, "M"), *([(32, end, "M")] if end != start else []), (0, end, "m")
        await self.type("".join(f"\x1b[<{button};{x + 1};{y + 1}{state}" for button, (x, y), state in reports))

    async def turn_wheel_up(self, text):
        await self.sees(text)
        x, y = self.find(text)
        await self.type(f"\x1b[<64;{x + 1};{y + 1}M")

    async def resize(self, size):
        self.app._driver._size = size = Size(*size)
        await self.send(events.Resize(size, size))

    async def look_for_a_moment(self):
        """For longer than the app holds back a key whose target has changed."""
        await self.settle()
        self._clock.advance(seconds=1)

    async def decide(self, *keys):
        await self.look_for_a_moment()
        await self.press(*keys)

    async def run(self, command):
        await self.type(f"\x10{command}\r")

    async def open(self, task):
        """As the palette does, without the cost of drawing it."""
        tasks = self.app.session.state.tasks
        await self.waits_until(lambda: task.id in tasks, f"{task.id} on the board")
        await self.send(events.Callback(lambda: enter_task(self.app.actions_context, tasks[task.id])))

    async def send(self, *inputs):
        await self.settle()
        for event in inputs:
            self.app.post_message(event)
        handled = asyncio.Event()
        self.app.call_later(handled.set)
        await self.waits_until(lambda: handled.is_set() or self.has_quit, "keys handled")
