"""The operations on browser identities, on their assignment to tasks, and on tabs."""

import asyncio
import re
import secrets

from cockpit_server.core.dispatch import Caller, Handlers, keyed_id
from cockpit_server.integrations.browser.service import Browsers, LiveTab
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.browsers import DEFAULT_IDENTITY, Identity, IdentityUsage, Tab
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations import browsers as operations
from cockpit_server.protocol.operations.browsers import (
    AssignIdentity,
    Assignment,
    OneIdentity,
    OpenedTab,
    OpenTab,
    Screenshot,
    Tabs,
    TakeScreenshot,
    UsedIdentity,
)
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord

handlers = Handlers[Browsers]()
_URL = re.compile(r"(https?://[^/\s]|(?P<file>file:///))[^\x00-\x1f]*", re.IGNORECASE)


def usages_by_tasks(tasks: Tasks, identity_id: str) -> list[IdentityUsage]:
    using = (record for record in tasks.by_id.values() if identity_id in record.browser_identity_ids)
    return [IdentityUsage(kind="task", id=record.id, name=record.name) for record in using if not record.completed_at]


def replace_in_tasks(tasks: Tasks, old_id: str, new_id: str) -> None:
    for record in list(tasks.by_id.values()):
        if old_id in (ids := record.browser_identity_ids):
            successor = DEFAULT_IDENTITY if record.completed_at else new_id
            replaced = dict.fromkeys(successor if it == old_id else it for it in ids)
            tasks.relabel(record, browser_identity_ids=list(replaced))


@handlers.operation
async def list_identities(
    browsers: Browsers, wanted: operations.ListIdentities, caller: Caller
) -> operations.Identities:
    store = browsers.identities
    return operations.Identities(
        identities=[it for it in store.by_id.values() if not wanted.in_use or store.usages(it)]
    )


@handlers.operation
async def get_identity(browsers: Browsers, get: operations.GetIdentity, caller: Caller) -> UsedIdentity:
    identity = browsers.identities.find(get.identity)
    return UsedIdentity(identity=identity, usages=browsers.identities.usages(identity))


@handlers.operation
async def create_identity(browsers: Browsers, create: operations.CreateIdentity, caller: Caller) -> OneIdentity:
    return _saved(browsers, Identity(id=keyed_id("identity", None, None), name=create.name, color=create.color))


@handlers.operation
async def update_identity(browsers: Browsers, update: operations.UpdateIdentity, caller: Caller) -> OneIdentity:
    identity = browsers.identities.find(update.identity)
    if not (update.name or update.color):
        raise CockpitError(Code.OPTION_REQUIRED, "Give a --name or a --color.")
    if identity.is_default and update.name not in (None, identity.name):
        raise CockpitError(Code.BROWSER_IDENTITY_READ_ONLY, "The Default identity cannot be renamed.")
    changes = update.model_dump(include={"name", "color"}, exclude_none=True)
    return _saved(browsers, identity.model_copy(update=changes))


@handlers.operation
async def clear_identity(browsers: Browsers, clear: operations.ClearIdentity, caller: Caller) -> OneIdentity:
    identity = browsers.identities.find(clear.identity)
    if not clear.parts:
        raise CockpitError(Code.OPTION_REQUIRED, "Say what to clear: --cookies, --cache or --all.")
    if not clear.confirm:
        message = f"This closes the tabs of {identity.name} and deletes data for good. Add --confirm."
        raise CockpitError(Code.CONFIRMATION_REQUIRED, message)
    await browsers.erase(identity.id, clear.parts)
    return OneIdentity(identity=identity)


@handlers.operation
async def remove_identity(browsers: Browsers, remove: operations.RemoveIdentity, caller: Caller) -> UsedIdentity:
    store = browsers.identities
    identity, replacement = store.find(remove.identity), store.find(remove.replace_with or DEFAULT_IDENTITY)
    if identity.is_default:
        raise CockpitError(Code.BROWSER_IDENTITY_READ_ONLY, "The Default identity cannot be removed. Clear it instead.")
    if replacement is identity:
        raise CockpitError(Code.OPTION_CONFLICT, "An identity cannot replace itself.")
    usages = store.usages(identity)
    if usages and not remove.replace_with:
        raise CockpitError(
            Code.BROWSER_IDENTITY_IN_USE,
            f"{identity.name} is used by the {usages[0].kind} {usages[0].name}. Name another with --replace-with.",
            usages=[usage.model_dump() for usage in usages],
        )
    if not remove.confirm:
        message = f"This deletes {identity.name} for good, with its cookies and storage. Add --confirm."
        raise CockpitError(Code.CONFIRMATION_REQUIRED, message)
    store.remove(identity, replacement.id)
    await browsers.tasks.store.settled()  # the data goes only once nothing can refer to it
    await browsers.erase(identity.id, ["all"])
    return UsedIdentity(identity=identity, usages=usages)


@handlers.operation
async def get_assignment(browsers: Browsers, get: operations.GetAssignment, caller: Caller) -> Assignment:
    record = browsers.tasks.get(get.task_id or caller.acting_task(None))
    return _assignment(browsers, record, record.browser_identity_ids)


