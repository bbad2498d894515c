"""What a new worktree is given, its teardown, pruning, and folders that move."""

import asyncio
import os
import pty
import shutil
from pathlib import Path

import pytest

from cockpit_server.protocol.operations.lifecycle import CompleteTask, ListWorktrees, RemoveTask, RestoreTask
from cockpit_server.protocol.operations.projects import ListProjects, SetProjectSetup
from cockpit_server.protocol.operations.review import GetDiff, MergeTask
from cockpit_server.protocol.operations.turns import DenyRequest
from cockpit_server.protocol.operations.worktrees import PreviewPrune, PreviewWorktree, Prune, SetTaskFolder
from tests.support.desk import as_task
from tests.support.repositories import every_file, needs_git, sh

pytestmark = needs_git


async def at_a_terminal(typed, *argv):
    """The exit status of a command, and what a person saw of it."""
    screen, terminal = pty.openpty()
    try:
        os.write(screen, f"{typed}\n".encode())
        process = await asyncio.create_subprocess_exec("cockpit", *map(str, argv), stdin=terminal, stdout=terminal)
        status = await process.wait()
        os.write(terminal, b"\0")
        seen = b""
        while not seen.endswith(b"\0"):
            seen += os.read(screen, 65536)
        return status, seen.decode()
    finally:
        os.close(screen)
        os.close(terminal)


async def test_the_first_worktree_offers_to_bring_local_settings(desk, puppets, resting, repository):
    sh(repository, "echo KEY=1 > .env; echo 1 > notes; echo 2 > 'a[1].local'; git branch release")
    first, _ = await resting(worktree="")
    assert any("lacks .env, a[1].local" in said and "--copy .env" in said for _, said in await desk.said(first))
    assert (await desk.call(PreviewWorktree(directory=str(repository)))).lacking == []
    await desk.call(RemoveTask(task_id=first.id))
    await desk.call(Prune())

    creation = ("task", "create", "--instruction", "Go", "--directory", repository, "--base", "release")
    status, seen = await at_a_terminal("y", *creation)
    assert (status, "lacks .env, a[1].local. Copy" in seen) == (0, True)
    [made] = await desk.call(ListWorktrees())
    await puppets.prompted(made.task_id)
    assert (sh(made.worktree.path, "cat .env a?1?.local; ! ls notes"), made.worktree.target_branch) == (
        "KEY=1\n2",
        "release",
    )

    status, seen = await at_a_terminal("", "task", "remove", made.task_id)
    assert (status, "work that has not landed is saved. [y/N] Nothing was changed." in seen) == (1, True)
    assert (await at_a_terminal("y", "task", "remove", made.task_id))[0] == 0
    assert "Brought back" in (await at_a_terminal("", "task", "restore", made.task_id))[1]
    assert (await at_a_terminal("n", "prune"))[0] == 1
    assert "Cleared what 1 task left, with 1 branch" in (await at_a_terminal("y", "prune"))[1]


async def test_worktreeinclude_is_read_as_people_save_it_and_needs_no_project(desk, resting, repository):
    sh(repository, "mkdir -p a certs node_modules/x; printf 'certs\\nnode_modules\\n' >> .gitignore")
    sh(repository, "for name in .env a/.env certs/key certs/skip node_modules/x/.env draft; do echo 1 > $name; done")
    (repository / ".worktreeinclude").write_bytes(b"\xef\xbb\xbf.env\r\n\r\n# keys\r\n/certs/*\r\n!skip\r\ndraft")
    task, _ = await resting(worktree="")
    assert sh(task, "git ls-files --others") == ".env\na/.env\ncerts/key"
    assert any("only ignored files, so not draft" in said for _, said in await desk.said(task))


async def test_a_link_brings_no_file_into_a_worktree_under_another_name(desk, resting, repository):
    """Rules that keep an agent from a file go by its path."""
    sh(repository, "mkdir public; touch public/a; ln -s public certs; git add .; git commit -qm Link; rm certs")
    sh(repository, "printf 'keys\\nalias\\nconfig\\ncerts/\\n' | tee .worktreeinclude >> .gitignore")
    sh(repository, "mkdir keys certs; echo 1 | tee keys/a certs/b; ln -s keys/a alias; ln -s .git/config config")
    task, _ = await resting(worktree="")
    assert sh(task, "readlink alias; cat alias; ls public; ! ls config") == "keys/a\n1\na"


