"""Claude Code's own interface. Hooks, passed for this run only, append what happens to a file."""

import asyncio
import json
import shlex
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from cockpit_server.host.agents.claude import hooks, sessions, settings, trust
from cockpit_server.host.agents.claude.conversation import SIGNED_OUT_ERRORS
from cockpit_server.host.agents.events import Failure, FolderChanged, MenuChanged, Rewound
from cockpit_server.host.agents.runtime import Emit, Launch
from cockpit_server.host.agents.terminal.interface import AgentInterface, LoggedEnd, LogReader, View
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.protocol.model import format_time
from cockpit_server.protocol.tasks import ErrorReason, Outcome, Source, WaitingReason

_HOOKS = ("UserPromptSubmit", "PermissionRequest", "Stop", "StopFailure", "PostModelSwitch")
_ERRORS = {**dict.fromkeys(SIGNED_OUT_ERRORS, ErrorReason.SIGNED_OUT), "billing_error": ErrorReason.USAGE_LIMIT}
_RULE = "──"
_IDLE_TITLE = "✳"  # while it works, a spinner takes this place


class ClaudeTerminal(AgentInterface):
    log_source = Source.HOOK
    stash_key = b"\x13"
    stash_note = "Text in Claude Code's prompt box was stashed to make room for a message."

    def __init__(self, launch: Launch, emit: Emit) -> None:
        super().__init__(launch, emit)
        self._hooks = LogReader(launch.scratch / "hooks.jsonl")
        self._asked_for: WaitingReason | None = None  # by the turn's latest request
        self._prompts: _Prompts | None = None
        self._started_at = format_time(datetime.now(UTC))

    async def start(self) -> None:
        launch = self.launch
        added = launch.scratch / "settings.json"
        added.write_text(json.dumps(self._settings()))
        argv = [*launch.program, f"--settings={added}", *(f"--add-dir={folder}" for folder in launch.extra_folders)]
        if launch.approval_mode:
            argv.append(f"--permission-mode={settings.permission_mode(launch.approval_mode, launch.is_planning)}")
        if launch.selection.model:
            argv.append(f"--model={launch.selection.model}")
        instructions = launch.system_prompt
        if not launch.trusts_folder:  # it would not ask, having been told once that the folder is trusted
            argv.append("--setting-sources=user")
            instructions = f"{instructions}\n\n{trust.instructions(launch)}"
        if instructions:
            system_prompt = launch.scratch / "system-prompt.md"
            system_prompt.write_text(instructions, encoding="utf-8")
            argv.append(f"--append-system-prompt-file={system_prompt}")
        if launch.session_id:
            # With a snapshot it would keep the system prompt of its first request.
            argv += [f"--resume={launch.session_id}", "--system-prompt-snapshot=off"]
            if path := await asyncio.to_thread(sessions.locate, sessions.folder(launch), launch.session_id):
                self._prompts = _Prompts(path)
                await asyncio.to_thread(self._read_rewinds)
        self._spawn(argv, {"CLAUDE_CODE_DISABLE_TERMINAL_TITLE": ""})

    def _settings(self) -> Json:
        """These add to the user's own settings."""
        append = {"type": "command", "command": f"{{ cat; echo; }} >> {shlex.quote(str(self._hooks.path))}"}
        refuse = {"type": "command", "command": f"echo {shlex.quote(hooks.WORKTREE_REFUSAL)} >&2; exit 2"}
        added: Json = {"hooks": {name: [{"hooks": [append]}] for name in _HOOKS}}
        added["hooks"][hooks.TOOL_CALL] = [{"matcher": hooks.WORKTREE_TOOL, "hooks": [refuse]}]
        if self._is_takeover:
            chosen = settings.effort_settings(self.launch.selection.effort)
            added |= {"useAutoModeDuringPlan": False, **{name: value for name, value in chosen.items() if value}}
        if not self.launch.trusts_folder:
            added["permissions"] = {effect: trust.rules(self.launch, effect) for effect in ("deny", "ask")}
        if self.launch.ipc_folder:
            # It is no working folder: only commands write there, and only a sandbox would stop them.
            added["sandbox"] = {"filesystem": {"allowWrite": [str(self.launch.ipc_folder)]}}
        return added

    def _read_log(self) -> None:
        for hook in self._hooks.new_records():
            self._on_record(hook)
        if prompts := self._prompts:
            before = prompts.moved_to
            self._read_rewinds()
            if prompts.moved_to and prompts.moved_to != before:
                self.emit(FolderChanged(prompts.moved_to))

    def _read_rewinds(self) -> None:
        for row, forgotten in self._prompts.new_branches() if self._prompts else ():
            if row.get("timestamp", "") >= self._started_at:
                self.emit(Rewound(forgotten, self._logged_turn if sessions.prompt_of(row) else None))

    def _on_record(self, hook: Json) -> None:
        if hook.get("hook_event_name") == "PostModelSwitch":
            self._on_model_switch(hook)
            return
        # A session cannot be resumed before its first prompt, so its start is of no interest.
        if session_id := hook.get("session_id"):
            self._session_opened(session_id)
        if (path := hook.get("transcript_path")) and not (self._prompts and self._prompts.id == Path(path).stem):
            self._prompts = _Prompts(Path(path))
        if "permission_mode" in hook and "agent_id" not in hook:
            self._planning_logged(hook["permission_mode"] == "plan")
        last_message = hook.get("last_assistant_message")
        match hook.get("hook_event_name"):
            case "UserPromptSubmit":
                self._prompt_logged(hook.get("prompt"))
            case "PermissionRequest":
                is_question = hook.get("tool_name") == "AskUserQuestion"
                self._asked_for = WaitingReason.QUESTION if is_question else WaitingReason.PERMISSION
            case "Stop":
                self._on_model_used(hook.get("model"), (hook.get("effort") or {}).get("level"))
                self._end_logged(LoggedEnd(Outcome.COMPLETED, last_message))
            case "StopFailure":
                reason = _ERRORS.get(str(hook.get("error")), ErrorReason.PROVIDER_ERROR)
                failure = Failure(reason, last_message or "Claude Code reported an error.")
                self._end_logged(LoggedEnd(Outcome.FAILED, failure=failure))

    def _on_model_switch(self, hook: Json) -> None:
        self._model_logged(hook.get("to_model"), self._model.effort if self._model else None)
        if hook.get("source") != "auto":
            self._selection_logged(hook.get("requested_model"), self._selected.effort)

    def _on_model_used(self, model: str | None, effort: str | None) -> None:
        """A task without an effort of its own needs none, since /effort here sets the user's default."""
        self._model_logged(model, effort)
        if settings.effort_settings(self._selected.effort)["effortLevel"] not in (None, effort):
            self._selection_logged(self._selected.model, effort)

    def _end_turn(self) -> None:
        self._asked_for = None
        super()._end_turn()

    def _read_view(self) -> View:
        if self._prompt_row() is None:
            return View.MENU if self.screen.brackets_pastes else View.STARTING
        title = self.screen.title
        is_spinning = bool(title) and not title.startswith(_IDLE_TITLE) and not title[0].isalnum()
        return View.WORKING if is_spinning else View.IDLE

    def _prompt_row(self) -> int | None:
        lines, (_, cursor_row) = self.screen.lines(), self.screen.cursor
        rules = [row for row, line in enumerate(lines) if line.startswith(_RULE)]
        above = [row for row in rules if row < cursor_row]
        is_between_rules = above and rules[-1] > cursor_row
        return above[-1] + 1 if is_between_rules and _opens_box(lines[above[-1] + 1]) else None

    def _classify_menu(self) -> MenuChanged:
        if self._asked_for:
            return MenuChanged(self._asked_for, Source.HOOK)
        return MenuChanged(WaitingReason.TERMINAL_PROMPT)


