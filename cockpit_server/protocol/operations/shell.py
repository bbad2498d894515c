"""Commands that the owner types after "!" in the composer."""

from typing import Literal

from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import AbsolutePath, Change, Done, Environment, PromptText, Subscription


class ShellRun(Model):
    id: str
    status: Literal["running", "exited", "stopped", "lost"] = "running"
    exit_code: int | None = None
    output: str = ""  # the end of what it has written to both of its streams
    omitted_bytes: int = 0  # what came before that


class StartShell(Change[ShellRun]):
    """Run a command in a task's folder and environment, or else in `directory` and `environment`. It gets no input."""

    op = "shell.start"

    command: PromptText
    task_id: str | None = None
    directory: AbsolutePath | None = None
    environment: Environment | None = None


class WatchShell(Subscription[ShellRun]):
    """The run now, and after each change until its end. One that the server does not know is `lost`."""

    op = "shell.watch"

    shell_id: str


class StopShell(Change[Done]):
    """End the command and all that it has started. The answer comes once they have ended."""

    op = "shell.stop"

    shell_id: str
