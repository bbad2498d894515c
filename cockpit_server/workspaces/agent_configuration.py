"""Finds what the configuration in and around a folder would run: hooks, MCP servers, allow rules, scripts and so on.

This reads files, so call it in a thread.
"""

import hashlib
import os
import re
import shlex
import stat
from collections import deque
from collections.abc import Callable, Collection, Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePath

from cockpit_server.core.checkouts import checkout_holding
from cockpit_server.host.agents import folder_files
from cockpit_server.host.agents.folder_files import Declaration
from cockpit_server.host.agents.folder_loading import LOADING, Loading
from cockpit_server.protocol import limits

_LINK_BYTES = 8192


@dataclass(frozen=True)
class Location:
    """A folder with its checkout. Git is not asked, because it fails in a repository that another user owns."""

    folder: Path
    checkout: Path | None  # the top folder of its git checkout
    root: Path  # the key for trust: the repository's main checkout, or outside git the folder

    @classmethod
    def of(cls, folder: Path) -> "Location":
        folder = Path(os.path.realpath(folder))
        checkout = checkout_holding(folder)
        return cls(folder, checkout, _main_checkout(checkout) if checkout else folder)

    @property
    def top(self) -> Path:
        return self.checkout or self.folder

    @property
    def in_main_checkout(self) -> "Location":
        return Location(self.root / self.folder.relative_to(self.top), self.checkout and self.root, self.root)


def _main_checkout(checkout: Path) -> Path:
    """Any folder can claim to be a worktree, so the repository must name it in return."""
    with suppress(OSError, ValueError):
        git_dir = _linked(checkout / ".git")
        if git_dir.parent.name == "worktrees" and _linked(git_dir / "gitdir") == checkout / ".git":
            shared = git_dir.parent.parent
            return shared.parent if shared.name == ".git" else shared
    return checkout


def _linked(file: Path) -> Path:
    if not file.is_file():
        raise FileNotFoundError(file)
    with file.open("rb") as opened:
        target = os.fsdecode(opened.read(_LINK_BYTES)).removeprefix("gitdir: ").rstrip("\r\n")
    return Path(os.path.realpath(file.parent / target))


# What Cockpit itself loads from a repository. Trust that was given in an agent does not cover these.
COCKPIT_FOLDERS = {".cockpit/fleets": "Fleet", ".cockpit/profiles": "profile", ".pi/agents": "profile"}
_NAMES = sorted({*COCKPIT_FOLDERS, *(name for loading in LOADING.values() for name in loading.names)})
ALL_AGENTS = Loading(
    tuple(_NAMES),
    below=tuple(name for loading in LOADING.values() for name in loading.below),
    above=(*COCKPIT_FOLDERS, *(name for loading in LOADING.values() for name in loading.above)),
    from_main_checkout=tuple(name for loading in LOADING.values() for name in loading.from_main_checkout),
)
WHOLE_REPOSITORY = replace(ALL_AGENTS, below=ALL_AGENTS.names)  # since a task may start in any of its folders
_HOLDERS_BELOW = {PurePath(name).parts[0] for name in ALL_AGENTS.below}
_NAMED_FILES = 10
_ENTRIES = 5_000  # in one agent's folder
_PARSED_BYTES = limits.MIB
_HASHED_BYTES = 32 * limits.MIB
_WORD = re.compile(r"""[<>]+\s*[^\s;&|]+|[^\s"'`;&|()<>=,\[\]{}\\]+""")
# Such as "$CLAUDE_PROJECT_DIR"/, which is taken to be one of the folders that a relative path may start from.
_VARIABLE = re.compile(r"""(\$\{[^}]{,99}\}|\$\w+|\$\([^)]{,99}\))(\\?["']?)/""")
_SCRIPT = re.compile(r".+\.(\w*sh|py|[cm]?[jt]s|rb|pl|php|lua|go|jar|ps1)")
_INTERPRETER = re.compile(r"(.*/)?(\.|source|\w{0,2}sh|python[\d.]*|node|bun|deno|ruby|perl)")


