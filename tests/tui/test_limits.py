"""The app in a window with no room, and after a fault of its own."""

import os

import pytest

from cockpit_server.protocol.client import Client
from cockpit_tui.app import CockpitApp
from cockpit_tui.widgets.workers import start
from tests.support.waiting import until
from tests.tui.driver import MEDIUM


async def test_the_app_outlives_a_window_of_any_size(start_task, person):
    async def shrink():
        for size in (4, 24), (5, 5), (2, 9), (1, 1), (80, 1), MEDIUM:
            await person.resize(size)
            person.screen()

    await shrink()
    task, puppet = await start_task()
    puppet.say("| a | b |\n|-|-|\n| 語 | c |")
    puppet.ask_to_run("make")
    await person.open(task)
    await person.paste("日本語 draft")
    await shrink()
    await person.press("ctrl+n")
    await shrink()
    await person.press("escape")
    await person.sees("日本語 draft")


async def test_a_crash_is_logged_and_the_last_words_name_the_log(server, home, host, machine, capsys):
    async def fail():
        raise LookupError("out of cheese")

    async with Client(home) as client:
        app = CockpitApp(client, host, machine.workspace, dict(os.environ))
        with pytest.raises(Exception, match="out of cheese"):  # noqa: PT012
            async with app.run_test():
                start(app, fail)
                await until(lambda: app.return_code)
    log = home.path / "app.log"
    assert "in fail" in log.read_text()
    assert "LookupError: out of cheese" in log.read_text()
    assert str(log) in capsys.readouterr().err.replace("\n", "")
