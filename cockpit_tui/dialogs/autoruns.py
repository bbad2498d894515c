"""The Autoruns, each with its next run and its last result. It ends with the id of a task to open."""

from collections.abc import Awaitable, Callable
from contextlib import aclosing
from datetime import datetime
from functools import partial

from textual.app import ComposeResult
from textual.strip import Strip

from cockpit_server.protocol.autoruns import Autorun, RunStatus
from cockpit_server.protocol.events import AutorunChanged
from cockpit_server.protocol.operations.autoruns import (
    DeleteAutoruns,
    ListAutoruns,
    ListRuns,
    RunAutorun,
    ToggleAutorun,
)
from cockpit_server.protocol.operations.server import FollowEvents
from cockpit_server.protocol.text import one_line
from cockpit_tui.dialogs.autorun_form import AutorunForm
from cockpit_tui.dialogs.chooser import Choice, ChoiceList, Chooser, confirmation
from cockpit_tui.dialogs.dialog import LINE_KEYS, Dialog
from cockpit_tui.rendering.painter import Painter, Part, styled
from cockpit_tui.state.pace import Pace
from cockpit_tui.state.session import Session
from cockpit_tui.widgets.lines import Caption
from cockpit_tui.widgets.work import start

NAME_CELLS, SCHEDULE_CELLS = 20, 18
_NONE_YET = "An Autorun gives a prompt on a schedule, to a new task, an existing task or a Crew. Press n to make one."
_RESULTS = {
    RunStatus.CREATED: ("✓", "good"),
    RunStatus.DELIVERED: ("✓", "good"),
    RunStatus.QUEUED: ("…", "muted"),
    RunStatus.FAILED: ("✗", "bad"),
}


