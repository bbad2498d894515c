"""What the app parses itself, given text of any kind."""

import re
from types import SimpleNamespace

from hypothesis import example, given
from hypothesis import strategies as st

from cockpit_server.protocol.agents import AgentCommand
from cockpit_server.protocol.talk import Notify
from cockpit_tui.actions import commands
from cockpit_tui.actions.table import TABLE
from cockpit_tui.keymap import Keymap, label_of, parse_key
from cockpit_tui.panes.completion_menu import complete_command, complete_file, complete_name, file_mention
from cockpit_tui.panes.terminal import encode_key
from cockpit_tui.state import alerts

DEFAULTS = Keymap(TABLE)


def made_of(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=2), max_size=8).map("".join)


keys = made_of("ctrl+", "Alt+", "shift+", "super+", "+", " ", "g", "n", "X", "f5", "enter", "↑", "esc", "none", "İ")
drafts = made_of("/", "task", "TASK", "status", "model", "ſ", "@", '"', " ", "\n", "(", "src/", "a.py", "\\", "[")


@given(
    made_of("\x1b", "\\", "\a", "\x9c", "\x18", ";", "\n", "\x1b]2;", "x" * 300),
    st.sampled_from(["xterm", "foot", "xterm-kitty"]),
)
def test_no_text_ends_an_escape_sequence_early(text, terminal):
    plain = alerts.notification_sequence(text, {"TERM": terminal})
    for sequence in (alerts.title_sequence(text), plain):
        assert re.fullmatch(r"\x1b\][^\x00-\x1f\x7f-\x9f]{,250}\x1b\\", sequence)
    passed_on = re.fullmatch(
        r"\x1bPtmux;(.*)\x1b\\", alerts.notification_sequence(text, {"TERM": terminal, "TMUX": ""})
    )
    assert passed_on[1] == plain.replace("\x1b", "\x1b\x1b")


@given(keys)
@example("\x1b")
def test_a_key_is_refused_or_is_shown_as_it_can_be_typed_again(typed):
    try:
        key = parse_key(typed)
    except ValueError:
        return
    assert parse_key(label_of(key)) == key
    assert key.isprintable()


@given(
    st.dictionaries(st.sampled_from(sorted(DEFAULTS.defaults)) | st.text(max_size=4), keys | st.booleans(), max_size=4)
)
def test_each_key_setting_is_followed_or_explained_and_leaves_every_action_in_reach(typed):
    keymap = Keymap(TABLE)
    problems = keymap.rebind({f"keys.{action_id}": value for action_id, value in typed.items()})
    for action in keymap.actions:
        is_followed = action.id in typed and not any(it.startswith(f"keys.{action.id}:") for it in problems)
        words = str(typed[action.id]).split() if is_followed else []
        chosen = set() if [word.lower() for word in words] == ["none"] else set(map(parse_key, words))
        assert set(action.keys) == (chosen if is_followed else set(DEFAULTS.defaults[action.id].keys))
        assert action.keys or action.in_palette


@given(keys, st.none() | st.characters(), st.booleans())
def test_any_key_gives_a_terminal_a_few_characters(key, character, application_cursor):
    assert len(encode_key(key, character, application_cursor=application_cursor)) <= 8


@given(drafts)
def test_a_command_is_the_start_of_its_draft_and_gets_all_the_rest(draft):
    if called := commands.find(SimpleNamespace(task=None), draft):
        command, argument = called
        name = draft.split()[: len(command.name.split())]
        assert " ".join(name).casefold() == f"/{command.name}"
        assert draft.split() == name + argument.split()


@given(drafts, st.lists(drafts.filter(bool), max_size=3))
def test_a_completion_replaces_only_the_end_of_what_was_typed(before_cursor, names):
    people = [SimpleNamespace(name=name, state="active", notify=Notify.ALL) for name in names]
    mention = file_mention(before_cursor)
    for completion in (
        complete_command(before_cursor, [], [AgentCommand(name=name) for name in names]),
        complete_name(before_cursor, SimpleNamespace(participants=people)),
        mention and complete_file(mention, names),
    ):
        assert not completion or before_cursor.endswith(completion.typed)


@given(made_of("src", "/", " ", "(", "@", "\u3000", "\xa0").filter(lambda path: '"' not in path))
@example("my\xa0notes")
def test_after_completing_a_folder_typing_goes_on_inside_it(path):
    [suggestion] = complete_file("@", [f"{path}/"]).suggestions
    assert file_mention(f"See {suggestion.text}a") == f"{suggestion.text}a"
