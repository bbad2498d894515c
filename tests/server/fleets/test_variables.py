import os
import shutil

import pytest

from cockpit_server.protocol.operations import fleets
from cockpit_server.protocol.operations.lifecycle import ResumeTask
from cockpit_server.protocol.operations.projects import CreateProject, SetProjectSetup
from tests.support.desk import as_task
from tests.support.repositories import make_repository, needs_git


async def test_a_run_keeps_the_explicit_variables_of_the_task_that_started_it(desk, start, working, machine):
    starter, _ = await working(approval_mode="full-access", extra_environment={"DATABASE_URL": "test-db"})
    nodes = """
        first: {prompt: First}
        gate: {type: gate, gate: command, needs: first, run: "echo $DATABASE_URL > seen"}
        last: {needs: gate, prompt: Last}
    """
    run = await start(nodes, caller=as_task(starter))
    await run.puppet("first")
    await desk.crash()
    await run.until("paused")
    await run.do(fleets.ResumeRun, environment={**os.environ, "DATABASE_URL": "prod-db"})
    await run.answer("first")

    assert (await run.puppet("last")).launch.process_group.environment["DATABASE_URL"] == "test-db"
    assert (machine.workspace / "seen").read_text() == "test-db\n"


@pytest.mark.parametrize("step", ["gate", pytest.param("set-up", marks=needs_git)])
async def test_no_command_of_a_run_goes_without_values_that_cannot_be_read(desk, start, working, machine, home, step):
    starter, _ = await working(approval_mode="full-access", extra_environment={"DATABASE_URL": "test-db"})
    script = "echo =$DATABASE_URL >> ~/seen; test $DATABASE_URL != test-db"
    if step == "set-up":
        await desk.call(CreateProject(name="shop", folders=[str(make_repository(machine))]))
        await desk.call(SetProjectSetup(project="shop", command=script))
    gate = f"gate: {{type: gate, gate: command, run: '{script if step == 'gate' else 'exit 0'}'}}"
    run = await start(gate, caller=as_task(starter))
    await run.until("failed")
    await desk.stop()
    shutil.rmtree(home.path / "tokens")
    await desk.start()

    await run.do(fleets.RetryNode, node="gate")
    await run.until("failed")
    assert f"cockpit task resume {run.id} --env DATABASE_URL=VALUE" in (await run.node("gate")).error
    await desk.call(ResumeTask(task_id=run.id, extra_environment={"DATABASE_URL": "new-db"}))
    await run.do(fleets.RetryNode, node="gate")
    await run.until("completed")
    assert (machine.home / "seen").read_text() == "=test-db\n=new-db\n"