@dataclass(frozen=True)
class Item:
    holder: Location  # the folder in which the agent finds it
    origin: PurePath  # the file there that holds it, or that names it
    file: Path
    declaration: Declaration
    content: str  # a digest of what trust in it depends on

    @cached_property
    def digest(self) -> str:
        return _digest(repr((self.place, self.declaration.kind, self.declaration.name, self.content)).encode())

    @property
    def place(self) -> str:
        """Its path from the top of the checkout, which is the same in each worktree."""
        return os.path.relpath(self.file, self.holder.top)

    def is_loaded(self, loading: Loading, location: Location) -> bool:
        """Whether an agent that works at `location` would load this item."""
        holder = self.holder
        if holder.folder.is_relative_to(location.top) and not location.folder.is_relative_to(holder.folder):
            names = loading.below if holder.folder.is_relative_to(location.folder) else ()
        elif location.checkout is None or holder.checkout == location.checkout:
            names = loading.names
        else:
            names = loading.from_main_checkout if holder.root == location.root else ()
            names += loading.above if location.folder.is_relative_to(holder.folder) else ()
        # Where Cockpit gave up looking, any of the names may be.
        is_named = any(self.origin.is_relative_to(name) or not self.origin.parts for name in names)
        return is_named and not any(map(self.origin.is_relative_to, COCKPIT_FOLDERS))


@dataclass(frozen=True)
class Generated:
    """A file or folder that programs write by themselves. Only code that the repository has brought there counts."""

    holder: Location
    origin: PurePath
    is_code: bool  # if not, it is meant for logs and other records

    @cached_property
    def places(self) -> set[Path]:
        """Where git would have it, and what it links to."""
        path = self.holder.folder / self.origin
        real = {Path(os.path.realpath(path.parent), path.name), Path(os.path.realpath(path))}
        return {place for place in real if place.is_relative_to(self.holder.top)}

    def item(self, tracked: Iterable[Path] | None) -> Item | None:
        """Return one item for all its files, which may be thousands.

        `tracked` is None if git cannot say what it tracks.
        """
        top, path = self.holder.top, self.holder.folder / self.origin
        if tracked is None:
            tracked = () if self.is_code and not self.holder.checkout else self.places
        # Git may spell a folder otherwise than a file system that ignores case.
        starts = [f"{place}/".casefold() for place in self.places]
        brought = [file for file in tracked if f"{file}/".casefold().startswith(tuple(starts))]
        contents = {
            str(file.relative_to(top)): content
            for file, content in _contents(brought, top, lambda file: self._counts(file, starts))
        }
        if not contents:
            return None
        names = sorted(contents)
        shown = "\n".join([*names[:_NAMED_FILES], *(["…"] if names[_NAMED_FILES:] else [])])
        declaration = Declaration("folder", detail=shown) if os.path.isdir(path) else Declaration("file")  # noqa: PTH112
        return Item(self.holder, self.origin, path, declaration, _digest(repr(sorted(contents.items())).encode()))

    def _counts(self, file: Path, starts: list[str]) -> bool:
        if self.is_code:
            return file.name != ".gitignore"  # Pi writes one that is meant to be committed
        name = str(file).casefold()
        below = next((name.removeprefix(start) for start in starts if name.startswith(start)), file.name)
        # Claude Code takes skills from any folder that it comes to work in.
        return bool(_SCRIPT.fullmatch(below)) or any(f"/{held}/" in f"/{below}/" for held in _HOLDERS_BELOW)


def _contents(paths: list[Path], top: Path, counts: Callable[[Path], bool]) -> Iterator[tuple[Path, str]]:
    """Yield each file with its digest. A folder among the paths is a link or a submodule, so all of its files count."""
    waiting, entered = sorted(paths), set()
    while waiting:
        path = waiting.pop()
        if not (real := Path(os.path.realpath(path))).is_relative_to(top):
            if counts(path):
                with suppress(OSError):
                    yield path, str(path.readlink())
        elif not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises for a folder that may not be entered
            if counts(path) and os.path.lexists(path):
                yield path, _content(path)[1]
        elif real not in entered:
            entered.add(real)
            try:
                waiting += sorted(entry for entry in path.iterdir() if entry.name != ".git")
            except OSError:
                yield path, "unreadable"


@dataclass(frozen=True)
class Search:
    holders: list[Path]
    is_whole: bool


