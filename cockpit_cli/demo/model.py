"""Serves the story on loopback, as LM Studio would serve a model."""

import asyncio
import json
import re
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from aiohttp import web

from cockpit_cli.demo.story import Reply, next_reply

_MODEL_NAME = "scripted-demo"
_WORD_SECONDS = 0.025


@asynccontextmanager
async def scripted_model() -> AsyncIterator[str]:
    """Gives its address."""
    app = web.Application()
    app.add_routes([web.get("/v1/models", _list_models), web.post("/v1/chat/completions", _complete)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


async def _list_models(_: web.Request) -> web.Response:
    return web.json_response({"data": [{"id": _MODEL_NAME}]})


async def _complete(request: web.Request) -> web.StreamResponse:
    messages = (await request.json())["messages"]
    last = max(index for index, message in enumerate(messages) if message["role"] == "user")
    results = [message["content"] for message in messages[last:] if message["role"] == "tool"]
    reply = next_reply(str(messages[last]["content"]), results)
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    with suppress(ConnectionError):  # the turn was stopped
        await response.prepare(request)
        for word in re.findall(r"\S+\s*", reply.text):
            await response.write(_chunk({"content": word}))
            await asyncio.sleep(_WORD_SECONDS)
        await response.write(_ending(reply) + b"data: [DONE]\n\n")
    return response


def _ending(reply: Reply) -> bytes:
    if not reply.tool:
        return _chunk({}, "stop")
    function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
    call = {"index": 0, "id": secrets.token_hex(6), "type": "function", "function": function}
    return _chunk({"tool_calls": [call]}, "tool_calls")


def _chunk(delta: dict[str, Any], finish: str | None = None) -> bytes:
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    chunk = {
        "id": _MODEL_NAME,
        "object": "chat.completion.chunk",
        "created": 1,
        "model": _MODEL_NAME,
        "choices": [choice],
    }
    return f"data: {json.dumps(chunk)}\n\n".encode()
