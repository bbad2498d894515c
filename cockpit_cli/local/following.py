"""`task watch` and `task attach`. They load their views only when they run."""

from typing import Annotated, NoReturn

import typer
from typer import Option

from cockpit_cli.commands import options
from cockpit_cli.commands.parsing import Family
from cockpit_cli.commands.session import Json, session
from cockpit_cli.local.session import client_for_command

task = Family()


@task.local_verb("watch")
async def watch(
    task_id: options.TaskId,
    until_rest: Annotated[bool, Option("--until-rest", help="End once the task is at rest.")] = False,
) -> NoReturn:
    """Follow a task as text, in a pipe too, until it is completed. With --json, as JSON lines."""
    from cockpit_cli.following.link import read_task
    from cockpit_cli.following.watch import Watch

    async with client_for_command() as client:
        task = await read_task(client, task_id)
        await Watch(client, task, until_rest=until_rest, as_json=session().wants_json).run()
    raise typer.Exit


@task.local_verb("attach")
async def attach_command(task_id: options.TaskId) -> Json:
    """Give a terminal task the keyboard. ctrl+] detaches, and the task goes on."""
    from cockpit_cli.following.attach import attach

    async with client_for_command() as client:
        return {"taskId": task_id, "ended": await attach(client, task_id)}
