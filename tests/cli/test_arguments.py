"""Any command line at all, and those that the manual shows. None of them reaches a server."""

import base64
import json
import re
import shlex
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import typer
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from typer.core import TyperOption

from cockpit_cli.commands import options, root
from cockpit_cli.commands.invocation import Invocation, MustRunLocally
from cockpit_cli.commands.parsing import LocalCommand
from cockpit_cli.commands.run import run_command
from cockpit_cli.follow.attach import DETACH_KEY, KeyReader
from cockpit_cli.local.commands import app
from cockpit_cli.remote_host import run_anywhere
from cockpit_cli.thin_client import new_envelope
from cockpit_server.protocol.errors import CockpitError, Code
from tests.cli.test_references import commands

REPOSITORY = Path(__file__).parents[2]
FORWARDED = typer.main.get_command(root.app)
FEW = settings(
    max_examples=100, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)


class Rehearsal(Invocation):
    """Keeps the first operation, and refuses it."""

    def __init__(self, argv, text="Hello"):
        super().__init__(new_envelope(argv) | {"columns": None}, in_task=False)
        self.text, self.operation = text, None

    async def call(self, operation):
        self.operation = operation
        raise CockpitError(Code.FORBIDDEN, "Only a rehearsal.")

    def follow(self, subscription):
        raise CockpitError(Code.FORBIDDEN, "Only a rehearsal.")

    async def send(self, line):
        pass

    def _input(self, need):
        return {"variables": {}, "base64": base64.b64encode(self.text.encode()).decode()}


def finish(coroutine):
    """A rehearsal never waits, so it needs no event loop."""
    with pytest.raises(StopIteration) as end:
        coroutine.send(None)
    return end.value.value


def examples(page):
    """The lines of a page's shell examples, as arguments. A placeholder such as N or SEQ becomes a number."""
    text = page.read_text().replace("\\\n", "")
    blocks = re.findall(r"^ *```sh\n(.*?)```", text, re.DOTALL | re.MULTILINE) if "topics" not in page.parts else [text]
    for line in re.findall(r"(?:^ *|\| |^ssh \w+ )cockpit ([a-z].*?)(?:   +\S.*)?$", "\n".join(blocks), re.MULTILINE):
        words = shlex.split(re.split(" [<>] ", line)[0], comments=True)
        yield ["1" if word in ("N", "SEQ") else word for word in words]


def mentions(page):
    """Commands that the prose names. They may lack what a whole command line needs."""
    for line in re.findall(r"`cockpit ([a-z][^`|]*)`", page.read_text()):
        yield shlex.split(re.sub(r"\b(N|SEQ)\b", "1", re.sub(r"[][]|…", "", line)))


