"""OpenCode. Left alone, it asks about nothing, so each rule that allows a change is followed by one that asks."""

import json
import re
import secrets
import shlex
import shutil
from fnmatch import fnmatchcase
from pathlib import Path

from cockpit_server.agents.acp.quirks import Quirks, Start
from cockpit_server.agents.acp.runtime import AcpRuntime
from cockpit_server.agents.acp.tools import Call
from cockpit_server.agents.known.acp import OPENCODE
from cockpit_server.agents.runtime import Launch
from cockpit_server.agents.wire import preparing
from cockpit_server.agents.wire.first_start import one_at_a_time_while_new
from cockpit_server.agents.wire.process import Json
from cockpit_server.agents.wire.turns import Allowed, Decision

_OVERLAY = "OPENCODE_CONFIG_CONTENT"
_ALLOWED = "allowed"
# OpenCode asks about the programs in a command, and so not at all about one such as `> file`.
_GATE = """#!/bin/sh
for last do :; done
for allowed in {folder}/*; do
    if printf %s "$last" | cmp -s - "$allowed" && rm "$allowed"; then exec {shell} "$@"; fi
done
echo 'This was not run, because nobody was asked about it. Begin the command with "true;".' >&2
exit 126
"""


async def _prepare(launch: Launch) -> Start:
    environment = {} if launch.trusts_folder else {"OPENCODE_DISABLE_PROJECT_CONFIG": "1"}
    data = launch.family.environment.get("XDG_DATA_HOME") or preparing.home_of(launch) / ".local/share"
    async with one_at_a_time_while_new(Path(data, "opencode"), "*.db"):
        config = await preparing.inquire(launch, ["debug", "config"], environment | {"OPENCODE_PURE": "1"})
    servers = [re.sub(r"[^\w-]", "_", name) + "_" for name in (*config.get("mcp", ()), "cockpit")]
    shared = _rules(config)

    overlay = preparing.parse_settings(launch.family.environment.get(_OVERLAY, ""), _OVERLAY)
    for name, agent in config.get("agent", {}).items():
        if own := _rules(agent):
            entry = overlay.setdefault("agent", {}).setdefault(name, {})
            entry["permission"] = dict(own) | _asking([*shared, *own], servers)
    overlay["shell"] = str(_gate(launch, config.get("shell") or launch.family.environment.get("SHELL", "")))
    if launch.system_prompt:
        instructions = preparing.save(launch.scratch / "instructions.md", launch.system_prompt)
        overlay["instructions"] = [*overlay.get("instructions", ()), str(instructions)]
    folders = {"external_directory**": {f"{folder}/*": "allow" for folder in launch.extra_folders}}
    environment |= {
        _OVERLAY: json.dumps(overlay),
        "OPENCODE_PERMISSION": json.dumps(dict(shared) | _asking(shared, servers) | folders),
    }
    return Start(["acp"], environment, has_system_prompt=True)


def _rules(config: Json) -> list[tuple[str, str | Json]]:
    permission = config.get("permission") or {}
    return [("*", permission)] if isinstance(permission, str) else list(permission.items())


def _asking(rules: list[tuple[str, str | Json]], servers: list[str]) -> Json:
    """The last rule that matches wins, and a new key comes last. What the user denies stays denied."""
    mcp_tools = [key for key, _ in rules if key.startswith(tuple(servers))]
    added: Json = {}
    for tool in ("bash", "edit", *servers, *mcp_tools):
        actions = added[f"{tool}**"] = {"*": "ask"}
        for patterns in (patterns for key, patterns in rules if fnmatchcase(tool, key)):
            for pattern, action in ({"*": patterns} if isinstance(patterns, str) else patterns).items():
                actions.pop(pattern, None)
                actions[pattern] = "deny" if action == "deny" else "ask"
    return added | {"task**": "deny"}  # a sub-agent's requests never reach the client, and it waits for ever


def _gate(launch: Launch, shell: str) -> Path:
    """A shell that runs only what was allowed. OpenCode tells the kind of a shell by its name."""
    path = launch.family.environment.get("PATH")
    is_usable = Path(shell).name not in ("", "fish", "nu")  # those OpenCode itself passes over
    real = (is_usable and shutil.which(shell, path=path)) or shutil.which("bash", path=path) or "/bin/sh"
    script = _GATE.format(folder=shlex.quote(str(launch.scratch / _ALLOWED)), shell=shlex.quote(real))
    gate = preparing.save(launch.scratch / "shell" / Path(real).name, script)
    gate.chmod(0o700)
    return gate


class OpenCodeRuntime(AcpRuntime):
    quirks = Quirks(OPENCODE, _prepare, compact_commands=("compact",), lost_session=r'"service": "session"')

    def prejudge(self, asked: Json, known: Call | None) -> Decision | None:
        """Before a command or an edit outside its folder, it asks about the place. The real question follows."""
        is_about_place = asked.get("kind") == "other" and asked.get("locations")
        return Allowed() if is_about_place and known and known.kind in ("execute", "edit") else None

    def on_allowed(self, call: Call) -> None:
        if call.kind == "execute":
            preparing.save(self.launch.scratch / _ALLOWED / secrets.token_hex(8), call.command)
