import os

from cockpit_server.protocol.operations import fleets
from tests.support.desk import as_task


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
