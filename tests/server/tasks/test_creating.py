import asyncio
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from cockpit_server.protocol import limits
from cockpit_server.protocol.operations.lifecycle import CreateTask, FindCreatedTask, RemoveTask
from cockpit_server.protocol.operations.reading import ListTasks
from cockpit_server.protocol.operations.settings import AddSystemPrompt, RemoveSystemPrompt, ResetSetting, SetSetting
from cockpit_server.tasks.system_prompts import STANDARD
from tests.support.desk import as_task
from tests.support.samples import PNG


@pytest.fixture
def now():
    def clock():
        return datetime.now(UTC) + clock.ahead

    clock.ahead = timedelta()
    return clock


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"directory": "/no/such/folder"}, "directory_not_found"),
        ({"agent_type": "hal"}, "unknown_agent"),
        ({"instruction": " \n"}, "option_required"),
        ({"approval_mode": "yolo"}, "task_approval_mode_invalid"),
        ({"effort": "ultra"}, "invalid_effort"),
        ({"service_tier": "fast"}, "option_unsupported"),
        ({"agent_type": "codex", "service_tier": "slow"}, "invalid_service_tier"),
        ({"command": "ls"}, "option_unsupported"),
        ({"agent_type": "terminal", "approval_mode": "auto"}, "option_unsupported"),
        ({"agent_type": "terminal", "ui_mode": "terminal"}, "option_unsupported"),
        ({"agent_type": "terminal", "command": " "}, "invalid_option"),
        ({"ui_mode": "terminal", "model": "opus"}, "option_unsupported"),
        ({"ui_mode": "terminal", "system_prompt": "cockpit"}, "option_unsupported"),
        ({"system_prompt": "missing"}, "system_prompt_not_found"),
        ({"parent_task_id": "task_0"}, "task_not_found"),
        ({"parent_task_id": "task_0", "top_level": True}, "invalid_option"),
        ({"project": "Nowhere"}, "project_not_found"),
        ({"worktree": "fix"}, "option_conflict"),
        ({"extra_environment": {"AGI_COCKPIT_TASK_ID": "x"}}, "invalid_option"),
        ({"media": ["/no/such.png"]}, "media_invalid"),
        ({"environment": {"PATH": "/nowhere"}}, "agent_not_installed"),
    ],
)
async def test_a_faulty_creation_is_refused_before_any_effect(desk, machine, fields, code):
    refusal = await desk.refusal(CreateTask(**{"instruction": "Go", "agent_type": "claude", **fields}))

    assert (refusal.code, refusal.exit_status) == (code, 1)
    assert await desk.call(ListTasks(all=True)) == []
    assert list((machine.root / "tmp").iterdir()) == []


async def test_a_task_without_a_folder_gets_a_temporary_one_whose_files_outlive_it(desk, resting):
    empty, _ = await resting(directory=None)
    used, _ = await resting(directory=None)
    (Path(used.directory) / "result.txt").write_text("42")
    for task in (empty, used):
        await desk.call(RemoveTask(task_id=task.id))

    assert empty.is_temporary
    assert not Path(empty.directory).exists()
    assert (Path(used.directory) / "result.txt").read_text() == "42"


async def test_the_default_agent_is_the_first_one_installed_unless_a_setting_names_one(desk, puppets, machine):
    (machine.bin / "claude").unlink()
    assert (await desk.create(agent_type=None, environment={"PATH": str(machine.bin)})).agent_type == "codex"
    await desk.call(SetSetting(key="agents.default", value="terminal"))
    assert (await desk.create("", agent_type=None)).agent_type == "terminal"


async def test_the_caller_is_creator_and_by_default_parent(desk, working):
    caller, _ = await working()
    other, _ = await working()
    created = [
        await desk.create(caller=as_task(caller), **fields)
        for fields in ({}, {"top_level": True}, {"parent_task_id": other.id})
    ]
    assert [task.parent_master_id for task in created] == [caller.id, None, other.id]
    assert {task.created_by_task_id for task in created} == {caller.id}
    assert (caller.parent_master_id, caller.created_by_task_id) == (None, None)


async def test_nesting_stops_at_its_limit_and_a_removed_parent_leaves_its_children_to_its_own(desk, puppets):
    line = [await desk.create()]
    while len(line) < limits.TASK_DEPTH:
        line.append(await desk.create(parent_task_id=line[-1].id))
    too_deep = CreateTask(instruction="Go", parent_task_id=line[-1].id)
    assert (await desk.refusal(too_deep)).code == "task_nesting_too_deep"

    await desk.call(RemoveTask(task_id=line[1].id))
    assert (await desk.get(line[2])).parent_master_id == line[0].id


