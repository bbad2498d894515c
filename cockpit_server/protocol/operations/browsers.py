"""Keep browser identities, assign them to tasks, and open pages with them."""

from typing import Annotated, Generic, Literal

from pydantic import StringConstraints

from cockpit_server.protocol.browsers import Identity, IdentityUsage, Tab
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import Change, Name, Query, Result, Retry
from cockpit_server.protocol.rights import ForCrew, ForTask, InSupervised, Rights

Color = Annotated[str, StringConstraints(pattern=r"^#([0-9a-fA-F]{3}){1,2}$", to_lower=True)]


class Identities(Model):
    identities: list[Identity]


class OneIdentity(Model):
    identity: Identity


class UsedIdentity(OneIdentity):
    usages: list[IdentityUsage]


class ListIdentities(Query[Identities]):
    op = "browser.identity.list"
    rights = Rights(task=ForTask.ALLOWED)
    in_use: bool = False


class GetIdentity(Query[UsedIdentity]):
    op = "browser.identity.get"
    rights = Rights(task=ForTask.ALLOWED)
    identity: Name


class CreateIdentity(Change[OneIdentity]):
    op = "browser.identity.create"
    rights = Rights(task=ForTask.ALLOWED)
    name: Name
    color: Color | None = None


class IdentityChange(Change[Result], Generic[Result]):
    identity: Name


class UpdateIdentity(IdentityChange[OneIdentity]):
    op = "browser.identity.update"
    rights = Rights(task=ForTask.WITH_APPROVAL)
    name: Name | None = None
    color: Color | None = None


class ClearIdentity(IdentityChange[OneIdentity]):
    """Its tabs close."""

    op = "browser.identity.clear"
    rights = Rights(task=ForTask.WITH_APPROVAL)
    parts: list[Literal["cookies", "cache", "all"]]
    confirm: bool = False


class RemoveIdentity(IdentityChange[UsedIdentity]):
    """The result lists what now has the replacement."""

    op = "browser.identity.remove"
    rights = Rights(task=ForTask.WITH_APPROVAL)
    replace_with: Name | None = None
    confirm: bool = False


class Assignment(Model):
    task_id: str
    identity: Identity  # the primary one
    identities: list[Identity]  # with the primary one first
    previous_identity: Identity
    changed: bool


class GetAssignment(Query[Assignment]):
    op = "task.browser-identity.get"
    rights = Rights(task=ForTask.ALLOWED, device=True)
    task_id: str | None = None  # None: the calling task


class AssignIdentity(Change[Assignment]):
    op = "task.browser-identity.set"
    rights = Rights(task=ForTask.CHECKED, crew_on_own_task=ForCrew.OWNERS_TURN, device=True)
    task_id: str | None = None  # None: the calling task
    identity: Name
    how: Literal["replace", "add", "remove", "primary"] = "replace"


class OpenedTab(Tab):
    loaded: bool  # false if the page was still loading when the wait ended


class OpenTab(Change[OpenedTab]):
    op = "browser.open"
    retry = Retry.UNRECORDED  # a URL may hold a token
    rights = Rights(task=ForTask.CHECKED)
    url: Annotated[str, StringConstraints(strip_whitespace=True, max_length=32_000)]
    browser_identity: Name | None = None  # None: the calling task's primary one, else Default


class Tabs(Model):
    tabs: list[Tab]


class ListTabs(Query[Tabs]):
    """A task sees only the tabs that it opened."""

    op = "browser.tabs"
    rights = Rights(task=ForTask.ALLOWED)


class Screenshot(Tab):
    path: str


class TakeScreenshot(Change[Screenshot]):
    """The server chooses where the PNG goes, so that nobody writes a file through it."""

    op = "browser.screenshot"
    retry = Retry.HARMLESS
    rights = Rights(task=ForTask.ALLOWED, supervised=InSupervised.ALLOWED)
    tab_id: str | None = None  # None: the caller's newest
    full_page: bool = False


class CloseTab(Change[Tab]):
    op = "browser.close"
    retry = Retry.UNRECORDED
    rights = Rights(task=ForTask.ALLOWED)
    tab_id: str
