"""Show what a folder would run, and take the owner's decision."""

import asyncio
from pathlib import Path

from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.features.folder_trust.service import FolderTrust
from cockpit_server.host.agents.folder_loading import LOADING, Environment
from cockpit_server.host.agents.registry import AGENTS
from cockpit_server.protocol.agents import UiMode
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.folder_trust import ConfigurationItem, FolderDecision, FolderReview, TrustState
from cockpit_server.protocol.operations import folder_trust as operations
from cockpit_server.protocol.operations.folder_trust import FolderDecisions, FolderReviews
from cockpit_server.settings import environment
from cockpit_server.tasks.builder import ServerBuilder
from cockpit_server.tasks.interface import is_pinning
from cockpit_server.workspaces import agent_configuration
from cockpit_server.workspaces.agent_configuration import Item, Location
from cockpit_server.workspaces.git import printable
from cockpit_server.workspaces.projects import existing_folder
from cockpit_server.workspaces.trusted_folders import TrustRecord

handlers = Handlers[FolderTrust]()


@handlers.operation
async def review_folder(trust: FolderTrust, call: operations.ReviewFolder, caller: Caller) -> FolderReview:
    return await _review_folder(trust, existing_folder(call.directory), environment.inheritable(call.environment))


@handlers.operation
async def review_task_folders(trust: FolderTrust, call: operations.ReviewTaskFolders, caller: Caller) -> FolderReviews:
    record = trust.tasks.get(call.task_id)
    folders, variables = trust.folders_of(record), trust.environment_of(record)
    return FolderReviews(
        reviews=[await _review_folder(trust, existing_folder(str(each)), variables) for each in folders]
    )


@handlers.operation
async def list_questions(trust: FolderTrust, call: operations.ListTrustQuestions, caller: Caller) -> FolderReviews:
    record = trust.tasks.plan(call.task, caller)
    if record.ui_mode is UiMode.TERMINAL:
        return FolderReviews(reviews=[])
    if call.task.account and is_pinning(call.task.account):
        record.account_id = trust.tasks.accounts.find_id(call.task.account, record.spec)
    undecided = {
        refusal.location.root: refusal.location
        for refusal in reversed(await trust.refusals(record))
        for item in refusal.untrusted
        if refusal.trusted_by_agent is not False and item.digest not in trust.checker.entry(item.holder.root).declined
    }
    variables = trust.environment_of(record)
    return FolderReviews(
        reviews=[await _review_folder(trust, location.folder, variables) for location in reversed(undecided.values())]
    )


@handlers.operation
async def trust_folder(trust: FolderTrust, call: operations.TrustFolder, caller: Caller) -> FolderReview:
    location, items, variables = await _scan_unchanged(trust, call, call.fingerprint)
    roots = {location.root, *(item.holder.root for item in items)}
    for root in roots:
        entry = trust.checker.entry(root)
        entry.trusted |= {item.digest for item in items if item.holder.root == root}
        entry.is_trusted, entry.decided_at = True, trust.trusted_folders.now()
        trust.trusted_folders.save(entry)
    await trust.apply(roots)
    return await _review(trust, location, items, variables)


@handlers.operation
async def decline_folder(trust: FolderTrust, call: operations.DeclineFolder, caller: Caller) -> FolderReview:
    location, items, variables = await _scan_unchanged(trust, call, call.fingerprint)
    for root in {item.holder.root for item in items}:
        entry = trust.checker.entry(root)
        entry.declined |= {item.digest for item in items if item.holder.root == root} - entry.trusted
        entry.decided_at = trust.trusted_folders.now()
        trust.trusted_folders.save(entry)
    return await _review(trust, location, items, variables)


