"""What the conformance suite does not ask of the built-in agent. A start is costly, so each test does much on one."""

import asyncio
import io
import json
import os
import socket
import sys
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
from PIL import Image

from cockpit_server.host.agents import events
from cockpit_server.host.agents.builtin.providers import CONTEXT_TOKENS
from cockpit_server.host.agents.runtime import AgentError, Prompt, Selection
from cockpit_server.protocol.agents import ApprovalMode, Equipment
from cockpit_server.protocol.operations.settings import SetSetting
from cockpit_server.protocol.operations.turns import ApproveRequest
from tests.server.agents.conformance.scenes import WAIT
from tests.support.waiting import until

KEY = "dummy-key-0123456789"


@pytest.fixture
def agent():
    return "cockpit"


def directive(tool, **arguments):
    return f"[[call: {tool} {json.dumps(arguments)}]]"


async def use(run, tool, **arguments):
    await run.ask(directive(tool, **arguments))
    return run.all(events.ToolFinished)[-1]


async def refused(run, tool, **arguments):
    await run.send(directive(tool, **arguments))
    request = await run.next_request()
    await run.runtime.deny(request.key, "")
    await run.reply()
    return request.content


def replacing(old, new):
    return [{"oldText": old, "newText": new}]


async def looks_around(run, folder):
    (folder / "src").mkdir()
    (folder / "src/app.py").write_text("".join(f"line {number}\n" for number in range(1, 3001)))
    (folder / ".git").mkdir()
    (folder / ".git/notes.py").write_text("line 7\n")
    os.mkfifo(folder / "pipe")
    assert (await use(run, "read", path="src/app.py", offset=2, limit=2)).output == (
        "line 2\nline 3\n[Lines 2 to 3 of 3000.]"
    )
    assert (await use(run, "grep", pattern="^LINE 7$", ignoreCase=True)).output == "src/app.py:7:line 7\n"
    assert (await use(run, "grep", pattern="--absent")).output == "Nothing matches."
    assert (await use(run, "find", pattern="**/app.py")).output == "src/app.py"
    assert "src/" in (await use(run, "ls")).output.split()
    for tool, arguments, cause in [
        ("read", {"path": "pipe"}, "is not a file"),
        ("read", {"path": "a\0b"}, "null byte"),
        ("read", {}, "path: Field required"),
        ("edit", {"path": "src/app.py", "edits": replacing("line 300", "")}, "occurs 2 times"),
        ("fly", {}, "There is no tool 'fly'"),
    ]:
        failed = await use(run, tool, **arguments)
        assert (failed.status, cause in failed.output) == ("failed", True), failed


async def edits_only_what_it_may(run, folder, outside):
    script = folder / "run.bat"
    script.write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\nthree\r\n")
    script.chmod(0o755)
    await use(run, "edit", path="run.bat", edits=replacing("one\ntwo", "1\n2") + replacing("three", "3\n4"))
    assert (script.read_bytes(), script.stat().st_mode & 0o777) == (b"\xef\xbb\xbf1\r\n2\r\n3\r\n4\r\n", 0o755)
    assert not run.all(events.RequestRaised)

    outside.write_text("mine")
    (folder / "link").symlink_to(outside)
    assert (await refused(run, "write", path="link", content="x")).detail == str(outside)
    assert (await refused(run, "read", path="link")).paths == [str(outside)]
    assert (await refused(run, "write", path="src/../.GIT/hooks/a", content="x")).detail.endswith(".GIT/hooks/a")

    await run.send(directive("write", path="link", content="x"))
    request = await run.next_request()
    outside.write_text("changed while it waited")
    await run.runtime.allow(request.key)
    assert "has changed meanwhile" in await run.reply()
    assert outside.read_text() == "changed while it waited"


async def keeps_commands_in_bounds(run):
    await run.set_mode(ApprovalMode.FULL_ACCESS)
    flood = (await use(run, "bash", command="echo first; yes | head -c 5000000; echo last")).output
    assert (flood[:5], flood[-5:], len(flood) < 51_000, "bytes left out" in flood) == ("first", "last\n", True, True)
    assert "ended after 0.2 seconds" in (await use(run, "bash", command="sleep 600", timeout=0.2)).output
    await until(lambda: not run.processes("sleep"))
    assert (await use(run, "bash", command="sleep 600 & echo serving")).output == "serving\n"
    assert (await use(run, "bash", command="echo $OPENAI_API_KEY")).output == "[key withheld]\n"


