"""Checks each tool call that the hook reports, and matches Codex's own later requests to those calls.

A command that is approved through the hook stays in the sandbox. Accepting one of Codex's requests may let it out.
"""

import asyncio
import json
import os
import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from cockpit_server.host.agents.codex import messages, patches, requests, tools
from cockpit_server.host.agents.codex.client import Client
from cockpit_server.host.agents.codex.conversation import Conversation
from cockpit_server.host.agents.codex.hook import HookCall
from cockpit_server.host.agents.codex.runs import Access
from cockpit_server.host.agents.codex.settings import Settings
from cockpit_server.host.agents.gate import Ruling
from cockpit_server.host.agents.runtime import AgentError, Launch
from cockpit_server.host.agents.wire import diffs, reads
from cockpit_server.host.agents.wire.process import Json, parse_line
from cockpit_server.host.agents.wire.startup import json_output_of, save
from cockpit_server.host.agents.wire.turns import Denied, PendingRequest, TurnTracker, UserResponse
from cockpit_server.protocol import limits
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.requests import RequestContent, RequestKind, RequestType, Sandbox
from cockpit_server.protocol.rules import READ, SEARCH
from cockpit_server.protocol.transcript import FileChange, ToolCall, ToolStatus

Words = tuple[str, ...]

_SHELL = re.compile(r"""["']((?:/[\w/]*/)?(?:ba|z)?sh)["']""")
_NOT_PLAIN = re.compile(r"[^\w\s./;-]|^\s*(?:if|for|while|until|case)\b", re.MULTILINE)
# The hook writes a tool's namespace before its name, with nothing in between.
_DELEGATING = re.compile(r"(?:collaboration|multi_agent\w*?)?(?:spawn_agent|resume_agent|followup_task|send_input)")
_PASSIVE = re.compile(
    r"(?:collaboration|multi_agent\w*?)?(?:(?:wait|close|interrupt)_agent|list_agents|send_message)"
    r"|(?:clock_*)?(?:sleep|curr_time)|wait|(?:create|get|update)_goal|update_plan|tool_search"
    r"|request_user_input(?:_async)?|send_message_to_user_async|request_permissions|list_mcp_resource(?:_template)?s"
)
_ESCALATION = re.compile(r"require_escalated|with_additional_permissions")
_JUSTIFICATION = re.compile(r"""justification"?\s*:\s*("(?:[^"\\]|\\.)*")""")
_TOO_LATE = "The turn ended before this call was approved."
_OUTDATED = "This agent began when more was allowed than now. A new sub-agent has to take over its work."
_NOT_SHOWN = "Codex refused this call, or its sandbox did, and told only the model why."
_FORBIDDEN = "One of Codex's own rules forbids this command."


@dataclass(frozen=True)
class RuleMatches:
    refusal: str | None = None  # Cockpit enforces it, because Codex would show nothing of the call
    prompts: bool = False  # by a rule that Codex has not loaded
    codex_prompts: bool = False
    leaves_sandbox: bool = False  # true if the rules allow every part of the script


class ExecRules:
    """Codex's own `rules/*.rules`, evaluated with `codex execpolicy check`.

    The files are copied, because Codex reads them only when it opens a thread.
    """

    def __init__(self, launch: Launch, layers: list[messages.ConfigLayer]) -> None:
        self._launch = launch
        self._loaded: dict[Path, str] = {}
        self._not_loaded: dict[Path, str] = {}  # those of a folder that is not trusted
        self._one_at_a_time = asyncio.Lock()
        for number, layer in enumerate(layers):
            source = layer["name"]
            folder = source.get("dotCodexFolder") or ("file" in source and Path(source["file"]).parent)
            for path in Path(folder).glob("rules/*.rules") if folder else ():
                text = diffs.current_text(path) or ""
                copy = save(launch.scratch / "codex-rules" / str(number) / path.name, text)
                (self._not_loaded if layer.get("disabledReason") else self._loaded)[copy] = text

    async def match(self, script: str) -> RuleMatches:
        loaded = await self._decisions(self._loaded, script, fallback="allow")
        not_loaded = await self._decisions(self._not_loaded, script, fallback="prompt")
        allowed = {words for words, result in loaded if result.get("decision") == "allow"}
        is_allowed = bool(allowed) and (
            allowed >= {*tools.simple_commands(script)} or any(script in w for w in allowed)
        )
        own, held = ({result.get("decision") for _, result in found} for found in (loaded, not_loaded))
        refusals = (_refusal(result) for _, result in (*loaded, *not_loaded) if result.get("decision") == "forbidden")
        return RuleMatches(next(refusals, None), "prompt" in held, "prompt" in own, is_allowed)

    async def _decisions(self, files: dict[Path, str], script: str, fallback: str) -> list[tuple[Words, Json]]:
        decisions = []
        for path, text in files.items():
            for words in dict.fromkeys(_candidates(script, text)):
                arguments = ["execpolicy", "check", "--resolve-host-executables", f"--rules={path}", "--", *words]
                try:
                    async with self._one_at_a_time:
                        decisions.append((words, await json_output_of(self._launch, arguments)))
                except (AgentError, ValueError):
                    decisions.append((words, {"decision": fallback}))
        return decisions


