"""The form that opens a pull request, and the dialog that shows one with the feedback that waits."""

from collections.abc import Awaitable, Callable
from typing import Literal

from rich.text import Text
from textual.app import ComposeResult
from textual.strip import Strip

from cockpit_server.protocol.forge import Feedback, PullRequestDetail
from cockpit_server.protocol.operation import Operation
from cockpit_server.protocol.operations.forge import (
    DismissFeedback,
    GetPullRequest,
    PreviewPullRequest,
    PullRequestDraft,
    PushTask,
    SendFeedback,
)
from cockpit_server.protocol.tasks import Task
from cockpit_server.protocol.text import plain
from cockpit_tui.dialogs.form import Field, Form, Option, Selector
from cockpit_tui.dialogs.text_dialog import TextDialog
from cockpit_tui.rendering.blocks import GAP, WrappedText
from cockpit_tui.rendering.diffs import named_paths
from cockpit_tui.rendering.forge import feedback_blocks, standing
from cockpit_tui.rendering.labels import counted
from cockpit_tui.rendering.painter import Block, Painter, styled
from cockpit_tui.state.session import Session
from cockpit_tui.widgets.lines import Caption
from cockpit_tui.widgets.text_field import TextField
from cockpit_tui.widgets.workers import start

_STATES = [Option(None, "ready for review"), Option("draft", "a draft")]
_NEW_FILES = [Option(None, "commit them"), Option("out", "leave them out")]


class PullRequestForm(Form[None]):
    """Opens a pull request, or confirms a push. It is up before the forge answers, so no key reaches the composer."""

    DEFAULT_CSS = "PullRequestForm .summary { margin-bottom: 1; }"

    def __init__(self, session: Session, task: Task, push: Callable[[PushTask], Awaitable[None]]) -> None:
        self._session, self._task_id, self._push = session, task.id, push
        self._title, self._into = TextField(multiline=False), TextField(multiline=False)
        self._body = TextField(placeholder="What a reviewer should know").add_class("prompt")
        self._state, self._new = Selector(_STATES), Selector(_NEW_FILES)
        fields: dict[str, Field] = {
            "Title": self._title,
            "Body": self._body,
            "Into": self._into,
            "Open as": self._state,
            "New files": self._new,
        }
        super().__init__(f"Pull request for {task.name}", fields, self._send, "push")
        self._loaded: PullRequestDraft | None = None
        self._shown: list[Field] = []

    @property
    def text_field(self) -> TextField | None:
        return super().text_field if self._shown else None

    def contents(self) -> ComposeResult:
        yield Caption(self._draw_summary, classes="summary")
        yield from super().contents()

    def on_mount(self) -> None:
        self._show_fields()
        start(self, self._load)

    def usable_keys(self) -> list[tuple[str, str]]:
        if self._shown or self._is_submitting:
            return [pair for pair in super().usable_keys() if pair[0] != "tab" or len(self._shown) > 1]
        return [*([("enter", self._verb)] if self._loaded else []), ("esc", "close")]

    def press(self, key: str) -> bool:
        is_usable = self._shown or key in ("escape", "ctrl+c") or (key == "enter" and self._loaded)
        return super().press(key) if is_usable else True

    async def _load(self) -> None:
        with self.showing_errors():
            preview = PreviewPullRequest(task_id=self._task_id, environment=self._session.environment)
            draft = self._loaded = await self._session.client.call(preview)
            if not (draft.open_already or draft.no_pull_request_because):
                self._shown, self._verb = [self._title, self._body, self._into, self._state], "push and open"
                self._title.set_text(draft.title)
                self._body.set_text(draft.body)
                self._into.set_text(draft.into or "")
            self._shown += [self._new] if draft.new_files else []
            self._show_fields()
        self.redraw_captions()

    def _show_fields(self) -> None:
        for field in self._rows:
            self.show_field(field, field in self._shown)
        if self._shown:
            self.set_focus(self._shown[0])

    async def _send(self) -> None:
        assert self._loaded
        draft = self._loaded
        await self._push(
            PushTask(
                task_id=self._task_id,
                title=self._title.text.strip() or None,
                body=self._body.text if self._body in self._shown else None,
                into=self._into.text.strip() or None,
                draft=self._state.value == "draft",
                leave_out=draft.new_files if self._new.value else [],
                digest=draft.work.digest,
            )
        )

    def _draw_summary(self, painter: Painter, width: int) -> list[Strip]:
        if not self._loaded:
            return [] if self._problem else [painter.line(styled(("Asking the forge…", "muted")), width)]
        draft, work = self._loaded, self._loaded.work
        uncommitted = sum(file.is_uncommitted and not file.is_left_out for file in work.files)
        facts = [f"to pull request {draft.open_already}"] if draft.open_already else []
        facts += [counted(len(draft.commits), "commit")] if draft.commits else []
        facts += [f"{counted(uncommitted, 'file')} to commit"] if uncommitted else []
        new = styled(" · ", ("new: ", "good"), named_paths(draft.new_files)) if draft.new_files else Text()
        lines = painter.wrap(styled((plain(f"{draft.branch} → {draft.repository}"), "strong")), width)
        lines += painter.wrap(styled(" · ".join(facts)) + new, width) if facts else []
        own = len(draft.commits) - work.commits
        warnings = [
            own > 0 and f"It also publishes {counted(own, 'commit')} of your own {plain(draft.into or 'branch')}.",
            work.changed_hooks and f"A hook has changed, and will run as you: {named_paths(work.changed_hooks)}",
            draft.note,
            draft.no_pull_request_because and f"It can only be pushed. {draft.no_pull_request_because}",
        ]
        for warning in filter(None, warnings):
            lines += painter.wrap_indented(
                styled(("! ", "waiting")), Text("  "), styled((str(warning), "waiting")), width
            )
        return lines