def search_below(top: Path, names: Iterable[str], skipped: Container[str], limit: int) -> Search:
    """The folders below `top` that hold the first part of one of the names. It looks into at most `limit`."""
    wanted = {PurePath(name).parts[0] for name in names}
    holders, waiting = [], deque([str(top)])
    for _ in range(limit):
        if not waiting:
            break
        folder = waiting.popleft()
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.name.casefold() in wanted:
                    holders.append(folder)
                elif entry.is_dir(follow_symlinks=False) and entry.name != ".git" and entry.path not in skipped:
                    waiting.append(entry.path)
    return Search([Path(folder) for folder in dict.fromkeys(holders) if folder != str(top)], not waiting)


def scan(location: Location, loading: Loading, below: Search, home_folders: Collection[Path]) -> list[Item | Generated]:
    """`home_folders` are the user's home and Cockpit's. Configuration in those did not come with a repository."""
    places: list[tuple[Location, tuple[str, ...]]] = []
    for folder in reversed((location.folder, *location.folder.parents)):
        is_within = location.checkout is None or folder.is_relative_to(location.checkout)
        places.append((Location.of(folder), loading.names if is_within else loading.above))
    places += [
        (Location(folder, location.top, location.root) if location.checkout else Location.of(folder), loading.below)
        for folder in below.holders
        if not location.folder.is_relative_to(folder)
    ]
    if (main := location.in_main_checkout) != location:
        folders = (folder for folder in (main.folder, *main.folder.parents) if folder.is_relative_to(main.top))
        places += [(Location(folder, main.top, main.root), loading.from_main_checkout) for folder in folders]
    items = [
        item
        for holder, names in places
        if holder.folder not in home_folders
        for name in _outermost(names)
        if holder.folder / name.parts[0] not in home_folders
        for item in _Reader(holder, location).read(name)
    ]
    if not below.is_whole:
        declaration = Declaration(
            "folder", detail="It has too many folders to look through. Any of them may hold configuration."
        )
        items.append(Item(location, PurePath(), location.top, declaration, ""))
    return items


def cockpit_item(file: Path, text: str | None = None) -> Item | None:
    """For a file in one of `COCKPIT_FOLDERS`. `text` is what the caller has read from it."""
    holder, origin = Location.of(file.parents[2]), PurePath(*file.parts[-3:])
    content = _content(file)[1] if text is None else _text_digest(text.encode())
    declaration = _cockpit_declaration(origin)
    return Item(holder, origin, holder.folder / origin, declaration, content) if declaration else None


def _cockpit_declaration(origin: PurePath) -> Declaration | None:
    kind = COCKPIT_FOLDERS.get(str(origin.parent))
    return Declaration(kind, origin.stem) if kind and not origin.name.startswith(".") else None


def _outermost(names: Collection[str]) -> list[PurePath]:
    paths = sorted(set(map(PurePath, names)))
    return [path for path in paths if not any(parent in paths for parent in path.parents)]


