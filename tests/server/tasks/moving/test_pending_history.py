from datetime import UTC, datetime

from hypothesis import given, settings
from hypothesis import strategies as st

from cockpit_server.host.agents import history
from cockpit_server.protocol.transcript import ToolCall
from cockpit_server.tasks.pending_history import describe, fit

AT = datetime(2026, 1, 1, tzinfo=UTC)


def conversation(*output_sizes):
    entries = []
    for number, size in enumerate(output_sizes):
        tool = ToolCall(name="Run", subject="make", output="é" * size)
        entries += [
            history.entry("user", AT, f"request {number}"),
            history.entry("tool", AT, tool=tool),
            history.entry("assistant", AT, f"answer {number}"),
        ]
    for position, entry in enumerate(entries):
        entry.position = position
    return entries


def test_outputs_are_shortened_before_any_message_is_left_out():
    carried = fit(conversation(10, 50_000, 10), "Codex", "", budget=10_000)
    assert describe(carried.counts) == " · 6 messages, 3 tool calls · shortened 1 output"
    assert "[49,000 characters left out]" in history.as_text(carried.entries)


def test_an_image_that_is_gone_costs_only_itself():
    carried = fit([history.entry("user", AT, "Look", media=["/nowhere/shot.png"])], "Codex", "")
    assert describe(carried.counts) == " · 1 message · left out 1 image"
    assert carried.entries[1].text == "Look\n[An attached image is gone.]"


@settings(max_examples=50)
@given(st.lists(st.integers(0, 5_000), min_size=1, max_size=30), st.integers(2_000, 40_000))
def test_a_reduced_history_fits_keeps_both_ends_and_counts_the_rest(sizes, budget):
    carried = fit(conversation(*sizes), "Codex", "", budget)
    texts, counts = [entry.text for entry in carried.entries], carried.counts
    assert carried.size <= budget
    assert (texts[1], texts[-1]) == ("request 0", f"answer {len(sizes) - 1}")
    assert f"request {len(sizes) - 1}" in texts
    assert counts.messages + counts.omitted_messages == 2 * len(sizes)
    assert counts.tool_calls + counts.omitted_tool_calls == len(sizes)
    assert any(text.startswith("Left out") for text in texts) == bool(
        counts.omitted_tool_calls + counts.omitted_messages
    )
    assert carried == fit(conversation(*sizes), "Codex", "", budget)
