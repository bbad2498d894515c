import asyncio
import socket
from itertools import islice
from pathlib import Path

import pytest
from pydantic import ValidationError

from cockpit_server.protocol.operations.lifecycle import CompleteTask, RestoreTask, RetryStart
from cockpit_server.protocol.operations.projects import CreateProject, SetProjectSetup
from cockpit_server.protocol.operations.review import GetDiff, SkipSetup
from cockpit_server.protocol.operations.turns import CancelTurn, DenyRequest
from cockpit_server.tasks import workspace
from cockpit_server.workspaces import setup_files
from tests.support.desk import as_task
from tests.support.repositories import needs_git, sh
from tests.support.served import is_running
from tests.support.waiting import until

pytestmark = needs_git


@pytest.fixture
async def set_up(desk, repository):
    await desk.call(CreateProject(name="shop", folders=[str(repository)]))
    return lambda **fields: desk.call(SetProjectSetup(project="shop", **fields))


async def has_said(desk, task, text):
    return any(text in said for _, said in await desk.said(task))


async def pid_in(file):
    await until(lambda: file.exists() and file.read_text().strip())
    return int(file.read_text())


async def test_the_agent_starts_once_files_are_copied_and_the_command_has_run(desk, puppets, repository, set_up, cli):
    sh(repository, "echo KEY=1 > .env; mkdir -p a/b certs; echo 2 > a/b/.env.local; echo 3 > certs/key; mkfifo ../go")
    sh(repository, "chmod 600 .env; echo secret > ../outside; ln -s ../outside .env.link; echo edited > app.py")
    command = 'echo Installing; cat "$COCKPIT_SOURCE_DIRECTORY/../go" .env; echo $COCKPIT_PORT > port'
    command += "; sleep 600 & echo $! > pid"
    globs = [word for glob in ("**/.env*", "certs", "app.py", "absent") for word in ("--copy", glob)]
    assert (await cli("project", "setup", "shop", "--command", command, *globs))["setupCommand"] == command

    task = await desk.create(worktree="", directory=str(repository / "a"))
    top = Path(task.worktree.path)
    running = await until(lambda: current_step(desk, task))
    assert running.startswith("Set up echo Installing")
    assert (puppets.started, (await desk.get(task)).status) == ([], "running")
    await asyncio.to_thread(sh, repository, "echo > ../go")  # it waits for the command, which this loop has to start
    puppet = await puppets.prompted(task.id)

    assert sh(top, "cat .env a/b/.env.local certs/key; head -1 app.py") == "KEY=1\n2\n3\n1"
    assert (top / ".env").stat().st_mode & 0o777 == 0o600
    assert not (top / ".env.link").exists()
    assert await has_said(desk, task, "Did not copy .env.link")
    assert await has_said(desk, task, "No file matches absent")
    assert (
        sh(top, "cat port")
        == puppet.launch.process_group.environment["COCKPIT_PORT"]
        == str((await desk.get(task)).port)
    )
    assert not is_running(await pid_in(top / "pid"))
    assert [file.path for file in (await desk.call(GetDiff(task_id=task.id))).files] == ["pid", "port"]


async def test_a_folder_is_set_up_without_a_project_first(desk, puppets, repository, cli):
    made = await cli("project", "setup", str(repository), "--check", " make test ", "--teardown", "make down")
    assert (made["name"], made["folders"]) == (repository.name, [str(repository)])

    again = await cli("project", "setup", f"{repository}/.", "--command", "touch ready", "--no-teardown")
    assert again == made | {"setupCommand": "touch ready", "checkCommand": "make test", "teardownCommand": None}
    absent = SetProjectSetup(project="absent", folder=f"{repository}/absent")
    assert (await desk.refusal(absent)).code == "project_not_found"

    task = await desk.create(worktree="", directory=str(repository))
    await puppets.prompted(task.id)
    assert Path(task.directory, "ready").exists()


async def current_step(desk, task):
    return (await desk.get(task)).progress.current_tool


async def test_a_failed_setup_can_be_retried_and_runs_again_only_for_a_restored_worktree(
    desk, puppets, set_up, machine
):
    log = machine.home / "runs"
    await set_up(command="echo no such package >&2; exit 3")
    task = await desk.create(worktree="")
    failed = await desk.until(task, error_reason="setup_failed", start_failed=True)
    assert failed.error_message == "The set-up command exited with status 3.\nno such package"
    assert "skip-setup" in failed.next_step

    await set_up(command="echo ran >> ~/runs")
    await desk.call(RetryStart(task_id=task.id))
    (await puppets.prompted(task.id)).finish("Done.")
    assert puppets.prompts(task.id) == ["Fix the login test"]
    await desk.call(CompleteTask(task_id=task.id, keep_worktree=True))
    await desk.restart()
    await desk.call(RestoreTask(task_id=task.id))
    await desk.send(task, "More")
    (await puppets.prompted(task.id)).finish("Done.")
    assert log.read_text() == "ran\n"

    await desk.call(CompleteTask(task_id=task.id))
    await desk.restart()
    await desk.call(RestoreTask(task_id=task.id))
    await until(lambda: log.read_text() == "ran\nran\n")


