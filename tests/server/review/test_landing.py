import shutil

from cockpit_server.features.review import conflict_tracker
from cockpit_server.host.agents import events
from cockpit_server.protocol.operations.lifecycle import CompleteTask
from cockpit_server.protocol.operations.review import GetDiff, ListConflicts, MergeTask
from cockpit_server.protocol.transcript import ToolCall, ToolStatus
from cockpit_server.workspaces import conflicts
from tests.support.repositories import every_file, needs_git, set_line, sh
from tests.support.waiting import until

pytestmark = needs_git


async def test_work_lands_committed_or_not_beside_the_owners_own_edits(desk, resting, repository, cli, machine):
    (first, _), (second, _) = await resting(name="Fix it", worktree="first"), await resting(worktree="second")
    sh(first, "echo 1 > one; git add .; git commit -qm One; echo 2 > two; rm .gitignore; git init -q nested")
    set_line(first, "app.py", 1, "first")
    set_line(second, "app.py", 30, "second")
    sh(repository, "echo mine >> lib.py; git add lib.py; echo mine > notes")

    merged = await cli("task", "merge", first.id)
    assert (merged["outcome"], merged["into"], merged["leftOut"]) == ("fast_forward", "main", ["nested/"])
    assert merged["files"] == [".gitignore", "app.py", "one", "two"]
    assert sh(repository, "git log --format=%s/%an") == "Fix it/Ada\nOne/Ada\nBegin/Ada"
    assert sh(first, "git status --short; git rev-parse first") == f"?? nested/\n{merged['commit']}"
    assert (await desk.call(MergeTask(task_id=first.id))).outcome == "nothing_to_merge"

    (machine.home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    digest = (await desk.call(GetDiff(task_id=second.id))).digest
    assert (await desk.call(MergeTask(task_id=second.id, message="Mend", digest=digest))).outcome == "merge_commit"
    assert sh(repository, "git log -1 --format=%s; git log -1 --format=%s/%an second") == (
        "Merge branch 'second' into main\nMend/Cockpit"
    )
    assert sh(repository, "sed -n '1p;$p' app.py; git status --short") == "first\nsecond\nM  lib.py\n?? notes"
    assert (await desk.call(GetDiff(task_id=second.id))).files == []

    sh(repository, "git branch release first")
    assert (await desk.call(MergeTask(task_id=second.id, into="release"))).commit == sh(first, "git rev-parse release")
    assert sh(repository, "git show release:app.py | tail -1") == "second"


async def test_a_refusal_names_the_cause_and_changes_neither_side(desk, working, repository):
    task, puppet = await working(worktree="work")
    set_line(task, "app.py", 1, "ours")
    sh(task, "echo ours >> lib.py; git add lib.py; echo ours > new; echo ours > .env; git add -f .env")

    async def refusal(**fields):
        before = every_file(repository, task)
        error = await desk.refusal(MergeTask(task_id=task.id, **fields))
        assert every_file(repository, task) == before
        return error.code, *error.details.get("files", [])

    assert await refusal() == ("task_turn_in_flight",)
    puppet.finish("Done.")
    assert await refusal(digest="0") == ("diff_changed",)
    for into in ("work", "absent", "--force", "main~1"):
        assert await refusal(into=into) == ("merge_target_invalid",)

    set_line(repository, "app.py", 1, "theirs")
    sh(repository, "echo theirs > new; echo theirs > .env")
    assert await refusal() == ("merge_target_dirty", ".env", "app.py", "new")
    sh(repository, "git add .; git commit -qm Theirs")
    assert await refusal() == ("merge_conflict", "app.py", "new")

    sh(repository, "git reset -q --hard HEAD~; rm .env; git bisect start")
    assert await refusal() == ("merge_blocked",)
    sh(repository, "git bisect reset; GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi HEAD")
    assert await refusal() == ("merge_blocked",)
    plain, _ = await working()
    assert (await desk.refusal(MergeTask(task_id=plain.id))).code == "task_has_no_worktree"


async def test_only_real_conflicts_are_forecast_and_nothing_is_touched(desk, resting, repository, cli):
    a, b, c, d = [(await resting(worktree=name))[0] for name in "abcd"]
    set_line(a, "app.py", 1, "a")
    set_line(b, "app.py", 1, "b")
    set_line(c, "app.py", 30, "c")
    sh(b, "git commit -qam B; echo b > new; echo same > twin")
    sh(c, "mkdir new; echo c > new/file; echo same > twin")
    set_line(d, "lib.py", 1, "d")
    set_line(d, "app.py", 15, "d")
    before, objects = every_file(repository, a, b, c, d), sh(repository, "git count-objects")
    assert (await cli("task", "conflicts"))["conflicts"] == [
        {"taskIds": [a.id, b.id], "files": ["app.py"]},
        {"taskIds": [b.id, c.id], "files": ["new"]},
    ]
    assert (every_file(repository, a, b, c, d), sh(repository, "git count-objects")) == (before, objects)

    # What `late` inherits from main is between `d` and main.
    set_line(repository, "lib.py", 1, "main")
    sh(repository, "git commit -qam Moved")
    late, _ = await resting(worktree="late")
    set_line(late, "app.py", 22, "late")
    shutil.rmtree(c.directory)
    found = await desk.call(ListConflicts(task_id=d.id))
    assert (found.conflicts, [task.task_id for task in found.unchecked]) == ([], [c.id])
    assert [(conflict.branch, conflict.files) for conflict in found.target_conflicts] == [("main", ["lib.py"])]


async def test_the_mark_follows_events_and_looks_only_at_who_has_worked(desk, working, repository, monkeypatch):
    looked, capture = [], conflicts.capture
    monkeypatch.setattr(conflict_tracker, "DEBOUNCE_SECONDS", 0)
    monkeypatch.setattr(conflicts, "capture", lambda *given: looked.append(given[1].task_id) or capture(*given))
    (a, a_puppet), (b, b_puppet), (c, _) = [await working(worktree=name) for name in "abc"]

    async def marked(task, *expected):
        async def matches():
            worktree = (await desk.get(task)).worktree
            return (worktree.conflicts_with, worktree.conflicts_with_target) == expected

        await until(matches)

    await desk.call(ListConflicts())
    looked.clear()
    set_line(a, "app.py", 1, "a")
    a_puppet.finish("Done.")
    b_puppet.emit(events.ToolStarted(b_puppet.turn, "edit", ToolCall(name="Edit", subject="app.py")))
    set_line(b, "app.py", 1, "b")
    b_puppet.emit(events.ToolFinished(b_puppet.turn, "edit", ToolStatus.DONE, ""))
    await marked(a, [b.id], False)
    await marked(b, [a.id], False)
    assert c.id not in looked

    await desk.call(MergeTask(task_id=a.id))
    await marked(a, [], False)
    await marked(b, [], True)
    await desk.call(CompleteTask(task_id=b.id, keep_worktree=True))
    await marked(b, [], False)
