"""Checkpoints, and what stands on them. The conversation's half is tested with the real agents."""

import asyncio
import os
import stat
import sys
import time
from pathlib import Path

import pytest

from cockpit_cli.commands.pretty.render import render
from cockpit_server.core.checkouts import checkout_holding
from cockpit_server.features.review import checkpoint_stores, target_watcher
from cockpit_server.host.agents import events
from cockpit_server.protocol import limits
from cockpit_server.protocol.operations import review
from cockpit_server.protocol.operations.lifecycle import CompleteTask, RemoveTask
from cockpit_server.protocol.operations.rules import AddRules
from cockpit_server.protocol.transcript import FileChange, ToolCall
from cockpit_server.workspaces import checkpoints, restoring
from tests.support.desk import as_task
from tests.support.repositories import every_file, make_repository, needs_git, sh
from tests.support.waiting import until

pytestmark = needs_git


class Agent:
    """A task whose turns are shell scripts."""

    def __init__(self, desk, puppets, task):
        self.desk, self.puppets, self.task, self.id = desk, puppets, task, task.id
        self.directory = task.directory

    async def begin(self, prompt="Go on"):
        await self.desk.send(self.task, prompt)
        return await self.puppets.prompted(self.id)

    async def finish(self, script=":", *tools):
        puppet = await self.puppets.prompted(self.id)
        sh(self, script)
        for number, tool in enumerate(tools):
            puppet.emit(events.ToolStarted(puppet.turn, f"tool-{number}", tool))
        since = (await self.desk.get(self.task)).latest_report_seq
        puppet.finish("Done.")
        await self.desk.result(self.task, since)
        return (await self.call(review.ListTurns)).turns[-1]

    async def turn(self, script, *tools):
        await self.begin()
        return await self.finish(script, *tools)

    async def call(self, operation, **fields):
        return await self.desk.call(operation(task_id=self.id, **fields))

    async def refusal(self, operation, **fields):
        return await self.desk.refusal(operation(task_id=self.id, **fields))

    async def changed(self, **fields):
        return {file.path: file.omitted or file.status for file in (await self.call(review.GetDiff, **fields)).files}

    async def row(self):
        changes = (await self.desk.get(self.task)).changes
        return changes.files, changes.added, changes.removed, changes.is_landed


@pytest.fixture
def agent(desk, puppets, working):
    async def create(**fields):
        return Agent(desk, puppets, (await working(**fields))[0])

    return create


def files_of(folder):
    """Each file's permissions, with its bytes or its link's target."""
    paths = (path for path in Path(getattr(folder, "directory", folder)).rglob("*") if ".git" not in path.parts)
    return {
        path: (
            stat.filemode(path.lstat().st_mode),
            path.readlink() if path.is_symlink() else path.is_dir() or path.read_bytes(),
        )
        for path in paths
    }


def edit(path):
    return ToolCall(name="Edit", subject=path, changes=[FileChange(path=path, kind="update", diff="")])


