import re
from textwrap import indent
from unittest import mock

import pyperclip
import pytest

from cockpit_server.host.agents import events
from cockpit_server.protocol.operations.messages import SendMessage
from cockpit_server.protocol.operations.reading import GetTask, ListAnswers
from cockpit_server.protocol.operations.review import RewindTask
from cockpit_server.protocol.operations.rules import ReadAudit
from cockpit_server.protocol.operations.turns import ApproveRequest, DenyRequest
from cockpit_server.protocol.tasks import ContextUse, ErrorReason, Todo
from cockpit_server.protocol.transcript import FileChange, ToolCall, ToolStatus
from cockpit_tui.panes import conversation as conversation_pane
from cockpit_tui.rendering.entries import has_code
from cockpit_tui.rendering.markdown import MarkdownBlock
from cockpit_tui.state.history import KEPT_ENTRIES
from tests.support.waiting import until
from tests.tui.driver import MEDIUM, WIDE

HOSTILE = '[/red] [b ["x", 1]'


@pytest.fixture
def laid_out(monkeypatch):
    """The Markdown that is laid out from here on."""
    sources, paint = [], MarkdownBlock.paint
    monkeypatch.setattr(MarkdownBlock, "paint", lambda self, *where: sources.append(self.source) or paint(self, *where))
    return sources


def run_tool(puppet, command, output):
    puppet.emit(events.ToolStarted(puppet.turn, command, ToolCall(name="Run", subject=command)))
    puppet.emit(events.ToolFinished(puppet.turn, command, ToolStatus.DONE, output))


async def test_output_is_followed_only_at_the_bottom(start_task, person):
    task, puppet = await start_task()
    await person.open(task)
    for number in range(60):
        puppet.say(f"Paragraph {number}.")
    await person.sees("Paragraph 59.")
    await person.press("pageup")
    await person.sees("↓ more")
    conversation = person.main.centre.conversation
    before = person.screen(conversation)
    puppet.emit(events.TextStreamed(puppet.turn, "late", "A late "))
    puppet.emit(events.TextStreamed(puppet.turn, "late", "word."))
    await until(lambda: any(entry.text == "A late word." for entry in conversation.window.entries.values()))
    conversation.redraw()
    assert person.screen(conversation) == before
    await person.press("pagedown", "pagedown")
    puppet.emit(events.TextStreamed(puppet.turn, "late", " And more."))
    await person.sees("A late word. And more.")


async def test_a_tool_call_unfolds_by_key_and_by_click(start_task, person):
    task, puppet = await start_task()
    run_tool(puppet, "make test", "\x1b[32m12 passed\x1b[0m")
    await person.open(task)
    await person.sees("✓ Run make test", "1 line")
    assert "12 passed" not in person.screen()
    await person.press("ctrl+o", "enter")
    await person.sees("│ 12 passed")
    await person.click("Run make test")
    await person.no_longer_sees("12 passed")
    for name, lines in (("small", 2), ("large", 30)):
        change = FileChange(path=name, kind="add", diff=f"@@ -0,0 +1,{lines} @@\n" + f"+in the {name} edit\n" * lines)
        puppet.emit(events.ToolStarted(puppet.turn, name, ToolCall(name="Edit", subject=name, changes=[change])))
        puppet.emit(events.ToolFinished(puppet.turn, name, ToolStatus.DONE, ""))
    puppet.emit(events.ToolStarted(puppet.turn, "lint", ToolCall(name="Run", subject="make lint")))
    puppet.emit(events.ToolFinished(puppet.turn, "lint", ToolStatus.FAILED, "began\n" + "...\n" * 9 + "no such rule\n"))
    await person.sees("+ in the small edit", "Edit large", "│ no such rule")
    assert not re.search("began|the large edit", person.screen())
    await person.press("e", "g")
    await person.sees("12 passed", "the large edit")


async def test_work_in_progress_is_in_view_and_one_key_copies_its_code(start_task, person, looks_like, monkeypatch):
    copied, script = [], "if x:\n\tprint('語')  \n\n# end"
    monkeypatch.setattr(pyperclip, "copy", copied.append)
    task, puppet = await start_task("Fix the flaky login test")
    await person.open(task)
    puppet.say("1. Add this:\n" + indent(f"```python\n{script}\n```", "   ") + "\n2. Run:\n```\nmake test\n```")
    steps = {"Find the shared state": "completed", "Give each test a clock": "in_progress", "Run the suite": "pending"}
    puppet.emit(events.TodosChanged([Todo(text=text, status=status) for text, status in steps.items()]))
    puppet.emit(events.ContextMeasured(ContextUse(tokens=82_000, limit=200_000)))
    puppet.emit(events.ToolStarted(puppet.turn, "run", ToolCall(name="Run", subject="pytest -x")))
    puppet.emit(events.ToolProgressed(puppet.turn, "run", "".join(f"test_{n}.py \x1b[32m...\n" for n in range(9))))
    await person.sees("│ test_8.py ...", "▸ Give each test a clock", "1 of 3 done", "41%", "claude · Run pytest -x")
    assert "test_3.py" not in person.screen()
    await looks_like(person, "working", WIDE, MEDIUM, (60, 40))
    await person.press("ctrl+y")
    await until(lambda: copied == ["make test"])
    await person.press("ctrl+y")
    await until(lambda: copied == ["make test", script])

    with mock.patch.object(conversation_pane, "has_code", side_effect=has_code) as look_for_code:
        for number in range(100):
            puppet.say(f"Remark {number}.")
        await person.sees("Remark 99.")
    assert look_for_code.call_count < 1_000
    await person.press("ctrl+y")
    await until(lambda: copied[2:] == ["make test"])
    puppet.finish()
    await person.press("pageup")
    await person.type("Go on\r")
    await person.no_longer_sees("copy code")
    await person.press("ctrl+o", "g")
    await person.waits_until(lambda: re.search(r"■ Run pytest -x +stopped", person.screen()), "the call that was left")


