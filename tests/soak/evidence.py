"""What Cockpit says once all is quiet, and what it leaves behind when it has stopped."""

import sqlite3
from contextlib import closing, suppress
from dataclasses import dataclass, field

from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.events import ReportAdded, RequestOpened
from cockpit_server.protocol.operations import asks, messages, reading, rules, talk
from tests.soak.killer import processes


@dataclass
class Evidence:
    ledger: list = field(default_factory=list)
    tasks: list = field(default_factory=list)
    messages: list = field(default_factory=list)  # of every mailbox
    room: list = field(default_factory=list)
    asks: list = field(default_factory=list)
    decisions: list = field(default_factory=list)
    event_numbers: list = field(default_factory=list)  # as a client that followed all along got them
    reports: list = field(default_factory=list)  # of turns, as that client got them
    requests: list = field(default_factory=list)  # likewise
    transcripts: dict = field(default_factory=dict)  # by task
    screens: dict = field(default_factory=dict)  # by the task of each command
    damage: list = field(default_factory=list)
    orphans: list = field(default_factory=list)
    log: str = ""

    def lines(self, what, **facts):
        return [line for line in self.ledger if line["what"] == what and facts.items() <= line.items()]

    def hear(self, event):
        self.event_numbers.append(event.seq)
        if isinstance(event, ReportAdded) and event.report.outcome:
            self.reports.append(event.report)
        elif isinstance(event, RequestOpened):
            self.requests.append(event.request)

    async def question(self, call, room_id, crew_task_id):
        self.tasks = await call(reading.ListTasks(all=True))
        for task_id in {crew_task_id, *(task.id for task in self.tasks)}:
            self.messages += (await call(messages.ListQueue(task_id=task_id, all=True))).messages
            export = await call(reading.ExportTask(task_id=task_id))
            if export.task.command:
                self.screens[task_id] = export.terminal_output
            else:
                self.transcripts[task_id] = export.entries
        self.room = (await call(talk.ReadRoom(room_id=room_id))).messages
        before = None
        while page := (await call(rules.ReadAudit(before=before, limit=1000))).decisions:
            self.decisions += page
            before = page[-1].seq
        for line in self.lines("acknowledged", kind="ask"):
            with suppress(CockpitError):
                self.asks.append(await call(asks.GetAsk(ask_id=line["id"])))

    def search(self, home):
        self.orphans = [str(process) for process in processes()]
        self.log = "".join(path.read_text() for path in sorted(home.path.glob("*.log*")))
        with closing(sqlite3.connect(home.database)) as database:
            rows = [*database.execute("PRAGMA integrity_check"), *database.execute("PRAGMA foreign_key_check")]
        self.damage = [row for row in rows if row != ("ok",)]