async def test_a_rewind_puts_back_every_kind_of_file_exactly_and_can_be_undone(desk, agent, machine, monkeypatch):
    monkeypatch.setattr(checkpoints, "LARGE_INDEX_BYTES", 0)
    repository = make_repository(
        machine,
        r"""git config core.autocrlf input; git config filter.up.clean 'touch ~/ran; tr a-z A-Z'
        printf '*.up filter=up\n' > .gitattributes; printf '.env\n*.log\n' > .gitignore; echo low > a.up
        printf 'a\r\nb\n' > mixed; mkdir -p shop folder/deep linked out.log; ln -s run link
        for f in run gone file folder/deep/a linked/a shop/only forced.log out.log/forced; do echo $f > $f; done
        git add -f forced.log out.log; touch out.log/built""",
    )
    sh(repository, "echo stashed >> run; git stash -q; echo staged >> gone; git add gone; echo mine > draft")
    sh(repository, "echo key > secret; chmod 600 secret; echo a > .env; echo old > old.log; rm ~/ran; mkdir ~/outside")
    odd = ["line\nfeed", ":(top)*", '-é "q"', *([os.fsdecode(b"caf\xe9")] if sys.platform != "darwin" else [])]
    for name in odd:
        (repository / name).write_text("odd\n")
    before = files_of(repository)
    it = await agent(directory=str(repository / "shop"))
    for name in odd:
        (repository / name).unlink()
    script = """cd ..; echo new > a.up; printf 'c\\r\\n' >> mixed; chmod +x run; rm gone secret file link shop/only
        rm out.log/forced
        mkdir -p file new/deep; echo 1 > file/inner; echo 2 > new/deep/made; rm -r folder linked; echo 3 > folder
        ln -s ~/outside linked; echo 4 > ~/outside/a; ln -s draft link; echo 5 >> forced.log; echo its >> draft"""
    await it.finish(script, edit("../draft"), ToolCall(name="Run", subject="chmod +x '../run'"))
    await it.turn(
        r"""cd ..; printf '.env\nout.log\n' > .gitignore; echo b > .env; git init -q nested; echo 6 >> draft
        head -c 9000000 /dev/zero > huge""",
        edit(str(repository / ".env")),
    )
    (repository / "since").write_text("mine\n")
    assert len(list(desk.home.path.glob("checkpoints/*/objects/pack/*.pack"))) == 1
    sh(repository, "mv .git/objects ~/objects; mkdir .git/objects")  # more than any `git gc` deletes
    after, gits = files_of(repository), every_file(repository / ".git")

    plan = await it.call(review.PreviewRewind, before=1)
    assert (plan.turns, plan.prompt, plan.files_obstacle, plan.is_shared) == (2, "Fix the login test", None, True)
    assert [file.path for file in plan.files if file.is_named] == ["draft", "run"]
    skipped = {".env": "ignored", "huge": "too_large", "nested/": "repository", "old.log": "ignored"}
    assert {file.path: file.reason for file in plan.skipped} == skipped
    assert all(text in render(plan, 120) for text in ("2 turns", "line⟨LF⟩feed", "may be yours", "too large"))

    await it.call(review.RewindTask, before=1, digest=plan.digest)
    kept = {repository / name: after[repository / name] for name in (".env", "huge", "nested", "since")}
    assert files_of(repository) == before | kept
    assert (await it.call(review.ListTurns)).turns == []

    await desk.restart()
    assert (await it.call(review.UndoRewind)).has_conversation
    assert files_of(repository) == after
    assert len((await it.call(review.ListTurns)).turns) == 2
    assert (await it.refusal(review.UndoRewind)).code == "nothing_to_undo"
    assert every_file(repository / ".git") == gits
    assert ((machine.home / "outside/a").read_text(), (machine.home / "ran").exists()) == ("4\n", False)


