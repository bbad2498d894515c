import json
import os
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from cockpit_cli.commands.pretty.diff import describe_diff
from cockpit_server.protocol.operations.lifecycle import CompleteTask, RemoveTask
from cockpit_server.protocol.operations.review import GetDiff, ListConflicts
from cockpit_server.workspaces import diffs, isolated_git
from tests.support.repositories import every_file, needs_git, set_line, sh
from tests.support.waiting import until

pytestmark = needs_git


async def changes(desk, task, **fields):
    diff = await desk.call(GetDiff(task_id=task.id, **fields))
    return {file.path: (file.status, file.omitted or (file.added, file.removed)) for file in diff.files}


async def test_a_diff_has_every_kind_of_change_and_touches_nothing(desk, resting, repository, cli):
    sh(repository, "for f in gone run retyped same; do echo $f > $f; done; git add .; git commit -qm More")
    task, _ = await resting(worktree="")
    odd = ['sp ace "q" b/é.txt', "line\nfeed\t\x1b[31m", ":(top)*"]
    sh(task, "echo 31 >> app.py; git commit -qam Committed; echo 32 >> app.py; git mv lib.py moved.py; rm gone retyped")
    sh(task, "chmod +x run; ln -s run retyped; touch empty; touch -t 200001010000 same; echo ignored > .env")
    sh(task, "printf '\\0\\1' > image.png; git init -q nested; echo '* -diff' > .gitattributes")
    for name in odd:
        Path(task.directory, name).parent.mkdir(exist_ok=True)
        Path(task.directory, name).write_bytes(b"++ x\r\ndiff --git a/b b/b\n\x1b]0;title\x07\xff")
    sh(task, "touch huge")
    os.truncate(Path(task.directory, "huge"), 2**32)
    before, objects = every_file(repository), sh(repository, "git count-objects")

    assert await changes(desk, task) == {
        ".gitattributes": ("added", (1, 0)),
        "app.py": ("modified", (2, 0)),
        "empty": ("added", (0, 0)),
        "gone": ("deleted", (0, 1)),
        "huge": ("added", "too_large"),
        "image.png": ("added", "binary"),
        "moved.py": ("renamed", (0, 0)),
        "nested/": ("added", "repository"),
        "retyped": ("modified", (1, 1)),
        "run": ("modified", (0, 0)),
        **dict.fromkeys(odd, ("added", (3, 0))),
    }
    assert (every_file(repository), sh(repository, "git count-objects")) == (before, objects)
    assert list(await changes(desk, task, paths=[":(top)*", "./run"])) == [":(top)*", "run"]
    assert (await desk.refusal(GetDiff(task_id=task.id, paths=["../x"]))).code == "invalid_option"

    shown = describe_diff(await desk.call(GetDiff(task_id=task.id)))
    assert all(text in shown for text in ("lib.py → moved.py", "+⟨ESC⟩]0;title", "line⟨LF⟩feed", "+32", "13 files"))
    [file] = (await cli("task", "diff", task.id, "app.py"))["files"]
    (repository / "../patch").write_text(file["patch"])
    assert sh(repository, "git apply ../patch; tail -2 app.py") == "31\n32"


@pytest.mark.skipif(sys.platform == "darwin", reason="its file system takes only UTF-8 names")
async def test_a_name_that_is_not_utf8_is_spelled_out(desk, resting, repository):
    task, _ = await resting()
    (repository / os.fsdecode(b"caf\xe9")).write_text("latin\n")
    assert await changes(desk, task) == {"caf\\xe9": ("added", (1, 0))}


async def test_without_a_worktree_what_was_there_at_the_start_is_not_the_tasks(desk, resting, repository, home):
    sh(repository, "echo mine >> app.py; echo mine > notes; echo mine > draft; git init -q nested")
    task, _ = await resting()
    assert await changes(desk, task) == {}
    sh(repository, "echo its >> app.py; git commit -qam Both; echo its >> notes; rm draft; echo its > new")
    await desk.restart()
    assert await changes(desk, task) == {
        "app.py": ("modified", (1, 0)),
        "draft": ("deleted", (0, 1)),
        "new": ("added", (1, 0)),
        "notes": ("modified", (1, 0)),
    }
    await desk.call(RemoveTask(task_id=task.id))
    await until(lambda: not any((home.path / "checkpoints").iterdir()))


