"""The JSON-RPC calls of `codex app-server` that need no knowledge of turns."""

import hashlib
from contextlib import suppress

from cockpit_server import __version__
from cockpit_server.host.agents.codex import hook
from cockpit_server.host.agents.runtime import AgentError, Launch
from cockpit_server.host.agents.wire.process import Json, RefusedError
from cockpit_server.host.agents.wire.rpc import Rpc
from cockpit_server.host.agents.wire.startup import save
from cockpit_server.protocol.tasks import ErrorReason

# All refusals share one code, and a thread that is only held by another process is not lost.
_THREAD_LOST = ("no rollout found", "invalid session id", "invalid thread id")
_NEW_INSTRUCTIONS = "These instructions from Cockpit replace its earlier ones."
_TURNS_IN_A_PAGE = 20
_UNWANTED_NOTIFICATIONS = ["turn/diff/updated"]  # the turn's whole diff, again after each edit


class Client(Rpc):
    async def initialize(self) -> None:
        about = {"name": "cockpit", "title": "Cockpit", "version": __version__}
        capabilities = {"experimentalApi": True, "optOutNotificationMethods": _UNWANTED_NOTIFICATIONS}
        hook.require_version((await self.call("initialize", clientInfo=about, capabilities=capabilities))["userAgent"])
        self.notify("initialized")

    async def read_pages(self, method: str, **params: object) -> list[Json]:
        page = await self.call(method, **params)
        found = list(page["data"])
        while cursor := page.get("nextCursor"):
            page = await self.call(method, **params, cursor=cursor)
            found += page["data"]
        return found

    async def read_models(self) -> list[Json]:
        return await self.read_pages("model/list")

    async def read_hooks(self, **where: object) -> list[Json]:
        return [found for place in (await self.call("hooks/list", **where))["data"] for found in place["hooks"]]

    async def require_hook_server(self, thread: str) -> None:
        try:
            await self.call("mcpServer/tool/call", threadId=thread, server=hook.SERVER, tool=hook.PING, arguments={})
        except RefusedError as error:
            message = f"Codex cannot use the MCP server {hook.SERVER}, through which Cockpit sees its tool calls."
            raise AgentError(f"{message} {error.failure.message}") from error

    async def read_features(self, thread: str) -> dict[str, bool]:
        listed = await self.read_pages("experimentalFeature/list", threadId=thread, limit=1000)
        return {feature["name"]: feature["enabled"] for feature in listed}

    async def read_threads(self) -> list[Json]:
        sources = ["cli", "vscode", "exec", "appServer"]
        return await self.read_pages("thread/list", limit=100, sourceKinds=sources, modelProviders=[])

    async def read_turns(self, thread: str) -> list[Json]:
        """In pages, because a whole thread may be longer than a line may be."""
        return await self.read_pages(
            "thread/turns/list", threadId=thread, itemsView="full", sortDirection="asc", limit=_TURNS_IN_A_PAGE
        )

    async def read_rate_limits(self) -> Json:
        with suppress(RefusedError):  # only a ChatGPT plan has limits to read
            return dict((await self.call("account/rateLimits/read", excludeResetCreditDetails=True))["rateLimits"])
        return {}

    async def require_login(self) -> Json:
        answer = await self.call("account/read")
        if answer.get("requiresOpenaiAuth") and not answer.get("account"):
            raise AgentError("Codex is not signed in.", ErrorReason.SIGNED_OUT)
        return answer.get("account") or {}

    async def open_thread(self, thread: str | None, params: Json, forks: bool = False) -> Json:
        if not thread:
            return await self.call("thread/start", **params)
        try:
            method = "thread/fork" if forks else "thread/resume"
            return await self.call(method, threadId=thread, excludeTurns=True, **params)
        except RefusedError as error:
            if error.failure.message.startswith(_THREAD_LOST):
                raise AgentError(error.failure.message, ErrorReason.SESSION_LOST) from error
            raise

    async def add_message(self, thread: str, role: str, text: str) -> None:
        """Add to the history without starting or disturbing a turn."""
        await self.inject(
            thread, [{"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}]
        )

    async def inject(self, thread: str, items: list[Json]) -> None:
        await self.call("thread/inject_items", threadId=thread, items=items)

    async def update_instructions(self, thread: str, launch: Launch, instructions: str, is_new: bool) -> None:
        """A resumed or copied thread ignores `developerInstructions` until it is compacted, so new ones are added."""
        record = (launch.storage or launch.scratch) / "codex-instructions.txt"
        digest = hashlib.sha256(instructions.encode()).hexdigest()
        if not is_new and instructions and not (record.exists() and record.read_text() == digest):
            await self.add_message(thread, "developer", f"{_NEW_INSTRUCTIONS}\n\n{instructions}")
        save(record, digest)
