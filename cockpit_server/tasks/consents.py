"""The approval requests that a task's own calls of Cockpit wait for.

A caller whose server has gone sends its call again to the next one, and then waits for the request that it had before.
"""

import asyncio
from dataclasses import dataclass, field
from functools import partial

from cockpit_server.core.store.events import Clock
from cockpit_server.core.timers import Timers
from cockpit_server.protocol.requests import RequestContent, Resolution, TurnRequest
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.requests import Decision
from cockpit_server.tasks.turns import Turns

RETURN_SECONDS = 30  # for a caller to come back after a restart


@dataclass
class _Consent:
    record: TaskRecord
    request: TurnRequest
    decided: asyncio.Queue[Decision] = field(default_factory=asyncio.Queue)


class Consents:
    def __init__(self, turns: Turns, now: Clock) -> None:
        self._turns = turns
        self._unclaimed: dict[str, _Consent] = {}
        self._timers = Timers(now)
        self._is_closed = False

    def adopt(self, record: TaskRecord, request: TurnRequest) -> None:
        consent = self._unclaimed[request.request_id] = _Consent(record, request)
        self._turns.rejoin(request, consent.decided.put_nowait)
        self._timers.after(request.request_id, RETURN_SECONDS, partial(self._expire, consent))

    async def ask(self, record: TaskRecord, content: RequestContent) -> Decision:
        if (consent := self._claim(record, content)) is None:
            decided = asyncio.Queue[Decision]()
            consent = _Consent(record, self._turns.open_request(record, content, decided.put_nowait), decided)
        try:
            return await consent.decided.get()
        finally:
            self._expire(consent)  # if the caller has left. It may well ask again.

    async def close(self) -> None:
        """From now on a request outlasts its caller, who is cut off only because this server is leaving."""
        self._is_closed = True
        await self._timers.close()

    def _claim(self, record: TaskRecord, content: RequestContent) -> _Consent | None:
        for request_id, consent in self._unclaimed.items():
            if consent.record is record and dict(content).items() <= dict(consent.request).items():
                self._timers.cancel(request_id)
                return self._unclaimed.pop(request_id)
        return None

    def _expire(self, consent: _Consent) -> None:
        self._unclaimed.pop(consent.request.request_id, None)
        if consent.request in consent.record.requests and not self._is_closed:
            self._turns.decide(consent.record, consent.request, Decision(Resolution.EXPIRED))
