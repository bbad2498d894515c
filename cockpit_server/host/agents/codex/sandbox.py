"""The task's sandbox, as permission profiles that build on the user's own."""

import os
from collections.abc import Iterator
from pathlib import Path

from cockpit_server.host.agents.codex.runs import Access
from cockpit_server.host.agents.runtime import Launch
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.host.agents.wire.startup import home_of

PLANNING, CONFINED, WIDE, NONE = "cockpit-plan", "cockpit-task", "cockpit-full-access", ":danger-full-access"
_WORKSPACE, _READ_ONLY, _ROOTS = ":workspace", ":read-only", ":workspace_roots"
_PROTECTED = frozenset({".git", ".codex", ".agents", ".aws"})  # Codex keeps them read-only in a writable folder
# To do that it makes those that are missing, and in `/` only root can.
_UNPROTECTED_ROOT = {f"/{name}": "write" for name in sorted(_PROTECTED)}


def denied_files(launch: Launch) -> list[Path]:
    """Missing files are left out, because Codex's sandbox would create an empty file in their place."""
    return [path for path in launch.gate.denied_reading() if os.path.exists(path)]  # noqa: PTH110


class Profiles:
    def __init__(self, launch: Launch, config: Json) -> None:
        self._launch = launch
        self.denied = denied_files(launch)
        own = config.get("default_permissions")
        self._base = own or (_READ_ONLY if config.get("sandbox_mode") == "read-only" else _WORKSPACE)
        if self._base == NONE:
            self._base = _WORKSPACE
        self._older_settings: Json = {} if own else config.get("sandbox_workspace_write") or {}
        self._entries: Json = {}
        self._network: Json = {}
        self._own_roots: Json = {}
        self._origin = self._inherit(self._base, dict(config.get("permissions") or {}))

    @property
    def allows_full_access(self) -> bool:
        """False if the user's profile lists what is allowed, instead of making exceptions to the usual sandbox."""
        is_usual = self._origin == _WORKSPACE or self._entries.get(":root") == "write"
        return is_usual and self._entries.get(":root") not in ("deny", "none")

    @property
    def has_users_limits(self) -> bool:
        """Whether the user's profile has limits that also hold in full access."""
        return bool(self._exceptions()) or self._limits_network()

    def name_for(self, access: Access) -> str:
        if not access.is_unconfined:
            return PLANNING if access.is_planning else CONFINED
        return WIDE if self.has_users_limits or self.denied else NONE

    def definitions(self) -> Json:
        """The profiles as configuration entries. Changing them takes a new process."""
        launch, older = self._launch, self._older_settings
        denied = dict.fromkeys(map(str, self.denied), "deny")
        ipc = {str(launch.ipc_folder): "write"} if launch.ipc_folder else {}
        roots = dict.fromkeys(map(str, self._roots()), True)
        entries: Json = {":slash_tmp": "read"} if older.get("exclude_slash_tmp") else {}
        entries |= {":tmpdir": "read"} if older.get("exclude_tmpdir_env_var") else {}
        if self._entries.get(":root") == "write":  # that is full access, which the task's mode has to give
            entries |= {":root": "read", _ROOTS: {".": "write"}}
        confined = {
            "extends": self._base,
            "workspace_roots": roots,
            "filesystem": ipc | entries | denied,
            **({"network": {"enabled": True}} if older.get("network_access") and self._origin == _WORKSPACE else {}),
        }
        wide = {
            "workspace_roots": roots,
            "filesystem": {":root": "write", **_UNPROTECTED_ROOT, **self._exceptions(), **denied},
            "network": {"enabled": True} | self._network,
        }
        planning = {  # It has no network, over which a command could change as much as on the disk.
            **({"extends": _READ_ONLY} if self._origin else {}),
            "workspace_roots": self._own_roots | roots,
            "filesystem": _read_only(self._entries) | ipc | denied,
        }
        return {f"permissions.{PLANNING}": planning, f"permissions.{CONFINED}": confined, f"permissions.{WIDE}": wide}

    def surely_lets_write(self, path: Path) -> bool:
        path = Path(os.path.realpath(path))
        roots = [root.resolve() for root in (self._launch.process_group.directory, *self._roots())]
        is_in_a_root = any(
            path.is_relative_to(root) and not _PROTECTED & {*path.relative_to(root).parts[:1]} for root in roots
        )
        is_writable = self.allows_full_access or self._entries.get(_ROOTS, {}).get(".") == "write"
        held = (*self.denied, *self._excepted_paths(roots))
        return is_in_a_root and is_writable and not any(map(path.is_relative_to, held))

    def _roots(self) -> list[Path]:
        return [*map(Path, self._older_settings.get("writable_roots") or ()), *self._launch.extra_folders]

    def _inherit(self, name: str | None, profiles: Json) -> str | None:
        """Gathers what a profile and its ancestors say, and returns the built-in one that they start from."""
        if (profile := profiles.pop(name or "", None)) is None:
            return name
        origin = self._inherit(profile.get("extends"), profiles)
        self._entries = _merged(self._entries, profile.get("filesystem") or {})
        self._network = _merged(self._network, profile.get("network") or {})
        self._own_roots = _merged(self._own_roots, profile.get("workspace_roots") or {})
        return origin

    def _exceptions(self) -> Json:
        """The user's entries that take something away, without those that describe the usual sandbox."""
        found: Json = {}
        for path, access in self._entries.items():
            if isinstance(access, dict):
                if below := {name: value for name, value in access.items() if value != "write"}:
                    found[path] = below
            elif access != "write" and not (path.startswith(":") and access == "read"):
                found[path] = access
        return found

    def _excepted_paths(self, roots: list[Path]) -> Iterator[Path]:
        for path, access in self._exceptions().items():
            written = home_of(self._launch) / path[2:] if path.startswith("~/") else Path(path)
            for folder in roots if path == _ROOTS else [written]:
                yield from (folder / name for name in access) if isinstance(access, dict) else [folder]

    def _limits_network(self) -> bool:
        return self._network.get("enabled") is False or bool(self._network.get("domains"))


def _read_only(entries: Json) -> Json:
    return {
        path: _read_only(access) if isinstance(access, dict) else "read" if access == "write" else access
        for path, access in entries.items()
    }


def _merged(parent: Json, child: Json) -> Json:
    """Nulls are dropped: Codex reports unset values as null, but does not accept null in its configuration."""
    merged = dict(parent)
    for name, value in child.items():
        if isinstance(value, dict):
            merged[name] = _merged(inherited if isinstance(inherited := parent.get(name), dict) else {}, value)
        elif value is not None:
            merged[name] = value
    return merged
