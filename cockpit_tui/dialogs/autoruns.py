"""The list of Autoruns, and the form that creates or edits one. The list's answer is the id of a task to open."""

from collections.abc import Awaitable, Callable
from contextlib import aclosing
from datetime import datetime
from functools import partial
from typing import Any

from textual.app import ComposeResult
from textual.strip import Strip

from cockpit_server.protocol.agents import AgentInfo, Capability, UiMode
from cockpit_server.protocol.autoruns import Autorun, RunStatus, ScheduleType, Target
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.events import AutorunChanged
from cockpit_server.protocol.operations.autoruns import (
    CreateAutorun,
    DeleteAutoruns,
    ListAutoruns,
    ListRuns,
    RunAutorun,
    ToggleAutorun,
    UpdateAutorun,
)
from cockpit_server.protocol.operations.crews import ListCrews
from cockpit_server.protocol.operations.server import FollowEvents, ListAgents
from cockpit_server.protocol.text import one_line
from cockpit_tui.dialogs.chooser import Choice, ChoiceList, Chooser, confirmation
from cockpit_tui.dialogs.dialog import LINE_KEYS, Dialog
from cockpit_tui.dialogs.form import Field, Form, Option, Selector
from cockpit_tui.keymap import KeyTiming
from cockpit_tui.rendering.painter import Painter, Part, styled
from cockpit_tui.rendering.status import MODE_MEANINGS
from cockpit_tui.state.drafts import Draft
from cockpit_tui.state.session import Session
from cockpit_tui.widgets.lines import Caption
from cockpit_tui.widgets.prompt_field import PromptField, Recipient, recipient_of
from cockpit_tui.widgets.text_field import TextField
from cockpit_tui.widgets.workers import start

_DEFAULT = Option(None, "default")
_NEW_TASK = Option(None, "a new task", "one for each run")
_SCHEDULES = [
    Option(ScheduleType.CRON, "cron", "minute hour day month weekday"),
    Option(ScheduleType.INTERVAL, "interval", "so many minutes after the last run"),
    Option(ScheduleType.ONCE, "once", "at a date and time"),
]
_AFTERWARDS = [Option(None, "keep", "the task stays in the list"), Option("", "complete", "after a clean turn")]
NAME_CELLS, SCHEDULE_CELLS = 20, 18
_NONE_YET = "An Autorun gives a prompt on a schedule, to a new task, an existing task or a Crew. Press n to make one."
_RESULTS = {
    RunStatus.CREATED: ("✓", "good"),
    RunStatus.DELIVERED: ("✓", "good"),
    RunStatus.QUEUED: ("…", "muted"),
    RunStatus.FAILED: ("✗", "bad"),
}


