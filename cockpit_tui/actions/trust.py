"""Look again at what a task's folders would run."""

from cockpit_server.protocol.folder_trust import TrustState
from cockpit_server.protocol.operations.folder_trust import DeclineFolder, ReviewTaskFolders, RevokeTrust, TrustFolder
from cockpit_server.protocol.tasks import Task
from cockpit_tui.actions.context import Context
from cockpit_tui.dialogs.folder_trust import TrustSheet


async def review(context: Context, task: Task) -> None:
    session = context.session
    reviews = [each for each in (await context.call(ReviewTaskFolders(task_id=task.id))).reviews if each.items]
    if not reviews:
        context.tell("Its folder has no configuration that would run.")
    for shown in reviews:
        is_loaded = shown.state is TrustState.TRUSTED or bool(shown.trusted_in)
        labels = ("Withdraw trust", "Trust it") if is_loaded else ("Go on without it", "Trust it")
        if (is_trusted := await context.ask(TrustSheet(session, shown, *labels))) is None:
            return
        if is_loaded and not is_trusted:
            await context.call(RevokeTrust(directory=shown.directory))
        else:
            decision = TrustFolder if is_trusted else DeclineFolder
            await context.call(
                decision(directory=shown.directory, environment=session.environment, fingerprint=shown.fingerprint)
            )
        outcome = "load" if is_trusted else "go without"
        context.tell(f"From their next turn, agents {outcome} the configuration of {session.shorten(shown.folder)}.")
