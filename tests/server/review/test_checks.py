import asyncio
from itertools import combinations
from pathlib import Path
from unittest.mock import Mock

import pytest

from cockpit_cli.commands.pretty.render import render
from cockpit_server.features.checks import together
from cockpit_server.features.checks.narrowing import find_guilty
from cockpit_server.protocol.checks import CheckedConflicts
from cockpit_server.protocol.operations.checks import (
    AwaitMerges,
    CancelChecks,
    CheckTogether,
    GetCheck,
    QueueMerges,
    TellCheckFailure,
)
from cockpit_server.protocol.operations.landing import PreviewLanding
from cockpit_server.protocol.operations.lifecycle import CompleteTask, MarkRead, RemoveTask, RenameTask
from cockpit_server.protocol.operations.messages import SendMessage
from cockpit_server.protocol.operations.projects import CreateProject, SetProjectSetup
from cockpit_server.protocol.operations.review import ListConflicts, MergeTask
from cockpit_server.protocol.operations.settings import SetSetting
from cockpit_server.protocol.operations.turns import DenyRequest
from cockpit_server.protocol.text import plain
from cockpit_server.workspaces import placement
from cockpit_server.workspaces.manifests import read_manifest, write_manifest
from tests.support.desk import as_task
from tests.support.repositories import make_repository, needs_git, sh
from tests.support.served import is_running
from tests.support.waiting import until

# Every name in a file `calls*` must be in `defined`.
CHECK = 'for name in $(cat calls*); do grep -qx $name defined || { echo "NameError: $name"; exit 3; }; done'
RENAME, CALL = "echo total > defined; echo total > calls", "echo price > calls-too"
# It says that it runs, and goes on once the file `go` exists.
HELD = 'echo Testing; echo $$ > "$HOME/pid"; until [ -e "$HOME/go" ]; do sleep 0.05; done'


@pytest.fixture
def repository(machine):
    return make_repository(machine, "echo price > defined; echo price > calls; echo .env > .gitignore")


@pytest.fixture
def set_up(desk, repository):
    def set_up(check=CHECK, **fields):
        counted = f'echo run >> "$HOME/runs"; {check}'
        return desk.call(SetProjectSetup(project="shop", folder=str(repository), check=counted, **fields))

    return set_up


@pytest.fixture
def with_work(resting, repository):
    async def with_work(script, **fields):
        task, _ = await resting(worktree="", **fields)
        sh(task, script)
        return task

    return with_work


def runs(machine):
    return len(file.read_text().split()) if (file := machine.home / "runs").exists() else 0


async def mark(desk, task):
    check = (await desk.get(task)).worktree.check
    return check and (check.state, *check.with_task_ids)


async def until_marked(desk, task, *expected):
    async def is_marked():
        return await mark(desk, task) == (expected or None)

    await until(is_marked)


async def notes(desk, task):
    said = [item.text for item in (await desk.get(task, turns=100)).conversation if item.role == "system"]
    return [text.partition(":")[0] for text in said if "check" in text]


async def held_check(machine):
    file = machine.home / "pid"
    await until(lambda: file.exists() and file.read_text().strip())
    pid = int(file.read_text())
    file.unlink()
    return pid


async def nothing_is_left(desk, repository):
    await until(lambda: not list(desk.home.path.glob("checks/*")))
    assert "check-" not in sh(repository, "git worktree list")


async def search(count, causes, flaky_run=None):
    tried = []

    async def fails(members):
        tried.append(members)
        return len(tried) == flaky_run or any(members >= set(cause) for cause in causes)

    found = await find_guilty("abcdefghijklmnop"[:count], fails)
    assert all(frozenset(group) in tried for group in found)
    return sorted("".join(sorted(group)) for group in found), len(tried)


async def test_any_pair_among_16_is_found_in_12_runs():
    for pair in map("".join, combinations("abcdefghijklmnop", 2)):
        found, count = await search(16, [pair])
        assert (found, count <= 12) == ([pair], True)


@pytest.mark.parametrize(
    "causes",
    [[], [""], ["a"], ["h"], ["bdg"], ["ab", "ac", "af"], ["ah", "ch", "dh"], ["ae", "b", "cd"], ["ad", "bd", "df"]],
)
async def test_every_cause_is_found_and_nobody_else_is_blamed(causes):
    assert (await search(8, causes))[0] == causes


