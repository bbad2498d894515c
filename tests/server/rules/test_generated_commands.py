"""Generated command lines. They are only judged, and never given to a shell."""

import shlex
from datetime import UTC, datetime
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from cockpit_server.host.rules.requests import actions_of_command
from cockpit_server.host.rules.shell import literal_value
from cockpit_server.host.rules.verdicts import Situation, judge
from cockpit_server.protocol.rules import Rule


def rules(effect, *commands):
    return [
        Rule(id="rule_1", effect=effect, command=it, created_at=datetime(2026, 1, 1, tzinfo=UTC)) for it in commands
    ]


NAMED = rules("allow", "ls", "echo", "cat", "find", "sudo", "CI=*")
ALL_BUT_MAKE = [*rules("allow", "*"), *rules("deny", "make")]

# Each of these would run `make`, or write a file. So would each of the lines that are built around one.
MAKES = ["make", "make all", "m'a'ke", '"make"', "\\make", "ma\\\nke", "$'make'", "/bin/make", "{make,all}", "mak?"]
WRITES = ["ls >f", "ls>>f", "ls 2>f", "ls &>f", "ls >|f", "ls >&f", "ls >&\u0663", "ls <>f", ">f ls", "(ls) >f"]
BEFORE_A_COMMAND = [
    *("env", "env CI=1", "nice -n 1", "timeout 1", "nohup", "command", "exec", "sudo -u x", "xargs", "xargs -I%"),
    *("CI=1", "2>&1", "time", "time -p", "!", "! !", "time !", "coproc"),
]
AROUND_A_SCRIPT = [
    *("%s", "ls; %s", "ls && %s", "ls|%s", "ls &%s", "ls #'\n%s", "ls \\\\\n%s", "( %s\n)", "{ %s\n}", "time { %s\n}"),
    *("echo $( %s\n)", 'echo "a$( %s\n)"', "cat <( %s\n)", "ls > >( %s\n)", "CI=$( %s\n) ls", "cat <<< $( %s\n)"),
    *("if ls; then %s\nfi", "time if ls; then %s\nfi", "while ls; do %s\ndone", "case a in a) %s\n;; esac"),
    *("f() { %s\n}; f", "echo ${x:-$( %s\n)}", "echo $(( $( %s\n) ))", "[[ $( %s\n) ]]", "cat <<'E'\n'\nE\n%s"),
]
AROUND_A_WORD = ["bash -c %s", "sh -ec %s", "eval %s", "eval -- %s", "find . -exec sh -c %s \\;", "trap %s EXIT"]
SIGNS = [*" \t\n;&|<>(){}[]'\"\\`$#=!*~-,2", "<<", "<<E\n", "\nE\n", "$(", "&&", "\\\n", "\r", "é", "\U0010ffff"]
WORDS = ["ls ", "echo ", "cat ", "env ", "time ", "eval ", "sh -c ", "cd ", "CI=", "if ", "then ", "fi", "/dev/null"]


def scripts(commands):
    prefixed = st.builds("{} {}".format, st.sampled_from(BEFORE_A_COMMAND), st.sampled_from(commands))
    return st.recursive(
        st.sampled_from(commands) | prefixed,
        lambda inner: (
            st.builds(str.__mod__, st.sampled_from(AROUND_A_SCRIPT), inner)
            | st.builds(str.__mod__, st.sampled_from(AROUND_A_WORD), inner.map(shlex.quote))
        ),
    )


def is_allowed(command, by):
    return judge(by, actions_of_command(command, Path("/shop")), Situation()).effect == "allow"


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(making=scripts(MAKES), writing=scripts(WRITES))
def test_no_spelling_or_nesting_hides_a_deed_from_the_rules(making, writing):
    assert not is_allowed(making, NAMED)
    assert not is_allowed(making, ALL_BUT_MAKE)
    assert not is_allowed(writing, NAMED)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.lists(st.sampled_from(SIGNS + WORDS) | st.text(max_size=1), max_size=10).map("".join))
def test_any_text_is_judged_and_what_is_allowed_is_whole(text):
    assert literal_value(shlex.quote(text)) in (text, None)
    for command in (text, f"ls {text}"):
        assert not (is_allowed(command, NAMED) and is_allowed(f"{command}\n\nmake", NAMED))
