import asyncio
import json
import os
import shutil
import threading
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import pytest

from cockpit_server.core import timers
from cockpit_server.host.agents.events import Failure
from cockpit_server.protocol.accounts import Login, UsageWindow
from cockpit_server.protocol.operations.accounts import (
    CreateAccount,
    GetSignIn,
    ListAccounts,
    RemoveAccount,
    RenameAccount,
)
from cockpit_server.protocol.operations.lifecycle import CompleteTask, CreateTask
from cockpit_server.protocol.operations.moving import ContinueWith, ListAlternatives, SetTaskAccount
from cockpit_server.protocol.operations.settings import SetSetting
from cockpit_server.protocol.tasks import ErrorReason
from cockpit_server.tasks.moving import usage_limits
from tests.support.desk import as_task
from tests.support.waiting import until

START = datetime(2026, 3, 2, 9, tzinfo=UTC)
RESET = START + timedelta(hours=2)
LIMIT = Failure(ErrorReason.USAGE_LIMIT, "Limit reached.", RESET, "5h")


@pytest.fixture
def now():
    def clock():
        return clock.time

    clock.time = START
    return clock


@pytest.fixture
def account(desk, puppets):
    async def create(name, used=None, hours=10, **login):
        created = await desk.call(CreateAccount(agent_type="claude", name=name))
        usage = [UsageWindow(window="7d", used_percent=used, resets_at=START + timedelta(hours=hours))] if used else []
        puppets.logins[created.id] = Login(usage=usage, **login)
        return created

    return create


async def test_auto_takes_the_most_room_for_the_time_and_a_named_account_must_be_signed_in(desk, account, working):
    await account("plenty", used=10, hours=100)
    await account("use it soon", used=60, hours=2)
    await account("spent", used=100, hours=1)
    await account("out", auth_state="signed_out")
    task, puppet = await working()
    assert task.account == "use it soon"
    assert "ANTHROPIC_API_KEY" not in puppet.launch.process_group.environment
    assert (await working(account="DEFAULT"))[0].account is None
    for agent_type, name, code in [
        ("claude", "out", "no_signed_in_account"),
        ("codex", "plenty", "account_not_found"),
        ("cockpit", "plenty", "accounts_unsupported"),
    ]:
        assert (await desk.refusal(CreateTask(instruction="x", agent_type=agent_type, account=name))).code == code


async def test_an_account_follows_the_users_mcp_servers_and_keeps_its_own(desk, account, working, machine):
    work = await account("work")
    users, accounts = machine.home / ".claude.json", desk.home.path / "accounts" / work.id / ".claude.json"
    server = {"command": "false"}
    users.write_text(json.dumps({"oauthAccount": "home", "mcpServers": {"old": server, "both": server}}))
    accounts.parent.mkdir(parents=True, exist_ok=True)
    accounts.write_text(json.dumps({"oauthAccount": "work", "mcpServers": {"both": {"command": "true"}}}))
    await working(account="work")
    assert json.loads(accounts.read_text())["mcpServers"].keys() == {"old", "both"}

    users.write_text(json.dumps({"mcpServers": {"new": server, "both": server}}))
    await working(account="work")
    servers = {"new": server, "both": {"command": "true"}}
    assert json.loads(accounts.read_text()) == {"oauthAccount": "work", "mcpServers": servers}

    for given in ({"local": server}, {}):
        users.write_text(json.dumps({"projects": {"/shop": {"mcpServers": given, "hasTrustDialogAccepted": True}}}))
        await working(account="work")
        assert json.loads(accounts.read_text())["projects"] == {"/shop": {"mcpServers": given}}


@pytest.mark.parametrize("leave", [CompleteTask, partial(SetTaskAccount, account="default")])
async def test_an_account_is_renamed_and_removed_without_losing_a_conversation(desk, account, resting, machine, leave):
    work = await account("work")
    task, puppet = await resting(account="work")
    (stored := desk.home.path / "accounts" / work.id / "projects/p" / f"{puppet.session_id}.jsonl").parent.mkdir(
        parents=True
    )
    stored.write_text("{}")
    assert (await desk.refusal(CreateAccount(agent_type="claude", name="Work"))).code == "account_exists"
    assert (await desk.refusal(RenameAccount(account="default", name="x"))).code == "account_read_only"
    await desk.call(RenameAccount(account="work", name="job"))
    await desk.restart()
    assert (await desk.get(task)).account == "job"

    assert (await desk.refusal(RemoveAccount(account="job", confirm=True))).code == "account_in_use"
    await desk.call(leave(task_id=task.id))  # with no process, nothing is copied yet
    assert (await desk.refusal(RemoveAccount(account="job"))).code == "confirmation_required"
    await desk.call(RemoveAccount(account="job", confirm=True))
    assert [one.name for one in (await desk.call(ListAccounts(agent_type="claude"))).accounts] == ["default"]
    assert (stored.exists(), (machine.home / ".claude/projects/p" / stored.name).read_text()) == (False, "{}")


