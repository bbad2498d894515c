"""Run and stop the commands that are typed after "!"."""

from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.shell import StartShell, StopShell
from cockpit_tui.actions.context import Context
from cockpit_tui.panes.shell_output import ShellCommand
from cockpit_tui.state.tasks import host_of


async def run(context: Context, text: str) -> None:
    session, task, output = context.session, context.session.navigation.task, context.screen.composer.shell
    subject = context.screen.composer.recipient.subject
    if host := host_of(task):
        raise CockpitError(Code.INVALID_REQUEST, f"This task is on {host}, and ! runs commands only on this machine.")
    async with context.sending[session.navigation.current_id]:
        if any(command.is_running for command in output.commands_of(subject)):
            raise CockpitError(Code.INVALID_REQUEST, f"A command still runs. {session.keys['shell.stop']} stops it.")
        place = {"task_id": task.id} if task else {"directory": str(session.directory)}
        started = await context.call(StartShell(command=text, environment=session.environment, **place))
        waiting = [command for command in output.commands_of(subject) if command.goes_with_prompt]
        output.show(subject, [*waiting, ShellCommand(text=text, run=started)])


async def stop(context: Context, command: ShellCommand) -> None:
    await context.call(StopShell(shell_id=command.run.id))