async def test_a_folder_needs_a_repository_and_a_worktree_must_be_there(desk, resting, machine):
    task, _ = await resting()
    assert (await desk.refusal(GetDiff(task_id=task.id))).code == "not_a_repository"
    sh(task, "git init -q --object-format=sha256; echo 1 > first")
    assert await changes(desk, task) == {"first": ("added", (1, 0))}

    sh(task, "git add .; git -c user.name=A -c user.email=a@example.com commit -qm First")
    apart, _ = await resting(worktree="")
    await desk.call(CompleteTask(task_id=apart.id))
    assert "task restore" in (await desk.refusal(GetDiff(task_id=apart.id))).message


async def test_what_a_worktree_takes_in_from_its_target_is_not_its_work(desk, resting, repository):
    task, _ = await resting(worktree="")
    sh(repository, "echo theirs >> lib.py; git commit -qam Theirs")
    sh(task, "echo ours >> app.py; git commit -qam Ours")
    assert list(await changes(desk, task)) == ["app.py"]
    sh(task, "git merge -q --no-edit main")
    assert list(await changes(desk, task)) == ["app.py"]


async def test_past_the_limits_files_are_named_without_their_lines(desk, resting, repository, monkeypatch):
    monkeypatch.setattr(diffs, "MOST_BYTES", 2_000)
    monkeypatch.setattr(isolated_git, "MANY_FILES", 5)
    monkeypatch.setattr(isolated_git, "CROWDED_FOLDER_FILES", 3)
    task, _ = await resting(worktree="")
    sh(task, "echo 1 > a; seq 200000 > b; mkdir -p modules/deep; cd modules; touch 1 2 deep/3 deep/4")
    assert await changes(desk, task) == {
        "a": ("added", (1, 0)),
        "b": ("added", "too_large"),
        "modules/": ("added", "too_large"),
    }


async def test_a_look_runs_no_program_that_a_repository_names(desk, resting, repository, machine):
    sh(repository, "git init -q sub; cd sub; echo 1 > file; git add .; git commit -qm Sub")
    sh(repository, "git config filter.up.clean 'tr a-z A-Z'; echo '*.up filter=up' > .gitattributes; echo low > a.up")
    sh(repository, "git add . 2>&1; git commit -qm Filtered")
    first, second = [(await resting(worktree=name))[0] for name in ("first", "second")]
    sh(repository, "echo '#!/bin/sh\necho $0 $* >> ~/ran; cat' > ~/trap; chmod +x ~/trap")
    programs = "filter.x.clean diff.x.textconv diff.x.command diff.external merge.x.driver core.fsmonitor"
    traps = f"for key in {programs}; do git config $key ~/trap; done; cp ~/trap .git/hooks/post-index-change"
    for folder in (repository, repository / "sub"):
        sh(folder, f"mkdir -p .git/hooks .git/info; {traps}; echo '* filter=x diff=x merge=x' > .git/info/attributes")
    sh(repository, "echo '*.up filter=up' >> .git/info/attributes; echo 2 > sub/file")

    plain, _ = await resting()
    for task in (first, second, plain):
        set_line(task, "app.py", 1, task.id)
        assert await changes(desk, task) == {"app.py": ("modified", (1, 1))}
    assert [conflict.files for conflict in (await desk.call(ListConflicts())).conflicts] == [["app.py"]]
    assert not (machine.home / "ran").exists(), (machine.home / "ran").read_text()
    sh(repository, "git diff || true")
    assert (machine.home / "ran").exists()


async def test_a_task_that_began_with_a_baseline_keeps_its_diff(desk, resting, repository, home):
    """The baseline is made as release 1a77d4e made it, and the task is left without checkpoints."""
    sh(repository, "echo mine > notes; echo mine >> app.py")
    task, _ = await resting()
    await desk.stop()
    with closing(sqlite3.connect(home.database)) as store:
        store.executescript("DELETE FROM reviews; DELETE FROM turn_checkpoints")
    (folder := home.path / "baselines" / task.id).mkdir(parents=True)
    own = f"GIT_INDEX_FILE=~/index GIT_OBJECT_DIRECTORY={folder} GIT_ALTERNATE_OBJECT_DIRECTORIES=.git/objects"
    tree = sh(repository, f"export {own}; git add .; git write-tree")
    baseline = {"repository": str(repository / ".git"), "tree": tree, "leftOut": {}}
    (folder / "baseline.json").write_text(json.dumps(baseline))
    sh(repository, "echo its >> notes")
    await desk.start()
    assert await changes(desk, task) == {"notes": ("modified", (1, 0))}
    assert (await desk.refusal(GetDiff(task_id=task.id, turn=1))).code == "no_checkpoint"
    await desk.call(RemoveTask(task_id=task.id))
    assert not folder.exists()
