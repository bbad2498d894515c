"""The names of the browser identities. Tasks, Autoruns and Fleet Runs refer to them, and the browser runs them."""

from collections.abc import Callable
from dataclasses import dataclass

from cockpit_server.core.store.store import Store
from cockpit_server.protocol.browsers import DEFAULT_IDENTITY, Identity, IdentityUsage
from cockpit_server.protocol.errors import CockpitError, Code


@dataclass(frozen=True)
class IdentityUser:
    """A feature that keeps identities' ids."""

    usages: Callable[[str], list[IdentityUsage]]
    replace: Callable[[str, str], None]  # the old id with the new, in the transaction that removes the old


class BrowserIdentities:
    def __init__(self, store: Store) -> None:
        self.by_id = {DEFAULT_IDENTITY: Identity(id=DEFAULT_IDENTITY, name="Default", is_default=True)}
        self.users: list[IdentityUser] = []
        self._store = store

    async def load(self) -> None:
        for identity_id, body in await self._store.read("SELECT id, body FROM browser_identities ORDER BY rowid"):
            self.by_id[identity_id] = Identity.model_validate_json(body)

    def look_up(self, name_or_id: str) -> Identity | None:
        wanted = name_or_id.strip().casefold()
        return next((found for found in self.by_id.values() if wanted in (found.id, found.name.casefold())), None)

    def find(self, name_or_id: str) -> Identity:
        if identity := self.look_up(name_or_id):
            return identity
        raise CockpitError(
            Code.BROWSER_IDENTITY_NOT_FOUND,
            f"There is no browser identity {name_or_id!r}. See `cockpit browser identity list`.",
        )

    def usages(self, identity: Identity) -> list[IdentityUsage]:
        return [usage for user in self.users for usage in user.usages(identity.id)]

    def save(self, identity: Identity) -> None:
        self.by_id[identity.id] = identity
        self._store.write(
            "INSERT INTO browser_identities VALUES (?, ?) ON CONFLICT DO UPDATE SET body = excluded.body",
            *(identity.id, identity.model_dump_json()),
        )

    def remove(self, identity: Identity, replacement_id: str) -> None:
        for user in self.users:
            user.replace(identity.id, replacement_id)
        del self.by_id[identity.id]
        self._store.write("DELETE FROM browser_identities WHERE id = ?", identity.id)
