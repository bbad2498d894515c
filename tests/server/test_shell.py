from contextlib import aclosing

from cockpit_server.features.shell import KEPT_OUTPUT_BYTES
from cockpit_server.protocol.errors import Code
from cockpit_server.protocol.operations.lifecycle import CompleteTask
from cockpit_server.protocol.operations.shell import StartShell, WatchShell
from tests.support.desk import OWNER, as_task


async def watched(desk, run, condition=lambda run: run.status != "running"):
    async with aclosing(await desk.server.dispatcher.follow(WatchShell(shell_id=run.id), OWNER)) as runs:
        return await anext(run async for run in runs if condition(run))


async def test_a_command_outlives_the_server_but_not_its_task_and_keeps_the_end_of_its_output(desk, puppets):
    task = await desk.create()
    script = "mkfifo gate; echo once >> runs; echo waiting; cat gate; seq 100000; cat runs; exit 3"
    flood = await desk.call(StartShell(task_id=task.id, command=script))
    endless = await desk.call(StartShell(task_id=task.id, command="tail -f /dev/null"))
    await watched(desk, flood, lambda run: run.output == "waiting\n")

    await desk.kill()
    await desk.start()
    await desk.call(StartShell(directory=str(desk.workspace), command=": > gate"))

    ended = await watched(desk, flood)
    assert (ended.exit_code, len(ended.output), ended.output[-12:]) == (3, KEPT_OUTPUT_BYTES, "100000\nonce\n")
    assert ended.omitted_bytes > 500_000
    assert (await desk.refusal(StartShell(task_id=task.id, command="true"), as_task(task))).code == Code.FORBIDDEN
    assert (await desk.refusal(StartShell(task_id=task.id, command=" "))).code == Code.INVALID_OPTION
    await desk.call(CompleteTask(task_id=task.id))
    assert (await watched(desk, endless)).status == "stopped"
