"""Each turn as the ledger has it, beside what Cockpit has kept of it. A command in a terminal counts as one turn."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from tests.soak.ledger import CUE

_CHUNK, _LINE = re.compile(r"chunk-\d+"), re.compile(r"line-\d+")


@dataclass
class Turn:
    task: str
    began: float
    marks: list = field(default_factory=list)  # of its prompts
    said: list = field(default_factory=list)  # by the ledger
    status: int | None = None  # by the ledger, if its process exited of its own accord
    kept: list = field(default_factory=list)
    readings: list = field(default_factory=list)  # what was kept earlier, while a text was unfinished
    reports: list = field(default_factory=list)

    def __str__(self):
        return f"the turn of {self.task} with {self.marks}"

    @property
    def ended(self):
        return max((report.created_at.timestamp() for report in self.reports), default=self.began)

    @property
    def cuts(self):
        """The reports of any end but the one that its process chose."""
        own_exit = ("process_exited", self.status) if self.status else None
        failures = [report for report in self.reports if report.outcome != "completed"]
        return [report for report in failures if (report.error_reason, report.exit_code) != own_exit]


def pieces_in(entries):
    """The chunks of text and the lines of tool results."""
    answers = (entry for entry in entries if entry.role in ("assistant", "tool"))
    found = (_LINE.findall(entry.tool.output) if entry.tool else _CHUNK.findall(entry.text) for entry in answers)
    return [piece for pieces in found for piece in pieces]


def turns(evidence):
    standing_for_runs = {line["task"] for line in evidence.lines("ended")}
    commands = evidence.screens.keys() - standing_for_runs
    found = {}  # by the id of the turn, or of a command's task
    for task in (task for task in evidence.tasks if task.id in commands):
        lines = _LINE.findall(evidence.screens[task.id])
        found[task.id] = Turn(task.id, task.created_at.timestamp(), [task.name], kept=lines)
    for task_id, entries in evidence.transcripts.items():
        for entry in (entry for entry in entries if entry.role != "system"):
            turn = found.setdefault(entry.turn_id, Turn(task_id, entry.created_at.timestamp()))
            if entry.role == "user":
                turn.marks += CUE.findall(entry.text)
            turn.kept += pieces_in([entry])
    for report in evidence.reports:
        if report.task_id in standing_for_runs and report.error_reason != "server_stopped":
            continue  # it tells of its Run's gates and nodes
        key = report.task_id if report.task_id in commands else report.turn_id
        found.setdefault(key, Turn(report.task_id, report.created_at.timestamp())).reports.append(report)
    for line in evidence.lines("read"):
        found[line["turn"]].readings.append(line["pieces"])

    said, statuses = (
        defaultdict(list),
        {(line["task"], line["mark"]): line["status"] for line in evidence.lines("exiting")},
    )
    for line in evidence.lines("said"):
        said[line["task"], line["mark"]] += line["pieces"]
    for turn in found.values():
        for mark in dict.fromkeys(turn.marks):
            turn.said += said[turn.task, mark]
            turn.status = statuses.get((turn.task, mark), turn.status)
    return list(found.values())