async def test_rewound_turns_are_hidden_until_a_search_finds_one(start_task, person, cockpit):
    task, puppet = await start_task()
    puppet.finish("Kept answer")
    await cockpit.call(SendMessage(task_id=task.id, text="Second prompt"))
    await until(lambda: len(puppet.prompts) == 2)
    for number in range(KEPT_ENTRIES + 100):
        puppet.say(f"Detour {number}.")
    puppet.finish("A wrong turn")
    await person.open(task)
    await person.sees("A wrong turn", "○ done")
    await cockpit.call(RewindTask(task_id=task.id, before=2, only="conversation"))
    await person.sees("Kept answer")
    conversation = person.main.centre.conversation
    await person.no_longer_sees("…", pane=conversation)
    assert "Detour" not in person.screen()
    await person.press("ctrl+o", "up")
    assert conversation.selected.text == "Kept answer"
    await person.type("\x06wrong turn")
    await person.sees("▸ fix-login")
    await person.press("enter")
    await person.sees("↶ rewound", "A wrong turn", pane=conversation)


async def test_an_answer_is_pinned_from_the_conversation(start_task, person, cockpit):
    task, puppet = await start_task()
    puppet.finish("Worth keeping")
    await person.open(task)
    await person.sees("Worth keeping")
    await person.press("ctrl+o", "p")
    await person.sees("★ pinned")
    assert [answer.text for answer in (await cockpit.call(ListAnswers(task_id=task.id))).answers] == ["Worth keeping"]


async def test_a_long_conversation_is_read_and_laid_out_only_near_the_screen(start_task, person, laid_out):
    task, puppet = await start_task()
    for number in range(2000):
        puppet.say(f"Message {number}.")
    puppet.finish()
    await person.sees("unread")
    await person.open(task)
    await person.sees("Message 1999.")
    transcript = person.main.centre.conversation.window
    assert len(laid_out) < 30
    assert len(transcript.entries) <= 100

    await person.press("ctrl+o", "home")
    await person.sees("❯ Fix the flaky", "Message 0.")
    for number in range(0, 500, 64):
        await until(lambda number=number: number in transcript.entries)
        await person.press(*["pagedown"] * 4)
        await person.no_longer_sees("…", pane=person.main.centre.conversation)
    assert len(transcript.entries) <= KEPT_ENTRIES


@pytest.mark.parametrize("unit", ["Some words.\n\n", "word ", "x"], ids=["paragraphs", "one line", "one word"])
async def test_only_the_visible_end_of_a_huge_entry_is_laid_out(start_task, person, laid_out, unit):
    task, puppet = await start_task()
    puppet.say(unit * (1_000_000 // len(unit)) + "\n\nThe end.")
    await person.open(task)
    await person.sees("The end.")
    assert sum(map(len, laid_out)) < 10_000


async def test_text_from_agents_is_never_markup_or_control_codes(start_task, person):
    task, puppet = await start_task(HOSTILE, f"prompt {HOSTILE}")
    puppet.say(f"reply {HOSTILE} <tag> \x1b]0;title\x07\x1b[2J&#x202e;&#13;end")
    run_tool(puppet, f"tool {HOSTILE}", "")
    puppet.finish(failure=events.Failure(ErrorReason.PROVIDER_ERROR, f"error {HOSTILE}"))
    await person.open(task)
    places = ("─", "Message", "prompt", "reply", "tool", "error", "✗")
    await person.sees(*(f"{place} {HOSTILE}" for place in places), "<tag>")
    assert not set(person.screen()) & set("\x1b\x07\r\u202e")
    await person.run("pin or unpin the task")
    await person.sees(f"Pinned {HOSTILE}", pane=person.main.footer)
    await person.type("\x10red")
    await person.sees(f"Commands · {HOSTILE}", f"▸ {HOSTILE}")


async def test_what_another_row_or_pane_says_already_gets_no_row(start_task, person, cockpit):
    task, puppet = await start_task()
    await person.open(task)
    for item, status in (("kept", ToolStatus.DONE), ("lost", ToolStatus.FAILED)):
        puppet.emit(events.ToolStarted(puppet.turn, item, ToolCall(name="To-do", subject=item, is_bookkeeping=True)))
        puppet.emit(events.ToolFinished(puppet.turn, item, status))
    for command, decision in (
        ("make one", ApproveRequest(task_id=task.id)),
        ("make two", DenyRequest(task_id=task.id)),
        ("make three", DenyRequest(task_id=task.id, reason="Too slow")),
        ("make four", ApproveRequest(task_id=task.id, scope="always")),
    ):
        puppet.ask_to_run(command)
        await person.sees(f"$ {command}")
        await cockpit.call(decision)
    await person.sees("Always allowed")
    rows = person.screen(person.main.centre.conversation).strip().split("\n")[2:]
    assert [row.strip().split("  ")[0] for row in rows] == [
        "✗ To-do lost",
        "● Run make one",
        "⊘ Run make two",
        "⊘ Run make three",
        "· Denied: make three (Too slow)",
        "● Run make four",
        "· Always allowed: make four",
    ]
    assert len((await cockpit.call(ReadAudit())).decisions) == 4
    assert "Allowed: make one" in [item.text for item in (await cockpit.call(GetTask(task_id=task.id))).conversation]
