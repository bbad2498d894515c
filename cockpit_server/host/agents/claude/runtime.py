"""One run of Claude Code."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

from cockpit_server.host.agents import events
from cockpit_server.host.agents.claude import client, conversation, hooks, messages, requests, sessions, settings, todos
from cockpit_server.host.agents.claude.client import Client, user_message
from cockpit_server.host.agents.claude.conversation import Conversation
from cockpit_server.host.agents.claude.readings import Readings
from cockpit_server.host.agents.runtime import AgentError, Emit, Launch, Prompt, Selection
from cockpit_server.host.agents.wire.process import Json, RefusedError
from cockpit_server.host.agents.wire.runtime import WireRuntime
from cockpit_server.host.agents.wire.turns import Denied, OpenTurn, PendingRequest, UserResponse
from cockpit_server.protocol.accounts import Login
from cockpit_server.protocol.agents import ApprovalMode, FoundConversation
from cockpit_server.protocol.requests import RequestContent
from cockpit_server.protocol.tasks import Goal
from cockpit_server.protocol.transcript import Entry

_WITH_USAGE = ("message_start", "message_delta")
_SELECTING_COMMANDS = ("model", "effort", "config")


class ClaudeRuntime(WireRuntime):
    """A turn lasts until Claude Code is idle, so it takes in steered prompts and background sub-agents."""

    label = "Claude Code"

    def __init__(self, launch: Launch, emit: Emit) -> None:
        super().__init__(launch, emit)
        self._client = Client(self.process, launch.selection.model)
        self._conversation = Conversation(emit, launch.process_group.directory, self._is_plan_file)
        self._readings = Readings(self._client, emit)
        self._hooks = hooks.Hooks(launch)
        self._given_settings: Json = {}
        self._run_settings: Json = {}
        self._mode = launch.approval_mode or ApprovalMode.SUPERVISED
        self._is_planning = launch.is_planning
        self._is_changing_mode = False
        self._session_id: str | None = None
        self._mark: str | None = None  # where the session stood at its latest result
        self._goal: Goal | None = None
        self._latest_turn: OpenTurn | None = None

        self._unconfirmed: set[str] = set()  # prompts that Claude Code has not acknowledged
        self._unread: dict[str, Prompt] = {}  # prompts that the model has yet to see
        self._is_replying = False
        self._is_idle = True
        self._background: dict[str, OpenTurn | None] = {}  # its tasks, with the turn that started each

        self._error_kind: str | None = None
        self._rate_limit: messages.RateLimitInfo = {}
        self._account: messages.Account = {}
        self._start_failure: events.Failure | None = None

    async def open(self) -> None:
        if self.launch.history or self.launch.forks:
            continuation = await asyncio.to_thread(sessions.write_continuation, self.launch)
            self.launch = replace(self.launch, session_id=continuation.stem, history=())
        await self.process.start(
            self.launch.process_group,
            settings.command_line(self.launch, self._permission_mode),
            settings.ENVIRONMENT,
        )
        try:
            initialized = await self._client.initialize(settings.system_prompt(self.launch), hooks.REGISTRATION)
        except AgentError as error:
            failure = self._start_failure or error.failure
            raise AgentError(failure.message, failure.reason) from error
        self._account = initialized.get("account") or {}
        self.emit(events.ModelsListed([settings.model_choice(model) for model in initialized["models"]]))
        self.emit(events.CommandsListed(settings.commands(initialized.get("commands") or [])))
        self._on_mode(initialized.get("current_permission_mode"))
        self._given_settings = settings.given_on_command_line(await self._client.read_settings())
        await self._update_settings()
        await self._client.select(self.launch.selection)
        await self._readings.read_model()
        if self.launch.session_id:
            self._on_session(self.launch.session_id)
            self._goal, self._mark = self._stored_goal(), self._stored_mark()
            if self.launch.fork_before:  # The task has forgotten what the copy may still have.
                self.emit(events.GoalChanged(None, self._goal))
                await self._readings.measure_context(is_rewritten=True)

    async def send(self, turn: str, prompt: Prompt, selection: Selection) -> bool:
        with self.turns.beginning(turn) as begun:
            message = self._message(prompt)
            self._mark_turn(begun)
            await self._update_settings()
            if await self._client.select(selection):
                await self._readings.read_model()
            return not begun.interrupted and await self._deliver(prompt, message)

    async def steer(self, turn: str, prompt: Prompt) -> bool:
        self.turns.running(turn)
        return await self._deliver(prompt, self._message(prompt))

    async def compact(self, turn: str) -> None:
        await self.send(turn, Prompt("/compact"), self._client.selection)

    async def start_goal(self, turn: str, objective: str, selection: Selection) -> None:
        # Without `is_owners`, an "@" in the objective would turn off commands. /goal reads no files for it.
        await self.send(turn, Prompt(f"/goal {objective}", is_owners=True), selection)

    async def cancel(self, turn: str) -> None:
        if not (stopped := self.turns.interrupt(turn)):
            return
        with self.turns.holding(stopped):
            await self._client.call({"subtype": "interrupt", "cancel_queued": True})
            for task_id in [task_id for task_id, origin in self._background.items() if origin is stopped]:
                with suppress(RefusedError):  # it has ended meanwhile
                    await self._client.call({"subtype": "stop_task", "task_id": task_id})

    async def set_approval_mode(self, mode: ApprovalMode) -> None:
        await self._change_mode(mode, self._is_planning)

    async def set_planning(self, is_on: bool) -> None:
        await self._change_mode(self._mode, is_on)

    async def accept_plan(self, key: str, mode: ApprovalMode) -> None:
        """The reply itself takes Claude Code out of plan mode."""
        self._mode, self._is_planning = mode, False
        await self.allow(key)

    def _is_plan_file(self, path: str) -> bool:
        return self._is_planning and self._hooks.is_in_plans(Path(path))

    def has_timer(self) -> bool:
        return self._conversation.timers.is_set

    async def read_login(self) -> Login:
        return client.describe_login(self._account, await self._client.read_rate_limits())

    async def find_conversations(self) -> list[FoundConversation]:
        return await asyncio.to_thread(sessions.find, sessions.folder(self.launch))

    async def read_conversation(self, session_id: str) -> list[Entry]:
        return await asyncio.to_thread(sessions.read, sessions.folder(self.launch), session_id)

    def is_working(self) -> bool:
        return self._is_replying or not self._is_idle or bool(self._unread)

    @property
    def _permission_mode(self) -> messages.PermissionMode:
        return settings.permission_mode(self._mode, self._is_planning)

    async def _change_mode(self, mode: ApprovalMode, is_planning: bool) -> None:
        self._is_changing_mode = True
        try:
            await self._client.call(
                {"subtype": "set_permission_mode", "mode": settings.permission_mode(mode, is_planning)}
            )
            self._mode, self._is_planning = mode, is_planning
        finally:
            self._is_changing_mode = False

    def _before_turn_ends(self, work: Callable[[], Awaitable[None]]) -> None:
        hold = ExitStack()
        if self.turns.current:
            hold.enter_context(self.turns.holding(self.turns.current))

        async def run() -> None:
            with hold, suppress(AgentError):  # Its exit is reported anyway.
                await work()

        self.in_background(run())

    def _message(self, prompt: Prompt) -> messages.PromptMessage:
        is_goal = prompt.text.startswith("/goal ")
        return user_message(
            prompt, prompt.is_owners and (is_goal or not self._hooks.names_unreadable_file(prompt.text))
        )

    async def _update_settings(self) -> None:
        if (wanted := settings.for_this_run(self.launch, self._given_settings)) != self._run_settings:
            await self._client.apply_settings(wanted)
            self._run_settings = wanted
        in_effect = await self._client.read_settings()
        self._conversation.note_once(conversation.settings_problems(in_effect))
        self._hooks.take_settings(in_effect)

    async def _deliver(self, prompt: Prompt, message: messages.PromptMessage) -> bool:
        prompt_id = str(uuid.uuid4())
        message["uuid"] = prompt_id
        self.process.write(message)
        self._unconfirmed.add(prompt_id)
        self._unread[prompt_id] = prompt
        return await self.confirms(lambda: prompt_id not in self._unconfirmed)

    def receive(self, message: Json) -> None:
        self._latest_turn = self.turns.current or self._latest_turn
        if "type" in message:
            self._dispatch(cast(messages.Message, message), self._latest_turn)
        else:
            self.emit(events.Heartbeat())

    def _dispatch(self, message: messages.Message, turn: OpenTurn | None) -> None:
        match message["type"]:
            case "stream_event" if turn:
                if message["event"]["type"] in _WITH_USAGE and not message.get("parent_tool_use_id"):
                    self._on_usage(message["event"])
                self._conversation.on_stream_event(turn, message)
            case "assistant" if isinstance(kind := message.get("error"), str):  # The result repeats its text.
                if not message.get("parent_tool_use_id"):
                    self._error_kind = kind
            case "assistant" if turn:
                self._conversation.on_assistant(turn, message)
                if command := message.get("local_command_run"):
                    self._on_command(turn, command, message)
            case "user" if message.get("isReplay"):
                self._on_prompt(message["uuid"], "started")
                self._on_session(message["session_id"])
            case "user":
                self._on_tool_results(message)
            case "command_lifecycle":
                self._on_prompt(message["command_uuid"], message["state"])
            case "system":
                self._on_system(message)
            case "result":
                self._on_result(message)
            case "rate_limit_event":
                self._rate_limit = message["rate_limit_info"]
                self._conversation.note_once(conversation.limit_warnings(self._rate_limit))
            case "control_request":
                request = message["request"]
                if "subtype" in request and request["subtype"] == "hook_callback":
                    self._on_hook(message["request_id"], request)
                else:
                    self._on_request(message["request_id"], request)
            case "control_cancel_request":
                self.turns.withdraw(message["request_id"])
            case "control_response":
                self._client.on_response(message["response"])
            case _:
                self.emit(events.Heartbeat())

    def _on_system(self, message: messages.SystemMessage) -> None:
        if text := conversation.notice(message):
            self.emit(events.Noted(text))
        match message["subtype"]:
            case "init":
                self._is_replying = True
                if not self.turns.current:
                    self._mark_turn(self.turns.ensure())
                self._conversation.note_once(conversation.mcp_problems(message))
                self._on_mode(message.get("permissionMode"))
            case "session_state_changed":
                self._is_idle = message["state"] == "idle"
                self._is_replying &= not self._is_idle
                if self._is_idle:
                    self._hooks.forget_calls()
            case "status":
                self._on_mode(message.get("permissionMode"))
            case "compact_boundary":
                self.emit(events.Compacted())
                self._before_turn_ends(partial(self._readings.measure_context, is_rewritten=True))
            case "commands_changed":
                self.emit(events.CommandsListed(settings.commands(message["commands"])))
            case "hook_started":
                self.awaited_at_start[message["hook_id"]] = f"its {message['hook_event']} hook"
            case "hook_response":
                self.awaited_at_start.pop(message["hook_id"], None)
            case "task_started":
                self._on_task_started(message)
            case "task_notification":
                self._background.pop(message["task_id"], None)
            case "task_updated" if message["patch"].get("status") in ("completed", "failed", "killed"):
                self._background.pop(message["task_id"], None)  # A notification may not follow.
            case _:
                self.emit(events.Heartbeat())

    def _on_usage(self, event: messages.ApiEvent) -> None:
        self._readings.note_usage(event)
        if not self._readings.knows_limit:
            self._before_turn_ends(self._readings.measure_context)

    def _on_task_started(self, task: messages.TaskEvent) -> None:
        """A command becomes a task once it has run for a few seconds."""
        turn = self._background[task["task_id"]] = self.turns.current
        if turn and task.get("task_type") == "local_bash" and (item := task.get("tool_use_id")):
            self.in_background(
                self._readings.follow_output(turn.id, item, task["task_id"], self._conversation.is_running)
            )

    def _on_tool_results(self, message: messages.UserMessage) -> None:
        async def nobody_waits(_: UserResponse) -> None:
            pass

        for item, name, arguments in self._conversation.finished_calls(message, failed=True):
            if self.turns.current and (content := self._hooks.denied_by_settings(item, name, arguments)):
                self._conversation.mark_denied(item)
                # The request is raised only so that the denial is on record.
                self.turns.raise_request(item, PendingRequest(content, nobody_waits, item))
        succeeded = self._conversation.finished_calls(message, failed=False)
        self._conversation.on_user(message)
        for _, name, arguments in succeeded:
            if name in todos.CHANGING_TOOLS:
                self.emit(events.TodosChanged(todos.read(self.launch, message["session_id"])))
            elif name == todos.WHOLE_LIST_TOOL and not message.get("parent_tool_use_id"):
                self.emit(events.TodosChanged(todos.from_whole_list(arguments)))

    def _on_prompt(self, prompt_id: str, state: str) -> None:
        self._unconfirmed.discard(prompt_id)
        if state == "queued" or prompt_id not in self._unread:
            return
        prompt = self._unread.pop(prompt_id)
        if state == "started":
            self._is_replying = True
        elif state != "completed":
            self.emit(events.PromptDropped(prompt.message_ids))

    def _on_result(self, result: messages.Result) -> None:
        self._is_replying = False
        self._conversation.on_result()
        failure = conversation.turn_failure(result, self._error_kind, self._rate_limit)
        self._error_kind, self._mark = None, self._stored_mark()
        if turn := self.turns.current:
            turn.failure = failure
            turn.interrupted |= conversation.was_aborted(result)
        else:
            self._start_failure = failure
        if usage := conversation.token_usage(result):
            self.emit(events.TokensUsed(usage))
        if turn and self._goal and self._goal.state == "active":
            self._set_goal(turn, self._stored_goal())

    def _on_session(self, session_id: str) -> None:
        """Claude Code replays a prompt once it is in the session's file."""
        if session_id == self._session_id:
            return
        is_cleared, self._session_id = self._session_id is not None, session_id
        self.emit(events.SessionOpened(session_id))
        if (listed := todos.read(self.launch, session_id)) or is_cleared:
            self.emit(events.TodosChanged(listed))
        if is_cleared:
            self._before_turn_ends(partial(self._readings.measure_context, is_rewritten=True))

    def _mark_turn(self, turn: OpenTurn) -> None:
        if self._mark:
            self.emit(events.TurnMarked(turn.id, self._mark))

    def _session_file(self) -> Path | None:
        return sessions.locate(sessions.folder(self.launch), self._session_id) if self._session_id else None

    def _stored_mark(self) -> str | None:
        return sessions.last_message(path).get("uuid") if (path := self._session_file()) else None

    def _on_mode(self, name: messages.PermissionMode | None) -> None:
        """Claude Code may narrow what it does by itself. If it widens that, it is put back."""
        if not name or name == self._permission_mode or self._is_changing_mode:
            return
        mode = settings.APPROVAL_MODES.get(name)
        if name == "plan":
            self._is_planning = True
            self.emit(events.PlanningChanged(True))
        elif self._is_planning or (mode and mode.exceeds(self._mode)):
            self._client.notify({"subtype": "set_permission_mode", "mode": self._permission_mode})
        elif mode:
            self._mode = mode
            self.emit(events.ModeChanged(mode))

    def _on_command(self, turn: OpenTurn, command: messages.LocalCommand, reply: messages.AssistantMessage) -> None:
        said = reply["message"]["content"][0]
        if command["command"] in _SELECTING_COMMANDS:
            self._before_turn_ends(partial(self._readings.follow_command, command))
        elif command["command"] == "goal" and said["type"] == "text" and said["text"].startswith("Goal set"):
            self._set_goal(turn, Goal(objective=command["args"], state="active"))

    def _stored_goal(self) -> Goal | None:
        path = self._session_file()
        status = path and sessions.latest_goal_status(path)
        return sessions.parse_goal(status) if status else self._goal

    def _set_goal(self, turn: OpenTurn, goal: Goal | None) -> None:
        if goal != self._goal:
            self._goal = goal
            self.emit(events.GoalChanged(turn.id, goal))

    def _on_request(self, key: str, request: messages.CanUseTool | messages.Elicitation) -> None:
        item = cast(str | None, request.get("tool_use_id"))
        try:
            content = requests.describe(request, self._hooks.directory_of(item), self._hooks.sandbox)
        except Exception as error:  # whatever the cause, Claude Code must not be left waiting
            self._client.reply_with_error(key, f"Cockpit cannot answer this request: {error!r}")
            raise

        self._raise(
            key, content, item, lambda made: requests.reply(request, made, settings.PERMISSION_MODES[self._mode])
        )

    def _on_hook(self, key: str, callback: messages.HookCallback) -> None:
        event, call = callback["callback_id"], cast(messages.ToolHookInput, callback.get("input") or {})
        applies_mode_itself = self._mode is not ApprovalMode.SUPERVISED and not self._is_changing_mode
        own_mode = settings.PERMISSION_MODES[self._mode] if applies_mode_itself else None
        found: messages.HookOutput | RequestContent
        try:
            if event == hooks.CONFIG_CHANGE:
                found = self._on_config_change(cast(messages.ConfigHookInput, call))
            else:
                found = self._hooks.check_call(call, own_mode)
        except Exception as error:  # whatever the cause, the call must not run
            self._client.reply(key, hooks.denial(event, f"Cockpit could not judge this: {error!r}"))
            raise
        if isinstance(found, RequestContent):
            self._raise(key, found, call["tool_use_id"], partial(hooks.output_for, event))
        else:
            self._client.reply(key, found)

    def _on_config_change(self, change: messages.ConfigHookInput) -> messages.HookOutput:
        if not self._hooks.is_project_change(change):
            return {}
        name = change.get("file_path") or "The folder's configuration"
        self.emit(events.Noted(f"{name} has changed. Claude Code takes that up when it next starts, if you trust it."))
        return hooks.denial(hooks.CONFIG_CHANGE, "The owner has not trusted this change.")

    def _raise(
        self, key: str, content: RequestContent, item: str | None, result_of: Callable[[UserResponse], messages.Reply]
    ) -> None:
        async def reply(decision: UserResponse) -> None:
            if item and isinstance(decision, Denied):
                self._conversation.mark_denied(item)
            self._client.reply(key, result_of(decision))

        self.turns.raise_request(key, PendingRequest(content, reply, item))
