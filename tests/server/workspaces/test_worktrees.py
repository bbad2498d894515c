import asyncio
import os
import shutil
from pathlib import Path

import pytest

from cockpit_server.host.processes.spawner import Spawner
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.workspaces import archives, placement
from cockpit_server.workspaces import worktrees as worktrees_module
from cockpit_server.workspaces.git import Git
from cockpit_server.workspaces.worktrees import Worktrees
from tests.support.repositories import needs_git, sh

pytestmark = needs_git


def state_of(folder):
    """All that a person could tell apart: files, links, modes, the index and HEAD."""
    files = {
        str(path.relative_to(folder)): (
            path.lstat().st_mode,
            path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes(),
        )
        for path in folder.rglob("*")
        if path != folder / ".git"
    }
    return files, sh(folder, "git ls-files --stage; git rev-parse HEAD --symbolic-full-name HEAD")


@pytest.fixture
def repository(machine):
    (machine.home / ".gitconfig").write_text("[user]\nname = Ada\nemail = ada@example.com\n")
    folder = machine.home / "お店 "
    folder.mkdir()
    sh(
        folder,
        """git init -q -b main; mkdir src docs
        for name in src/app.py docs/guide staged deleted secret hidden retyped run; do echo $name > $name; done
        ln -s run link; printf '.env\nnode_modules/\ndata/\n' > .gitignore
        git add .; git commit -qm first""",
    )
    return folder


@pytest.fixture
def home(machine):
    (machine.root / "cockpit/processes").mkdir(parents=True)
    return machine.root / "cockpit"


@pytest.fixture
def worktrees(home):
    return Worktrees(home / "worktrees", home / "archives", Spawner(home / "processes"))


@pytest.fixture
async def folder(worktrees, repository):
    return (await worktrees.create("task", repository, "feature", os.environ))[1]


def leftovers(home, repository):
    return [*home.glob("*/*"), *repository.glob(".git/worktrees/*")]


async def test_a_task_works_in_the_matching_subfolder_on_a_new_branch(worktrees, repository):
    worktree, folder = await worktrees.create("task", repository / "src", "fix/login", os.environ)
    assert (worktree.state, worktree.branch) == ("present", "fix/login")
    assert folder == Path(worktree.path, "src")
    assert sh(folder, "git branch --show-current; git status --short; cat app.py") == "fix/login\nsrc/app.py"
    assert sh(repository, "git branch --show-current; git status --short") == "main"


async def test_an_existing_branch_is_used_and_survives_a_discard(worktrees, repository, home):
    sh(repository, "git branch old; git commit -q --allow-empty -m second")
    _, folder = await worktrees.create("one", repository, "old", os.environ)
    assert sh(folder, "git log --format=%s") == "first"
    await worktrees.create("two", repository, "new", os.environ)
    for task_id in ("one", "two"):
        await worktrees.discard(task_id)
    assert sh(repository, "git branch --format='%(refname:short)'") == "main\nold"
    assert leftovers(home, repository) == []


@pytest.mark.parametrize("branch", ["main", "--force", "-B", "a..b", "@{-1}", "HEAD", "", "main/below", "a\0b"])
async def test_a_branch_that_cannot_be_used_leaves_nothing_behind(worktrees, repository, home, branch):
    with pytest.raises(CockpitError) as raised:
        await worktrees.create("task", repository, branch, os.environ)
    assert raised.value.code == Code.WORKTREE_FAILED
    assert sh(repository, "git for-each-ref --format='%(refname)'") == "refs/heads/main"
    assert leftovers(home, repository) == []


async def test_a_failed_checkout_gives_gits_reason_and_takes_its_branch_back(worktrees, repository, home):
    sh(repository, "echo 'run filter=broken' > .git/info/attributes")
    sh(repository, "git config filter.broken.smudge false; git config filter.broken.required true")
    with pytest.raises(CockpitError, match="filter"):
        await worktrees.create("task", repository, "feature", os.environ)
    assert sh(repository, "git branch --list feature") == ""
    assert leftovers(home, repository) == []


async def test_a_folder_without_a_repository_or_a_commit_is_refused(worktrees, machine):
    environment = {**os.environ, "GIT_CEILING_DIRECTORIES": str(machine.home)}
    with pytest.raises(CockpitError, match="not a git repository"):
        await worktrees.create("task", machine.workspace, "feature", environment)
    sh(machine.workspace, "git init -q")
    with pytest.raises(CockpitError, match="no commit"):
        await worktrees.create("task", machine.workspace, "feature", environment)


