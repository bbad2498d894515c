"""Find skills by name, in the places where Pi looks for them."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cockpit_server.features.specialists.front_matter import LineError, read_front_matter
from cockpit_server.features.specialists.profiles import CallerContext, _untrusted_message
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.specialists import Profile

_IN_PACKAGES = ("npm/node_modules/*/skills", "npm/node_modules/@*/*/skills", "git/*/*/*/skills")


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
    """Of two with one name, the first counts."""
    return {_skill_name(file): file for file in reversed([file for root in roots for file in _skill_files(root)])}


def _pi_skill_folders(folder: Path) -> Iterator[Path]:
    yield folder / "skills"
    with suppress(OSError, ValueError, TypeError, KeyError, RuntimeError):  # Pi itself complains of its settings
        for path in json.loads((folder / "settings.json").read_bytes())["skills"]:
            yield folder / Path(path).expanduser()
    for pattern in _IN_PACKAGES:
        yield from sorted(folder.glob(pattern))


def _skill_files(root: Path) -> list[Path]:
    patterns = ("*.md", "*/SKILL.md", "*/*/SKILL.md", "*/*/*/SKILL.md")  # unlike `**`, these follow links
    found = (root, *(path for each in patterns for path in sorted(root.glob(each))))
    # A project can name any path, or link to one, and a skill's text goes to the provider.
    return [path for path in found if path.is_file() and path.resolve().suffix.lower() == ".md"]


def _skill_name(file: Path) -> str:
    with suppress(LineError, KeyError):
        return str(read_front_matter(file)[0]["name"].value())
    return file.parent.name if file.name == "SKILL.md" else file.stem
