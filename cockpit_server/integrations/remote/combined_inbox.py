"""One inbox for all machines. A status bar asks every few seconds, so a host that is down must not delay it."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic, cast

from cockpit_server.core.dispatch import Caller, Dispatcher, Handlers
from cockpit_server.integrations.remote.hosts import Hosts, Outage
from cockpit_server.protocol.answers import read_result
from cockpit_server.protocol.attention import in_order
from cockpit_server.protocol.devices import PAUSE_AFTER_REFUSAL_SECONDS, RETRY_SECONDS, host_unreachable
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operation import Query, Result, Role
from cockpit_server.protocol.operations import devices
from cockpit_server.protocol.operations.devices import GetIdentity, HostNeed, QueryHost, Unreachable
from cockpit_server.protocol.operations.inbox import GetCounts, GetInbox

ANSWER_SECONDS = 2
_AS_OWNER = Caller(Role.CLI)  # outages are shared by all callers, so none may depend on who asked


@dataclass(frozen=True)
class _Answers(Generic[Result]):
    by_host: Mapping[str | None, Result]  # the key of this machine is None
    unreachable: list[Unreachable]


class CombinedInbox:
    def __init__(self, hosts: Hosts, dispatcher: Dispatcher) -> None:
        self._hosts, self._dispatcher = hosts, dispatcher

    async def ask(self, query: Query[Result], caller: Caller) -> _Answers[Result]:
        by_host: dict[str | None, Result] = {None: await self._dispatcher.call(query, caller)}
        try:
            aliases = list(self._hosts.saved.read().devices)
        except CockpitError as error:
            return _Answers(by_host, [Unreachable.of("devices", error)])
        unreachable, seen = [], {self._hosts.run}  # two aliases may lead to one server
        for alias, answer in zip(aliases, await asyncio.gather(*(self._ask(it, query) for it in aliases)), strict=True):
            if isinstance(answer, CockpitError):
                unreachable.append(Unreachable.of(alias, answer))
            elif answer[0] not in seen:
                seen.add(answer[0])
                by_host[alias] = answer[1]
        return _Answers(by_host, unreachable)

    async def _ask(self, alias: str, query: Query[Result]) -> tuple[str, Result] | CockpitError:
        """The id of the server's run, and its answer. A host that has failed is retried in the background."""
        outages = self._hosts.outages
        if outage := outages.get(alias):
            pause = PAUSE_AFTER_REFUSAL_SECONDS if outage.error.code == Code.AUTHENTICATION_FAILED else RETRY_SECONDS
            if time.monotonic() - outage.tried_at >= pause:
                outage.tried_at = time.monotonic()
                self._hosts.background.start(self._try(alias, query))
            return outage.error
        trying = self._hosts.background.start(self._try(alias, query))
        await asyncio.wait([trying], timeout=ANSWER_SECONDS)
        if trying.done():
            return trying.result()
        slow = host_unreachable(alias, f"it gave no answer in {ANSWER_SECONDS} seconds")
        return outages.setdefault(alias, Outage(slow)).error

    async def _try(self, alias: str, query: Query[Result]) -> tuple[str, Result] | CockpitError:
        try:
            return (await self._call(alias, GetIdentity())).run, await self._call(alias, query)
        except CockpitError as error:
            self._hosts.outages[alias] = Outage(error)
            return error

    async def _call(self, alias: str, query: Query[Result]) -> Result:
        return read_result(query, await self._hosts.call(QueryHost.of(query, host=alias), _AS_OWNER))


handlers = Handlers[CombinedInbox]()


@handlers.operation
async def get_inbox(combined: CombinedInbox, _: devices.GetWholeInbox, caller: Caller) -> devices.WholeInbox:
    answers = await combined.ask(GetInbox(), caller)
    needs = [HostNeed(**dict(need), host=host) for host, inbox in answers.by_host.items() for need in inbox.items]
    return devices.WholeInbox(
        items=cast(list[HostNeed], in_order(needs, (), {})),
        autoruns_off=sum(inbox.autoruns_off for inbox in answers.by_host.values()),
        unreachable=answers.unreachable,
    )


@handlers.operation
async def get_counts(combined: CombinedInbox, _: devices.GetWholeCounts, caller: Caller) -> devices.WholeCounts:
    answers = await combined.ask(GetCounts(), caller)
    each = answers.by_host.values()
    return devices.WholeCounts(
        running=sum(counts.running for counts in each),
        needs=sum(counts.needs for counts in each),
        autoruns_off=sum(counts.autoruns_off for counts in each),
        needs_by_kind={
            kind: sum(counts.needs_by_kind.get(kind, 0) for counts in each)
            for kind in answers.by_host[None].needs_by_kind
        },
        unreachable=answers.unreachable,
    )
