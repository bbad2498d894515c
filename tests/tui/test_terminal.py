import pytest

from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.operations.settings import SetSetting
from cockpit_tui.panes.terminal import encode_key


@pytest.fixture
def run_in_terminal(cockpit, person, machine):
    async def run_in_terminal(command):
        create = CreateTask(name="term", agent_type="terminal", command=command, directory=str(machine.workspace))
        await person.open(await cockpit.call(create))

    return run_in_terminal


async def test_every_key_but_one_goes_to_the_program_in_order(run_in_terminal, person):
    await run_in_terminal("stty raw -echo; printf 'ready '; cat -v")
    await person.sees("ready")
    await person.type("ab\x11\x07\x10\t\x1b[Ac")
    await person.paste("pasted")
    await person.sees("ready ab^Q^G^P", "^[[Acpasted")
    await person.type("\x1dhome")
    assert person.draft == "home"


async def test_the_terminal_is_as_large_as_its_pane(run_in_terminal, person):
    await run_in_terminal("echo ready; while read -r _; do stty size; done")
    await person.sees("ready")
    await person.resize((100, 30))
    await person.press("enter")
    columns, rows = person.main.centre.terminal.size
    await person.sees(f"{rows} {columns}")


async def test_scrollback_is_reached_from_the_composer(run_in_terminal, person):
    await run_in_terminal("seq -f 'line %g.' 100; cat")
    await person.sees("line 100.")
    await person.press("ctrl+right_square_bracket", *["pageup"] * 4)
    await person.sees("line 1.", "↓ more")
    await person.press(*["pagedown"] * 4)
    await person.sees("line 100.")


async def test_x_interrupts_a_terminal_s_command(run_in_terminal, person):
    await run_in_terminal("trap 'echo interrupted; exit' INT; while :; do echo busy; sleep 0.1; done")
    await person.sees("busy")
    await person.decide("ctrl+right_square_bracket", "down", "x")
    await person.sees("interrupted")


async def test_the_form_starts_a_command_in_a_terminal(person):
    await person.press("ctrl+n")
    await person.sees("‹ Claude Code ›")
    await person.press("tab", "left", "shift+tab")
    await person.type("echo $((6 * 7))\r")
    await person.sees("42", "exit 0", pane=person.main.centre)


@pytest.mark.parametrize(
    ("key", "character", "sent"),
    [
        ("enter", "\r", "\r"),
        ("backspace", "\x08", "\x7f"),
        ("ctrl+c", "\x03", "\x03"),
        ("ctrl+c", None, "\x03"),
        ("ctrl+space", None, "\x00"),
        ("alt+b", "b", "\x1bb"),
        ("plus", "+", "+"),
        ("ß", "ß", "ß"),
        ("up", None, "\x1bOA"),
        ("ctrl+left", None, "\x1b[1;5D"),
        ("shift+tab", None, "\x1b[Z"),
        ("f5", None, "\x1b[15~"),
        ("caps_lock", None, ""),
    ],
)
def test_keys_are_sent_as_an_xterm_sends_them(key, character, sent):
    assert encode_key(key, character, application_cursor=True) == sent


@pytest.mark.parametrize(
    ("modes", "sent"), [("1000;1006", "^[[<64;1;1M"), ("1002", "^[[M`!!"), ("1049", "^[[A^[[A^[[A")]
)
async def test_the_wheel_reaches_a_program_that_wants_it(run_in_terminal, person, modes, sent):
    await run_in_terminal(rf"stty raw -echo; printf '\033[?{modes}h\033[Hready%s ' 1; cat -v")
    await person.turn_wheel_up("ready1")
    await person.sees(f"ready1 {sent}")


async def test_a_program_that_asks_is_told_the_background_of_the_theme(run_in_terminal, person, cockpit):
    await cockpit.call(SetSetting(key="app.theme", value="light"))
    await person.waits_until(lambda: person.app.theme == "light", "the light theme")
    await run_in_terminal(r"echo ready$((1)); read -r _; stty raw -echo; printf '\033]11;?\007'; cat -v")
    await person.sees("ready1")
    await person.press("enter")
    background = person.main.centre.terminal.painter.palette.background_color
    await person.sees("]11;rgb:" + "/".join(f"{part:02x}" * 2 for part in background))
