"""Claude Code's own interface. Hooks, passed for this run only, append what happens to a file."""

import json
import shlex

from cockpit_server.host.agents.claude import trust
from cockpit_server.host.agents.claude.conversation import SIGNED_OUT_ERRORS
from cockpit_server.host.agents.events import Failure, MenuChanged
from cockpit_server.host.agents.runtime import Emit, Launch
from cockpit_server.host.agents.terminal.interface import AgentInterface, LoggedEnd, LogReader, View
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.protocol.tasks import ErrorReason, Outcome, Source, WaitingReason

_HOOKS = ("UserPromptSubmit", "PermissionRequest", "Stop", "StopFailure")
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

    async def start(self) -> None:
        launch = self.launch
        settings = launch.scratch / "settings.json"
        settings.write_text(json.dumps(self._settings()))
        argv = [*launch.program, f"--settings={settings}", *(f"--add-dir={folder}" for folder in launch.extra_folders)]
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
        self._spawn(argv, {"CLAUDE_CODE_DISABLE_TERMINAL_TITLE": ""})

    def _settings(self) -> Json:
        """These add to the user's own settings."""
        append = {"type": "command", "command": f"{{ cat; echo; }} >> {shlex.quote(str(self._hooks.path))}"}
        settings: Json = {"hooks": {name: [{"hooks": [append]}] for name in _HOOKS}}
        if not self.launch.trusts_folder:
            settings["permissions"] = {effect: trust.rules(self.launch, effect) for effect in ("deny", "ask")}
        if self.launch.ipc_folder:
            # It is no working folder: only commands write there, and only a sandbox would stop them.
            settings["sandbox"] = {"filesystem": {"allowWrite": [str(self.launch.ipc_folder)]}}
        return settings

    def _read_log(self) -> None:
        for hook in self._hooks.new_records():
            self._on_record(hook)

    def _on_record(self, hook: Json) -> None:
        # A session cannot be resumed before its first prompt, so its start is of no interest.
        if session_id := hook.get("session_id"):
            self._session_opened(session_id)
        last_message = hook.get("last_assistant_message")
        match hook.get("hook_event_name"):
            case "UserPromptSubmit":
                self._prompt_logged(hook.get("prompt"))
            case "PermissionRequest":
                is_question = hook.get("tool_name") == "AskUserQuestion"
                self._asked_for = WaitingReason.QUESTION if is_question else WaitingReason.PERMISSION
            case "Stop":
                self._end_logged(LoggedEnd(Outcome.COMPLETED, last_message))
            case "StopFailure":
                reason = _ERRORS.get(str(hook.get("error")), ErrorReason.PROVIDER_ERROR)
                failure = Failure(reason, last_message or "Claude Code reported an error.")
                self._end_logged(LoggedEnd(Outcome.FAILED, failure=failure))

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


def _opens_box(line: str) -> bool:
    # A menu marks its selection with the same sign, but further right.
    return line.startswith(("❯", "!"))
