"""Finds profiles and their skills. They are read again for each call, so an edit applies at once."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cockpit_server.core.checkouts import checkout_holding
from cockpit_server.core.dispatch import Caller
from cockpit_server.features.specialists.profile_file import LineError, read_front_matter, read_profile
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.folder_trust import trust_command
from cockpit_server.protocol.specialists import BrokenProfile, Profile, ProfileSource
from cockpit_server.tasks.interface import Tasks
from cockpit_server.workspaces.projects import existing_folder
from cockpit_server.workspaces.trusted_folders import TrustedFolders

_BUNDLED = Path(__file__).with_name("bundled")
_IN_PACKAGES = ("npm/node_modules/*/skills", "npm/node_modules/@*/*/skills", "git/*/*/*/skills")


@dataclass(frozen=True)
class CallerContext:
    """The caller's folder and environment, which decide where profiles and skills are looked for."""

    folder: Path | None
    environment: Mapping[str, str]
    cockpit_home: Path
    trust: TrustedFolders

    @property
    def user_home(self) -> Path:
        return Path(self.environment.get("HOME") or Path.home()).resolve()

    @property
    def pi_home(self) -> Path:
        return Path(self.environment.get("PI_CODING_AGENT_DIR") or self.user_home / ".pi/agent").expanduser()

    @property
    def project_folders(self) -> list[Path]:
        """Nearest first. The user's home is left out, because its files belong to the user and not to a project."""
        upwards = [self.folder, *self.folder.parents] if self.folder else []
        return [folder for folder in upwards if folder != self.user_home]

    @property
    def project(self) -> str:
        """The project's root folder. Conversation ids are unique within it."""
        checkout = checkout_holding(self.folder) if self.folder else None
        roots = (
            each for each in self.project_folders if each == checkout or _has(each, ".pi") or _has(each, ".cockpit")
        )
        return str(next(roots, self.folder or ""))


def caller_context(
    tasks: Tasks, caller: Caller, folder: str | None, sent: Mapping[str, str] | None = None
) -> CallerContext:
    own = tasks.get(caller.task_id).source_directory if caller.task_id else None
    environment = tasks.environment_of(caller, sent)
    return CallerContext(existing_folder(folder) if folder else own, environment, tasks.home.path, tasks.trusted)


def all_profiles(context: CallerContext) -> list[Profile | BrokenProfile]:
    found = [read_profile(*file) for _, file in sorted(_profile_files(context).items())]
    return [*found, *untrusted_overrides(context)]


def find_profile(context: CallerContext, name: str) -> Profile:
    """A broken profile is an error. The one that it overrides is not used instead, since it may be less strict."""
    if (file := _profile_files(context).get(name.casefold())) is None:
        names = [found.name for found in all_profiles(context) if isinstance(found, Profile) and not found.hidden]
        raise CockpitError(
            Code.PROFILE_NOT_FOUND, f"There is no profile {name!r}. Choose from: {', '.join(names)}.", choices=names
        )
    found = read_profile(*file)
    if isinstance(found, BrokenProfile):
        message = f"{found.path}, line {found.line}: {found.problem}"
        raise CockpitError(Code.PROFILE_INVALID, message, path=found.path, line=found.line)
    return found


def untrusted_overrides(context: CallerContext) -> list[BrokenProfile]:
    """The project's profiles that would replace another if they were trusted."""
    chosen = _profile_files(context)
    return [
        BrokenProfile(name=path.stem, path=str(path), line=1, problem=_untrusted_message(path.parents[2]))
        for path, source in _candidates(context)
        if source == "project" and chosen[path.stem.casefold()][1] != "project"
    ]


def _untrusted_message(folder: Path) -> str:
    return f"It does not replace the other one of its name until you trust it, with `{trust_command(str(folder))}`."


def _profile_files(context: CallerContext) -> dict[str, tuple[Path, ProfileSource]]:
    """A project may add profiles, since those gain no rights.

    It can replace an existing profile, which may be stricter, only if it is trusted.
    """
    files: dict[str, tuple[Path, ProfileSource]] = {}
    own: set[str] = set()
    for path, source in _candidates(context):
        name = path.stem.casefold()
        if source != "project":
            own.add(name)
        elif name in own and not context.trust.covers_cockpit_file(path):
            continue
        files[name] = path, source
    return files


