"""What it costs to open a long diff, and to take checkpoints."""

import asyncio
import os
import statistics
import time
from pathlib import Path
from unittest import mock

from cockpit_server.features.review.checkpoint_stores import CheckpointStores
from cockpit_server.protocol.home import Home
from cockpit_server.protocol.operations.review import ListConflicts, ListTurns
from tests.bench.app import headless_app
from tests.bench.measuring import Figure, detached_server, puppet_desk, ratio, seconds_of
from tests.support.repositories import make_repository, sh
from tests.support.waiting import PATIENCE_SECONDS

OPENINGS = 15
LONG, SHORT, FILE_LINES = 50_000, 500, 250  # a file whose every line changes gives twice as many in the diff
FILES, TURNS = 50_000, 9
TASKS, UNTRACKED_MEGABYTES = 20, 40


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


async def checkpoints_of_many_files(machine):
    """Each turn edits ten files, makes one and deletes one. Every other turn also stages them."""
    for number in range(FILES):
        file = machine.workspace / f"package_{number // 1000}/part_{number // 50}/module_{number}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"total = {number}\n" * 20)
    folder = make_repository(machine, "git config gc.auto 0; git config core.bigFileThreshold 0")  # packed, as a clone
    sh(folder, "git config --unset core.bigFileThreshold")
    take, seconds, statuses = CheckpointStores.take, [], []

    async def timed_take(*arguments):
        started = time.perf_counter()
        taken = await take(*arguments)
        seconds.append(time.perf_counter() - started)
        return taken

    with mock.patch.object(CheckpointStores, "take", timed_take):
        async with puppet_desk(machine) as (desk, puppets):
            task = await desk.create()
            for turn in range(2 * TURNS):
                puppet, part = await puppets.prompted(task.id), f"package_0/part_{turn // 2}"
                sh(folder, f"cd {part}; for f in *{turn % 2}.py *{turn % 2 + 2}.py; do echo 1 >> $f; done")
                sh(folder, f"cd {part}; echo 1 > new_{turn}; rm module_{turn // 2 * 50 + 8 + turn % 2}.py")
                sh(folder, "git add ." if turn % 2 else ":")
                puppet.finish("Done.")
                await desk.result(task, since=turn)
                assert (await desk.call(ListTurns(task_id=task.id))).turns[-1].changes.files == 12
                statuses.append(seconds_of("git", "status", cwd=folder))
                await desk.send(task, "Go on")
    first, before, after = seconds[0], seconds[1::2], seconds[2::2]
    print(f"       the first checkpoint of {FILES:,} files took {first:.1f} s")
    return [
        ratio(f"a checkpoint of {FILES:,} files before a turn, against git status", before, statuses, 3),
        ratio("one after a turn", after[::2], statuses, 3),
        ratio("one after a turn that ran git add", after[1::2], statuses, 3),
    ]


async def checkpoints_of_untracked_files(machine):
    folder = make_repository(machine)
    for number in range(UNTRACKED_MEGABYTES):
        (folder / f"data_{number}").write_bytes(os.urandom(2**20))
    async with puppet_desk(machine) as (desk, puppets):
        for _ in range(TASKS):
            task = await desk.create()
            (await puppets.prompted(task.id)).finish("Done.")
            await desk.result(task)
            assert (await desk.call(ListTurns(task_id=task.id))).turns[0].has_checkpoints
        stored = int(sh(desk.home.path, "du -sk checkpoints").split()[0]) / 1024
    name = f"what {TASKS} tasks store of the same untracked files, against their size"
    return [Figure(name, stored / UNTRACKED_MEGABYTES, 1.1, f"{stored:.1f} MiB against {UNTRACKED_MEGABYTES} MiB")]
