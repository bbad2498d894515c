"""Codex's own interface.

Codex runs a hook only after a person has reviewed it. So its state comes from the terminal title, which also names
the thread, and its turns from that thread's session log.
"""

import asyncio
import math
import re
import tomllib
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path

import tomlkit

from cockpit_server.host.agents.codex import instructions, trust
from cockpit_server.host.agents.events import Failure, FolderChanged, MenuChanged, Rewound
from cockpit_server.host.agents.registry import CODEX_HOME
from cockpit_server.host.agents.runtime import Emit, Launch
from cockpit_server.host.agents.terminal.interface import AgentInterface, LoggedEnd, LogReader, View
from cockpit_server.host.agents.wire.process import Json, parse_line
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.tasks import ErrorReason, Outcome, Source, WaitingReason

_TITLE_ITEMS = ["activity", "run-state", "thread-id"]
_THREAD = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{15,}")  # the title cuts the id short
_THREAD_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}")
_NEW_LOG_SECONDS = 3.0  # after Enter, which may have sent the first prompt or confirmed a rewind
_PLAN_FOOTER, _CHANGE_MODE_KEY = "Plan mode", b"\x1b[Z"
# Its interface has no mode that asks about everything. In a read-only sandbox it asks before any change.
_MODES = {
    ApprovalMode.SUPERVISED: ("read-only", "on-request", "user"),
    ApprovalMode.ACCEPT_EDITS: ("workspace-write", "on-request", "user"),
    ApprovalMode.AUTO: ("workspace-write", "on-request", "auto_review"),
    ApprovalMode.FULL_ACCESS: ("danger-full-access", "never", "user"),
}
_BLOCKED = "Action Required"
_QUESTION = re.compile(r" *Question \d+/\d+")
_MENU_KEYS = re.compile(r"\b(enter|esc) (to )?(select|confirm|continue|submit|back|go back|cancel|close)\b")
_ERRORS = {
    "usage_limit_exceeded": ErrorReason.USAGE_LIMIT,
    "api_key_spend_limit_exceeded": ErrorReason.USAGE_LIMIT,
    "project_spend_limit_exceeded": ErrorReason.USAGE_LIMIT,
    "organization_spend_limit_exceeded": ErrorReason.USAGE_LIMIT,
    "context_window_exceeded": ErrorReason.CONTEXT_FULL,
    "unauthorized": ErrorReason.SIGNED_OUT,
}


