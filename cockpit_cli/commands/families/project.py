"""`project`: named groups of folders."""

from contextlib import suppress
from typing import Annotated

from typer import Argument, Option

from cockpit_cli.commands import options
from cockpit_cli.commands.invocation import invocation
from cockpit_cli.commands.parsing import Family
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations import projects

app = Family("Group folders, and the tasks in them, under a name.")
Project = Annotated[str, Argument(metavar="PROJECT", help="An id or a name.")]
Folder = Annotated[str, Argument(metavar="FOLDER", help="A path.")]
Name = Annotated[str, Option("--name", metavar="TEXT", help="The project's name.")]


@app.verb("list")
def list_projects() -> projects.ListProjects:
    """List the projects."""
    return projects.ListProjects()


@app.verb("get")
def get(project: Project) -> projects.GetProject:
    """Show a project."""
    return projects.GetProject(project=project)


@app.verb("create")
def create(
    name: Name,
    folder: Annotated[
        list[str], Option("--folder", "--directory", metavar="PATH", help="Can be repeated. The first is primary.")
    ],
) -> projects.CreateProject:
    """Create a project."""
    return projects.CreateProject(name=name, folders=options.paths(folder))


@app.verb("rename")
def rename(project: Project, name: Name) -> projects.RenameProject:
    """Rename a project."""
    return projects.RenameProject(project=project, name=name)


@app.verb("add-folder")
def add_folder(project: Project, folder: Folder) -> projects.AddFolder:
    """Add a folder. Agents get it when they next start."""
    return projects.AddFolder(project=project, folder=invocation().path(folder))


@app.verb("remove-folder")
def remove_folder(project: Project, folder: Folder) -> projects.RemoveFolder:
    """Take a folder out of a project. Its files stay."""
    return projects.RemoveFolder(project=project, folder=invocation().path(folder))


@app.verb("set-primary")
def set_primary(project: Project, folder: Folder) -> projects.ReorderFolders:
    """Choose the folder in which the project's tasks start."""
    return reorder(project, [folder])


@app.verb("reorder")
def reorder(
    project: Project, folders: Annotated[list[str], Argument(metavar="FOLDER...", help="Paths.")]
) -> projects.ReorderFolders:
    """Move these folders to the front, in this order."""
    return projects.ReorderFolders(project=project, folders=options.paths(folders))


@app.verb("setup")
def setup(
    project: Annotated[str, Argument(metavar="NAME|FOLDER", help="A project, or a folder, which then becomes one.")],
    copy: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Copy these files. Can be repeated; replaces the list.")
    ] = None,
    no_copy: Annotated[bool, Option("--no-copy", help="Copy no files.")] = False,
    command: Annotated[str | None, Option(metavar="TEXT", help="Run this before the agent starts.")] = None,
    no_command: Annotated[bool, Option("--no-command", help="Run no command.")] = False,
    check: Annotated[str | None, Option(metavar="CMD", help="Merge only work on which this passes.")] = None,
    no_check: Annotated[bool, Option("--no-check", help="Merge without a check.")] = False,
    teardown: Annotated[str | None, Option(metavar="CMD", help="Run this before a worktree is removed.")] = None,
    no_teardown: Annotated[bool, Option("--no-teardown", help="Run no teardown.")] = False,
) -> projects.SetProjectSetup:
    """Say how a project's worktrees are made ready for work, checked and torn down."""
    parts = [(copy, no_copy), (command, no_command), (check, no_check), (teardown, no_teardown)]
    if any(given is not None and is_cleared for given, is_cleared in parts):
        raise CockpitError(Code.OPTION_CONFLICT, "A part of the set-up cannot be both given and cleared.")
    if all(given is None and not is_cleared for given, is_cleared in parts):
        message = "Give --copy, --command, --check or --teardown. `cockpit project get` shows the set-up."
        raise CockpitError(Code.OPTION_REQUIRED, message)
    folder = None
    with suppress(CockpitError):  # a name needs no current folder
        folder = invocation().path(project)
    return projects.SetProjectSetup(
        project=project,
        folder=folder,
        copy_files=[] if no_copy else copy,
        command="" if no_command else command,
        check="" if no_check else check,
        teardown="" if no_teardown else teardown,
    )


@app.verb("delete")
def delete(project: Project) -> projects.DeleteProject:
    """Drop a project. Its tasks and folders stay."""
    return projects.DeleteProject(project=project)
