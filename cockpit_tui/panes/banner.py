"""The banner under the conversation says what the open task is doing, or what is wrong and how to fix it."""

from contextlib import suppress

from rich.text import Text
from textual.strip import Strip

from cockpit_server.protocol.agents import UiMode
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.operations.moving import Alternative, ListAlternatives
from cockpit_server.protocol.tasks import Phase, Task
from cockpit_server.protocol.text import one_line
from cockpit_tui.rendering.checks import check_hint, check_remark, mark_of
from cockpit_tui.rendering.diffs import conflict_warning
from cockpit_tui.rendering.forge import forge_facts
from cockpit_tui.rendering.labels import counted, hints
from cockpit_tui.rendering.painter import styled
from cockpit_tui.rendering.status import OFFLINE, TODO_LOOKS, badge_of, context_gauge, name_of
from cockpit_tui.state.cursor import scrolled_to_show
from cockpit_tui.state.session import Session
from cockpit_tui.state.tasks import can_resume, is_limited, is_signed_out, was_cut_short, why_offline
from cockpit_tui.widgets.lines import AgeLabels, FittedView
from cockpit_tui.widgets.workers import start

MESSAGE_CHARACTERS = 240
MESSAGE_LINES = 2
STATE_COLUMNS = 16  # what the right of the last line leaves to the state, at the least
LINES_OF_SCREEN_FOR_EACH_TODO = 7


