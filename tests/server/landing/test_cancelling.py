"""Whatever a commit or a merge is stuck in, the owner can end it."""

import asyncio
import signal

from cockpit_server.protocol.operations.checks import CancelChecks
from cockpit_server.protocol.operations.landing import CommitTask
from cockpit_server.protocol.operations.projects import SetProjectSetup
from cockpit_server.protocol.operations.review import MergeTask
from tests.support.repositories import every_file, hook, needs_git, sh
from tests.support.waiting import until

pytestmark = needs_git

# A shell runs a trap only between commands, and one that it is just starting can miss the signal.
STUCK = "touch ~/stuck; while :; do sleep 0.1; done"
# As pre-commit and lint-staged do, it puts files aside, and brings them back after ctrl+c but after no other signal.
STASHING = f"mv lib.py ~; trap 'sleep 0.1; mv ~/lib.py .; exit 1' INT; {STUCK}"


async def test_a_cancel_leaves_nothing_changed_or_says_that_it_came_too_late(desk, resting, repository, machine, cli):
    async def stuck(calling):
        job = asyncio.ensure_future(calling)
        await until((machine.home / "stuck").exists)
        (machine.home / "stuck").unlink()
        return job

    def files():
        return {path: content for path, content in every_file(repository, task).items() if "hooks" not in path.parts}

    hooks, (task, _) = repository / ".git/hooks", await resting(worktree="work")
    sh(task, "echo more >> app.py")
    before, cancel, merge = files(), CancelChecks(task_id=task.id), MergeTask(task_id=task.id)

    hook(hooks, "pre-commit", STASHING)
    job = await stuck(desk.refusal(CommitTask(task_id=task.id)))
    assert await cli("task", "cancel", task.id) == {"taskIds": [task.id]}
    assert ((await job).code, files()) == ("landing_cancelled", before)

    process = await cli.start("task", "merge", task.id)
    job = await stuck(process.communicate())
    process.send_signal(signal.SIGINT)
    assert (task.id.encode() in (await job)[0], process.returncode, files()) == (True, 130, before)
    (hooks / "pre-commit").unlink()

    hook(
        hooks, "reference-transaction", f"[ $1 != prepared ] || {{ {STUCK}; }}"
    )  # by now the index and the ref are locked
    job = await stuck(desk.refusal(merge))
    assert (await desk.call(cancel)).task_ids == [task.id]
    assert ((await job).code, files()) == ("landing_cancelled", before)

    await desk.call(SetProjectSetup(project=str(repository), folder=str(repository), check="true"))
    hook(hooks, "reference-transaction", f'[ $1 != committed ] || {{ rm "$0"; {STUCK}; }}')
    hook(hooks, "post-merge", STUCK)
    job = await stuck(desk.call(merge))
    assert (await desk.call(cancel)).task_ids == []
    merged = await job
    assert ["cancelled" in warning for warning in merged.warnings] == [True]
    for folder in (repository, task):
        assert sh(folder, "git rev-parse HEAD; git status --short; tail -1 app.py") == f"{merged.commit}\nmore"
