"""Codex's own interface.

Codex runs a hook only after a person has reviewed it. So its state comes from the terminal title, which also names
the thread, and its turns from that thread's session log.
"""

import asyncio
import re
import tomllib
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path

import tomlkit

from cockpit_server.host.agents.codex import instructions, trust
from cockpit_server.host.agents.events import Failure, MenuChanged
from cockpit_server.host.agents.registry import CODEX_HOME
from cockpit_server.host.agents.runtime import Emit, Launch
from cockpit_server.host.agents.terminal.interface import AgentInterface, LoggedEnd, LogReader, View
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.protocol.tasks import ErrorReason, Outcome, Source, WaitingReason

_TITLE_ITEMS = ["activity", "run-state", "thread-id"]
_THREAD = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{15,}")  # the title cuts the id short
_THREAD_ID_LENGTH = 36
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
        self._has_submitted = False  # since the thread was opened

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
        self._has_submitted |= "\r" in text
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
        if added:
            overrides["developer_instructions"] = "\n\n".join(filter(None, (own.get("developer_instructions"), added)))
        # --add-dir would make it exit in a folder that is not trusted yet.
        if folders := [str(each) for each in (*launch.extra_folders, launch.ipc_folder) if each]:
            own_folders = own.get("sandbox_workspace_write", {}).get("writable_roots", [])
            overrides["sandbox_workspace_write.writable_roots"] = [*own_folders, *folders]
        return overrides

    def _read_log(self) -> None:
        if self._log is None and self._thread and (self.turn or self._has_submitted):
            self._find_log(skip_history=False)  # it is made at the first prompt
        if self._log:
            for record in self._log.new_records():
                if record.get("type") == "event_msg":
                    self._session_opened(self._log.path.stem[-_THREAD_ID_LENGTH:])
                    self._on_record(record["payload"])
        if (shown := _THREAD.search(self.screen.title)) and shown[0] != self._thread:
            self._thread, self._has_submitted = shown[0], False
            self._find_log(skip_history=True)

    def _log_of(self, thread: str) -> Path | None:
        return next(self._home.glob(f"sessions/*/*/*/rollout-*-{thread}*.jsonl"), None)

    def _find_log(self, skip_history: bool) -> None:
        path = self._log_of(self._thread)
        self._log = LogReader(path, skip_history) if path else None

    def _on_record(self, event: Json) -> None:
        match event:
            case {"type": "item_completed", "item": {"type": "UserMessage", "content": list(parts)}}:
                self._prompt_logged("".join(part.get("text", "") for part in parts))
            case {"type": "task_complete", "error": dict(error)}:
                self._end_logged(LoggedEnd(Outcome.FAILED, failure=_failure(error)))
            case {"type": "task_complete"}:
                self._end_logged(LoggedEnd(Outcome.COMPLETED, event.get("last_agent_message")))
            case {"type": "turn_aborted"}:
                self._end_logged(LoggedEnd(Outcome.INTERRUPTED))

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


def _failure(error: Json) -> Failure:
    message = error.get("message") or "Codex reported an error."
    match error.get("codex_error_info"):
        case dict(causes) if {"http_status_code": HTTPStatus.UNAUTHORIZED} in causes.values():
            return Failure(ErrorReason.SIGNED_OUT, message)
        case code:
            return Failure(_ERRORS.get(str(code), ErrorReason.PROVIDER_ERROR), message)