async def test_a_rewind_refuses_rather_than_lose_an_edit(desk, agent, repository, cli):
    it = await agent()
    await it.finish("echo 1 >> app.py; rm lib.py; git commit -qam 'First step'")
    sh(it, "echo between >> app.py; echo between > mine")
    await it.turn("echo 2 >> app.py; echo 2 > new")
    sh(it, "mkdir lib.py; echo secret > lib.py/.env")
    files, head = files_of(it), sh(it, "git rev-parse HEAD")
    refusal = await it.refusal(review.RewindTask, before=1)
    assert (refusal.code, refusal.exit_status, refusal.details["files"]) == ("rewind_conflict", 1, ["app.py", "lib.py"])
    assert [commit.subject for commit in (await it.call(review.PreviewRewind, before=1)).commits] == ["First step"]
    shown = (await it.call(review.GetDiff, rewind=1)).files
    assert [(file.path, file.added, file.removed) for file in shown] == [
        ("app.py", 3, 0),
        ("lib.py", 0, 30),
        ("new", 1, 0),
    ]
    assert (files_of(it), len((await it.call(review.ListTurns)).turns)) == (files, 2)

    assert (await it.refusal(review.RewindTask, before=1, keep=["app.py"])).details["files"] == ["lib.py"]
    assert (await it.refusal(review.RewindTask, before=1, keep=["ap.py"])).code == "invalid_request"
    kept = await cli("task", "rewind", it.id, "--before", "1", "--keep", "app.py", "--keep", "lib.py")
    assert [file["path"] for file in kept["skipped"] if file["reason"] == "kept"] == ["app.py", "lib.py"]
    assert files.keys() - files_of(it).keys() == {Path(it.directory, "new")}
    assert files_of(it).items() <= files.items()
    await it.call(review.UndoRewind)

    plan = await cli("task", "rewind", it.id, "--before", "last", "--preview")
    assert [(file["path"], file["added"]) for file in plan["files"]] == [("app.py", 1), ("new", 1)]
    sh(it, "echo later >> new")
    assert (await it.refusal(review.RewindTask, before=2)).details["files"] == ["new"]
    sh(it, "rm new")
    assert (await it.refusal(review.RewindTask, before=2, digest=plan["digest"])).code == "diff_changed"
    await cli("task", "rewind", it.id, "--before", "2", "--only", "files")
    assert sh(it, "tail -1 app.py; cat mine; git rev-parse HEAD").split() == ["between", "between", head]
    sh(it, "echo later >> app.py")
    assert (await it.refusal(review.UndoRewind)).details["files"] == ["app.py"]

    puppet = await it.begin("Try again")
    assert "put the files back as they were before your last turn, which changed app.py" in puppet.prompts[-1]
    assert (await it.refusal(review.RewindTask, before=3)).code == "task_turn_in_flight"
    other = await agent()
    await other.finish("echo other > other")
    await it.finish("echo 3 > third")
    for one, another in ((it, other), (other, it)):
        refusal = await one.refusal(review.RewindTask, before="last")
        assert (refusal.code, refusal.details["taskIds"]) == ("rewind_conflict", [another.id])
        assert (await one.refusal(review.RewindTask, before="last", keep=["other"])).code == "rewind_conflict"
        assert (await one.call(review.GetDiff, turn="last")).overlapping_task_ids == [another.id]
    assert (await it.call(review.RewindTask, before=3, only="conversation")).prompt == "Try again"
    assert (await it.refusal(review.RewindTask, before=3)).code == "turn_not_found"
    assert sh(it, "cat third other").split() == ["3", "other"]


async def test_a_rewind_names_what_stays(desk, agent, machine, monkeypatch):
    monkeypatch.setattr(checkpoints, "NEW_UNTRACKED_BYTES", 1_000)
    repository = make_repository(machine, r"seq 999 > app.py; printf '*.env\nbuild/\n' > .gitignore")
    sh(repository, "git init -q sub; mkdir build data; touch a.env b.env c.env build/tool sub/a sub/b")
    sh(repository, "seq 210 > data/a; seq 200 > data/b; seq 100 > notes; echo only > ~/paper")
    it = await agent()
    command = "echo 1 > a.env; cat c.env build/tool; echo 1 > sub/a; rm sub/b"
    script = f"{command}; rm b.e*; echo 1 | tee -a app.py notes data/a"
    await it.finish(script, ToolCall(name="Run", subject=command))
    await desk.restart()
    assert (await it.turn(":")).changes.files == 0
    await it.turn("mv build tools; mv notes renamed; echo 1 > new")
    plan = await it.call(review.RewindTask, before=1)
    assert [file.path for file in plan.files] == ["app.py", "new", "notes", "renamed"]
    assert {file.path: file.reason for file in plan.skipped} == {
        **dict.fromkeys(["a.env", "b.env", "build/"], "ignored"),
        **dict.fromkeys(["sub/a", "sub/b"], "repository"),
        "data/a": "too_large",
        "tools/tool": "moved_in",
    }
    assert (repository / "tools/tool").exists()

    await it.turn(command := "mv ~/paper .", ToolCall(name="Run", subject=command))
    assert (await it.call(review.PreviewRewind, before=1)).files == []


async def test_an_edit_straight_after_a_turn_is_no_part_of_it(desk, agent, repository, monkeypatch):
    async def take_late(*arguments):
        await is_free.wait()
        return await take(*arguments)

    it = await agent()
    take, is_free = checkpoint_stores.CheckpointStores.take, asyncio.Event()
    monkeypatch.setattr(checkpoint_stores.CheckpointStores, "take", take_late)
    sh(it, "echo 1 >> lib.py")
    waiting = asyncio.create_task(desk.result(it.task))
    it.puppets.of(it.id).finish("Done.")
    await desk.until(it.task, phase="resting")
    ended, mine = time.time(), Path(it.directory, "mine")
    await until(lambda: (mine.touch(), mine.stat().st_ctime > ended)[1])  # a file's clock moves in steps
    assert not waiting.done()
    is_free.set()
    await waiting
    sh(it, "echo mine > script")
    assert "script" not in await it.changed(turn=1)
    done = await it.call(review.RewindTask, before=1)
    assert ([file.path for file in done.files], mine.exists()) == (["lib.py"], True)


