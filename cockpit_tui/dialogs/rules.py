"""The dialogs that decide several requests at once: by a new rule, or because they are identical."""

import asyncio
from collections.abc import Mapping, Sequence

from rich.cells import cell_len, set_cell_size
from rich.text import Text
from textual.app import ComposeResult
from textual.strip import Strip

from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.rules import AddedRules, AddRules, Coverage, Draft, PreviewRules
from cockpit_server.protocol.requests import Resolution
from cockpit_server.protocol.rules import Effect, Terms
from cockpit_server.protocol.text import one_line, visible
from cockpit_tui.dialogs.chooser import Choice
from cockpit_tui.dialogs.form import Field, Form, Selector
from cockpit_tui.dialogs.text_dialog import TextDialog
from cockpit_tui.keymap import KeyTiming
from cockpit_tui.rendering.labels import counted
from cockpit_tui.rendering.painter import EMPTY_LINE, Painter, styled
from cockpit_tui.rendering.requests import Section, brief, card_of
from cockpit_tui.state.session import Session
from cockpit_tui.state.tasks import PendingRequest
from cockpit_tui.widgets.lines import Caption
from cockpit_tui.widgets.text_field import TextField
from cockpit_tui.widgets.workers import start

DEBOUNCE_SECONDS = 0.15  # the pause in typing after which the server is asked
LISTED_REQUESTS = 3
NAME_CHARACTERS = 30
_MEANINGS = {Effect.ALLOW: "without asking", Effect.DENY: "without asking", Effect.ASK: "whatever other rules allow"}
_EXACTLY = "exactly"
_MATCH_MODES = [Choice[str | None](_EXACTLY, "exactly this"), Choice[str | None](None, "all that begins with this")]


class RuleForm(Form[AddedRules]):
    """Edit the drafted rules, one for each part of a request. They can be saved only once their coverage is shown."""

    SCOPED_CSS = False  # the CSS depends on the app's size class
    DEFAULT_CSS = "RuleForm .coverage { margin-top: 1; } .-small RuleForm .coverage { margin: 0; max-height: 2; }"

    def __init__(self, session: Session, draft: Draft, request_id: str) -> None:
        self._session, self._draft, self._request_id = session, draft, request_id
        self._effect = Selector([Choice(effect.value, effect.value, meaning) for effect, meaning in _MEANINGS.items()])
        self._parts: list[tuple[TextField, Selector, TextField]] = []
        fields: dict[str, Field] = {"Effect": self._effect}
        for index, terms in enumerate(draft.rules, 1):
            what = TextField(terms.command or terms.tool or "", placeholder="no rule", multiline=False)
            where = TextField(session.shorten(terms.folder or ""), placeholder="anywhere", multiline=False)
            number = f" {index}" * (len(draft.rules) > 1)
            match_mode = Selector(_MATCH_MODES, _EXACTLY if terms.exact else None)
            match_mode.changed.subscribe(self.on_text_area_changed)
            fields |= {("Command" if terms.command else "Tool") + number: what}
            fields |= {f"Covers{number}": match_mode, f"Folder{number}": where}
            self._parts.append((what, match_mode, where))
        super().__init__("New rule" if len(draft.rules) == 1 else "New rules", fields, self._save, "save")
        self._shown: tuple[list[Terms], Coverage] | None = None
        self._coverage = Caption(self._draw_coverage, classes="coverage")
        self._effect.changed.subscribe(self.on_text_area_changed)

    def contents(self) -> ComposeResult:
        yield from super().contents()
        yield self._coverage

    def on_mount(self) -> None:
        self.on_text_area_changed()

    def on_text_area_changed(self) -> None:
        for drafted, (_, match_mode, _) in zip(self._draft.rules, self._parts, strict=True):
            self.show_field(match_mode, bool(drafted.command) and self._effect.value == Effect.ALLOW)
        start(self, self._preview, group="preview")

    def _terms(self) -> list[Terms]:
        effect, rules = Effect(self._effect.value or ""), []
        for drafted, (what, match_mode, where) in zip(self._draft.rules, self._parts, strict=True):
            if text := what.text.strip():
                folder = self._session.resolve(where.text.strip()) if where.text.strip() else None
                command, tool = (text, None) if drafted.command else (None, text)
                exact = self.shown_value(match_mode) == _EXACTLY
                rules.append(Terms(effect=effect, command=command, exact=exact, tool=tool, folder=folder))
        if not rules:
            raise CockpitError(Code.RULE_INVALID, "Name a command or a tool.")
        return rules

    async def _preview(self) -> None:
        await asyncio.sleep(DEBOUNCE_SECONDS)
        self._shown = None
        with self.showing_errors():
            terms = self._terms()
            self._shown = terms, await self._session.client.call(PreviewRules(rules=terms))
            self.show_problem("")
            self._session.guard.mark_changed(self._request_id)
        self._coverage.redraw()

    async def _save(self) -> AddedRules:
        terms = self._terms()
        if not self._shown or self._shown[0] != terms or self._session.guard.blocks(self._request_id):
            # If the rules are invalid, that is the more useful error to show.
            await self._session.client.call(PreviewRules(rules=terms))
            raise CockpitError(Code.INVALID_REQUEST, "Look at what it covers, then press enter again.")
        return await self._session.client.call(AddRules(rules=terms))

    def _draw_coverage(self, painter: Painter, width: int) -> list[Strip]:
        if not self._shown:
            return []
        coverage = self._shown[1]
        waiting, earlier = coverage.waiting, coverage.earlier
        is_covered = any(covered.request.request_id == self._request_id for covered in waiting)
        now = (f"Decides {counted(len(waiting), 'waiting request')} now", "strong")
        texts = [styled(now, (", but not this one" * (not is_covered), "waiting"))]
        for covered in waiting[:LISTED_REQUESTS]:
            name = one_line(covered.task_name, 20)
            texts.append(styled((f"  {name}  ", "speaker"), *brief(covered.request, self._session.shorten)))
        if rest := len(waiting[LISTED_REQUESTS:]):
            texts.append(styled((f"  and {rest} more", "muted")))
        if coverage.examined:
            denied = sum(entry.resolution is Resolution.DENIED for entry in earlier)
            past = f"Covers {len(earlier)} of {counted(coverage.examined, 'recent decision')}"
            texts.append(styled((past, "muted"), (f", {denied} of them denied" * bool(denied), "waiting")))
        texts += [styled((f"Still asked: {text}", "waiting")) for text in self._draft.obstacles[:2]]
        if any(terms.command and terms.effect is not Effect.ALLOW for terms in coverage.rules):
            texts.append(styled(("A command covers every command that begins with its words.", "muted")))
        return [painter.line(text, width) for text in texts]