async def test_hooks_are_not_run_and_the_callers_git_variables_redirect_nothing(worktrees, repository, machine):
    for name in ("post-checkout", "reference-transaction", "post-index-change"):
        (hook := repository / ".git/hooks" / name).write_text('#!/bin/sh\ntouch "$HOME/hook-ran"')
        hook.chmod(0o755)
    await worktrees.create("task", repository, "feature", {**os.environ, "GIT_DIR": str(machine.workspace)})
    assert (await worktrees.remove("task")).state == "removed"
    assert (await worktrees.restore("task")).state == "present"
    assert not (machine.home / "hook-ran").exists()


async def test_many_are_made_at_once_but_only_one_for_a_branch(worktrees, repository):
    branches = ["same", "same", *(f"branch-{number}" for number in range(6))]
    made = await asyncio.gather(
        *(worktrees.create(f"t{index}", repository, name, os.environ) for index, name in enumerate(branches)),
        return_exceptions=True,
    )
    folders = [result[1] for result in made if not isinstance(result, CockpitError)]
    assert [sh(folder, "git log -1 --format=%D | cut -d, -f1") for folder in folders] == [
        f"HEAD -> {name}" for name in branches[1:]
    ]


async def test_everything_comes_back_even_after_the_branch_is_deleted_and_collected(worktrees, repository, folder):
    sh(
        folder,
        r"""echo work > committed; git add committed; git commit -qm unpushed
        echo modified >> src/app.py; echo untracked > 'new 日本'; echo TOKEN=1 > .env; echo odd > "$(printf 'a\nb')"
        echo staged > staged; git add staged; echo 'and then changed' > staged
        echo intended > intended; git add -N intended
        rm deleted; rm -r docs; echo 'now a file' > docs; rm retyped; mkdir retyped; echo inner > retyped/inner
        chmod +x run; chmod 600 secret; rm link; ln -s /nowhere link; ln -s "$HOME" home; mkdir -p empty/deeper
        git update-index --assume-unchanged hidden; echo unseen >> hidden
        mkdir data node_modules; echo rows > data/table; echo small > node_modules/index.js
        git init -q nested; cd nested; echo inner > file; git add file; git commit -qm inner; chmod 555 .""",
    )
    files, _ = state_of(folder)
    status = sh(folder, "git diff --cached; git log --format=%s; git branch --show-current")

    removed = await worktrees.remove("task")
    assert (removed.state, removed.note, folder.exists()) == ("removed", None, False)
    sh(repository, "git branch -D feature; git reflog expire --expire=now --all; git gc -q --prune=now")
    assert await worktrees.remove("task") == removed

    restored = await worktrees.restore("task")
    assert (restored.state, restored.note) == ("present", None)
    assert state_of(folder)[0] == files
    assert sh(folder, "git diff --cached; git log --format=%s; git branch --show-current") == status


async def test_what_a_filter_hides_from_git_is_saved(worktrees, repository, folder):
    sh(repository, "echo 'run filter=strip' > .git/info/attributes; git config filter.strip.clean 'grep -v output'")
    assert sh(folder, "echo output >> run; git add run; git status --short") == ""
    await worktrees.remove("task")
    await worktrees.restore("task")
    assert (folder / "run").read_text() == "run\noutput\n"


@pytest.mark.parametrize("where", ["repository", "worktree"])
async def test_a_sparse_checkout_comes_back_sparse(worktrees, repository, folder, where):
    for checkout in {folder, repository if where == "repository" else folder}:
        sh(checkout, "git sparse-checkout set src")
    before = state_of(folder)
    await worktrees.remove("task")
    await worktrees.restore("task")
    assert state_of(folder) == before
    assert sh(folder, "git status --short") == ""


async def test_commits_on_a_detached_head_are_kept(worktrees, repository, folder):
    left = sh(folder, "git checkout -q --detach; git commit -q --allow-empty -m left; git rev-parse HEAD")
    sh(folder, "git checkout -q --detach feature; git commit -q --allow-empty -m current")
    before = state_of(folder)
    await worktrees.remove("task")
    sh(repository, "git reflog expire --expire=now --all; git gc -q --prune=now")
    await worktrees.restore("task")
    assert state_of(folder) == before
    assert sh(folder, f"git log -1 --format=%s {left}") == "left"


@pytest.mark.parametrize(
    "meanwhile", ["git checkout -q feature", "git commit -qm x --allow-empty; git branch -f feature"]
)
async def test_a_branch_that_was_used_meanwhile_is_not_touched(worktrees, repository, folder, meanwhile):
    sh(folder, "echo mine >> run")
    await worktrees.remove("task")
    tip = sh(repository, f"{meanwhile}; git rev-parse feature")
    assert "detached" in (await worktrees.restore("task")).note
    assert sh(folder, "git status --short; git rev-parse feature") == f"M run\n{tip}"