class CodexTerminal(AgentInterface):
    log_source = Source.STATUS_FILE
    stash_key = b"\x03"
    stash_note = "Text in Codex's prompt box was moved to its history (↑) to make room for a message."

    def __init__(self, launch: Launch, emit: Emit) -> None:
        super().__init__(launch, emit)
        self._home = launch.process_group.directory / CODEX_HOME.find(launch.process_group.environment)
        self._thread = ""  # as much of its id as the title shows
        self._log: LogReader | None = None
        self._directory = launch.process_group.directory.resolve()
        self._entered_at = -math.inf
        self._has_set_mode = not self._is_takeover

    async def start(self) -> None:
        launch = self.launch
        argv = [*launch.program, *(("resume", launch.session_id) if launch.session_id else ())]
        # The shared daemon would run commands outside this task's environment, and outlive it.
        argv.append("--no-daemon")
        if not launch.trusts_folder:  # it would not ask, having the folder on record as trusted
            projects = tomlkit.inline_table()
            projects.update(trust.trust_levels(launch))
            argv.append(f"--config=projects={projects.as_string()}")
        own: Json = {}
        with suppress(OSError, ValueError):  # Codex itself says what is wrong with the file
            own = tomllib.loads((self._home / "config.toml").read_text(encoding="utf-8"))
        added = "\n\n".join(filter(None, (launch.system_prompt, trust.instructions(launch, own))))
        overrides = self._overrides(own, added)
        argv += [f"--config={name}={tomlkit.item(value).as_string()}" for name, value in overrides.items()]
        await asyncio.to_thread(self._update_instructions, added)
        self._spawn(argv)

    async def type_keys(self, text: str, paste: bool) -> None:
        if "\r" in text:
            self._entered_at = self._loop.time()
        await super().type_keys(text, paste)

    def _update_instructions(self, text: str) -> None:
        thread = self.launch.session_id
        # A torn log is Codex's to repair, and the next start tries again.
        with suppress(ValueError), instructions.updating(self.launch, text, is_new=not thread) as message:
            if thread and message and (log := self._log_of(thread)):
                instructions.append_to_log(log, message)

    def _overrides(self, own: Json, added: str) -> Json:
        """An override replaces the user's own value, so that is carried along."""
        launch = self.launch
        overrides: Json = {"tui.terminal_title": _TITLE_ITEMS}
        if path := launch.process_group.environment.get("PATH"):
            overrides["shell_environment_policy.set.PATH"] = path  # its login shell would reset it
        if launch.approval_mode:
            mode = ApprovalMode.SUPERVISED if launch.is_planning else launch.approval_mode  # it does not enforce a plan
            overrides.update(zip(("sandbox_mode", "approval_policy", "approvals_reviewer"), _MODES[mode], strict=True))
        chosen = {"model": launch.selection.model, "model_reasoning_effort": launch.selection.effort}
        overrides |= {name: value for name, value in chosen.items() if value}
        if added:
            overrides["developer_instructions"] = "\n\n".join(filter(None, (own.get("developer_instructions"), added)))
        # --add-dir would make it exit in a folder that is not trusted yet.
        if folders := [str(each) for each in (*launch.extra_folders, launch.ipc_folder) if each]:
            own_folders = own.get("sandbox_workspace_write", {}).get("writable_roots", [])
            overrides["sandbox_workspace_write.writable_roots"] = [*own_folders, *folders]
        return overrides

    def _read_log(self) -> None:
        self._read_records()
        if (shown := _THREAD.search(self.screen.title)) and shown[0] != self._thread:
            self._thread, path = shown[0], self._log_of(shown[0])
            self._log = LogReader(path, skip_history=True) if path else None
        is_due = (self.turn and not self._evidence.is_logged) or self._loop.time() < self._entered_at + _NEW_LOG_SECONDS
        if self._thread and is_due and (path := self._log_of(self._thread)) and path.stat().st_size:
            self._follow(path)

    def _read_records(self) -> None:
        for record in self._log.new_records() if self._log else ():
            if record.get("type") == "event_msg" and self._log:
                self._session_opened(_THREAD_ID.findall(self._log.path.name)[0])
                self._on_record(record["payload"])

    def _log_of(self, thread: str) -> Path | None:
        """A thread gets its log at the first prompt, and a further one at each rewind."""
        return max(self._home.glob(f"sessions/*/*/*/rollout-*-{thread}*.jsonl"), key=_made_order, default=None)

    def _follow(self, path: Path) -> None:
        if self._log and self._log.path == path:
            return
        if self._log:
            _, end = _base_of(path)
            if forgotten := [prompt for number, prompt in self._prompts_in(self._log.path) if number >= end]:
                self.emit(Rewound(forgotten, self.turn))
        self._log = LogReader(path)
        self._read_records()

    def _prompts_in(self, log: Path) -> list[tuple[int, str]]:
        """With the numbers of their records, and with those of the logs that it continues."""
        base, end = _base_of(log)
        earlier = next(self._home.glob(f"sessions/*/*/*/rollout-*{base}.jsonl"), None) if base else None
        inherited = [found for found in self._prompts_in(earlier) if found[0] < end] if earlier else []
        records = (record for record in LogReader(log).new_records() if record.get("type") == "event_msg")
        return inherited + [
            (record.get("ordinal", 0), prompt) for record in records if (prompt := _prompt_of(record["payload"]))
        ]

    def _on_record(self, event: Json) -> None:
        match event:
            case _ if (prompt := _prompt_of(event)) is not None:
                self._prompt_logged(prompt)
            case {"type": "thread_settings_applied", "thread_settings": dict(applied)}:
                self._on_settings(applied)
            case {"type": "task_complete", "error": dict(error)}:
                self._end_logged(LoggedEnd(Outcome.FAILED, failure=_failure(error)))
            case {"type": "task_complete"}:
                self._end_logged(LoggedEnd(Outcome.COMPLETED, event.get("last_agent_message")))
            case {"type": "turn_aborted"}:
                self._end_logged(LoggedEnd(Outcome.INTERRUPTED))

    def _on_settings(self, applied: Json) -> None:
        before, model, effort = self._model, applied.get("model"), applied.get("reasoning_effort")
        is_planning = (applied.get("collaboration_mode") or {}).get("mode") == "plan"
        self._model_logged(model, effort)
        if before and before != self._model:  # Plan mode has an effort of its own.
            keeps_effort = is_planning or self._is_planning
            self._selection_logged(
                model if model != before.model else self._selected.model,
                self._selected.effort if keeps_effort else effort,
            )
        if self._has_set_mode:
            self._planning_logged(is_planning)
        if (directory := Path(applied.get("cwd") or self._directory).resolve()) != self._directory:  # by /worktree
            self._directory = directory
            self.emit(FolderChanged(str(directory)))

    def _poll(self) -> None:
        super()._poll()
        if not self._has_set_mode and self._is_steady(View.IDLE):  # No option opens it in plan mode.
            self._has_set_mode = True
            if (
                any(_PLAN_FOOTER in line for line in self.screen.lines()[self.screen.cursor[1] + 1 :])
                != self._is_planning
            ):
                self.pty.write(_CHANGE_MODE_KEY)

    def _read_view(self) -> View:
        title = self.screen.title
        if _BLOCKED in title or self._prompt_row() is None:
            return View.MENU if self.screen.brackets_pastes else View.STARTING
        # It draws a prompt box early, and may yet put a dialog in its place.
        if not self._thread or "Starting" in title:
            return View.STARTING
        return View.IDLE if "Ready" in title else View.WORKING

    def _prompt_row(self) -> int | None:
        lines, (_, cursor_row) = self.screen.lines(), self.screen.cursor
        if not self.screen.shows_cursor or _MENU_KEYS.search(next(filter(None, lines[:cursor_row:-1]), "")):
            return None
        row = next((row for row in range(cursor_row, -1, -1) if lines[row][:2].strip()), None)
        return row if row is not None and lines[row].startswith(("›", "!")) else None

    def _classify_menu(self) -> MenuChanged:
        if _BLOCKED not in self.screen.title:
            return MenuChanged(WaitingReason.TERMINAL_PROMPT)
        is_question = any(map(_QUESTION.match, self.screen.lines()))
        return MenuChanged(WaitingReason.QUESTION if is_question else WaitingReason.PERMISSION)


def _prompt_of(event: Json) -> str | None:
    match event:
        case {"type": "item_completed", "item": {"type": "UserMessage", "content": list(parts)}}:
            return "".join(part.get("text", "") for part in parts)
    return None


def _made_order(log: Path) -> str:
    """A log's name ends with an id that sorts by time. The date before it is local, and may go back."""
    return str(_THREAD_ID.findall(log.name)[-1])


def _base_of(log: Path) -> tuple[str | None, int]:
    """The log that this one continues, and the number of its first record that no longer counts."""
    with log.open("rb") as file:
        base = (parse_line(file.readline()) or {}).get("payload", {}).get("history_base") or {}
    return base.get("thread_id"), base.get("end_ordinal_exclusive", 0)


def _failure(error: Json) -> Failure:
    message = error.get("message") or "Codex reported an error."
    match error.get("codex_error_info"):
        case dict(causes) if {"http_status_code": HTTPStatus.UNAUTHORIZED} in causes.values():
            return Failure(ErrorReason.SIGNED_OUT, message)
        case code:
            return Failure(_ERRORS.get(str(code), ErrorReason.PROVIDER_ERROR), message)
