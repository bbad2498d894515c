"""Builds what Cockpit sends to Claude Code, and makes the calls that need no knowledge of turns."""

import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import cast

from cockpit_server.host.agents.claude import messages, settings
from cockpit_server.host.agents.events import ModelResolved
from cockpit_server.host.agents.history import encoded_image
from cockpit_server.host.agents.runtime import AgentError, Prompt, Selection
from cockpit_server.host.agents.wire.process import Json, JsonLinesProcess, RefusedError
from cockpit_server.protocol.accounts import AuthState, Login, UsageWindow

_WINDOWS = {"five_hour": "5h", "seven_day": "7d"}


class Client:
    def __init__(self, process: JsonLinesProcess, model: str | None) -> None:
        self._process = process
        self.selection = Selection(model=model)

    async def call(self, request: messages.Call) -> Json:
        return await self._process.call(request["subtype"], lambda call_id: _envelope(call_id, request))

    def notify(self, request: messages.Call) -> None:
        self._process.write(_envelope(str(uuid.uuid4()), request))

    def reply(self, request_id: str, result: messages.Reply) -> None:
        self._respond({"request_id": request_id, "subtype": "success", "response": dict(result)})

    def reply_with_error(self, request_id: str, message: str) -> None:
        self._respond({"request_id": request_id, "subtype": "error", "error": message})

    def on_response(self, response: messages.Success | messages.Failure) -> None:
        if response["subtype"] == "success":
            self._process.resolve(response["request_id"], response.get("response") or {})
        else:
            self._process.refuse(response["request_id"], response["error"])

    async def initialize(
        self, system_prompt: str, hooks: dict[messages.HookEvent, list[messages.HookRegistration]]
    ) -> messages.InitializeResult:
        request: messages.Initialize = {
            "subtype": "initialize",
            "askWhenAutoModeCannotCheck": True,
            # With a snapshot, a resumed or copied conversation would keep the system prompt of its first request.
            "systemPromptSnapshot": False,
            "hooks": hooks,
        }
        if system_prompt:
            request["appendSystemPrompt"] = system_prompt
        return cast(messages.InitializeResult, await self.call(request))

    async def read_settings(self) -> messages.SettingsResult:
        return cast(messages.SettingsResult, await self.call({"subtype": "get_settings"}))

    async def apply_settings(self, values: Json) -> None:
        await self.call({"subtype": "apply_flag_settings", "settings": values})

    async def select(self, selection: Selection) -> bool:
        """Apply a model and an effort, and return whether anything changed."""
        before = self.selection
        if selection.model != before.model:
            await self.call({"subtype": "set_model", "model": selection.model})
            self.selection = Selection(model=selection.model, effort=before.effort)
        if selection.effort != before.effort:
            await self.apply_settings(settings.effort_settings(selection.effort))
            self.selection = Selection(model=selection.model, effort=selection.effort)
        return self.selection != before

    async def read_model(self) -> ModelResolved:
        return settings.resolved(await self.read_settings())

    async def read_context(self) -> messages.ContextResult:
        return cast(messages.ContextResult, await self.call({"subtype": "get_context_usage", "detail": "summary"}))

    async def read_output(self, task_id: str) -> str:
        return str((await self.call({"subtype": "get_task_output", "task_id": task_id})).get("output") or "")

    async def read_rate_limits(self) -> messages.RateLimits:
        with suppress(RefusedError):  # An older Claude Code does not know the request.
            # To report "behaviors" it would read every conversation of the past week.
            usage = cast(messages.UsageResult, await self.call({"subtype": "get_usage", "skip_behaviors": True}))
            return usage.get("rate_limits") or {}
        return {}

    def _respond(self, response: messages.Success | messages.Failure) -> None:
        self._process.write(messages.ControlResponse(type="control_response", response=response))


def _envelope(request_id: str, request: messages.Call) -> dict[str, object]:
    return {"type": "control_request", "request_id": request_id, "request": request}


def user_message(prompt: Prompt, may_read: bool) -> messages.PromptMessage:
    content = content_blocks(prompt.text, prompt.images) if prompt.images else prompt.text
    message: messages.PromptMessage = {"type": "user", "message": {"role": "user", "content": content}}
    # Claude Code reads any file named after an "@", unasked. Forbidding that also turns off its commands and
    # delays its list of skills, so it is done only where needed.
    if "@" in prompt.text and not may_read:
        message["client_composed"] = True
    return message


def content_blocks(text: str, images: Iterable[Path]) -> list[messages.Block]:
    try:
        blocks: list[messages.Block] = [
            {"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}}
            for kind, data in map(encoded_image, images)
        ]
    except OSError as error:
        raise AgentError(f"An image could not be read: {error}") from error
    return [*blocks, {"type": "text", "text": text}] if text else blocks


def is_signed_out(account: messages.Account) -> bool:
    """Another provider, such as Bedrock, has credentials of which Claude Code says nothing."""
    has_key = account.get("tokenSource") != "none" or account.get("apiKeySource")
    return account.get("apiProvider") == "firstParty" and not has_key


def describe_login(account: messages.Account, rate_limits: messages.RateLimits) -> Login:
    usage = [
        UsageWindow.model_validate({"window": window, "used_percent": used, "resets_at": limit.get("resets_at")})
        for name, window in _WINDOWS.items()
        if (limit := rate_limits.get(name)) and (used := limit.get("utilization")) is not None
    ]
    state = AuthState.SIGNED_OUT if is_signed_out(account) else AuthState.OK
    return Login(auth_state=state, email=account.get("email"), usage=usage)
