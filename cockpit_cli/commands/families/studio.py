"""`studio`, `picturebook` and `side-panel artifact`."""

from typing import Annotated

from typer import Argument, Option

from cockpit_cli.commands.parsing import Family
from cockpit_server.protocol.operations import studio as operations

app = Family("List the models and picture books that Studio tasks have made.")
picturebook = Family("Bind a Studio's page images as a book.")
side_panel = Family()

_STUDIO_HELP = "Its id or its task's. Default: the calling task's, else the last changed."
Named = Annotated[str, Argument(metavar="[ARTIFACT]", help="An artifact's name, or latest.")]
Version = Annotated[int | None, Option(metavar="N", help="Default: the last that is listed.")]
Studio = Annotated[str | None, Option(metavar="ID", help=_STUDIO_HELP)]


@app.verb("list")
def list_studios() -> operations.ListStudios:
    """List the Studios, also those whose task is gone."""
    return operations.ListStudios()


@app.verb("get")
def get(studio: Annotated[str | None, Argument(metavar="[STUDIO]", help=_STUDIO_HELP)] = None) -> operations.GetStudio:
    """Give a Studio's artifacts, with their files and checks."""
    return operations.GetStudio(studio=studio)


@picturebook.verb("export")
def export(
    artifact: Named = operations.LATEST, version: Version = None, studio: Studio = None
) -> operations.ExportBook:
    """Make a PDF and an EPUB of an artifact's pages."""
    return operations.ExportBook(studio=studio, artifact=artifact, version=version)


@side_panel.verb("artifact")
def show(
    artifact: Named = operations.LATEST, version: Version = None, studio: Studio = None
) -> operations.SelectArtifact:
    """Show a Studio's artifact in the app."""
    return operations.SelectArtifact(studio=studio, artifact=artifact, version=version)
