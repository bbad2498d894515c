"""The field in which messages are typed. It keeps a draft for each task and room, and one for a new task."""

from collections.abc import Sequence
from contextlib import suppress

from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.operations.server import Snapshot
from cockpit_server.protocol.operations.suggestions import SuggestPrompts
from cockpit_server.protocol.text import one_line, plain
from cockpit_tui.scope import Scope
from cockpit_tui.state.server_state import Change
from cockpit_tui.state.session import Session
from cockpit_tui.state.signal import Signal
from cockpit_tui.state.tasks import is_run_task
from cockpit_tui.widgets.lines import set_titles
from cockpit_tui.widgets.text_field import TextField
from cockpit_tui.widgets.workers import start

NAME_CHARACTERS = 40


class PromptHistory:
    """Earlier prompts, newest first. The server has those of earlier runs. Commands are kept only for this run."""

    def __init__(self) -> None:
        self.prompts: list[str] = []

    def remember(self, prompt: str) -> None:
        if prompt.strip():
            self.prompts = list(dict.fromkeys([prompt, *self.prompts]))

    def add_older(self, prompts: list[str]) -> None:
        self.prompts = list(dict.fromkeys([*self.prompts, *prompts]))

    def neighbour(self, prompt: str, step: int) -> str:
        """The next older (1) or newer (-1) prompt. After the newest prompt comes the empty draft."""
        order = ["", *self.prompts]
        return order[max(0, min(order.index(prompt) + step, len(order) - 1))]


class Composer(TextField):
    scope = Scope.COMPOSER

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.moved = Signal[[]]()  # emitted when the text or the cursor changes
        self.sent = PromptHistory()
        self._recalled = ""
        self._session = session
        self._drafts: dict[str | None, str] = {}  # by task or room, for all but the one on screen
        self._target_id: str | None = None

    @property
    def before_cursor(self) -> str:
        row, column = self.cursor_location
        return self.document[row][:column]

    @property
    def is_recalling(self) -> bool:
        """Whether the draft is an earlier prompt that has not been touched."""
        return bool(self._recalled) and self.cursor_at_end_of_text and self.text == self._recalled

    def recall(self, step: int) -> None:
        self._recalled = self.sent.neighbour(self._recalled if self.is_recalling else "", step)
        self.set_text(self._recalled)

    def replace_before_cursor(self, typed: str, text: str) -> None:
        row, column = self.cursor_location
        self.replace(text, (row, column - len(typed)), (row, column), maintain_selection_offset=False)

    def on_text_area_selection_changed(self) -> None:
        self.moved.emit()

    def on_text_area_changed(self) -> None:
        self.moved.emit()

    def on_mount(self) -> None:
        self._session.navigation.switched.subscribe(self._switch_draft)
        self._session.navigation.changed.subscribe(self._describe)
        self._session.state.changed.subscribe(self._handle_change)
        self._describe()

    def take_draft(self, target_id: str | None) -> str:
        if target_id != self._target_id:
            return self._drafts.pop(target_id, "")
        text, self._recalled = self.text, ""
        self.clear()  # unlike loading new text, this can be undone
        return text

    def restore_draft(self, target_id: str | None, text: str) -> None:
        """Put back a draft that was taken, ahead of whatever was typed since."""
        draft = "\n".join(filter(None, (text, self.take_draft(target_id))))
        if target_id == self._target_id:
            self.set_text(draft)
        else:
            self._drafts[target_id] = draft

    def restore_prompt(self, target_id: str | None, text: str, images: Sequence[str] = ()) -> None:
        """Put a prompt that was sent before, with its images, ahead of the draft."""
        self.restore_draft(target_id, " ".join([text, *(f'@"{image}"' for image in images)]))

    def _handle_change(self, change: Change) -> None:
        if isinstance(change, Snapshot):
            start(self, self._load_history, group="history")

    async def _load_history(self) -> None:
        with suppress(CockpitError):  # the next snapshot retries
            self.sent.add_older([plain(text) for text in await self._session.client.call(SuggestPrompts())])

    def _switch_draft(self) -> None:
        if self.text:
            self._drafts[self._target_id] = self.text
        self._target_id = self._session.navigation.current_id
        self.set_text(self._drafts.pop(self._target_id, ""))

    def _describe(self) -> None:
        if room := self._session.navigation.room:
            set_titles(self, f"Say in {one_line(room.topic, NAME_CHARACTERS)}")
            self.placeholder = "Type @ to wake somebody" if room.state == "open" else "This room is closed"
            return
        if (task := self._session.navigation.task) is None:
            set_titles(self, f"New task in {self._session.shorten(str(self._session.directory))}")
            self.placeholder = "What should an agent do?"
            return
        set_titles(self, f"Message {one_line(task.name, NAME_CHARACTERS)}")
        if is_run_task(task):
            self.placeholder = "A Run takes no messages. Open one of its nodes"
        elif Capability.COMMAND in task.capabilities:
            self.placeholder = "Type a line into the terminal"
        else:
            self.placeholder = "Add a message while it works" if task.turn_id else "Reply, or say what is next"
