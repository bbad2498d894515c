"""`specialists` and `profiles`: the tasks started with `--profile`, and the profiles to choose from."""

from typing import Annotated

from typer import Argument, Option

from cockpit_cli.commands import options
from cockpit_cli.commands.invocation import invocation
from cockpit_cli.commands.parsing import Family, with_default_verb
from cockpit_server.protocol.operations.specialists import (
    CancelSpecialist,
    GetProfile,
    GetSpecialist,
    ListProfiles,
    ListSpecialists,
    WaitForSpecialist,
)

app = Family("Follow the tasks that were started with --profile.", cls=with_default_verb("list"))
Which = Annotated[str, Argument(metavar="TASK|CONVERSATION", help="A task id or a conversation id.")]
Directory = Annotated[str | None, Option(metavar="PATH", help="A folder of the project. Default: this one.")]


def folder(directory: str | None = None) -> str | None:
    """The folder whose profiles apply. It is None in a task, because the server knows a task's folder."""
    return options.optional_path(directory) or (None if invocation().in_task else invocation().path("."))


@app.verb("list")
def list_specialists(
    completed: Annotated[bool, Option("--all", help="Also completed ones without a conversation id.")] = False,
) -> ListSpecialists:
    """List the specialists and their conversation ids."""
    return ListSpecialists(all=completed)


@app.verb("status")
def status(which: Which, directory: Directory = None) -> GetSpecialist:
    """Show how a specialist stands, and its result."""
    return GetSpecialist(specialist=which, folder=folder(directory))


@app.verb("wait")
def wait(which: Which, directory: Directory = None, timeout: options.Timeout = None) -> WaitForSpecialist:
    """Wait for a specialist's result, or for both results of a comparison."""
    return WaitForSpecialist(specialist=which, folder=folder(directory), timeout=options.seconds(timeout))


@app.verb("cancel")
def cancel(which: Which, directory: Directory = None) -> CancelSpecialist:
    """Stop a specialist's work. It can be resumed."""
    return CancelSpecialist(specialist=which, folder=folder(directory))


profiles = Family("Read the profiles for `task create --profile`.", cls=with_default_verb("list"))


@profiles.verb("list")
def list_profiles(
    directory: Directory = None, hidden: Annotated[bool, Option("--all", help="Hidden ones too.")] = False
) -> ListProfiles:
    """List the profiles, and the files that are broken."""
    return ListProfiles(folder=folder(directory), all=hidden, environment=invocation().environment())


@profiles.verb("get")
def get_profile(
    name: Annotated[str, Argument(metavar="NAME", help="The profile's name.")], directory: Directory = None
) -> GetProfile:
    """Show one profile, with its instructions."""
    return GetProfile(name=name, folder=folder(directory), environment=invocation().environment())
