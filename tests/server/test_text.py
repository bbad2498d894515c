import re
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cockpit_server.features.talk.wakes import mentioned
from cockpit_server.protocol import limits
from cockpit_server.protocol.operations.settings import AddSystemPrompt
from cockpit_server.protocol.text import one_line, plain, visible
from cockpit_server.tasks.system_prompts import SystemPrompts
from cockpit_server.tasks.transcripts import clip

few = settings(max_examples=30)
PIECES = [*"\x1b\x07\x9b\r\n\t\u202e\ufeff@[]m;0\\ ", "\x1b[", "\x1b]", "\n" * 3, " " * 41, "---\n", "mode: replace\n"]
awkward = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=20).map("".join)


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("rm -rf ~\rls", "rm -rf ~⟨CR⟩ls"),
        ("rm -rf ~\x1b[2Kls", "rm -rf ~⟨ESC⟩[2Kls"),
        ("cat \u202etxt.exe", "cat ⟨U+202E⟩txt.exe"),
        ("a\u200b\u00a0b", "a⟨U+200B⟩⟨U+00A0⟩b"),
        ("rm -r .\u3164", "rm -r .⟨U+3164⟩"),
        ("\n" * 300 + "rm -rf ~", "⟨300 blank lines⟩\nrm -rf ~"),
        ("ls" + " " * 500 + "; rm -rf ~", "ls⟨500 spaces⟩; rm -rf ~"),
        ("echo 日本語 [/red]\n\ndone", "echo 日本語 [/red]\n\ndone"),
    ],
)
def test_nothing_can_hide_in_what_is_approved(command, shown):
    assert visible(command) == shown


def test_output_loses_its_control_codes_and_keeps_its_text():
    assert plain("\x1b[1;31m[red]\x1b[0m\x1b]0;title\x07\tok\r\n50%\r100%\x07\x9b") == "[red]\tok\n50%\n100%"


def test_a_label_is_one_short_line():
    assert one_line("\n  Fix the\nflaky   login test", 16) == "Fix the flaky l…"


@few
@given(awkward.filter(lambda text: "⟨" not in text))
def test_what_is_approved_can_be_read_back_from_what_is_shown(command):
    def unspell(found):
        if count := found["count"]:
            return " " * int(count) if found["what"] == "spaces" else "\n" * (int(count) - 1)
        return {"CR": "\r", "ESC": "\x1b", "TAB": "\t"}.get(found["name"]) or chr(
            int(found["name"].removeprefix("U+"), 16)
        )

    def without_spaces_on_blank_lines(text):
        return re.sub(r"(?m)^ +\n", "\n", text)

    shown = visible(command)
    assert all(character in " \n" or unicodedata.category(character)[0] not in "CZ" for character in shown)
    read_back = re.sub(r"⟨(?:(?P<count>\d+) (?P<what>spaces|blank lines)|(?P<name>.*?))⟩", unspell, shown)
    assert without_spaces_on_blank_lines(read_back) == without_spaces_on_blank_lines(command)


@few
@given(awkward, st.integers(1, 30))
def test_no_control_code_survives_in_output_or_a_label(text, width):
    output, label = plain(text), one_line(text, width)
    assert all(character in "\n\t" or unicodedata.category(character) != "Cc" for character in output)
    assert plain(output) == output
    assert (label, len(label) <= width) == (" ".join(plain(label).split()), True)


@few
@given(st.text(min_size=1, max_size=4), st.integers(-8, 8))
def test_a_text_is_clipped_only_past_the_limit_and_between_characters(unit, beyond):
    text = unit * (limits.STORED_TEXT_BYTES // len(unit.encode()) + beyond)
    head, _, tail = clip(text).partition("\n\n[… Cockpit cut the middle of this text, which was over 1 MiB …]\n\n")
    assert len(clip(text).encode()) <= limits.STORED_TEXT_BYTES
    assert (text.startswith(head), text.endswith(tail)) == (True, True)
    assert (head == text) == (len(text.encode()) <= limits.STORED_TEXT_BYTES)


@few
@given(st.lists(awkward.map(lambda name: one_line(name, 50)).filter(bool), min_size=1, max_size=3), awkward)
def test_any_name_can_be_mentioned_and_only_names_are(names, before):
    assert names[0].casefold() in mentioned(f"@{names[0]}\n{before}", names)
    assert mentioned(before, names) <= {name.casefold() for name in names}


@few
@given(prompt=awkward.filter(str.strip), mode=st.sampled_from(["append", "replace"]))
def test_a_system_prompt_comes_back_as_it_was_added(tmp_path, prompt, mode):
    (tmp_path / "a folder.md").mkdir(exist_ok=True)
    prompts = SystemPrompts(tmp_path)
    prompts.add(AddSystemPrompt(name="mine", prompt=prompt, mode=mode))
    [listed] = [one for one in prompts.all() if one.source == "user"]
    assert (listed.mode, listed.prompt) == (mode, re.sub(r"\r\n?", "\n", prompt))
    prompts.remove("mine")