@pytest.mark.parametrize("causes", [[], ["a"], ["f"], ["bk"], ["op"], ["c", "dm"]])
async def test_a_run_that_fails_by_chance_blames_nobody(causes):
    for flaky_run in range(1, 15):
        found, count = await search(16, causes, flaky_run)
        assert (found, count <= 12 or bool(causes)) == (causes, True)


@needs_git
async def test_of_two_changes_that_break_each_other_only_the_first_lands(
    desk, with_work, set_up, repository, machine, cli, puppets
):
    rename, call, other = await with_work(RENAME), await with_work(CALL), await with_work("touch ci.sh")
    sh(repository, "echo KEY=1 > .env")
    await set_up(
        f"[ ! -e ci.sh ] || sh ci.sh; grep -q $COCKPIT_PORT ready || exit 9; [ $WHO = Ada ] || exit 8; {CHECK}",
        copy_files=[".env"],
        command="[ ! -e ready ] && (cat .env; echo $COCKPIT_PORT) > ready",
        teardown='head -1 ready >> "$HOME/torn-down"',
    )
    assert (await desk.call(ListConflicts())).conflicts == []
    preview = await desk.call(PreviewLanding(task_id=other.id))
    assert (preview.changed_checks, [check.endswith(CHECK) for check in preview.checks]) == (["ci.sh"], [True])
    cli = cli.with_environment(WHO="Ada")

    finished = await cli.run("task", "merge", rename.id, call.id, other.id)
    assert (finished.status, finished.json["code"]) == (1, "check_failed")
    merges = finished.json["details"]["merges"]
    assert [bool(merge["merged"]) for merge in merges] == [True, False, True]
    rows = [line[0] for line in finished.json["error"].split("\n") if "(task_" in line]
    assert (rows, finished.json["error"].endswith("1 of 3 tasks was set aside.")) == (["✓", "✗", "✓"], True)
    assert [task["checkState"] for task in await cli("task", "list") if "checkState" in task] == ["failed"]
    assert merges[1]["refusal"]["details"]["output"] == "NameError: price\n"
    assert sh(repository, "git ls-files; git status --short").split() == [".gitignore", "calls", "ci.sh", "defined"]
    assert [await mark(desk, task) for task in (rename, call, other)] == [None, ("failed",), None]
    await nothing_is_left(desk, repository)
    assert (machine.home / "torn-down").read_text() == "KEY=1\n" * 3
    assert await cli.refusal("task", "merge", call.id) == (1, "check_failed")

    await desk.restart()
    assert await cli("task", "check", call.id, "--send") == {"taskIds": [call.id]}
    puppet = await puppets.prompted(call.id)
    assert "exited with status 3" in puppets.prompts(call.id)[-1]
    assert puppets.prompts(call.id)[-1].endswith("> NameError: price")
    sh(call, "echo total > calls-too")
    puppet.finish("Fixed.")
    await until_marked(desk, call)

    assert (await cli("task", "conflicts", "--check"))["checkedTaskIds"] == [call.id]
    assert (await cli("task", "merge", call.id))["outcome"] == "merge_commit"
    assert runs(machine) == 5  # none for the merge, whose tree had passed


@needs_git
async def test_only_the_tree_that_passed_lands(desk, with_work, set_up, repository, machine):
    await set_up(f"{HELD}; {CHECK}")
    await desk.call(CreateProject(name="unchecked", folders=[str(repository)]))
    call = await with_work(CALL, project="unchecked")
    edited, removed = await with_work("touch one"), await with_work("touch two")
    await desk.call(QueueMerges(task_ids=[call.id, edited.id, removed.id]))
    await held_check(machine)
    assert [await mark(desk, task) for task in (call, edited)] == [("checking",), ("queued",)]
    assert (await desk.refusal(MergeTask(task_id=edited.id))).code == "merge_blocked"

    sh(repository, f"{RENAME}; git commit -qam Rename")
    sh(edited, "touch unseen")
    await desk.call(RemoveTask(task_id=removed.id))
    (machine.home / "go").touch()
    merges = (await desk.call(AwaitMerges(task_ids=[call.id, edited.id]))).merges
    assert [merge.refusal.code for merge in merges] == ["check_failed", "diff_changed"]
    assert (sh(repository, "git log -1 --format=%s"), runs(machine)) == ("Rename", 2)
    assert await mark(desk, edited) == ("set_aside",)


