"""A flood is stored whole. That memory levels off and all stays quick is for `make bench`."""

from tests.support import feed_agent

EVENTS = 1_500


async def test_an_agent_that_outruns_the_disk_loses_nothing_and_its_task_opens_after_a_kill(served, cli):
    await served.start()
    await cli("settings", "set", "agents.command.feed", feed_agent.COMMAND)
    ran = await cli("task", "run", "--agent-type", "feed", "--instruction", f"flood {EVENTS}")
    assert ran["report"]["message"].endswith("FEED-DONE")
    assert ran["task"]["progress"]["turnToolCallCount"] == EVENTS // 2

    await served.kill_with_hosts()
    await served.start()
    task = await cli("task", "get", ran["taskId"])
    said = [item["text"] for item in task["conversation"] if item["role"] in ("tool", "assistant")]
    assert len(said) == EVENTS
    for number, (output, message) in enumerate(zip(said[::2], said[1::2], strict=True)):
        assert output.count(f"line {number:06} of a file") == 91
        assert message.startswith(f"Message {number}:")
