import json
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image, PdfParser

from cockpit_server.features.studio import manifests
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.operations.autoruns import CreateAutorun, RunAutorun
from cockpit_server.protocol.operations.lifecycle import CreateTask, RemoveTask
from cockpit_server.protocol.operations.projects import CreateProject, MoveTask
from cockpit_server.protocol.operations.settings import SetSetting
from cockpit_server.protocol.operations.studio import ExportBook, GetStudio, ListStudios, SelectArtifact
from cockpit_server.protocol.operations.turns import SetModel
from tests.support.desk import as_task
from tests.support.waiting import until


def entry(*files, name="fox", version=1, **more):
    return {"name": name, "version": version, "files": files, **more}


def listing(*entries, **more):
    return json.dumps({"artifacts": entries, **more})


async def code(desk, operation):
    return (await desk.refusal(operation)).code


async def test_master_tasks_share_a_memory_and_stay_out_of_projects(desk, resting, puppets, home, machine):
    await desk.call(CreateProject(name="All", folders=[str(machine.root)]))
    first, puppet = await resting(directory="master")
    memory = Path(first.directory, "memory.md")
    assert (first.is_master, first.project_id, memory.parent) == (True, None, (home.path / "master").resolve())
    assert "memory.md" in puppet.launch.system_prompt
    assert memory.read_text().startswith("# Memory")

    memory.write_text("Mine")
    autorun = await desk.call(CreateAutorun(instruction="Sum up", minutes=60, directory="master", agent_type="claude"))
    await desk.call(RunAutorun(autorun_id=autorun.id))
    await until(lambda: puppets.started[-1] is not puppet)
    assert "You are a Master task" in puppets.started[-1].launch.system_prompt

    assert await code(desk, MoveTask(task_id=first.id, project="All")) == "task_not_movable"
    assert await code(desk, SetModel(task_id=first.id, agent_type="codex", model="small")) == "agent_switch_unsupported"
    assert (
        await code(desk, CreateTask(instruction="x", branch_from=first.id, agent_type="codex")) == "branch_unsupported"
    )
    for option in ({"project": "All"}, {"worktree": ""}, {"studio": "picturebook"}):
        assert await code(desk, CreateTask(instruction="x", directory="master", **option)) == "option_conflict"
    await desk.call(RemoveTask(task_id=first.id))
    assert memory.read_text() == "Mine"


async def test_a_model_studio_needs_its_toolchain_and_outlives_its_task(desk, resting, home, machine):
    await desk.call(SetSetting(key="studio.openscad", value="stand-in-scad --quiet"))
    assert await code(desk, CreateTask(instruction="A car", studio="model")) == "studio_toolchain_missing"
    assert await code(desk, CreateTask(command="true", studio="picturebook")) == "option_unsupported"
    assert await code(desk, GetStudio()) == "studio_not_found"
    assert not (home.path / "studios").exists()

    (machine.bin / "stand-in-scad").touch(0o755)
    task, puppet = await resting("A car", studio="model", directory=None)
    assert "stand-in-scad --quiet -o" in puppet.launch.system_prompt
    assert await code(desk, SelectArtifact()) == "artifact_not_found"
    workspace = Path(task.directory)
    (workspace / "car.STL").touch()
    checks = [{"name": name, "status": name} for name in ("pass", "warning", "pass")]
    versions = entry("gone.stl", name="car"), entry("car.STL", name="car", version=2, checks=checks)
    (workspace / "artifacts.json").write_text("\ufeff" + listing(*versions) + "\r\n", encoding="utf-8")
    assert (await desk.call(SelectArtifact(), as_task(task))).version == 2
    assert await code(desk, ExportBook(studio=task.id)) == "option_unsupported"

    await desk.call(RemoveTask(task_id=task.id))
    (studio,) = (await desk.call(ListStudios())).studios
    assert (studio.id, studio.task_ids) == (task.studio_id, [])
    assert [(it.status, it.files[0].is_missing) for it in studio.artifacts] == [(None, True), ("warning", False)]
    assert (await desk.create(directory=studio.directory)).studio_id == studio.id

    (workspace / "artifacts.json").write_text("{")
    assert "line 1" in (await desk.call(ListStudios())).studios[0].problem
    assert await code(desk, GetStudio(studio=studio.id)) == "studio_manifest_invalid"


async def test_pages_are_bound_in_order_and_a_failure_keeps_the_last_export(desk, resting):
    task, _ = await resting("A fox", studio="picturebook", directory=None)
    workspace = Path(task.directory)
    Image.new("RGBA", (30, 20)).save(workspace / "z.png")
    Image.new("RGB", (40, 20), "red").save(workspace / "a.jpg")
    Image.new("I;16", (8, 8), 2**15).save(workspace / "grey.png")
    pages = entry("z.png", "a.jpg", "grey.png")
    (workspace / "artifacts.json").write_text(listing(pages, title="Fox & <子>", language="ja"))

    *_, pdf, epub = (file.path for file in (await desk.call(ExportBook(), as_task(task))).files)
    (workspace / "a.jpg").write_text("no image")
    assert await code(desk, ExportBook()) == "picturebook_export_failed"

    with PdfParser.PdfParser(pdf) as document:
        assert (len(document.pages), document.info.Title) == (3, "Fox & <子>")
    with zipfile.ZipFile(epub) as book:
        assert book.namelist()[0] == "mimetype"
        parsed = {
            name: ElementTree.fromstring(book.read(name)) for name in book.namelist() if name.endswith(("ml", "opf"))
        }
        assert parsed["book.opf"].findtext(".//{*}title") == "Fox & <子>"
        assert {item.get("href") for item in parsed["book.opf"].findall(".//{*}item")} <= set(book.namelist())
        cover = Image.open(book.open("1.jpg"))
        assert (cover.size, cover.getpixel((0, 0))) == ((30, 20), (255, 255, 255))
        assert Image.open(book.open("3.jpg")).getpixel((0, 0)) == (128, 128, 128)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (listing(entry("../other.png")), "leads out"),
        (listing(entry("/other.png")), "leads out"),
        (listing(entry("link/other.png")), "leads out"),
        (listing(entry("latin/a.png")), "not UTF-8"),
        (listing(entry("run.desktop")), "must end in"),
        (listing(entry("a.png", name="../up")), "artifacts.0.name"),
        (listing(entry("a.png", checks=[{"name": "x", "status": "ok"}])), "artifacts.0.checks.0.status"),
        (listing(entry("a.png"), entry("b.png")), "listed twice"),
        ("", "Invalid JSON"),
        pytest.param(" " * 200_001, "at most 200,000", id="large"),
    ],
)
def test_a_broken_manifest_names_its_cause(tmp_path, text, cause):
    (tmp_path / "link").symlink_to(tmp_path.parent)
    (tmp_path / "latin").symlink_to("caf\udce9")
    (tmp_path / "artifacts.json").write_text(text)
    with pytest.raises(CockpitError, match=cause):
        manifests.artifacts(tmp_path, manifests.read(tmp_path))
