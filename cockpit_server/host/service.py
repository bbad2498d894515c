"""The host: it holds the runs, and serves one server at a time."""

import asyncio
import hmac
import logging
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from cockpit_server.core.background import Background
from cockpit_server.host import messages
from cockpit_server.host.agents.runtime import let_others_run
from cockpit_server.host.backlog import Backlog
from cockpit_server.host.commands import HostedCommands
from cockpit_server.host.link import Link
from cockpit_server.host.messages import NO_RUN, Packet
from cockpit_server.host.processes.spawner import Spawner
from cockpit_server.host.run import HostedRun, failure_of
from cockpit_server.protocol.home import Home
from cockpit_server.protocol.rules import Effect, Rule

log = logging.getLogger(__name__)
_ATTACH_SECONDS = 30


class Host:
    def __init__(self, home: Home, host_id: str, token: Callable[[], str]) -> None:
        self.if_server_ends = messages.IfServerEnds()
        self.has_server, self.is_alone = asyncio.Event(), asyncio.Event()
        self.server_pids: set[int] = set()  # of all that have attached
        self._token = token
        self._spawner = Spawner(home.processes, host_id)
        self._scratch = home.scratch / host_id
        self._backlog = Backlog()
        self._runs: dict[str, HostedRun] = {}
        self._commands = HostedCommands(self._spawner, self._scratch)
        self._memory: dict[str, str] = {}
        self._rules: messages.SetRules | None = None
        self._one_server = asyncio.Lock()
        self._endings, self._queries = Background(), Background()

    @property
    def holds_work(self) -> bool:
        return bool(self._runs or self._backlog or self._commands.keys)

    async def serve(self, link: Link) -> None:
        try:
            if attach := await self._admit(link):
                async with self._one_server:  # all that the last server sent is read first
                    await self._serve_server(link, attach)
        finally:
            link.close()

    async def close(self) -> None:
        """End every run and command. A server that is still there hears only that its host has gone."""
        if self._backlog.link:
            self._backlog.link.close()
        for run_id in list(self._runs):
            self._end(run_id)
        await self._commands.close()
        await self._endings.join()
        await self._queries.cancel()
        shutil.rmtree(self._scratch, ignore_errors=True)

    async def _admit(self, link: Link) -> messages.Attach | None:
        with suppress(TimeoutError, ValueError, OSError):
            async with asyncio.timeout(_ATTACH_SECONDS):
                attach = Packet.decode(await link.receive(is_trusted=False) or b"").message
            if isinstance(attach, messages.Attach) and hmac.compare_digest(
                attach.token.encode(), self._token().encode()
            ):
                return attach
        return None

    async def _serve_server(self, link: Link, attach: messages.Attach) -> None:
        self._backlog.acknowledge(attach.committed)
        link.send(Packet(messages.Welcome(list(self._runs), self._memory, self._commands.keys)).encode())
        self._backlog.replay(link)
        for run in self._runs.values():
            run.greet_server()
        self.if_server_ends = replace(self.if_server_ends, is_planned=False)  # that restart is over
        self.server_pids.add(attach.pid)
        self.is_alone.clear()
        self.has_server.set()
        try:
            await link.listen(self._hear, let_others_run)
        finally:
            self._backlog.link = None
            self.has_server.clear()
            self.is_alone.set()
            self._endings.start(self._spawner.end_groups_of(attach.server_id))

    def _hear(self, data: bytes) -> None:
        packet = Packet.decode(data)
        try:
            self._act_on(packet)
        except Exception:  # one message must not cost every agent its host
            log.exception("%s: unexpected error in %s", packet.run, type(packet.message).__name__)

    def _act_on(self, packet: Packet) -> None:
        message = packet.message
        match message:
            case _ if packet.query:
                self._queries.start(self._answer(packet, self._backlog.link))
            case messages.Acknowledge():
                self._backlog.acknowledge(message.committed)
            case messages.Start():
                self._start(packet.run, message)
            case messages.End():
                self._end(packet.run)
            case messages.Remember(value=None):
                self._memory.pop(message.key, None)
            case messages.Remember(value=str(value)):
                self._memory[message.key] = sys.intern(value)  # most tasks have the same environment
            case messages.SetRules():
                self._rules = message
            case messages.IfServerEnds():
                self.if_server_ends = message
            case messages.Failed() if packet.number:
                self._backlog.add(packet.run, messages.Replied(packet.number, failed=message))
            case messages.Failed():
                log.error("%s: %s", packet.run, message.message)
                if packet.run == NO_RUN and self._rules:  # it may have been a new rule, of a newer version
                    ask_always = Rule(id="unknown", effect=Effect.ASK, created_at=datetime.now(UTC))
                    self._rules = replace(self._rules, rules=[*self._rules.rules, ask_always])
            case _ if packet.run in self._runs:
                self._runs[packet.run].call(packet.number, message)

    def _start(self, run_id: str, start: messages.Start) -> None:
        try:
            self._scratch.mkdir(parents=True, exist_ok=True)
            run = self._runs[run_id] = HostedRun(run_id, start, self._backlog, self._current_rules)
        except Exception as error:
            self._backlog.add(run_id, messages.Started(failure_of(error, run_id)))
        else:
            run.start(start, self._spawner, self._scratch)

    def _current_rules(self) -> messages.SetRules:
        assert self._rules, "a server sends the rules before any run"
        return self._rules

    def _end(self, run_id: str) -> None:
        async def end(run: HostedRun) -> None:
            ended = await run.end()
            del self._runs[run_id]
            self._backlog.add(run_id, ended)

        if run_id not in self._runs:
            self._backlog.add(run_id, messages.Ended())
        elif self._runs[run_id].begin_to_end():
            self._endings.start(end(self._runs[run_id]))

    async def _answer(self, asked: Packet, link: Link | None) -> None:
        query: messages.Query[Any] = asked.message
        try:
            if isinstance(query, messages.CommandQuery):
                answer = await self._commands.answer(asked.run, query)
            else:
                answer = await self._runs[asked.run].answer(query) if asked.run in self._runs else messages.Gone()
        except Exception as error:
            answer = failure_of(error, asked.run)
        if self._backlog.link is link:  # the next server numbers its queries anew
            self._backlog.send_once(Packet(answer, asked.run, query=asked.query))