class _Prompts:
    """Follows a session's file. A rewind leaves no trace there until the next row branches off an earlier one."""

    def __init__(self, path: Path) -> None:
        self.id, self._log = path.stem, LogReader(path)
        self.moved_to: str | None = None  # the folder of the latest /cd
        self._numbers: dict[str | None, int] = {None: 0}  # of the rows, by their ids
        self._remembered: list[tuple[int, str]] = []

    def new_branches(self) -> Iterator[tuple[Json, list[str]]]:
        """Each new row that leaves prompts behind, with those prompts."""
        if not (path := self._log.path).exists():  # /cd moves it to the new folder's sessions
            self._log.path = sessions.locate(path.parent.parent, self.id) or path
        for row in self._log.new_records():
            self.moved_to = row.get("relocatedCwd") or self.moved_to
            if row.get("uuid") in self._numbers or row.get("isSidechain"):
                continue
            number = self._numbers[row["uuid"]] = len(self._numbers)
            # The results of parallel calls branch too, and a compaction begins a new line.
            if row.get("type") == "user" and "sourceToolAssistantUUID" not in row:
                parent = self._numbers.get(row.get("parentUuid"), number)
                if forgotten := [prompt for at, prompt in self._remembered if at > parent]:
                    del self._remembered[-len(forgotten) :]
                    yield row, forgotten
            if prompt := sessions.prompt_of(row):
                self._remembered.append((number, prompt))


def _opens_box(line: str) -> bool:
    # A menu marks its selection with the same sign, but further right.
    return line.startswith(("❯", "!"))