def _refusal(result: Json) -> str:
    rules = [rule for match in result.get("matchedRules") or () for rule in match.values()]
    reasons = [rule.get("justification") for rule in rules if rule.get("decision") == "forbidden"]
    return " ".join([_FORBIDDEN, *filter(None, reasons)])


def _candidates(script: str, rules: str) -> Iterator[Words]:
    """Each check starts a process, so only programs that the rules name get one."""
    for words in tools.simple_commands(script):
        if re.search(rf"""["'/]{re.escape(Path(words[0]).name)}["']""", rules):
            yield words
    if _NOT_PLAIN.search(script):  # Codex matches a script that it cannot split together with its shell
        yield from ((shell, flag, script) for shell in _SHELL.findall(rules) for flag in ("-lc", "-c") if flag in rules)


@dataclass
class _CheckedCall:
    run: str
    thread: str
    content: RequestContent
    awaits_item: bool = False  # it was let through, and is of a kind that Codex shows
    is_approved: bool = False  # as `content` shows it
    decisions: dict[str, asyncio.Future[str | None]] = field(default_factory=dict)  # by the key of its request


@dataclass
class ToolGate:
    turns: TurnTracker
    conversation: Conversation
    client: Client
    settings: Settings
    exec_rules: ExecRules
    access: Callable[[], Access]
    access_of_run: Callable[[str], Awaitable[Access | None]]  # what it began with; None once it is over
    _calls: dict[str, _CheckedCall] = field(default_factory=dict)  # by item

    async def check_call(self, hook_call: HookCall) -> str | None:
        """Return why a call is refused, or None to let it run."""
        if not (run_access := await self.access_of_run(hook_call["turn_id"])):
            return _TOO_LATE

        def outdated() -> str | None:
            allows_too_much = self.settings.allows_too_much(run_access, self.access())
            return _OUTDATED if allows_too_much and not _is_passive(hook_call["tool_name"]) else None

        refusal = outdated() or await self._check_by_kind(hook_call) or outdated()  # the mode may change meanwhile
        if not refusal and (call := self._calls.get(hook_call["tool_use_id"])):
            call.awaits_item = bool(call.content.sandbox or call.content.paths)
        return refusal

    async def _check_by_kind(self, hook_call: HookCall) -> str | None:
        name, arguments, directory = hook_call["tool_name"], hook_call["tool_input"], Path(hook_call["cwd"])
        sandbox = Sandbox.NONE if self.access().is_unconfined else Sandbox.INSIDE
        # In the other modes, Codex applies the mode itself, with its sandbox and its own requests.
        rules_only = self.access().mode is not ApprovalMode.SUPERVISED
        if name == "Bash":
            return await self._check_command(hook_call, sandbox, rules_only)
        if name == "apply_patch":
            content = self._patch(patches.changes(arguments["command"], directory), directory, sandbox)
        else:
            content = _tool_request(name, arguments, directory)
            content.needs_person = self.settings.prompts_for(name)
            rules_only &= not content.paths  # the sandbox lets it read anywhere
            rules_only |= self.settings.is_cockpits_tool(name)
        return await self._check(hook_call, content, rules_only)

    def complete(self, thread: str, item: str | None, asked: RequestContent) -> tuple[str | None, RequestContent, bool]:
        """For one of Codex's requests, return its item, its completed content, and whether it is already approved."""
        if asked.request_type is RequestType.TOOL_APPROVAL and not item:
            item = self.conversation.mcp_call(thread, asked)
            if call := self._calls.get(item or ""):
                return item, call.content.model_copy(update={"reason": asked.reason}), call.is_approved
        if not (call := self._calls.get(item or "")):
            return item, asked, False
        seen = call.content
        asked.needs_person, asked.directory = seen.needs_person, asked.directory or seen.directory
        if asked.changes:
            is_same = {change.path for change in asked.changes} <= {change.path for change in seen.changes}
        else:
            is_same = asked.action.startswith("run") and (asked.detail, asked.directory) == (
                seen.detail,
                seen.directory,
            )
        return item, asked, call.is_approved and is_same and seen.sandbox is not Sandbox.INSIDE

    def on_item_started(self, item: str) -> None:
        if call := self._calls.get(item):
            call.awaits_item = False

    def end_step(self, turn: str, run: str) -> None:
        """Show the calls that Codex has not: it sends no item for one that fails at once, as in its sandbox."""
        for item, call in self._calls.items():
            if call.run == run and call.awaits_item:
                call.awaits_item = False
                self.conversation.announce(turn, item, _as_tool_call(call.content))
                self.conversation.finish_unannounced(item, ToolStatus.FAILED, _NOT_SHOWN)

    def forget(self, item: str) -> None:
        """Drop a call that has ended, or whose run has, and withdraw its requests."""
        if call := self._calls.pop(item, None):
            for key, decision in call.decisions.items():
                if not decision.done():
                    decision.set_result(_TOO_LATE)
                self.turns.withdraw(key)

    def end_run(self, run: str) -> None:
        for item, call in list(self._calls.items()):
            if call.run == run:
                if call.is_approved:  # Codex sends no item for a call that it could not make.
                    is_lost = call.content.sandbox or call.content.paths
                    self.conversation.finish_unannounced(item, ToolStatus.FAILED if is_lost else ToolStatus.DONE)
                self.forget(item)

    async def _check_command(self, hook_call: HookCall, sandbox: Sandbox, rules_only: bool) -> str | None:
        script, directory = hook_call["tool_input"]["command"], Path(hook_call["cwd"])
        changes, is_only_a_patch = patches.in_command(script, directory)
        if changes:
            patch = self._patch(changes, directory, sandbox)
            if not is_only_a_patch:
                patch.detail = "\n".join([patch.detail, *patches.in_unknown_folder(script)])
            refusal = await self._check(hook_call, patch, rules_only or not is_only_a_patch)
            if refusal or is_only_a_patch:
                return refusal
        content, matches = _command_request(script, directory, sandbox), await self.exec_rules.match(script)
        if matches.refusal:
            self.conversation.announce(self.turns.latest_id or "", hook_call["tool_use_id"], _as_tool_call(content))
            self.conversation.finish_unannounced(hook_call["tool_use_id"], ToolStatus.DENIED, matches.refusal)
            return matches.refusal
        content.needs_person = matches.prompts or matches.codex_prompts
        if matches.leaves_sandbox and self.access().is_planning:  # the gate takes `INSIDE` to mean read-only
            content.sandbox = Sandbox.MAY_LEAVE
        if not (matches.prompts or self.settings.launch.gate.check(content, rules_only=rules_only).needs_request):
            self._remember(hook_call, content)
            return None
        if sandbox is Sandbox.INSIDE:
            reason = _escalation_reason(hook_call)
            codex_asks = matches.codex_prompts or self.settings.asks_always or _is_forced_removal(script)
            if reason is not None or codex_asks or matches.leaves_sandbox:
                content.sandbox, content.reason = Sandbox.MAY_LEAVE, reason or ""
        return await self._ask(hook_call, content)

    def _patch(self, changes: list[FileChange], directory: Path, sandbox: Sandbox) -> RequestContent:
        is_inside = all(self.settings.profiles.surely_lets_write(Path(change.path)) for change in changes)
        may_leave = sandbox is Sandbox.INSIDE and (self.settings.asks_always or not is_inside)
        return requests.file_change_request(changes, directory, Sandbox.MAY_LEAVE if may_leave else sandbox)

    async def _check(self, hook_call: HookCall, content: RequestContent, rules_only: bool) -> str | None:
        is_harmless = _is_harmless(hook_call["tool_name"])
        ruling = self.settings.launch.gate.check(content, rules_only=rules_only, is_harmless=is_harmless)
        if ruling.needs_request:
            return await self._ask(hook_call, content)
        self._remember(hook_call, content).is_approved = ruling is Ruling.EXEMPT
        return None

    def _remember(self, hook_call: HookCall, content: RequestContent) -> _CheckedCall:
        call = self._calls[hook_call["tool_use_id"]] = _CheckedCall(hook_call["turn_id"], hook_call["thread"], content)
        return call

    async def _ask(self, hook_call: HookCall, content: RequestContent) -> str | None:
        if not await self.access_of_run(hook_call["turn_id"]):
            return _TOO_LATE
        turn = self.turns.ensure()  # a sub-agent may outlive the turn that started it
        item, call = hook_call["tool_use_id"], self._remember(hook_call, content)
        key = f"{content.request_type}-{item}"
        decided: asyncio.Future[str | None] = asyncio.get_running_loop().create_future()
        call.decisions[key] = decided

        async def reply(decision: UserResponse) -> None:
            refusal = None
            if isinstance(decision, Denied):
                refusal = f"The user declined this call. {decision.reason}".strip()
                self.conversation.finish_unannounced(item, ToolStatus.DENIED)
            call.is_approved = not refusal
            if not decided.done():
                decided.set_result(refusal)

        self.conversation.announce(turn.id, item, _as_tool_call(content))
        self.turns.raise_request(key, PendingRequest(content, reply, item))
        # Unless Codex knows of the wait, it wakes a model that calls tools from JavaScript every few seconds.
        with suppress(AgentError):
            await self.client.request(messages.BEGIN_WAITING({"threadId": call.thread}))
        refusal = await decided
        with suppress(AgentError):
            await self.client.request(messages.END_WAITING({"threadId": call.thread}))
        return refusal


