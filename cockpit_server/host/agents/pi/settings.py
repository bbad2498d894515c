"""Pi's command line, its sessions and its models."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from cockpit_server.host.agents.pi import messages
from cockpit_server.host.agents.registry import THINKING_LEVELS
from cockpit_server.host.agents.runtime import AgentError, Launch
from cockpit_server.host.agents.wire import reads
from cockpit_server.protocol.agents import Equipment, ModelChoice
from cockpit_server.protocol.home import HOME_VARIABLE, IPC_VARIABLE, TASK_ID_VARIABLE, TASK_TOKEN_VARIABLE
from cockpit_server.protocol.tasks import ErrorReason

FAST_TIER = "fast"
_EXTENSION = Path(__file__).with_name("extension.js")
_MCP_CALL_SECONDS = 24 * 60 * 60  # a call may wait for a person, or for another task
_FAST_PROVIDERS = ("openai/", "openai-codex/")
_FAST_BY_DEFAULT = (
    "openai/gpt-5.4",
    "openai/gpt-5.5",
    "openai-codex/gpt-5.4",
    "openai-codex/gpt-5.5",
    "openai-codex/gpt-5.6-luna",
)


def command_line(launch: Launch) -> list[str]:
    argv = [*launch.program, "--mode", "rpc", "--extension", str(_EXTENSION), *_equipment(launch.equipment)]
    argv += ["--session-dir", str(launch.storage / "pi")] if launch.storage else ["--no-session"]
    if launch.session_id:
        argv += ["--session-id", launch.session_id]
    if launch.selection.model:
        argv += ["--model", launch.selection.model]  # only here does Pi take a part of a name
    if launch.system_prompt:
        path = launch.scratch / "system-prompt.md"
        path.write_text(launch.system_prompt, encoding="utf-8")
        for each in (*_own_appended_prompt(launch), path):
            argv += ["--append-system-prompt", str(each)]
    if launch.mcp_server and not launch.equipment.extensions:
        argv += ["--extension", "builtin:mcp"]
    return [*argv, "--approve" if launch.trusts_folder else "--no-approve"]  # for this run only


def _own_appended_prompt(launch: Launch) -> list[Path]:
    """The file that Pi appends by itself, but only while its command line names none."""
    if "--append-system-prompt" in launch.program:
        return []
    directory = launch.process_group.directory
    folders = [directory / ".pi"] if launch.trusts_folder else []
    folders.append(directory / _agent_folder(launch.process_group.environment))
    return [path for folder in folders if (path := folder / "APPEND_SYSTEM.md").is_file()][:1]


def _agent_folder(variables: Mapping[str, str]) -> Path:
    folder = variables.get("PI_CODING_AGENT_DIR") or "~/.pi/agent"
    return Path(variables.get("HOME") or Path.home(), folder[2:]) if folder.startswith("~/") else Path(folder)


def skill_files(commands: list[messages.SlashCommand]) -> list[Path]:
    paths = [(command.get("sourceInfo") or {}).get("path") for command in commands if command.get("source") == "skill"]
    return [reads.skill_files(path) for path in paths if path]


def environment(launch: Launch) -> dict[str, str]:
    if not launch.mcp_server:
        return {}
    command, *arguments = launch.mcp_server
    identity = (HOME_VARIABLE, IPC_VARIABLE, TASK_ID_VARIABLE, TASK_TOKEN_VARIABLE)  # Pi fills in their values
    passed_on = {name: f"${{{name}}}" for name in identity if name in launch.process_group.environment}
    server = {
        "command": command,
        "args": arguments,
        "env": passed_on,
        "exposure": "direct",
        "timeout": _MCP_CALL_SECONDS,
    }
    return {"COCKPIT_PI_MCP_SERVER": json.dumps(server)}


def check_resumed(launch: Launch, state: messages.State) -> None:
    """Pi begins a new conversation under an id that it cannot find."""
    if launch.session_id and not state["messageCount"]:
        raise AgentError(f"Pi has no conversation {launch.session_id} for this folder.", ErrorReason.SESSION_LOST)


def warnings(error_output: str) -> list[str]:
    """Pi writes them there when it starts, such as that it ignores a settings file."""
    return [f"Pi warns: {text}" for text in re.findall(r"^Warning: (.+)", error_output, re.MULTILINE)]


def model_id(model: messages.Model) -> str:
    return f"{model['provider']}/{model['id']}"


def model_choice(model: messages.Model, state: messages.State, fast_models: list[str]) -> ModelChoice:
    """`state` is that of a new conversation, for which nothing was chosen."""
    levels = _thinking_levels(model)
    return ModelChoice(
        id=model_id(model),
        label=model.get("name") or model["id"],
        description=model["provider"],
        is_default=model_id(model) == model_id(state["model"]),
        efforts=levels,
        default_effort=state["thinkingLevel"] if state["thinkingLevel"] in levels else None,
        service_tiers=[FAST_TIER] if model_id(model) in fast_models else [],
        context_tokens=model.get("contextWindow"),
    )


def fast_models(variables: Mapping[str, str]) -> list[str]:
    """Those that get priority processing: the list that pi-task reads, with the same fallback."""
    with suppress(OSError, ValueError):
        match json.loads((_agent_folder(variables) / "extensions/pi-codex-fast.json").read_bytes()):
            case {"models": list(models)}:
                return [model for model in models if str(model).startswith(_FAST_PROVIDERS)]
    return list(_FAST_BY_DEFAULT)


def _thinking_levels(model: messages.Model) -> list[str]:
    if not model.get("reasoning"):
        return ["off"]
    levels = {"xhigh": None, "max": None, **(model.get("thinkingLevelMap") or {})}  # None: the model lacks it
    return [level for level in THINKING_LEVELS if levels.get(level, level) is not None]


def _equipment(equipment: Equipment) -> list[str]:
    denied = equipment.denied_tools
    if equipment.tools is None:
        argv = ["--tools", "+grep,+find,+ls"]  # so that a search needs no command, and so no approval
    else:
        argv = ["--tools", ",".join(equipment.tools)] if equipment.tools else ["--no-tools"]
        if not any(tool.startswith("mcp__") for tool in equipment.tools):  # such a list leaves them within reach
            denied = [*denied, "mcp__*"]
    if denied:
        argv += ["--exclude-tools", ",".join(denied)]
    if not equipment.extensions:
        argv.append("--no-extensions")
    return argv + [word for skill in equipment.skills for word in ("--skill", skill)]
