from contextlib import closing
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from cockpit_server.host.agents.terminal.screen import Screen
from cockpit_server.protocol.text import plain
from cockpit_server.protocol.transcript import FileChange
from cockpit_tui.rendering.blocks import MAX_PIECE_CHARACTERS, Line, Rule, code, split_markdown, text_blocks
from cockpit_tui.rendering.diffs import diff_blocks
from cockpit_tui.rendering.markdown import markdown_blocks
from cockpit_tui.rendering.painter import painter_for
from cockpit_tui.rendering.theme import DEFAULT_THEME
from cockpit_tui.rendering.words import MINUTE, SECOND, duration

FRAGMENTS = ["\n", "\n\n", "```", "# ", "- ", "> ", "| a | b |\n|-|-|\n", "\t", "\x1b[1m", "&#13;", "語", "[x](y)", "+"]


def drawn(blocks, width=40):
    return [line.text.rstrip() for block in blocks for line in block.paint(painter_for(DEFAULT_THEME), width)]


@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=5), max_size=12).map("".join), st.integers(1, 30))
def test_any_text_is_drawn_at_any_width_without_control_codes(text, width):
    change = FileChange(path="a.py", kind="update", diff=text)
    for line in drawn(
        [*markdown_blocks(text), *text_blocks(text), *code(text, "bash"), *diff_blocks(change, plain)], width
    ):
        assert line == plain(line)
        assert not set(line) & set("\n\t")


AWKWARD = [
    *(
        "語",
        "한",
        "e\u0301",
        "\u0301",
        "\u200d",
        "\ufe0f",
        "\u200b",
        "\u00ad",
        "\u2028",
        "\u202e",
        "a",
        " ",
        "\t",
        "\n",
    ),
    *("👩\u200d👩\u200d👧", "❤\ufe0f", "👍🏽", "🇯🇵", "1\ufe0f\u20e3", "ｱ", "Ａ", "น้ำ", "**", "&zwj;"),
]


@given(st.lists(st.sampled_from(AWKWARD), max_size=14).map("".join), st.integers(12, 30))
def test_wide_and_combining_characters_never_move_what_follows_in_a_row(text, width):
    """The judge is a terminal emulator, which has its own tables of widths."""
    painter, change = painter_for(DEFAULT_THEME), FileChange(path="a.txt", kind="update", diff=f"+{text}")
    blocks = [
        Line((text,), ("done",)),
        Rule(text),
        *markdown_blocks(text),
        *text_blocks(text),
        *diff_blocks(change, plain),
    ]
    with closing(Screen(lambda: None, 80, 2)) as terminal:
        for line in (line for block in blocks for line in block.paint(painter, width)):
            terminal.feed(f"\r{line.adjust_cell_length(width).text}".encode())
            assert terminal.cursor == (width, 0), line.text
    assert drawn(blocks[:1], width)[0].endswith(" done")
    assert cell_len(drawn(blocks[:1], width)[0]) == width


def test_markdown_that_is_cut_into_pieces_reads_as_it_would_whole():
    paragraphs = [f"Paragraph {number}." for number in range(500)]
    blocks = markdown_blocks("\n\n".join(paragraphs))
    assert len(blocks) > 1
    assert "\n".join(drawn(blocks)) == "\n\n".join(paragraphs)


def test_a_long_code_block_stays_code_across_its_pieces():
    lines = [f"# comment {number}" for number in range(1000)]
    source = "```python\n" + "\n".join(lines) + "\n```"
    assert max(map(len, split_markdown(source))) <= MAX_PIECE_CHARACTERS + len("```python\n")
    assert [line.strip() for line in drawn(markdown_blocks(source))] == lines


def test_growing_text_keeps_its_earlier_pieces():
    text = "".join(f"Sentence {number}.\n\n" for number in range(1000))
    earlier = list(split_markdown(text[:9000]))[:-1]
    assert list(split_markdown(text))[: len(earlier)] == earlier


def test_a_wrapped_command_cannot_be_taken_for_two():
    assert drawn(code("echo one two rm x\nls", "bash", "$ "), 15) == ["$ echo one two", "↳ rm x", "  ls"]


def test_a_diff_numbers_old_and_new_lines():
    change = FileChange(path="a.txt", kind="update", diff="@@ -8,2 +9,2 @@\n-old\n+new\n same\n")
    assert drawn(diff_blocks(change, plain)) == ["  8 - old", "  9 + new", " 10   same"]


@pytest.mark.parametrize(
    ("seconds", "finest", "label", "true_for"),
    [(12, SECOND, "12s", 1), (12, MINUTE, "<1m", 48), (250, SECOND, "4m", 50), (7200, SECOND, "2h", 3600)],
)
def test_an_elapsed_time_says_how_long_it_stays_true(seconds, finest, label, true_for):
    assert duration(timedelta(seconds=seconds), finest) == (label, timedelta(seconds=true_for))