class AutorunForm(Form[Autorun]):
    def __init__(self, session: Session, old: Autorun | None = None) -> None:
        self._session, self._old = session, old
        self._agents: dict[str | None, AgentInfo] = {}
        self._target_id = (old.target_task_id or old.target_crew_id) if old else None
        self._crew_ids = {old.target_crew_id} if old else set()
        folder = old.directory if old else str(session.directory)

        self._instruction = PromptField(session, self._recipient(folder), Draft.of(old.instruction if old else ""))
        self._instruction.placeholder = "What should be done?"
        self._title = TextField(old.name if old else "", placeholder="the start of the prompt", multiline=False)
        self._type = Selector(_SCHEDULES, old.type if old else None)
        self._when = TextField(_when(old) if old else "", multiline=False)
        self._target = Selector(self._targets({}), self._target_id)
        self._agent = Selector([_DEFAULT])
        self._folder = TextField(session.shorten(folder or ""), placeholder="a temporary folder", multiline=False)
        self._mode = Selector([_DEFAULT])
        self._model = TextField(old.model or "" if old else "", placeholder="default", multiline=False)
        self._effort = Selector([_DEFAULT])
        self._afterwards = Selector(_AFTERWARDS, "" if old and old.complete_on_finish else None)
        fields: dict[str, Field] = {
            "Prompt": self._instruction.add_class("prompt"),
            "Name": self._title,
            "Schedule": self._type,
            "When": self._when,
            "Send to": self._target,
            "Agent": self._agent,
            "Folder": self._folder,
            "Mode": self._mode,
            "Model": self._model,
            "Effort": self._effort,
            "Afterwards": self._afterwards,
        }
        super().__init__("Edit the Autorun" if old else "New Autorun", fields, self._save, "save")
        self._type.changed.subscribe(self._fit_fields)
        self._target.changed.subscribe(self._fit_fields)
        self._agent.changed.subscribe(self._change_agent)
        self._fit_fields()

    def on_mount(self) -> None:
        start(self, self._load)

    def on_text_area_changed(self, changed: TextField.Changed) -> None:
        if changed.text_area is self._folder:
            self._fit_prompt()

    def _recipient(self, directory: str | None, agent_type: str | None = None) -> Recipient:
        subject = self._session.folder_subject
        return Recipient(subject, directory, agent_type=agent_type, why_no_images="An Autorun takes no images.")

    def _fit_prompt(self) -> None:
        """Offer the files and commands of wherever the prompt will go."""
        if self._target.value is None:
            folder = self._folder.text and self._session.resolve(self._folder.text)
            self._instruction.recipient = self._recipient(folder or None, self._agent.value)
        else:
            task = self._session.state.tasks.get(self._target.value)
            self._instruction.recipient = self._recipient(recipient_of(task).directory if task else None)

    def _targets(self, crews: dict[str, str]) -> list[Option]:
        """The Autorun's current target is always included, even if it has been completed or removed."""
        options = {crew_id: Option(crew_id, one_line(name, 40), "a Crew") for crew_id, name in crews.items()}
        for task in self._session.state.tasks.values():
            if not task.kept_by:
                options[task.id] = Option(task.id, one_line(task.name, 40), "an existing task")
        if self._old and self._target_id:
            options.setdefault(self._target_id, Option(self._target_id, one_line(self._old.target_name or "gone", 40)))
        return [_NEW_TASK, *options.values()]

    async def _load(self) -> None:
        session = self._session
        with self.showing_errors():
            agents = await session.client.call(ListAgents(environment=session.environment))
            wanted = (self._old and self._old.agent_type) or session.state.settings.get("agents.default")
            self._agents = {it.agent_type: it for it in agents if it.installed or it.agent_type == wanted}
            self._agent.set_choices([Option(it.agent_type, it.label) for it in self._agents.values()], str(wanted))
            self._fit_agent()
            crews = {crew.id: crew.name for crew in (await session.client.call(ListCrews())).crews}
            self._crew_ids |= crews.keys()
            self._target.set_choices(self._targets(crews), self._target.value)

    def _change_agent(self) -> None:
        self._model.set_text("")
        self._fit_agent()

    def _fit_agent(self) -> None:
        agent, old = self._agents[self._agent.value], self._old
        kept = old if old and old.agent_type == agent.agent_type else None
        modes = [Option(mode, mode, MODE_MEANINGS[mode]) for mode in agent.approval_modes]
        self._mode.set_choices(modes or [_DEFAULT], kept.approval_mode if kept else agent.default_approval_mode)
        self._effort.set_choices([_DEFAULT, *(Option(it, it) for it in agent.efforts)], kept.effort if kept else None)
        self._fit_fields()

    def _fit_fields(self) -> None:
        """Show only the fields that apply. Hidden fields are not sent."""
        tonight = f"such as {self._session.clock().astimezone():%Y-%m-%d} 23:00"
        hints = {"cron": "such as 0 9 * * 1-5", "interval": "minutes, such as 60", "once": tonight}
        self._when.placeholder = hints[self._type.value or ""]
        agent, old, is_new_task = self._agents.get(self._agent.value), self._old, self._target.value is None
        stays_in_terminal = old and old.agent_type == self._agent.value and old.ui_mode is UiMode.TERMINAL
        is_visual = bool(is_new_task and agent and agent.approval_modes and not stays_in_terminal)
        for field in (self._agent, self._folder):
            self.show_field(field, is_new_task)
        for field in (self._mode, self._afterwards):
            self.show_field(field, is_visual)
        for field in (self._model, self._effort):
            self.show_field(field, is_visual and agent is not None and Capability.MODELS in agent.capabilities)
        self._fit_prompt()

    async def _save(self) -> Autorun:
        fields = {
            "instruction": self._instruction.draft.text,
            "name": self._title.text.strip() or None,
            "environment": self._session.environment,
            **self._schedule(),
            **self._target_fields(),
        }
        if self._old:
            return await self._session.client.call(UpdateAutorun(autorun_id=self._old.id, **fields))
        return await self._session.client.call(CreateAutorun(**fields))

    def _schedule(self) -> dict[str, Any]:
        kind, text = self._type.value, self._when.text.strip()
        if self._old and (kind, text) == (self._old.type, _when(self._old)):
            return {}
        try:
            if kind == ScheduleType.ONCE:
                return {"run_at": datetime.fromisoformat(text)}
            return {"minutes": int(text)} if kind == ScheduleType.INTERVAL else {"expression": text}
        except ValueError:
            raise CockpitError(Code.SCHEDULE_INVALID, f"Say when it runs: {self._when.placeholder}.") from None

    def _target_fields(self) -> dict[str, Any]:
        if target_id := self._target.value:
            return {"target_crew" if target_id in self._crew_ids else "target_task_id": target_id}
        folder = self._folder.text and self._session.resolve(self._folder.text)
        fields = {"execution_target": Target.NEW_TASK, "agent_type": self._agent.value, "directory": folder}
        # The agents have not been loaded yet, so their settings stay as they are.
        if not self._agents:
            return fields
        return fields | {
            "approval_mode": self.shown_value(self._mode),
            "model": self._model.text.strip(),
            "effort": self.shown_value(self._effort) or "",
            "complete_on_finish": self.shown_value(self._afterwards) is not None,
        }


