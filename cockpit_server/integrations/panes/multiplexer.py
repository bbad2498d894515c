"""Which multiplexer an environment is inside."""

from collections.abc import Mapping

from cockpit_server.host.processes.spawner import Spawner
from cockpit_server.integrations.panes.herdr import Herdr
from cockpit_server.integrations.panes.split import Backend
from cockpit_server.integrations.panes.tmux import Tmux
from cockpit_server.protocol.errors import CockpitError, Code


def find_backend(spawner: Spawner, environment: Mapping[str, str]) -> Backend | None:
    """HerdR before tmux, unless `PI_TASK_BACKEND` names one of them."""
    is_in_herdr = (
        environment.get("HERDR_ENV") == "1"
        and environment.get("HERDR_PANE_ID")
        and environment.get("HERDR_SOCKET_PATH", "").startswith("/")
    )
    wanted = environment.get("PI_TASK_BACKEND", "").strip().lower()
    if is_in_herdr and wanted != Tmux.name:
        return Herdr(spawner, environment)
    return Tmux(spawner, environment) if environment.get("TMUX") and wanted != Herdr.name else None


def no_multiplexer(*, is_for_task: bool) -> CockpitError:
    cause = (
        "The owner did not start this task from inside tmux or HerdR, so there is nowhere to open a pane."
        if is_for_task
        else "A pane needs tmux or HerdR. Start `tmux` and try again inside it."
    )
    return CockpitError(Code.MULTIPLEXER_REQUIRED, f"{cause} `cockpit task watch TASK` works in any terminal.")
