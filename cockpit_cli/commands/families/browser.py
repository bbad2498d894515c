"""`browser`, and `task browser-identity`."""

from typing import Annotated, Literal

from typer import Argument, Option

from cockpit_cli.commands.invocation import invocation
from cockpit_cli.commands.parsing import Family, with_default_verb
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations import browsers

app = Family("Open pages in separate browser profiles.")
identity_app = Family("Keep the named browser profiles.", cls=with_default_verb("list"))
task_app = Family()
app.add_typer(identity_app, name="identity")

Named = Annotated[str, Argument(metavar="IDENTITY", help="An identity's name or id.")]
Color = Annotated[str | None, Option(metavar="#HEX", help="Such as #3b82f6.")]
Confirm = Annotated[bool, Option("--confirm", help="Yes, delete it.")]


@app.verb("open")
def open_tab(
    url: Annotated[str, Argument(metavar="URL", help="http://, https:// or file:///.")],
    browser_identity: Annotated[str | None, Option(metavar="NAME", help="Default: the task's primary one.")] = None,
) -> browsers.OpenTab:
    """Open a page in a new tab, and wait until it has loaded."""
    return browsers.OpenTab(url=url, browser_identity=browser_identity)


@app.verb("tabs")
def tabs() -> browsers.ListTabs:
    """List the open tabs. A task sees its own."""
    return browsers.ListTabs()


@app.verb("screenshot")
def screenshot(
    tab_id: Annotated[str | None, Argument(metavar="[TAB]", help="Default: the last that you opened.")] = None,
    full_page: Annotated[bool, Option("--full-page", help="Also what is scrolled out of view.")] = False,
) -> browsers.TakeScreenshot:
    """Save a tab as a PNG, and give its path."""
    return browsers.TakeScreenshot(tab_id=tab_id, full_page=full_page)


@app.verb("close")
def close(tab_id: Annotated[str, Argument(metavar="TAB", help="A tab's id.")]) -> browsers.CloseTab:
    """Close a tab."""
    return browsers.CloseTab(tab_id=tab_id)


@identity_app.verb("list")
def list_identities(
    in_use: Annotated[bool, Option("--in-use", help="Only those of an open task or an Autorun.")] = False,
) -> browsers.ListIdentities:
    """List the identities."""
    return browsers.ListIdentities(in_use=in_use)


@identity_app.verb("get")
@identity_app.verb("usages")
def get(identity: Named) -> browsers.GetIdentity:
    """Show an identity, with the tasks and Autoruns that use it."""
    return browsers.GetIdentity(identity=identity)


@identity_app.verb("create")
def create(
    name: Annotated[str, Option("--name", metavar="TEXT", help="What to call it.")], color: Color = None
) -> browsers.CreateIdentity:
    """Add an empty identity."""
    return browsers.CreateIdentity(name=name, color=color)


@identity_app.verb("update")
def update(
    identity: Named, name: Annotated[str | None, Option(metavar="TEXT", help="A new name.")] = None, color: Color = None
) -> browsers.UpdateIdentity:
    """Change an identity's name or colour."""
    return browsers.UpdateIdentity(identity=identity, name=name, color=color)


@identity_app.verb("clear")
def clear(
    identity: Named,
    cookies: Annotated[bool, Option("--cookies", help="Its cookies.")] = False,
    cache: Annotated[bool, Option("--cache", help="Its cache.")] = False,
    everything: Annotated[bool, Option("--all", help="Those, and its storage and permissions.")] = False,
    confirm: Confirm = False,
) -> browsers.ClearIdentity:
    """Close an identity's tabs and delete its data."""
    given: dict[Literal["cookies", "cache", "all"], bool] = {"cookies": cookies, "cache": cache, "all": everything}
    return browsers.ClearIdentity(identity=identity, parts=[part for part in given if given[part]], confirm=confirm)


@identity_app.verb("remove")
def remove(
    identity: Named,
    replace_with: Annotated[str | None, Option(metavar="NAME", help="For the tasks and Autoruns that use it.")] = None,
    confirm: Confirm = False,
) -> browsers.RemoveIdentity:
    """Delete an identity with all of its data."""
    return browsers.RemoveIdentity(identity=identity, replace_with=replace_with, confirm=confirm)


@task_app.verb("browser-identity")
def assignment(
    first: Annotated[str | None, Argument(metavar="[TASK]", help="Default: the calling task.")] = None,
    second: Annotated[str | None, Argument(metavar="[IDENTITY]", help="Assign only this one.")] = None,
    task_id: Annotated[str | None, Option(metavar="TASK", help="The same as the first argument.")] = None,
    identity: Annotated[str | None, Option(metavar="NAME", help="The same as the second.")] = None,
    add: Annotated[str | None, Option(metavar="NAME", help="Assign this one too.")] = None,
    remove: Annotated[str | None, Option(metavar="NAME", help="Unassign this one.")] = None,
    primary: Annotated[str | None, Option(metavar="NAME", help="Use this one where none is named.")] = None,
) -> browsers.GetAssignment | browsers.AssignIdentity:
    """Show or change the browser identities that a task may use."""
    given: list[tuple[Literal["replace", "add", "remove", "primary"], str | None]]
    given = [("replace", identity), ("add", add), ("remove", remove), ("primary", primary)]
    if first is not None and second is None and (task_id or (invocation().in_task and not first.startswith("task_"))):
        first, second = None, first
    changes = [(how, name) for how, name in [*given, ("replace", second)] if name is not None]
    if len(changes) > 1 or (first and task_id):
        raise CockpitError(Code.OPTION_CONFLICT, "Name one task, and one of an identity, --add, --remove or --primary.")
    if not changes:
        return browsers.GetAssignment(task_id=first or task_id)
    return browsers.AssignIdentity(task_id=first or task_id, how=changes[0][0], identity=changes[0][1])
