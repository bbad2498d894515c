from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.operations.server import GetSnapshot, ListAgents
from cockpit_server.protocol.operations.settings import GetSetting, ListSystemPrompts, ResetSetting, SetSetting
from cockpit_server.settings.definitions import ACTIONS, find_definition
from cockpit_server.settings.file import Settings
from cockpit_tui.actions.table import TABLE

CLEAN = '[agents]\nstallSeconds = 60\n\n[agents.approvalMode]\nclaude = "auto"\n'


async def test_settings_round_trip_through_the_cli_and_keep_a_persons_comments(desk, cli):
    desk.home.settings.write_text("[agents]\nstallSeconds = 60 # a minute\n")
    assert (await cli("settings", "set", "agents.stallSeconds", "90"))["value"] == 90
    assert (await cli("settings", "set", "trust.confirmEscalation", "--stdin", stdin="false\n"))["value"] is False
    assert desk.home.settings.read_text().endswith("[agents]\nstallSeconds = 90 # a minute\n")

    assert (await cli("settings", "reset", "agents.stallSeconds"))["value"] == 1080
    listed = {setting["key"]: setting["value"] for setting in await cli("settings", "list")}
    assert (listed["trust.confirmEscalation"], listed["agents.approvalMode.codex"]) == (False, "supervised")


@pytest.mark.parametrize(
    ("key", "value", "code"),
    [
        ("agents.aprovalMode.claude", "auto", "unknown_setting"),
        ("agents.approvalMode.claud", "supervised", "unknown_setting"),
        ("agents.model.goose", "large", "unknown_setting"),
        ("agents.approvalMode.muse", "supervised", "invalid_setting"),
        ("agents.approvalMode.claude", "always", "invalid_setting"),
        ("agents.stallSeconds", -1, "invalid_setting"),
        ("agents.stallSeconds", True, "invalid_setting"),
        ("agents.command.claude", "'unclosed", "invalid_setting"),
        ("trust.confirmEscalation", "maybe", "invalid_setting"),
        ("keys.task.neww", "f6", "unknown_setting"),
    ],
)
async def test_a_faulty_setting_is_refused_and_not_written(desk, key, value, code):
    assert (await desk.refusal(SetSetting(key=key, value=value))).code == code
    assert not desk.home.settings.exists()


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.upper().encode(),
        f"\n\n{CLEAN}\n  \n".encode(),
        b'agents.stallSeconds = "60"\n"agents.approvalMode.claude" = "Auto"',
    ],
)
async def test_a_file_as_people_save_it_reads_like_a_clean_one_and_can_be_changed(desk, saved):
    desk.home.settings.write_bytes(saved)
    assert (await desk.call(GetSetting(key="agents.approvalMode.claude"))).value == "auto"
    assert (await desk.call(SetSetting(key="agents.approvalMode.claude", value="supervised"))).value == "supervised"
    assert (await desk.call(SetSetting(key="agents.approvalMode.codex", value="auto"))).value == "auto"
    assert (await desk.call(GetSetting(key="agents.stallSeconds"))).value == 60


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b"[agents]\nstallSeconds = = 1\n", "line 2"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (b"[agents.approvalMode]\nclaude = 'supervized'\n", "Did you mean supervised?"),
        (b"[agents.aprovalMode]\nclaude = 'auto'\n", "Did you mean agents.approvalMode.claude?"),
        (b"[agents.approvalMode]\nclaude = 'supervised'\nCLAUDE = 'auto'\n", "set twice"),
        (b"[agents.comand]\nclaude = 'sandbox claude'\n", "Did you mean agents.command.claude?"),
    ],
)
async def test_a_faulty_file_names_its_cause_and_starts_no_task_but_the_app_still_opens(desk, saved, cause):
    desk.home.settings.write_bytes(saved)
    refusal = await desk.refusal(CreateTask(instruction="Go", agent_type="claude"))

    assert refusal.code == "settings_file_invalid"
    assert cause in refusal.message
    snapshot = await desk.call(GetSnapshot())
    assert snapshot.settings["agents.stallSeconds"] == 1080
    assert [cause in problem for problem in snapshot.setting_problems.values()] == [True]


