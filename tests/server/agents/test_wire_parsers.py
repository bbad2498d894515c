"""The parsers of `wire`, of terminals, and of the Claude Code and Codex adapters, on generated input."""

import json
import shlex
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from cockpit_server.host.agents.claude import sessions
from cockpit_server.host.agents.codex import tools
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.host.agents.terminal.interface import LogReader
from cockpit_server.host.agents.terminal.menus import read_menu
from cockpit_server.host.agents.wire import diffs, questions
from cockpit_server.host.agents.wire.process import parse_line
from cockpit_server.host.agents.wire.startup import parse_settings
from cockpit_server.host.agents.wire.turns import Answered

fuzz = settings(
    max_examples=20, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
tricky = st.text("ab /*\\\"'$`!\n\r\u2028é") | st.text()
values = st.recursive(
    st.none() | st.integers() | tricky,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(tricky, inner, max_size=3),
    max_leaves=5,
)
objects = st.dictionaries(tricky, values, min_size=1, max_size=3)


def roughly(**fields):
    """An object in which any field may be missing or wrong."""
    return st.fixed_dictionaries({}, optional={name: field | values for name, field in fields.items()})


@fuzz
@given(tricky)
def test_a_quoted_script_comes_back_as_it_was(script):
    assert tools.script(shlex.join(["/bin/bash", "-lc", script])) == script


@fuzz
@given(st.binary() | st.text(st.characters()).map(lambda text: json.dumps({"text": text}).encode()))
@example(rb'{"text": "\ud83d"}')
def test_a_line_is_nothing_or_an_object_that_can_be_stored(line):
    parsed = parse_line(line)
    assert parsed is None or json.dumps(parsed, ensure_ascii=False).encode().startswith(b"{")


@fuzz
@given(st.lists(objects, max_size=3), st.integers(5, 60))
def test_a_journal_gives_each_record_once_however_it_is_written(machine, records, step):
    path = machine.root / "journal"
    journal, read = LogReader(path), []
    data = b"[" * 2000 + "".join(f"\n{json.dumps(record, ensure_ascii=False)}\n" for record in records).encode()
    for end in range(2000, len(data) + step, step):
        path.write_bytes(data[:end])
        read += journal.new_records()
    assert read == records


@fuzz
@given(objects, tricky)
def test_comments_change_no_setting_and_junk_is_refused(wanted, junk):
    commented = json.dumps(wanted, indent=1).replace("\n", ' // a "quote\r\n/* and \n " // */')
    assert parse_settings(commented, "file") == wanted
    with suppress(AgentError):
        assert isinstance(parse_settings(junk, "file"), dict)


@fuzz
@given(*[st.lists(st.sampled_from(["a", "b", "", "--- x", "@@", "\r", "\u2028"]), max_size=12)] * 2)
def test_a_diff_turns_the_old_lines_into_the_new(before, after):
    made, used = [], 0
    for line in diffs.unified(*("".join(f"{line}\n" for line in lines) for lines in (before, after))).split("\n")[:-1]:
        if line[0] == "@":
            start = max(int(line.split()[1][1:].partition(",")[0]) - 1, 0)
            made, used = made + before[used:start], start
        else:
            made += [line[1:]] * (line[0] != "-")
            used += line[0] != "+"
    assert made + before[used:] == after


@fuzz
@given(st.lists(st.text("❯› 1.aY", max_size=8), max_size=8))
def test_a_menus_selection_is_one_of_its_options(lines):
    menu = read_menu(lines)
    assert menu.selected < len(menu.options) or not any(line.lstrip().startswith(("❯ ", "› ")) for line in lines)


@fuzz
@given(st.sampled_from(["integer", "number"]), st.text("0123456789-.e_", min_size=1, max_size=5))
@example("number", "nan")
@example("integer", "10")
def test_a_forms_answer_is_within_its_bounds_or_refused(kind, answer):
    form = {"properties": {"seats": {"type": kind, "minimum": 1, "maximum": 9}}}
    with suppress(AgentError):
        assert 1 <= questions.form_reply(form, Answered({"seats": [answer]}))["content"]["seats"] <= 9


ids = st.sampled_from("abc")
kinds = st.sampled_from(["text", "tool_use", "tool_result"])
blocks = roughly(type=kinds, text=tricky, id=ids, tool_use_id=ids, name=st.just("Edit"), input=objects, content=tricky)
rows = st.builds(
    lambda sound, damage: sound | damage,
    st.fixed_dictionaries(
        {
            "type": st.sampled_from(["user", "assistant"]),
            "uuid": ids,
            "parentUuid": ids,
            "cwd": st.just("/"),
            "timestamp": st.just("2020-01-01T00:00:00Z"),
            "message": roughly(id=ids, content=tricky | st.lists(blocks, max_size=2)),
        }
    ),
    st.dictionaries(st.sampled_from(["uuid", "timestamp", "message", "cwd", "customTitle"]), values, max_size=1),
)


@pytest.fixture
def projects(machine):
    (machine.root / "projects/shop").mkdir(parents=True)
    return machine.root / "projects"


def store(projects, name, rows):
    (projects / f"shop/{name}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))


@fuzz
@given(st.lists(rows | values, max_size=5))
@example([[1]])
def test_a_damaged_session_hides_no_other_and_is_read_or_refused(projects, damaged):
    store(projects, "sound", [{"type": "user", "message": {"content": "Hello"}, "cwd": "/"}])
    store(projects, "damaged", damaged)
    assert "Hello" in [found.title for found in sessions.find(projects)]
    with suppress(AgentError):
        sessions.read(projects, "damaged")


def test_a_session_keeps_calls_that_fork_off_its_line_and_the_folder_that_it_moved_to(projects):
    def row(uuid, parent, role, block, **more):
        message = {"id": "response" if block["type"] == "tool_use" else uuid, "content": [block]}
        place = {"uuid": uuid, "parentUuid": parent, "timestamp": "2020-01-01T00:00:00Z", "cwd": "/old"}
        return {"type": role, "message": message, **place, **more}

    def call(name, parent):
        return row(name, parent, "assistant", {"type": "tool_use", "id": name, "name": name, "input": {}})

    def result(name):
        return row(f"{name}!", name, "user", {"type": "tool_result", "tool_use_id": name}, sourceToolAssistantUUID=name)

    opening = row("ask", None, "user", {"type": "text", "text": "Hello"})
    moved = {"type": "relocated", "relocatedCwd": "/new"}
    store(projects, "s", [opening, call("one", "ask"), call("two", "one"), result("two"), result("one"), moved])
    calls = [(entry.tool.name, entry.tool.status) for entry in sessions.read(projects, "s") if entry.tool]
    assert calls == [("one", "done"), ("two", "done")]
    assert [found.directory for found in sessions.find(projects)] == ["/new"]
