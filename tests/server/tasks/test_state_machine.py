"""Random walks over what can happen to tasks, checked against what the agents really saw."""

import asyncio
import itertools
import tempfile
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, rule, run_state_machine_as_test

from cockpit_server.host.agents import events
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.home import Home
from cockpit_server.protocol.operations import lifecycle, messages, server, turns
from cockpit_server.protocol.tasks import ErrorReason
from tests.support.desk import OWNER, Desk

AT_REST = {"resting", "failed", "limited"}
LEGAL_MOVES = {
    "working": {"approval", "completed", *AT_REST},
    "approval": {"working"},
    "resting": {"working", "completed"},
    "failed": {"working", "resting", "completed"},
    "limited": {"working", "resting", "completed"},
    "completed": AT_REST,
}


class Walk(RuleBasedStateMachine):
    tasks = Bundle("tasks")

    def __init__(self, commands, puppets):
        super().__init__()
        self.puppets = puppets
        self.accepted = {}  # by task: the texts that Cockpit acknowledged, in order
        self.turns_given = {}  # by turn: its task
        self.texts = (f"message {number}" for number in itertools.count())
        puppets.started.clear()
        puppets.before_send = self.note_turn
        folder = Path(tempfile.mkdtemp())
        self.desk = Desk(Home(folder / "home"), commands, lambda: datetime.now(UTC), folder)
        self.runner = asyncio.Runner()
        self.runner.run(self.desk.start())

    async def note_turn(self, puppet):
        self.turns_given[puppet.turn] = puppet.task_id

    def attempt(self, operation):
        """A call in the wrong state must be refused as such, and in no other way."""
        try:
            return self.runner.run(self.desk.call(operation))
        except CockpitError as error:
            if error.exit_status != 3:
                raise
            return None

    def act(self, task, action):
        async def in_loop():
            await self.desk.get(task)
            if (puppet := self.puppets.of(task.id)) and puppet.turn and not puppet.closed:
                action(puppet)

        self.runner.run(in_loop())

    @rule(target=tasks)
    def create(self):
        text = next(self.texts)
        task = self.runner.run(self.desk.create(text))
        self.accepted[task.id] = (task, [text])
        return task

    @rule(task=tasks, steer=st.booleans())
    def send(self, task, steer):
        text = next(self.texts) + " steered" * steer
        if self.attempt(messages.SendMessage(task_id=task.id, text=text, steer=steer)):
            self.accepted[task.id][1].append(text)

    @rule(task=tasks, kind=st.sampled_from([turns.ApproveRequest, turns.DenyRequest, turns.CancelTurn]))
    def decide_or_cancel(self, task, kind):
        self.attempt(kind(task_id=task.id))

    @rule(task=tasks, kind=st.sampled_from([lifecycle.CompleteTask, lifecycle.RestoreTask, lifecycle.ResumeTask]))
    def complete_restore_or_resume(self, task, kind):
        self.attempt(kind(task_id=task.id))

    @rule(task=tasks)
    def agent_asks(self, task):
        self.act(task, lambda puppet: puppet.ask_to_run("make"))

    @rule(task=tasks, reason=st.sampled_from([None, None, ErrorReason.PROVIDER_ERROR, ErrorReason.USAGE_LIMIT]))
    def agent_finishes(self, task, reason):
        self.act(task, lambda puppet: puppet.finish("Done", failure=reason and events.Failure(reason, "No")))

    @rule(task=tasks)
    def agent_dies(self, task):
        self.act(task, lambda puppet: puppet.emit(events.Exited(1, "")))

    @rule(crash=st.booleans())
    def restart(self, crash):
        self.runner.run(self.desk.crash() if crash else self.desk.restart())

    @rule(task=tasks, is_planned=st.booleans(), finishes=st.booleans())
    def lose_the_server_alone(self, task, is_planned, finishes):
        async def cuts():
            reports = [report for task, _ in self.accepted.values() for report in await self.desk.reports(task)]
            return sum(report.error_reason == "server_stopped" for report in reports)

        async def in_loop():
            before = await cuts()
            await (self.desk.leave() if is_planned else self.desk.kill())
            if finishes and (puppet := self.puppets.of(task.id)) and puppet.turn and not puppet.closed:
                puppet.finish("Done meanwhile")
            await self.desk.start()
            assert await cuts() == before

        self.runner.run(in_loop())

    def teardown(self):
        try:
            self.runner.run(self.check_history())
        finally:
            self.runner.run(self.desk.stop())
            self.runner.close()
        assert "Traceback" not in self.desk.home.log.read_text()

    async def check_history(self):
        for task, sent in self.accepted.values():
            await self.desk.call(lifecycle.CompleteTask(task_id=task.id))
            await self.check_messages(task, sent)
            results = Counter(report.turn_id for report in await self.desk.reports(task) if not report.approval_event)
            assert all(results[turn] == 1 for turn, owner in self.turns_given.items() if owner == task.id)
            assert all(count == 1 for turn, count in results.items() if turn)
        await self.check_moves()

    async def check_messages(self, task, sent):
        receipts, seen = await self.desk.receipts(task), self.puppets.prompts(task.id)
        assert [text for text, _ in receipts] == sent
        for text, receipt in receipts:
            assert seen.count(text) in {"received": [1], "unconfirmed": [0, 1], "undeliverable": [0]}[receipt]
        in_turn = [text for text in seen if "steered" not in text]
        assert in_turn == sorted(in_turn, key=sent.index)

    async def check_moves(self):
        cursor, phases = (await self.desk.call(server.GetServerInfo())).cursor, {}
        stream = await self.desk.server.dispatcher.follow(server.FollowEvents(since=0), OWNER)
        for seq in range(1, cursor + 1):
            event = await anext(stream)
            assert event.seq == seq
            if event.type == "task.changed":
                before, phases[event.task_id] = phases.get(event.task_id, "working"), event.task.phase
                assert event.task.phase in {before, *LEGAL_MOVES[before]}
        await stream.aclose()


def test_no_walk_loses_or_repeats_a_message_or_a_report_or_makes_an_illegal_move(commands, puppets):
    walks = settings(max_examples=15, stateful_step_count=40)
    run_state_machine_as_test(lambda: Walk(commands, puppets), settings=walks)
