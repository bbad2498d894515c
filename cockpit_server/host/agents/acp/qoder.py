"""Qoder CLI. Settings for this run add rules that ask."""

import json

from cockpit_server.host.agents.acp import ask_rules
from cockpit_server.host.agents.acp.quirks import Quirks, Start
from cockpit_server.host.agents.acp.runtime import AcpRuntime
from cockpit_server.host.agents.known.acp import QODER, QODER_HOME
from cockpit_server.host.agents.runtime import Launch
from cockpit_server.host.agents.wire import startup

_CHANGING = ["Bash", "Edit", "Write", "NotebookEdit"]


async def _prepare(launch: Launch) -> Start:
    files = startup.in_repository(launch, (".qoder/settings.json", ".qoder/settings.local.json"))
    folders_own = startup.readable_settings(files)
    users_own = startup.readable_settings([QODER_HOME.find(launch.family.environment) / "settings.json"])
    asked = ask_rules.listed([*users_own, *folders_own], "ask")
    settings = {"permissions": {"ask": [*_CHANGING, *asked], "deny": ask_rules.listed(folders_own, "deny")}}
    distrust = [] if launch.trusts_folder else ["--setting-sources=user"]
    if distrust and startup.in_repository(launch, (".mcp.json",)):
        distrust.append("--strict-mcp-config")
    instructions = startup.system_prompt_flag(launch)
    return Start(
        ["--acp", "--permission-mode=default", f"--settings={json.dumps(settings)}", *distrust, *instructions],
        has_system_prompt=bool(instructions),
        own_rules=ask_rules.parse(asked, {}),
    )


class QoderRuntime(AcpRuntime):
    quirks = Quirks(
        QODER,
        _prepare,
        instructions=("AGENTS.md",),
        asking_mode="default",
        compact_commands=("compact", "compress"),
        lost_session="not found|Invalid session identifier|No previous sessions",
    )