async def test_edits_outlast_the_setup_of_a_restored_worktree_and_a_prune(desk, puppets, resting, repository):
    sh(repository, "echo KEY=1 > .env; echo node_modules >> .git/info/exclude; echo run >> .git/info/exclude")
    command = "rm -rf node_modules; mkdir node_modules; echo 1 > node_modules/x.js; echo >> ~/runs; wc -l <~/runs >run"
    await desk.call(SetProjectSetup(project="none", folder=str(repository), command=command, copy_files=[".env"]))
    task, _ = await resting(worktree="")
    sh(task, "echo patched >> node_modules/x.js; echo MINE=1 >> .env")
    for run in (2, 3):
        await desk.call(CompleteTask(task_id=task.id))
        await desk.call(RestoreTask(task_id=task.id))
        await desk.send(task, "Go on")
        (await puppets.prompted(task.id)).finish("Done.")
        assert sh(task, "cat node_modules/x.js .env run").split() == ["1", "patched", "KEY=1", "MINE=1", str(run)]
    assert any("Put back node_modules/x.js" in said for _, said in await desk.said(task))

    sh(task, "rm -r node_modules run")
    await desk.call(CompleteTask(task_id=task.id))
    assert [item.reason for item in (await desk.call(Prune())).kept] == ["ignored files: .env"]
    (desk.home.path / "archives" / task.id / "untracked-paths").unlink()  # as the first release saved it
    assert [item.holds for item in (await desk.call(Prune(ignored=True))).kept] == ["work"]


async def test_the_teardown_runs_before_removal_and_not_for_a_confined_task_unasked(desk, working, repository):
    log = repository.parent / "log"
    teardown = f'echo "$COCKPIT_PORT $(cat state)" >> "{log}"; echo Cannot stop; test -e stoppable'
    await desk.call(SetProjectSetup(project="none", folder=str(repository), teardown=teardown))
    task, _ = await working(worktree="", approval_mode="accept-edits")
    sh(task, "echo up > state")
    for finish in (CompleteTask, RemoveTask):
        refusal = asyncio.create_task(desk.refusal(finish(task_id=task.id), as_task(task)))
        await desk.until(task, phase="approval")
        await desk.call(DenyRequest(task_id=task.id))
        assert (await refusal).code == "owner_denied"
    await desk.call(CompleteTask(task_id=task.id, keep_worktree=True))
    assert not log.exists()

    done = await desk.call(CompleteTask(task_id=task.id))
    assert (done.worktree.state, done.worktree.note) == ("removed", "The teardown exited with status 1: Cannot stop")
    await desk.call(RestoreTask(task_id=task.id))
    sh(task, "touch stoppable")
    assert (await desk.call(RemoveTask(task_id=task.id))).worktree.note is None
    assert log.read_text() == f"{done.port} up\n" * 2


