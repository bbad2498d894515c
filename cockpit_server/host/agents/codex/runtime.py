"""One run of Codex."""

import asyncio
import uuid
from contextlib import suppress
from typing import cast

from cockpit_server.host.agents import events
from cockpit_server.host.agents.codex import conversation, hook, messages, requests, sandbox, threads, trust
from cockpit_server.host.agents.codex.client import Client
from cockpit_server.host.agents.codex.conversation import Conversation
from cockpit_server.host.agents.codex.settings import Settings, command_line, mode_of, resolved
from cockpit_server.host.agents.codex.tool_gate import ExecRules, ToolGate
from cockpit_server.host.agents.registry import CODEX_HOME
from cockpit_server.host.agents.runtime import AgentError, Emit, Launch, Prompt, Selection
from cockpit_server.host.agents.wire.process import Json, RefusedError
from cockpit_server.host.agents.wire.runtime import WireRuntime
from cockpit_server.host.agents.wire.startup import first_start_lock
from cockpit_server.host.agents.wire.turns import Allowed, Answered, Denied, PendingRequest, UserResponse
from cockpit_server.protocol.accounts import AuthState, Login
from cockpit_server.protocol.agents import ApprovalMode, FoundConversation
from cockpit_server.protocol.requests import RequestKind, Sandbox
from cockpit_server.protocol.tasks import Goal
from cockpit_server.protocol.transcript import Entry

_ASYNC_QUESTION = "async-"
_CONTINUE = "That interruption only changed the approval mode. Carry on with the task where you were."
_GATE_FAILED = "Codex could not show Cockpit a tool call, so it did not run. Your next prompt starts Codex anew."
_NO_FULL_ACCESS = "Your Codex configuration (`sandbox_mode` or `default_permissions`) rules out full-access."