class IdenticalRequestsDialog(TextDialog[bool]):
    """The dialog's answer says whether to allow all of the requests."""

    def __init__(self, session: Session, requests: Sequence[PendingRequest], answers: Mapping[str, bool]) -> None:
        """`answers` maps each key to the answer that it gives."""
        super().__init__(counted(len(requests), "identical request"))
        self._session = session
        self._requests = requests
        self._answers = answers

    def lines(self, painter: Painter, width: int) -> list[Strip]:
        shorten, request = self._session.shorten, self._requests[0].request
        lines = painter.wrap(styled((f"Each wants to {visible(request.action)}", "urgent")), width)
        where, what = card_of(request, shorten)[: Section.WHY]
        lines += [line for block in (*where, *what) for line in painter.block(block, width)]
        if any(asked.directory != request.directory for _, asked in self._requests):
            lines += painter.wrap(
                styled(("The others would run in the same place in their own worktrees.", "muted")), width
            )
        lines.append(EMPTY_LINE)
        column = max(cell_len(one_line(task.name, NAME_CHARACTERS)) for task, _ in self._requests)
        for task, asked in self._requests:
            name = styled((set_cell_size(one_line(task.name, NAME_CHARACTERS), column + 2), "speaker"))
            why = styled((visible(asked.reason[:1_000] or asked.asked_because), "muted"))
            lines += painter.wrap_indented(name, Text(" " * name.cell_len), why, width)
        return lines

    def usable_keys(self) -> list[tuple[str, str]]:
        keys = self._session.keys
        return [(str(keys["request.allow"]), "allow all"), (str(keys["request.deny"]), "deny all"), ("esc", "cancel")]

    def timing_of(self, key: str) -> KeyTiming:
        return KeyTiming.REPEATABLE if key in self._answers else super().timing_of(key)

    def press(self, key: str) -> bool:
        if key not in self._answers:
            return super().press(key)
        self.finish(self._answers[key])
        return True
