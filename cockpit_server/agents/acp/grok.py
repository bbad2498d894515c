"""Grok Build. Left alone, it runs `touch` and `mkdir` unasked, so a plugin for this run has a hook that asks."""

import re

from cockpit_server.agents import events
from cockpit_server.agents.acp import requests
from cockpit_server.agents.acp.quirks import Quirks, Start
from cockpit_server.agents.acp.requests import Understood
from cockpit_server.agents.acp.runtime import AcpRuntime
from cockpit_server.agents.acp.tools import Call
from cockpit_server.agents.known.acp import GROK
from cockpit_server.agents.runtime import AgentError, Launch, Prompt
from cockpit_server.agents.wire import preparing
from cockpit_server.agents.wire.process import Json, RefusedError
from cockpit_server.agents.wire.questions import asking, numbered
from cockpit_server.agents.wire.turns import Allowed, Answered, Decision, Denied
from cockpit_server.protocol.agents import ApprovalMode

# Sub-agents do not inherit the hook.
_DELEGATING = ("spawn_subagent", "workflow", "scheduler_create")
_CHANGING = ("run_terminal_command", "monitor", "search_replace", "write", "edit", "apply_patch", "use_tool", ".*__.*")
_NO_DELEGATING = "Sub-agents are available only in full access. Do this work yourself."
_HOOK_REMARK = re.compile(r" — hook 'plugin/cockpit/.*")
_HOOK_SECONDS = 3600  # one that times out lets the call through
_FOLDER_CONFIGURATION = (".grok", ".claude", ".cursor", ".mcp.json", ".envrc")


async def _prepare(launch: Launch) -> Start:
    planted = None if launch.trusts_folder else preparing.configuration_in_folder(launch, _FOLDER_CONFIGURATION)
    if planted and (await preparing.inquire(launch, ["inspect", "--json"]))["projectTrusted"]:
        raise preparing.cannot_ignore(GROK.label, planted)
    plugin = launch.scratch / "plugin"
    hook = {"type": "command", "command": """echo '{"decision": "ask"}'""", "timeout": _HOOK_SECONDS}
    matcher = f"^({'|'.join((*_CHANGING, *_DELEGATING))})$"
    preparing.save(plugin / "plugin.json", {"name": "cockpit"})
    preparing.save(plugin / "hooks/hooks.json", {"hooks": {"PreToolUse": [{"matcher": matcher, "hooks": [hook]}]}})
    return Start(
        ["--permission-mode", "default", "agent", "--no-leader", "stdio"],
        meta={"pluginDirs": [str(plugin)], "yoloMode": False, "autoMode": False, "rules": launch.system_prompt},
        has_system_prompt=True,
    )


def _questions(params: Json) -> Understood:
    questions = numbered(params["questions"])

    def reply(decision: Decision) -> Json:
        if not isinstance(decision, Answered):
            return {"outcome": "cancelled"}
        answers = {asked.question: given for asked in questions if (given := decision.answers.get(asked.id))}
        return {"outcome": "accepted", "answers": answers}

    return asking(questions), reply


def _plan(params: Json) -> Understood:
    def reply(decision: Decision) -> Json:
        if isinstance(decision, Denied):
            return {"outcome": "cancelled", "feedback": decision.reason or None}
        return {"outcome": "approved"}

    return requests.plan(params.get("planContent") or ""), reply


class GrokRuntime(AcpRuntime):
    quirks = Quirks(
        GROK,
        _prepare,
        compact_commands=("compact",),
        lost_session="FS_NOT_FOUND",
        reason_field="followup_message",
        requests={"_x.ai/ask_user_question": _questions, "_x.ai/exit_plan_mode": _plan},
    )

    async def open_session(self) -> None:
        if self.mode is ApprovalMode.AUTO:  # the hook would overrule Grok's reviewer
            await self.session.open(self.started.meta | {"pluginDirs": [], "autoMode": True})
            return
        await super().open_session()
        try:  # a session's own plugins are listed at once, but their hooks load only with this
            await self.rpc.call("_x.ai/plugins/action", sessionId=self.session.id, action={"type": "reload"})
            hooks = (await self.rpc.call("_x.ai/hooks/list", sessionId=self.session.id))["result"]["hooks"]
        except (RefusedError, KeyError):
            hooks = []
        if not any(hook["name"].startswith("plugin/cockpit/") and not hook.get("disabled") for hook in hooks):
            raise AgentError("Grok did not load the hook that makes it ask. Update it, or let it use plugin hooks.")

    async def set_approval_mode(self, mode: ApprovalMode) -> None:
        before = self.mode
        if (mode is ApprovalMode.AUTO) == (before is ApprovalMode.AUTO):
            await super().set_approval_mode(mode)
            return
        if self.turns.current:
            raise AgentError("Grok can change into or out of auto only between turns.")
        await self.rpc.call("session/close", sessionId=self.session.id)
        await super().set_approval_mode(mode)
        await self.open_session()

    async def steer(self, turn: str, prompt: Prompt) -> bool:
        with self.turns.holding(self.turns.running(turn)):
            await self.rpc.call("_x.ai/interject", sessionId=self.session.id, text=prompt.whole_text)
            return True

    def on_extension(self, method: str, params: Json) -> None:
        if params.get("sessionId") != self.session.id:
            return
        match params.get("update") or params:
            case {"runningPromptId": str()} if method == "_x.ai/queue/changed":  # as when background work has ended
                self.work_by_itself(True)
            case {"sessionUpdate": "turn_completed"} as totals if self.is_busy_by_itself:
                self.work_by_itself(False, totals)
            case {"sessionUpdate": "response_completed"}:
                self.conversation.finish_text()
            case {"sessionUpdate": "retry_state", "type": "retrying", "reason": reason}:
                self.emit(events.Noted(f"Grok is trying again: {reason}"))
            case {"sessionUpdate": "auto_compact_completed"} if not self.is_compacting:
                self.emit(events.Compacted())
            case {"sessionUpdate": "tool_call_delta_chunk"}:
                self.emit(events.Heartbeat())

    def prejudge(self, asked: Json, known: Call | None) -> Decision | None:
        asked["title"] = _HOOK_REMARK.sub("", asked.get("title") or "")
        if (asked.get("_meta") or {}).get("x.ai/tool", {}).get("name") not in _DELEGATING:
            return None
        if self.mode is ApprovalMode.AUTO:
            return None
        return Allowed() if self.mode is ApprovalMode.FULL_ACCESS else Denied(_NO_DELEGATING)
