"""The named accounts. Where an account's id is None, it is the agent's ordinary login."""

import json
import re
import secrets
import shutil
from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from cockpit_server.core.store.files import write_whole
from cockpit_server.core.store.store import Store
from cockpit_server.host.agents.spec import AgentHome, AgentSpec
from cockpit_server.protocol.accounts import AUTO_ACCOUNT, DEFAULT_ACCOUNT, AuthState, Login, UsageWindow
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.model import Model


class AccountRecord(Model):
    id: str
    name: str
    agent_type: str


class AccountStore:
    def __init__(self, store: Store, folder: Path) -> None:
        self.by_id: dict[str, AccountRecord] = {}
        self._store = store
        self._folder = folder

    async def load(self) -> None:
        for (body,) in await self._store.read("SELECT body FROM accounts ORDER BY rowid"):
            account = AccountRecord.model_validate_json(body)
            self.by_id[account.id] = account

    def ids(self, spec: AgentSpec) -> list[str | None]:
        return [None, *(account.id for account in self.by_id.values() if account.agent_type == spec.name)]

    def name(self, account_id: str | None) -> str:
        return self.by_id[account_id].name if account_id else DEFAULT_ACCOUNT

    def find(self, wanted: str, agent_type: str | None) -> AccountRecord:
        if wanted.casefold() == DEFAULT_ACCOUNT:
            raise CockpitError(Code.ACCOUNT_READ_ONLY, "The default account is the agent's own login.")
        match self._matching(wanted, agent_type):
            case [account]:
                return account
            case []:
                raise CockpitError(Code.ACCOUNT_NOT_FOUND, f"There is no account {wanted!r}. See `cockpit accounts`.")
        raise CockpitError(Code.AMBIGUOUS_ACCOUNT, f"Several agents have an account {wanted!r}. Add --agent-type.")

    def find_id(self, wanted: str, spec: AgentSpec) -> str | None:
        if wanted.casefold() == DEFAULT_ACCOUNT:
            return None
        require_home(spec)
        return self.find(wanted, spec.name).id

    def create(self, spec: AgentSpec, name: str) -> AccountRecord:
        require_home(spec)
        account = AccountRecord(id=f"acct_{secrets.token_hex(4)}", name="", agent_type=spec.name)
        self.rename(account, name)
        return account

    def rename(self, account: AccountRecord, name: str) -> None:
        others = [other for other in self._matching(name, account.agent_type) if other is not account]
        if others or name.casefold() in (DEFAULT_ACCOUNT, AUTO_ACCOUNT):
            raise CockpitError(Code.ACCOUNT_EXISTS, f"The name {name!r} is taken.")
        account.name = name
        self.by_id[account.id] = account
        sql = "INSERT INTO accounts VALUES (?, ?) ON CONFLICT DO UPDATE SET body = excluded.body"
        self._store.write(sql, account.id, account.model_dump_json())

    async def remove(self, account: AccountRecord) -> None:
        del self.by_id[account.id]
        self._store.write("DELETE FROM accounts WHERE id = ?", account.id)
        await self._store.settled()
        shutil.rmtree(self._folder / account.id, ignore_errors=True)

    def environment(self, spec: AgentSpec, account_id: str | None, inherited: Mapping[str, str]) -> dict[str, str]:
        """In which the agent uses that login, and still the user's own configuration."""
        if account_id is None:
            return dict(inherited)
        home, folder = require_home(spec), self._folder / account_id
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name in home.shared:
            original, link = home.find(inherited) / name, folder / name
            if original.exists() and not (link.is_symlink() or link.exists()):
                link.symlink_to(original)
        if file := home.mcp_servers_file:
            users = Path(inherited.get(home.variable) or inherited.get("HOME") or Path.home(), file)
            with suppress(
                AttributeError, TypeError, ValueError
            ):  # a damaged file is the agent's to report and to repair
                _share_mcp_servers(users, folder / file)
        return {name: value for name, value in inherited.items() if name not in home.keys} | {
            home.variable: str(folder)
        }

    def copy_conversation(
        self,
        spec: AgentSpec,
        session_id: str,
        source_id: str | None,
        target_id: str | None,
        inherited: Mapping[str, str],
    ) -> None:
        home = require_home(spec)
        source, target = (
            (self._folder / account_id if account_id else home.find(inherited)) / home.conversations
            for account_id in (source_id, target_id)
        )
        _copy(session_id, source, target, home.base_pattern)

    def _matching(self, wanted: str, agent_type: str | None) -> list[AccountRecord]:
        return [
            account
            for account in self.by_id.values()
            if agent_type in (None, account.agent_type) and wanted.casefold() in (account.id, account.name.casefold())
        ]


