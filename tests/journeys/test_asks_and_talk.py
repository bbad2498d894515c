"""Real agents ask a person and talk with one, through the real app in tmux."""

import json

from tests.support.waiting import until


async def start(cli, agent, name, instruction):
    options = ["--agent-type", agent, "--name", name, "--directory", ".", "--approval-mode", "accept-edits"]
    return (await cli("task", "run", *options, "--instruction", instruction))["taskId"]


async def test_codex_asks_the_server_is_killed_and_the_answer_by_keyboard_arrives_once(tmux, served, cli):
    await served.start()
    ask = "cockpit ask --summary 'Deploy where?' --choice staging --choice production"
    task_id = await start(cli, "codex", "release", f"[[shell: {ask}]]")
    await served.replaced(await served.kill())

    pane = tmux.open("cockpit")
    await tmux.shows(pane, "Deploy where?")
    [open_ask] = (await cli("ask", "list"))["asks"]
    tmux.press(pane, "C-g")
    await tmux.shows(pane, "○ staging")
    tmux.press(pane, "Down")
    await tmux.decide(pane, "Enter", "▸ ○ production")
    echoed = (await served.result(task_id, since=1))["message"]
    assert json.loads(echoed.removeprefix("ECHO: ")) == {
        "event": "cockpit.ask.resolved",
        "version": 1,
        "ask_id": open_ask["id"],
        "outcome": "answered",
        "answered_by": "user",
        "answers": [{"type": "choice", "value": "production"}],
    }
    messages = (await cli("task", "queue", task_id, "--all"))["messages"]
    assert [(message["origin"]["kind"], message["receipt"]) for message in messages] == [
        ("user", "received"),
        ("ask", "received"),
    ]


async def test_claude_code_codex_and_a_person_exchange_messages_in_one_room(tmux, served, cli, machine):
    (machine.home / ".claude").mkdir()
    (machine.home / ".claude/settings.json").write_text('{"permissions": {"allow": ["Bash(cockpit talk *)"]}}')
    await served.start()
    room = (await cli("talk", "create", "--topic", "API review"))["id"]
    for agent, name in [("claude", "Author"), ("codex", "Reviewer")]:
        called = await cli("talk", "call", room, await start(cli, agent, name, "Stand by"))
        assert called["delivery"] == "received"
    # The scripted model does what a message tells it to, so the Author's message holds the Reviewer's script.
    reply = f"[[reset]] [[shell: cockpit talk say {room} --text 'Looks compatible to me']]"
    (machine.workspace / "proposal.md").write_text(f"@Reviewer is this compatible? {reply}")

    pane = tmux.open("cockpit")
    await tmux.shows(pane, "API review")
    await cli("side-panel", "talk", room)
    await tmux.shows(pane, "Say in API review")
    tmux.type(pane, f"@Author please propose [[shell: cockpit talk say {room} --text-file proposal.md]]")
    tmux.press(pane, "Enter")

    async def all_have_spoken():
        messages = (await cli("talk", "log", room))["messages"]
        return len(messages) == 3 and messages[0]["receipts"][1]["status"] == "received" and messages

    owners, authors, reviewers = await until(all_have_spoken, lambda: tmux.screen(pane))
    assert [message["author"] for message in (owners, authors, reviewers)] == ["Owner", "Author", "Reviewer"]
    assert [receipt["status"] for receipt in owners["receipts"]] == ["received", "received"]
    assert reviewers["text"] == "Looks compatible to me"
    await until(lambda: tmux.screen(pane).count("Looks compatible") == 2, lambda: tmux.screen(pane))
