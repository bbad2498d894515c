import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cockpit_server.host.agents.terminal.screen import Screen
from cockpit_server.protocol import limits
from cockpit_server.protocol.terminal import Span


def screen_with(output, columns=20, rows=4):
    screen = Screen(lambda: None, columns, rows)
    screen.feed(output.encode())
    return screen


def rows_of(frame):
    return ["".join(span.text for span in line) for line in frame.lines]


def numbered(count):
    return "".join(f"{number}\r\n" for number in range(count))


class Program:
    def __init__(self):
        self.replies = b""
        self.size = None

    def reply(self, data):
        self.replies += data

    def resize(self, columns, rows):
        self.size = (columns, rows)


def test_a_frame_has_colours_and_attributes():
    frame = screen_with("a\x1b[1;4;31mb\x1b[0;38;2;1;2;255;48;5;200mc\x1b[0m\r\n\x1b[44m\x1b[K").frame()
    assert frame.lines[0] == [
        Span(text="a"),
        Span(text="b", foreground=1, attributes="bold underline"),
        Span(text="c", foreground="#0102ff", background=200),
    ]
    assert frame.lines[1] == [Span(text=" " * 20, background=4)]
    assert frame.lines[2:] == [[], []]


def test_wide_and_combining_characters_keep_their_cells():
    frame = screen_with("日本e\u0301\x1b[8Gx").frame()
    assert rows_of(frame)[0] == "日本e\u0301  x"
    assert frame.cursor == (8, 0)


def test_a_character_may_arrive_in_pieces():
    screen = screen_with("")
    for byte in "語".encode():
        screen.feed(bytes([byte]))
    assert screen.text(1) == "語"


def test_concealed_text_and_direction_overrides_reach_no_frame():
    assert rows_of(screen_with("a\u202eb\x1b[8msecret").frame())[0].rstrip() == "ab"


def test_a_frame_says_how_the_program_wants_cursor_and_keys():
    frame = screen_with("\x1b[?25l\x1b[?1h").frame()
    assert (frame.cursor, frame.application_cursor) == (None, True)


def test_looking_back_stops_at_the_oldest_line():
    screen = screen_with(numbered(10))
    assert rows_of(screen.frame(2)) == ["5", "6", "7", "8"]
    oldest = screen.frame(10**9)
    assert (rows_of(oldest), oldest.scrollback, oldest.cursor) == (["0", "1", "2", "3"], 7, None)


def test_scrollback_holds_its_limit():
    frame = screen_with(numbered(30_003), columns=120).frame(10**9)
    assert frame.scrollback == limits.SCROLLBACK_LINES
    assert rows_of(frame)[0] == "20000"


def test_text_is_the_last_lines_unwrapped_and_clean():
    long = "word " * 100 + "end"
    screen = screen_with(f"old\r\n{long}\r\n\x1b[31m10%\r\x1b[32mdone\x1b]0;title\x07\r\n\r\n")
    assert screen.text(2) == f"{long}\ndone"
    assert screen.text(100) == f"old\n{long}\ndone"
    assert screen.text(0) == ""


def test_resizing_reflows_and_tells_the_program_and_the_watcher():
    changes, program = [], Program()
    screen = Screen(lambda: changes.append(screen.columns), 20, 4)
    screen.attach(program)
    screen.feed(b"0123456789abcde")
    screen.resize(10, 3)
    assert rows_of(screen.frame()) == ["0123456789", "abcde", ""]
    assert (program.size, changes[-2:]) == ((10, 3), [20, 10])


def test_queries_are_answered_but_no_newer_keyboard_protocol_is_offered():
    screen, program = screen_with(""), Program()
    screen.attach(program)
    screen.feed(b"ab\x1b[6n\x1b[?u\x1b]11;?\x07\x1b[c")
    assert program.replies.startswith(b"\x1b[1;3R\x1b]11;rgb:0000/0000/0000\x07\x1b[?62")


@pytest.mark.parametrize(
    "output",
    ["", "$ ", numbered(50) + "\x1b[1;35m日本\x1b[0m " + "x" * 30 + "\r\n\r\n", numbered(9) + "\x1b[H\x1b[J$ "],
    ids=["empty", "prompt", "scrolled", "cleared"],
)
def test_a_dump_restores_content_but_no_input_modes(output):
    screen = screen_with(output)
    expected = [screen.frame(), screen.frame(1000), screen.text(1000)]
    screen.feed(b"\x1b[?1h\x1b[?2004h")
    restored = screen_with(screen.dump().decode())
    assert [restored.frame(), restored.frame(1000), restored.text(1000)] == expected
    assert not restored.brackets_pastes


def test_a_dump_keeps_what_a_full_screen_program_hides():
    screen = screen_with("history\r\n\x1b[?1049h\x1b[Heditor")
    before = screen.frame()
    assert screen_with(screen.dump().decode()).text(10) == "history\neditor"
    assert screen.frame() == before


def test_a_new_program_starts_below_the_last_with_ordinary_modes():
    screen = screen_with("history\r\n\x1b[?1049h\x1b[?2004h\x1b[?25l\x1b[H\x1b[31meditor\x1b[H\x1b[3")
    screen.attach(Program())
    screen.feed(b"$")
    assert screen.text(10) == "history\neditor\n$"
    assert screen.frame().lines[2] == [Span(text="$")]
    assert (screen.brackets_pastes, screen.shows_cursor) == (False, True)


OUTPUT = st.sampled_from(
    [
        *("a", "word ", "日", "e\u0301", "\r\n", "\n", "\t", "\b", "\x1b[H", "\x1b[3;9H", "\x1b[?1049h", "\x1b[?1049l"),
        *("\x1b[0m", "\x1b[31m", "\x1b[44m", "\x1b[48;2;1;2;3m", "\x1b[1;4m", "\x1b[7m", "\x1b[8m"),
        *("\x1b[K", "\x1b[1K", "\x1b[2J", "\x1b[2X", "\x1b[P", "\x1b[@", "\x1b[L", "\x1bM"),
    ]
)


def look_of(screen):
    def cell(character, span):
        is_inked = character != " " or {"underline", "reverse"} & set(span.attributes.split())
        return character, span.background, is_inked and (span.foreground, span.attributes)

    rows = ([cell(character, span) for span in line for character in span.text] for line in screen.frame().lines)
    return [(row + [(" ", None, set())] * 20)[:20] for row in rows]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.lists(OUTPUT, max_size=8).map("".join), max_size=12))
def test_a_frame_does_not_depend_on_the_frames_before_it(outputs):
    watched = screen_with("", columns=10)
    for count, output in enumerate(outputs, 1):
        watched.feed(output.encode())
        assert look_of(watched) == look_of(screen_with("".join(outputs[:count]), columns=10))
