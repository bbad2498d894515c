"""Profiles as people have written them, and where they are found."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from cockpit_server.features.specialists.profile_file import read_profile
from cockpit_server.protocol.operations.folder_trust import TrustFolder
from cockpit_server.protocol.operations.specialists import GetProfile, ListProfiles

WRITTEN = """\
---
description: PROACTIVE: reads [all] of #12, "twice"
models:
    - one/large high
    - two/small
thinking: off  # not YAML's false
readonly: true
# hidden: true
tools: read, grep, my_Extension
disallowed_tools: [Edit, Write]
skills: memory, checking
max_turns: 40
prompt_mode: append
memory:
  scope: {not: yaml
---

# Planner

---
Plan: carefully.
"""


def read(tmp_path, content):
    path = tmp_path / "planner.md"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_profile(path, "user")


@pytest.mark.parametrize(
    "saved",
    [
        WRITTEN,
        "\ufeff" + WRITTEN.replace("\n", "\r\n"),
        "\n\n" + WRITTEN.replace("readonly: true", "\nReadOnly :TRUE  \n").replace("max_turns", "maxTurns"),
        WRITTEN.replace("    - ", "- "),
        WRITTEN.replace("    - ", "\t- "),
    ],
)
def test_front_matter_need_not_be_yaml_nor_clean(tmp_path, saved):
    assert read(tmp_path, saved).model_dump(exclude_defaults=True, exclude={"path"}) == {
        "name": "planner",
        "source": "user",
        "description": 'PROACTIVE: reads [all] of #12, "twice"',
        "models": [{"model": "one/large", "thinking": "high"}, {"model": "two/small"}],
        "thinking": "off",
        "readonly": True,
        "tools": ["read", "grep", "my_Extension"],
        "disallowedTools": ["edit", "write"],
        "skills": ["memory", "checking"],
        "maxTurns": 40,
        "instructions": "# Planner\n\n---\nPlan: carefully.",
    }


@pytest.mark.parametrize(
    ("matter", "field", "value"),
    [
        ("description: >\n  One,\n  two: three", "description", "One, two: three"),
        ('description: "Quoted: so"', "description", "Quoted: so"),
        ('description: "Half" quoted', "description", '"Half" quoted'),
        ("tools: *", "tools", None),
        ("tools:", "tools", None),
        ("skills: false", "skills", []),
        ("model: inherit", "model", None),
        ("model: ollama/qwen:7b", "model", "ollama/qwen:7b"),
        ("permission_mode: bypassPermissions", "permission_mode", "full-access"),
        ("permission_mode: plan", "readonly", True),
        ("tools: Glob, LS, MultiEdit, Task(worker), mcp__db__*", "tools", ["find", "ls", "edit", "task", "mcp__db__*"]),
        ("tools: ffgrep, lsp, ask, web_search", "tools", ["ffgrep", "lsp", "ask", "web_search"]),
        ("disallowedTools: Bash, shell", "disallowed_tools", ["bash", "shell"]),
        ("runtime: claude\ndisallowedTools: Bash(git push:*)", "disallowed_tools", ["Bash(git push:*)"]),
        ("name: a\ncolor: red\nmemory: user\neffort: low\nbackground: true\nmcpServers:\n - db", "readonly", False),
        ("mode: subagent\nprompt_mode: replace\nextensions: true\ndisplay_name: A\ntemperature: 0", "readonly", False),
        ("hooks:\n  Stop:\n    - command: make\nnotes: |\n  Tools: few", "readonly", False),
    ],
)
def test_other_spellings(tmp_path, matter, field, value):
    assert getattr(read(tmp_path, f"---\ndescription: Helps\n{matter}\n---\n"), field) == value


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        ("", 1, "must begin with front matter"),
        ("\n---\ndescription: Helps\n", 2, "never closed"),
        ("---\nmodel: large\n---\n", 1, "needs a `description`"),
        ("---\ndescription: Helps\nreadonly true\n---\n", 3, "key: value"),
        ("---\ndescription: Helps\n readonly: true\n---\n", 3, "indented"),
        ("---\ndescription: Helps\n\nreadonly: maybe\n---\n", 4, "true, false"),
        ("---\ndescription: Helps\nthinking: hard\n---\n", 3, "minimal"),
        ("---\ndescription: Helps\ntools: [read, grep\n---\n", 3, "not well formed"),
        ("---\ndescription: Helps\ntools:\n  bash: false\n---\n", 3, "list of texts"),
        ("---\ndescription: Helps\ndisallowed_tools: edit write\n---\n", 3, "commas"),
        ("---\ndescription: Helps\nmax_turns: -1\n---\n", 3, "whole number"),
        (b"---\ndescription: Caf\xe9\n---\n", 2, "UTF-8"),
        pytest.param("---\ndescription: Helps\n---\n" + "x" * 2**17, 1, "100 KiB", id="large"),
    ],
)
def test_a_broken_profile_names_its_line(tmp_path, content, line, cause):
    broken = read(tmp_path, content)
    assert broken.line == line
    assert cause in broken.problem


@pytest.mark.parametrize(
    ("matter", "advice"),
    [
        *((f"{key}: read", "`tools`?") for key in ("allowed-tools", "allowedTools", "tool", "toosl", "allow")),
        *((f"{key}: bash", "`disallowed_tools`?") for key in ("disalowed_tools", "deny", "excludeTools")),
        *((f"{key}: true", "`readonly`?") for key in ("readonyl", "is_read_only", "no-write")),
        *((f"{key}: plan", "`permission_mode`") for key in ("permission", "approval-mode", "sandbox_mode", "mode")),
        ("permission:\n  edit: deny", "`permission_mode`?"),
        ("premission: plan", "`permission_mode`?"),
        ("max_turn: 3", "`max_turns`?"),
        ("permissionMode: acceptEdit", "`accept-edits`?"),
        ("hooks:\n  PreToolUse:\n    - matcher: Bash", "cockpit rules add"),
        ("isolation: worktree", "--worktree"),
        ("extensions: false", "`tools`"),
        ("disallowed_tools: bash\ndisallowedTools: edit", "line 3 already"),
        ("color: red\n  readOnly: true", "indented"),
        ("  permissionMode: plan", "indented"),
        ("tools: read, grpe", "`grep`?"),
        *((f"disallowed_tools: {name}", "`bash`?") for name in ("Bsh", "bahs", "shell", "run_shell_command")),
        ("disallowed_tools: edit, wirte", "`write`?"),
        ("disallowed_tools: WebFecth", "`WebFetch`?"),
        ("disallowed_tools: '*'", "not the name of a tool"),
        ("disallowed_tools: Bash(rm:*)", "only whole tools"),
        ("runtime: claude\ntools: Bash(git diff:*)", "only whole tools"),
    ],
)
def test_what_would_restrict_nothing_is_refused_by_name(tmp_path, matter, advice):
    assert advice in read(tmp_path, f"---\ndescription: Helps\n{matter}\n---\n").problem


async def test_a_profile_that_its_own_agent_cannot_keep_to_is_flagged(desk, puppets, profile, request_for):
    profile("explore", "readonly: true\nruntime: codex")
    profile("bold", "runtime: pi\npermission_mode: auto", folder=desk.home.path / "profiles")
    profile("lost", "runtime: claud")
    profile("scout", "allowed-tools: read")
    await desk.call(TrustFolder(directory=str(desk.workspace)))
    listed = await desk.call(ListProfiles(folder=str(desk.workspace)))

    assert [each.name for each in listed.profiles] == ["general", "reviewer"]
    assert [(each.name, each.line) for each in listed.broken] == [
        ("bold", 3),
        ("explore", 4),
        ("lost", 3),
        ("scout", 3),
    ]
    codes = [(await desk.refusal(request_for(each.name))).code for each in listed.broken]
    assert codes == ["task_approval_mode_invalid", "restriction_unsupported", "unknown_agent", "profile_invalid"]
    assert not puppets.started


KEYS = st.sampled_from(
    ["description", "model", "models", "tools", "skills", "max_turns", "readonly", "permission_mode"]
)
MARKS = st.sampled_from(
    [*"[]{}\"'|>&*!#,:-? \t\x85\u2028", "\n ", "\n- ", "---", "\\U9", "\\u", "d800", "9" * 7, "plan"]
)
VALUES = st.lists(MARKS | st.text(max_size=2), max_size=8).map("".join)


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.dictionaries(KEYS, VALUES, max_size=2))
@example({"model": r'"\U99999999"'})
@example({"model": r'"\ud800"'})
@example({"description": r'"\ud800"'})
def test_any_file_is_a_profile_or_names_one_of_its_lines_however_it_was_saved(fields):
    text = "".join(["---\ndescription: Helps\n", *(f"{key}: {value}\n" for key, value in fields.items()), "---\n"])
    text = text.replace("\r", "")
    with tempfile.TemporaryDirectory() as folder:
        found = read(Path(folder), text)
        assert read(Path(folder), "\ufeff" + text.replace("\n", "\r\n")) == found
    assert found.model_dump_json()
    assert getattr(found, "line", 1) <= text.count("\n")


async def test_later_folders_override_earlier_ones_and_a_broken_file_harms_only_itself(desk, profile, request_for):
    below = desk.workspace / "src/deep"
    below.mkdir(parents=True)
    get = GetProfile(name="Explore", folder=str(below))
    assert (await desk.call(get)).source == "bundled"
    for source, folder in (
        ("user", Path.home() / ".pi/agent/agents"),
        ("user", desk.home.path / "profiles"),
        ("project", desk.workspace / ".pi/agents"),
        ("project", desk.workspace / ".cockpit/profiles"),
    ):
        path = profile("explore", folder=folder)
        await desk.call(TrustFolder(directory=str(desk.workspace)))
        found = await desk.call(get)
        assert (found.source, found.path, found.instructions) == (source, str(path), "You are explore.")

    profile("secret", "hidden: true")
    broken = profile("scout", "readonly: perhaps")
    await desk.call(TrustFolder(directory=str(desk.workspace)))
    listed = await desk.call(ListProfiles(folder=str(below)))
    assert [each.name for each in listed.profiles] == ["explore", "general", "reviewer"]
    assert [(each.path, each.line) for each in listed.broken] == [(str(broken), 3)]
    assert (await desk.call(ListProfiles(folder=str(below), all=True))).profiles[-1].name == "secret"

    refusal = await desk.refusal(request_for("scout"))
    assert (refusal.code, refusal.message.partition(":")[0]) == ("profile_invalid", f"{broken}, line 3")
    assert (await desk.refusal(request_for("secret"))).code == "profile_hidden"
    assert (await desk.refusal(request_for("../x"))).details == {"choices": ["explore", "general", "reviewer"]}
