"""One run of Codex."""

import asyncio
import uuid
from contextlib import suppress
from typing import cast

from cockpit_server.host.agents import events
from cockpit_server.host.agents.codex import conversation, hook, messages, requests, sandbox, threads, trust
from cockpit_server.host.agents.codex.client import Client
from cockpit_server.host.agents.codex.conversation import Conversation
from cockpit_server.host.agents.codex.runs import Access, Runs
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

_ASYNC_QUESTION, _PLAN = "async-", "plan-"  # how the keys of requests that any message answers begin
_IMPLEMENT = "Implement the plan."  # the words of Codex's own interface
_CONTINUE = "That interruption only changed the mode that you work in. Carry on with the task where you were."
_GATE_FAILED = "Codex could not show Cockpit a tool call, so it did not run. Your next prompt starts Codex anew."
_NO_FULL_ACCESS = "Your Codex configuration (`sandbox_mode` or `default_permissions`) rules out full-access."


class CodexRuntime(WireRuntime):
    """A Cockpit turn has several runs if a plan is decided, the mode changes, or a steer or an answer comes late."""

    label = "Codex"

    def __init__(self, launch: Launch, emit: Emit) -> None:
        super().__init__(launch, emit)
        self._client = Client(self.process)
        self._conversation = Conversation(emit)
        self._settings = Settings(launch, {"config": {}}, [])
        self._tool_gate = self._new_tool_gate([])
        self._hook_server = hook.HookServer(lambda call: self._tool_gate.check_call(call))
        self._must_reopen = False
        self._mode = launch.approval_mode or ApprovalMode.SUPERVISED
        self._is_planning = launch.is_planning
        self._thread_access = self._access()  # what its next run gets, which lags while Codex is being told
        self._proposal: messages.AgentMessage | None = None  # the plan of the active run
        self._selection = launch.selection
        self._thread = launch.session_id or ""
        self._is_resumable = False
        self._is_goal_active = False
        self._was_interrupted = False  # how the latest run ended
        self._rate_limits = conversation.RateLimits()
        self._runs = Runs()
        # Prompts that are not in the history yet: an interrupt drops them.
        self._unread: dict[str, list[Prompt]] = {}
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
        self._settings = settings = Settings(self.launch, config, await client.read_models())
        self._tool_gate = self._new_tool_gate(config["layers"] or [])
        self.emit(events.ModelsListed(settings.models()))
        await client.require_login()
        hooks = await client.read_hooks(cwds=[directory])
        hook.require_offered(hooks)  # before a resumed goal can begin a turn
        self._take_mode(self._mode)
        # Planning is applied afterwards, so that the reply shows what Codex makes of the mode.
        access = self._thread_access = Access(self._mode, is_planning=False)
        params = settings.for_opening(access, self._selection, hooks, await self._hook_server.open())
        servers = (settings.config.get("mcp_servers") or {}).items()
        self.awaited_at_start = {name: f"the MCP server {name}" for name, server in servers if server.get("required")}
        opened = await client.open_thread(thread, params, forks, self.launch.fork_before)
        self.awaited_at_start.clear()
        self._thread = opened["thread"]["id"]
        hook.require_trusted(await client.read_hooks(threadId=self._thread))
        await client.require_hook_server(self._thread)
        settings.require_applied(opened, access, await client.read_features(self._thread))
        self.emit(resolved(opened["model"], opened.get("reasoningEffort"), opened.get("serviceTier")))
        settings.asks_always = opened["approvalPolicy"] == "untrusted"
        if (mode := mode_of(opened, self._mode)).exceeds(self._mode):
            raise AgentError(f"Codex's configuration forces the mode {mode}, which allows more than {self._mode}.")
        if mode is not self._mode:
            self._mode, self._thread_access = mode, Access(mode, is_planning=False)
            self.emit(events.ModeChanged(mode))
        if self._is_planning:
            await self._apply_access()
        elif thread:  # It may have been left in plan mode.
            await client.request(
                messages.SET_MODEL({"threadId": self._thread, **settings.for_selection(self._selection, False)})
            )
        await client.update_instructions(self._thread, self.launch, settings.instructions, is_new=not thread)

    async def _prepare_run(self, selection: Selection) -> None:
        """A thread keeps the sandbox and the hook server that it was opened with, so a change restarts Codex."""
        self._must_reopen |= self._settings.profiles.denied != sandbox.denied_files(self.launch)
        if self._must_reopen and not self.is_working():
            await self.end_process()
            self._client = Client(self.process)
            self._runs = Runs(turns=self._runs.turns)
            async with self.starting():
                await (self._open(self._thread, forks=False) if self._is_resumable else self.open())
            self._must_reopen = False
        if selection != self._selection:
            await self._select(selection)

    def _take_mode(self, mode: ApprovalMode) -> None:
        """Take the next stricter one, if the user's configuration rules this one out."""
        self._mode = mode
        if mode is ApprovalMode.FULL_ACCESS and not self._settings.profiles.allows_full_access:
            self._mode = ApprovalMode.ACCEPT_EDITS
            self.emit(events.Noted(_NO_FULL_ACCESS))
            self.emit(events.ModeChanged(self._mode))

    def _access(self) -> Access:
        return Access(self._mode, self._is_planning)

    def _new_tool_gate(self, layers: list[messages.ConfigLayer]) -> ToolGate:
        rules = ExecRules(self.launch, layers)
        return ToolGate(
            self.turns, self._conversation, self._client, self._settings, rules, self._access, self._access_of
        )

    async def _access_of(self, run: str) -> Access | None:
        """The hook's call may arrive before the notification that its run has begun."""
        await self.confirms(lambda: run in self._runs.turns)
        return self._runs.access.get(run)

    async def send(self, turn: str, prompt: Prompt, selection: Selection) -> bool:
        with self.turns.beginning(turn) as begun:
            async with self._starting:
                await self._prepare_run(selection)
                return not begun.interrupted and await self._deliver([prompt])

    async def steer(self, turn: str, prompt: Prompt) -> bool:
        with self.turns.holding(self.turns.running(turn)):
            async with self._starting:
                confirmed = await self._deliver([prompt])
            for key in [key for key in self.turns.requests if key.startswith((_ASYNC_QUESTION, _PLAN))]:
                self.turns.withdraw(key)
            return confirmed

    async def compact(self, turn: str) -> None:
        with self.turns.beginning(turn) as begun:
            async with self._starting:
                if not begun.interrupted:
                    await self._start_run(messages.COMPACT({"threadId": self._thread}))
                    self._runs.main_access = None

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
                self._runs.access.clear()  # so that no late call of a sub-agent begins a new turn
                for thread in {self._thread, *self._runs.active}:
                    await self._interrupt(thread, ends_commands=True)
                for prompt in self._take_unread():
                    self.emit(events.PromptDropped(prompt.message_ids))

    async def set_approval_mode(self, mode: ApprovalMode) -> None:
        if mode is ApprovalMode.FULL_ACCESS and not self._settings.profiles.allows_full_access:
            raise AgentError(_NO_FULL_ACCESS)
        await self._change_access(Access(mode, self._is_planning))

    async def set_planning(self, is_on: bool) -> None:
        await self._change_access(Access(self._mode, is_on))

    async def accept_plan(self, key: str, mode: ApprovalMode) -> None:
        self._is_planning = False
        self._take_mode(mode)
        await self.allow(key)

    async def _change_access(self, access: Access) -> None:
        """It holds for the hook at once, as it does for the gate, and refuses the calls of a run that has more."""
        before, self._mode, self._is_planning = self._access(), access.mode, access.is_planning
        try:
            async with self._starting:
                await self._apply_access()
        except AgentError:
            self._mode, self._is_planning = before.mode, before.is_planning
            raise

    async def _apply_access(self) -> None:
        """A run keeps what it began with, so it is restarted if it is allowed too much, or is to stop planning."""
        settings, access = self._settings, self._access()
        await self._client.request(messages.SET_MODE({"threadId": self._thread, **settings.for_access(access)}))
        before, self._thread_access = self._thread_access, access
        if access.is_planning != before.is_planning:
            await self._select(self._selection)
        running = self._runs.main_access
        if not (self.is_working() and running and (turn := self.turns.current)):
            return
        if running.is_planning != access.is_planning or settings.allows_too_much(running, access):
            with self.turns.holding(turn):
                await self._restart_run()
        elif settings.for_access(running) != settings.for_access(access) and not access.is_unconfined:
            self.emit(events.Noted(f"Codex works in {access.mode} from its next turn on."))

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
        return self._thread in self._runs.active

    async def _select(self, selection: Selection) -> None:
        selected = self._settings.for_selection(selection, self._thread_access.is_planning)
        await self._client.request(messages.SET_MODEL({"threadId": self._thread, **selected}))
        self._selection = selection
        self.emit(resolved(selected["model"], selected["effort"], selected["serviceTier"]))

    def _take_unread(self) -> list[Prompt]:
        unread, self._unread = self._unread, {}
        return [prompt for prompts in unread.values() for prompt in prompts]

    async def _deliver(self, prompts: list[Prompt]) -> bool:
        """`turn/start` joins a run that is under way, so unlike `turn/steer` it cannot come too late."""
        prompt_id, parts = str(uuid.uuid4()), [part for prompt in prompts for part in _parts(prompt)]
        self._unread[prompt_id] = prompts
        try:
            started = await self._client.request(
                messages.START_RUN({"threadId": self._thread, "input": parts, "clientUserMessageId": prompt_id})
            )
        except RefusedError:
            self._unread.pop(prompt_id, None)
            raise
        await self.confirms(lambda: started["turn"]["id"] in self._runs.turns)
        return True

    async def _start_run(self, call: messages.Call[object]) -> None:
        """For calls whose reply does not name the run that they start."""
        known = len(self._runs.turns)
        await self._client.request(call)
        if not await self.confirms(lambda: self.is_working() or len(self._runs.turns) > known):
            raise AgentError(f"Codex accepted {call.method} but began no turn.")

    async def _restart_run(self) -> None:
        for thread in list(self._runs.active):
            await self._interrupt(thread, ends_commands=self._is_planning)
        if self._was_interrupted and (turn := self.turns.current) and not turn.interrupted:
            unread = self._take_unread()
            await self._client.add_message(self._thread, "developer", _CONTINUE)
            await self._deliver(unread)

    async def _cancel_quietly(self, turn: str) -> None:
        with suppress(AgentError):
            await self.cancel(turn)

    async def _interrupt(self, thread: str, ends_commands: bool) -> None:
        if run := self._runs.active.get(thread):
            with suppress(RefusedError):  # it has ended meanwhile
                await self._client.request(messages.INTERRUPT_RUN({"threadId": thread, "turnId": run}))
            await self.confirms(lambda: self._runs.active.get(thread) != run)
        if ends_commands:
            await self._client.request(messages.END_COMMANDS({"threadId": thread}))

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
        turn = self._runs.turn_of(scope.get("turnId") or "", self.turns.latest_id)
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
                if message["method"] == "item/started":
                    self._tool_gate.on_item_started(message["params"]["item"]["id"])
                elif message["method"] == "item/completed":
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
                self._conversation.on_token_usage(
                    message["params"], is_replayed=not turn, is_main_thread=not is_from_sub_agent
                )
                if turn:  # It comes once the calls of a step have returned.
                    self._tool_gate.end_step(turn, scope.get("turnId") or "")
            case "account/rateLimits/updated":
                for warning in self._rate_limits.update(message["params"]["rateLimits"]):
                    self.emit(events.Noted(warning))
            case "turn/plan/updated" if is_main_thread:
                self.emit(events.TodosChanged(conversation.todos(message["params"]["plan"])))
            case "thread/goal/updated" | "thread/goal/cleared" if is_main_thread:
                self._on_goal(turn, message["params"].get("goal"))
            case _ if turn:
                self.emit(events.Heartbeat())

    def _on_run_started(self, thread: str, run: str) -> None:
        self._runs.begin(thread, run, self._thread_access, is_main_thread=thread == self._thread)
        if thread == self._thread:
            self._proposal = None
            self.turns.ensure()
        self._runs.turn_of(run, self.turns.latest_id)

    def _on_run_completed(self, thread: str, run: messages.Run) -> None:
        if self._runs.active.get(thread) != run["id"]:
            return
        self._tool_gate.end_run(run["id"])
        self._runs.end(thread)
        if thread == self._thread and (turn := self.turns.current):
            self._on_resumable(run["id"])
            self._was_interrupted = run["status"] == "interrupted"
            if not self._was_interrupted:
                self._unread.clear()
            # While the lock is held, the interrupt is ours, and its sender decides what follows.
            turn.interrupted |= self._was_interrupted and not self._starting.locked()
            error, has_failed = run.get("error") or {"message": ""}, run["status"] == "failed"
            turn.failure = conversation.turn_failure(error, self._rate_limits.latest) if has_failed else None
            if plan := self._proposal:
                if self._is_planning and run["status"] == "completed" and not turn.interrupted:
                    request = PendingRequest(requests.plan_request(plan["text"]), self._reply_to_plan)
                    self.turns.raise_request(_PLAN + plan["id"], request)
                else:
                    self.emit(events.TextFinished(turn.id, plan["id"], plan["text"]))

    async def _reply_to_plan(self, decision: UserResponse) -> None:
        """Codex waits for nothing: its run is over, and the reply begins another."""
        async with self._starting:
            if isinstance(decision, Allowed):
                await self._apply_access()
            text = decision.reason if isinstance(decision, Denied) else _IMPLEMENT
            if text and self.turns.current and not self.turns.current.interrupted:
                await self._deliver([Prompt(text)])

    def _on_item_completed(self, turn: str, item: messages.Item) -> None:
        self._on_resumable(self._runs.active.get(self._thread))
        if item["type"] == "userMessage":
            self._unread.pop(item.get("clientId") or "", None)
        elif item["type"] == "plan":
            self._proposal = item
        questions = item.get("questions") if item["type"] == "agentMessage" else None
        if questions and self.turns.current and self.turns.current.id == turn:
            content = requests.async_questions(questions)

            async def reply(decision: UserResponse) -> None:
                if isinstance(decision, Answered):
                    async with self._starting:
                        await self._deliver([Prompt(requests.async_answer(content, decision.answers))])

            self.turns.raise_request(_ASYNC_QUESTION + item["id"], PendingRequest(content, reply))

    def _on_resumable(self, run: str | None = None) -> None:
        """A thread is saved with its first item."""
        if not self._is_resumable:
            self._is_resumable = True
            self.emit(events.SessionOpened(self._thread))
        if run:
            self.turns.mark(run)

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
        is_free = self._access().is_unconfined and content.kind is RequestKind.APPROVAL
        if is_free and content.sandbox is Sandbox.MAY_LEAVE and self._settings.profiles.has_users_limits:
            content.needs_person, is_approved = True, False  # a yes would lift those limits for this call
        if self._is_planning and request["method"] == "item/permissions/requestApproval":
            self._client.reply(request_id, result_of(Denied("")))  # later commands would pass as read-only
        elif is_approved or (
            is_free and not self.launch.gate.check(content, rules_only=True).needs_request and not content.needs_person
        ):
            self._client.reply(request_id, result_of(Allowed()))
        else:
            self.turns.raise_request(str(request_id), PendingRequest(content, reply, item))


def _parts(prompt: Prompt) -> list[messages.Input]:
    images: list[messages.Input] = [{"type": "localImage", "path": str(path)} for path in prompt.images]
    return [*images, {"type": "text", "text": prompt.text}] if prompt.text else images
