"""Find skills by name, in the places where Pi looks for them."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cockpit_server.features.specialists.front_matter import LineError, read_document
from cockpit_server.features.specialists.profiles import Place, until_trusted
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.specialists import Profile

_IN_PACKAGES = ("npm/node_modules/*/skills", "npm/node_modules/@*/*/skills", "git/*/*/*/skills")


def find_skills(place: Place, profile: Profile) -> list[str]:
    """The path of each skill that the profile declares."""
    return [str(path) for path, _ in _chosen(place, profile)]


def skill_warnings(place: Place, profile: Profile) -> list[str]:
    return [warning for _, warnings in _chosen(place, profile) for warning in warnings]


def _chosen(place: Place, profile: Profile) -> Iterator[tuple[Path, list[str]]]:
    """A project's skill replaces the user's own only if the project is trusted."""
    if not profile.skills:
        return
    own = _by_name([*_of_pi(place.pi_home), place.user_home / ".agents/skills"])
    projects = {top: _by_name([*_of_pi(top / ".pi"), top / ".agents/skills"]) for top in place.project_folders}
    for name in profile.skills:
        offered = {top: files[name] for top, files in projects.items() if name in files}
        if usable := [file for top, file in offered.items() if name not in own or place.trust.trusts(top)]:
            yield usable[0], []
        elif name in own:
            yield own[name], [f"{file}: {until_trusted(top)}" for top, file in offered.items()]
        else:
            raise CockpitError(
                Code.SKILL_NOT_FOUND,
                f"{profile.path} declares the skill {name!r}, which is not installed."
                f" Put it in {place.pi_home / 'skills'}, or in the project's .pi/skills.",
            )


def _by_name(roots: list[Path]) -> dict[str, Path]:
    """Of two with one name, the first counts."""
    return {_name(file): file for file in reversed([file for root in roots for file in _files(root)])}


def _of_pi(folder: Path) -> Iterator[Path]:
    yield folder / "skills"
    with suppress(OSError, ValueError, TypeError, KeyError, RuntimeError):  # Pi itself complains of its settings
        for path in json.loads((folder / "settings.json").read_bytes())["skills"]:
            yield folder / Path(path).expanduser()
    for pattern in _IN_PACKAGES:
        yield from sorted(folder.glob(pattern))


def _files(root: Path) -> list[Path]:
    patterns = ("*.md", "*/SKILL.md", "*/*/SKILL.md", "*/*/*/SKILL.md")  # unlike `**`, these follow links
    found = (root, *(path for each in patterns for path in sorted(root.glob(each))))
    # A project can name any path, or link to one, and a skill's text goes to the provider.
    return [path for path in found if path.is_file() and path.resolve().suffix.lower() == ".md"]


def _name(file: Path) -> str:
    with suppress(LineError, KeyError):
        return str(read_document(file)[0]["name"].value())
    return file.parent.name if file.name == "SKILL.md" else file.stem
