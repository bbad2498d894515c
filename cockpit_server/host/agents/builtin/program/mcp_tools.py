"""The tools of Cockpit's MCP server. The gate knows them by the names that other agents give them."""

import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from mcp import Client, StdioServerParameters, types

from cockpit_server.host.agents.builtin.program.tools import Action, BoundedOutput, Context, Result, Tool, Workspace
from cockpit_server.protocol.requests import RequestContent, RequestKind, RequestType
from cockpit_server.protocol.transcript import ToolCall, ToolStatus


@asynccontextmanager
async def connect(command: list[str]) -> AsyncIterator[list[Tool]]:
    async with Client(StdioServerParameters(command=command[0], args=command[1:], env=dict(os.environ))) as client:
        yield [_as_tool(client, listed) for listed in (await client.list_tools()).tools]


def _as_tool(client: Client, listed: types.Tool) -> Tool:
    def prepare(arguments: dict[str, Any], workspace: Workspace) -> Action:
        async def run(_: Context) -> Result:
            result = await client.call_tool(listed.name, arguments)
            text = "\n".join(part.text for part in result.content if isinstance(part, types.TextContent))
            return Result(str(BoundedOutput(text.encode())), ToolStatus.FAILED if result.is_error else ToolStatus.DONE)

        request = RequestContent(
            kind=RequestKind.APPROVAL,
            request_type=RequestType.TOOL_APPROVAL,
            action=f"use {listed.name}",
            detail=json.dumps(arguments, ensure_ascii=False, indent=2),
            tool=f"mcp__cockpit__{listed.name}",
        )
        call = ToolCall(name=listed.name, subject="", input=json.dumps(arguments, ensure_ascii=False))
        return Action(call, run, request)

    return Tool(listed.name, listed.description or "", listed.input_schema, prepare)