class PullRequestDialog(TextDialog[Literal["push", "trust"]]):
    """Shows one piece of feedback at a time, so that a key decides only about what is on screen."""

    def __init__(self, session: Session, task: Task) -> None:
        super().__init__(f"Pull request {task.pull_request and task.pull_request.number}")
        self._session, self._task_id, self._fork = session, task.id, task.untrusted_fork
        self._pull: PullRequestDetail | None = None
        self._piece: Feedback | None = None
        self._is_deciding = False

    def on_mount(self) -> None:
        start(self, self._load)

    def lines(self, painter: Painter, width: int) -> list[Strip]:
        loading = WrappedText("" if self._problem else "Loading…", "muted")
        blocks: list[Block] = list(standing(self._pull)) if self._pull else [loading]
        if self._fork:
            warning = f"Its code is from the fork {plain(self._fork)}. Cockpit runs none of it until you trust it."
            blocks += [GAP, WrappedText(warning, "waiting", ("! ", "waiting"), "  ")]
        if self._pull and self._piece:
            count = len(self._pull.feedback)
            blocks += feedback_blocks(self._piece, f"{self._index + 1} of {count} · " if count > 1 else "")
        return [
            *self._draw_problem(painter, width),
            *(line for block in blocks for line in painter.block(block, width)),
        ]

    def usable_keys(self) -> list[tuple[str, str]]:
        keys = [("s", "send to the agent"), ("x", "dismiss")] if self._piece else []
        keys += [("← →", "next")] if self._pull and len(self._pull.feedback) > 1 else []
        keys += [("t", "trust the fork")] if self._fork else [("P", "push")]
        return [*keys, ("r", "refresh"), ("esc", "close")]

    def press(self, key: str) -> bool:
        match key:
            case "s" | "x" if self._piece and not self._is_deciding:
                self._is_deciding = True
                decision = SendFeedback if key == "s" else DismissFeedback
                start(self, self._decide, decision(task_id=self._task_id, ids=[self._piece.id]))
            case "left" | "right" if self._pull and self._piece:
                waiting = self._pull.feedback
                self._show(waiting[(self._index + (1 if key == "right" else -1)) % len(waiting)])
            case "r":
                start(self, self._refresh)
            case "t" if self._fork:
                self.finish("trust")
            case "P" if not self._fork:
                self.finish("push")
            case _:
                return super().press(key)
        return True

    @property
    def _index(self) -> int:
        ids = [piece.id for piece in self._pull.feedback] if self._pull else []
        return ids.index(self._piece.id) if self._piece and self._piece.id in ids else 0

    async def _load(self) -> None:
        await self._take(GetPullRequest(task_id=self._task_id))
        await self._refresh()

    async def _refresh(self) -> None:
        await self._take(GetPullRequest(task_id=self._task_id, refresh=True, environment=self._session.environment))

    async def _decide(self, decision: SendFeedback | DismissFeedback) -> None:
        try:
            await self._take(decision)
        finally:
            self._is_deciding = False

    async def _take(self, operation: Operation[PullRequestDetail]) -> None:
        """The piece on screen stays, unless it is gone."""
        self._problem = ""
        with self.showing_errors():
            pull = await self._session.client.call(operation)
            following = pull.feedback[min(self._index, len(pull.feedback) - 1)] if pull.feedback else None
            same = (piece for piece in pull.feedback if self._piece and piece.id == self._piece.id)
            self._pull = pull
            self._show(next(same, following))
        self.redraw()

    def _show(self, piece: Feedback | None) -> None:
        self._piece = piece
        self.redraw()
        self.redraw_captions()
