"""The environment in which a task's processes run."""

import fnmatch
import os
import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from cockpit_server.host.agents.registry import AGENTS
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.host.agents.spec import AgentSpec
from cockpit_server.host.processes.sweep import MARKER_VARIABLE
from cockpit_server.protocol.errors import Code
from cockpit_server.protocol.home import HOME_VARIABLE, PORT_VARIABLE
from cockpit_server.protocol.tasks import ErrorReason
from cockpit_server.settings.file import Settings

_WITHHELD = (
    "AGI_COCKPIT_*",
    MARKER_VARIABLE,
    *("TMUX", "TMUX_PANE"),  # the pane of whoever created the task is not the task's
    "HERDR_*",
    *(marker for spec in AGENTS.values() for marker in spec.nesting_markers),
)
_IS_WITHHELD = re.compile("|".join(map(fnmatch.translate, _WITHHELD))).match
# These decide where an agent finds its configuration, its login and its conversations.
_FOLDER_VARIABLES = (
    *("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"),
    *(spec.home.variable for spec in AGENTS.values() if spec.home),
    *("CURSOR_CONFIG_DIR", "GEMINI_CLI_HOME", "GROK_AUTH_PATH", "OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR"),
    "PI_CODING_AGENT_DIR",
)


def is_reserved(name: str) -> bool:
    return name.startswith("AGI_COCKPIT_") or name in (HOME_VARIABLE, PORT_VARIABLE, MARKER_VARIABLE)


def inheritable(environment: Mapping[str, str] | None) -> dict[str, str]:
    """What a task may keep of a caller's environment; of the server's, where the caller sent none."""
    source = os.environ if environment is None else environment
    return {name: value for name, value in source.items() if not _IS_WITHHELD(name)}


def agent_folders(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: environment[name] for name in _FOLDER_VARIABLES if name in environment}


def with_agent_folders(environment: Mapping[str, str], folders: Mapping[str, str]) -> dict[str, str]:
    """A variable that `folders` lacks is unset."""
    return {name: value for name, value in environment.items() if name not in _FOLDER_VARIABLES} | dict(folders)


def command_line(spec: AgentSpec, settings: Settings, environment: Mapping[str, str]) -> list[str]:
    if configured := settings.text(f"agents.command.{spec.name}"):
        return shlex.split(configured)
    return [spec.program or environment.get("SHELL") or "/bin/sh", *spec.arguments]


def find_program(spec: AgentSpec, settings: Settings, environment: Mapping[str, str]) -> list[str] | None:
    name, *arguments = command_line(spec, settings, environment)
    found = shutil.which(os.path.expanduser(name), path=environment.get("PATH", os.defpath))  # noqa: PTH111
    return [str(Path(found).absolute()), *arguments] if found else None


def is_installed(spec: AgentSpec, settings: Settings, environment: Mapping[str, str]) -> bool:
    """An agent with an invalid command counts, so that it fails by name and no other silently replaces it."""
    return bool(settings.problem_with(f"agents.command.{spec.name}") or find_program(spec, settings, environment))


def installed_agents(settings: Settings, environment: Mapping[str, str]) -> list[AgentSpec]:
    return [spec for spec in settings.agents().values() if spec.program and is_installed(spec, settings, environment)]


def require_program(spec: AgentSpec, settings: Settings, environment: Mapping[str, str]) -> list[str]:
    if program := find_program(spec, settings, environment):
        return program
    raise NotInstalledError(spec, command_line(spec, settings, environment)[0])


class NotInstalledError(AgentError):
    def __init__(self, spec: AgentSpec, program: str) -> None:
        super().__init__(f"{spec.label} is not installed: `{program}` was not found.", ErrorReason.NOT_INSTALLED)
        self.code = Code.AGENT_NOT_INSTALLED
        self.message += f" Install it ({spec.install_hint}), or set agents.command.{spec.name}."