async def test_a_setup_can_be_cancelled_or_skipped_and_is_begun_again_after_a_crash(desk, puppets, set_up):
    await set_up(command="echo $$ > pid; exec sleep 600")
    task = await desk.create(worktree="")
    file = Path(task.directory, "pid")

    async def ends_by(deed):
        pid = await pid_in(file)
        file.unlink()
        await deed()
        await until(lambda: not is_running(pid))

    await ends_by(desk.crash)
    await ends_by(lambda: desk.call(CancelTurn(task_id=task.id)))
    await desk.until(task, last_outcome="interrupted")
    await desk.send(task, "Go on")
    await ends_by(lambda: desk.call(SkipSetup(task_id=task.id)))
    assert (await puppets.prompted(task.id)).prompts == ["Go on"]
    assert (await desk.refusal(SkipSetup(task_id=task.id))).code == "no_setup_pending"

    await set_up(command="false")
    failed = await desk.create(worktree="")
    await desk.until(failed, error_reason="setup_failed")
    await desk.call(SkipSetup(task_id=failed.id))
    await puppets.prompted(failed.id)


async def test_a_terminals_command_outlasts_a_setup_that_was_cut_short(desk, set_up):
    await set_up(command="echo $$ > pid; exec sleep 600")
    task = await desk.create("", agent_type="terminal", command="touch ran", worktree="")
    file = Path(task.directory, "pid")
    await pid_in(file)
    await desk.restart()
    file.unlink()

    retry = asyncio.create_task(desk.call(RetryStart(task_id=task.id)))
    pid = await pid_in(file)
    await desk.call(CancelTurn(task_id=task.id))
    await until(lambda: not is_running(pid))
    await asyncio.gather(retry, return_exceptions=True)

    await desk.call(SkipSetup(task_id=task.id))
    await until(Path(task.directory, "ran").exists)


async def test_a_task_can_neither_set_the_command_nor_make_it_run_unasked(desk, working, resting, set_up):
    mighty, _ = await working(approval_mode="full-access")
    assert (await desk.refusal(SetProjectSetup(project="shop", command="x"), as_task(mighty))).code == "forbidden"
    for glob in ("../.env", "/etc/passwd", "a/../../b", "~/.ssh/*", "", "a**"):
        with pytest.raises(ValidationError):
            SetProjectSetup(project="shop", copy_files=[glob])

    confined, _ = await working()
    other, _ = await resting(worktree="")
    await desk.call(CompleteTask(task_id=other.id))
    refusal = asyncio.create_task(desk.refusal(RestoreTask(task_id=other.id), as_task(confined)))
    await desk.until(confined, phase="approval")
    await desk.call(DenyRequest(task_id=confined.id))
    assert (await refusal).code == "owner_denied"


async def test_each_task_keeps_a_free_port_of_its_own(desk, resting, puppets, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        free = set(islice(filter(workspace._is_free, workspace.PORTS), 2))
        monkeypatch.setattr(workspace, "PORTS", [busy.getsockname()[1], *free])
        tasks = [await desk.get((await resting())[0]) for _ in range(2)]
        assert {task.port for task in tasks} == free

        await desk.restart()
        await desk.send(tasks[0], "Again")
        puppet = await puppets.prompted(tasks[0].id)
        assert puppet.launch.process_group.environment["COCKPIT_PORT"] == str(tasks[0].port)
        await desk.call(CompleteTask(task_id=tasks[1].id))
        heir, _ = await resting()
        assert [(await desk.get(task)).port for task in (heir, tasks[1])] == [tasks[1].port, None]


async def test_a_bug_in_the_set_up_is_shown_and_starts_no_agent_without_it(desk, puppets, set_up, monkeypatch):
    await set_up(copy_files=[".env"], command="touch ran")
    monkeypatch.setattr(setup_files, "plan_copy", lambda *_: 1 / 0)
    task = await desk.create(worktree="")
    await desk.until(task, error_reason="setup_failed")
    assert not puppets.started
    desk.home.log.write_text("")