async def test_an_edit_while_cockpit_was_stopped_is_no_part_of_the_turn_that_it_ended(desk, agent, repository):
    it, other = await agent(), await agent(worktree="")
    (puppet := it.puppets.of(it.id)).emit(events.ToolStarted(puppet.turn, "tool", edit("new")))
    sh(it, "echo 1 > new; echo 1 >> lib.py")
    sh(other, "echo 1 > new")
    await until(lambda: _has_tool(it))
    await desk.stop()
    sh(it, "echo mine >> app.py; echo mine >> new")
    await desk.start()
    assert [file.path for file in (await other.call(review.RewindTask, before=1)).files] == ["new"]
    assert (await it.refusal(review.RewindTask, before=1)).details["files"] == ["new"]
    sh(it, "rm new")
    done = await it.call(review.RewindTask, before=1)
    assert [file.path for file in done.files] == ["lib.py"]
    assert [(file.path, file.reason) for file in done.skipped] == [("app.py", "edited_later")]
    assert sh(it, "tail -1 app.py") == "mine"

    await it.turn("echo 2 > second")
    await it.turn("echo 3 >> lib.py")
    await it.call(review.RewindTask, before=2)
    sh(it, "echo mine >> lib.py")  # after its turn was taken back, so it is in no rewind's way
    assert [file.path for file in (await it.call(review.RewindTask, before=1)).files] == ["second"]

    puppet = await it.begin()
    await desk.kill()
    sh(it, "echo 1 > third")
    puppet.finish("Nobody was watching.")
    sh(it, "sleep 0.02; echo mine > fourth")  # a file's time can be a tick of the clock behind
    await desk.start()
    await desk.until(it.task, turn_id=None)
    assert [file.path for file in (await it.call(review.RewindTask, before=1)).files] == ["third"]

    await it.begin()
    sh(it, "echo 1 > fifth")  # a command can outlast the last that is heard of its agent
    await desk.crash()
    assert [file.path for file in (await it.call(review.RewindTask, before=1)).files] == ["fifth"]


async def _has_tool(it):
    return (await it.desk.get(it.task)).progress.current_tool


async def test_a_row_shows_work_as_landed_whoever_merged_it(desk, agent, repository, monkeypatch):
    monkeypatch.setattr(target_watcher, "CHECK_SECONDS", 0.02)
    it = await agent(worktree="")
    await it.finish("echo 1 >> app.py")
    sh(it, "git checkout -q .")
    await it.turn(":")
    assert await it.row() == (0, 0, 0, False)
    await it.turn("echo 1 >> app.py; git commit -qam Work")
    sh(repository, f"git merge -q --no-ff {sh(it, 'git branch --show-current')}")

    async def has_landed():
        return await it.row() == (1, 1, 0, True)

    await until(has_landed)


async def test_outside_git_only_the_conversation_goes_back_and_before_a_first_commit_the_files_do_too(agent, home):
    sh(home.path.parent, "mkdir -p .git/hooks; touch .git/config")  # as a sandbox can leave it
    it = await agent()
    assert checkout_holding(Path(it.directory)) is None
    assert not (await it.finish("echo 1 > first")).has_checkpoints
    assert (await it.refusal(review.GetDiff)).code == "not_a_repository"
    assert (await it.refusal(review.RewindTask, before=1, only="files")).code == "not_a_repository"
    assert (await it.call(review.RewindTask, before=1)).parts == ["conversation"]
    assert not (home.path / "checkpoints").exists()

    await it.call(review.UndoRewind)
    sh(it, "git init -q --object-format=sha256")
    await it.turn("echo 2 > first")
    assert (await it.refusal(review.RewindTask, before=1)).code == "no_checkpoint"
    await it.call(review.RewindTask, before=2)
    assert sh(it, "cat first") == "1"