def _candidates(context: CallerContext) -> Iterator[tuple[Path, ProfileSource]]:
    return (
        (path, source)
        for folder, source in _profile_folders(context)
        for path in sorted(folder.glob("[!.]*.[mM][dD]"))
        if path.is_file() and path.stem.casefold() != "readme" and path.name.isprintable()
    )


def _profile_folders(context: CallerContext) -> Iterator[tuple[Path, ProfileSource]]:
    """Later ones override earlier ones."""
    yield _BUNDLED, "bundled"
    yield context.pi_home / "agents", "user"
    yield context.user_home / ".pi/agents", "user"  # pi-task finds it from any folder within the home
    yield context.cockpit_home / "profiles", "user"
    for name in (".pi/agents", ".cockpit/profiles"):
        if nearest := next((folder for folder in context.project_folders if _has(folder, name)), None):
            yield nearest / name, "project"


def _has(folder: Path, name: str) -> bool:
    return os.path.exists(folder / name)  # noqa: PTH110 - Path.exists raises for a folder that may not be entered


# Skills, which are found in the folders where Pi looks for them


def find_skills(context: CallerContext, profile: Profile) -> list[str]:
    """The path of each skill that the profile declares."""
    return [str(path) for path, _ in _choose_skills(context, profile)]


def skill_warnings(context: CallerContext, profile: Profile) -> list[str]:
    return [warning for _, warnings in _choose_skills(context, profile) for warning in warnings]


def _choose_skills(context: CallerContext, profile: Profile) -> Iterator[tuple[Path, list[str]]]:
    """A project's skill replaces the user's own only if the project is trusted."""
    if not profile.skills:
        return
    own = _skills_by_name([*_pi_skill_folders(context.pi_home), context.user_home / ".agents/skills"])
    projects = {
        top: _skills_by_name([*_pi_skill_folders(top / ".pi"), top / ".agents/skills"])
        for top in context.project_folders
    }
    for name in profile.skills:
        offered = {top: files[name] for top, files in projects.items() if name in files}
        if usable := [file for top, file in offered.items() if name not in own or context.trust.trusts(top)]:
            yield usable[0], []
        elif name in own:
            yield own[name], [f"{file}: {_untrusted_message(top)}" for top, file in offered.items()]
        else:
            raise CockpitError(
                Code.SKILL_NOT_FOUND,
                f"{profile.path} declares the skill {name!r}, which is not installed."
                f" Put it in {context.pi_home / 'skills'}, or in the project's .pi/skills.",
            )


def _skills_by_name(roots: list[Path]) -> dict[str, Path]:
    """If two skills have the same name, the first is used."""
    return {_skill_name(file): file for file in reversed([file for root in roots for file in _skill_files(root)])}


def _pi_skill_folders(folder: Path) -> Iterator[Path]:
    yield folder / "skills"
    with suppress(OSError, ValueError, TypeError, KeyError, RuntimeError):  # Pi reports its own bad settings
        for path in json.loads((folder / "settings.json").read_bytes())["skills"]:
            yield folder / Path(path).expanduser()
    for pattern in _IN_PACKAGES:
        yield from sorted(folder.glob(pattern))


def _skill_files(root: Path) -> list[Path]:
    patterns = ("*.md", "*/SKILL.md", "*/*/SKILL.md", "*/*/*/SKILL.md")  # unlike `**`, these follow links
    found = (root, *(path for each in patterns for path in sorted(root.glob(each))))
    # Only Markdown is accepted, because a project can name or link to any path, and a skill's text goes to the
    # provider.
    return [path for path in found if path.is_file() and path.resolve().suffix.lower() == ".md"]


def _skill_name(file: Path) -> str:
    with suppress(LineError, KeyError):
        return str(read_front_matter(file)[0]["name"].value())
    return file.parent.name if file.name == "SKILL.md" else file.stem
