"""Whatever cuts a landing short, the user's checkout has all of it or none."""

import asyncio
import errno
import itertools
import os
from pathlib import Path

import psutil

from cockpit_server.protocol.operations.review import MergeTask
from cockpit_server.workspaces.staging import Stage
from tests.support.repositories import make_repository, needs_git, sh
from tests.support.waiting import until

pytestmark = needs_git

START = "seq 30 > app.py; seq 9 > lib.py; mkdir folder; echo 1 > folder/inner; echo 2 > file"
WORK = "echo new >> app.py; rm -r folder file; echo 3 > folder; mkdir -p file/deep; ln -s ../../app.py file/deep/link"
MINE = "echo mine >> lib.py; git add lib.py; echo mine > notes"
LANDED = "M  lib.py\n?? notes\nnew\n3"


def state(top):
    """All files and folders, what git makes of them, and anything that a landing may have left in its directory."""
    paths = [path for path in top.rglob("*") if ".git" not in path.parts]
    litter = [path for path in (top / ".git").rglob("*") if path.suffix == ".lock" or ".cockpit" in path.name]
    facts = sh(top, "git for-each-ref; git ls-files --stage; git status --short")
    return {path: path.is_file() and path.read_bytes() for path in paths}, litter, facts


def landed(top):
    assert state(top)[1] == []
    return sh(top, "git status --short; tail -1 file/deep/link; cat folder")


async def test_a_kill_of_git_or_of_the_server_leaves_it_whole_or_absent(served, cli, machine):
    async def merge_until(is_reached):
        merging = asyncio.create_task(cli.run("task", "merge", task["id"]))
        await until(is_reached)
        return merging

    async def kill_server(merging):
        await served.replaced(await served.kill())
        await merging
        await cli("task", "list")

    source = make_repository(machine, START)
    await served.start()
    task = await cli("task", "create", "--command", WORK, "--directory", ".", "--worktree", "work")
    await served.result(task["id"])
    sh(source, MINE)
    before, stuck = state(source), machine.home / "stuck"

    # While git writes the files.
    sh(
        source,
        "echo 'folder filter=slow' > .git/info/attributes; git config filter.slow.smudge 'touch ~/stuck; sleep 99'",
    )
    await kill_server(await merge_until(stuck.exists))
    assert state(source) == before
    sh(source, "rm ~/stuck .git/info/attributes")

    # With the files in place, and the ref locked. Git waits for a reader of the reflog.
    sh(source, "rm .git/logs/refs/heads/main; mkfifo .git/logs/refs/heads/main")
    merging = await merge_until((source / "file/deep/link").exists)
    gits = psutil.Process(served.home.read_address().pid).children()
    [git] = [it for it in gits if "update-ref" in it.cmdline() and it.cwd() == str(source)]
    git.kill()
    assert ((await merging).json["code"], state(source)) == ("merge_failed", before)
    await kill_server(await merge_until((source / "file/deep/link").exists))
    assert state(source) == before
    sh(source, "rm .git/logs/refs/heads/main")

    # Once the target has moved, and before the task's own branch has.
    (hook := source / ".git/hooks/reference-transaction").write_text(
        '#!/bin/sh\n[ $1 != committed ] || { rm "$0"; touch ~/stuck; sleep 99; }'
    )
    hook.chmod(0o755)
    await kill_server(await merge_until(stuck.exists))
    assert landed(source) == LANDED
    assert sh(task["directory"], "git status --short; git rev-parse work") == sh(source, "git rev-parse main")


async def test_a_fault_at_any_rename_is_undone_and_spares_an_edit(desk, resting, machine, monkeypatch):
    def exchange_until_a_fault(stage, exchange=Stage.exchange):
        def rename(path, target, rename=Path.rename):
            if next(renames) == last:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return rename(path, target)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "rename", rename)
            exchange(stage)
        sh(source, "echo edited >> app.py")
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    source = make_repository(machine, START)
    task, _ = await resting(worktree="work")
    sh(task, WORK)
    sh(source, MINE)
    before = state(source)
    monkeypatch.setattr(Stage, "exchange", exchange_until_a_fault)
    for last in itertools.count():  # noqa: B007 - the patch reads it
        renames = itertools.count()
        if "No space" not in (await desk.refusal(MergeTask(task_id=task.id))).message:
            break
        assert state(source) == before
    assert (last, sh(source, "git status --short; tail -1 app.py")) == (6, "M app.py\nM  lib.py\n?? notes\nedited")


async def test_a_full_disk_leaves_it_absent_at_whichever_write_it_fails(desk, resting, machine, disk):
    make_repository(machine, START)
    sh(machine.workspace, f"git clone -q . {disk.path}/shop")
    source = disk.path / "shop"
    task, _ = await resting(worktree="work", directory=str(source))
    sh(task, f"{WORK}; seq 3000 > large")
    sh(source, MINE)
    before, refusals = state(source), 0
    for room in itertools.count(0, 8192):
        disk.fill(leaving=room)
        [outcome] = await asyncio.gather(desk.call(MergeTask(task_id=task.id)), return_exceptions=True)
        disk.free()
        if not isinstance(outcome, Exception):
            break
        refusals += 1
        assert (outcome.code, state(source)) == ("merge_failed", before)
    assert (refusals > 3, landed(source), outcome.warnings) == (True, LANDED, [])
    assert sh(task, "git status --short") == ""
