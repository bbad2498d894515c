"""The field in which messages are typed. It shows the draft and the mode of the open task or room, or of a new task."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime

from textual import events
from textual.content import Content

from cockpit_server.protocol.agents import ApprovalMode, Capability, UiMode
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.events import SettingChanged
from cockpit_server.protocol.operations.server import Snapshot
from cockpit_server.protocol.operations.suggestions import SuggestPrompts
from cockpit_server.protocol.text import one_line, plain
from cockpit_tui.panes.shell_output import ShellOutput
from cockpit_tui.rendering.painter import width_safe
from cockpit_tui.scope import Scope
from cockpit_tui.state.drafts import Draft
from cockpit_tui.state.guard import REPEAT_TIME
from cockpit_tui.state.modes import PLAN, Mode, after
from cockpit_tui.state.server_state import Change
from cockpit_tui.state.session import Session
from cockpit_tui.state.tasks import host_of, is_run_task
from cockpit_tui.widgets.prompt_field import PromptField, Recipient, recipient_for, recipient_of
from cockpit_tui.widgets.workers import start

NAME_CHARACTERS = 40
_PLAN_STYLE = "bold reverse $success"
_MODE_STYLES: dict[Mode, str] = {
    ApprovalMode.SUPERVISED: "$foreground",
    ApprovalMode.ACCEPT_EDITS: "bold $warning",
    ApprovalMode.AUTO: "bold $warning",
    ApprovalMode.FULL_ACCESS: "bold $error",
    PLAN: _PLAN_STYLE,
}


def mode_label(mode: Mode | None, key: str) -> Content | None:
    """For the lower border of whatever a prompt is typed in."""
    if mode is None:
        return None
    name = " plan mode " if mode == PLAN else mode
    return Content.assemble((name, _MODE_STYLES[mode]), (f" · {key}" if key else "", "$text-muted"))


class Composer(PromptField):
    scope = Scope.COMPOSER

    def __init__(self, session: Session) -> None:
        super().__init__(session, Recipient(session.folder_subject))
        self.shell = ShellOutput(session)
        self._end_lending: Callable[[], None] = lambda: None
        self._returned_at: datetime | None = None
        self._described: object = None

    @property
    def mode(self) -> Mode | None:
        navigation = self.session.navigation
        return None if navigation.room else self.session.modes.shown(navigation.task)

    @property
    def next_mode(self) -> Mode | None:
        navigation = self.session.navigation
        return None if navigation.room else after(self.mode, self.session.modes.offered(navigation.task))

    @property
    def has_shell_command(self) -> bool:
        """In a room and in a terminal, "!" is text."""
        navigation = self.session.navigation
        if not self.document[0].startswith("!") or navigation.room:
            return False
        return navigation.task is None or navigation.task.ui_mode is not UiMode.TERMINAL

    @property
    def is_escape_stray(self) -> bool:
        """Whether an `esc` now may have been meant for what the person has just left or closed."""
        return self._returned_at is not None and abs(self.session.clock() - self._returned_at) < REPEAT_TIME

    def distrust_escape(self, is_stray: bool = True) -> None:
        self._returned_at = self.session.clock() if is_stray else None

    def on_mount(self) -> None:
        session = self.session
        self.screen.mount(self.shell, before=self)
        session.navigation.switched.subscribe(self._switch_draft)
        for signal in (session.navigation.changed, session.modes.changed, session.keys_changed):
            signal.subscribe(self._describe)
        session.state.changed.subscribe(self._handle_change)
        self._switch_draft()

    def on_focus(self, focus: events.Focus) -> None:
        if not focus.from_app_focus:  # a pane closes by itself once its last item has been answered
            self.distrust_escape()

    def on_text_area_changed(self) -> None:
        if self.has_shell_command != self.has_class("-shell"):
            self._describe()

    def take_draft(self, target_id: str | None) -> Draft:
        subject = self.session.subject_of(target_id)
        return self.take() if subject == self.recipient.subject else self.session.drafts.take(subject)

    @contextmanager
    def taking_draft(self, target_id: str | None) -> Iterator[Draft]:
        """Empty the field while its draft is elsewhere. The draft comes back on failure, and outlasts the app."""
        draft = self.take_draft(target_id)
        try:
            with self.session.drafts.lending(self.session.subject_of(target_id), lambda: draft):
                yield draft
        except Exception:
            self.restore_draft(target_id, draft)
            raise

    def restore_draft(self, target_id: str | None, draft: Draft) -> None:
        """Put back a draft that was taken, ahead of whatever was typed since."""
        if (subject := self.session.subject_of(target_id)) == self.recipient.subject:
            self.load(Draft.joining([draft, self.draft]))
        else:
            self.session.drafts.put_back(subject, draft)

    def restore_prompt(self, target_id: str | None, text: str, images: Sequence[str] = ()) -> None:
        """Put a prompt that was sent before, with its images, ahead of the draft."""
        is_remote = host_of(self.session.state.tasks.get(target_id or ""))  # then so are its images
        self.restore_draft(target_id, Draft.of_prompt(text, () if is_remote else images))

    def _handle_change(self, change: Change) -> None:
        if isinstance(change, Snapshot):
            start(self, self._load_history, group="history")
        if isinstance(change, Snapshot | SettingChanged):
            start(self, self.session.modes.load_agents, self.session.environment, group="agents")

    async def _load_history(self) -> None:
        with suppress(CockpitError):  # the next snapshot retries
            self.session.history.add_older([plain(text) for text in await self.session.client.call(SuggestPrompts())])

    def _switch_draft(self) -> None:
        drafts = self.session.drafts
        self._end_lending()
        if self.has_text:
            drafts.put_back(self.recipient.subject, self.draft)
        self._describe()
        self.load(drafts.take(self.recipient.subject))
        self._end_lending = drafts.lend(self.recipient.subject, lambda: self.draft)

    def _describe(self) -> None:
        session, is_shell = self.session, self.has_shell_command
        if room := session.navigation.room:
            self.recipient = Recipient(room.id, room=room, why_no_images="A room takes no images.")
        elif task := session.navigation.task:
            self.recipient = recipient_of(task)
        else:
            self.recipient = recipient_for(session.folder_subject, session.modes.default_agent, str(session.directory))
        mode, key = None if is_shell else self.mode, session.keys["composer.mode"] if self.next_mode else ""
        if (described := (*self._words(is_shell), mode, key)) == self._described:
            return  # Textual repaints on each assignment
        self._described = described
        title, self.placeholder = described[:2]
        self.set_class(is_shell, "-shell")
        badge = (" SHELL ", "bold reverse $warning") if is_shell else (" PLAN ", _PLAN_STYLE) if mode == PLAN else ""
        self.border_title = Content.assemble(badge, " " if badge else "", width_safe(title))
        self.border_subtitle = mode_label(mode, key)

    def _words(self, is_shell: bool) -> tuple[str, str]:
        """The title and the placeholder."""
        session, task = self.session, self.session.navigation.task
        if room := session.navigation.room:
            is_open = room.state == "open"
            topic = one_line(room.topic, NAME_CHARACTERS)
            return f"Say in {topic}", "Type @ to wake somebody" if is_open else "This room is closed"
        folder = one_line(session.shorten(task.directory if task else str(session.directory)), 300)
        title = f"Message {one_line(task.name, NAME_CHARACTERS)}" if task else f"New task in {folder}"
        if is_shell:
            return f"Run in {folder}", ""
        if self.mode == PLAN:
            return title, "Nothing changes until you accept a plan"
        if task is None:
            return title, "What should an agent do?"
        if is_run_task(task):
            return title, "A Run takes no messages. Open one of its nodes"
        if Capability.COMMAND in task.capabilities:
            return title, "Type a line into the terminal"
        return title, "Add a message while it works" if task.turn_id else "Reply, or say what is next"
