"""Actions for automation: Fleet Runs and their nodes, Autoruns, and the hotkeys of hooks.

The palette loads this module to check which actions apply, so the slowest imports are inside their functions.
"""

from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.fleets import NodeKind, NodeStatus, Run, RunNode, RunSummary
from cockpit_server.protocol.operations.fleets import ListRuns, PauseRun, ReadOutput, ResumeRun, RetryNode, StopRun
from cockpit_server.protocol.tasks import Task
from cockpit_server.protocol.text import one_line, plain
from cockpit_tui.actions.context import Context
from cockpit_tui.actions.navigation import enter_task, show, show_ask
from cockpit_tui.dialogs.chooser import Choice, Chooser, confirmation
from cockpit_tui.dialogs.text_dialog import FactsDialog
from cockpit_tui.rendering.fleets import RUN_BADGES

_SHOWN_CHARACTERS = 8_000
_NOT_ENDED = (NodeStatus.PENDING, NodeStatus.RUNNING, NodeStatus.AWAITING_APPROVAL, NodeStatus.EXCLUDED)


def open_run(context: Context) -> Run | None:
    view = context.screen.centre.fleet
    return view.run if view.display else None


def node_at_cursor(context: Context) -> RunNode | None:
    view = context.screen.centre.fleet
    return view.selected_node if view.is_active else None


def task_of_open_run(context: Context) -> Task | None:
    return context.session.navigation.task if open_run(context) else None


def has_ended(node: RunNode) -> bool:
    return node.status not in _NOT_ENDED


async def choose_run(context: Context) -> None:
    if not (runs := (await context.call(ListRuns())).runs):
        context.notify("No Runs yet. `cockpit fleet list` has Fleets to try.")
    elif run := await context.open_dialog(Chooser("Fleet Runs", list(map(_choice, runs)))):
        enter_task(context, await context.find_task(run.task_id))


async def open_node(context: Context, node: RunNode) -> None:
    if node.ask_id in context.session.state.asks:
        show_ask(context, node.ask_id)
    elif node.task_id:
        show(context, await context.find_task(node.task_id))
    elif run := open_run(context):
        found = await context.call(ReadOutput(run_id=run.run_id, node=node.id))
        report = plain(found.report).strip()[-_SHOWN_CHARACTERS:]
        facts = {"State": node.status, "Error": node.error, "File": found.log_path}
        facts["Log" if node.type is NodeKind.COMMAND else "Report"] = report
        await context.open_dialog(FactsDialog(node.id, facts))


async def retry_node(context: Context, node: RunNode) -> None:
    run = open_run(context)
    message = f"{node.id} and all that follows from it will be done again."
    if run is None or not await context.open_dialog(confirmation("Retry", message, "Retry")):
        return
    again = RetryNode(run_id=run.run_id, node=node.id, environment=context.session.environment)
    try:
        await context.call(again)
    except CockpitError as error:
        if error.code != Code.FLEET_ITERATIONS_EXHAUSTED:
            raise
        if await context.open_dialog(confirmation("Retry", "A loop has used all its iterations.", "Grant one more")):
            await context.call(again.model_copy(update={"grant_iterations": 1}))


async def pause_run(context: Context, run: Run) -> None:
    await context.call(PauseRun(run_id=run.run_id))


async def resume_run(context: Context, run: Run) -> None:
    await context.call(ResumeRun(run_id=run.run_id, environment=context.session.environment))


async def stop_run(context: Context, run: Run) -> None:
    if await context.open_dialog(
        confirmation("Stop the Run", "The nodes at work are ended. It can be resumed.", "Stop")
    ):
        await context.call(StopRun(run_id=run.run_id))


def _choice(run: RunSummary) -> Choice[RunSummary]:
    badge = RUN_BADGES[run.status]
    return Choice(run, one_line(run.title, 40), run.run_id, (f"{badge.glyph} {badge.word:<9}", badge.style))


async def open_autoruns(context: Context) -> None:
    from cockpit_tui.dialogs.autoruns import AutorunsDialog

    if task_id := await context.open_dialog(AutorunsDialog(context.session)):
        show(context, await context.find_task(task_id))


async def press_hotkey(context: Context, key: str) -> None:
    """Ask the server which hooks have this key, so that a new hook works at once in every open app."""
    from cockpit_server.protocol.operations.hooks import PressHotkey

    with context.showing_errors():
        fired = await context.call(PressHotkey(key=key, task_id=context.task.id if context.task else None))
        if fired.runs:
            context.notify(f"Running {', '.join(run.hook_name for run in fired.runs)}.")
