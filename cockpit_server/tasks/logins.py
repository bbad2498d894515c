"""Ask agents about their logins, and choose an account."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping
from datetime import timedelta

from cockpit_server.core.store.events import Clock
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.host.agents.spec import AgentSpec
from cockpit_server.protocol.accounts import AUTO_ACCOUNT, Account, AuthState, Login
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.tasks import ErrorReason
from cockpit_server.settings.environment import agent_folders
from cockpit_server.tasks.accounts import AccountStore, Quota
from cockpit_server.tasks.catalogues import Catalogues

_FRESH = timedelta(minutes=2)
_PROBE_SECONDS = 20
_PROBES_AT_ONCE = 4

_Key = tuple[str, str | None]


class Logins:
    def __init__(self, book: AccountStore, catalogues: Catalogues, now: Clock) -> None:
        self.seeking: set[str] = set()  # the tasks at a limit for which another account may yet be found
        self._book = book
        self._catalogues = catalogues
        self._now = now
        self._quotas: dict[_Key, Quota] = defaultdict(Quota)
        self._folders: dict[_Key, dict[str, str]] = {}  # in which each was last asked
        self._asking: dict[_Key, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._probes = asyncio.Semaphore(_PROBES_AT_ONCE)

    def quota(self, spec: AgentSpec, account_id: str | None) -> Quota:
        return self._quotas[spec.name, account_id]

    def view(self, spec: AgentSpec, account_id: str | None) -> Account:
        quota, name = self.quota(spec, account_id), self._book.name(account_id)
        return Account(
            id=account_id or name,
            name=name,
            agent_type=spec.name,
            provider=spec.provider or spec.name,
            auth_state=quota.auth_state,
            logged_in=quota.auth_state is AuthState.OK,
            email=quota.login.email,
            usage=quota.windows(self._now()),
            error=quota.login.error,
            fetched_at=quota.fetched_at,
        )

    async def ask(
        self, spec: AgentSpec, account_id: str | None, inherited: Mapping[str, str], afresh: bool = False
    ) -> Quota:
        quota, key = self.quota(spec, account_id), (spec.name, account_id)
        folders = {} if account_id else agent_folders(inherited)  # the ordinary login is whichever these hold
        async with self._asking[key]:
            is_recent = quota.fetched_at is not None and abs(self._now() - quota.fetched_at) < _FRESH
            if (
                afresh
                or self._folders.get(key) != folders
                or not (is_recent and quota.login.auth_state is AuthState.OK)
            ):
                quota.login = await self._probe(spec, self._book.environment(spec, account_id, inherited))
                quota.fetched_at, self._folders[key] = self._now(), folders
        return quota

    async def with_room(self, spec: AgentSpec, inherited: Mapping[str, str]) -> list[str | None]:
        """The agent's usable accounts, with the most room first."""
        await asyncio.gather(*(self.ask(spec, account_id, inherited) for account_id in self._book.ids(spec)))
        now = self._now()
        usable = [account_id for account_id in self._book.ids(spec) if self.quota(spec, account_id).has_room(now)]
        return sorted(usable, key=lambda account_id: -self.quota(spec, account_id).pace(now))

    async def choose(self, spec: AgentSpec, wanted: str | None, inherited: Mapping[str, str]) -> str | None:
        if is_pinning(wanted):
            assert wanted
            candidates = [self._book.find_id(wanted, spec)]
            await self.ask(spec, candidates[0], inherited)
        elif len(self._book.ids(spec)) == 1:
            return None  # with no choice to make, asking would only slow the start
        else:
            candidates = [*await self.with_room(spec, inherited), *self._book.ids(spec)]
        for account_id in candidates:
            if self.quota(spec, account_id).login.auth_state is not AuthState.SIGNED_OUT:
                return account_id
        raise self.signed_out(spec, candidates[0])

    def signed_out(self, spec: AgentSpec, account_id: str | None) -> CockpitError:
        how = f"cockpit accounts login {account_id}" if account_id else spec.sign_in_hint
        name = self._book.name(account_id)
        return CockpitError(Code.NO_SIGNED_IN_ACCOUNT, f"{spec.label} is not signed in as {name}. Use `{how}`.")

    async def _probe(self, spec: AgentSpec, environment: Mapping[str, str]) -> Login:
        try:
            async with (
                self._probes,
                asyncio.timeout(_PROBE_SECONDS),
                self._catalogues.probing(spec, environment) as agent,
            ):
                return await agent.read_login()
        except TimeoutError:
            return Login(auth_state=AuthState.UNKNOWN, error=f"It gave no answer in {_PROBE_SECONDS} seconds.")
        except AgentError as error:
            if error.failure.reason is ErrorReason.SIGNED_OUT:
                return Login(auth_state=AuthState.SIGNED_OUT)
            return Login(auth_state=AuthState.UNKNOWN, error=error.message)
        except CockpitError as error:  # the setting of its command is faulty
            return Login(auth_state=AuthState.UNKNOWN, error=error.message)


def is_pinning(wanted: str | None) -> bool:
    return wanted is not None and wanted.casefold() != AUTO_ACCOUNT