class AutorunsDialog(Dialog[str]):
    SCOPED_CSS = False  # the size is a class of the app
    DEFAULT_CSS = """
    AutorunsDialog .about { height: 5; }
    .-small AutorunsDialog .about { height: 3; }
    AutorunsDialog ChoiceList { max-height: 50vh; }
    .-small AutorunsDialog ChoiceList { max-height: 40vh; }
    """

    def __init__(self, session: Session) -> None:
        super().__init__("Autoruns")
        self._session = session
        self._autoruns: dict[str, Autorun] = {}
        self._is_editing = False
        self._list = ChoiceList[str](self._open_form)
        self._about = Caption(self._draw_about, classes="about")
        self._list.moved.subscribe(self.redraw_captions)

    @property
    def _selected(self) -> Autorun | None:
        return self._autoruns.get(self._list.selected or "")

    def contents(self) -> ComposeResult:
        yield self._list
        yield self._about

    def on_mount(self) -> None:
        start(self, self._perform, self._follow)

    def usable_keys(self) -> list[tuple[str, str]]:
        if not (autorun := self._selected):
            return [("n", "new"), ("esc", "close")]
        keys = [("n", "new"), ("enter", "edit"), ("space", "off" if autorun.enabled else "on"), ("r", "run")]
        return [*keys, ("h", "history"), ("x", "delete"), ("esc", "close")]

    def pace_of(self, key: str) -> Pace:
        return Pace.AFTER_PAUSE if key == "space" else super().pace_of(key)

    def press(self, key: str) -> bool:
        if self._is_editing:
            return True  # it was typed ahead, for the form, and must not run or delete anything
        self.show_problem("")
        deeds = {"space": self._toggle, "r": self._run, "h": self._history, "x": self._delete}
        if step := LINE_KEYS.get(key):
            self._list.scroll_lines(step)
        elif key == "n":
            self._open_form(None)
        elif key == "enter":
            self._list.accept()
        elif key in deeds and self._selected:
            self._act(partial(deeds[key], self._selected))
        else:
            return super().press(key)
        return True

    def _open_form(self, autorun_id: str | None) -> None:
        self._is_editing = True
        self._act(partial(self._edit, self._autoruns.get(autorun_id or "")))

    def _act(self, deed: Callable[[], Awaitable[None]]) -> None:
        start(self.app, self._perform, deed)  # the app's, so that closing cuts no change short

    async def _perform(self, deed: Callable[[], Awaitable[None]]) -> None:
        with self.showing_refusals():
            await deed()

    async def _follow(self) -> None:
        cursor = await self._load()
        async with aclosing(self._session.client.follow(FollowEvents(since=cursor))) as events:
            async for event in events:
                if isinstance(event, AutorunChanged) and event.seq > cursor:
                    cursor = await self._load()

    async def _load(self, wanted: str | None = None) -> int:
        listed = await self._session.client.call(ListAutoruns())
        wanted = wanted or self._list.selected
        self._autoruns = {autorun.id: autorun for autorun in listed.autoruns}
        self._list.offer(list(map(self._row, listed.autoruns)), instead=_NONE_YET)
        if wanted in (ids := list(self._autoruns)):  # by its id, as two may have one name
            self._list.scroll_lines(ids.index(wanted) - ids.index(self._list.selected or ""))
        return listed.cursor

    async def _edit(self, autorun: Autorun | None) -> None:
        saved = await AutorunForm(self._session, autorun).ask(self.app)
        self._is_editing = False
        if saved:
            await self._load(saved.id)

    async def _toggle(self, autorun: Autorun) -> None:
        await self._session.client.call(
            ToggleAutorun(autorun_id=autorun.id, enabled=not autorun.enabled, environment=self._session.environment)
        )

    async def _run(self, autorun: Autorun) -> None:
        await self._session.client.call(RunAutorun(autorun_id=autorun.id, environment=self._session.environment))

    async def _history(self, autorun: Autorun) -> None:
        async def load() -> list[Choice[str | None]]:
            runs = (await self._session.client.call(ListRuns(autorun_id=autorun.id))).runs
            return [
                Choice(
                    run.task_id,
                    self._time(run.at),
                    one_line(run.detail or ("" if run.scheduled_at else "by hand"), 200),
                    _result(run.status),
                )
                for run in runs
            ]

        heading = f"Runs of {one_line(autorun.name, 40)}"
        if task_id := await Chooser(heading, load, message="Choose a run to open its task.").ask(self.app):
            self.finish(task_id)

    async def _delete(self, autorun: Autorun) -> None:
        message = f"{one_line(autorun.name, 200)} and its history will be gone. Its tasks stay."
        if await confirmation("Delete the Autorun", message, "Delete").ask(self.app):
            await self._session.client.call(DeleteAutoruns(autorun_id=autorun.id))

    def _row(self, autorun: Autorun) -> Choice[str]:
        schedule = one_line("once" if autorun.run_at else autorun.in_words(), SCHEDULE_CELLS).ljust(SCHEDULE_CELLS)
        upcoming = f"next {self._time(autorun.next_run_at)}" if autorun.next_run_at else "off"
        aside = ("! needs you", "waiting") if autorun.attention_reason else _result(autorun.last_run_status)
        name = styled(one_line(autorun.name, 200))
        name.truncate(NAME_CELLS, overflow="ellipsis", pad=True)
        return Choice(autorun.id, name.plain, f"{schedule} {upcoming}", aside)

    def _time(self, moment: datetime) -> str:
        local, today = moment.astimezone(), self._session.clock().astimezone().date()
        day = "today" if local.date() == today else f"{local:%-d %b}" if local.year == today.year else local.date()
        return f"{day} {local:%H:%M}"

    def _draw_about(self, painter: Painter, width: int) -> list[Strip]:
        rule = painter.line(styled(("─" * width, "line")), width)
        if self._problem:
            return [rule, *self._draw_problem(painter, width)]
        if not (it := self._selected):
            return []
        lines = [
            painter.line(styled(one_line(it.instruction, 200)), width),
            painter.line(styled((self._destination(it), "muted")), width),
        ]
        if it.attention_detail:
            lines += painter.wrap(styled((f"Turned off: {one_line(it.attention_detail, 400)}", "waiting")), width)
        elif it.last_run_at:
            last = (f"Last run {self._time(it.last_run_at)}  ", "muted"), _result(it.last_run_status)
            lines += painter.wrap(styled(*last, (f"  {one_line(it.last_run_detail or '', 400)}", "muted")), width)
        return [rule, *lines]

    def _destination(self, autorun: Autorun) -> str:
        if autorun.target_task_id or autorun.target_crew_id:
            noun, name = "Crew" if autorun.target_crew_id else "task", autorun.target_name
            return f"To the {noun} {one_line(name, 60)}" if name else f"To a removed {noun}"
        folder = self._session.shorten(autorun.directory) if autorun.directory else "a temporary folder"
        return " · ".join(filter(None, [f"To a new task in {folder}", autorun.agent_type, autorun.approval_mode]))


def _result(status: RunStatus | None) -> Part:
    if status is None:
        return ""
    glyph, style = _RESULTS.get(status, ("–", "waiting"))
    return f"{glyph} {status}", style
