"""The default message of a commit. A task's name is often a prompt cut short, and a message must be whole."""

from cockpit_server.tasks.interface import Tasks, titles
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces.git import Git

_LONGEST_SENTENCE = 200
_NAMED_FILES = 3


async def default_message(tasks: Tasks, record: TaskRecord, git: Git, files: list[str]) -> str:
    """The name that a person gave the task, or the first sentence that it was told since its last commit."""
    prompts = [entry for entry in await tasks.transcripts.turn_openings(record) if entry.role == "user"]
    committed_at = int(await git.find("rev-list", "-1", "--no-commit-header", "--format=%ct", "HEAD") or 0)
    if record.command or not prompts:
        asked = ""
        is_named = not titles.is_made_from(record.name, record.command or record.spec.label)
    else:
        prompt = next((entry for entry in prompts if entry.created_at.timestamp() > committed_at), prompts[0])
        asked = titles.whole_sentence(prompt.text)
        is_named = prompt is prompts[0] and not titles.is_made_from(record.name, prompt.text)
    if is_named and (" " in record.name or not asked):  # a name such as fix-login says too little
        return record.name
    return asked if 0 < len(asked) <= _LONGEST_SENTENCE else _of_files(files)


def _of_files(files: list[str]) -> str:
    names = files if len(files) <= _NAMED_FILES else [*files[:2], f"{len(files) - 2} other files"]
    return "Update " + (" and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]])) or "the files")
