"""Where a server keeps its files, and how clients find it."""

import os
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.model import Model

HOME_VARIABLE = "COCKPIT_HOME"
TASK_ID_VARIABLE = "AGI_COCKPIT_TASK_ID"
TASK_TOKEN_VARIABLE = "AGI_COCKPIT_SECRET_TASK_TOKEN"
PORT_VARIABLE = "COCKPIT_PORT"
IPC_VARIABLE = "AGI_COCKPIT_IPC_DIR"
SERVE_DETACHED = ("serve", "--detached")  # the arguments of a server that comes back after a crash


def task_identity() -> tuple[str, str] | None:
    """The id and token of the task that this process runs in. Half an identity must never pass for the owner's."""
    task_id, token = os.environ.get(TASK_ID_VARIABLE), os.environ.get(TASK_TOKEN_VARIABLE)
    if task_id and token:
        return task_id, token
    if task_id or token:
        raise CockpitError(
            Code.INSTANCE_MISMATCH, f"Set both {TASK_ID_VARIABLE} and {TASK_TOKEN_VARIABLE}, or neither."
        )
    return None


class Lifetime(Enum):
    """What becomes of the agents if the server dies."""

    DETACHED = auto()  # they go on, and their host starts another server
    FOREGROUND = auto()  # they go on, and wait for whoever supervises the server to start another
    IN_PROCESS = auto()  # they end


class Address(Model):
    """The contents of `cli-runtime.json`. A stop removes that file. A crash or a restart leaves it."""

    pid: int
    port: int
    token: str
    ipc_dir: str


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def from_environment(cls) -> Self:
        return cls(Path(os.environ.get(HOME_VARIABLE) or "~/.cockpit").expanduser().absolute())

    @property
    def database(self) -> Path:
        return self.path / "cockpit.db"

    @property
    def settings(self) -> Path:
        return self.path / "settings.toml"

    @property
    def log(self) -> Path:
        return self.path / "server.log"

    @property
    def host_log(self) -> Path:
        return self.path / "host.log"

    @property
    def hosts(self) -> Path:
        """A file for each process that holds agents, which keeps it locked."""
        return self.path / "hosts"

    @property
    def processes(self) -> Path:
        return self.path / "processes"

    @property
    def bin(self) -> Path:
        """First on each task's PATH. It holds only `cockpit`."""
        return self.path / "bin"

    @property
    def conversations(self) -> Path:
        return self.path / "conversations"

    @property
    def app_state(self) -> Path:
        """What the app saves, such as drafts. What belongs to a task is in a folder that is named by its id."""
        return self.path / "app"

    @property
    def scratch(self) -> Path:
        """Emptied at each start, except for the folders of the hosts that still run."""
        return self.path / "scratch"

    @property
    def ipc(self) -> Path:
        return self.path / "ipc"

    @property
    def lock(self) -> Path:
        return self.path / "server.lock"

    @property
    def address_file(self) -> Path:
        return self.path / "cli-runtime.json"

    @property
    def stop_reason_file(self) -> Path:
        """Says why the last server ended, if nobody had told it to. It is absent while a server runs."""
        return self.path / "stop-reason.txt"

    def read_address(self) -> Address | None:
        try:
            return Address.model_validate_json(self.address_file.read_bytes())
        except (OSError, ValidationError):
            return None
