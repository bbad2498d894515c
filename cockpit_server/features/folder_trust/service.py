"""Starts each agent with or without its folders' configuration, and starts it anew when that has changed."""

import asyncio
from collections.abc import Collection
from pathlib import Path

from cockpit_server.features.folder_trust.checker import TrustCheck, TrustChecker
from cockpit_server.host.agents.folder_loading import LOADING, Environment
from cockpit_server.protocol.agents import UiMode
from cockpit_server.protocol.folder_trust import trust_command
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.text import one_line, visible
from cockpit_server.settings import environment
from cockpit_server.tasks import phases
from cockpit_server.tasks.interface import LaunchExtras, Tasks
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces import agent_configuration
from cockpit_server.workspaces.agent_configuration import Location
from cockpit_server.workspaces.git import printable


class _Start(Model):
    more_folders: list[Path]  # the folders that other features added
    loaded: str | None = None  # the fingerprint of the configuration; None if it went without
    is_outdated: bool = False  # the agent stops once it rests


class FolderTrust:
    def __init__(self, tasks: Tasks) -> None:
        self.tasks, self.trusted_folders, self.checker = tasks, tasks.trusted, TrustChecker(tasks)
        # The latest of each task. The hosts keep them for the next server, which takes over the agents.
        kept = {task_id: tasks.hosts.memory.get(_key(task_id)) for task_id in tasks.by_id}
        self._starts = {task_id: _Start.model_validate_json(text) for task_id, text in kept.items() if text}
        tasks.on.admitting.append(self._admit)
        tasks.on.checking.append(self._check)
        tasks.on.changed.add(self._on_task_changed)
        tasks.on.removing.add(self._forget)

    def folders_of(self, record: TaskRecord) -> list[Path]:
        extra = self.tasks.projects.extra_folders(record.project_id, record.source_directory)
        extra = self.tasks.worktrees.stand_ins(Path(record.directory), extra) if extra else ()
        start = self._starts.get(record.id)
        own = [Path(record.directory)] if record.directory else []
        return [*own, *extra, *(start.more_folders if start else [])]

    def environment_of(self, record: TaskRecord) -> Environment:
        return self.tasks.accounts.environment(record.spec, record.account_id, record.environment)

    async def refusals(self, record: TaskRecord) -> list[TrustCheck]:
        return _refusals(record, await self._check_folders(record))

    async def apply(self, roots: Collection[Path]) -> None:
        """Apply the owner's new decision about these repositories to the tasks that work in them."""
        for record in list(self.tasks.by_id.values()):
            is_concerned = (record.has_process or record.untrusted_folders) and not record.completed_at
            if is_concerned and record.ui_mode is UiMode.VISUAL:
                folders = [record.source_directory, *self.folders_of(record)]
                if any(Location.of(each).root in roots or any(map(each.is_relative_to, roots)) for each in folders):
                    if await self._is_outdated(record):
                        self._note(record, self._starts[record.id].model_copy(update={"is_outdated": True}))
                    self.tasks.save(record)

    async def _check_folders(self, record: TaskRecord) -> list[TrustCheck]:
        variables, ordinary, checks = self.environment_of(record), environment.inheritable(record.environment), []
        for folder in self.folders_of(record):
            location = await asyncio.to_thread(Location.of, folder)
            is_temporary = record.temporary and str(folder) == record.directory
            if not (self.trusted_folders.find(location.root) or (is_temporary and record.has_started)):
                await self.checker.record_first_visit(location, ordinary, is_temporary)
            if record.agent_type in LOADING:
                check = await self.checker.check(record.agent_type, location, variables)
                # The owner is the same under each account. An agent's own interface knows only the one in use.
                if check.trusted_by_agent is None and record.account_id and record.ui_mode is UiMode.VISUAL:
                    check = await self.checker.check_items(record.agent_type, location, check.items, ordinary)
                checks.append(check)
        return checks

    async def _admit(self, record: TaskRecord, extras: LaunchExtras) -> None:
        is_first = record.id not in self._starts and not record.has_started
        self._note(record, _Start(more_folders=extras.folders))
        checks = await self._check_folders(record)
        refusals = _refusals(record, checks)
        self._note(record, _Start(more_folders=extras.folders, loaded=_loaded(record, checks)))
        self._report_withheld(record, refusals, known=[] if is_first else record.untrusted_folders)
        extras.trusts_folder = not refusals

    async def _check(self, record: TaskRecord) -> None:
        if record.id not in self.tasks.by_id:  # it is being created, and the answer must already list them
            self.tasks.relabel(record, untrusted_folders=list(_withheld(await self.refusals(record))))
        elif record.ui_mode is UiMode.VISUAL and await self._is_outdated(record) and record.has_process:
            self.tasks.stop_agent(record)

    async def _is_outdated(self, record: TaskRecord) -> bool:
        checks = await self._check_folders(record)
        if record.id not in self.tasks.by_id:
            return False
        self._report_withheld(record, _refusals(record, checks), known=record.untrusted_folders)
        start = self._starts.get(record.id)
        return start is not None and start.loaded != _loaded(record, checks)

    def _report_withheld(self, record: TaskRecord, refusals: list[TrustCheck], known: list[str]) -> None:
        withheld = _withheld(refusals)
        for folder, check in withheld.items():
            if folder not in known:
                self.tasks.transcripts.note(record, _explanation(record.spec.label, folder, check))
        self.tasks.relabel(record, untrusted_folders=list(withheld))

    def _on_task_changed(self, record: TaskRecord) -> None:
        if (start := self._starts.get(record.id)) and start.is_outdated and phases.is_at_rest(record):
            self._note(record, start.model_copy(update={"is_outdated": False}))
            self.tasks.put_to_sleep(record)

    def _note(self, record: TaskRecord, start: _Start) -> None:
        self._starts[record.id] = start
        self.tasks.hosts.remember(_key(record.id), start.model_dump_json())

    def _forget(self, record: TaskRecord) -> None:
        self._starts.pop(record.id, None)
        self.tasks.hosts.remember(_key(record.id), None)


def _key(task_id: str) -> str:
    return f"configuration of {task_id}"


def _refusals(record: TaskRecord, checks: list[TrustCheck]) -> list[TrustCheck]:
    """Return the checks that withhold configuration.

    In a terminal the agent asks by itself, unless it trusts the folder.
    """
    asks_itself = record.ui_mode is UiMode.TERMINAL
    return [each for each in checks if not (each.is_allowed or (asks_itself and not each.trusted_by_agent))]


def _loaded(record: TaskRecord, checks: list[TrustCheck]) -> str | None:
    items = (item for check in checks for item in check.items)
    return None if _refusals(record, checks) else agent_configuration.fingerprint(items)


def _withheld(refusals: list[TrustCheck]) -> dict[str, TrustCheck]:
    return {printable(str(each.location.folder)): each for each in refusals if each.items and not each.is_fork}


def _explanation(agent: str, folder: str, check: TrustCheck) -> str:
    places = dict.fromkeys(item.place for item in check.untrusted or check.items)
    files = one_line(visible(printable(", ".join(places))), 160)
    if check.trusted_by_agent is False:
        return (
            f"{agent} runs without this folder's configuration ({files}), because its own settings distrust {folder}."
        )
    return (
        f"{agent} runs without this folder's configuration, because you have not trusted {files}."
        f" To see what would run, and to trust it, use `{trust_command(folder)}`."
    )
