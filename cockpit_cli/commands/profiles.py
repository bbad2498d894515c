"""`profiles`"""

from typing import Annotated

from typer import Argument, Option

from cockpit_cli.commands.parsing import Family, with_default_verb
from cockpit_cli.commands.session import session
from cockpit_cli.commands.specialists import Directory, folder
from cockpit_server.protocol.operations.specialists import GetProfile, ListProfiles

profiles = Family("Read the profiles for `task create --profile`.", cls=with_default_verb("list"))


@profiles.verb("list")
def list_profiles(
    directory: Directory = None, hidden: Annotated[bool, Option("--all", help="Hidden ones too.")] = False
) -> ListProfiles:
    """List the profiles, and the files that are broken."""
    return ListProfiles(folder=folder(directory), all=hidden, environment=session().environment())


@profiles.verb("get")
def get_profile(
    name: Annotated[str, Argument(metavar="NAME", help="The profile's name.")], directory: Directory = None
) -> GetProfile:
    """Show one profile, with its instructions."""
    return GetProfile(name=name, folder=folder(directory), environment=session().environment())