async def plans_and_shows_its_progress(run, folder):
    await run.set_planning(True)
    assert await run.ask("[[recall: Plan mode is on]]") == "RECALL: yes"
    assert (await refused(run, "write", path="planned", content="x")).detail.endswith("planned")
    waiting = "echo $OPENAI_API_KEY; " + WAIT.format("seen")
    await run.send(f"[[todo: x Look | > Plan]][[plan: # One]][[plan: # Two]][[shell: {waiting}]]")
    await run.runtime.deny((await run.next_request()).key, "Add tests")
    plan = await run.next_request()
    assert (plan.content.request_type, plan.content.detail) == ("plan_approval", "# Two")
    assert [todo.status for todo in run.latest(events.TodosChanged).todos] == ["completed", "in_progress"]
    run.forget()
    await run.accept_plan(plan, ApprovalMode.FULL_ACCESS)
    assert (await run.nth(events.ToolProgressed)).output == "[key withheld]\n"
    (folder / "seen").touch()
    assert "Add tests" in await run.reply()
    assert await run.ask("[[recall: Plan mode is on]]") == "RECALL: no"
    assert "no tool 'plan'" in await run.ask("[[plan: # Three]]")
    use = run.latest(events.ContextMeasured).use
    assert (use.tokens, use.limit >= CONTEXT_TOKENS) == (1050, True)


async def scales_images_and_forgets_a_refused_one(run, path):
    from cockpit_server.host.agents.builtin.program.history import History

    Image.new("RGB", (1200, 9000)).save(path)
    await run.ask("Look", images=(path,))
    assert (await run.ended(await run.send("[[error: 400]] WALRUS", images=(path,)))).outcome == "failed"
    kept = History.resume(run.launch.storage, run.session_id).messages
    contents = [getattr(part, "content", None) for each in kept for part in each.parts]
    (_, image), (_, instead) = (content for content in contents if isinstance(content, list))
    assert "refused" in instead
    assert Image.open(io.BytesIO(image.data)).size == (267, 2000)
    assert "image" in run.latest(events.Noted).text
    assert await run.ask("[[reset]][[recall: WALRUS]]") == "RECALL: yes"


async def test_its_tools(start, machine):
    folder = machine.workspace
    (folder / "agents.md").write_bytes(b"\xef\xbb\xbfPrefer\r\nMARMALADE")
    (folder / "json.py").write_text("raise SystemExit('shadowed')")
    environment = {"OPENAI_API_KEY": KEY, "PYTHONPATH": str(folder)}
    run = await start(mode=ApprovalMode.ACCEPT_EDITS, environment=environment)
    assert await run.ask("[[recall: Prefer\nMARMALADE]]") == "RECALL: yes"

    await looks_around(run, folder)
    await edits_only_what_it_may(run, folder, machine.home / "outside")
    await keeps_commands_in_bounds(run)
    await plans_and_shows_its_progress(run, folder)
    await scales_images_and_forgets_a_refused_one(run, folder / "page.png")
    (stored,) = run.launch.storage.iterdir()
    assert KEY not in stored.read_text() + str(run.events)


@pytest.fixture
def dead_proxy():
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unanswered.getsockname()[1]}"


async def test_one_conversation_through_each_provider(start, dead_proxy):
    run = await start(environment={"OPENROUTER_API_KEY": "key-route", "HTTP_PROXY": dead_proxy})
    assert "tier=priority" in await run.ask("[[info]]", selection=Selection(service_tier="fast"))
    assert run.all(events.TokensUsed)[-1].usage.cost_usd > 0

    for model, key in [
        ("anthropic/claude-sonnet-5-5", "dummy"),
        ("openrouter/openai/gpt-6.2-sol", "route"),
        ("ollama/scripted", "none"),
        ("lmstudio/scripted", "none"),
    ]:
        assert model in [choice.id for choice in run.latest(events.ModelsListed).models]
        info = await run.ask("[[call: ls]][[info]]", selection=Selection(model=model))
        assert f"model={model.partition('/')[2]} " in info
        assert info.endswith(key)

    await run.send("Hello", selection=Selection(model="gpt-6"))
    assert "as provider/name" in (await run.ended()).failure.message


async def test_a_task_on_the_default_model_uses_cockpits_tools(desk):
    await desk.call(SetSetting(key="agents.mcp", value=True))
    await desk.call(SetSetting(key="agents.model.cockpit", value="ollama/scripted"))
    task = await desk.create(directive("cockpit_talk", action="create", topic="Plans"), agent_type="cockpit")
    assert '"topic":"Plans"' in (await desk.wait(task)).report.message

    await desk.send(task, directive("task", agent_type="explore", description="Look", prompt="Where is login?"))
    waiting = await desk.until(task, waiting_reason="permission")
    assert (waiting.model, waiting.turn_requests[0].action) == ("ollama/scripted", "start a task")
    await desk.call(ApproveRequest(task_id=task.id))
    assert "Task ID" in (await desk.result(task, since=1)).message


