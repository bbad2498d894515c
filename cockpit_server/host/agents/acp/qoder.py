"""Qoder CLI. It is started with extra settings, whose rules make it ask."""

import json

from cockpit_server.host.agents.acp import ask_rules
from cockpit_server.host.agents.acp.quirks import Quirks, StartOptions
from cockpit_server.host.agents.acp.runtime import AcpRuntime
from cockpit_server.host.agents.registry import QODER, QODER_HOME
from cockpit_server.host.agents.runtime import Launch
from cockpit_server.host.agents.wire import startup

_WRITING_TOOLS = ["Bash", "Edit", "Write", "NotebookEdit"]


async def _prepare(launch: Launch) -> StartOptions:
    files = startup.in_repository(launch, (".qoder/settings.json", ".qoder/settings.local.json"))
    folder_settings = startup.readable_settings(files)
    user_settings = startup.readable_settings([QODER_HOME.find(launch.process_group.environment) / "settings.json"])
    asked = ask_rules.rules_in([*user_settings, *folder_settings], "ask")
    settings = {"permissions": {"ask": [*_WRITING_TOOLS, *asked], "deny": ask_rules.rules_in(folder_settings, "deny")}}
    untrusted_flags = [] if launch.trusts_folder else ["--setting-sources=user"]
    if untrusted_flags and startup.in_repository(launch, (".mcp.json",)):
        untrusted_flags.append("--strict-mcp-config")
    instructions = startup.system_prompt_flag(launch)
    return StartOptions(
        ["--acp", "--permission-mode=default", f"--settings={json.dumps(settings)}", *untrusted_flags, *instructions],
        has_system_prompt=bool(instructions),
        ask_rules=ask_rules.parse(asked, {}),
    )


class QoderRuntime(AcpRuntime):
    quirks = Quirks(
        QODER,
        _prepare,
        instruction_files=("AGENTS.md",),
        asking_mode="default",
        compact_commands=("compact", "compress"),
        lost_session_pattern="not found|Invalid session identifier|No previous sessions",
    )
