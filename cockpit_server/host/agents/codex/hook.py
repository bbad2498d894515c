"""The hook through which Codex shows each tool call, and the MCP server that it calls for that.

Codex blocks a call whose hook fails or times out, because the hook says `onFailure = "block"`. It listens on a port
and not in a folder: a command could replace a socket file, but it cannot take over a port that is open.
"""

import asyncio
import json
import logging
import re
import secrets
import sys
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import TypedDict

from cockpit_server import __version__
from cockpit_server.host.agents.codex import hook_proxy, messages
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.host.agents.wire.process import Json, parse_line
from cockpit_server.host.agents.wire.rpc import METHOD_NOT_FOUND
from cockpit_server.protocol import limits

SERVER, PING = "cockpit_gate", "ping"
WAIT_SECONDS = 365 * 24 * 60 * 60  # a person may be asked meanwhile
_OLDEST_VERSION = (0, 173, 0)  # an older one may ignore `onFailure`
_START_SECONDS = 30
_FIELDS = ("tool_name", "tool_input", "tool_use_id", "turn_id", "cwd", "transcript_path")

log = logging.getLogger(__name__)


class HookCall(TypedDict):
    """The values of `_FIELDS`, and the thread that made the call."""

    tool_name: str
    tool_input: Json
    tool_use_id: str
    turn_id: str
    cwd: str
    transcript_path: str | None
    thread: str


CheckCall = Callable[[HookCall], Awaitable[str | None]]  # It returns why a call is refused, or None to let it run.


def definition() -> Json:
    arguments = {name: f"${{{name}}}" for name in _FIELDS}
    handler = {"type": "mcp_tool", "server": SERVER, "tool": "check", "input": arguments}
    return {"hooks": [handler | {"timeout": WAIT_SECONDS, "onFailure": "block"}]}


def is_ours(listed: messages.HookKind) -> bool:
    kind = (listed.get("source"), listed["eventName"], listed["handlerType"])
    return kind == ("sessionFlags", "preToolUse", "mcpTool")


def has_failed(run: messages.HookRun) -> bool:
    return any(entry["kind"] == "error" for entry in run["entries"])


def require_version(user_agent: str) -> None:
    found = re.search(r"/(\d+)\.(\d+)\.(\d+)", user_agent)
    if not found or tuple(map(int, found.groups())) < _OLDEST_VERSION:
        raise AgentError("Cockpit needs Codex {}.{}.{} or later. Update Codex.".format(*_OLDEST_VERSION))


def require_offered(hooks: list[messages.Hook]) -> None:
    if not any(map(is_ours, hooks)):
        raise AgentError(
            "Cockpit sees Codex's tool calls through a hook, and hooks are switched off: by `features.hooks` in "
            "your config.toml, or by your organisation's `allow_managed_hooks_only`."
        )


def require_trusted(hooks: list[messages.Hook]) -> None:
    if not any(is_ours(hook) and hook["enabled"] and hook["trustStatus"] == "trusted" for hook in hooks):
        raise AgentError("Codex does not trust the hook through which Cockpit sees its tool calls.")


class HookServer:
    """The MCP server that the hook calls. Each thread, a sub-agent's too, connects through its own `hook_proxy`."""

    def __init__(self, check_call: CheckCall) -> None:
        self._check_call = check_call
        self._key = secrets.token_hex(16)
        self._server: asyncio.Server | None = None
        self._work: set[asyncio.Task[None]] = set()

    async def open(self) -> Json:
        """Return the entry for `mcp_servers`."""
        self.close()
        try:
            self._server = await asyncio.start_server(self._accept, "127.0.0.1", limit=limits.AGENT_LINE_BYTES)
        except OSError as error:
            raise AgentError(f"Cockpit could not listen for Codex's tool calls: {error}") from error
        return {
            "command": sys.executable,
            "args": ["-I", "-S", hook_proxy.__file__],
            "env": {hook_proxy.PORT: str(self._server.sockets[0].getsockname()[1]), hook_proxy.KEY: self._key},
            "enabled": True,
            "required": True,
            "startup_timeout_sec": _START_SECONDS,
            "tool_timeout_sec": WAIT_SECONDS,
        }

    def close(self) -> None:
        if self._server:
            self._server.close()
        for work in self._work:
            work.cancel()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._begin(self._serve(reader, writer)).add_done_callback(lambda _: writer.close())

    def _begin(self, work: Coroutine[object, object, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._work.add(task)
        task.add_done_callback(self._work.discard)
        return task

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, EOFError, ValueError):
            key = await asyncio.wait_for(reader.readexactly(len(self._key)), _START_SECONDS)
            if not secrets.compare_digest(key, self._key.encode()):
                return
            while message := parse_line(await reader.readline()):
                if "id" in message and "method" in message:
                    self._begin(self._respond(message, writer))

    async def _respond(self, message: Json, writer: asyncio.StreamWriter) -> None:
        try:
            response = await self._response(message["method"], message.get("params") or {})
        except Exception as error:  # whatever the cause, the call must neither run nor wait for ever
            log.exception("A tool call of Codex could not be judged")
            response = _hook_result(f"Cockpit could not judge this call: {error!r}")
        if not writer.is_closing():
            writer.write(json.dumps({"jsonrpc": "2.0", "id": message["id"], **response}).encode() + b"\n")

    async def _response(self, method: str, params: Json) -> Json:
        match method:
            case "initialize":
                about = {"name": SERVER, "version": __version__}
                offer = {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}}
                return {"result": offer | {"serverInfo": about}}
            case "tools/list":  # a hook may call a tool that is not listed, and the model may not
                return {"result": {"tools": []}}
            case "tools/call" if params["name"] == PING:
                return _hook_result(None)
            case "tools/call":
                return _hook_result(
                    await self._check_call(params["arguments"] | {"thread": params["_meta"]["threadId"]})
                )
        return {"error": {"code": METHOD_NOT_FOUND, "message": "Method not found"}}


def _hook_result(refusal: str | None) -> Json:
    denial = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": refusal}
    output = {} if refusal is None else {"hookSpecificOutput": denial}
    return {"result": {"content": [{"type": "text", "text": json.dumps(output)}]}}
