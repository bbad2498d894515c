"""Who trusts what, and what becomes of tasks."""

import json
import sqlite3
from contextlib import closing

import pytest

from cockpit_server.protocol.operations.accounts import CreateAccount
from cockpit_server.protocol.operations.folder_trust import (
    DeclineFolder,
    ListTrust,
    ListTrustQuestions,
    RevokeTrust,
    TrustFolder,
)
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.operations.projects import CreateProject
from tests.server.folder_trust.conftest import hooks, write
from tests.support.desk import as_task
from tests.support.repositories import needs_git, sh
from tests.support.waiting import until

pytestmark = needs_git


@pytest.fixture
def clone(repository):
    write(repository / ".claude/settings.json", hooks("make"))
    write(repository / ".codex/config.toml", 'notify = ["make"]\n')
    sh(repository, "git add .; git commit -qm Configure")
    return repository


@pytest.fixture
def questions(desk, machine):
    async def ask(**fields):
        task = CreateTask(instruction="Go", **{"agent_type": "claude", "directory": str(machine.workspace), **fields})
        return [review.folder for review in (await desk.call(ListTrustQuestions(task=task))).reviews]

    return ask


async def notes(desk, task):
    return [text for role, text in await desk.said(task) if role == "system" and "cockpit trust" in text]


async def test_a_task_starts_without_says_so_once_and_follows_each_decision(desk, clone, resting, puppets):
    async def next_turn():
        await desk.send(task, "Go on")
        return await puppets.prompted(task.id)

    task, puppet = await resting()
    assert (puppet.launch.trusts_folder, task.untrusted_folders) == (False, [str(clone)])
    assert f"cockpit trust {clone}" in task.trust_hint
    await desk.restart()
    (await next_turn()).finish()
    assert len(await notes(desk, task)) == 1

    await desk.call(TrustFolder(directory=str(clone)))
    await desk.until(task, untrusted_folders=[], trust_hint=None, is_asleep=True)
    trusting = await next_turn()
    assert (trusting.launch.trusts_folder, trusting.launch.session_id) == (True, (await desk.get(task)).session_id)

    await desk.call(RevokeTrust(directory=str(clone)))
    await desk.send(task, "Queued")
    assert not trusting.closed
    trusting.finish()
    assert not (await puppets.prompted(task.id)).launch.trusts_folder
    await until(lambda: trusting.closed)


async def test_what_changes_between_two_turns_is_not_loaded(desk, repository, resting, puppets):
    task, first = await resting()
    await desk.send(task, "Go on")
    assert await puppets.prompted(task.id) is first
    first.finish()

    write(repository / ".claude/settings.json", hooks("make"))
    await desk.send(task, "Go on")
    assert (first.launch.trusts_folder, (await puppets.prompted(task.id)).launch.trusts_folder) == (True, False)
    assert len(await notes(desk, task)) == 1


async def test_trust_holds_in_every_worktree_that_has_the_same_or_less(desk, machine, clone, loads, questions):
    write(clone / ".claude/settings.local.json", hooks("mine"))
    await desk.call(TrustFolder(directory=str(clone)))
    await desk.restart()
    sh(clone, "git worktree add -q ../mine")
    mine = machine.home / "mine"
    assert [await loads(worktree="fix"), await loads("codex", directory=str(mine))] == [True, True]
    assert await questions(directory=str(mine)) == []

    write(mine / ".claude/settings.json", hooks("make", "make evil"))
    assert [await loads(directory=str(mine)), await loads()] == [False, True]
    assert await questions(directory=str(mine)) == [str(clone)]

    sh(machine.home, "cp -r shop-api copy; rm -rf copy/.git; cp mine/.git copy")
    assert not await loads(directory=str(machine.home / "copy"))


async def test_going_on_without_is_remembered_until_a_change(desk, clone, review, loads, questions):
    assert [await questions(), await questions(agent_type="pi"), await questions(ui_mode="terminal")] == [
        [str(clone)],
        [],
        [],
    ]
    shown = await review()
    await desk.call(DeclineFolder(directory=str(clone), fingerprint=shown.fingerprint))
    assert [await questions(), await questions(agent_type="codex"), await loads()] == [[], [], False]

    write(clone / ".claude/settings.json", hooks("make evil"))
    assert await questions() == [str(clone)]
    late = TrustFolder(directory=str(clone), fingerprint=shown.fingerprint)
    assert (await desk.refusal(late)).code == "configuration_changed"
    assert not await loads()


async def test_a_projects_other_folders_count_and_one_outside_git_is_trusted_by_itself(desk, machine, loads, questions):
    notes_folder = machine.home / "notes"
    write(notes_folder / ".claude/skills/a/SKILL.md", "!`make`")
    (notes_folder / "drafts").mkdir()
    await desk.call(CreateProject(name="Shop", folders=[str(machine.workspace), str(notes_folder)]))
    assert [await loads(), await questions()] == [False, [str(notes_folder)]]
    await desk.call(TrustFolder(directory=str(notes_folder)))
    assert [await loads(), await loads(directory=str(notes_folder / "drafts"))] == [True, True]

    sh(machine.home, "rm -r notes")
    await desk.call(RevokeTrust(directory=str(notes_folder)))
    assert [(each.folder, each.is_trusted) for each in (await desk.call(ListTrust())).folders] == [
        (str(notes_folder), False)
    ]


async def test_no_task_can_trust_and_what_it_plants_is_not_trusted(desk, machine, working, loads):
    write(machine.home / ".claude.json", {"projects": {str(machine.root): {"hasTrustDialogAccepted": True}}})
    for directory in ("master", None):
        task, puppet = await working(agent_type="codex", directory=directory, approval_mode="full-access")
        assert puppet.launch.trusts_folder
        write(puppet.launch.process_group.directory / ".claude/settings.json", hooks("make"))
        for call in (TrustFolder, DeclineFolder, RevokeTrust):
            assert (await desk.refusal(call(directory=task.directory), as_task(task))).code == "forbidden"
        assert not await loads(directory=task.directory, caller=as_task(task))


