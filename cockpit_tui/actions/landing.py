"""Commit a task's work or merge it, and hand a refusal to its agent."""

from functools import partial

from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.landing import Committed
from cockpit_server.protocol.operations.checks import CancelChecks, GetCheck, QueueMerges
from cockpit_server.protocol.operations.landing import CommitTask, PreviewLanding
from cockpit_server.protocol.operations.messages import SendMessage
from cockpit_server.protocol.operations.review import MergeTask
from cockpit_server.protocol.review import Merged, Strategy
from cockpit_server.protocol.tasks import Task
from cockpit_server.protocol.text import one_line
from cockpit_tui.actions import checks
from cockpit_tui.actions.context import Context
from cockpit_tui.dialogs.landing import Draft, LandingForm, RefusalDialog, Verb
from cockpit_tui.rendering.diffs import named_paths
from cockpit_tui.rendering.labels import counted, error_text
from cockpit_tui.state.review import EVERYTHING

_WARNING_WIDTH = 160
_DONE = {"squashed": "Squashed into", "rebased": "Rebased onto"}
_NOT_DONE = {"merge": "Not merged", "commit": "Not committed"}
# What is left to do once the form has closed: wait for a check, or show a refusal that the agent can mend.
Sequel = QueueMerges | CockpitError | None


async def merge(context: Context, task: Task) -> None:
    await _land(context, task, "merge")


async def commit(context: Context, task: Task) -> None:
    await _land(context, task, "commit")


async def _land(context: Context, task: Task, verb: Verb) -> None:
    view, draft = context.screen.centre.diff, Draft(verb)
    if view.is_active and view.task_id == task.id:
        if view.span != EVERYTHING:
            view.show(EVERYTHING)
            taking = "A merge lands" if verb == "merge" else "A commit draws on"
            context.notify(f"{taking} all of this. Press {context.session.keys[f'diff.{verb}']} again.")
            return
        draft.seen_digest = view.rows.diff.digest if view.rows else None
        draft.has_unsent_comments = bool(view.review.comments)
    load, submit = partial(context.call, PreviewLanding(task_id=task.id)), partial(_submit, context, task, draft)
    cancel = partial(context.call, CancelChecks(task_id=task.id))
    while sequel := await context.open_dialog(LandingForm(task.name, draft, load, submit, cancel)):
        refusal = await _follow_check(context, task, sequel) if isinstance(sequel, QueueMerges) else sequel
        if refusal is None or await _hand_over(context, task, draft, refusal):
            return
        draft.refusal = refusal


async def _submit(context: Context, task: Task, draft: Draft, form: LandingForm[Sequel]) -> Sequel:
    """If this raises, the form stays as it was filled in, and shows the error."""
    fields = {"task_id": task.id, "environment": context.session.environment, **form.chosen}
    try:
        if draft.verb == "commit":
            _announce(context, task, await context.call(CommitTask(**fields)))
            return None
        wanted = MergeTask(strategy=draft.strategy, **fields)
        if (await context.call(GetCheck(task_id=task.id))).command:
            return QueueMerges.of(wanted)
        _announce(context, task, await context.call(wanted))
    except CockpitError as error:
        if error.code == Code.DIFF_CHANGED or not form.is_open:
            _give_up(context, task, f"{_NOT_DONE[draft.verb]}. {error_text(error)}")
        elif _request_to_agent(error, draft.strategy):
            return error
        else:
            draft.refusal = error
            await form.load()
            raise
    return None


async def _follow_check(context: Context, task: Task, queue: QueueMerges) -> CockpitError | None:
    try:
        if merged := await checks.merge_when_checked(context, task, queue):
            _announce(context, task, merged)
    except CockpitError as error:
        if error.code not in (Code.DIFF_CHANGED, Code.MERGE_FAILED):  # the second, if nobody watches any more
            return error
        _give_up(context, task, error_text(error))
    return None


async def _hand_over(context: Context, task: Task, draft: Draft, refusal: CockpitError) -> bool:
    request = _request_to_agent(refusal, draft.strategy)
    can_send = Capability.COMMAND not in task.capabilities  # a shell would run the text
    if request is None or not await context.open_dialog(RefusalDialog(_NOT_DONE[draft.verb], refusal, can_send)):
        return False
    session = context.session
    await session.outbox.send(SendMessage(task_id=task.id, text=request, environment=session.environment))
    _show_conversation(context, task)
    return True


def _announce(context: Context, task: Task, result: Merged | Committed) -> None:
    if isinstance(result, Committed):
        done = f"Committed {counted(len(result.files), 'file')} as {str(result.commit)[:10]}."
        done = done if result.outcome == "committed" else "There was nothing to commit."
    elif result.outcome == "nothing_to_merge":
        done = f"{result.into} had it all already."
    else:
        done = f"{_DONE.get(result.outcome, 'Merged into')} {result.into}."
    left_out = [f"Left out: {named_paths(result.left_out)}."] if result.left_out else []
    _show_conversation(context, task)
    context.notify(" ".join([done, *left_out, *(one_line(warning, _WARNING_WIDTH) for warning in result.warnings)]))


def _give_up(context: Context, task: Task, reason: str) -> None:
    if context.screen.centre.diff.task_id == task.id:
        context.screen.centre.diff.reload()
    context.screen.footer.show_error(one_line(reason, _WARNING_WIDTH))


def _request_to_agent(error: CockpitError, strategy: Strategy) -> str | None:
    """None if the agent cannot help."""
    details = error.details
    match error.code:
        case Code.HOOK_REFUSED:
            return request_about_hook(error)
        case Code.MERGE_CONFLICT:
            into = details["into"]
            how = f"merge {into} into your branch, resolve the conflicts and commit the merge"
            if strategy == "rebase":
                how = f"rebase your branch onto {into}, and resolve the conflicts"
            return "\n".join([f"Commit your work, {how}. These files conflict:", *details["files"]])
    return None


def request_about_hook(error: CockpitError) -> str:
    hook, output = error.details["hook"], error.details["output"]
    return (
        f"The repository's {hook} hook refused a commit of your work. Fix what it reports, and do "
        f"not change or skip the hook. It printed:\n\n{_quoted(output or '(nothing)')}"
    )


def _quoted(output: str) -> str:
    return "\n".join(f"    {line}" for line in output.split("\n"))


def _show_conversation(context: Context, task: Task) -> None:
    if context.screen.centre.diff.task_id == task.id:
        context.screen.centre.diff.close()
