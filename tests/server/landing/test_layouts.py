"""Every layout that git works in is one that work can land in."""

import shutil

import pytest

from cockpit_server.protocol.operations.landing import CommitTask, PreviewLanding
from cockpit_server.protocol.operations.review import GetDiff, MergeTask, RevertChange
from tests.support.repositories import needs_git, sh

pytestmark = needs_git


@pytest.fixture
def with_submodule(repository):
    sh(repository, "git config --global protocol.file.allow always; git clone -q --bare . ~/parts.git")
    sh(repository, "git submodule -q add ~/parts.git parts; git commit -qm Parts")
    return repository


async def test_work_in_a_submodule_is_shown_and_lands_whole_or_is_refused_by_name(desk, resting, with_submodule):
    async def refused(operation=MergeTask):
        error = await desk.refusal(operation(task_id=task.id))
        assert (error.code, error.details["submodules"]) == ("submodule_work", ["parts"])
        return error.details["files"]

    task, _ = await resting(worktree="work")
    sh(task, "touch new parts/astray")
    assert await refused() == ["parts/astray"]

    sh(task, "rm parts/astray; git submodule -q update --init; echo more >> parts/app.py")
    [_, inside] = (await desk.call(GetDiff(task_id=task.id))).files
    assert (inside.path, "+++ b/parts/app.py" in inside.patch, "+more" in inside.patch) == ("parts/app.py", True, True)
    assert (await desk.call(PreviewLanding(task_id=task.id))).obstacle.code == "submodule_work"
    assert (await desk.refusal(RevertChange(task_id=task.id, path=inside.path))).code == "rewind_unsupported"
    assert await refused() == await refused(CommitTask) == ["parts/app.py"]

    sh(task, "git -C parts commit -qam More")
    assert await refused() == ["parts"]
    sh(task, "git -C parts push -q origin HEAD:main")
    assert (await desk.call(MergeTask(task_id=task.id))).files == ["new", "parts"]
    assert sh(with_submodule, "git submodule -q update; tail -1 parts/app.py; git status --short") == "more"

    plain, _ = await resting()
    sh(plain, "touch other; echo again >> parts/app.py")
    assert "parts/app.py" in [file.path for file in (await desk.call(GetDiff(task_id=plain.id))).files]
    assert (await desk.refusal(CommitTask(task_id=plain.id))).code == "submodule_work"


async def test_a_submodule_and_a_checkout_with_its_git_directory_elsewhere_can_merge(desk, resting, with_submodule):
    sh(with_submodule, "git clone -q --separate-git-dir ~/elsewhere ~/parts.git apart")
    for folder in (with_submodule / "parts", with_submodule / "apart"):
        task, _ = await resting(worktree="work", directory=str(folder))
        sh(task, "echo new > new")
        await desk.call(MergeTask(task_id=task.id))
        assert sh(folder, "cat new; git status --short") == "new"


async def test_a_sparse_checkout_stays_sparse_and_filters_run_where_they_expect_to(desk, resting, repository):
    sh(repository, "mkdir in out; touch in/a out/a; echo 'tr a-z A-Z' > shout; git add .; git commit -qm More")
    task, _ = await resting(worktree="work")
    sh(repository, "git sparse-checkout set in; git config filter.loud.smudge 'sh ./shout'")
    sh(repository, "git config filter.loud.clean 'tr A-Z a-z'; git update-index --assume-unchanged lib.py")
    sh(task, "echo 'in/* filter=loud' > .gitattributes; echo word | tee in/a out/a lib.py")
    sh(repository, "echo hidden >> lib.py")
    assert "lib.py" in (await desk.refusal(MergeTask(task_id=task.id))).message
    await desk.call(MergeTask(task_id=task.id, leave_out=["lib.py"]))
    assert sh(repository, "cat in/a; test ! -e out; git show :out/a; git status --short") == "WORD\nword"


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="Git LFS is not installed")
async def test_a_large_new_file_lands_if_it_is_in_git_lfs(desk, resting, repository):
    sh(repository, "git lfs install")
    task, _ = await resting(worktree="work")
    sh(task, "git lfs track '*.bin'; yes | head -c 9000000 | tee model.bin > other")
    preview = await desk.call(PreviewLanding(task_id=task.id))
    assert [file.path for file in preview.files if file.is_left_out] == ["other"]
    merged = await desk.call(MergeTask(task_id=task.id))
    assert (merged.files, merged.left_out, merged.warnings) == ([".gitattributes", "model.bin"], ["other"], [])
    sh(repository, f"cmp model.bin {task.directory}/other; git show :model.bin | grep 'size 9000000'")
    assert sh(repository, "git status --short") == ""
    assert [file.path for file in (await desk.call(GetDiff(task_id=task.id))).files] == ["other"]
