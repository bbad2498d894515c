from datetime import UTC, datetime

import pytest

from cockpit_server.protocol.operations.forge import PushTask
from tests.support.clock import Clock
from tests.support.fake_github import running_github
from tests.support.repositories import make_repository, sh


@pytest.fixture
def now():
    return Clock(datetime.now(UTC))


@pytest.fixture
def repository(machine):
    return make_repository(machine)


@pytest.fixture
async def github(machine, repository, lasting_patch):
    """It is asked only when a test refreshes, so that its requests can be counted."""
    lasting_patch.setattr("cockpit_server.integrations.forge.watcher.POLL_SECONDS", (3_600,))
    lasting_patch.setattr("cockpit_server.integrations.forge.rest.PAGE_SIZE", 2)
    async with running_github(machine) as github:
        github.adopt(machine, repository)
        yield github


@pytest.fixture
def with_work(desk, resting):
    async def create(*args, **fields):
        task, _ = await resting(*args, **{"worktree": "fix", **fields})
        await desk.until(task, turn_id=None)
        sh(task, "echo fixed >> app.py")
        return task

    return create


@pytest.fixture
async def opened(github, desk, with_work):
    """A task at rest, and its pull request on the fake."""
    task = await with_work()
    await desk.call(PushTask(task_id=task.id))
    return task, github.items[1]
