"""A Studio's list of artifacts. An agent wrote it, so none of it is taken on trust."""

import os
from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, StringConstraints, ValidationError

from cockpit_server.features.studio.instructions import MANIFEST_FILE
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.studio import Artifact, ArtifactFile, Check, Verdict
from cockpit_server.protocol.text import one_line
from cockpit_server.workspaces.git import printable

LARGEST_MANIFEST = 200_000
MOST_FILES = 200
# The app hands these to the system's viewer, so nothing that it might run is among them.
_KINDS: dict[str, Literal["model", "image", "book", "source"]] = {
    **dict.fromkeys((".glb", ".stl", ".step", ".stp"), "model"),
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".webp"), "image"),
    **dict.fromkeys((".pdf", ".epub"), "book"),
    **dict.fromkeys((".scad", ".md", ".txt"), "source"),
}
_TITLE_WIDTH = 200


class _Entry(Model):
    name: Annotated[str, StringConstraints(pattern=r"^\w[\w-]*$", max_length=50)]
    version: Annotated[int, Field(ge=1, le=9999)]
    title: str = ""
    files: Annotated[
        list[Annotated[str, StringConstraints(pattern=r"^[^\x00-\x1f]+$", max_length=500)]],
        Field(min_length=1, max_length=MOST_FILES),
    ]
    checks: list[Check] = []


class Manifest(Model):
    title: str = ""
    language: Annotated[str, StringConstraints(pattern=r"^[A-Za-z]{2,3}(-[A-Za-z0-9]{1,8})*$")] = "und"
    artifacts: list[_Entry]


def read(workspace: Path) -> Manifest:
    path = _inside(workspace, MANIFEST_FILE)
    try:
        if not path.exists():
            return Manifest(artifacts=[])
        if not path.is_file() or path.stat().st_size > LARGEST_MANIFEST:
            raise _invalid(f"it must be a file of at most {LARGEST_MANIFEST:,} bytes")
        manifest = Manifest.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise _invalid(str(error.strerror)) from None
    except UnicodeDecodeError:
        raise _invalid("it is not UTF-8") from None
    except ValidationError as error:
        first = error.errors()[0]
        raise _invalid(": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))) from None
    for (name, version), count in Counter((one.name.casefold(), one.version) for one in manifest.artifacts).items():
        if count > 1:
            raise _invalid(f"version {version} of {name} is listed twice")
    manifest.title = one_line(manifest.title, _TITLE_WIDTH)
    return manifest


def artifacts(workspace: Path, manifest: Manifest) -> list[Artifact]:
    return [
        Artifact(
            studio_id=workspace.parent.name,
            name=entry.name,
            version=entry.version,
            title=one_line(entry.title, _TITLE_WIDTH) or manifest.title or entry.name,
            status=max((check.status for check in entry.checks), key=list(Verdict).index, default=None),
            checks=entry.checks,
            files=[
                *(_file(_inside(workspace, name)) for name in entry.files),
                *(_file(book) for book in exports(workspace, entry.name, entry.version) if book.exists()),
            ],
        )
        for entry in manifest.artifacts
    ]


def exports(workspace: Path, name: str, version: int) -> tuple[Path, Path]:
    """Return the paths of the PDF and the EPUB.

    They are outside the workspace, where a confined agent cannot plant a link for the server to write through.
    """
    folder = workspace.parent / "exports"
    return folder / f"{name}-v{version}.pdf", folder / f"{name}-v{version}.epub"


def _inside(workspace: Path, name: str) -> Path:
    path = Path(os.path.realpath(workspace / name))
    if not path.is_relative_to(workspace):
        raise _invalid(f"{name!r} leads out of the workspace")
    if printable(str(path)) != str(path):
        raise _invalid(f"{name!r} leads to a name that is not UTF-8")
    return path


def _file(path: Path) -> ArtifactFile:
    if kind := _KINDS.get(path.suffix.lower()):
        return ArtifactFile(path=str(path), kind=kind, is_missing=not os.path.isfile(path))  # noqa: PTH113 - too long
    raise _invalid(f"{path.name!r} must end in one of {' '.join(_KINDS)}")


def _invalid(cause: str) -> CockpitError:
    return CockpitError(Code.STUDIO_MANIFEST_INVALID, f"{MANIFEST_FILE}: {cause}.")