@handlers.operation
async def revoke_trust(trust: FolderTrust, call: operations.RevokeTrust, caller: Caller) -> FolderDecision:
    gone = Path(call.directory).resolve()
    if not gone.is_dir() and trust.trusted_folders.find(gone):
        roots = [gone]
    else:
        location = Location.of(existing_folder(call.directory))
        items = await trust.checker.scan_repository(location, environment.inheritable(None))
        roots = list(dict.fromkeys([location.root, *(item.holder.root for item in items)]))
    for root in roots:
        entry = trust.checker.entry(root)
        entry.trusted, entry.declined = set(), set()
        entry.is_trusted, entry.was_revoked, entry.decided_at = False, True, trust.trusted_folders.now()
        trust.trusted_folders.save(entry)
    await trust.apply(roots)
    return _decisions([trust.checker.entry(roots[0])])[0]


@handlers.operation
async def list_trust(trust: FolderTrust, call: operations.ListTrust, caller: Caller) -> FolderDecisions:
    return FolderDecisions(
        folders=_decisions(sorted(trust.trusted_folders.by_folder.values(), key=lambda entry: entry.folder))
    )


def _decisions(entries: list[TrustRecord]) -> list[FolderDecision]:
    return [
        FolderDecision(folder=entry.folder, is_trusted=entry.is_trusted, decided_at=entry.decided_at)
        for entry in entries
        if entry.decided_at
    ]


async def _scan_unchanged(
    trust: FolderTrust, call: operations.InFolder, fingerprint: str | None
) -> tuple[Location, list[Item], Environment]:
    location, variables = Location.of(existing_folder(call.directory)), environment.inheritable(call.environment)
    await trust.checker.record_first_visit(location, variables)
    items = await trust.checker.scan_repository(location, variables)
    if fingerprint not in (None, agent_configuration.fingerprint(items)):
        message = f"The configuration in {call.directory} has changed since it was shown. Look at it again."
        raise CockpitError(Code.CONFIGURATION_CHANGED, message)
    return location, items, variables


async def _review_folder(trust: FolderTrust, folder: Path, variables: Environment) -> FolderReview:
    location = await asyncio.to_thread(Location.of, folder)
    return await _review(trust, location, await trust.checker.scan_repository(location, variables), variables)


async def _review(trust: FolderTrust, location: Location, items: list[Item], variables: Environment) -> FolderReview:
    judged = {
        AGENTS[agent].label: await trust.checker.check_items(agent, location, items, variables)
        for agent, loading in LOADING.items()
        if any(item.is_loaded(loading, location) for item in items)
    }
    shown: dict[tuple[Path, str], ConfigurationItem] = {}
    for item in items:  # a worktree's own comes before the same in the main checkout
        shown.setdefault((item.holder.root, item.digest), _item(item, location, trust.trusted_folders.covers(item)))
    if all(item.is_trusted for item in shown.values()):
        state = TrustState.TRUSTED if items else TrustState.EMPTY
    else:
        state = TrustState.CHANGED if trust.trusted_folders.trusts(location.folder) else TrustState.UNTRUSTED
    return FolderReview(
        folder=printable(str(location.root)),
        directory=printable(str(location.folder)),
        state=state,
        items=sorted(shown.values(), key=lambda item: (item.kind == "file", item.file)),
        fingerprint=agent_configuration.fingerprint(items),
        trusted_in=[agent for agent, each in judged.items() if each.trusted_by_agent and each.is_allowed],
        distrusted_in=[agent for agent, each in judged.items() if each.trusted_by_agent is False],
    )


def _item(item: Item, location: Location, is_trusted: bool) -> ConfigurationItem:
    file = item.file.relative_to(location.top) if item.file.is_relative_to(location.top) else item.file
    name, detail = (
        text.encode(errors="backslashreplace").decode() for text in (item.declaration.name, item.declaration.detail)
    )
    return ConfigurationItem(
        file=printable(str(file)), kind=item.declaration.kind, name=name, detail=detail, is_trusted=is_trusted
    )


async def wire_folder_trust(builder: ServerBuilder) -> None:
    builder.mount(FolderTrust(builder.tasks), handlers)