async def test_a_large_rebuildable_folder_is_named_as_not_saved(worktrees, folder, monkeypatch):
    monkeypatch.setattr(archives, "MAX_REBUILDABLE_BYTES", 1000)
    sh(folder, "for name in node_modules data; do mkdir $name; seq 1000 > $name/big; done")
    assert (await worktrees.remove("task")).note.endswith(": node_modules.")
    assert (await worktrees.restore("task")).note.endswith(": node_modules.")
    assert [path.parent.name for path in folder.glob("*/big")] == ["data"]


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("git worktree lock .", "locked"),
        (
            "git commit -qm x --allow-empty; git merge -q --no-ff --no-commit $(git commit-tree -p main -m y main:)",
            "merge",
        ),
        ("git worktree add -q inner", "inner is a checkout"),
        ("mkdir data; seq 100000 > data/big", "more than"),
    ],
    ids=["locked", "merging", "inner worktree", "too large"],
)
async def test_a_worktree_that_cannot_be_saved_is_kept(worktrees, folder, monkeypatch, script, reason):
    monkeypatch.setattr(archives, "MAX_SAVED_BYTES", 100_000)
    sh(folder, script)
    before = state_of(folder)
    kept = await worktrees.remove("task")
    assert kept.state == "present"
    assert reason in kept.note
    assert state_of(folder) == before


@pytest.mark.parametrize(
    "replace",
    [
        'rm -rf "$F"; mkdir "$F"',
        'mv "$F" ../moved; ln -s "$HOME/moved" "$F"',
        'git worktree remove "$F"; git worktree add -q "$F" feature',
        'git worktree move "$F" ../moved; cp -R ../moved "$F"',
    ],
    ids=["folder", "link", "another worktree", "copy"],
)
async def test_what_has_replaced_a_worktree_is_left_alone(worktrees, repository, folder, replace):
    sh(repository, f"F='{folder}'; {replace}; echo theirs > \"$F/theirs\"")
    listed = sh(repository, "git worktree list")
    assert (await worktrees.remove("task")).state == "abandoned"
    assert (await worktrees.restore("task")).state == "abandoned"
    assert (folder / "theirs").read_text() == "theirs\n"
    assert sh(repository, "git worktree list") == listed


@pytest.mark.parametrize("then", ["true", "git worktree prune"])
async def test_a_worktree_deleted_by_hand_is_removed_and_comes_back_with_its_commits(
    worktrees, repository, folder, then
):
    sh(folder, "echo work > run; git commit -qam unpushed")
    shutil.rmtree(folder)
    sh(repository, f"{then}; git worktree add -q ../unplugged; rm -r ../unplugged")
    assert (await worktrees.remove("task")).state == "removed"
    assert [path.name for path in repository.glob(".git/worktrees/*")] == ["unplugged"]
    await worktrees.restore("task")
    assert sh(folder, "git branch --show-current; git status --short; cat run") == "feature\nwork"


async def test_a_restore_overwrites_nothing_and_can_be_tried_again(worktrees, folder):
    sh(folder, "echo mine > notes")
    await worktrees.remove("task")
    folder.mkdir()
    with pytest.raises(CockpitError, match="something else"):
        await worktrees.restore("task")
    folder.rmdir()
    await worktrees.restore("task")
    assert (folder / "notes").read_text() == "mine\n"


@pytest.mark.parametrize("task_id", ["unknown", "../archives/task", ""])
async def test_a_task_without_a_worktree_has_nothing_to_remove_or_restore(worktrees, folder, task_id):
    assert (await worktrees.remove(task_id), await worktrees.restore(task_id)) == (None, None)


@pytest.fixture
def clone(repository, machine):
    """Its remote has moved on since, and has a branch that it lacks."""
    sh(repository, "git switch -qc feat; echo theirs > run; git commit -qam theirs; git switch -q main; git tag v1")
    sh(machine.home, f"git clone -q '{repository}' clone")
    sh(repository, "git commit -q --allow-empty -m newer; git branch unfetched")
    sh(machine.home / "clone", "git switch -qc topic; git commit -q --allow-empty -m local")
    return machine.home / "clone"


async def test_a_worktree_begins_at_the_chosen_base_and_a_remote_is_fetched_first(worktrees, repository, clone):
    async def begin(base):
        task_id = f"t{len(worktrees.on_disk())}"
        worktree, folder = await worktrees.create(task_id, clone, task_id, os.environ, base)
        return sh(folder, "git log -1 --format=%s"), worktree.target_branch

    assert await begin("refs/remotes/origin/main") == ("first", "main")
    assert await begin("origin") == ("newer", "main")
    assert await begin("origin/unfetched") == ("newer", "unfetched")
    assert await begin("main") == ("first", "main")
    assert await begin("feat") == ("theirs", "feat")
    assert await begin("v1") == await begin("origin/main~1") == ("first", "topic")
    for base in ("absent", "origin/absent", "--all", "origin/--upload-pack=x"):
        with pytest.raises(CockpitError, match="there is no branch, tag or commit"):
            await begin(base)
    shutil.rmtree(repository)
    with pytest.raises(CockpitError, match="refs/remotes/origin/main") as raised:
        await begin("origin/main")
    assert (raised.value.code, len(worktrees.on_disk())) == (Code.FETCH_FAILED, 7)


