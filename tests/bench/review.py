"""What it costs to open a long diff."""

import asyncio
import statistics
import time
from pathlib import Path

from cockpit_server.protocol.home import Home
from cockpit_server.protocol.operations.review import ListConflicts
from tests.bench.app import headless_app
from tests.bench.measuring import Figure, detached_server, puppet_desk, seconds_of
from tests.support.repositories import make_repository
from tests.support.waiting import PATIENCE_SECONDS

OPENINGS = 15
LONG, SHORT, FILE_LINES = 50_000, 500, 250  # a file whose every line changes gives twice as many in the diff


def write_modules(folder, diff_lines, verb):
    for module in range(diff_lines // FILE_LINES // 2):
        lines = (f"total_{line} = {verb}(orders[{module}], rate={line})  # in cents\n" for line in range(FILE_LINES))
        Path(folder, f"module_{module:03}.py").write_text("".join(lines))


async def seconds_to_open(person, task):
    """From the key to the first frame that shows code, with no highlighting cached."""
    view, painted = person.main.centre.diff, asyncio.get_running_loop().create_future()

    def after_frame():
        now = time.perf_counter()
        if not painted.done() and view.rows and "in cents" in person.screen():
            painted.set_result(now)

    view.close()
    person.app.session.navigation.open(task)
    person.main.go_to(person.main.centre.conversation)
    await person.pilot.pause(0.2)
    person.app.post_display_hook = after_frame
    started = time.perf_counter()
    person.app.call_later(person.app.actions_context.perform, person.app.keymap.get("entries.diff"))
    return await asyncio.wait_for(painted, PATIENCE_SECONDS) - started


async def opening_a_long_diff(machine):
    write_modules(machine.workspace, LONG, "price")
    make_repository(machine)
    home, tasks = Home.from_environment(), []
    async with puppet_desk(machine) as (desk, puppets):
        for lines in (LONG, SHORT):
            tasks.append(await desk.create(worktree=""))
            write_modules(tasks[-1].directory, lines, "discounted")
            (await puppets.prompted(tasks[-1].id)).finish("Done.")
    with detached_server(home):
        async with headless_app(machine, home) as person:
            await person.app.session.client.call(ListConflicts())  # so that the first forecast is out of the way
            rounds = [
                [
                    *[await seconds_to_open(person, task) for task in tasks],
                    seconds_of("git", "diff", cwd=tasks[0].directory),
                ]
                for _ in range(OPENINGS)
            ]
    long, short, git = (statistics.median(times) for times in zip(*rounds, strict=True))
    detail = f"{long * 1000:.0f} ms; 500 lines take {short * 1000:.0f} ms, and git diff {git * 1000:.0f} ms"
    return [Figure("opening a diff of 50,000 lines, against git diff plus one of 500", long / (git + short), 2, detail)]