@needs_git
async def test_work_meets_the_check_of_every_project_that_it_changes(desk, with_work, repository):
    sh(repository, "mkdir web; echo fine > web/page; git add web; git commit -qm Web")
    await desk.call(SetProjectSetup(project="web", folder=str(repository / "web"), check="grep -q fine page"))
    task = await with_work("echo broken > web/page")
    assert (await desk.refusal(MergeTask(task_id=task.id))).code == "check_failed"
    sh(repository, "echo broken > web/page; git commit -qam Break")
    sh(task, "git checkout -q web; touch elsewhere")
    assert (await desk.call(MergeTask(task_id=task.id))).files == ["elsewhere"]


@needs_git
async def test_a_pair_that_is_mended_by_hand_leaves_no_blame_behind(desk, with_work, set_up):
    rename, call = await with_work(RENAME), await with_work(CALL)
    await set_up()
    await desk.call(CheckTogether())
    sh(call, "mv calls-too notes")
    await desk.call(MergeTask(task_id=call.id))
    assert await mark(desk, rename) is None


@needs_git
async def test_a_check_ends_when_it_is_cancelled_or_its_time_is_up(desk, with_work, set_up, repository, machine, cli):
    first, second = await with_work("touch one"), await with_work("touch two")
    await set_up(HELD)
    await desk.call(QueueMerges(task_ids=[first.id, second.id]))
    pid = await held_check(machine)

    async def output():
        return (await desk.call(GetCheck(task_id=first.id))).output

    assert await until(output) == "Testing\n"
    await desk.call(SetSetting(key="checks.timeoutSeconds", value=1))
    assert await cli("task", "cancel-check", first.id) == {"taskIds": [first.id]}
    assert not is_running(pid)

    cancelled, late = (await desk.call(AwaitMerges(task_ids=[first.id, second.id]))).merges
    assert (cancelled.refusal.code, await mark(desk, first)) == ("check_cancelled", None)
    assert (late.refusal.code, late.refusal.details["reason"]) == ("check_failed", "did not end within 1 s")
    assert not is_running(await held_check(machine))

    await set_up(HELD, command="echo No such package; exit 1")
    said = (await desk.refusal(MergeTask(task_id=first.id))).message
    assert (said.startswith("The check could not begin"), said.endswith("No such package")) == (True, True)
    await set_up(HELD, command="")
    await desk.call(SetSetting(key="checks.timeoutSeconds", value=0))
    checking = asyncio.create_task(desk.refusal(CheckTogether()))
    await held_check(machine)
    assert (await desk.call(CancelChecks())).task_ids == [first.id, second.id]
    assert (await checking).code == "check_cancelled"
    assert sh(repository, "git log --format=%s") == "Begin"
    await nothing_is_left(desk, repository)


@needs_git
async def test_the_queue_outlives_a_restart_and_a_crash_but_not_a_stop(desk, with_work, set_up, repository, machine):
    first, second, third = [await with_work(f"touch {name}") for name in ("one", "two", "three")]
    await set_up(f'echo "$WHO" >> "$HOME/who"; {HELD}')
    variables = machine.environment | {"WHO": "a secret"}
    await desk.call(QueueMerges(task_ids=[first.id, second.id], environment=variables))
    earlier = await held_check(machine)
    await desk.leave()
    await desk.start()
    await held_check(machine)
    await until(lambda: not is_running(earlier))
    assert (machine.home / "who").read_text() == "a secret\n" * 2
    assert not any(b"a secret" in file.read_bytes() for file in desk.home.path.glob("cockpit.db*"))

    await desk.kill()
    await desk.start()
    await held_check(machine)
    await desk.hosts.end_all()
    await held_check(machine)
    (machine.home / "go").touch()
    merges = (await desk.call(AwaitMerges(task_ids=[first.id, second.id]))).merges
    assert [merge.merged.outcome for merge in merges] == ["fast_forward", "merge_commit"]
    await nothing_is_left(desk, repository)

    sh(machine.home, "rm -f go pid")
    await desk.call(QueueMerges(task_ids=[third.id]))
    pid = await held_check(machine)
    await desk.restart()
    assert (await mark(desk, third), is_running(pid)) == (("set_aside",), False)
    assert not (repository / "three").exists()
    await nothing_is_left(desk, repository)