def _command_request(script: str, directory: Path, sandbox: Sandbox) -> RequestContent:
    return RequestContent(
        kind=RequestKind.APPROVAL,
        request_type=RequestType.COMMAND_EXECUTION_APPROVAL,
        action="run",
        detail=script,
        directory=str(directory),
        sandbox=sandbox,
    )


def _tool_request(name: str, arguments: Json, directory: Path) -> RequestContent:
    if name == "view_image":
        content = reads.request(READ, Path(os.path.normpath(directory / arguments["path"])))
        return content.model_copy(update={"directory": str(directory)})
    tool = "Delegate" if _DELEGATING.fullmatch(name) else SEARCH if re.fullmatch(r"web_*run", name) else name
    return RequestContent(
        kind=RequestKind.APPROVAL,
        request_type=RequestType.TOOL_APPROVAL,
        action=f"use {tool}",
        detail=json.dumps(arguments, ensure_ascii=False, indent=2),
        directory=str(directory),
        tool=tool,
    )


def _is_passive(name: str) -> bool:
    return bool(_PASSIVE.fullmatch(name))


def _is_harmless(name: str) -> bool:
    """It changes nothing itself. A sub-agent's calls come to the gate one by one."""
    return _is_passive(name) or bool(_DELEGATING.fullmatch(name))


