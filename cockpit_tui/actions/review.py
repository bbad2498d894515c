"""Read a task's diff, comment on it and merge it, and configure the set-up of worktrees."""

from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.messages import SendMessage
from cockpit_server.protocol.operations.projects import SetProjectSetup
from cockpit_server.protocol.operations.review import MergeTask, SkipSetup
from cockpit_server.protocol.tasks import ErrorReason, Task
from cockpit_server.protocol.workspaces import SETUP_STEP
from cockpit_tui.actions.context import Context
from cockpit_tui.dialogs.chooser import Choice, Chooser, confirmation
from cockpit_tui.dialogs.form import Form, text_form
from cockpit_tui.rendering.diffs import file_diffstat, visible_path
from cockpit_tui.rendering.labels import counted
from cockpit_tui.state.review import Comment, Rows, as_message
from cockpit_tui.widgets.text_field import TextField

NAMED_FILES = 5


def reviewed_task(context: Context) -> Task | None:
    return context.session.navigation.task if context.screen.centre.diff.is_active else None


def rows(context: Context) -> Rows | None:
    return context.screen.centre.diff.rows if reviewed_task(context) else None


def comment_at_cursor(context: Context) -> Comment | None:
    """A shell task takes no comments, because it would run them as commands."""
    task = reviewed_task(context)
    can_comment = task and Capability.COMMAND not in task.capabilities and rows(context)
    return context.screen.centre.diff.review.comment_at_cursor() if can_comment else None


def has_comments(context: Context) -> bool:
    return bool(context.screen.centre.diff.review.comments)


def is_setting_up(task: Task) -> bool:
    is_running = (task.progress.current_tool or "").startswith(SETUP_STEP)
    return is_running or task.error_reason is ErrorReason.SETUP_FAILED


def open_diff(context: Context, task: Task) -> None:
    context.session.navigation.open(task)
    context.screen.centre.diff.open(task)
    context.screen.go_to(context.screen.centre.diff)


def close_diff(context: Context, _: Task) -> None:
    context.screen.centre.diff.close()
    context.screen.go_to(context.screen.tasks)


async def find_file(context: Context, shown: Rows) -> None:
    choices = [
        Choice(start, visible_path(file.path), aside=(file_diffstat(file).plain, "muted"))
        for start, file in zip(shown.starts, shown.diff.files, strict=True)
    ]
    if (
        row := await context.open_dialog(Chooser("Go to a file", choices, search_hint="Search the changed files"))
    ) is not None:
        context.screen.centre.diff.go_to_row(row, at_top=True)


async def write_comment(context: Context, comment: Comment) -> None:
    view, review = context.screen.centre.diff, context.screen.centre.diff.review

    async def submit(text: str) -> None:
        review.write(comment, text)
        view.refresh_all()

    await context.open_dialog(text_form(f"Comment on {visible_path(comment.location)}", "keep", submit, comment.text))


def delete_comment(context: Context, comment: Comment) -> None:
    context.screen.centre.diff.review.write(comment, "")
    context.screen.centre.diff.refresh_all()


async def send_comments(context: Context, task: Task) -> None:
    review = context.screen.centre.diff.review
    what = counted(len(review.comments), "comment")
    closing = TextField(placeholder="Anything to add? (optional)")

    async def submit() -> None:
        sent = list(review.comments)
        await _send(context, task, as_message(sent, closing.text))
        review.comments = [comment for comment in review.comments if comment not in sent]
        context.notify(f"Sent {what} to {task.name}.")

    await context.open_dialog(Form(f"Send {what} to {task.name}", {"": closing}, submit, "send"))


async def merge(context: Context, task: Task) -> None:
    if not (task.worktree and (shown := rows(context))):
        return
    diff, target = shown.diff, task.worktree.target_branch or "its target"
    facts = [f"{counted(len(diff.files), 'file')}, +{diff.added} −{diff.removed}, from {task.worktree.branch}."]
    facts.append("What is uncommitted is committed first.")
    if has_comments(context):
        facts.append("Your comments have not been sent.")
    if not await context.open_dialog(confirmation(f"Merge {task.name} into {target}?", " ".join(facts), "Merge")):
        return
    try:
        merged = await context.call(MergeTask(task_id=task.id, digest=diff.digest))
    except CockpitError as error:
        if error.code == Code.DIFF_CHANGED:
            context.screen.centre.diff.reload()
        if error.code != Code.MERGE_CONFLICT or Capability.COMMAND in task.capabilities:
            raise
        await _offer_to_resolve(context, task, target, error.details["files"])
        return
    _show_conversation(context, task)
    left_out = f" Left out: {_named(merged.left_out)}." if merged.left_out else ""
    done = f"{target} had it all already." if merged.outcome == "nothing_to_merge" else f"Merged into {target}."
    context.notify(done + left_out)


async def skip_setup(context: Context, task: Task) -> None:
    await context.call(SkipSetup(task_id=task.id))


async def edit_setup(context: Context) -> None:
    projects = context.session.state.projects
    choices = [
        Choice(project, project.name, context.session.shorten(project.folders[0])) for project in projects.values()
    ]
    if (project := await context.open_dialog(Chooser("Whose worktrees?", choices))) is None:
        return
    globs = TextField("\n".join(project.copy_files), placeholder="Such as .env, one on each line")
    command = TextField(project.setup_command or "", placeholder="Such as npm ci; runs outside any sandbox")

    async def submit() -> None:
        copy_files = [line.strip() for line in globs.text.split("\n") if line.strip()]
        await context.call(SetProjectSetup(project=project.id, copy_files=copy_files, command=command.text))
        context.notify(f"New worktrees of {project.name} will be set up so.")

    await context.open_dialog(
        Form(f"New worktrees of {project.name}", {"Copy": globs, "Then run": command}, submit, "save")
    )


async def _offer_to_resolve(context: Context, task: Task, target: str, files: list[str]) -> None:
    choices = [Choice(False, "Leave it"), Choice(True, "Ask the agent to resolve it")]
    problem = f"It conflicts with {target} in {_named(files)}. Nothing was changed."
    if await context.open_dialog(Chooser("Not merged", choices, message=problem)):
        request = f"Commit your work, merge {target} into your branch, resolve the conflicts and commit the merge."
        await _send(context, task, "\n".join([f"{request} These files conflict:", *files]))


async def _send(context: Context, task: Task, text: str) -> None:
    await context.session.outbox.send(SendMessage(task_id=task.id, text=text, environment=context.session.environment))
    _show_conversation(context, task)


def _show_conversation(context: Context, task: Task) -> None:
    if context.screen.centre.diff.task_id == task.id:
        context.screen.centre.diff.close()


def _named(paths: list[str]) -> str:
    more = len(paths) - NAMED_FILES
    return ", ".join(map(visible_path, paths[:NAMED_FILES])) + (f" and {more} more" if more > 0 else "")
