"""The MCP session. A refusal is a tool's error, and never ends it."""

import json
import os
from contextlib import suppress
from typing import Any

import psutil
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from pydantic_core import to_json

from cockpit_cli.mcp import delegation
from cockpit_cli.mcp.tools import TOOLS
from cockpit_server import __version__
from cockpit_server.protocol.client import Client
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.home import HOME_VARIABLE, TASK_ID_VARIABLE, TASK_TOKEN_VARIABLE, Home


async def serve_tools() -> None:
    """Returns when the client closes standard input."""
    restore_task_identity()
    async with Client(Home.from_environment()) as client, stdio_server() as (reader, writer):
        server = _server(client)
        await server.run(reader, writer, server.create_initialization_options())


def _server(client: Client) -> Server[Any]:
    async def list_tools(_: ServerRequestContext[Any], __: object) -> types.ListToolsResult:
        described = [*(tool.describe() for tool in TOOLS.values()), *await delegation.describe(client)]
        return types.ListToolsResult(tools=list(map(types.Tool.model_validate, described)))

    async def call_tool(_: ServerRequestContext[Any], call: types.CallToolRequestParams) -> types.CallToolResult:
        if call.name not in (names := [*TOOLS, delegation.NAME]):
            raise MCPError(types.INVALID_PARAMS, f"There is no such tool. The tools are: {', '.join(names)}.")
        try:
            if call.name == delegation.NAME:
                return _result(*await delegation.call(client, call.arguments or {}))
            return _result(to_json(await TOOLS[call.name].call(client, call.arguments or {})).decode())
        except CockpitError as error:
            return _result(to_json(error.to_json()).decode(), is_error=True)

    return Server("cockpit", version=__version__, on_list_tools=list_tools, on_call_tool=call_tool)


def _result(text: str, is_error: bool = False) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=is_error)


_IDENTITY = (TASK_ID_VARIABLE, TASK_TOKEN_VARIABLE)


def restore_task_identity() -> None:
    """Take the variables of the nearest ancestor that runs in a task, unless this process has its own.

    An MCP client may strip the environment, and a task must not become the owner because of that.
    """
    if any(map(os.environ.get, _IDENTITY)):
        return
    parents_of_tasks = _server_and_hosts(Home.from_environment())
    for ancestor in psutil.Process().parents():
        if ancestor.pid in parents_of_tasks:
            raise CockpitError(
                Code.INSTANCE_MISMATCH,
                f"`cockpit mcp` runs in a task but cannot tell which. Pass it {' and '.join(_IDENTITY)}.",
            )
        with suppress(psutil.Error):  # it has ended, or is another user's
            inherited = ancestor.environ()
            if any(map(inherited.get, _IDENTITY)):
                os.environ.update({name: inherited.get(name, "") for name in _IDENTITY})
                os.environ.setdefault(HOME_VARIABLE, inherited.get(HOME_VARIABLE, ""))
                return


def _server_and_hosts(home: Home) -> set[int]:
    pids = set()
    for file in (home.address_file, *home.hosts.glob("*.json")):
        with suppress(OSError, ValueError, KeyError):
            pids.add(json.loads(file.read_bytes())["pid"])
    return pids
