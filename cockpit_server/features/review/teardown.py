"""Runs a project's teardown command before a worktree is removed. If it fails, the worktree is saved all the same."""

from cockpit_server.features.review.setup import command_for
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.text import one_line, plain
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord

TEARDOWN_SECONDS = 5 * 60
_QUOTED_CHARACTERS = 2_000


async def tear_down(tasks: Tasks, record: TaskRecord) -> str | None:
    """Returns what went wrong."""
    if not (setup := tasks.teardown_of(record)) or not (script := setup.project.teardown_command):
        return None
    key, output = f"teardown {record.id}", ""
    try:
        command = await command_for(tasks, record, setup, script, TEARDOWN_SECONDS)
        await tasks.worktrees.note_teardown(record.id)
        await tasks.commands.prepare(key, command)
        state = await tasks.commands.wait(key)
        output, status = plain(state.output).strip()[-_QUOTED_CHARACTERS:], state.exit_status
        timed_out = f"did not end within {TEARDOWN_SECONDS // 60} minutes"
        failure = None if status == 0 else timed_out if status is None else f"exited with status {status}"
    except (OSError, CockpitError) as error:
        failure = f"could not run: {str(error).rstrip('.')}"
    finally:
        tasks.commands.end(key)
    outcome = f"The teardown {failure}." if failure else "Ran the teardown."
    tasks.transcripts.note(record, f"{outcome}\n$ {script}\n{output}".strip())
    last_line = one_line(output.rpartition("\n")[2], 200) or f"`{one_line(script, 80)}` printed nothing."
    return failure and f"The teardown {failure}: {last_line}"
