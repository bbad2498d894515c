"""Tokens and cost, by day, task and agent."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

from cockpit_server.core.store.events import Clock, EventLog
from cockpit_server.core.store.store import Store
from cockpit_server.protocol.events import UsageRecorded
from cockpit_server.protocol.operations.tracking import AgentUsage, GetUsage, TaskUsage, UsageReport
from cockpit_server.protocol.tasks import DailyUsage, Usage
from cockpit_server.tasks.record import TaskRecord

# What `_usage` takes.
_SUMS = """coalesce(sum(input_tokens), 0), coalesce(sum(output_tokens), 0), sum(cost_usd),
    max(cost_usd IS NULL AND input_tokens + output_tokens > 0)"""


class UsageLedger:
    def __init__(self, store: Store, events: EventLog, now: Clock) -> None:
        self._store = store
        self._events = events
        self._now = now
        self._latest = DailyUsage(day="", usage=Usage())

    async def load(self) -> None:
        day = self.today().day
        [sums] = await self._store.read(f"SELECT {_SUMS} FROM usage WHERE day = ?", day)
        self._latest = DailyUsage(day=day, usage=_usage(sums))

    def today(self) -> DailyUsage:
        day = self._now().astimezone().date().isoformat()
        return self._latest if self._latest.day == day else DailyUsage(day=day, usage=Usage())

    def add(self, record: TaskRecord, used: Usage) -> None:
        today = self.today()
        self._latest = DailyUsage(day=today.day, usage=today.usage + used)
        record.usage += used
        self._store.write(
            "INSERT INTO usage VALUES (?, ?, ?, ?, ?, ?)",
            *(today.day, record.id, record.agent_type, used.input_tokens, used.output_tokens, used.cost_usd),
        )
        self._events.append(UsageRecorded(task_id=record.id, today=self._latest))

    async def report(self, wanted: GetUsage) -> UsageReport:
        today = date.fromisoformat(self.today().day)
        days = {str(today - timedelta(days=age)): Usage() for age in reversed(range(wanted.days))}
        tasks: dict[str, TaskUsage] = {}
        agents: dict[str, AgentUsage] = {}
        rows = await self._store.read(
            f"""SELECT day, task_id, agent_type,
                (SELECT json_extract(body, '$.name') FROM tasks WHERE id = task_id),
                (SELECT name FROM removed_task_names AS removed WHERE removed.task_id = usage.task_id), {_SUMS}
            FROM usage WHERE day BETWEEN ? AND ? AND task_id = coalesce(?, task_id)
                AND agent_type = coalesce(?, agent_type)
            GROUP BY day, task_id, agent_type""",
            *(min(days), max(days), wanted.task_id, wanted.agent_type),
        )
        for day, task_id, agent_type, name, last_name, *sums in rows:
            used = _usage(sums)
            days[day] += used
            task = TaskUsage(task_id=task_id, name=name or last_name or task_id, is_removed=not name, usage=Usage())
            tasks.setdefault(task_id, task).usage += used
            agents.setdefault(agent_type, AgentUsage(agent_type=agent_type, usage=Usage())).usage += used
        return UsageReport(
            total=sum(days.values(), Usage()),
            days=[DailyUsage(day=day, usage=used) for day, used in days.items()],
            tasks=sorted(tasks.values(), key=lambda task: (-task.usage.tokens, task.name)),
            agents=sorted(agents.values(), key=lambda agent: (-agent.usage.tokens, agent.agent_type)),
        )


def _usage(sums: Sequence[Any]) -> Usage:
    tokens_in, tokens_out, cost, lacks_cost = sums
    is_partial = cost is not None and bool(lacks_cost)
    return Usage(input_tokens=tokens_in, output_tokens=tokens_out, cost_usd=cost, cost_is_partial=is_partial)
