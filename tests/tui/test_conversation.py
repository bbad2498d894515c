import pytest

from cockpit_server.host.agents import events
from cockpit_server.protocol.operations.reading import ListAnswers
from cockpit_server.protocol.tasks import ErrorReason
from cockpit_server.protocol.transcript import ToolCall, ToolStatus
from cockpit_tui.rendering.markdown import MarkdownBlock
from cockpit_tui.state.history import KEPT_ENTRIES
from tests.support.waiting import until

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
    await person.press("shift+tab", "enter")
    await person.sees("│ 12 passed")
    await person.click("Run make test")
    await person.no_longer_sees("12 passed")
    await person.press("e")
    await person.sees("12 passed")


async def test_an_answer_is_pinned_from_the_conversation(start_task, person, cockpit):
    task, puppet = await start_task()
    puppet.finish("Worth keeping")
    await person.open(task)
    await person.sees("Worth keeping")
    await person.press("shift+tab", "p")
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

    await person.press("shift+tab", "home")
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
    places = ("2", "Message", "prompt", "reply", "tool", "error", "✗")
    await person.sees(*(f"{place} {HOSTILE}" for place in places), "<tag>")
    assert not set(person.screen()) & set("\x1b\x07\r\u202e")
    await person.run("pin or unpin the task")
    await person.sees(f"Pinned {HOSTILE}", pane=person.main.footer)
    await person.type("\x10red")
    await person.sees(f"Commands · {HOSTILE}", f"▸ {HOSTILE}")
