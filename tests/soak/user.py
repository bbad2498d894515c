"""A busy owner, who writes down each change that Cockpit acknowledges."""

import asyncio
import itertools
import shlex
import sys
import time
from contextlib import aclosing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations import (
    asks,
    autoruns,
    crews,
    fleets,
    hooks,
    lifecycle,
    messages,
    reading,
    server,
    settings,
    talk,
    turns,
)
from cockpit_server.protocol.talk import Notify
from tests.soak.turns import pieces_in
from tests.support.fleets import write_fleet

AGENT = "soak"
REAL_AGENTS = ("claude", "codex", "pi")
ORDERS = ("answer", "stream", "stream", "exit", "stall", "approval", "approval", "ask", "detach")
BACKLOG = 5  # no more is asked of a task that has this much to do, so that a slow machine gets a slower soak
FLEET = """
    work: {{agent: soak, prompt: "{{{{args.mark}}}} linger"}}
    check:
      type: gate
      gate: command
      needs: work
      run: |
        {command}
    accept: {{type: gate, gate: human, needs: check, ask: "Good?"}}
"""


class User:
    def __init__(self, client, ledger, folder, random, real_agents):
        self.client, self.ledger, self.folder, self.random = client, ledger, folder, random
        self.residents = []  # the tasks that are never completed
        self.real_agents, self.real_residents = real_agents, []
        self._marks = (f"mark-{number}" for number in itertools.count(1))
        self._filed_hook_runs = set()

    async def move_in(self):
        call = self.client.call
        await call(settings.SetSetting(key=f"agents.command.{AGENT}", value=self._program("agent.py")))
        await call(hooks.AddHook(event="task.created", run=self._program("job.py", "hook")))
        nodes = FLEET.format(command=self._program("job.py", "gate"))
        self.fleet = write_fleet(self.folder, nodes, "args: {mark: {required: true}}")
        self.room = await call(talk.CreateRoom(topic="Soak"))
        for number in range(4):
            task = await call(lifecycle.CreateTask(name=f"Resident {number}", instruction="Hello", **self._place))
            await call(talk.CallTask(room_id=self.room.id, task_id=task.id, notify=Notify.ALL, timeout=None))
            self.residents.append(task.id)
        for agent in self.real_agents:
            place = {**self._place, "agent_type": agent, "approval_mode": "supervised"}
            self.real_residents.append((await call(lifecycle.CreateTask(name=agent, instruction="Hello", **place))).id)
        self.crew = (await call(crews.CreateCrew(name="Ada", agent_type=AGENT, approval_mode="supervised"))).crew

    async def work(self, is_over):
        """Begins with each kind of work once, so that the shortest soak has them all."""
        kinds = [self.create, self.run_command, self.ask, self.say, self.schedule, self.run_fleet, self.tell_crew]
        kinds += [self.prompt] * 5 + [self.prompt_real_agent] * len(self.real_residents)
        owed = {self.create, self.say, self.run_fleet}  # a kill may spoil the only try, and the checks need these
        while owed or not is_over.is_set():
            for start in self.random.sample(kinds, len(kinds)):
                with suppress(CockpitError):
                    await start(next(self._marks))
                    owed.discard(start)
                await asyncio.sleep(self.random.uniform(0, 0.15))

    async def attend(self, is_over):
        while not is_over.is_set():
            with suppress(CockpitError):
                await self.do_the_rounds()
            await asyncio.sleep(self.random.uniform(0, 0.2))

    async def keep_tidy(self, is_over):
        while not is_over.is_set():
            with suppress(CockpitError):
                await self.file_away()
            await asyncio.sleep(2)

    async def begin_one_of_each(self):
        """Work that a hold keeps from ending. The tasks are new, since a resident may be busy."""
        visits = [self.create(next(self._marks), order) for order in ("stream", "exit", "stall", "approval")]
        await asyncio.gather(self.run_fleet(next(self._marks)), self.run_command(next(self._marks)), *visits)

    async def create(self, mark, order="linger"):
        created = lifecycle.CreateTask(name="Visitor", instruction=f"{mark} {order}", create_key=mark, **self._place)
        await self._change("message", mark, created)

    async def run_command(self, mark):
        command = self._program("job.py", "command", mark, self.random.choice("03"))
        created = lifecycle.CreateTask(name=mark, command=command, directory=str(self.folder), create_key=mark)
        await self._change("command", mark, created)

    async def prompt(self, mark):
        task_id, text = self.random.choice(self.residents), f"{mark} {self.random.choice(ORDERS)}"
        if await self._has_room(task_id):
            await self._change("message", mark, messages.SendMessage(task_id=task_id, text=text, send_key=mark))

    async def prompt_real_agent(self, mark):
        task_id, cue = self.random.choice(self.real_residents), mark.replace("mark", "script")
        if await self._has_room(task_id):
            # An agent that was killed may send the model its last prompt together with this one.
            text = f"[[reset]] [[stream: 30 chunks, 50 ms]] [[shell: {self._program('job.py', 'tool', cue)}]]"
            self.ledger.write("said", task=task_id, mark=cue, pieces=[f"chunk-{n}" for n in range(1, 31)])
            await self._call(messages.SendMessage(task_id=task_id, text=text, send_key=mark))

    async def tell_crew(self, mark):
        if await self._has_room(self.crew.task_id):
            text = f"{mark} {self.random.choice(ORDERS)}"
            await self._change("message", mark, crews.SendToCrew(crew=self.crew.id, text=text, send_key=mark))

    async def ask(self, mark):
        asked = asks.CreateAsk(summary="Which?", task_id=self.random.choice(self.residents), create_key=mark)
        self.ledger.write("acknowledged", kind="ask", mark=mark, id=(await self._call(asked)).ask_id)

    async def say(self, mark):
        await self._change("say", mark, talk.Say(room_id=self.room.id, text=f"{mark} linger", send_key=mark))

    async def schedule(self, mark):
        target = self.random.choice([self._place, {"target_task_id": self.residents[0]}, {"target_crew": self.crew.id}])
        soon = datetime.now(UTC) + timedelta(seconds=2)
        once = autoruns.CreateAutorun(name="Soon", instruction=f"{mark} linger", run_at=soon, create_key=mark, **target)
        await self._change("message", mark, once)

    async def run_fleet(self, mark):
        launch = {"fleet": str(self.fleet), "directory": str(self.folder), "args": {"mark": mark}}
        run = await self._call(fleets.RunFleet(**launch, skip_account_check=True, create_key=mark))
        self.ledger.write("acknowledged", kind="fleet", mark=mark, id=run.run_id)

    async def do_the_rounds(self):
        """Deal with all that waits for a person, and return whatever is not finished."""
        snapshot = await self._call(server.GetSnapshot())
        runs = [run for run in (await self._call(fleets.ListRuns())).runs if not run.status.has_ended]
        chores = [
            *map(self._look_after, snapshot.tasks),
            *map(self._answer, snapshot.asks),
            *(self._resume(run) for run in runs if run.status == "paused"),
        ]
        for outcome in await asyncio.gather(*chores, return_exceptions=True):
            if isinstance(outcome, Exception) and not isinstance(outcome, CockpitError):
                raise outcome
        busy = [task for task in snapshot.tasks if task.turn_id or task.queued_messages]
        return [*busy, *snapshot.asks, *runs]

    async def read_unfinished_turns(self):
        """Most texts end with a whole copy, which would hide a chunk that was lost or repeated before."""
        for task in (await self._call(server.GetSnapshot())).tasks:
            if task.turn_id and not task.command:
                async with aclosing(self.client.follow(reading.WatchTranscript(task_id=task.id))) as updates:
                    entries = [entry for entry in (await anext(updates)).entries if entry.turn_id == task.turn_id]
                if any(entry.streaming for entry in entries):
                    self.ledger.write("read", turn=task.turn_id, pieces=pieces_in(entries))

    async def _look_after(self, task):
        for request in task.turn_requests:
            self.ledger.write("asked", mark=request.detail, id=request.request_id)
            if self.ledger.hold.exists():
                self.ledger.write("held", kind="approval")
                return
            verdict, decide = self.random.choice([("allowed", turns.ApproveRequest), ("denied", turns.DenyRequest)])
            self.ledger.write("deciding", mark=request.detail, verdict=verdict)
            await self._call(decide(task_id=task.id, request_id=request.request_id))
            self.ledger.write("acknowledged", kind="decision", mark=request.detail, verdict=verdict)
        if task.turn_id or task.fleet_run_id:
            return
        if task.kept_by:
            if task.paused:
                await self._call(crews.RetryDelivery(crew=task.kept_by))
        elif task.queued_messages:
            if task.error_reason:
                recover = lifecycle.RetryStart if task.start_failed else lifecycle.ResumeTask
                await self._call(recover(task_id=task.id))
        elif task.id not in self.residents + self.real_residents:
            await self._call(lifecycle.CompleteTask(task_id=task.id, only_at_rest=True))
            self.ledger.write("acknowledged", kind="completion", id=task.id)

    async def _answer(self, ask):
        mark = next(self._marks)
        answer = asks.Answer(choices=["Approve"]) if ask.fleet_run_id else asks.Answer(input=mark)
        await self._call(asks.AnswerAsk(ask_id=ask.id, answers=[answer]))
        if not ask.fleet_run_id:
            self.ledger.write("acknowledged", kind="message", mark=mark)

    async def _resume(self, run):
        self.ledger.write("resuming", run=run.run_id, since=run.created_at.timestamp())
        await self._call(fleets.ResumeRun(run_id=run.run_id))

    async def file_away(self):
        """Copy into the ledger what Cockpit keeps only so many of, and clear the rest out of the way."""
        for run in (await self._call(fleets.ListRuns())).runs:
            if run.status.has_ended:
                ended = (await self._call(fleets.GetRun(run_id=run.run_id))).run
                reasons = [node.failure_reason for node in ended.nodes if node.status == "failed"]
                facts = {"mark": ended.args["mark"], "task": run.task_id, "status": run.status, "reasons": reasons}
                self.ledger.write("ended", run=run.run_id, **facts)
                await self._call(fleets.CompleteRunTasks(run_id=run.run_id))
                await self._call(fleets.RemoveRun(run_id=run.run_id))
        for run in (await self._call(hooks.ListHookRuns(limit=1000))).runs:
            if run.status not in ("queued", "running") and run.id not in self._filed_hook_runs:
                self._filed_hook_runs.add(run.id)
                self.ledger.write("hook run", task=run.task_id, status=run.status, since=run.fired_at.timestamp())
        await self._call(autoruns.DeleteAutoruns(finished_once=True, confirm=True))

    @property
    def _place(self):
        return {"agent_type": AGENT, "directory": str(self.folder)}

    def _program(self, name, *arguments):
        return shlex.join(
            [sys.executable, "-S", str(Path(__file__).with_name(name)), str(self.ledger.path), *arguments]
        )

    async def _has_room(self, task_id):
        queue = await self._call(messages.ListQueue(task_id=task_id))
        return sum(message.receipt == "queued" for message in queue.messages) < BACKLOG

    async def _change(self, kind, mark, change):
        await self._call(change)
        self.ledger.write("acknowledged", kind=kind, mark=mark)

    async def _call(self, operation):
        """A change with a key is repeated until some server answers, as the CLI does it."""
        while True:
            since = time.time()
            try:
                return await self.client.call(operation)
            except CockpitError as error:
                if error.code != Code.TASK_SERVER_UNREACHABLE:
                    self.ledger.write("refused", op=operation.op, code=error.code, error=str(error))
                    raise
                self.ledger.write("unanswered", op=operation.op, since=since)
                if not getattr(operation, "is_keyed", False):
                    raise
            await asyncio.sleep(0.1)
