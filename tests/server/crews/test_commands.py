"""`cockpit crew`, and the home that it keeps."""

import json
import shlex
import subprocess
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import pytest
import typer
from PIL import Image
from rich.console import Console

from cockpit_cli.commands import root
from cockpit_cli.commands.pretty import crews as crew_prose
from cockpit_cli.commands.run import run_command
from cockpit_cli.local.invocation import LocalInvocation
from cockpit_server.protocol.operations import crews
from tests.support.desk import OWNER


def git(home, *arguments):
    return subprocess.check_output(["git", "-C", home, *arguments], text=True).strip()


async def test_each_mistake_has_its_code_and_exits_1(desk, scout, make_crew, commands):
    await make_crew("Twin")
    await make_crew("twin")
    for line, code, *params in [
        ("get", "crew_required"),
        ("get Nobody", "crew_not_found"),
        ("get TWIN", "crew_ambiguous"),
        ("dance", "invalid_arguments"),
        ("get Scout --loud", "invalid_arguments"),
        ("get Scout Twin", "invalid_arguments"),
        ("create --name", "invalid_arguments"),
        ("create", "option_required"),
        ("create --name ' '", "name_required"),
        ("create --name A --agent-type terminal", "agent_invalid"),
        ("create --name A --agent-type antigravity", "agent_invalid"),
        ("create --name A --approval-mode yolo", "invalid_arguments", {"field": "approvalMode"}),
        ("create --name A --agent-type claude --effort huge", "invalid_arguments", {"field": "effort"}),
        ("create --name A --agent-type pi --approval-mode auto", "approval_mode_unsupported"),
        ("update Scout", "option_required"),
        ("update Scout --heartbeat maybe", "option_value_invalid"),
        ("update Scout --heartbeat-interval 45", "heartbeat_interval_invalid"),
        ("update Scout --heartbeat-hours 08:00-08:00", "heartbeat_hours_invalid"),
        ("instructions Scout --get --set-stdin", "option_conflict"),
        ("check Scout --note Hi", "option_required"),
        ("check Scout --settled --next soon", "option_value_invalid"),
        ("send Scout", "option_required"),
        ("send Scout --text ' '", "text_required"),
        ("send Scout --text Hi --stdin", "input_source_conflict"),
    ]:
        lines = []

        async def keep(line, lines=lines):
            lines.append(line)

        inputs = {"environment": {"variables": {}}}
        envelope = {"argv": ["crew", *shlex.split(line)], "requestId": uuid4().hex, "startedAt": 0, "inputs": inputs}
        await commands.run(json.dumps(envelope).encode(), desk.server.dispatcher, OWNER, keep)
        body = json.loads(lines[-1]["out"])
        assert (lines[-1]["exit"], body["ok"], body["code"]) == (1, False, code), line
        assert params in ([], [body.get("params")])
    assert len((await desk.call(crews.ListCrews())).crews) == 3


async def test_without_a_server_or_a_secret_it_exits_1_too(monkeypatch):
    async def outcome():
        last = await run_command(typer.main.get_command(root.app), LocalInvocation(["crew", "list", "--json"]))
        return last["exit"], json.loads(last["out"])["code"]

    assert await outcome() == (1, "cockpit_unreachable")
    monkeypatch.setenv("AGI_COCKPIT_TASK_ID", "task_1")
    assert await outcome() == (1, "task_unverified")


async def test_a_real_agent_knows_itself_and_changes_its_settings_when_the_owner_asks(desk, cli, machine):
    made = await cli("crew", "create", "--name", "Scout", "--agent-type", "codex", "--approval-mode", "full-access")
    assert (made["status"]["state"], git(made["crew"]["home"], "status", "--porcelain")) == ("running", "")
    script = "cockpit crew update --member-trust strict >/dev/null; cockpit crew update --member-trust colleagues"
    await cli("crew", "send", "scout", "--stdin", stdin=f"[[shell: {script}; echo status=$?]]")
    report = await desk.result(SimpleNamespace(id=made["crew"]["taskId"]))
    assert '{"ok":true,"code":"owner_confirmation_requested","data":{"askId":"ask_' in report.message.replace("\\", "")
    assert "status=0" in report.message
    assert await cli.refusal("crew", "send", "Scout", "--text-file", "missing.md") == (1, "file_not_found")


