"""Move between panes, tasks and rooms, move cursors, and filter the task list."""

from cockpit_server.protocol.agents import UiMode
from cockpit_server.protocol.attention import Need
from cockpit_server.protocol.requests import TurnRequest
from cockpit_server.protocol.tasks import Task
from cockpit_tui.actions import targets
from cockpit_tui.actions.context import Context
from cockpit_tui.panes.pane import Pane
from cockpit_tui.state.navigation import TaskOrRoom


def next_need(context: Context) -> None:
    screen, needs = context.screen, context.session.state.needs
    if not needs:
        context.notify("Nothing needs you.")
        return
    navigation = context.session.navigation
    if not context.visited_needs and screen.active is screen.composer:
        navigation.stay()  # going back now returns here
    if not context.visited_needs:
        shown = targets.under_cursors(context)
        context.visited_needs.update(need.id for need in needs if _request_or_ask_id(need) in shown)
    # The open task's request or Ask comes first, because the banner says that this key answers it.
    if not context.visited_needs:
        needs = sorted(needs, key=lambda need: not (need.task_id == navigation.task_id and _request_or_ask_id(need)))
    if all(need.id in context.visited_needs for need in needs):
        context.visited_needs.clear()
    need = next(need for need in needs if need.id not in context.visited_needs)
    context.visited_needs.add(need.id)
    if need.request:
        show_request(context, need.request)
    elif need.ask:
        show_ask(context, need.ask.id)
    elif need.task:
        screen.go_to(screen.composer)
        context.session.navigation.visit(need.task)


def _request_or_ask_id(need: Need) -> str | None:
    return need.request.request_id if need.request else need.ask.id if need.ask else None


def go_back(context: Context) -> None:
    context.screen.go_to(context.screen.composer)
    context.session.navigation.go_back()


def show(context: Context, target: TaskOrRoom | None) -> None:
    context.screen.go_to(context.screen.composer)
    context.session.navigation.open(target)


def show_request(context: Context, request: TurnRequest) -> None:
    context.screen.requests.select(request)
    context.screen.go_to(context.screen.requests)


def show_ask(context: Context, ask_id: str) -> None:
    context.screen.asks.select(ask_id)
    context.screen.go_to(context.screen.asks)


def enter_task(context: Context, task: Task) -> None:
    """Open a task and focus the pane that takes its input."""
    show(context, task)
    if context.screen.centre.view is context.screen.centre.fleet:
        context.screen.go_to(context.screen.centre.fleet)
    elif task.ui_mode is UiMode.TERMINAL and not task.needs_resume and not task.start_failed:
        context.screen.go_to(context.screen.centre.terminal)


def step_task(context: Context, step: int) -> None:
    if task := context.screen.tasks.neighbour(context.session.navigation.task_id, step):
        show(context, task)


def to_tasks(context: Context) -> None:
    """Start at the open task, so that the next key acts on the one in view."""
    context.screen.tasks.jump(-1)
    context.screen.tasks.select_open_task()
    context.screen.go_to(context.screen.tasks)


def to_last_queued(context: Context) -> None:
    context.screen.centre.queue.jump(1)
    context.screen.go_to(context.screen.centre.queue)


def move(context: Context, step: int) -> None:
    if isinstance(pane := context.screen.active, Pane):
        pane.move(step)


def jump(context: Context, direction: int) -> None:
    if isinstance(pane := context.screen.active, Pane):
        pane.jump(direction)


def page(context: Context, direction: int) -> None:
    """Scroll the focused pane by a page. From the composer, scroll the view above it."""
    screen = context.screen
    if pane := screen.active if isinstance(screen.active, Pane) else screen.centre.view:
        pane.scroll_pages(direction)


def start_filter(context: Context) -> None:
    tasks = context.screen.tasks
    context.screen.go_to(tasks)
    tasks.set_filter(tasks.filter, is_typing=True)


def shorten_filter(context: Context) -> None:
    context.screen.tasks.set_filter(context.screen.tasks.filter[:-1], is_typing=True)


def keep_filter(context: Context) -> None:
    context.screen.tasks.set_filter(context.screen.tasks.filter, is_typing=False)


def clear_filter(context: Context) -> None:
    context.screen.tasks.set_filter("", is_typing=False)
