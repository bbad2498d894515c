"""What an agent costs while nobody uses it."""

import asyncio
import os
from asyncio.subprocess import DEVNULL

from cockpit_server.host.agents.registry import AGENTS
from cockpit_server.protocol.agents import UiMode
from cockpit_server.protocol.home import Home
from tests.bench.measuring import Figure
from tests.support.cli import Cli
from tests.support.waiting import until

LIBRARIES = {"acp", "anthropic", "keyring", "openai", "pydantic_ai"}


async def unused_agents(machine):
    with (report := machine.root / "imports").open("wb") as file:
        environment = {**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}
        server = await asyncio.create_subprocess_exec("cockpit", "serve", env=environment, stdout=DEVNULL, stderr=file)
    await until(Home.from_environment().read_address)
    await Cli(machine.workspace)("stop")
    await server.wait()

    imported = {line.rpartition("|")[2].strip() for line in report.read_text().splitlines()}
    assert "cockpit_server.host.agents.registry" in imported
    conversing = [spec.interfaces[UiMode.VISUAL] for spec in AGENTS.values() if UiMode.VISUAL in spec.interfaces]
    adapters = {interface.runtime.partition(":")[0] for interface in conversing}
    needless = sorted(imported & (adapters | LIBRARIES))
    detail = ", ".join(needless) or f"for {len(conversing)} agents"
    return [Figure("adapters and their libraries that a server imports at its start", len(needless), 0, detail, "")]