async def test_a_faulty_line_is_flagged_and_blocks_only_what_it_governs(desk, resting, cli):
    await desk.call(SetSetting(key="trust.confirmEscalation", value=False))
    faulty = {
        "agents.approvalMode.claud": "full-access",
        "agents.approvalMode.pi": "auto",
        "agents.command.codex": "'unclosed",
        "agents.stalSeconds": "1",
        "trust.confirmEscalation": "ture",
    }
    desk.home.settings.write_text("".join(f'"{key}" = "{value}"\n' for key, value in faulty.items()))
    (profile := desk.workspace / ".pi/agents/slip.md").parent.mkdir(parents=True)
    profile.write_text("---\ndescription: Helps\nreadonyl: true\n---\n")

    task, _ = await resting(agent_type="claude")
    assert task.approval_mode == "supervised"
    for agent in ("pi", "codex"):
        refusal = await desk.refusal(CreateTask(instruction="Go", agent_type=agent))
        assert (refusal.code, f".{agent} cannot be" in refusal.message) == ("settings_file_invalid", True)
    assert (await desk.call(GetSnapshot())).settings["trust.confirmEscalation"] is True
    assert {"claude", "codex", "pi"} <= {agent.agent_type for agent in await desk.call(ListAgents(check_sign_in=True))}
    await desk.call(SetSetting(key="app.theme", value="light"))

    flagged = {each["key"]: each["problem"] for each in await cli("settings", "list") if each["problem"]}
    assert flagged.keys() == faulty.keys()
    assert flagged["agents.approvalMode.claud"].endswith("Did you mean agents.approvalMode.claude?")
    *of_settings, of_profile = (await cli("doctor"))["problems"]
    assert of_settings == [f"{desk.home.settings}: {problem}" for problem in flagged.values()]
    assert of_profile.startswith(f"{profile}, line 3: `readonyl`")

    for key in faulty:
        await desk.call(ResetSetting(key=key))
    assert desk.home.settings.read_text() == '"app.theme" = "light"\n'


async def test_an_added_agent_has_settings_wherever_its_command_stands(desk, resting):
    desk.home.settings.write_text('agents.approvalMode.goose = "full-access"\nagents.command.Goose = "cat acp"\n')
    assert (await resting(agent_type="goose"))[0].approval_mode == "full-access"
    assert (await desk.call(SetSetting(key="agents.approvalMode.goose", value="supervised"))).problem is None


async def test_a_faulty_value_can_be_reset(desk):
    desk.home.settings.write_text('[agents.approvalMode]\nclaude = "yolo"\n')
    assert (await desk.call(ResetSetting(key="agents.approvalMode.claude"))).value == "supervised"


async def test_a_system_prompt_written_by_hand_on_windows_is_understood(desk):
    (folder := desk.home.path / "system-prompts").mkdir()
    (folder / "Review.MD").write_bytes("\r\n---\r\nMode: Replace\r\n---\r\nBe strict.\r\n".encode("utf-8-sig"))
    prompt = (await desk.call(ListSystemPrompts()))[-1]
    assert (prompt.name, prompt.mode, prompt.prompt) == ("Review", "replace", "Be strict.\n")


async def test_the_keys_of_an_action_that_is_gone_spoil_nothing_and_can_be_reset(desk):
    desk.home.settings.write_text('keys.retired = "f6"\n')
    await desk.call(SetSetting(key="keys.task.new", value="f7"))
    await desk.call(ResetSetting(key="keys.retired"))
    assert desk.home.settings.read_text() == '"keys.task.new" = "f7"\n'


def test_the_server_knows_each_action_of_the_app():
    ids = {action.id for actions in TABLE.values() for action in actions}
    assert ids == set(ACTIONS.read_text().split()), f"{ACTIONS} must have each id on a line"


KEYS = ["agents.stallSeconds", "agents.command.mine", "agents.mcp", "app.theme", "smartRouting.policy", "keys.task.new"]
LINES = [
    *("[agents]", "[agents.command]", "[app]", "[keys]", "[keys.task]", "[[app]]", "[smartRouting]", "# a note", ""),
    *("stallSeconds = 5", "agents.stallSeconds = 6", "agents.mcp = true", "command.mine = 'a b'", "mine = 'c'"),
    *("theme = 'light'", "app = {theme = 'light'}", "app = {}", "agents = {stallSeconds = 7, mcp = false}"),
    *("new = 'f6'", "task.new = 'f7'", "keys.task = 'f8'", "policy = '''", "'''", "policy = 1979-05-27", "policy = ["),
    *("[" * 500, "a." * 500 + "a = 1", "stallSeconds = " + "9" * 5000, "stallSeconds = nan", 'policy = "\\ud800"'),
]
VALUES = st.none() | st.booleans() | st.integers(0, 9) | st.sampled_from(["light", "dark"]) | st.text(max_size=5)


@settings(max_examples=100)
@given(
    lines=st.lists(st.sampled_from(LINES) | st.text(max_size=4), max_size=5),
    end=st.sampled_from(["", "\n"]),
    key=st.sampled_from(KEYS),
    raw=VALUES,
)
def test_any_file_is_read_or_refused_and_a_write_changes_only_its_key(tmp_path_factory, lines, end, key, raw):
    (path := tmp_path_factory.getbasetemp() / "settings.toml").write_text("\n".join(lines) + end)
    definition = find_definition(key)
    try:
        before = Settings(path, mock.Mock()).read()
        value = None if raw is None else definition.parse(raw)
    except CockpitError:
        return
    Settings(path, mock.Mock()).write(definition, value)
    after = Settings(path, mock.Mock()).read()
    assert {key: None, **after} == {**before, key: definition.default if value is None else value}
