"""Actions for Crews. A Crew appears in the task list as a task, and its menu has everything else."""

from collections.abc import Awaitable, Callable
from functools import partial

from cockpit_server.protocol.crews import Crew, CrewDetail
from cockpit_server.protocol.mailbox import Message
from cockpit_server.protocol.operations import crews
from cockpit_server.protocol.operations.chats import BeginSetup
from cockpit_server.protocol.tasks import Task
from cockpit_server.protocol.text import one_line
from cockpit_tui.actions import targets
from cockpit_tui.actions.clipboard import to_clipboard
from cockpit_tui.actions.context import Context
from cockpit_tui.actions.navigation import enter_task
from cockpit_tui.dialogs.chooser import Choice, Chooser, confirmation
from cockpit_tui.dialogs.crew import CrewForm
from cockpit_tui.dialogs.crew_discord import DiscordDialog
from cockpit_tui.dialogs.form import text_form
from cockpit_tui.dialogs.text_dialog import FactsDialog
from cockpit_tui.rendering.labels import counted

MenuHandler = Callable[[Context, Crew], Awaitable[None]]


async def create(context: Context) -> None:
    if made := await context.open_dialog(CrewForm(context.session)):
        enter_task(context, await context.find_task(made.crew.task_id))
        context.notify(f"{made.crew.name} is ready. Write to it, or press {context.session.keys['crew.menu']}.")


async def start_or_retry(context: Context, task: Task) -> None:
    if task.paused == "stopped":
        await context.call(crews.StartCrew(crew=task.kept_by, environment=context.session.environment))
    else:
        await context.call(crews.RetryDelivery(crew=task.kept_by))


async def send_again(context: Context, message: Message) -> None:
    if (task := targets.crew_task(context)) and context.claim(message.id):
        await context.call(crews.RetryDelivery(crew=task.kept_by, message_id=message.id))


async def open_menu(context: Context, task: Task) -> None:
    detail = await context.call(crews.GetCrew(crew=task.kept_by))
    if handler := await context.open_dialog(Chooser(detail.crew.name, _menu(detail), message=summary_of(detail))):
        await handler(context, detail.crew)


def _menu(detail: CrewDetail) -> list[Choice[MenuHandler]]:
    pending = sum(connection.get("pending", 0) for connection in detail.status.connections)
    waiting = (f"{pending} waiting", "waiting") if pending else ""
    return [
        Choice(_show_status, "Status", "checks, children and Asks"),
        Choice(_edit_settings, "Settings", "agent, mode, place and checks"),
        Choice(_edit_instructions, "AGENTS.md", "who it is, and what it does"),
        Choice(_open_chat, "Discord", "connect it; people and places", waiting),
        Choice(_choose_icon, "Icon", "its avatar in a chat"),
        Choice(_open_home, "Open its home", "in the file manager"),
        Choice(_stop, "Stop", "its queue stays") if detail.crew.running else Choice(_start, "Start"),
        Choice(_restart, "Restart", "a new session, after what waits now"),
        Choice(_remove, "Remove", "its home goes to the trash"),
    ]


async def _show_status(context: Context, crew: Crew) -> None:
    detail = await context.call(crews.GetCrew(crew=crew.id))
    await context.open_dialog(FactsDialog(crew.name, facts_of(detail, context.session.shorten)))


async def _edit_settings(context: Context, crew: Crew) -> None:
    if saved := await context.open_dialog(CrewForm(context.session, crew)):
        context.notify("Saved. It moves once its turn has ended." if saved.status.restarting else "Saved.")


async def _edit_instructions(context: Context, crew: Crew) -> None:
    loaded = (await context.call(crews.GetInstructions(crew=crew.id))).content

    def save(text: str) -> Awaitable[crews.Instructions]:
        return context.call(crews.SetInstructions(crew=crew.id, content=text, replaces=loaded))

    if await context.open_dialog(text_form(f"AGENTS.md of {crew.name}", "save", save, loaded)):
        context.notify("Saved and committed. Its next session reads it.")