async def test_a_create_key_gives_one_task_to_each_caller_for_ten_minutes_even_across_a_crash(desk, working, now):
    caller, _ = await working()
    first, racing = await asyncio.gather(desk.create(create_key="k"), desk.create(create_key="k"))
    others = await desk.create(create_key="k", caller=as_task(caller))
    await desk.crash()
    replayed = await desk.create(create_key="k")

    assert [task.replayed for task in (first, racing, others, replayed)] == [False, True, False, True]
    assert first.id == racing.id == replayed.id != others.id
    now.ahead = timedelta(minutes=11)
    assert (await desk.refusal(FindCreatedTask(create_key="k"))).code == "task_create_not_found"


async def test_an_image_is_judged_by_its_content_and_copied(desk, working, machine):
    image, impostor, empty = (machine.home / name for name in ("shot.dat", "notes.png", "empty.png"))
    image.write_bytes(PNG)
    impostor.write_text("Just text")
    empty.touch()
    for path, code in {
        impostor: "media_type_unsupported",
        empty: "media_invalid",
        machine.home: "media_invalid",
    }.items():
        assert (await desk.refusal(CreateTask(instruction="Look", media=[str(path)]))).code == code

    task, puppet = await working(media=[str(image)])
    image.unlink()
    [kept] = puppet.images
    assert (kept.suffix, kept.read_bytes()) == (".png", PNG)
    await desk.call(RemoveTask(task_id=task.id))
    assert not kept.exists()


async def test_a_system_prompt_follows_or_replaces_the_standard_one_and_its_loss_is_noted(desk, resting, puppets):
    await desk.call(AddSystemPrompt(name="terse", prompt="Be terse."))
    await desk.call(AddSystemPrompt(name="alone", prompt="Only this.", mode="replace"))
    task, appended = await resting(system_prompt="Terse")
    _, replaced = await resting(system_prompt="alone")
    assert appended.launch.system_prompt == f"{STANDARD}\n\nBe terse."
    assert replaced.launch.system_prompt == "Only this."
    assert (await desk.refusal(AddSystemPrompt(name="TERSE", prompt="x"))).code == "system_prompt_exists"
    assert (await desk.refusal(RemoveSystemPrompt(name="cockpit"))).code == "system_prompt_read_only"

    await desk.call(RemoveSystemPrompt(name="terse"))
    await desk.restart()
    await desk.send(task, "Again")
    assert (await puppets.prompted(task.id)).launch.system_prompt == STANDARD
    assert any("'terse' is gone" in text for _, text in await desk.said(task))


async def test_a_child_gets_its_creators_environment_with_its_own_identity(desk, working, home):
    shell = {**os.environ, "VIRTUAL_ENV": "/venv", "TMUX_PANE": "%3", "CLAUDECODE": "1", "AGI_COCKPIT_CREW_ID": "x"}
    shell["TMUX_TMPDIR"] = "/sockets"
    parent, first = await working(environment=shell, extra_environment={"EXTRA": "1"})
    child, second = await working(caller=as_task(parent), environment={"VIRTUAL_ENV": "/smuggled"})
    inherited, own = first.launch.process_group.environment, second.launch.process_group.environment

    assert (own["VIRTUAL_ENV"], own["EXTRA"], own["AGI_COCKPIT_TASK_ID"]) == ("/venv", "1", child.id)
    assert own["AGI_COCKPIT_SECRET_TASK_TOKEN"] != inherited["AGI_COCKPIT_SECRET_TASK_TOKEN"]
    assert own["TMUX_TMPDIR"] == "/sockets"
    assert not {"TMUX_PANE", "CLAUDECODE", "AGI_COCKPIT_CREW_ID"} & own.keys()
    assert own["PATH"] == f"{home.bin}:{shell['PATH']}"
    assert [path.name for path in home.bin.iterdir()] == ["cockpit"]


async def test_a_command_under_a_new_name_adds_an_agent_whose_tasks_outlast_it(desk, resting):
    assert (await desk.refusal(SetSetting(key="agents.default", value="goose"))).code == "settings_file_invalid"
    await desk.call(SetSetting(key="agents.command.Goose", value="cat acp"))
    task, puppet = await resting(agent_type="goose")
    assert (task.approval_mode, puppet.launch.program[1:]) == ("supervised", ["acp"])

    await desk.call(ResetSetting(key="agents.command.goose"))
    await desk.restart()
    assert (await desk.get(task)).agent_type == "goose"
    assert (await desk.refusal(CreateTask(instruction="x", agent_type="goose"))).code == "unknown_agent"