async def test_a_branch_that_only_a_remote_has_is_checked_out_and_followed(worktrees, repository, clone):
    _, folder = await worktrees.create("task", clone, "feat", os.environ)
    assert sh(folder, "cat run; git rev-parse --abbrev-ref @{upstream}") == "theirs\norigin/feat"
    await worktrees.discard("task")
    sh(clone, f"! git config branch.feat.remote; git remote add -f other '{repository}'")
    with pytest.raises(CockpitError, match="origin, other each have"):
        await worktrees.create("task", clone, "feat", os.environ)


async def test_a_submodule_is_saved_with_its_work_and_can_have_worktrees_itself(worktrees, repository, machine):
    add = f"git -c protocol.file.allow=always submodule add -q '{repository}' part"
    sh(machine.workspace, f"git init -q; {add}; git commit -qm first")
    _, folder = await worktrees.create("task", machine.workspace, "feature", os.environ)
    sh(folder, "git -c protocol.file.allow=always submodule update -q --init")
    assert ((await worktrees.remove("task")).state, worktrees.manifest("task").saved.submodule_work) == ("removed", [])
    await worktrees.restore("task")
    sh(folder / "part", "git commit -q --allow-empty -m unpushed; echo edited >> run")
    _, inner = await worktrees.create("inner", machine.workspace / "part", "feature", os.environ)
    sh(inner, "echo edited >> run")
    before = state_of(folder), state_of(folder / "part"), state_of(inner)
    for task_id in ("task", "inner"):
        assert (await worktrees.remove(task_id)).state == "removed"
        await worktrees.restore(task_id)
    assert (state_of(folder), state_of(folder / "part"), state_of(inner)) == before
    assert sh(machine.workspace, "git status --short") == ""


@pytest.mark.parametrize(
    ("program", "script"),
    [
        ("git-crypt", "git-crypt init; echo 'key filter=git-crypt diff=git-crypt' > .gitattributes"),
        ("git-lfs", "git lfs install; git lfs track key"),
    ],
    ids=["git-crypt", "lfs"],
)
async def test_filtered_files_are_checked_out_and_restored_and_stay_out_of_the_archive(
    worktrees, repository, home, program, script
):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    sh(repository, f"{script}; echo plain > key; git add .; git commit -qm key; ! git show HEAD:key | grep plain")
    _, folder = await worktrees.create("task", repository, "feature", os.environ)
    assert sh(folder, "git status --short; cat key") == "plain"
    await worktrees.remove("task")
    assert archives.read_list(home / "archives/task" / archives.CHANGED) == []
    await worktrees.restore("task")
    assert sh(folder, "git status --short; cat key") == "plain"


async def test_an_edit_inside_a_large_folder_of_packages_is_saved(worktrees, folder, monkeypatch):
    monkeypatch.setattr(archives, "MAX_REBUILDABLE_BYTES", 1000)
    sh(folder, "mkdir -p node_modules/a; cd node_modules; seq 1000 > a/big; touch -t 202001010000 a/big .modules.yaml")
    sh(folder, "echo patched > node_modules/a/index.js")
    assert (await worktrees.remove("task")).note is None
    await worktrees.restore("task")
    assert sh(folder, "cat node_modules/a/index.js; tail -1 node_modules/a/big") == "patched\n1000"


class Crash(BaseException):
    pass


async def test_a_crash_at_any_step_loses_nothing(worktrees, repository, folder, home, monkeypatch):
    sh(folder, "echo modified >> run; echo staged > new; git add new; echo TOKEN=1 > .env; rm deleted")
    before = state_of(folder)
    steps_left = 0

    def crashing(step):
        def counted(*arguments, **options):
            nonlocal steps_left
            if (steps_left := steps_left - 1) == 0:
                raise Crash
            return step(*arguments, **options)

        return counted

    monkeypatch.setattr(Git, "run", crashing(Git.run))
    for module, name in ((worktrees_module, "write_manifest"), (placement, "delete_tree")):
        monkeypatch.setattr(module, name, crashing(getattr(module, name)))
    for steps in range(1, 100):
        steps_left = steps
        try:
            await worktrees.remove("task")
            await worktrees.restore("task")
            break
        except Crash:
            assert (await worktrees.restore("task")).state == "present"
        assert state_of(folder) == before
        assert len([*home.glob("worktrees/*"), *repository.glob(".git/worktrees/*")]) == 2
    assert 15 < steps < 99