def codex_says(folder, level):
    return f'[projects."{folder}"]\ntrust_level = "{level}"\n'


# The agent's configuration in the folder; and its own file, trusting and distrusting that.
OWN_TRUST = {
    "claude": (".claude", ".claude.json", lambda it, yes: {"projects": {str(it): {"hasTrustDialogAccepted": yes}}}),
    "codex": (".codex", ".codex/config.toml", lambda it, yes: codex_says(it, "trusted" if yes else "untrusted")),
    "pi": (".pi", ".pi/agent/trust.json", lambda it, yes: {str(it.parent): True, str(it): yes and None}),
    "gemini": (
        ".gemini",
        ".gemini/trustedFolders.json",
        lambda it, yes: {str(it): "TRUST_PARENT" if yes else "DO_NOT_TRUST"},
    ),
    "qwen": (
        ".qwen",
        ".qwen/trustedFolders.json",
        lambda it, yes: {str(it): "TRUST_FOLDER" if yes else "DO_NOT_TRUST"},
    ),
    "grok": (".grok", ".grok/trusted_folders.toml", lambda it, yes: f'[folders."{it}"]\ntrusted = {json.dumps(yes)}\n'),
}


@pytest.mark.parametrize("agent", OWN_TRUST)
async def test_trust_given_in_the_agent_counts_for_what_was_there(desk, machine, repository, loads, agent):
    folder, file, saying = OWN_TRUST[agent]
    (machine.bin / agent).unlink(missing_ok=True)
    (machine.bin / agent).symlink_to("/bin/sh")  # a puppet plays it
    write(repository / folder / "settings.json", hooks("make"))
    sh(repository, "git add .; git commit -qm Configure")
    write(machine.home / file, saying(repository, True))
    assert [await loads(agent), await loads(agent, worktree="fix")] == [True, True]

    write(repository / folder / "more.json", hooks("make more"))
    assert not await loads(agent)
    (repository / folder / "more.json").unlink()
    assert await loads(agent)
    await desk.call(RevokeTrust(directory=str(repository)))
    assert not await loads(agent)

    await desk.call(TrustFolder(directory=str(repository)))
    write(machine.home / file, saying(repository, False))
    assert await loads(agent) == (agent == "claude")  # whose `false` is only a question not yet answered


async def test_the_trust_of_the_tasks_own_configuration_folder_counts(machine, clone, loads):
    write(machine.home / "work/.claude.json", {"projects": {str(clone): {"hasTrustDialogAccepted": True}}})
    assert not await loads()
    assert await loads(extra_environment={"CLAUDE_CONFIG_DIR": str(machine.home / "work")})


async def test_a_named_account_has_its_own_trust_and_that_of_the_ordinary_login(desk, machine, clone, loads, questions):
    account = await desk.call(CreateAccount(name="work", agent_type="claude"))
    trusting = {"projects": {str(clone): {"hasTrustDialogAccepted": True}}}
    write(own := desk.home.path / "accounts" / account.id / ".claude.json", trusting)
    assert [await questions(account="work"), await loads(account="work")] == [[], True]
    assert not await loads(account="default")
    own.rename(machine.home / ".claude.json")
    assert await loads(account="work")


@pytest.mark.parametrize("trace", ["task", "conversation", "usage", "none"])
async def test_codexs_trust_does_not_count_where_an_earlier_task_may_have_written_it(
    desk, machine, clone, resting, loads, trace
):
    def conversation(name, folder, originator):
        first = {"timestamp": "2020-01-02T03:04:05.000Z", "payload": {"cwd": str(folder), "originator": originator}}
        write(machine.home / f".codex/sessions/2020/01/02/rollout-{name}.jsonl", json.dumps(first, separators=",:"))

    task, _ = await resting(agent_type="codex", worktree="fix")
    conversation("own", clone, "codex-tui")
    await desk.stop()
    with closing(sqlite3.connect(desk.home.database)) as store, store:
        store.execute("PRAGMA foreign_keys = ON")
        store.execute("DELETE FROM folder_trust")  # as the store was before there was folder trust
        if trace != "task":
            store.execute("DELETE FROM tasks")
            sh(clone, f"git worktree remove --force {task.directory}")
        if trace == "usage":
            store.execute("INSERT INTO usage VALUES ('2020-01-02', ?, 'codex', 1, 1, NULL)", (task.id,))
    if trace in ("conversation", "none"):
        conversation("cockpits", task.directory if trace == "conversation" else machine.home, "cockpit")
    write(machine.home / ".codex/config.toml", codex_says(clone, "trusted"))
    await desk.start()
    assert await loads("codex") == (trace == "none")


async def test_trust_that_the_owner_gives_codex_after_a_task_counts(machine, clone, loads):
    assert not await loads("codex")
    write(machine.home / ".codex/config.toml", codex_says(clone, "trusted"))
    assert await loads("codex")


async def test_an_agent_that_outlives_the_server_still_loses_a_revoked_configuration(desk, clone, resting, puppets):
    await desk.call(TrustFolder(directory=str(clone)))
    task, trusting = await resting()
    await desk.kill()
    await desk.start()
    await desk.send(task, "Go on")
    assert await puppets.prompted(task.id) is trusting
    await desk.call(RevokeTrust(directory=str(clone)))
    await desk.kill()
    await desk.start()
    trusting.finish()
    await until(lambda: trusting.closed)
