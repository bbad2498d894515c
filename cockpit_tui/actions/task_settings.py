"""Change a task's name, pin, project, approval mode, goal, context and folder trust."""

from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.folder_trust import TrustState
from cockpit_server.protocol.operations.folder_trust import DeclineFolder, ReviewTaskFolders, RevokeTrust, TrustFolder
from cockpit_server.protocol.operations.lifecycle import PinTask, RenameTask
from cockpit_server.protocol.operations.projects import CreateProject, MoveTask
from cockpit_server.protocol.operations.reading import PinAnswer
from cockpit_server.protocol.operations.turns import (
    ClearThread,
    CompactThread,
    GetApprovalMode,
    SetApprovalMode,
    StartGoal,
)
from cockpit_server.protocol.tasks import Task
from cockpit_server.protocol.transcript import Entry
from cockpit_tui.actions.context import Context
from cockpit_tui.dialogs.chooser import Choice, Chooser, confirmation, current_mark
from cockpit_tui.dialogs.folder_trust import TrustDialog
from cockpit_tui.dialogs.form import Form, text_form
from cockpit_tui.rendering.status import MODE_MEANINGS
from cockpit_tui.state.task_tree import folder_of
from cockpit_tui.widgets.text_field import TextField


async def toggle_pin(context: Context, task: Task) -> None:
    await context.call(PinTask(task_id=task.id, pinned=not task.is_pinned))
    context.notify(f"{'Unpinned' if task.is_pinned else 'Pinned'} {task.name}.")


async def toggle_answer_pin(context: Context, entry: Entry) -> None:
    if task_id := context.session.navigation.task_id:
        await context.call(PinAnswer(task_id=task_id, answer_id=entry.id, pinned=not entry.pinned))


async def rename(context: Context, task: Task) -> None:
    async def submit(name: str) -> None:
        await context.call(RenameTask(task_id=task.id, name=name))

    await context.open_dialog(text_form("Rename the task", "rename", submit, task.name, multiline=False))


async def compact(context: Context, task: Task) -> None:
    await context.call(CompactThread(task_id=task.id, environment=context.session.environment))


async def clear(context: Context, task: Task) -> None:
    warning = "The agent forgets all that was said. Files stay as they are."
    if await context.open_dialog(confirmation(f"Clear the conversation of {task.name}?", warning, "Clear")):
        await context.call(ClearThread(task_id=task.id, confirm=True))


async def start_goal(context: Context, task: Task, objective: str = "") -> None:
    async def submit(objective: str) -> None:
        await context.call(StartGoal(task_id=task.id, objective=objective, environment=context.session.environment))

    if objective:
        await submit(objective)
    else:
        await context.open_dialog(text_form(f"A goal for {task.name} to work towards", "start", submit))


async def choose_approval_mode(context: Context, task: Task) -> None:
    async def load() -> list[Choice[ApprovalMode]]:
        modes = (await context.call(GetApprovalMode(task_id=task.id))).supported_approval_modes
        return [Choice(mode, mode, MODE_MEANINGS[mode], current_mark(mode == task.approval_mode)) for mode in modes]

    if mode := await context.open_dialog(Chooser(f"Approval mode of {task.name}", load)):
        await context.call(SetApprovalMode(task_id=task.id, approval_mode=mode))


async def move_to_project(context: Context, task: Task) -> None:
    choices = [
        Choice(
            project.id,
            project.name,
            context.session.shorten(project.folders[0]),
            current_mark(project.id == task.project_id),
        )
        for project in context.session.state.projects.values()
    ]
    if project_id := await context.open_dialog(Chooser(f"Move {task.name}", choices, search_hint="Search projects")):
        await context.call(MoveTask(task_id=task.id, project=project_id))


async def create_project(context: Context) -> None:
    session, task = context.session, context.task
    name = TextField(multiline=False)
    folder = folder_of(task) if task and not task.is_temporary else str(session.directory)
    folders = TextField(session.shorten(folder), placeholder="One on each line, the primary one first")

    async def submit() -> None:
        paths = [session.resolve(line) for line in folders.text.split("\n") if line]
        project = await context.call(CreateProject(name=name.text, folders=paths))
        context.notify(f"Created the project {project.name}.")

    await context.open_dialog(Form("New project", {"Name": name, "Folders": folders}, submit, "create"))


async def review_trust(context: Context, task: Task) -> None:
    session = context.session
    reviews = [each for each in (await context.call(ReviewTaskFolders(task_id=task.id))).reviews if each.items]
    if not reviews:
        context.notify("Its folder has no configuration that would run.")
    for shown in reviews:
        is_loaded = shown.state is TrustState.TRUSTED or bool(shown.trusted_in)
        labels = ("Withdraw trust", "Trust it") if is_loaded else ("Go on without it", "Trust it")
        if (is_trusted := await context.open_dialog(TrustDialog(session, shown, *labels))) is None:
            return
        if is_loaded and not is_trusted:
            await context.call(RevokeTrust(directory=shown.directory))
        else:
            decision = TrustFolder if is_trusted else DeclineFolder
            await context.call(
                decision(directory=shown.directory, environment=session.environment, fingerprint=shown.fingerprint)
            )
        outcome = "load" if is_trusted else "go without"
        context.notify(f"From their next turn, agents {outcome} the configuration of {session.shorten(shown.folder)}.")