async def test_turns_are_shown_alone_so_far_and_since_the_last_look_also_across_a_kill(desk, agent, repository, cli):
    it = await agent(worktree="")
    sh(it, "echo 1 >> app.py")
    assert await it.changed(turn="last") == {"app.py": "modified"}
    await desk.kill()
    sh(it, "echo 1 > new")
    it.puppets.of(it.id).finish("Done.")
    await desk.start()
    await desk.result(it.task)
    assert await it.changed(turn=1) == await it.changed(unseen=True) == {"app.py": "modified", "new": "added"}
    assert await it.row() == (2, 2, 0, False)

    seen = await cli("task", "diff", it.id, "--mark-seen")
    assert seen["root"] == it.directory
    await it.call(review.MarkViewed, digests=[file["digest"] for file in seen["files"]])
    assert await it.changed(unseen=True) == {}
    (puppet := it.puppets.of(it.id)).begin_own_turn()
    puppet.say("I have an idea.")
    await until(lambda: _has_turns(it, 2))
    last = await it.finish("echo 2 >> new; git mv lib.py moved.py")
    assert (last.number, last.prompt, last.changes.files, last.changes.added) == (2, "", 2, 1)
    assert await it.changed(turn=2) == await it.changed(unseen=True) == {"moved.py": "renamed", "new": "modified"}
    assert [file.path for file in (await it.call(review.GetDiff)).files if file.is_viewed] == ["app.py"]
    assert "2 files" in render(await it.call(review.ListTurns), 80)

    await desk.kill()
    puppet.begin_own_turn()
    sh(it, "echo 3 >> app.py")
    puppet.finish("Nobody was watching.")
    await desk.start()
    await until(lambda: _has_turns(it, 3))
    assert await it.changed(turn=3) == {"app.py": "modified"}

    await it.call(review.MergeTask)
    assert await it.row() == (3, 4, 0, True)
    await it.call(CompleteTask)
    assert [file["path"] for file in (await cli("task", "diff", it.id, "--turn", "1"))["files"]] == ["app.py", "new"]


async def _has_turns(it, count):
    return len((await it.call(review.ListTurns)).turns) == count


@pytest.mark.parametrize("place", [{}, {"worktree": ""}], ids=["shared", "worktree"])
async def test_a_file_or_a_hunk_is_reverted_byte_for_byte_and_undone(agent, machine, place):
    make_repository(machine, r"git config core.autocrlf true; printf '%s\351\r\n' $(seq 30) > app.py; seq 9 > lib.py")
    it = await agent(**place)
    app, original = Path(it.directory, "app.py"), files_of(it)
    top, bottom = b"top\r\n" + app.read_bytes(), app.read_bytes() + b"bottom"
    app.write_bytes(top + b"bottom")
    await it.finish("mv lib.py moved.py")
    changed, [file, _] = files_of(it), (await it.call(review.GetDiff)).files

    await it.call(review.RevertChange, path="app.py", hunk=1, digest=file.digest)
    assert (app.read_bytes(), await it.row()) == (bottom, (2, 1, 0, False))
    assert (await it.refusal(review.RevertChange, path="app.py", digest=file.digest)).code == "diff_changed"
    assert (await it.refusal(review.RevertChange, path="app.py", turn=1)).code == "rewind_conflict"
    await it.call(review.RevertChange, path="app.py", turn=1, hunk=2)
    await it.call(review.RevertChange, path="moved.py")
    assert files_of(it) == original
    for _ in range(3):
        await it.call(review.UndoRevert)
    assert files_of(it) == changed

    if place:  # where git compares without line ends
        app.write_bytes(app.read_bytes().replace(b"\r", b""))
        await it.call(review.RevertChange, path="app.py", hunk=2)
        assert app.read_bytes() == top.replace(b"\r", b"")
        await it.call(review.UndoRevert)
        app.write_bytes(top + b"bottom")
    await it.call(review.RevertChange, path="app.py", hunk=2)
    assert (await it.begin()).prompts[-1].count("The user") == 1
    await it.finish()
    await it.call(review.RewindTask, before=1)  # what Cockpit wrote is no conflict
    assert files_of(it) == original


