"""How files are named when a task has worktrees in several repositories: by the way to them from the first one's root.

So the first repository's prefix is empty, and another's is like `../lib/`.
"""

from collections.abc import Iterable


def inside(prefix: str, path: str) -> str | None:
    """The path from the root of the repository with this prefix, or None if it is in another."""
    if prefix and path.rstrip("/") == prefix.rstrip("/"):
        return "."
    own = path.removeprefix(prefix)
    return own if path.startswith(prefix) and not own.startswith("../") else None


def all_inside(prefix: str, paths: Iterable[str]) -> list[str]:
    return [own for path in paths if (own := inside(prefix, path)) is not None]


def added(prefix: str, paths: Iterable[str]) -> list[str]:
    return [prefix + path for path in paths]