@pytest.mark.parametrize(
    ("agent", "variable", "sign_out"),
    [("claude", "CLAUDE_CONFIG_DIR", "auth logout"), ("codex", "CODEX_HOME", "logout")],
)
async def test_removing_an_account_has_its_agent_sign_out(desk, machine, agent, variable, sign_out):
    """The real agent signs out. The script around it stands in for a keychain, whose entries go by the folder."""
    work = await desk.call(CreateAccount(agent_type=agent, name="work"))
    stuck = await desk.call(CreateAccount(agent_type=agent, name="stuck"))
    (keychain := machine.root / "keychain").mkdir()
    for entry in (work.id, "default", "locked"):
        (keychain / entry).touch()
    (program := machine.root / "program").write_text(
        f"#!/bin/sh\ntest -e {keychain}/locked && echo The keychain is locked. && exit 1\n"
        f'test "$*" = "-y {sign_out}" && shift && {machine.bin / agent} "$@" && rm {keychain}/"${{{variable}##*/}}"'
    )
    program.chmod(0o700)
    await desk.call(SetSetting(key=f"agents.command.{agent}", value=f"{program} -y"))

    assert (await desk.call(GetSignIn(account="work"))).argv[:2] == [str(program), "-y"]

    [warning] = (await desk.call(RemoveAccount(account="stuck", confirm=True))).warnings
    assert "The keychain is locked." in warning
    (keychain / "locked").unlink()
    assert not (await desk.call(RemoveAccount(account="work", confirm=True))).warnings
    assert [entry.name for entry in keychain.iterdir()] == ["default"]
    assert not any((desk.home.path / "accounts" / each.id).exists() for each in (work, stuck))

    await desk.call(CreateAccount(agent_type=agent, name="late"))
    program.unlink()
    [warning] = (await desk.call(RemoveAccount(account="late", confirm=True))).warnings
    assert "not installed" in warning


async def test_at_a_limit_auto_tries_each_other_account_once_and_then_waits(desk, account, working, puppets):
    work = await account("work")
    task, first = await working()
    first.finish(failure=LIMIT)
    await desk.until(task, account="work")
    second = await puppets.prompted(task.id)
    assert (second.launch.session_id, second.prompts) == (first.session_id, [usage_limits.CARRY_ON])

    second.finish(failure=LIMIT)
    offered = await desk.call(ListAlternatives(task_id=task.id))
    assert "codex" in {one.agent_type for one in offered} - {"claude"} == {one.agent_type for one in offered}
    limited = await desk.get(task)
    assert (limited.waiting_reason, limited.usage_limit_reset_at) == ("usage_limit", RESET)
    assert limited.usage_limit_attribution.account_profile_id == work.id
    assert (await desk.refusal(ContinueWith(task_id=task.id, account="default"))).code == "account_exhausted"

    await desk.call(ContinueWith(task_id=task.id, agent_type="codex"))
    third = await puppets.prompted(task.id)
    assert (third.prompts, third.launch.history[1].text) == ([usage_limits.CARRY_ON], "Fix the login test")


