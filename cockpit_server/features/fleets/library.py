"""Finds and reads Fleet files, and reports their errors with a path and a line."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from cockpit_server.core.checkouts import checkout_holding
from cockpit_server.features.fleets.language.document import DefinitionError, Document, read_document
from cockpit_server.features.fleets.language.grammar import Fleet, read_section, suggestion
from cockpit_server.features.fleets.language.plan import Plan, check_plan
from cockpit_server.protocol import limits
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.folder_trust import trust_command
from cockpit_server.protocol.operations.fleets import FleetInfo
from cockpit_server.workspaces.trusted_folders import TrustedFolders

EXAMPLES = Path(__file__).with_name("examples")
Scope = Literal["project", "global", "example"]


def locate(fleet: str, directory: Path, home: Path, trust: TrustedFolders) -> Path:
    if fleet.startswith("/"):
        return Path(fleet)
    files = _files(directory, home)
    if fleet not in files:
        message = f"There is no Fleet {fleet!r} for {directory}.{suggestion(fleet, list(files))}"
        raise CockpitError(Code.FLEET_NOT_FOUND, f"{message} See `cockpit fleet list`.")
    usable = (path for scope, path in files[fleet] if scope != "project" or trust.covers_cockpit_file(path))
    return next(usable, files[fleet][0][1])


def require_trusted(path: Path, text: str, directory: Path, home: Path, trust: TrustedFolders) -> None:
    if ("project", path.parent) in _folders(directory, home) and not trust.covers_cockpit_file(path, text):
        raise CockpitError(Code.FOLDER_NOT_TRUSTED, _not_trusted(path), file=str(path))


def list_fleets(directory: Path, home: Path, trust: TrustedFolders) -> list[FleetInfo]:
    """For each name, the file that is used, followed by the untrusted files that would otherwise override it."""
    listed = []
    for name, files in _files(directory, home).items():
        untrusted: list[FleetInfo] = []
        for scope, path in files:
            info = _info(name, scope, path)
            if scope != "project" or trust.covers_cockpit_file(path):
                listed.append(info)
                break
            info.error = info.error or _not_trusted(path)
            untrusted.append(info)
        listed += untrusted
    return listed


def _info(name: str, scope: Scope, path: Path) -> FleetInfo:
    info = FleetInfo(name=name, scope=scope, path=str(path))
    try:
        document = _document(path, read_text(path))
        with errors_with_location(path, document):
            info.description = read_section(Fleet, document.value, ()).description or ""
    except CockpitError as error:
        info.error = error.message
    return info


def _not_trusted(path: Path) -> str:
    return f"{path} is not trusted as it is now. Read it, then use `{trust_command(str(path.parents[2]))}`."


def read_text(path: Path) -> str:
    try:
        if not path.is_file():
            raise CockpitError(Code.FLEET_NOT_FOUND, f"There is no file {str(path)!r}.")
        if path.stat().st_size > limits.PROMPT_BYTES:
            raise CockpitError(Code.INPUT_TOO_LARGE, f"{path} is over the limit of 1 MiB.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise CockpitError(Code.FILE_UNREADABLE, f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        raise _invalid(
            path, error.object.count(b"\n", 0, error.start) + 1, "This is not UTF-8. Save it as UTF-8."
        ) from None


def make_plan(path: Path, text: str, args: Mapping[str, str], overrides: Mapping[str, str]) -> Plan:
    document = _document(path, text)
    with errors_with_location(path, document):
        plan = Plan(document, args, overrides)
        check_plan(plan)
    return plan


@contextmanager
def errors_with_location(path: Path, document: Document) -> Iterator[None]:
    try:
        yield
    except DefinitionError as error:
        raise _invalid(path, error.line or document.line_of(error.key_path), error.problem) from None


def _document(path: Path, text: str) -> Document:
    with errors_with_location(path, Document()):
        return read_document(text)


def _folders(directory: Path, home: Path) -> list[tuple[Scope, Path]]:
    """Nearest first. A `.cockpit` folder in the user's home belongs to the user, not to a project."""
    near = dict.fromkeys(top / ".cockpit" / "fleets" for top in (directory, checkout_holding(directory) or directory))
    folders: list[tuple[Scope, Path]] = [("project", each) for each in near if each.parent != home.resolve()]
    return [*folders, ("global", home / "fleets"), ("example", EXAMPLES)]


def _files(directory: Path, home: Path) -> dict[str, list[tuple[Scope, Path]]]:
    """The files for each Fleet name, nearest first."""
    files: dict[str, list[tuple[Scope, Path]]] = {}
    for scope, folder in _folders(directory, home):
        for path in sorted(folder.glob("[!.]*.*")):
            if path.suffix.lower() in (".yaml", ".yml") and str(path).isprintable():
                files.setdefault(path.stem, []).append((scope, path))
    return files


def _invalid(path: Path, line: int, problem: str) -> CockpitError:
    return CockpitError(Code.FLEET_INVALID, f"{path}:{line}: {problem}", file=str(path), line=line, cause=problem)
