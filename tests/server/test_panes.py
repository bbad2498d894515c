"""Panes in a private tmux, and in a fake HerdR."""

import json
import os
import sys

import pytest

from cockpit_server.protocol.operations.lifecycle import CompleteTask, CreateTask
from cockpit_server.protocol.operations.panes import OpenPane, OpenShellPane
from cockpit_server.protocol.operations.reading import ListTasks
from cockpit_server.protocol.operations.settings import SetSetting
from cockpit_server.protocol.operations.specialists import Delegate
from tests.support.desk import as_task
from tests.support.waiting import until

FAKE_HERDR = """
import json, os, sys
with open(os.environ["HERDR_SOCKET_PATH"], "a+") as log:
    print(json.dumps(sys.argv[1:]), file=log)
    log.seek(0)
    calls = [json.loads(line) for line in log]
made = [{"workspace_id": "w_2", "label": call[3], "pane_id": "p_2_1"} for call in calls if call[1] == "create"]
pane = {"pane_id": f"p_{len(calls)}"}
print(json.dumps({"result": {"pane": pane, "root_pane": {"pane_id": "p_2_1"}, "workspaces": made, "panes": made}}))
"""


@pytest.fixture
def own(tmux):
    return tmux.open("", columns=160, rows=40)


@pytest.fixture
def inside(tmux, own):
    return {**os.environ, **tmux.environment(own)}


async def test_a_pane_opens_beside_its_owner_and_closing_it_stops_nothing(desk, puppets, cli, tmux, own, machine):
    create = ["task", "create", "--instruction", "Go", "--name", "#(touch named); x", "--pane"]
    refused = await cli.run(*create)
    assert (refused.json["code"], await desk.call(ListTasks())) == ("multiplexer_required", [])
    assert "Start `tmux`" in refused.json["error"]
    assert await cli.refusal(*create[:-1], "--workspace-group", "api") == (1, "option_conflict")

    cli = cli.with_environment(**tmux.environment(own))
    created = (await cli.run(*create)).json
    task_id, pane = created["data"]["id"], created["pane"]["paneId"]
    puppet = await puppets.prompted(task_id)
    puppet.say("Looking at the fixture")
    await tmux.shows(pane, "Looking at the fixture", "● running  #(touch named); x")
    assert tmux.fact(own, "#{pane_active} #{pane_width} #{pane_height}") == "1 80 40"
    assert "TMUX" not in puppet.launch.process_group.environment

    again = await cli("task", "pane", task_id)
    assert (again["paneId"], again["alreadyOpen"], again["mode"]) == (pane, True, "watch")
    assert await cli.refusal("task", "pane", task_id, "--mode", "attach") == (1, "task_has_no_terminal")
    tmux.run("kill-pane", "-t", pane)
    assert (await cli("task", "get", task_id))["status"] == "running"

    tmux.run("resize-window", "-t", own, "-x", "2", "-y", "2")
    crowded = (await cli.run(*create)).json
    assert (crowded["ok"], crowded["paneError"]["code"]) == (True, "pane_failed")
    assert not list(machine.root.rglob("named"))


async def test_a_task_opens_panes_only_where_its_owner_started_it(desk, working, tmux, own, inside):
    elsewhere, _ = await working()
    refusal = await desk.refusal(OpenPane(task_id=elsewhere.id, environment=inside), as_task(elsewhere))
    assert refusal.code == "multiplexer_required"
    shell = OpenShellPane(task_id=elsewhere.id, environment=inside)
    assert (await desk.refusal(shell, as_task(elsewhere))).code == "forbidden"

    parent, _ = await working(environment={**inside, "PI_TASK_TMUX_SPLIT": "vertical"})
    child, _ = await working(caller=as_task(parent))
    first = await desk.call(OpenPane(task_id=child.id, environment={"PATH": "/nowhere"}), as_task(child))
    await desk.send(elsewhere, "Now from tmux", environment=inside)
    second = await desk.call(OpenPane(task_id=elsewhere.id), as_task(elsewhere))
    sizes = [tmux.fact(pane, "#{pane_width}x#{pane_height}") for pane in (own, first.pane_id, second.pane_id)]
    assert sizes == ["160x20", "80x19", "79x19"]

    tmux.run("kill-pane", "-t", second.pane_id)
    await desk.call(CompleteTask(task_id=child.id))
    await until(lambda: tmux.panes() == [own])


async def test_a_shell_opens_in_a_folder_of_any_name_and_takes_the_focus(desk, working, tmux, inside, machine):
    (folder := machine.workspace / "#(touch expanded) $(touch run);").mkdir()
    task, _ = await working(directory=str(folder))
    pane = (await desk.call(OpenShellPane(task_id=task.id, environment=inside))).pane_id
    await until(lambda: tmux.fact(pane, "#{pane_active} #{pane_current_path}") == f"1 {folder}")
    assert not [*machine.root.rglob("expanded"), *machine.root.rglob("run")]


async def test_with_the_setting_a_specialist_has_a_pane_while_it_works(desk, working, puppets, tmux, own, inside):
    await desk.call(SetSetting(key="panes.specialists", value=True))
    parent, _ = await working(environment=inside, approval_mode="full-access")
    work = CreateTask(instruction="Map the auth flow", agent_type="claude")
    specialist = await desk.call(Delegate(profile="general", task=work), as_task(parent))
    pane = await until(lambda: next((pane for pane in tmux.panes() if pane != own), None))
    puppet = await puppets.prompted(specialist.id)
    await desk.leave()
    await desk.start()
    puppet.say("Mapping the auth flow")
    await tmux.shows(pane, "Mapping the auth flow")
    assert sorted(tmux.panes()) == sorted([own, pane])
    puppet.finish()
    await until(lambda: tmux.panes() == [own])


async def test_a_fake_herdr_gets_a_sibling_pane_or_one_workspace_for_a_group(desk, working, machine, home):
    (program := machine.bin / "herdr").write_text(f"#!{sys.executable} -IS{FAKE_HERDR}")
    program.chmod(0o700)
    log = machine.root / "herdr.log"
    inside = {**os.environ, "TMUX": "none", "HERDR_ENV": "1", "HERDR_PANE_ID": "p_0", "HERDR_SOCKET_PATH": str(log)}
    task, puppet = await working(environment=inside)
    assert "HERDR_PANE_ID" not in puppet.launch.process_group.environment

    for group in (None, "api review", "api review"):
        opened = await desk.call(OpenPane(task_id=task.id, workspace_group=group, environment=inside))
        assert opened.multiplexer == "herdr"
    start = ["--cwd", str(home.path), "--no-focus"]
    command = f"exec env COCKPIT_HOME=. ./bin/cockpit task watch {task.id}"
    assert [call for call in map(json.loads, log.read_text().splitlines()) if call[1] != "list"] == [
        ["pane", "split", "p_0", "--direction", "right", *start],
        ["pane", "run", "p_1", command],
        ["workspace", "create", "--label", "api review", *start],
        ["pane", "run", "p_2_1", command],
        ["pane", "split", "p_2_1", "--direction", "right", *start],
        ["pane", "run", "p_8", command],
    ]

    for script in ("echo '<html>'", "echo 'no such pane' >&2; exit 1"):
        program.write_text(f"#!/bin/sh\n{script}")
        assert (await desk.refusal(OpenPane(task_id=task.id, environment=inside))).code == "pane_failed"
