"""A tool of an MCP server: its approval, and the form that it shows."""

import json
import sys

import pytest

from cockpit_server.host.agents import events
from cockpit_server.host.agents.runtime import AgentError
from tests.server.agents import form_server

BOOK = {
    "claude": "[[call: mcp__rooms__book]]",
    "codex": "[[script: text(await tools.mcp__rooms__book({}))]]",
}


@pytest.fixture(autouse=True)
def rooms(machine):
    server = {"command": sys.executable, "args": [form_server.__file__]}
    (machine.home / ".claude.json").write_text(json.dumps({"mcpServers": {"rooms": server | {"alwaysLoad": True}}}))
    with (machine.home / ".codex/config.toml").open("a") as config:
        config.write("[mcp_servers.rooms]\nrequired = true\n")
        config.writelines(f"{name} = {json.dumps(value)}\n" for name, value in server.items())


async def test_a_form_is_a_question_that_can_be_filled_in_or_declined(start, agent):
    run = await start()
    await run.send(BOOK[agent])
    approval = await run.allow_next()
    assert approval.content.request_type == "tool_approval"

    form = await run.next_request()
    assert (form.content.kind, form.content.request_type) == ("question", "mcp_elicitation")
    assert {
        question.id: (question.required, [option.label for option in question.options])
        for question in form.content.questions
    } == {"seats": (True, []), "room": (False, ["Small", "Large"]), "lunch": (False, ["Yes", "No"])}

    with pytest.raises(AgentError, match="'seats' must be of type integer"):
        await run.runtime.answer(form.key, {"seats": ["many"]})
    asked_again = await run.next_request()
    await run.runtime.answer(asked_again.key, {"seats": ["4"], "room": ["Large"], "lunch": ["No"]})
    await run.reply()
    outcome = json.loads(run.all(events.ToolFinished)[-1].output)
    assert outcome == {"action": "accept", "content": {"seats": 4, "room": "l", "lunch": False}}

    await run.send(BOOK[agent])
    await run.allow_next()
    await run.runtime.deny((await run.next_request()).key, "")
    await run.reply()
    assert json.loads(run.all(events.ToolFinished)[-1].output)["action"] == "decline"