def require_home(spec: AgentSpec) -> AgentHome:
    if spec.home is None:
        raise CockpitError(Code.ACCOUNTS_UNSUPPORTED, f"{spec.label} has only its default account.")
    return spec.home


def _share_mcp_servers(users: Path, accounts: Path) -> None:
    """The file cannot be a link, since it names the login. Servers that were set up in the account itself stay."""
    given, config = _read_object(users), _read_object(accounts)
    before = deepcopy(config)
    everywhere = given.get("mcpServers") or {}
    by_project = {
        folder: project["mcpServers"]
        for folder, project in (given.get("projects") or {}).items()
        if project.get("mcpServers")
    }
    records = accounts.with_name("shared-mcp-servers.json"), accounts.with_name("shared-project-mcp-servers.json")
    was_everywhere, was_by_project = map(_read_object, records)
    _merge_servers(config, everywhere, was_everywhere)
    for folder in by_project.keys() | was_by_project.keys():
        project = config.setdefault("projects", {}).setdefault(folder, {})
        _merge_servers(project, by_project.get(folder, {}), was_by_project.get(folder, {}))
    for path, old, new in zip(
        (accounts, *records), (before, was_everywhere, was_by_project), (config, everywhere, by_project), strict=True
    ):
        if new != old:
            write_whole(path, json.dumps(new, indent=2))


def _merge_servers(scope: dict[str, Any], wanted: dict[str, Any], shared: dict[str, Any]) -> None:
    present = scope.get("mcpServers") or {}
    if (
        servers := wanted | {name: server for name, server in present.items() if server != shared.get(name)}
    ) != present:
        scope["mcpServers"] = servers


def _read_object(path: Path) -> dict[str, Any]:
    match json.loads(path.read_bytes()) if path.exists() else {}:
        case dict(found):
            return found
    raise ValueError(f"{path} holds no JSON object.")


def _copy(session_id: str, source: Path, target: Path, base_pattern: bytes | None) -> None:
    """Agents name a conversation's files and folders after its id."""
    for path in source.rglob("*"):
        if session_id in str(within := path.relative_to(source)) and path.is_file():
            copy = target / within
            if not copy.exists() or copy.stat().st_mtime <= path.stat().st_mtime:  # a base may have gone on there
                _copy_whole(path, copy)
            with path.open("rb") as file:
                if base_pattern and (base := re.search(base_pattern, file.readline())):
                    _copy(base[1].decode(), source, target, base_pattern)


def _copy_whole(source: Path, target: Path) -> None:
    """Half a copy would be newer than its source, and so would never be replaced."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{secrets.token_hex(8)}")
    try:
        shutil.copy2(source, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


# For how long an account is passed over after a limit whose end nobody named.
_UNKNOWN_RESET = timedelta(hours=1)


@dataclass
class Quota:
    """What an account's agent last said of it, and what the provider has refused since."""

    login: Login = field(default_factory=lambda: Login(auth_state=AuthState.UNKNOWN))
    fetched_at: datetime | None = None
    was_refused: bool = False
    _spent: tuple[UsageWindow, datetime] | None = None

    @property
    def auth_state(self) -> AuthState:
        is_expired = self.was_refused and self.login.auth_state is AuthState.OK
        return AuthState.EXPIRED if is_expired else self.login.auth_state

    def hit_limit(self, window: str, resets_at: datetime | None, now: datetime) -> None:
        until = resets_at if resets_at and resets_at > now else now + _UNKNOWN_RESET
        self._spent = UsageWindow(window=window, used_percent=100, resets_at=resets_at), until

    def served(self) -> None:
        self.was_refused, self._spent = False, None

    def windows(self, now: datetime) -> list[UsageWindow]:
        """A refusal counts for more than the figure that was read for its window."""
        current = {used.window: used for used in self.login.usage if not used.resets_at or used.resets_at > now}
        if self._spent and self._spent[1] > now:
            current[self._spent[0].window] = self._spent[0]
        return list(current.values())

    def has_room(self, now: datetime) -> bool:
        return self.auth_state is AuthState.OK and all(used.used_percent < 100 for used in self.windows(now))

    def pace(self, now: datetime) -> float:
        """The percent that is left for each minute, in the window that resets last. 0 where that is not known."""
        timed = [(used.resets_at, used.used_percent) for used in self.windows(now) if used.resets_at]
        if not timed:
            return 0
        resets_at, used_percent = max(timed)
        return (100 - used_percent) / max(1, (resets_at - now) / timedelta(minutes=1))