@pytest.mark.parametrize("step", ["choosing", "copying", "starting"])
async def test_a_crash_at_any_step_of_a_move_loses_nothing_and_carries_on_once(
    desk, account, working, puppets, machine, monkeypatch, now, step
):
    work = await account("work")
    task, first = await working()
    (original := machine.home / ".claude/projects/p" / f"{first.session_id}.jsonl").parent.mkdir(parents=True)
    original.write_text("first line\nlast line\n")
    reached, over = threading.Event(), threading.Event()

    def copy_half(source, target, **_):
        Path(target).write_text("first li")
        reached.set()
        over.wait()
        raise OSError

    async def hang(puppet):
        if step == ("starting" if puppet.task_id else "choosing"):
            reached.set()
            await asyncio.Event().wait()

    with monkeypatch.context() as patch:
        if step == "copying":
            patch.setattr(shutil, "copyfile", copy_half)
        puppets.before_start = hang
        now.time += timedelta(minutes=5)  # so that the logins are asked again
        first.finish(failure=LIMIT)
        await until(reached.is_set)
    puppets.before_start = None
    await desk.get(task)
    try:
        await desk.crash()
        second = await puppets.prompted(task.id)
    finally:
        over.set()

    folder = Path(second.launch.process_group.environment["CLAUDE_CONFIG_DIR"])
    assert (folder.name, second.launch.session_id) == (work.id, first.session_id)
    assert (folder / "projects/p" / original.name).read_text() == original.read_text() == "first line\nlast line\n"
    second.finish("Done.")
    await desk.until(task, phase="resting")
    assert puppets.prompts(task.id) == ["Fix the login test", usage_limits.CARRY_ON]
    assert [report.outcome for report in await desk.reports(task)] == ["failed", "completed"]


async def test_a_pinned_account_moves_only_when_told_and_a_refused_login_shows(desk, account, working, puppets):
    await account("work")
    task, puppet = await working(account="default")
    puppet.finish(failure=LIMIT)
    assert (await desk.call(ListAlternatives(task_id=task.id)))[0].account == "work"
    assert (await desk.get(task)).phase == "limited"

    await desk.call(SetTaskAccount(task_id=task.id, account="work"))
    assert (await desk.get(task)).ready_for_next_prompt
    await desk.send(task, "Go on")
    (await puppets.prompted(task.id)).finish(failure=Failure(ErrorReason.SIGNED_OUT, "401"))
    listed = (await desk.call(ListAccounts(agent_type="claude"))).accounts
    assert [(one.auth_state, [used.used_percent for used in one.usage]) for one in listed] == [
        ("ok", [100]),
        ("expired", []),
    ]


async def test_a_task_cannot_choose_the_variables_with_which_agents_are_asked(desk, resting, puppets):
    task, _ = await resting()
    await desk.restart()  # which forgets its environment
    seen = []

    async def look(puppet):
        seen.append(puppet.launch.process_group.environment.get("NODE_OPTIONS"))

    puppets.before_start = look
    await desk.call(ListAlternatives(task_id=task.id, environment={**os.environ, "NODE_OPTIONS": "x"}), as_task(task))
    assert set(seen) == {None}


@pytest.mark.parametrize("resumes", [True, False])
async def test_a_reset_while_the_server_is_down_resumes_once_or_never(desk, working, puppets, now, resumes):
    await desk.call(SetSetting(key="agents.resumeAfterLimit", value=resumes))
    task, puppet = await working()
    puppet.finish(failure=LIMIT)
    await desk.restart()
    assert (await desk.get(task)).phase == "limited"
    now.time = RESET + timedelta(minutes=1)
    await desk.restart()
    if resumes:
        (await puppets.prompted(task.id)).finish("Done.")
    await desk.restart()
    assert (await desk.get(task)).phase == ("resting" if resumes else "limited")
    assert puppets.prompts(task.id)[1:] == [usage_limits.CARRY_ON] * resumes


async def test_a_reset_is_noticed_after_the_machine_has_slept(desk, working, now, monkeypatch):
    monkeypatch.setattr(timers, "CLOCK_CHECK_SECONDS", 0.01)
    await desk.call(SetSetting(key="agents.resumeAfterLimit", value=True))
    task, puppet = await working()
    puppet.finish(failure=LIMIT)
    await desk.until(task, phase="limited")
    now.time = RESET
    await until(lambda: puppet.prompts[-1] == usage_limits.CARRY_ON)


async def test_a_limit_that_is_reached_while_no_server_runs_is_resumed_from(desk, working, now):
    await desk.call(SetSetting(key="agents.resumeAfterLimit", value=True))
    task, puppet = await working()
    await desk.kill()
    puppet.finish(failure=LIMIT)
    await desk.start()
    await desk.until(task, phase="limited")
    await desk.kill()
    now.time = RESET
    await desk.start()
    await until(lambda: puppet.prompts[1:] == [usage_limits.CARRY_ON])