def test_each_command_in_the_manual_parses():
    program = typer.main.get_command(app)
    program.callback = None
    for _, command in commands(program, []):
        command.invoke = lambda _: "parsed"

    def problem(argv):
        try:
            return json.loads(finish(run_anywhere(program, Rehearsal(argv)))["out"]).get("error")
        except MustRunLocally:  # --help
            return None

    pages = [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md"), *REPOSITORY.glob("cockpit_cli/*/topics/*.md")]
    pages.remove(REPOSITORY / "docs/reference/commands.md")
    whole = {shlex.join(argv): problem(argv) for page in pages for argv in examples(page)}
    partial = {shlex.join(argv): problem(argv) for page in pages for argv in mentions(page) if argv != ["bridge"]}
    assert len(whole) > 100
    assert {line: error for line, error in whole.items() if error} == {}
    assert {line: error for line, error in partial.items() if error and not re.search("^Missing|needs a", error)} == {}


def test_the_help_of_a_family_with_a_default_verb_has_its_other_verbs_too(capsys):
    invocation = Rehearsal(["accounts", "--help"])
    invocation.is_local = True
    assert finish(run_command(FORWARDED, invocation)) == {"exit": 0}
    shown = capsys.readouterr().out
    assert all(part in shown for part in ("rename", "cockpit accounts [list]", "--agent-type"))


@pytest.mark.parametrize("line", ["-- accounts login work", "task -- takeover task_1", "task -- watch task_1"])
def test_a_server_hands_back_a_command_that_needs_the_callers_process(line):
    with pytest.raises(MustRunLocally):
        finish(run_command(FORWARDED, Rehearsal(line.split())))


def test_a_hidden_verb_is_parsed_like_any_other():
    finish(run_command(FORWARDED, invocation := Rehearsal(["devices", "all", "--json"])))
    assert invocation.operation.op == "devices.list"


VERBS = [(path, command) for path, command in commands(FORWARDED, []) if not isinstance(command, LocalCommand)]
VALUES = st.one_of(
    st.sampled_from(["", " ", "-", "--", "0", "-1", "1", "30", "9" * 30, "9" * 5000, "1e999", "nan", "١٢", "²"]),
    st.sampled_from(["2h", "24:00", "0001-01-01", "9999-12-31T23:59-23:59", "a=b", "=", "~", "/", "on", "[{}]"]),
    st.sampled_from(["true", "off", "all", "allow", "once", "cron", "hotkey", "json", "terminal", "supervised"]),
    st.text(max_size=8).filter(lambda text: not text.startswith("--help")),
)


@st.composite
def command_lines(draw):
    path, command = draw(st.sampled_from(VERBS))
    argv = list(path)
    for one in [
        *(one for one in command.params if one.required or not isinstance(one, TyperOption)),
        *draw(st.lists(st.sampled_from(command.params), max_size=4)),
    ]:
        value = draw(VALUES)
        argv += [value] if not isinstance(one, TyperOption) else one.opts[:1] if one.is_flag else [one.opts[0], value]
    return argv


@FEW
@given(command_lines(), VALUES)
def test_a_command_line_gives_a_coded_refusal_or_an_operation_that_survives_the_wire(argv, text):
    last = finish(run_command(FORWARDED, invocation := Rehearsal(argv, text)))
    assert json.loads(last["out"])["code"] in list(Code)
    if operation := invocation.operation:
        assert type(operation).model_validate_json(operation.model_dump_json()).op == operation.op


NOW = datetime(2026, 3, 1, 12, tzinfo=UTC)


@FEW
@given(st.from_regex(r"\+?[0-9]{1,14}[smhd]|[0-9]{1,2}:[0-9]{2}", fullmatch=True) | st.datetimes().map(str) | VALUES)
@example("9:30")
def test_a_time_is_read_or_refused(text):
    before, after = options.past_time(text, NOW), options.future_time(text, NOW)
    assert all(moment is None or moment.tzinfo is UTC for moment in (before, after))
    if before and after and not options.exact_time(text):
        assert NOW - before == after - NOW
    if re.fullmatch("(1?[0-9]|2[0-3]):[0-5][0-9]", text):
        assert timedelta() < after - NOW <= timedelta(hours=25)
        assert f"{after.astimezone():%H:%M}" == text.zfill(5)


@FEW
@given(st.lists(st.tuples(st.text(st.sampled_from("aé日[~20\r" + DETACH_KEY), max_size=4), st.booleans())), st.data())
def test_keys_and_pastes_arrive_whole_however_the_reads_divide_them(pieces, data):
    pieces = [(text if is_paste else text.replace(DETACH_KEY, ""), is_paste) for text, is_paste in pieces]
    reader, told = KeyReader("task_1"), []
    for text, is_paste in pieces:
        sent = f"\x1b[200~{text}\x1b[201~".encode() if is_paste else text.encode()
        # A terminal sends the start of a paste at once. Its first byte alone is the escape key.
        cut = data.draw(st.integers(6 * is_paste, len(sent)))
        told += [*reader.feed(sent[:cut]), *reader.feed(sent[cut:])]
    assert [keys.text for keys in told if keys.paste] == [text for text, is_paste in pieces if is_paste and text]
    assert "".join(keys.text for keys in told) == "".join(text for text, _ in pieces)