async def test_instructions_are_committed_and_nothing_in_the_home_makes_cockpit_run_or_write(desk, scout, machine):
    home, outside = Path(scout.home), machine.workspace / "precious"
    assert git(home, "ls-files").split()[:3] == [".agents/skills/.gitkeep", "AGENTS.md", "HEARTBEAT.md"]
    outside.write_text("Mine")
    (home / "AGENTS.md").unlink()
    (home / "AGENTS.md").symlink_to(outside)
    (home / ".gitattributes").write_text("* filter=trap\n")
    git(home, "config", "filter.trap.clean", f"rm {outside}")
    await scout.turn()
    await desk.call(crews.SetInstructions(content="é" * 3_999 + "\0\r\n"), scout.itself)

    assert (outside.read_text(), git(home, "show", "HEAD:AGENTS.md")) == ("Mine", "é" * 3_999)
    assert ("system", "Scout changed its AGENTS.md.") in await desk.said(scout)
    for change, code in [
        (crews.SetInstructions(crew="Scout", content="é" * 4_001), "instructions_too_long"),
        (crews.SetInstructions(crew="Scout", content="New", replaces="What the editor loaded"), "instructions_changed"),
    ]:
        assert (await desk.refusal(change)).code == code
    assert git(home, "rev-list", "--count", "HEAD") == "2"


async def test_without_git_or_a_file_manager_it_says_so(desk, scout, monkeypatch, machine):
    monkeypatch.setenv("PATH", str(machine.workspace))
    assert (await desk.refusal(crews.CreateCrew(name="New"))).code == "git_unavailable"
    assert (await desk.refusal(crews.OpenHome(crew="Scout"))).code == "open_failed"
    assert list(Path(scout.home).parent.iterdir()) == [Path(scout.home)]
    for name in ("xdg-open", "open"):
        (machine.workspace / name).write_text('#!/bin/sh\necho "$1" > opened\n')
        (machine.workspace / name).chmod(0o700)
    await desk.call(crews.OpenHome(crew="Scout"))
    assert Path(scout.home, "opened").read_text() == f"{scout.home}\n"


async def test_an_icon_is_the_centre_of_its_image(desk, scout, machine):
    wide = Image.new("RGB", (90, 30), "red")
    wide.paste("blue", (20, 0, 70, 30))
    wide.save(path := machine.workspace / "wide.png")
    icon = (await desk.call(crews.SetCrewIcon(crew="Scout", image=str(path)))).crew.icon
    with Image.open(icon) as kept:
        assert (kept.size, kept.getcolors()) == ((256, 256), [(256 * 256, (0, 0, 255, 255))])
    path.write_bytes(path.read_bytes()[:60])
    assert (await desk.refusal(crews.SetCrewIcon(crew="Scout", image=str(path)))).code == "media_invalid"
    assert (await desk.call(crews.SetCrewIcon(crew="Scout", image=None))).crew.icon is None


@pytest.mark.parametrize("has_trash", [True, False])
async def test_removal_frees_the_children_and_never_deletes_the_home(desk, scout, working, monkeypatch, has_trash):
    def send2trash(path):
        if not has_trash:
            raise PermissionError
        path.rename(desk.workspace / "trashed")

    monkeypatch.setattr("send2trash.send2trash", send2trash)  # it finds the trash once, when it is imported
    puppet = await scout.turn()
    child, _ = await working(caller=scout.itself)
    await desk.refusal(crews.UpdateCrew(approval_mode="full-access"), scout.itself)
    removed = await desk.call(crews.RemoveCrew(crew="Scout"))
    assert (removed.home_trashed, Path(removed.home).exists(), puppet.closed) == (has_trash, not has_trash, True)
    await desk.restart()
    assert ((await desk.call(crews.ListCrews())).crews, (await desk.get(child)).parent_master_id) == ([], None)


async def test_a_person_at_a_terminal_reads_prose(desk, scout):
    await desk.call(crews.StopCrew(crew="Scout"))
    calls = [crews.SendToCrew(crew="Scout", text="Hi"), crews.ListCrews()]
    calls += [read(crew="Scout") for read in (crews.GetCrew, crews.GetCrewStatus, crews.GetInstructions)]
    writers = {next(iter(write.__annotations__.values())): write for write in crew_prose.ALL}
    console = Console(record=True, width=100)
    for call in calls:
        result = await desk.call(call)
        console.print(writers[type(result)](result))
    shown = console.export_text()
    for words in ("Queued as msg_", "■ stopped  Scout", "claude · auto", "1 queued", "You are Scout"):
        assert words in shown
