"""What the demo's agents say and do, served on loopback as LM Studio would serve a model."""

import asyncio
import json
import re
import secrets
import shlex
from collections.abc import AsyncIterator, Generator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web

FIX = "The discount test fails. Find out why, and fix it."
TIDY = "Tidy up."
RELEASE = "Get the discount fix ready for release."
REVIEW = "Review the discount fix when you are called."

_WRONG = "    return cents - percent"
FILES = {
    ".gitignore": "__pycache__/\n",
    "cart.py": f"""\
def discounted(cents, percent):
{_WRONG}
""",
    "test_cart.py": """\
from cart import discounted

price = discounted(2000, 10)
if price != 1800:
    raise SystemExit(f"FAILED: 10% off 2000 gave {price}, not 1800")
print("passed")
""",
}
_DECLINED = "The user declined"


@dataclass(frozen=True)
class Reply:
    text: str
    tool: str | None = None
    arguments: dict[str, Any] = field(default_factory=dict)


# A script yields replies, and is sent the real result of each reply's tool call.
Script = Generator[Reply, str, None]


def next_reply(prompt: str, results: list[str]) -> Reply:
    """`results` are those of the tools that have been called since `prompt`."""
    script = _script_for(prompt)
    reply = next(script)
    for result in results:
        reply = script.send(result)
    return reply


def _script_for(prompt: str) -> Script:
    if room := re.search(r"Talk room .* \((room_\w+)\)\. Your name there is (\w+)", prompt):
        return _talk(room[1], room[2], prompt)
    if prompt.startswith('{"event":"cockpit.ask.resolved"'):
        answer = json.loads(prompt)["answers"][0].get("value", "as you say")
        return _say(f"Noted: **{answer}**. Before it goes out, the reviewer should have a look.")
    if prompt == FIX:
        return _fix()
    if prompt == TIDY:
        return _tidy()
    if prompt == RELEASE:
        return _release()
    if prompt == REVIEW:
        return _say("Ready when you are.")
    return _say("I am only the demo's script, so that is beyond me. A real agent would get to work now.")


def _say(text: str) -> Script:
    yield Reply(text)


def _run(text: str, *command: str) -> Reply:
    return Reply(text, "bash", {"command": shlex.join(command)})


def _fix() -> Script:
    tested = yield _run("I'll run the test first, to see how it fails.", "python", "test_cart.py")
    lead = "Fine, I won't run it. Reading the code will do." if _DECLINED in tested else "It fails. Now for the code."
    yield Reply(lead, "read", {"path": "cart.py"})
    rounding = {
        "header": "Rounding",
        "question": "Who gets a fraction of a cent?",
        "options": [
            {"label": "The customer", "description": "Round the price down"},
            {"label": "The shop", "description": "Round the price up"},
        ],
    }
    answer = yield Reply(
        "Found it: `discounted` takes off 10 **cents** instead of 10 **percent**. One choice in the fix is yours.",
        "question",
        {"questions": [rounding]},
    )
    way, right = ("down", "cents * (100 - percent) // 100")
    if "shop" in answer.lower():
        way, right = ("up", "cents - cents * percent // 100")
    edit = {"path": "cart.py", "edits": [{"oldText": _WRONG, "newText": f"    return {right}"}]}
    edited = yield Reply(f"Then the price is rounded {way}.", "edit", edit)
    if edited.startswith("Changed"):
        yield Reply(f"Fixed. `discounted` now takes off a percentage, and rounds {way} to a whole cent.")
    else:
        yield Reply("I left `cart.py` as it was.")


def _tidy() -> Script:
    yield _run("The bug is gone, so nobody needs a test for it.", "rm", "test_cart.py")
    yield Reply("All tidy: I have deleted `test_cart.py`.")


def _release() -> Script:
    yield _run(
        "Where it goes first is your decision, but not an urgent one.",
        *("cockpit", "ask", "--summary", "Where should the discount fix go first?"),
        *("--choice", "Staging", "--choice", "Production"),
    )
    yield Reply("I have left you an Ask, and will go on when you answer.")


def _talk(room: str, name: str, wake: str) -> Script:
    def post(text: str) -> Reply:
        return _run("", "cockpit", "talk", "say", room, "--text", text)

    is_called, is_from_owner = wake.startswith("You have been called"), re.search(r"^#\d+ Owner:", wake, re.MULTILINE)
    if name == "reviewer" and is_called:
        tested = yield _run("I'll run the test myself.", "python", "test_cart.py")
        verdict = "The test passes now. @release it can go." if "passed" in tested else "The test fails. @release wait."
        yield post(verdict)
    elif name == "release" and is_from_owner:
        yield post("Heard. A real agent would act on that; this script can only nod.")
    elif name == "release":
        yield post("Thanks. Owner, the last word is yours.")
    else:
        yield Reply("Nothing to add.")
        return
    yield Reply("I have answered in the room.")


_MODEL_NAME = "scripted-demo"
_WORD_SECONDS = 0.025


@asynccontextmanager
async def scripted_model() -> AsyncIterator[str]:
    """Serve the model, and give its URL."""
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
