from contextlib import closing
from datetime import timedelta
from textwrap import wrap

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.segment import Segment
from textual.app import App
from textual.containers import Vertical
from textual.strip import Strip

from cockpit_server.host.agents.terminal.screen import Screen
from cockpit_server.protocol.text import plain
from cockpit_server.protocol.transcript import FileChange
from cockpit_tui.rendering.blocks import MAX_PIECE_CHARACTERS, Line, Rule, code, split_markdown, text_blocks
from cockpit_tui.rendering.diffs import diff_blocks
from cockpit_tui.rendering.labels import MINUTE, SECOND, duration
from cockpit_tui.rendering.markdown import markdown_blocks
from cockpit_tui.rendering.pages import page_blocks
from cockpit_tui.rendering.painter import painter_for
from cockpit_tui.rendering.theme import DEFAULT_THEME
from cockpit_tui.widgets.lines import FittedView
from tests.support.waiting import until
from tests.tui.driver import WIDE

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
    assert max(len(piece) for piece, _ in split_markdown(source)) <= MAX_PIECE_CHARACTERS + len("```python\n")
    assert [line.strip() for line in drawn(markdown_blocks(source))] == lines


def test_a_long_table_stays_a_table_across_its_pieces():
    rows = [f"| row {number} | done |" for number in range(500)]
    lines = drawn(markdown_blocks("\n".join(["| Step | State |", "|:--|---|", *rows])))
    assert [line.split() for line in lines if "row" in line] == [row.replace("|", "").split() for row in rows]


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


class Words(FittedView):
    text = "one two three"

    def draw(self, width, height):
        return [Strip([Segment(line)]) for line in wrap(self.text, max(width, 1))]

    async def say(self, text):
        self.text = text
        self.redraw()
        await until(lambda: not self._is_stale)


async def test_lines_drawn_out_of_sight_are_not_shown_at_another_width():
    app, frame = App(), Vertical(words := Words())

    def shown():
        return [line.text.strip() for line in app.screen._compositor.render_strips() if line.text.strip()]

    async with app.run_test(size=(10, 4)) as pilot:
        await app.mount(frame)
        await until(lambda: shown() == ["one two", "three"])
        await words.say("")
        await until(lambda: not words.size.height)
        await pilot.resize_terminal(20, 4)
        await until(lambda: words.size.width == 20)
        frame.display = False
        await until(lambda: not frame.size)
        await words.say("four five six")
        await pilot.resize_terminal(10, 4)
        await until(lambda: app.screen.outer_size.width == 10)
        frame.display = True
        await until(lambda: words.size == (10, 2))
        assert shown() == ["four five", "six"]


async def test_a_pane_that_widens_during_a_drag_still_fills_its_lines(start_task, person):
    task, puppet = await start_task()
    puppet.say("Drag here")
    await person.open(task)
    await person.sees("Drag here")
    x, y = person.find("Drag here")
    await person.type(f"\x1b[<0;{x + 1};{y + 1}M")
    await person.resize((WIDE[0] + 20, WIDE[1]))
    pane = person.main.centre.view
    assert {line.cell_length for line in pane.render_lines(pane.region.reset_offset)} == {pane.region.width}


@pytest.mark.parametrize("width", [8, 20, 45, 76, 90, 150])
def test_a_table_loses_no_text_and_breaks_no_word_that_fits(width):
    rows = [[f"{word}{row}{column} of it" for column, word in enumerate(["x", "configuration"] * 3)] for row in "ABC"]
    markdown = "\n".join("|".join(row) for row in [rows[0], "-" * 6, *rows[1:]])
    html = "<table>" + "".join("<tr><td>" + "<td>".join(row) for row in rows)
    for blocks in markdown_blocks(markdown), page_blocks(html):
        lines = drawn(blocks, width)
        text = ("" if width < 20 else "\n").join(lines)
        assert [cell for row in rows for cell in row if cell.split()[0] not in text] == []
        assert max(map(cell_len, lines)) <= width


@pytest.mark.parametrize("width", [6, 12, 45])
def test_nested_code_and_a_row_with_too_many_cells_lose_no_text(width):
    nested = "- a\n  - b\n    > ```\n    > rsync --delete\tsrc/ 語/a-long-folder-name\n    > ```"
    for source, wanted in (nested, "rsync--deletesrc/語/a-long-folder-name"), ("a|b\n-|-\n`ls|wc`|last", "last"):
        lines = drawn(markdown_blocks(source), width)
        assert wanted in "".join("".join(lines).replace("▌", "").split())
        assert max(map(cell_len, lines)) <= width
