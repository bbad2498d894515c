import pytest

from cockpit_server.features.suggestions import Paths
from cockpit_server.protocol.operations.lifecycle import RemoveTask
from cockpit_server.protocol.operations.suggestions import SuggestFiles, SuggestPrompts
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
