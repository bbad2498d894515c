import json

import pytest

from cockpit_server.features.suggestions import Paths
from cockpit_server.protocol.operations.lifecycle import RemoveTask
from cockpit_server.protocol.operations.suggestions import SuggestCommands, SuggestFiles, SuggestPrompts
from tests.support.desk import OWNER, as_task

FILES = ["src/auth/login.py", "src/blog.py", "README.md", "Readme.md", ".env", "docs/log/a.md", "bad\nname", "c++/[x]"]


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("log", ["docs/log/", "src/auth/login.py", "src/blog.py", "docs/log/a.md"]),
        ("./SRC/", ["src/", "src/auth/", "src/blog.py", "src/auth/login.py"]),
        ("salpy", ["src/auth/login.py"]),
        ("", ["c++/", "docs/", "README.md", "Readme.md"]),
        ("+/[x]", ["c++/[x]"]),
        ("name", []),
    ],
)
def test_the_likest_paths_come_first(text, paths):
    assert Paths(FILES).like(text, 4) == paths


async def test_files_outside_git_and_the_owners_own_prompts_are_suggested(desk, puppets):
    call = desk.server.dispatcher.call
    for name in ("a/b.txt", ".cache/b.txt"):
        (desk.workspace / name).parent.mkdir()
        (desk.workspace / name).touch()
    assert await call(SuggestFiles(directory=str(desk.workspace), text="b"), OWNER) == ["a/b.txt"]
    assert await call(SuggestFiles(directory=str(desk.workspace / "gone")), OWNER) == []

    task, removed = await desk.create("one"), await desk.create("a secret")
    await desk.create("by an agent", as_task(task))
    for text in ("two", "one"):
        await desk.send(task, text)
    await desk.call(RemoveTask(task_id=removed.id))
    assert await call(SuggestPrompts(), OWNER) == ["one", "two"]


async def test_a_projects_commands_are_listed_with_the_real_agents_own_and_nothing_in_the_folder_runs(desk, machine):
    ran = machine.home / "ran"
    hooks = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {ran}"}]}]}}
    files = {
        "settings.json": json.dumps(hooks),
        "commands/db/reset.md": "\ufeff---\r\ndescription: Reset it\r\nargument-hint: [table]\r\n---\r\nDo so.",
        "skills/pdf/SKILL.md": "---\ndescription: >\n  Reads PDFs\n---\n",
        "skills/inner/SKILL.md": "---\nuser-invocable: false\n---\n",
    }
    for name, text in files.items():
        (path := desk.workspace / ".claude" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    suggest = SuggestCommands(agent_type="claude", directory=str(desk.workspace))
    projects, whole = [listed async for listed in await desk.server.dispatcher.follow(suggest, OWNER)]

    described = [(it.name, it.description, it.hint) for it in projects]
    assert described == [("db:reset", "Reset it", "[table]"), ("pdf", "Reads PDFs", "")]
    assert {"db:reset", "init"} <= {it.name for it in whole}
    assert not ran.exists()
