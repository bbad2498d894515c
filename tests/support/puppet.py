"""A fake agent whose every event the test emits by hand: for faults, and for screens that must not vary.

Ask for the `puppets` fixture, and every visual task runs a `Puppet` instead of its real agent:

    puppet = await puppets.prompted(task.id)
    puppet.say("Hello")
    puppet.finish()
"""

import itertools

from cockpit_server.host.agents import events
from cockpit_server.host.agents.runtime import Runtime, new_turn_id
from cockpit_server.protocol.agents import ModelChoice
from cockpit_server.protocol.requests import RequestContent, RequestKind, RequestType
from cockpit_server.protocol.tasks import Outcome
from cockpit_server.protocol.transcript import ToolCall
from tests.support.waiting import until

MODELS = [
    ModelChoice(id="large", label="Large", is_default=True, efforts=["low", "high"], service_tiers=["fast"]),
    ModelChoice(id="medium", label="Medium", efforts=["low", "medium"], default_effort="medium"),
    ModelChoice(id="small", label="Small"),
]


class Puppets:
    def __init__(self):
        self.started = []
        self.logins = {}  # by account id
        self.before_start = None  # an async function, to delay or fail a start
        self.before_send = None  # the same for a prompt, which the puppet has by then

    def of(self, task_id):
        """The task's newest puppet."""
        return next((puppet for puppet in reversed(self.started) if puppet.task_id == task_id), None)

    def prompts(self, task_id):
        """All that the task's puppets were ever told."""
        return [text for puppet in self.started if puppet.task_id == task_id for text in puppet.prompts]

    async def prompted(self, task_id):
        """The task's puppet, once it is in a turn."""
        await until(lambda: (puppet := self.of(task_id)) and puppet.turn and not puppet.closed)
        return self.of(task_id)


class Puppet(Runtime):
    troupe: Puppets

    def __init__(self, launch, emit):
        super().__init__(launch, emit)
        self.task_id = launch.process_group.environment.get("AGI_COCKPIT_TASK_ID")
        self.turn = None
        self.prompts = []
        self.calls = []  # everything else that Cockpit asked, as tuples
        self.selection = launch.selection
        self.closed = False
        self._numbers = itertools.count(1)

    def say(self, text):
        self.emit(events.TextFinished(self.turn, f"text-{next(self._numbers)}", text))

    def finish(self, text=None, outcome=Outcome.COMPLETED, failure=None):
        if text:
            self.say(text)
        turn, self.turn = self.turn, None
        self.emit(events.TurnEnded(turn, Outcome.FAILED if failure else outcome, failure))

    def begin_own_turn(self):
        self.turn = new_turn_id()
        self.emit(events.TurnStarted(self.turn))

    def ask_to_run(self, command):
        """Returns the request's key, which is also the item of its tool call."""
        key = f"call-{next(self._numbers)}"
        content = RequestContent(
            kind=RequestKind.APPROVAL,
            request_type=RequestType.COMMAND_EXECUTION_APPROVAL,
            action="run",
            detail=command,
            directory=str(self.launch.process_group.directory),
        )
        self.emit(events.ToolStarted(self.turn, key, ToolCall(name="Run", subject=command)))
        self.emit(events.RequestRaised(self.turn, key, content, item=key))
        return key

    def propose(self, plan):
        key = f"plan-{next(self._numbers)}"
        content = RequestContent(
            kind=RequestKind.APPROVAL, request_type=RequestType.PLAN_APPROVAL, action="carry out a plan", detail=plan
        )
        self.emit(events.RequestRaised(self.turn, key, content))
        return key

    def ask(self, *questions):
        key = f"question-{next(self._numbers)}"
        content = RequestContent(
            kind=RequestKind.QUESTION, request_type=RequestType.TOOL_USER_INPUT, action="ask", questions=list(questions)
        )
        self.emit(events.RequestRaised(self.turn, key, content))
        return key

    async def start(self):
        self.troupe.started.append(self)
        if self.troupe.before_start:
            await self.troupe.before_start(self)
        self.emit(events.ModelsListed(MODELS))
        self.session_id = self.launch.session_id or f"session-{len(self.troupe.started)}"
        self.emit(events.SessionOpened(self.session_id))

    async def read_login(self):
        account_id = self.launch.process_group.environment.get("CLAUDE_CONFIG_DIR", "").rpartition("/")[2]
        return self.troupe.logins.get(account_id) or await super().read_login()

    async def send(self, turn, prompt, selection):
        self.prompts.append(prompt.text)
        self.turn, self.selection, self.images, self.history = turn, selection, prompt.images, prompt.history
        if self.troupe.before_send:
            await self.troupe.before_send(self)
        return True

    async def steer(self, turn, prompt):
        self.prompts.append(prompt.text)
        self.calls.append(("steer", prompt.text))
        return True

    async def cancel(self, turn):
        self.calls.append(("cancel",))
        self.finish(outcome=Outcome.INTERRUPTED)

    async def pause_goal(self):
        self.calls.append(("pause goal",))

    async def allow(self, key):
        self.calls.append(("allow", key))

    async def deny(self, key, reason):
        self.calls.append(("deny", key, reason))

    async def answer(self, key, answers):
        self.calls.append(("answer", key, answers))

    async def set_approval_mode(self, mode):
        self.calls.append(("mode", mode))

    async def set_planning(self, is_on):
        self.calls.append(("planning", is_on))

    async def accept_plan(self, key, mode):
        self.calls.append(("accept plan", key, mode))

    async def compact(self, turn):
        self.turn = turn
        self.calls.append(("compact",))

    async def start_goal(self, turn, objective, selection):
        self.turn = turn
        self.calls.append(("goal", objective))

    async def close(self):
        self.closed = True