def _as_tool_call(content: RequestContent) -> ToolCall:
    """Codex announces a call only once the hook has let it through."""
    if content.request_type is RequestType.COMMAND_EXECUTION_APPROVAL:
        return ToolCall(name="Run", subject=content.detail)
    if content.request_type is RequestType.FILE_CHANGE_APPROVAL:
        return tools.editing(content.changes)
    if content.paths:
        return ToolCall(name="View", subject=content.paths[0])
    return ToolCall(name=content.tool, subject="", input=content.detail)


def _is_forced_removal(script: str) -> bool:
    """Codex asks about these itself, in a request that looks the same as one to leave the sandbox."""
    removals = (words for words in tools.simple_commands(script) if "rm" in (Path(word).name for word in words[:2]))
    return any(re.fullmatch(r"--force|-[a-zA-Z]*f[a-zA-Z]*", word) for words in removals for word in words)


def _escalation_reason(call: HookCall) -> str | None:
    """Why the model wants to leave the sandbox, if it seems to. The hook is not told, but the session's log has it.

    This only saves a second request: where it is wrong, Codex still asks.
    """
    source = _source_of(call)
    pieces, script = source.split("exec_command("), call["tool_input"]["command"]
    spellings = (json.dumps(script), json.dumps(script, ensure_ascii=False), f"'{script}'", f"`{script}`")
    own = "".join(piece for piece in pieces if any(spelling in piece for spelling in spellings)) or source
    if not _ESCALATION.search(own):
        return None
    with suppress(ValueError):
        if reason := _JUSTIFICATION.search(own):
            return str(json.loads(reason[1]))
    return ""


def _source_of(call: HookCall) -> str:
    """The call's arguments, or else the latest JavaScript, which will have made it."""
    lines: list[bytes] = []
    with suppress(OSError), Path(call["transcript_path"] or "").open("rb") as log:
        log.seek(max(0, log.seek(0, os.SEEK_END) - limits.MIB // 4))
        lines = log.readlines()
    for line in reversed(lines):
        if b'_call"' in line:
            match (parse_line(line) or {}).get("payload"):
                case {"type": "function_call", "call_id": item, "arguments": str(text)} if item == call["tool_use_id"]:
                    return text
                case {"type": "custom_tool_call", "name": "exec", "input": str(text)}:
                    return text
    return ""
