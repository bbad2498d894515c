"""The control requests of Claude Code, in both directions, that need no knowledge of turns."""

import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from cockpit_server.host.agents.claude import hooks, settings
from cockpit_server.host.agents.events import ModelResolved
from cockpit_server.host.agents.history import encoded_image
from cockpit_server.host.agents.runtime import AgentError, Prompt, Selection
from cockpit_server.host.agents.wire.process import Json, JsonLinesProcess, RefusedError
from cockpit_server.protocol.accounts import AuthState, Login, UsageWindow


class Client:
    def __init__(self, process: JsonLinesProcess, model: str | None) -> None:
        self._process = process
        self.selection = Selection(model)

    async def call(self, subtype: str, **fields: Any) -> Json:
        return await self._process.call(subtype, lambda call_id: _request(call_id, subtype, fields))

    def notify(self, subtype: str, **fields: Any) -> None:
        self._process.write(_request(str(uuid.uuid4()), subtype, fields))

    def reply(self, request_id: str, result: Json) -> None:
        self._process.write(_response(request_id, subtype="success", response=result))

    def reply_with_error(self, request_id: str, message: str) -> None:
        self._process.write(_response(request_id, subtype="error", error=message))

    def on_response(self, response: Json) -> None:
        if response["subtype"] == "success":
            self._process.resolve(response["request_id"], response.get("response") or {})
        else:
            self._process.refuse(response["request_id"], response["error"])

    async def initialize(self, system_prompt: str) -> Json:
        """With a snapshot, a resumed or copied conversation would keep the system prompt of its first request."""
        addition = {"appendSystemPrompt": system_prompt} if system_prompt else {}
        return await self.call(
            "initialize",
            askWhenAutoModeCannotCheck=True,
            systemPromptSnapshot=False,
            hooks=hooks.REGISTRATION,
            **addition,
        )

    async def select(self, selection: Selection) -> bool:
        """Whether anything changed."""
        before = self.selection
        if selection.model != before.model:
            await self.call("set_model", model=selection.model)
            self.selection = Selection(selection.model, before.effort)
        if selection.effort != before.effort:
            await self.call("apply_flag_settings", settings=settings.effort_settings(selection.effort))
            self.selection = Selection(selection.model, selection.effort)
        return self.selection != before

    async def read_model(self) -> ModelResolved:
        return settings.resolved(await self.call("get_settings"))

    async def read_rate_limits(self) -> Json:
        with suppress(RefusedError):  # by an older Claude Code
            # For its "behaviors" it would read every conversation of the past week.
            return (await self.call("get_usage", skip_behaviors=True)).get("rate_limits") or {}
        return {}


def _request(request_id: str, subtype: str, fields: Json) -> Json:
    return {"type": "control_request", "request_id": request_id, "request": {"subtype": subtype, **fields}}


def _response(request_id: str, **fields: Any) -> Json:
    return {"type": "control_response", "response": {"request_id": request_id, **fields}}


def user_message(prompt: Prompt, may_read: bool) -> Json:
    content = content_blocks(prompt.text, prompt.images) if prompt.images else prompt.text
    message: Json = {"type": "user", "message": {"role": "user", "content": content}}
    # Claude Code reads any file named after an "@", unasked. To forbid that also turns off its commands and
    # puts off its list of skills, so it is done only where needed.
    if "@" in prompt.text and not may_read:
        message["client_composed"] = True
    return message


def content_blocks(text: str, images: Iterable[Path]) -> list[Json]:
    try:
        sources = [{"type": "base64", "media_type": kind, "data": data} for kind, data in map(encoded_image, images)]
    except OSError as error:
        raise AgentError(f"An image could not be read: {error}") from error
    words = [{"type": "text", "text": text}] if text else []
    return [*({"type": "image", "source": source} for source in sources), *words]


_WINDOWS = {"five_hour": "5h", "seven_day": "7d"}


def is_signed_out(account: Json) -> bool:
    """Another provider, such as Bedrock, has credentials of which Claude Code says nothing."""
    has_key = account.get("tokenSource") != "none" or account.get("apiKeySource")
    return account.get("apiProvider") == "firstParty" and not has_key


def describe_login(account: Json, rate_limits: Json) -> Login:
    usage = [
        UsageWindow(window=window, used_percent=limit["utilization"], resets_at=limit.get("resets_at"))
        for name, window in _WINDOWS.items()
        if (limit := rate_limits.get(name)) and limit.get("utilization") is not None
    ]
    state = AuthState.SIGNED_OUT if is_signed_out(account) else AuthState.OK
    return Login(auth_state=state, email=account.get("email"), usage=usage)