async def test_prune_clears_what_has_landed_or_is_empty_and_nothing_else(desk, resting, repository, cli):
    commit = "echo $(git branch --show-current) > new$$; git add .; git commit -qm Work"
    scripts = {
        "empty": "mkdir __pycache__; echo 1 > __pycache__/a; echo KEY=1 > .env",
        "dismissed": "true",
        "merged": commit,
        "squashed": "sed -i.bak 1s/1/one/ app.py; rm *.bak; git commit -qam 1; git commit -q --amend -m One",
        "revised": "echo 1 > a; echo 2 > b; git add .; git commit -qm Both; git rm -q b; git commit -qm 'Not b'",
        "ignored": "echo OTHER=1 > .env",
        "unmerged": commit,
        "uncommitted": "rm lib.py",
        "detached": f"git switch -q --detach; {commit}; git switch -q -",
        "open": "true",
    }
    sh(repository, "echo KEY=1 > .env; echo __pycache__ > .git/info/exclude")
    tasks = {name: (await resting(worktree=name))[0] for name in scripts}
    for name, task in tasks.items():
        sh(task, scripts[name])
        if name != "open":
            await desk.call(CompleteTask(task_id=task.id, keep_worktree=name in ("dismissed", "uncommitted")))
    sh(repository, "git merge -q merged; git merge -q --squash squashed; git commit -qm Squash")
    sh(repository, "git merge -q --squash revised~; git commit -qm 'Before its last commit'")
    sh(repository, "sed -i.bak 1s/one/uno/ app.py; git commit -qam Later")
    assert (await desk.refusal(Prune(), as_task(tasks["open"]))).code == "forbidden"

    before = every_file(repository / ".git/refs", desk.home.path / "archives")
    shown = await desk.call(PreviewPrune())
    assert every_file(repository / ".git/refs", desk.home.path / "archives") == before
    cleared = {"empty": "nothing", "dismissed": "nothing", "merged": "landed", "squashed": "landed"}
    assert {item.branch: item.holds for item in shown.cleared} == cleared
    assert {item.branch: item.reason.split()[-1] for item in shown.kept} == {
        "ignored": ".env",
        "revised": "lacks",
        "unmerged": "lacks",
        "uncommitted": "lib.py",
        "detached": "branch",
    }
    assert {item["branch"] for item in (await cli("prune", "--ignored"))["cleared"]} == {*cleared, "ignored"}
    kept = {"revised", "unmerged", "uncommitted", "detached", "open"}
    assert {*sh(repository, "git branch --format='%(refname:short)'").split()} == {*kept, "main"}
    assert {path.name for path in desk.home.path.glob("archives/*")} == {tasks[name].id for name in kept}
    assert len(sh(repository, "git for-each-ref refs/cockpit").split("\n")) == 3
    assert not Path(tasks["dismissed"].directory).exists()

    assert (await desk.call(RestoreTask(task_id=tasks["merged"].id))).worktree.state == "present"
    assert sh(tasks["merged"], "git branch --show-current; git log -1 --format=%s") == "merged\nLater"


@pytest.mark.skipif(not shutil.which("git-crypt"), reason="git-crypt is not installed")
async def test_encrypted_files_are_plain_for_the_hooks_and_the_check_of_a_merge(desk, resting, repository):
    sh(repository, "git-crypt init; echo 'key filter=git-crypt' > .gitattributes; echo plain > key")
    sh(repository, "git add .; git commit -qm Key")
    sh(repository / ".git/hooks", "printf '#!/bin/sh\\ngrep more key' > pre-merge-commit")
    (repository / ".git/hooks/pre-merge-commit").chmod(0o755)
    await desk.call(SetProjectSetup(project="none", folder=str(repository), check="grep more key"))
    task, _ = await resting(worktree="")
    sh(task, "echo more >> key")
    sh(repository, "git commit -q --allow-empty -m Other")
    assert (await desk.call(MergeTask(task_id=task.id))).outcome == "merge_commit"
    assert sh(repository, "cat key; ! git show HEAD:key | grep more") == "plain\nmore"


async def test_tasks_follow_a_repository_that_has_moved(desk, puppets, resting, repository, cli):
    await desk.call(SetProjectSetup(project="none", folder=str(repository), copy_files=[".env"]))
    (task, _), (saved, _), (plain, _) = await resting(worktree="a"), await resting(worktree="b"), await resting()
    sh(task, "echo 1 > new")
    await desk.call(CompleteTask(task_id=saved.id))
    moved = repository.rename(repository.with_name("moved"))
    sh(moved, "git worktree repair")

    assert [file.path for file in (await desk.call(GetDiff(task_id=task.id))).files] == ["new"]
    await desk.call(MergeTask(task_id=task.id))
    assert sh(moved, "cat new") == "1"
    assert (await desk.call(RestoreTask(task_id=saved.id))).worktree.source_directory == str(moved)
    assert [project.folders for project in await desk.call(ListProjects())] == [[str(moved)]]

    again = cli.directory = moved.rename(moved.with_name("again"))
    assert (await desk.refusal(SetTaskFolder(task_id=task.id, directory=str(again.parent)))).code == "worktree_failed"
    assert (await cli("task", "set-folder", task.id, again))["worktree"]["sourceDirectory"] == str(again)
    assert (await desk.call(CompleteTask(task_id=task.id))).worktree.state == "removed"
    await desk.call(SetTaskFolder(task_id=plain.id, directory=str(again)))
    await desk.send(plain, "Go on")
    assert (await puppets.prompted(plain.id)).launch.process_group.directory == again
