import asyncio

from cockpit_server.host.agents import events
from cockpit_server.protocol.tasks import Usage
from cockpit_server.protocol.text import plain
from tests.cli.test_usage import at_a_terminal


async def test_rules_and_tracking_as_json_and_as_prose_in_which_text_stays_text(desk, working, cli):
    async def shown(*argv):
        output = await asyncio.to_thread(at_a_terminal, *argv)
        assert "\x1b]" not in output
        return " ".join(plain(output).split())

    task, puppet = await working("[/red] \x1b]0;pwned\x07Fix it", name="[b]fixer")
    puppet.emit(events.TokensUsed(Usage(input_tokens=1_200)))
    puppet.ask_to_run("make test")
    assert "! waiting [b]fixer wants to run: make test" in await shown("digest")
    assert "Would decide" in await shown("rules", "add", "allow", "--command", "make", "--dry-run")
    [waiting] = (await cli("digest", "--since", "2h"))["waiting"]
    assert (await cli("rules", "check", "--request-id", waiting["requestId"]))["effect"] == "ask"

    added = await cli("rules", "add", "allow", "--command", "make", "--folder", ".")
    [rule], [decided] = added["rules"], added["decided"]
    assert (rule["folder"], decided["taskId"]) == (str(desk.workspace), task.id)
    assert f"{rule['id']} allow `make` in ~/shop-api" in await shown("rules")
    explained = await shown("rules", "check", "--command", "make > \x1b]x", "--directory", str(desk.workspace))
    assert explained.endswith("Verdict: ask, unless the task's mode lets it run")
    assert f"allowed {rule['id']} [b]fixer Run make test" in await shown(
        "audit", "--by", "rule", "--since", "2020-01-01"
    )
    assert await cli.refusal("audit", "--since", "soon") == (1, "invalid_option")
    assert "Removed" in await shown("rules", "remove", rule["id"])

    assert "[/red] Fix it" in await shown("search", "fix", "red", "--kind", "conversation")
    assert "Total 1,200 unknown" in await shown("usage", "--days", "2")