def _when(autorun: Autorun) -> str:
    if autorun.run_at:
        return f"{autorun.run_at.astimezone():%Y-%m-%d %H:%M}"
    return autorun.expression or str(autorun.minutes)


class AutorunsDialog(Dialog[str]):
    SCOPED_CSS = False  # the CSS depends on the app's size class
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

    def timing_of(self, key: str) -> KeyTiming:
        return KeyTiming.AFTER_PAUSE if key == "space" else super().timing_of(key)

    def press(self, key: str) -> bool:
        if self._is_editing:
            return True  # the key was typed ahead for the form, and must not run or delete anything
        self.show_problem("")
        handlers = {"space": self._toggle, "r": self._run, "h": self._history, "x": self._delete}
        if step := LINE_KEYS.get(key):
            self._list.scroll_lines(step)
        elif key == "n":
            self._open_form(None)
        elif key == "enter":
            self._list.accept()
        elif key in handlers and self._selected:
            self._start(partial(handlers[key], self._selected))
        else:
            return super().press(key)
        return True

    def _open_form(self, autorun_id: str | None) -> None:
        self._is_editing = True
        self._start(partial(self._edit, self._autoruns.get(autorun_id or "")))

    def _start(self, handler: Callable[[], Awaitable[None]]) -> None:
        # The app owns the worker, so that closing the dialog does not cancel the change.
        start(self.app, self._perform, handler)

    async def _perform(self, handler: Callable[[], Awaitable[None]]) -> None:
        with self.showing_errors():
            await handler()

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
        self._list.set_choices(list(map(self._row, listed.autoruns)), placeholder=_NONE_YET)
        # Select by id, because two Autoruns may have the same name.
        if wanted in (ids := list(self._autoruns)):
            self._list.move_to(ids.index(wanted))
        return listed.cursor

    async def _edit(self, autorun: Autorun | None) -> None:
        saved = await AutorunForm(self._session, autorun).open(self.app)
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
        if task_id := await Chooser(heading, load, message="Choose a run to open its task.").open(self.app):
            self.finish(task_id)

    async def _delete(self, autorun: Autorun) -> None:
        message = f"{one_line(autorun.name, 200)} and its history will be gone. Its tasks stay."
        if await confirmation("Delete the Autorun", message, "Delete").open(self.app):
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
        rule = painter.rule(width)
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