async def _open_chat(context: Context, crew: Crew) -> None:
    if not (await context.call(crews.GetCrew(crew=crew.id))).crew.connections:
        await context.call(BeginSetup(crew=crew.id))
    await context.open_dialog(DiscordDialog(context.session, crew.id, crew.name, partial(to_clipboard, context)))


async def _choose_icon(context: Context, crew: Crew) -> None:
    def save(path: str) -> Awaitable[CrewDetail]:
        return context.call(crews.SetCrewIcon(crew=crew.id, image=context.session.resolve(path) if path else None))

    if saved := await context.open_dialog(
        text_form("The path of an image, or nothing for none", "save", save, multiline=False)
    ):
        context.notify("The icon is set." if saved.crew.icon else "The icon is removed.")


async def _open_home(context: Context, crew: Crew) -> None:
    await context.call(crews.OpenHome(crew=crew.id, environment=context.session.environment))


async def _start(context: Context, crew: Crew) -> None:
    await context.call(crews.StartCrew(crew=crew.id, environment=context.session.environment))


async def _stop(context: Context, crew: Crew) -> None:
    await context.call(crews.StopCrew(crew=crew.id))


async def _restart(context: Context, crew: Crew) -> None:
    await context.call(crews.RestartCrew(crew=crew.id, environment=context.session.environment))


async def _remove(context: Context, crew: Crew) -> None:
    consequences = "Its settings, connections and conversation are deleted. Its home goes to the trash."
    if await context.open_dialog(confirmation(f"Remove {crew.name}", consequences, "Remove")):
        removed = await context.call(crews.RemoveCrew(crew=crew.id))
        stays = f" Its home stays at {context.session.shorten(removed.home)}."
        context.notify(f"Removed {crew.name}.{'' if removed.home_trashed else stays}")


def summary_of(detail: CrewDetail) -> str:
    status = detail.status
    pause = "restarting" if status.restarting else "retrying" if status.delivery_retry else None
    state = pause if pause and status.state == "running" else status.state
    counts = [
        f"{status.queue.queued} queued" if status.queue.queued else "",
        f"{status.queue.unconfirmed} unconfirmed" if status.queue.unconfirmed else "",
        counted(len(status.child_tasks), "child task") if status.child_tasks else "",
    ]
    return " · ".join(filter(None, [state, detail.crew.agent.type, detail.crew.agent.approval_mode, *counts]))


def facts_of(detail: CrewDetail, shorten: Callable[[str], str]) -> dict[str, str]:
    crew, status, heartbeat = detail.crew, detail.status, detail.status.heartbeat
    retry = status.delivery_retry
    last = " ".join(
        filter(None, [heartbeat.last_result, heartbeat.last_skip_reason and f"({heartbeat.last_skip_reason})"])
    )
    facts = {
        "State": summary_of(detail),
        "Retry": retry and f"at {retry.retry_at.astimezone():%H:%M:%S}: {one_line(retry.error or '', 200)}",
        "Restart": status.restart_error and f"failed: {one_line(status.restart_error, 200)}",
        "Home": shorten(crew.home),
        "Last check": heartbeat.last_run_at and f"{heartbeat.last_run_at.astimezone():%a %H:%M} {last}",
        "Next check": f"{heartbeat.next_run_at.astimezone():%a %H:%M}" if heartbeat.next_run_at else "off",
        "Settled": heartbeat.settled
        and f"until {heartbeat.settled.expires_at.astimezone():%H:%M} {one_line(heartbeat.settled.note or '', 200)}",
        "Children": "\n".join(one_line(child.name, 80) for child in status.child_tasks),
        "Asks": "\n".join(one_line(ask.summary, 80) for ask in status.asks),
        "Autoruns": "\n".join(one_line(autorun.get("name") or "", 80) for autorun in status.autoruns),
    }
    return {label: fact for label, fact in facts.items() if fact}
