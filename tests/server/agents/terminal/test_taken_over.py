"""A task in the own interface of the real Claude Code and Codex: what goes there with it, and what comes back."""

import pytest

from cockpit_server.protocol.operations.moving import TakeBack, TakeOver
from cockpit_server.protocol.operations.review import GetDiff
from cockpit_server.protocol.operations.terminals import ReadScreen, TypeKeys
from cockpit_server.protocol.operations.turns import SetPlanning
from tests.support.repositories import make_repository
from tests.support.terminals import finish_onboarding
from tests.support.waiting import until

UP, LEFT, ESCAPE, CLEAR_LINE = "\x1b[A", "\x1b[D", "\x1b", "\x15"
FIRST_MODEL = {"claude": "sonnet", "codex": "gpt-6.2-astra"}
# Each step is some keys, and what they bring to the screen.
REWIND_TO_BRAVO = {
    "claude": [
        ("/rewind", "❯ /rewind"),
        ("\r", "❯ (current)"),
        (UP, "❯ CHARLIE"),
        (UP, "❯ BRAVO"),
        ("\r", "1. Restore conversation"),
        ("\r", "──\n❯ BRAVO"),
    ],
    "codex": [(ESCAPE, "esc again"), (ESCAPE, "Browsing"), (LEFT + "\r", "Conversation reverted")],
}
CHANGE_MODEL = {
    "claude": [("/model opus", "❯ /model opus"), ("\r", "Switch model?"), ("\r", "Set model to")],
    "codex": [("/model", "› /model"), ("\r", "Select Model"), ("1", "Reasoning"), ("\r", "Model changed")],
}


@pytest.mark.parametrize("agent", ["claude", pytest.param("codex", marks=pytest.mark.slow)])
async def test_the_task_follows_a_rewind_and_a_change_of_model_and_keeps_its_mode(desk, machine, agent):
    async def shows(text):
        lines = []

        async def is_there():
            frame = await desk.call(ReadScreen(task_id=task.id))
            lines[:] = ("".join(span.text for span in line).replace("\xa0", " ") for line in frame.lines)
            return text in "\n".join(lines)

        await until(is_there, lambda: "\n".join([text, *lines]))

    async def press(steps):
        for keys, shown in steps:
            await desk.call(TypeKeys(task_id=task.id, text=keys))
            await shows(shown)

    async def reply(text):
        since = (await desk.get(task)).latest_report_seq
        await desk.send(task, text)
        return (await desk.result(task, since)).message

    async def has_prompts(expected):
        return [text for role, text in await desk.said(task) if role == "user"] == expected

    make_repository(machine)
    finish_onboarding(machine)
    task = await desk.create("ALPHA", agent_type=agent, model=FIRST_MODEL[agent], approval_mode="supervised")
    await desk.result(task)
    await reply("BRAVO")
    await desk.call(SetPlanning(task_id=task.id, is_on=True))
    await desk.call(TakeOver(task_id=task.id))
    await shows({"claude": "plan mode on", "codex": "Plan mode (shift"}[agent])
    await reply("CHARLIE")
    assert (await desk.get(task)).context is None  # its own interface does not tell

    await press(REWIND_TO_BRAVO[agent])
    await desk.call(TypeKeys(task_id=task.id, text=CLEAR_LINE))
    await press(CHANGE_MODEL[agent])
    assert await reply("[[recall: BRAVO]]") == "RECALL: no"
    await until(lambda: has_prompts(["ALPHA", "[[recall: BRAVO]]"]))
    await desk.call(TakeBack(task_id=task.id))
    # Codex's rewind also brings back the mode that the prompt was sent in.
    back = await desk.until(task, ui_mode="visual", approval_mode="supervised", is_planning=agent == "claude")
    assert back.model == {"claude": "opus", "codex": "gpt-6.2-sol"}[agent]
    assert [await reply(f"[[recall: {word}]]") for word in ("ALPHA", "CHARLIE")] == ["RECALL: yes", "RECALL: no"]

    await desk.call(SetPlanning(task_id=task.id, is_on=False))
    await desk.call(TakeOver(task_id=task.id))
    if agent == "claude":
        (machine.workspace / "api").mkdir()
        await shows("manual mode on")
        await press([("/cd api", "❯ /cd api"), ("\r", "Moved to")])
    moves = (
        '[[call: EnterWorktree {"name": "x"}]][[shell: touch made]]' if agent == "claude" else "[[write: made :: x]]"
    )
    await desk.send(task, moves)
    await desk.until(task, waiting_reason="permission", is_planning=False)
    assert not {"made", "worktrees"} & {path.name for path in machine.workspace.rglob("*")}

    if agent == "claude":
        assert (await desk.get(task)).directory == str(machine.workspace / "api")
    else:
        await desk.send(task, "n")
        await desk.until(task, waiting_reason="turn_complete")
        await press([("/worktree", "› /worktree"), ("\r", "Continue current"), ("\r", "Working directory changed")])
        await desk.send(task, "[[write: moved :: x]]")
        await desk.until(task, waiting_reason="permission")
        await reply("yes")
        diff = await desk.call(GetDiff(task_id=task.id))
        assert [file.path for file in diff.files] == ["moved"]
        assert ".codex/worktrees" in (await desk.get(task)).directory