class CodexRuntime(WireRuntime):
    """Codex's own turns are called runs here: a Cockpit turn has several if a steer or an answer comes late."""

    label = "Codex"

    def __init__(self, launch: Launch, emit: Emit) -> None:
        super().__init__(launch, emit)
        self._client = Client(self.process)
        self._conversation = Conversation(emit)
        self._settings = Settings(launch, {}, [])
        self._tool_gate = self._new_tool_gate([])
        self._hook_server = hook.HookServer(lambda call: self._tool_gate.check_call(call))
        self._must_reopen = False
        self._mode = launch.approval_mode or ApprovalMode.SUPERVISED
        self._run_mode: ApprovalMode | None = None  # None for a compaction, which uses no tools
        self._selection = launch.selection
        self._thread = launch.session_id or ""
        self._is_resumable = False
        self._is_goal_active = False
        self._was_interrupted = False  # how the latest run ended
        self._rate_limits = conversation.RateLimits()
        self._active_runs: dict[str, str] = {}  # by thread, those of sub-agents too
        self._mode_of_run: dict[str, ApprovalMode] = {}  # of the active runs
        self._mode_of_sub_agent: dict[str, ApprovalMode] = {}  # by thread: the mode that it was started in
        self._turn_of_run: dict[str, str] = {}
        self._unread: dict[
            str, list[messages.Input]
        ] = {}  # prompts that are not in the history yet: an interrupt drops them
        # Codex cannot interrupt a run before it has started, so a cancel waits for a call that starts one.
        self._starting = asyncio.Lock()

    async def open(self) -> None:
        await self._open(self.launch.session_id, self.launch.forks)
        if self.launch.history:
            await self._client.inject(self._thread, list(threads.history_items(self.launch.history)))
        if self.launch.session_id:
            self._on_resumable()

    async def close(self) -> None:
        self._hook_server.close()
        await super().close()

    async def _open(self, thread: str | None, forks: bool) -> None:
        client, directory = self._client, str(self.launch.process_group.directory)
        async with first_start_lock(CODEX_HOME.find(self.launch.process_group.environment), "*.sqlite"):
            await self.process.start(
                self.launch.process_group, command_line(self.launch), trust.without_git_filters(self.launch)
            )
            await client.initialize()
        config = await client.request(messages.READ_CONFIG({"cwd": directory, "includeLayers": True}))
        self._settings = settings = Settings(self.launch, config["config"], await client.read_models())
        self._tool_gate = self._new_tool_gate(config["layers"] or [])
        self.emit(events.ModelsListed(settings.models()))
        await client.require_login()
        hooks = await client.read_hooks(cwds=[directory])
        hook.require_offered(hooks)  # before a resumed goal can begin a turn
        wanted = self._mode
        if wanted is ApprovalMode.FULL_ACCESS and not settings.profiles.allows_full_access:
            self.emit(events.Noted(_NO_FULL_ACCESS))
            self._mode = ApprovalMode.ACCEPT_EDITS
        params = settings.for_opening(self._mode, self._selection, hooks, await self._hook_server.open())
        servers = (settings.config.get("mcp_servers") or {}).items()
        self.awaited_at_start = {name: f"the MCP server {name}" for name, server in servers if server.get("required")}
        opened = await client.open_thread(thread, params, forks)
        self.awaited_at_start.clear()
        self._thread = opened["thread"]["id"]
        hook.require_trusted(await client.read_hooks(threadId=self._thread))
        await client.require_hook_server(self._thread)
        settings.require_applied(opened, self._mode, await client.read_features(self._thread))
        self.emit(resolved(opened["model"], opened.get("reasoningEffort"), opened.get("serviceTier")))
        settings.asks_always = opened["approvalPolicy"] == "untrusted"
        if (mode := mode_of(opened, self._mode)).exceeds(self._mode):
            raise AgentError(f"Codex's configuration forces the mode {mode}, which allows more than {self._mode}.")
        self._mode = mode
        if mode is not wanted:
            self.emit(events.ModeChanged(mode))
        await client.update_instructions(self._thread, self.launch, settings.instructions, is_new=not thread)

    async def _prepare_run(self, selection: Selection) -> None:
        """A thread keeps the sandbox and the hook server that it was opened with, so a change restarts Codex."""
        self._must_reopen |= self._settings.profiles.denied != sandbox.denied_files(self.launch)
        if self._must_reopen and not self.is_working():
            await self.end_process()
            self._client = Client(self.process)
            for known in (self._active_runs, self._mode_of_run, self._mode_of_sub_agent):
                known.clear()
            async with self.starting():
                await (self._open(self._thread, forks=False) if self._is_resumable else self.open())
            self._must_reopen = False
        await self._select(selection)

    def _new_tool_gate(self, layers: list[messages.ConfigLayer]) -> ToolGate:
        rules = ExecRules(self.launch, layers)
        return ToolGate(
            self.turns, self._conversation, self._client, self._settings, rules, lambda: self._mode, self._mode_of
        )

    async def _mode_of(self, run: str) -> ApprovalMode | None:
        """The hook's call may arrive before the notification that its run has begun."""
        await self.confirms(lambda: run in self._turn_of_run)
        return self._mode_of_run.get(run)

    async def send(self, turn: str, prompt: Prompt, selection: Selection) -> bool:
        with self.turns.beginning(turn) as begun:
            async with self._starting:
                await self._prepare_run(selection)
                return not begun.interrupted and await self._deliver(_parts(prompt))

    async def steer(self, turn: str, prompt: Prompt) -> bool:
        with self.turns.holding(self.turns.running(turn)):
            async with self._starting:
                confirmed = await self._deliver(_parts(prompt))
            for key in [key for key in self.turns.requests if key.startswith(_ASYNC_QUESTION)]:
                self.turns.withdraw(key)  # any message answers them
            return confirmed

    async def compact(self, turn: str) -> None:
        with self.turns.beginning(turn) as begun:
            async with self._starting:
                if not begun.interrupted:
                    await self._start_run(messages.COMPACT({"threadId": self._thread}))
                    self._run_mode = None

    async def start_goal(self, turn: str, objective: str, selection: Selection) -> None:
        with self.turns.beginning(turn) as begun:
            async with self._starting:
                await self._prepare_run(selection)
                if not begun.interrupted:
                    await self._start_run(
                        messages.SET_GOAL({"threadId": self._thread, "objective": objective, "status": "active"})
                    )

    async def pause_goal(self) -> None:
        if self._is_goal_active:
            await self._client.request(messages.SET_GOAL({"threadId": self._thread, "status": "paused"}))

    async def cancel(self, turn: str) -> None:
        if not (stopped := self.turns.interrupt(turn)):
            return
        with self.turns.holding(stopped):
            async with self._starting:
                await self.pause_goal()  # or it would begin the next turn at once
                self._mode_of_run.clear()  # so that no late call of a sub-agent begins a new turn
                for thread in {self._thread, *self._active_runs}:
                    await self._interrupt(thread)  # which leaves the commands running
                    await self._client.request(messages.END_COMMANDS({"threadId": thread}))
                if self._unread:
                    self._unread.clear()
                    self.emit(events.Noted("Codex dropped the last message before the model had read it."))

    async def set_approval_mode(self, mode: ApprovalMode) -> None:
        """A run keeps its sandbox and its reviewer, so one that is allowed too much is restarted."""
        if mode is ApprovalMode.FULL_ACCESS and not self._settings.profiles.allows_full_access:
            raise AgentError(_NO_FULL_ACCESS)
        async with self._starting:
            wanted = self._settings.for_mode(mode)
            await self._client.request(messages.SET_MODE({"threadId": self._thread, **wanted}))
            self._mode = mode
            if not (self.is_working() and self._run_mode and (turn := self.turns.current)):
                return
            if self._settings.for_mode(self._run_mode) == wanted:
                return
            if self._run_mode.exceeds(mode):
                with self.turns.holding(turn):
                    await self._restart_run()
            elif mode is not ApprovalMode.FULL_ACCESS:
                self.emit(events.Noted(f"Codex works in {mode} from its next turn on."))

    async def read_login(self) -> Login:
        if variable := self._settings.missing_key():  # Codex may yet find it in a file of its own
            return Login(auth_state=AuthState.UNKNOWN, error=f"Its provider's key, {variable}, is not set.")
        account, limits = await self._client.require_login(), await self._client.read_rate_limits()
        return Login(email=account.get("email"), usage=conversation.usage_windows(limits))

    async def find_conversations(self) -> list[FoundConversation]:
        return list(map(threads.as_found, await self._client.read_threads()))

    async def read_conversation(self, session_id: str) -> list[Entry]:
        return list(threads.entries(await self._client.read_turns(session_id)))

    def is_working(self) -> bool:
        return self._thread in self._active_runs

    async def _select(self, selection: Selection) -> None:
        if selection != self._selection:
            selected = self._settings.for_selection(selection)
            await self._client.request(messages.SET_MODEL({"threadId": self._thread, **selected}))
            self._selection = selection
            self.emit(resolved(selected["model"], selected["effort"], selected["serviceTier"]))

    async def _deliver(self, parts: list[messages.Input]) -> bool:
        """`turn/start` joins a run that is under way, so unlike `turn/steer` it cannot come too late."""
        prompt_id = str(uuid.uuid4())
        self._unread[prompt_id] = parts
        try:
            started = await self._client.request(
                messages.START_RUN({"threadId": self._thread, "input": parts, "clientUserMessageId": prompt_id})
            )
        except RefusedError:
            self._unread.pop(prompt_id, None)
            raise
        await self.confirms(lambda: started["turn"]["id"] in self._turn_of_run)
        return True

    async def _start_run(self, call: messages.Call[object]) -> None:
        """For calls whose reply does not name the run that they start."""
        known = len(self._turn_of_run)
        await self._client.request(call)
        if not await self.confirms(lambda: self.is_working() or len(self._turn_of_run) > known):
            raise AgentError(f"Codex accepted {call.method} but began no turn.")

    async def _restart_run(self) -> None:
        for thread in list(self._active_runs):
            await self._interrupt(thread)
        if self._was_interrupted and (turn := self.turns.current) and not turn.interrupted:
            unread, self._unread = self._unread, {}
            await self._client.add_message(self._thread, "developer", _CONTINUE)
            await self._deliver([part for parts in unread.values() for part in parts])

    async def _cancel_quietly(self, turn: str) -> None:
        with suppress(AgentError):
            await self.cancel(turn)

    async def _interrupt(self, thread: str) -> None:
        if run := self._active_runs.get(thread):
            with suppress(RefusedError):  # it has ended meanwhile
                await self._client.request(messages.INTERRUPT_RUN({"threadId": thread, "turnId": run}))
            await self.confirms(lambda: self._active_runs.get(thread) != run)

    def receive(self, message: Json) -> None:
        if "method" in message:
            message["params"] = message.get("params") or {}
            if "id" in message:
                self._on_request(message["id"], cast(messages.Request, message))
            else:
                self._on_notification(cast(messages.Notification, message))
        elif "id" in message:
            self._client.on_response(message)

    def _on_notification(self, message: messages.Notification) -> None:
        scope = cast(messages.Scope, message["params"])
        is_main_thread = scope.get("threadId") == self._thread
        turn = self._turn_of(scope.get("turnId") or "")
        # Before the first turn there is no sub-agent, and the thread's id may not be known yet.
        is_from_sub_agent = bool(self.turns.latest_id and scope.get("threadId") and not is_main_thread)
        if text := conversation.notice(message, is_from_sub_agent):
            self.emit(events.Noted(text))
        match message["method"]:
            case "turn/started":
                self._on_run_started(message["params"]["threadId"], message["params"]["turn"]["id"])
            case "turn/completed":
                self._on_run_completed(message["params"]["threadId"], message["params"]["turn"])
            case _ if turn and message["method"].startswith("item/"):
                self._conversation.on_item_message(turn, message, is_main_thread)
                if message["method"] == "item/completed":
                    self._tool_gate.forget(message["params"]["item"]["id"])
                    if is_main_thread:
                        self._on_item_completed(turn, message["params"]["item"])
            case "hook/completed" if hook.is_ours(run := message["params"]["run"]) and hook.has_failed(run):
                self._must_reopen = True  # Codex does not reconnect, so further calls would fail or hang.
                if self.turns.current and not self.turns.current.interrupted:
                    self.emit(events.Noted(_GATE_FAILED))
                    self.in_background(self._cancel_quietly(self.turns.current.id))
            case "serverRequest/resolved":
                self.turns.withdraw(str(message["params"]["requestId"]))
            case "thread/tokenUsage/updated":
                self._conversation.on_token_usage(message["params"], is_replayed=not turn)
            case "account/rateLimits/updated":
                self._rate_limits.update(message["params"]["rateLimits"])
            case "thread/goal/updated" | "thread/goal/cleared" if is_main_thread:
                self._on_goal(turn, message["params"].get("goal"))
            case _ if turn:
                self.emit(events.Heartbeat())

    def _turn_of(self, run: str) -> str | None:
        """An active run belongs to the latest turn. A run that has ended stays with the turn that it ended in."""
        if self.turns.latest_id and run in self._active_runs.values():
            self._turn_of_run[run] = self.turns.latest_id
        return self._turn_of_run.get(run)

    def _on_run_started(self, thread: str, run: str) -> None:
        self._active_runs[thread] = run
        if thread == self._thread:
            self._run_mode = self._mode_of_run[run] = self._mode
            self.turns.ensure()
        else:  # Any of the runs may have started this sub-agent.
            loosest = max([*self._mode_of_run.values(), self._run_mode or self._mode], key=list(ApprovalMode).index)
            self._mode_of_run[run] = self._mode_of_sub_agent.setdefault(thread, loosest)
        if self.turns.latest_id:
            self._turn_of_run[run] = self.turns.latest_id

    def _on_run_completed(self, thread: str, run: messages.Run) -> None:
        if self._active_runs.get(thread) != run["id"]:
            return
        self._mode_of_run.pop(run["id"], None)
        self._tool_gate.end_run(run["id"])
        del self._active_runs[thread]
        if thread == self._thread and (turn := self.turns.current):
            self._on_resumable()
            self._was_interrupted = run["status"] == "interrupted"
            if not self._was_interrupted:
                self._unread.clear()
            # While the lock is held, the interrupt is ours, and its sender decides what follows.
            turn.interrupted |= self._was_interrupted and not self._starting.locked()
            error, has_failed = run.get("error") or {"message": ""}, run["status"] == "failed"
            turn.failure = conversation.turn_failure(error, self._rate_limits.latest) if has_failed else None

    def _on_item_completed(self, turn: str, item: messages.Item) -> None:
        self._on_resumable()
        if item["type"] == "userMessage":
            self._unread.pop(item.get("clientId") or "", None)
        questions = item.get("questions") if item["type"] == "agentMessage" else None
        if questions and self.turns.current and self.turns.current.id == turn:
            content = requests.async_questions(questions)

            async def reply(decision: UserResponse) -> None:
                if isinstance(decision, Answered):
                    async with self._starting:
                        await self._deliver(_parts(Prompt(requests.async_answer(content, decision.answers))))

            self.turns.raise_request(_ASYNC_QUESTION + item["id"], PendingRequest(content, reply))

    def _on_resumable(self) -> None:
        """A thread is saved with its first item."""
        if not self._is_resumable:
            self._is_resumable = True
            self.emit(events.SessionOpened(self._thread))

    def _on_goal(self, turn: str | None, goal: messages.Goal | None) -> None:
        self._is_goal_active = bool(goal and goal["status"] == "active")
        if not self.turns.latest_id:  # a resume repeats the goal
            return
        described = Goal.model_validate({**goal, "state": goal["status"]}) if goal else None
        self.emit(events.GoalChanged(turn, described))

    def _on_request(self, request_id: int | str, request: messages.Request) -> None:
        params = request["params"]
        item = cast(messages.Scope, params).get("itemId")
        try:
            changes = self._conversation.proposed_changes.get(item or "", [])
            content, result_of = requests.parse_request(request, changes)
            is_approved = False
            if content.kind is RequestKind.APPROVAL:
                item, content, is_approved = self._tool_gate.complete(params["threadId"], item, content)
        except Exception as error:  # whatever the cause, Codex must not be left waiting
            self._client.reply_with_error(request_id, f"Cockpit cannot answer this request: {error!r}")
            raise

        async def reply(decision: UserResponse) -> None:
            if isinstance(decision, Denied) and decision.reason:
                # A refusal has no room for a reason, so that goes into the history first.
                refusal = f"I declined your request to {content.action}. {decision.reason}"
                try:
                    await self._client.add_message(params["threadId"], "user", refusal)
                except RefusedError as error:
                    self.emit(events.Noted(f"Codex could not be told the reason: {error}"))
            self._client.reply(request_id, result_of(decision))

        # Codex still asks in full access if that mode was set during this run, or if a sandbox has to hide files.
        is_free = self._mode is ApprovalMode.FULL_ACCESS and content.kind is RequestKind.APPROVAL
        if is_free and content.sandbox is Sandbox.MAY_LEAVE and self._settings.profiles.has_users_limits:
            content.needs_person, is_approved = True, False  # a yes would lift those limits for this call
        if is_approved or (
            is_free and not self.launch.gate.check(content, rules_only=True).needs_request and not content.needs_person
        ):
            self._client.reply(request_id, result_of(Allowed()))
        else:
            self.turns.raise_request(str(request_id), PendingRequest(content, reply, item))


def _parts(prompt: Prompt) -> list[messages.Input]:
    images: list[messages.Input] = [{"type": "localImage", "path": str(path)} for path in prompt.images]
    return [*images, {"type": "text", "text": prompt.text}] if prompt.text else images