class _Reader:
    """Reads one file or folder of configuration, and follows links as the agent would."""

    def __init__(self, holder: Location, location: Location) -> None:
        self._holder = holder
        self._bases = dict.fromkeys((holder.folder, holder.top, location.folder))
        self._left = _ENTRIES

    def read(self, name: PurePath) -> Iterator[Item | Generated]:
        if name.parent.parts:
            yield from self._link(name.parent, name)
        yield from self._entry(name, (), is_plugin=False)
        if self._left < 0:
            declaration = Declaration("folder", detail="It has too many files to look through.")
            yield Item(self._holder, name, self._holder.folder / name, declaration, "")

    def _entry(self, origin: PurePath, entered: tuple[str, ...], is_plugin: bool) -> Iterator[Item | Generated]:
        path = self._holder.folder / origin
        self._left -= 1
        if self._left < 0 or not os.path.lexists(path):
            return
        is_file = os.path.isfile(path)  # noqa: PTH113 - Path.is_file raises in a folder that may not be entered
        # Below, a link may lead to a file for Cockpit and to a folder for the agent.
        if is_file and folder_files.is_inert_file(origin) and (len(origin.parts) == 2 or not path.is_symlink()):
            return
        is_compiled = is_file and origin.suffix == ".pyc" and not path.is_symlink()
        if is_compiled or folder_files.is_installed(origin) or folder_files.is_records(origin):
            yield Generated(self._holder, origin, is_code=not folder_files.is_records(origin))
            return
        yield from self._link(origin, origin)
        if not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises for a folder that may not be entered
            is_there = os.path.exists(path)  # noqa: PTH110 - as above
            if is_there and (is_plugin or not folder_files.is_skill_material(origin)):
                yield from self._file(origin, path)
        elif (real := os.path.realpath(path)) not in entered and origin.name != ".env":  # that is a virtualenv
            try:
                names = sorted(entry.name for entry in path.iterdir())
            except OSError:  # a file in it can be opened by name all the same
                yield Item(self._holder, origin, path, Declaration("folder", detail="Cockpit cannot look into it."), "")
                return
            is_plugin |= any(map(folder_files.is_plugin_manifest, names))
            for name in names:
                yield from self._entry(origin / name, (*entered, real), is_plugin)

    def _link(self, link: PurePath, origin: PurePath) -> Iterator[Item]:
        """Report a link that leaves the checkout.

        It may lead elsewhere for the agent than for Cockpit, as /proc/self does.
        """
        path = self._holder.folder / link
        with suppress(OSError):
            target = path.readlink()
            if not Path(os.path.realpath(path)).is_relative_to(self._holder.top):
                yield Item(self._holder, origin, path, Declaration("link", detail=str(target)), str(target))

    def _file(self, origin: PurePath, path: Path) -> Iterator[Item]:
        text, content = _content(path)
        if any(map(origin.is_relative_to, COCKPIT_FOLDERS)):
            if declaration := _cockpit_declaration(origin):
                yield Item(self._holder, origin, path, declaration, content)
            return
        declarations = [Declaration("file")] if text is None else folder_files.declarations(origin, text)
        for declaration in declarations:
            value = (
                content if declaration.value is None else _digest(declaration.value.encode(errors="backslashreplace"))
            )
            yield Item(self._holder, origin, path, declaration, value)
        for script in self._scripts(
            [declaration.detail for declaration in declarations if declaration.kind != "allow rule"], path.parent
        ):
            yield Item(self._holder, origin, script, Declaration("file"), _content(script)[1])

    def _scripts(self, commands: list[str], beside: Path) -> Iterator[Path]:
        """Yield the programs in the checkout that these commands name. A log that a hook writes is not one."""
        found: dict[Path, None] = {}
        for line in (_VARIABLE.sub(r".\2/", line) for command in commands for line in command.split("\n")):
            splittings = [_WORD.findall(re.sub(r"""\.\\?["']/""", "./", line))]  # also within quotes
            with suppress(ValueError):
                splittings.append(shlex.split(line))
            for words in splittings:
                for before, word in zip(["", *words], words, strict=False):
                    for base in (*self._bases, beside):
                        path = Path(os.path.normpath(base / word))
                        if path.is_relative_to(self._holder.top) and _is_program(path, before):
                            found[path] = None
        yield from found


def _is_program(path: Path, word_before: str) -> bool:
    try:
        mode = path.stat().st_mode
    except (OSError, ValueError):
        return False
    is_run = mode & stat.S_IXUSR or _SCRIPT.fullmatch(path.name) or _INTERPRETER.fullmatch(word_before)
    return stat.S_ISREG(mode) and bool(is_run) and not word_before.endswith(">")


def _content(path: Path) -> tuple[str | None, str]:
    """Its text, unless it is too large or is no text, and a digest."""
    try:
        facts = path.stat()
        if not stat.S_ISREG(facts.st_mode):  # reading a pipe or a device might never end
            return None, "special"
        if facts.st_size > _HASHED_BYTES:
            return None, f"{facts.st_size} {facts.st_ctime_ns}"
        with path.open("rb") as file:
            data = file.read(facts.st_size)
    except OSError:
        return None, "unreadable"
    if len(data) <= _PARSED_BYTES:
        with suppress(UnicodeDecodeError):
            return data.decode("utf-8-sig").replace("\r\n", "\n"), _text_digest(data)
    return None, _digest(data)


def _text_digest(data: bytes) -> str:
    """Git may give a worktree other line ends than the main checkout has."""
    return _digest(data.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n"))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def fingerprint(items: Iterable[Item]) -> str:
    return _digest(" ".join(sorted({item.digest for item in items})).encode())