async def test_a_crash_in_a_command_loses_no_prompt_and_repeats_nothing(start, machine):
    options = {"mode": ApprovalMode.FULL_ACCESS, "storage": machine.root / "storage"}
    first = await start(**options)
    turn = await first.send("[[shell: echo once >> ran; sleep 600]]")
    await until(lambda: first.processes("sleep"))
    assert await first.runtime.steer(turn, Prompt("PELICAN"))
    first.runtime.process._process.kill()
    await first.stop()
    (stored,) = options["storage"].iterdir()
    with stored.open("a") as file:
        file.write('{"message": {"parts": [{"content": "half a li')

    second = await start(**options, session_id=first.session_id)
    assert await second.ask("[[recall: PELICAN]]") == "RECALL: yes"
    assert await second.ask("[[recall: interrupted before a result]]") == "RECALL: yes"
    assert (machine.workspace / "ran").read_text() == "once\n"
    assert all(map(json.loads, stored.read_text().splitlines()))


async def test_a_nearly_full_conversation_is_compacted_even_if_it_no_longer_fits(machine):
    # Imported here, since every test process collects this module.
    from pydantic_ai.exceptions import ModelContextWindowExceededError
    from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart
    from pydantic_ai.models.function import FunctionModel
    from pydantic_ai.usage import RequestUsage

    from cockpit_server.host.agents.builtin.program import conversation, history, models, tools
    from cockpit_server.host.agents.builtin.providers import OLLAMA

    async def model(messages, _):
        said = [part.content for message in messages for part in message.parts]
        if len(said) > 5:
            raise ModelContextWindowExceededError("small", "Too long")
        yield "|".join(said[:-1]) if "summary of the conversation" in said[-1] else f"Heard {said[-1]}"

    kept, heard = history.History(machine.root), []
    for number in range(3):
        kept.add(ModelRequest.user_text_prompt(f"ask {number}"))
        kept.add(ModelResponse([TextPart(f"reply {number}")], usage=RequestUsage(input_tokens=90_000)))
    kept.add(ModelRequest.user_text_prompt("the newest"))
    no_tools = tools.ToolRunner(None, tools.Workspace(machine.workspace), Equipment(tools=[]))
    endpoint = models.Endpoint(OLLAMA, FunctionModel(stream_function=model, profile={"context_window": 100_000}), {})
    await conversation.Conversation(kept, no_tools, "", heard.append).answer("turn", endpoint)

    summary, *rest = (each.parts[0].content for each in history.History.resume(machine.root, kept.session_id).messages)
    assert (summary.splitlines()[-1], rest) == ("ask 0|ask 2|reply 2", ["the newest", "Heard the newest"])
    assert events.Compacted() in heard
    assert events.Noted("To fit the model, the summary leaves out 3 early messages.") in heard


async def test_a_reply_that_is_cut_off_is_neither_an_answer_nor_carried_out(machine):
    from pydantic_ai.messages import ModelRequest, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    from cockpit_server.host.agents.builtin.program import coding_tools, conversation, history, models, tools
    from cockpit_server.host.agents.builtin.providers import OLLAMA

    class HangingUp(FunctionModel):
        @asynccontextmanager
        async def request_stream(self, *args, **options):
            async with super().request_stream(*args, **options) as stream:
                stream.state = "incomplete"  # as pydantic-ai leaves it until the provider's last event
                yield stream

    async def model(*_):
        yield "Half a"

    kept, heard = history.History(machine.root), []
    kept.add(ModelRequest.user_text_prompt("Hello"))
    link = SimpleNamespace(emit=heard.append, redact=str)
    tool_runner = tools.ToolRunner(link, tools.Workspace(machine.workspace), Equipment())
    tool_runner.add(coding_tools.coding_tools())
    endpoint = models.Endpoint(OLLAMA, HangingUp(stream_function=model), {})
    with pytest.raises(AgentError, match="broke off"):
        await conversation.Conversation(kept, tool_runner, "", heard.append).answer("turn", endpoint)
    assert kept.messages[-1].text == "Half a"
    assert "not a whole JSON object" in (await tool_runner.run("turn", ToolCallPart("ls", '{"path": "sr'))).content


async def test_without_any_model_it_is_signed_out_and_says_what_to_do(start, model_url):
    nothing = dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY"])
    not_running = dict.fromkeys(["OLLAMA_BASE_URL", "LMSTUDIO_BASE_URL"], f"{model_url}/nothing?")
    with pytest.raises(AgentError, match=r"agents\.credential\.openai --stdin") as raised:
        await start(environment=nothing | not_running)
    assert raised.value.failure.reason == "signed_out"


async def test_the_servers_side_loads_no_model_library():
    code = (
        "import sys, cockpit_server.server, cockpit_server.host.agents.builtin.runtime;"
        "sys.exit(bool({'pydantic_ai', 'keyring'} & sys.modules.keys()))"
    )
    assert await (await asyncio.create_subprocess_exec(sys.executable, "-c", code)).wait() == 0