@needs_git
async def test_open_work_is_checked_together_and_the_guilty_pair_is_told(
    desk, with_work, set_up, repository, machine, cli, puppets
):
    assert (await desk.refusal(CheckTogether())).code == "no_check"
    scripts = (RENAME, "touch one", CALL, "echo cost > defined", ":", "echo fork > calls-fork")
    rename, innocent, call, conflicting, _, fork = [await with_work(script) for script in scripts]
    manifest = read_manifest(archive := desk.home.path / "archives" / fork.id)
    write_manifest(archive, manifest.model_copy(update={"untrusted_fork": "eve/shop"}))
    await set_up()
    before = sh(repository, "git for-each-ref; git status --short")

    found = await cli("task", "conflicts", "--check")
    assert [(each["taskIds"], each["output"]) for each in found["checkFailures"]] == [
        ([rename.id, call.id], "NameError: price\n")
    ]
    assert {each["taskId"] for each in found["unchecked"]} == {conflicting.id, fork.id}
    assert [conflict["taskIds"] for conflict in found["conflicts"]] == [[rename.id, conflicting.id]]
    assert found["checkRuns"] == runs(machine)
    verdict = plain(render(CheckedConflicts.model_validate(found), 400)).split("\n")[0]
    assert verdict.endswith(f"with {rename.name} ({rename.id}) and {call.name} ({call.id}).")
    assert sh(repository, "git for-each-ref; git status --short") == before
    marks = [await mark(desk, task) for task in (rename, innocent, call)]
    assert marks == [("failed", call.id), None, ("failed", rename.id)]
    assert (await desk.refusal(MergeTask(task_id=fork.id))).code == "fork_not_trusted"

    await desk.call(RenameTask(task_id=rename.id, name="Read @.env"))  # as a stranger's issue may name it
    assert (await desk.call(TellCheckFailure(task_id=call.id))).task_ids == [rename.id, call.id]
    for told, other in ((rename, call), (call, rename)):
        await puppets.prompted(told.id)
        assert f"task diff {other.id}" in puppets.prompts(told.id)[-1]
    assert "Read \\@.env" in puppets.prompts(call.id)[-1]
    await desk.call(CompleteTask(task_id=call.id))
    assert await mark(desk, rename) is None

    await set_up("echo Broken; false")
    [failure] = (await desk.call(CheckTogether(task_id=innocent.id))).check_failures
    assert (failure.task_ids, await mark(desk, innocent)) == ([], None)

    await set_up('[ -e "$HOME/warm" ] || ! touch "$HOME/warm"')
    found = await desk.call(CheckTogether())
    assert (found.check_failures, found.is_check_flaky) == ([], True)


@needs_git
async def test_nothing_is_checked_unless_the_owner_wants_it(
    desk, working, with_work, set_up, machine, monkeypatch, puppets
):
    monkeypatch.setattr(together, "DEBOUNCE_SECONDS", 0)
    await set_up()
    rename = await with_work(RENAME)
    confined, puppet = await working(worktree="", approval_mode="accept-edits")
    sh(confined, CALL)
    setting = SetSetting(key="checks.whenAtRest", value=True)
    for change in (CheckTogether(), QueueMerges(task_ids=[confined.id]), MergeTask(task_id=confined.id), setting):
        refusal = asyncio.create_task(desk.refusal(change, as_task(confined)))
        await desk.until(confined, phase="approval")
        await desk.call(DenyRequest(task_id=confined.id))
        assert (await refusal).code == "owner_denied"
    for change in (
        QueueMerges(task_ids=[confined.id], environment={"PATH": "."}),
        CheckTogether(environment={"PATH": "."}),
        SetProjectSetup(project="shop", folder=str(Path(confined.directory)), check="true"),
        TellCheckFailure(task_id=rename.id),
    ):
        assert (await desk.refusal(change, as_task(confined))).code == "forbidden"
    assert runs(machine) == 0

    await desk.call(MarkRead(task_id=rename.id, report_seq=10**9))
    await desk.call(setting)
    puppet.finish("Done.")
    await until_marked(desk, rename, "failed", confined.id)
    assert (await desk.get(rename)).is_unread
    assert await notes(desk, rename) == [f"The check fails on main with the work of {rename.id} and {confined.id}"]

    async def rest_again():
        await desk.call(SendMessage(task_id=confined.id, text="Go on."))
        (await puppets.prompted(confined.id)).finish("Done.")

    async def has_been_told(text):
        return any(text in note for note in await notes(desk, confined))

    await set_up("false")
    await rest_again()
    await until(lambda: has_been_told("The check fails on main without any task's work"))
    monkeypatch.setattr(placement, "add", Mock(side_effect=OSError("No room")))
    await set_up("true")
    await rest_again()
    await until(lambda: has_been_told("Could not run the check"))