@handlers.operation
async def assign_identity(browsers: Browsers, assign: AssignIdentity, caller: Caller) -> Assignment:
    record = browsers.tasks.get(assign.task_id or caller.acting_task(None))
    identity, before = browsers.identities.find(assign.identity), record.browser_identity_ids
    if assign.how == "remove" and identity.id == before[0]:
        message = f"{identity.name} is the task's primary identity. Make another one primary first."
        raise CockpitError(Code.BROWSER_IDENTITY_IS_PRIMARY, message)
    others = [other for other in before if other != identity.id]
    after = {
        "replace": [identity.id],
        "add": list(dict.fromkeys([*before, identity.id])),
        "remove": others,
        "primary": [identity.id, *others],
    }[assign.how]
    browsers.tasks.relabel(record, browser_identity_ids=after)
    return _assignment(browsers, record, before)


def _assignment(browsers: Browsers, record: TaskRecord, before: list[str]) -> Assignment:
    known, assigned = browsers.identities.by_id, record.browser_identity_ids
    return Assignment(
        task_id=record.id,
        identity=known[assigned[0]],
        identities=[known[identity_id] for identity_id in assigned],
        previous_identity=known[before[0]],
        changed=assigned != before,
    )


def _saved(browsers: Browsers, identity: Identity) -> OneIdentity:
    if (other := browsers.identities.look_up(identity.name)) and other.id != identity.id:
        raise CockpitError(Code.BROWSER_IDENTITY_EXISTS, f"There is a browser identity named {other.name} already.")
    browsers.identities.save(identity)
    return OneIdentity(identity=identity)


def checked_identity(browsers: Browsers, opening: OpenTab, caller: Caller) -> str:
    """The identity's id, if the caller may open this page with it."""
    if not (url := _URL.fullmatch(opening.url)):
        raise CockpitError(Code.BROWSER_URL_INVALID, "A URL must begin with http://, https:// or file:///.")
    if caller.task_id is None:
        return browsers.identities.find(opening.browser_identity or DEFAULT_IDENTITY).id
    record = browsers.tasks.get_open(caller.task_id)
    if url["file"] and record.approval_mode not in (
        None,
        ApprovalMode.FULL_ACCESS,
    ):  # a local page could show any other file
        raise CockpitError(Code.FORBIDDEN, f"In {record.approval_mode}, a task cannot open files in a browser.")
    identity = browsers.identities.find(opening.browser_identity or record.browser_identity_ids[0])
    if identity.id not in record.browser_identity_ids:
        raise CockpitError(
            Code.BROWSER_IDENTITY_NOT_ASSIGNED,
            f"{identity.name} is not assigned to this task. See `cockpit task browser-identity --help`.",
        )
    return identity.id


@handlers.operation
async def open_tab(browsers: Browsers, opening: OpenTab, caller: Caller) -> OpenedTab:
    tab = await browsers.new_tab(checked_identity(browsers, opening, caller), caller.task_id)
    try:
        loaded = await tab.chromium.navigate(tab.page, opening.url)
        checked_identity(browsers, opening, caller)  # the task may have ended meanwhile
    except CockpitError:
        await browsers.close(tab)
        raise
    await browsers.refresh()
    return OpenedTab(**dict(tab.view), loaded=loaded)


@handlers.operation
async def list_tabs(browsers: Browsers, _: operations.ListTabs, caller: Caller) -> Tabs:
    return Tabs(tabs=[tab.view.model_copy() for tab in await _visible(browsers, caller)])


@handlers.operation
async def take_screenshot(browsers: Browsers, take: TakeScreenshot, caller: Caller) -> Screenshot:
    tasks, tab = browsers.tasks, await _find(browsers, take.tab_id, caller)
    picture = await tab.chromium.screenshot(tab.page, take.full_page)
    folder = tasks.media_folder(tasks.get(caller.task_id)) if caller.task_id else tasks.home.path / "screenshots"
    path = folder / f"{tasks.now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}.png"
    folder.mkdir(parents=True, exist_ok=True)
    await asyncio.to_thread(path.write_bytes, picture)
    return Screenshot(**dict(tab.view), path=str(path))


@handlers.operation
async def close_tab(browsers: Browsers, close: operations.CloseTab, caller: Caller) -> Tab:
    tab = await _find(browsers, close.tab_id, caller)
    await browsers.close(tab)
    return tab.view


async def _visible(browsers: Browsers, caller: Caller) -> list[LiveTab]:
    await browsers.refresh()
    if caller.task_id is None:
        return list(browsers.tabs.values())
    assigned = browsers.tasks.get(caller.task_id).browser_identity_ids
    own = (tab for tab in browsers.tabs.values() if tab.view.task_id == caller.task_id)
    return [tab for tab in own if tab.view.browser_identity_id in assigned]


async def _find(browsers: Browsers, tab_id: str | None, caller: Caller) -> LiveTab:
    for tab in reversed(await _visible(browsers, caller)):
        if tab.view.tab_id == tab_id or (tab_id is None and tab.view.task_id == caller.task_id):
            return tab
    missing = "You have no tab open" if tab_id is None else f"There is no tab {tab_id!r}"
    raise CockpitError(Code.BROWSER_TAB_NOT_FOUND, f"{missing}. See `cockpit browser tabs`.")