class Banner(FittedView):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.is_answering = False  # whether this task's request or Ask is on screen with its own keys
        # The account or agent that the open task could continue with at its usage limit.
        self.alternative: Alternative | None = None
        self._limit: tuple[str, int] | None = None
        self._ages = AgeLabels(self, session.clock)

    def on_mount(self) -> None:
        self._session.state.changed.subscribe(lambda _: self.redraw())
        self._session.connection.changed.subscribe(self.redraw)
        self._session.navigation.changed.subscribe(self._follow_limit)

    def draw(self, width: int, height: int) -> list[Strip]:
        navigation = self._session.navigation
        if (task := navigation.task) is None:
            return self._draw_cut_short(width)
        if cause := why_offline(task):
            text = styled(("offline  ", "waiting"), one_line(cause, MESSAGE_CHARACTERS))
            return self.painter.wrap_indented(styled(("◌ ", "waiting")), Text("  "), text, width)
        if navigation.is_unlisted or task.phase is Phase.COMPLETED:
            return self.painter.wrap(self._closed_text(task), width)
        state = self._draw_error(task, width) if task.error_reason else [self._draw_activity(task, width)]
        if switch := task.pending_agent_switch:
            target = " · ".join(filter(None, (switch.agent_type, switch.model, switch.effort)))
            text = styled(("⇄ ", "accent"), ("your next message moves it to ", "muted"), target)
            state.insert(0, self.painter.line(text, width))
        state = [*self._draw_todos(task, width), *state]
        if goal := task.goal:
            text = styled(("◎ ", "accent"), (f"goal {goal.state} · ", "muted"), one_line(goal.objective, width))
            return [self.painter.line(text, width), *state]
        return state

    def _draw_todos(self, task: Task, width: int) -> list[Strip]:
        """As many as there is room for, around the first that is not done. A finished list goes with its turn."""
        todos, done = task.todos, sum(todo.status == "completed" for todo in task.todos)
        if not todos or task.ui_mode is UiMode.TERMINAL or (done == len(todos) and not task.turn_id):
            return []
        room = 1 if self.is_answering else max(self.app.size.height // LINES_OF_SCREEN_FOR_EACH_TODO, 1)
        current = next((index for index, todo in enumerate(todos) if todo.status != "completed"), len(todos) - 1)
        first = scrolled_to_show(current - 1, range(current, current + 1), room, len(todos))
        lines: list[Strip] = []
        count = styled((f"{done} of {len(todos)} done", "muted"))
        for todo in todos[first : first + room]:
            glyph, glyph_style, style = TODO_LOOKS[todo.status]
            text = styled((f"{glyph} ", glyph_style), (one_line(todo.text, width), style))
            lines.append(self.painter.line(text, width, None if lines else count))
        return lines

    def _follow_limit(self) -> None:
        task = self._session.navigation.task
        limit = (task.id, task.latest_report_seq) if task and is_limited(task) else None
        if limit != self._limit:
            self._limit, self.alternative = limit, None
            self.workers.cancel_node(self)
            if limit:
                start(self, self._find_alternative, limit[0])

    async def _find_alternative(self, task_id: str) -> None:
        # Without a suggestion, the key opens the list of alternatives, which shows the error.
        with suppress(CockpitError):
            listing = ListAlternatives(task_id=task_id, environment=self._session.environment)
            self.alternative = next(iter(await self._session.client.call(listing)), None)
            self._session.guard.mark_changed(task_id)
            self.redraw()

    def _draw_cut_short(self, width: int) -> list[Strip]:
        if not (count := len(self._session.state.cut_short)):
            return []
        notice = styled((f"◌ The server stopped and cut {counted(count, 'task')} short.  ", "waiting"))
        return self.painter.wrap(notice + hints((self._session.keys["tasks.carry-on"], "resume")), width)

    def _closed_text(self, task: Task) -> Text:
        if task.phase is not Phase.COMPLETED:
            return styled(("This task is no longer on the list.", "muted"))
        return styled(("✓ completed  ", "muted")) + hints((self._session.keys["task.reopen"], "bring it back"))

    def _draw_error(self, task: Task, width: int) -> list[Strip]:
        badge = badge_of(task)
        # A terminal's message repeats the end of its screen, which is right above.
        length = width // 2 if task.ui_mode is UiMode.TERMINAL else MESSAGE_CHARACTERS
        reset_at = task.usage_limit_reset_at
        reset = f"Resets {reset_at.astimezone():%a %H:%M}. " if reset_at else ""
        text = styled((f"{badge.word}  ", badge.style), reset, one_line(task.error_message or "", max(length, 2)))
        indent, hint = Text("  "), self._recovery_hint(task)
        what = self.painter.wrap_indented(styled((f"{badge.glyph} ", badge.style)), indent, text, width)
        step = (
            self.painter.wrap_indented(indent, indent, styled((task.next_step, "muted")), width)
            if task.next_step and not task.kept_by
            else []
        )
        keys = self.painter.wrap_indented(indent, indent, hint, width) if hint else []
        # The keys are never cut off. The message is shortened first, because the conversation has it too.
        room = max(self.app.size.height // 3 - len(keys), 1)
        if len(what) > (kept := max(min(room - len(step), MESSAGE_LINES), 1)):
            cut = what[kept - 1].crop(0, width - 1)
            what = [*what[: kept - 1], Strip.join([cut, self.painter.line(Text("…"), 1)])]
        return [*(what + step)[:room], *keys]

    def _recovery_hint(self, task: Task) -> Text:
        keys, cut_short = self._session.keys, len(self._session.state.cut_short)
        if task.kept_by:
            return hints((keys["crew.go-on"], "start" if task.paused == "stopped" else "retry now"))
        if task.start_failed:
            return hints((keys["task.retry-start"], "start again"))
        if task.session_unrecoverable:
            return hints((keys["task.recover"], "fresh session"))
        if is_signed_out(task):
            return hints((keys["task.signed-in"], "reconnect"))
        if alternative := self.alternative:
            return hints((keys["task.continue"], f"continue with {name_of(alternative)} ({alternative.provider})"))
        if was_cut_short(task) and cut_short > 1:
            return hints((keys["tasks.carry-on"], f"resume all {cut_short}"))
        return hints((keys["task.resume"], "resume")) if can_resume(task) else Text()

    def _draw_activity(self, task: Task, width: int) -> Strip:
        """Always draw exactly one line, so that a terminal keeps its size from turn to turn."""
        badge, keys, progress = badge_of(task, self._session.connection), self._session.keys, task.progress
        facts, hint = [], Text()
        if badge is OFFLINE:
            facts.append("it was in a turn when the server was last heard")
        elif task.phase is Phase.WORKING and progress.turn_started_at:
            facts.append(self._ages.since(progress.turn_started_at))
            facts += [counted(progress.turn_tool_call_count, "tool")] if progress.turn_tool_call_count else []
            facts += [one_line(progress.current_tool, width)] if progress.current_tool else []
        elif (task.turn_requests or task.has_pending_ask) and not self.is_answering:
            hint = hints((keys["attention.next"], "answer"))
        elif task.paused == "stopped":
            facts.append("its queue waits")
            hint = hints((keys["crew.go-on"], "start"))
        elif task.kept_by:
            hint = hints((keys["crew.menu"], "Crew menu"))
        elif mark_of(task) and task.phase is Phase.RESTING:
            facts += filter(None, [check_remark(task, self._session.state)])
            hint = check_hint(task, self._session)
        elif task.phase is Phase.RESTING and task.ui_mode is UiMode.VISUAL and (about_forge := forge_facts(task)):
            facts += about_forge
            hint = hints((keys["pr.show"], "pull request" if task.pull_request else "trust it"))
        elif task.is_asleep:
            facts.append("asleep until its next message")
        elif task.is_taken_over:
            facts.append("quit it to come back")
        elif task.needs_resume and task.ui_mode is UiMode.TERMINAL:
            facts.append("its program has ended" if task.exit_code is None else f"exit {task.exit_code}")
            hint = hints((keys["task.resume"], "resume"))
        state = styled(badge.label, (" · ".join(["", *facts]), "muted"))
        if warning := conflict_warning(task, self._session.state):
            state += styled("  ") + warning
        both = Text("  ").join(filter(None, [context_gauge(task.context) if task.context else None, hint]))
        least = state.cell_len if mark_of(task) else STATE_COLUMNS
        return self.painter.line(state, width, both if both.cell_len + least < width else hint)
