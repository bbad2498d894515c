"""The JSON-RPC calls of `codex app-server` that need no knowledge of turns."""

from contextlib import suppress
from typing import Unpack, cast

from cockpit_server import __version__
from cockpit_server.host.agents.codex import hook, instructions, messages
from cockpit_server.host.agents.runtime import AgentError, Launch
from cockpit_server.host.agents.wire.process import RefusedError
from cockpit_server.host.agents.wire.rpc import Rpc
from cockpit_server.protocol.tasks import ErrorReason

# All errors share one code, so only their wording tells a lost thread from one that another process holds.
_THREAD_LOST = ("no rollout found", "invalid session id", "invalid thread id")
_TURNS_IN_A_PAGE = 20
_UNWANTED_NOTIFICATIONS = ["turn/diff/updated"]  # This repeats the turn's whole diff after each edit.


class Client(Rpc):
    async def request(self, call: messages.Call[messages.Result]) -> messages.Result:
        return cast(messages.Result, await self.call(call.method, **call.params))

    async def initialize(self) -> None:
        params: messages.InitializeParams = {
            "clientInfo": {"name": "cockpit", "title": "Cockpit", "version": __version__},
            "capabilities": {"experimentalApi": True, "optOutNotificationMethods": _UNWANTED_NOTIFICATIONS},
        }
        hook.require_version((await self.request(messages.INITIALIZE(params)))["userAgent"])
        self.notify("initialized")

    async def read_pages(self, call: messages.Call[messages.Page[messages.Listed]]) -> list[messages.Listed]:
        page = await self.request(call)
        found = list(page["data"])
        while cursor := page.get("nextCursor"):
            page = await self.request(messages.Call(call.method, {**call.params, "cursor": cursor}))
            found += page["data"]
        return found

    async def read_models(self) -> list[messages.Model]:
        return await self.read_pages(messages.LIST_MODELS({}))

    async def read_hooks(self, **where: Unpack[messages.HooksParams]) -> list[messages.Hook]:
        folders = (await self.request(messages.LIST_HOOKS(where)))["data"]
        return [found for folder in folders for found in folder["hooks"]]

    async def require_hook_server(self, thread: str) -> None:
        try:
            await self.request(
                messages.CALL_MCP_TOOL({"threadId": thread, "server": hook.SERVER, "tool": hook.PING, "arguments": {}})
            )
        except RefusedError as error:
            message = f"Codex cannot use the MCP server {hook.SERVER}, through which Cockpit sees its tool calls."
            raise AgentError(f"{message} {error.failure.message}") from error

    async def read_features(self, thread: str) -> dict[str, bool]:
        listed = await self.read_pages(messages.LIST_FEATURES({"threadId": thread, "limit": 1000}))
        return {feature["name"]: feature["enabled"] for feature in listed}

    async def read_threads(self) -> list[messages.Thread]:
        return await self.read_pages(
            messages.LIST_THREADS(
                {"limit": 100, "sourceKinds": ["cli", "vscode", "exec", "appServer"], "modelProviders": []}
            ),
        )

    async def read_turns(self, thread: str) -> list[messages.Run]:
        """They are read in pages, because a whole thread may exceed the limit for one line."""
        return await self.read_pages(
            messages.LIST_RUNS(
                {"threadId": thread, "itemsView": "full", "sortDirection": "asc", "limit": _TURNS_IN_A_PAGE}
            ),
        )

    async def read_rate_limits(self) -> messages.RateLimit:
        with suppress(RefusedError):  # Only a ChatGPT plan has limits to read.
            report = await self.request(messages.READ_RATE_LIMITS({"excludeResetCreditDetails": True}))
            return report["rateLimits"].copy()
        return {}

    async def require_login(self) -> messages.Account:
        answer = await self.request(messages.READ_ACCOUNT({}))
        if answer.get("requiresOpenaiAuth") and not answer.get("account"):
            raise AgentError("Codex is not signed in.", ErrorReason.SIGNED_OUT)
        return answer.get("account") or {}

    async def open_thread(
        self, thread: str | None, params: messages.StartParams, forks: bool = False, before: str | None = None
    ) -> messages.OpenedThread:
        if not thread:
            return await self.request(messages.START_THREAD(params))
        stored: messages.ResumeParams = {"threadId": thread, "excludeTurns": True, **params}
        try:
            return await self.request(
                messages.FORK_THREAD({**stored, "beforeTurnId": before}) if forks else messages.RESUME_THREAD(stored)
            )
        except RefusedError as error:
            if error.failure.message.startswith(_THREAD_LOST) or (before and before in error.failure.message):
                raise AgentError(error.failure.message, ErrorReason.SESSION_LOST) from error
            raise

    async def add_message(self, thread: str, role: messages.Role, text: str) -> None:
        """Add to the history without starting or disturbing a turn."""
        await self.inject(
            thread, [{"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}]
        )

    async def inject(self, thread: str, items: list[messages.HistoryItem]) -> None:
        await self.request(messages.INJECT_ITEMS({"threadId": thread, "items": items}))

    async def update_instructions(self, thread: str, launch: Launch, text: str, is_new: bool) -> None:
        with instructions.updating(launch, text, is_new) as message:
            if message:
                await self.add_message(thread, "developer", message)
