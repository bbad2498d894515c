"""Read what Studios hold, show it, and bind picture books."""

from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import Change, Name, Query
from cockpit_server.protocol.rights import ForTask, InSupervised, Rights
from cockpit_server.protocol.studio import Artifact, Studio

LATEST = "latest"


class Studios(Model):
    studios: list[Studio]  # the last changed first


class ListStudios(Query[Studios]):
    op = "studio.list"
    rights = Rights(task=ForTask.ALLOWED)


class GetStudio(Query[Studio]):
    op = "studio.get"
    rights = Rights(task=ForTask.ALLOWED)
    studio: Name | None = None  # its id or its task's. None: the calling task's, else the last changed


class ArtifactChange(Change[Artifact]):
    studio: Name | None = None  # as in `GetStudio`
    artifact: Name = LATEST
    version: int | None = None  # None: the last that is listed


class SelectArtifact(ArtifactChange):
    """Show it in every open app."""

    op = "studio.show"
    rights = Rights(task=ForTask.ALLOWED, supervised=InSupervised.ALLOWED)


class ExportBook(ArtifactChange):
    """The server chooses where the PDF and the EPUB go, so that nobody writes a file through it."""

    op = "picturebook.export"
    rights = Rights(task=ForTask.ALLOWED)
