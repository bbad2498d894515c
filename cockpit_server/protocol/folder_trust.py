"""A repository's own executable configuration, and whether the owner trusts it."""

import shlex
from enum import StrEnum, auto

from cockpit_server.protocol.model import Model, Timestamp


class TrustState(StrEnum):
    EMPTY = auto()  # there is nothing to trust
    TRUSTED = auto()
    UNTRUSTED = auto()
    CHANGED = auto()  # since it was trusted


class ConfigurationItem(Model):
    """One thing that would run, or would allow something."""

    file: str  # within the repository; absolute if it lies above that
    kind: str  # such as "hook", "MCP server" or "script"
    name: str = ""
    detail: str = ""  # a command is given in full
    is_trusted: bool = False


class FolderReview(Model):
    folder: str  # the repository's main checkout; outside git, the folder itself
    directory: str  # where Cockpit looked, which may be a worktree
    state: TrustState
    items: list[ConfigurationItem]
    fingerprint: str  # of the items
    trusted_in: list[str] = []  # the agents whose own trust covers what they load here
    distrusted_in: list[str] = []  # those that never load it, because their own settings say so


class FolderDecision(Model):
    folder: str
    is_trusted: bool
    decided_at: Timestamp


def trust_command(directory: str) -> str:
    return f"cockpit trust {shlex.quote(directory)}"