async def test_a_rewind_that_fails_changes_nothing_and_one_that_is_killed_can_be_undone(
    desk, agent, repository, monkeypatch
):
    it = await agent()
    await it.finish("echo 1 >> app.py; echo 1 >> lib.py; echo 1 > new")
    files, write = files_of(it), restoring._write

    def stop_with(error):
        def write_some(top, path, *more):
            if path == "lib.py":
                raise error
            write(top, path, *more)

        monkeypatch.setattr(restoring, "_write", write_some)

    stop_with(OSError("No space left on device"))
    assert (await it.refusal(review.RewindTask, before=1)).code == "rewind_failed"
    assert (files_of(it), (await it.refusal(review.UndoRewind)).code) == (files, "nothing_to_undo")

    stop_with(asyncio.CancelledError())  # nothing handles it, as nothing does a kill
    with pytest.raises(asyncio.CancelledError):
        await it.call(review.RewindTask, before=1)
    (repository / ".cockpit-partial").touch()
    await desk.crash()
    assert not (repository / "new").exists()
    assert not (await it.call(review.UndoRewind)).has_conversation
    assert files_of(it) == files


async def test_a_turns_diff_prints_no_file_that_a_task_may_not_read(desk, agent, machine):
    repository = make_repository(machine, "mkdir shop; touch shop/app.py")
    it = await agent(worktree="", directory=str(repository / "shop"))
    await it.finish("echo secret > ../keys; echo 1 >> app.py")
    await it.turn("rm ../keys")
    await desk.call(AddRules(rules=[{"effect": "deny", "tool": "Read", "folder": str(repository / "keys")}]))
    for allowed in ({"turn": 1, "paths": ["shop"]}, {"unseen": True}):
        assert (await desk.call(review.GetDiff(task_id=it.id, **allowed), as_task(it))).added == 1
    for refused in ({"turn": 1}, {"rewind": 2}):
        assert (await desk.refusal(review.GetDiff(task_id=it.id, **refused), as_task(it))).code == "rule_denied"
    await it.call(CompleteTask)
    reader = await agent()
    assert (await desk.refusal(review.GetDiff(task_id=it.id, turn=1), as_task(reader))).code == "rule_denied"


async def test_tasks_share_one_store_which_drops_completed_tasks_first(desk, agent, repository, home, monkeypatch):
    monkeypatch.setattr(checkpoint_stores, "REMOVAL_SECONDS", 0)
    monkeypatch.setattr(limits, "CHECKPOINT_STORE_BYTES", 2_500_000)

    def megabytes():
        return round(int(sh(home.path, "du -sk checkpoints || true").split()[0]) / 1024)

    (repository / "data").write_bytes(os.urandom(2**20))
    tasks = []
    for _ in range(3):
        tasks.append(it := await agent())
        await it.finish("head -c 1000000 /dev/urandom > made")
        sh(it, "rm made")
    assert megabytes() == 4
    oldest, completed, removed = tasks
    await completed.call(CompleteTask)
    await oldest.turn(":")
    await removed.call(RemoveTask)
    await until(lambda: megabytes() == 2)
    assert await oldest.changed(turn=1) == {"made": "binary"}
    assert (await completed.refusal(review.GetDiff, turn=1)).code == "no_checkpoint"


async def test_a_removed_tasks_files_leave_the_store_also_if_cockpit_stops_at_once(
    desk, agent, repository, home, monkeypatch
):
    await (await agent()).finish()
    it = await agent()
    await it.finish("echo WALRUS > key")
    sh(it, "rm key")
    await it.call(RemoveTask)
    await desk.stop()
    search = "grep -rl WALRUS checkpoints || true"
    assert sh(home.path, search)
    monkeypatch.setattr(checkpoint_stores, "REMOVAL_SECONDS", 0)
    await desk.start()
    await until(lambda: not sh(home.path, search))


async def test_cockpits_own_files_are_in_no_checkpoint_of_a_checkout_that_holds_them(agent, home):
    sh(home.path.parent, "git init -q")
    it = await agent(directory=str(home.path.parent))
    await it.finish("echo 1 > made")
    assert await it.changed(turn=1) == {"made": "added"}
