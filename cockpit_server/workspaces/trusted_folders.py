"""The stored trust of each repository that Cockpit has run an agent in, or that the owner has decided about."""

from pathlib import Path

from cockpit_server.core.store.events import Clock
from cockpit_server.core.store.store import Store
from cockpit_server.protocol.model import Model, Timestamp
from cockpit_server.workspaces import agent_configuration
from cockpit_server.workspaces.agent_configuration import Item, Location
from cockpit_server.workspaces.git import printable


class TrustRecord(Model):
    """The sets hold the digests of items."""

    folder: str
    first_seen_at: Timestamp
    ran_before: set[str] = set()  # the agents that stored tasks had run here by then
    decided_at: Timestamp | None = None
    is_trusted: bool = False
    trusted: set[str] = set()  # earlier versions stay, for the worktrees that still have them
    declined: set[str] = set()
    was_revoked: bool = False
    # By agent: the items that existed when Cockpit first found that the agent trusts the folder. Only those are
    # covered.
    adopted: dict[str, set[str]] = {}


class TrustedFolders:
    def __init__(self, store: Store, now: Clock) -> None:
        self.by_folder: dict[str, TrustRecord] = {}
        self.now = now
        self._store = store

    async def load(self) -> None:
        rows = await self._store.read("SELECT path, body FROM folder_trust ORDER BY path")
        self.by_folder = {path: TrustRecord.model_validate_json(body) for path, body in rows}

    def find(self, root: Path) -> TrustRecord | None:
        return self.by_folder.get(printable(str(root)))

    def save(self, entry: TrustRecord) -> None:
        self.by_folder[entry.folder] = entry
        self._store.write("REPLACE INTO folder_trust VALUES (?, ?)", entry.folder, entry.model_dump_json())

    def covers(self, item: Item) -> bool:
        entry = self.find(item.holder.root)
        return entry is not None and item.digest in entry.trusted

    def covers_cockpit_file(self, file: Path, text: str | None = None) -> bool:
        """Whether a repository's Fleet or profile is trusted. `text` is what the caller has read from the file."""
        item = agent_configuration.cockpit_item(file, text)
        return item is not None and self.covers(item)

    def trusts(self, folder: Path) -> bool:
        """Whether the owner trusts the repository at all. This is enough for files that run nothing."""
        entry = self.find(Location.of(folder).root)
        return entry is not None and entry.is_trusted
