"""Each tool call on its way from the hook to the gate, and what Codex itself asks about it afterwards.

Only the hook's approval keeps a command in the sandbox. To accept a request of Codex may let it out.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from cockpit_server.host.agents.codex import calls, patches
from cockpit_server.host.agents.codex.client import Client
from cockpit_server.host.agents.codex.conversation import Conversation
from cockpit_server.host.agents.codex.exec_rules import ExecRules
from cockpit_server.host.agents.codex.settings import Settings
from cockpit_server.host.agents.gate import Ruling
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.host.agents.wire.turns import Denied, PendingRequest, TurnTracker, UserResponse
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.requests import RequestContent, RequestType, Sandbox
from cockpit_server.protocol.transcript import FileChange, ToolStatus

_TOO_LATE = "The turn ended before this call was approved."
_OUTDATED = "The approval mode is stricter than when this agent began. A new sub-agent has to take over its work."
_FORBIDDEN = "A rule in the repository's .codex/rules forbids this command."


@dataclass
class _CheckedCall:
    run: str
    thread: str
    content: RequestContent
    is_approved: bool = False  # as `content` shows it
    decisions: dict[str, asyncio.Future[str | None]] = field(default_factory=dict)  # by the key of its request


@dataclass
class ToolGate:
    turns: TurnTracker
    conversation: Conversation
    client: Client
    settings: Settings
    exec_rules: ExecRules
    mode: Callable[[], ApprovalMode]
    mode_of_run: Callable[[str], Awaitable[ApprovalMode | None]]  # the one it began with; None once it is over
    _calls: dict[str, _CheckedCall] = field(default_factory=dict)  # by item

    async def check_call(self, hook_call: Json) -> str | None:
        """Why a call is refused. None lets it run."""
        name, arguments, directory = hook_call["tool_name"], hook_call["tool_input"], Path(hook_call["cwd"])
        if not (run_mode := await self.mode_of_run(hook_call["turn_id"])):
            return _TOO_LATE
        has_other_settings = self.settings.for_mode(run_mode) != self.settings.for_mode(self.mode())
        if run_mode.exceeds(self.mode()) and has_other_settings and not calls._is_messaging(name):
            return _OUTDATED
        sandbox = Sandbox.NONE if self.mode() is ApprovalMode.FULL_ACCESS else Sandbox.INSIDE
        # In the other modes, Codex's sandbox and its own requests are the mode.
        rules_only = self.mode() is not ApprovalMode.SUPERVISED
        if name == "Bash":
            return await self._check_command(hook_call, sandbox, rules_only)
        if name == "apply_patch":
            content = self._patch(patches.changes(arguments["command"], directory), directory, sandbox)
        else:
            content = calls._tool_request(name, arguments, directory)
            content.needs_person = self.settings.prompts_for(name)
            rules_only &= not content.paths  # the sandbox lets it read anywhere
            rules_only |= calls._is_harmless(name) or self.settings.is_cockpits_tool(name)
        return await self._check(hook_call, content, rules_only)

    def complete(self, thread: str, item: str | None, asked: RequestContent) -> tuple[str | None, RequestContent, bool]:
        """For a request of Codex: the call that it holds up, the request in full, and whether it is approved."""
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

    def forget(self, item: str) -> None:
        """The call is over, or its run is."""
        if call := self._calls.pop(item, None):
            for key, decision in call.decisions.items():
                if not decision.done():
                    decision.set_result(_TOO_LATE)
                self.turns.withdraw(key)

    def end_run(self, run: str) -> None:
        for item, call in list(self._calls.items()):
            if call.run == run:
                if call.is_approved:  # Codex says nothing of a call that it finds it cannot make
                    is_lost = call.content.sandbox or call.content.paths
                    self.conversation.finish_unannounced(item, ToolStatus.FAILED if is_lost else ToolStatus.DONE)
                self.forget(item)

    async def _check_command(self, hook_call: Json, sandbox: Sandbox, rules_only: bool) -> str | None:
        script, directory = hook_call["tool_input"]["command"], Path(hook_call["cwd"])
        changes, is_only_a_patch = patches.in_command(script, directory)
        if changes:
            patch = self._patch(changes, directory, sandbox)
            if not is_only_a_patch:
                patch.detail = "\n".join([patch.detail, *patches.in_unknown_folder(script)])
            refusal = await self._check(hook_call, patch, rules_only or not is_only_a_patch)
            if refusal or is_only_a_patch:
                return refusal
        content, matches = calls._command_request(script, directory, sandbox), await self.exec_rules.match(script)
        if matches.forbids:
            self.conversation.announce(
                self.turns.latest_id or "", hook_call["tool_use_id"], calls._as_tool_call(content)
            )
            self.conversation.finish_unannounced(hook_call["tool_use_id"], ToolStatus.DENIED, _FORBIDDEN)
            return _FORBIDDEN
        content.needs_person = matches.prompts or matches.codex_prompts
        if not (matches.prompts or self.settings.launch.gate.check(content, rules_only=rules_only).needs_request):
            self._remember(hook_call, content)
            return None
        if sandbox is Sandbox.INSIDE:
            reason = calls._escalation_reason(hook_call)
            codex_asks = matches.codex_prompts or self.settings.asks_always or calls._is_forced_removal(script)
            if reason is not None or codex_asks or matches.leaves_sandbox:
                content.sandbox, content.reason = Sandbox.MAY_LEAVE, reason or ""
        return await self._ask(hook_call, content)

    def _patch(self, changes: list[FileChange], directory: Path, sandbox: Sandbox) -> RequestContent:
        is_inside = all(self.settings.profiles.surely_lets_write(Path(change.path)) for change in changes)
        may_leave = sandbox is Sandbox.INSIDE and (self.settings.asks_always or not is_inside)
        return calls.file_change_request(changes, directory, Sandbox.MAY_LEAVE if may_leave else sandbox)

    async def _check(self, hook_call: Json, content: RequestContent, rules_only: bool) -> str | None:
        ruling = self.settings.launch.gate.check(content, rules_only=rules_only)
        if ruling.needs_request:
            return await self._ask(hook_call, content)
        self._remember(hook_call, content).is_approved = ruling is Ruling.EXEMPT
        return None

    def _remember(self, hook_call: Json, content: RequestContent) -> _CheckedCall:
        call = self._calls[hook_call["tool_use_id"]] = _CheckedCall(hook_call["turn_id"], hook_call["thread"], content)
        return call

    async def _ask(self, hook_call: Json, content: RequestContent) -> str | None:
        if not await self.mode_of_run(hook_call["turn_id"]):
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

        self.conversation.announce(turn.id, item, calls._as_tool_call(content))
        self.turns.raise_request(key, PendingRequest(content, reply, item))
        # A model that calls tools from JavaScript would be woken every few seconds, to find that it has to wait.
        with suppress(AgentError):
            await self.client.call("thread/increment_elicitation", threadId=call.thread)
        refusal = await decided
        with suppress(AgentError):
            await self.client.call("thread/decrement_elicitation", threadId=call.thread)
        return refusal
