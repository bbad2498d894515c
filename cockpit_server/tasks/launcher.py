"""Work out how to start a task's agent."""

import asyncio
import os
from dataclasses import dataclass, replace
from pathlib import Path

from cockpit_server.core.checkouts import checkout_holding
from cockpit_server.core.tokens import Tokens
from cockpit_server.host.agents.runtime import AgentError, LaunchPlan
from cockpit_server.host.messages import Start
from cockpit_server.host.rules.gate import TaskFacts
from cockpit_server.protocol.agents import UiMode
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.home import (
    HOME_VARIABLE,
    IPC_VARIABLE,
    PORT_VARIABLE,
    TASK_ID_VARIABLE,
    TASK_TOKEN_VARIABLE,
    Home,
)
from cockpit_server.protocol.tasks import ErrorReason
from cockpit_server.protocol.text import one_line
from cockpit_server.protocol.transcript import EntryKind
from cockpit_server.settings import environment
from cockpit_server.settings.file import Settings
from cockpit_server.tasks import conversation, pending_history, workspace
from cockpit_server.tasks.accounts import AccountStore
from cockpit_server.tasks.environments import KeptEnvironments
from cockpit_server.tasks.observers import TaskObservers
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.system_prompts import STANDARD, SystemPrompts
from cockpit_server.tasks.transcripts import Transcripts
from cockpit_server.workspaces.projects import Projects
from cockpit_server.workspaces.worktrees import Worktrees

_HANDOFF_ENTRIES = 400
_HANDOFF_MESSAGES = 20
_HANDOFF_WIDTH = 1_000


@dataclass(frozen=True)
class Launcher:
    on: TaskObservers
    home: Home
    tokens: Tokens
    settings: Settings
    prompts: SystemPrompts
    projects: Projects
    worktrees: Worktrees
    transcripts: Transcripts
    accounts: AccountStore
    environments: KeptEnvironments

    async def prepare(self, record: TaskRecord, ipc_folder: Path) -> Start:
        await self.environments.prepare_start(record)
        inherited = record.environment
        program = environment.require_program(record.spec, self.settings, inherited)
        directory = Path(record.directory)
        if record.temporary:
            directory.mkdir(mode=0o700, exist_ok=True)  # the system may have cleared it away
        if not directory.is_dir():
            advice = "" if record.worktree else f" If it has moved, run `cockpit task set-folder {record.id} FOLDER`."
            raise AgentError(f"The folder {record.directory!r} no longer exists.{advice}", ErrorReason.START_FAILED)
        inherited = await self._enter_account(record, inherited)
        history = await pending_history.read(self.transcripts, record)
        if record.pending_history and history:
            # It may have been planned without reading the transcript.
            record.pending_history.transplant = history.counts
        extras = await self.on.prepare_start(record)
        project_folders = workspace.extra_folders(self.projects, self.worktrees, record)
        extras.instructions += _about_other_worktrees(record)
        own = {
            "PATH": f"{self.home.bin}{os.pathsep}{inherited.get('PATH', os.defpath)}",
            "PWD": record.directory,
            HOME_VARIABLE: str(self.home.path),
            TASK_ID_VARIABLE: record.id,
            TASK_TOKEN_VARIABLE: self.tokens.for_task(record.id),
            IPC_VARIABLE: str(ipc_folder),
            PORT_VARIABLE: str(record.port),
        }
        if record.ui_mode is UiMode.TERMINAL:
            is_light = self.settings.read_last_good()["app.theme"] == "light"
            own["COLORFGBG"] = "0;15" if is_light else "15;0"
        plan = LaunchPlan(
            program=program,
            approval_mode=record.approval_mode or record.mode_before_takeover,
            is_planning=record.is_planning,
            selection=record.selection,
            session_id=record.session_id,
            forks=record.pending_history is not None and record.pending_history.forks,
            fork_before=record.pending_history.fork_before if record.pending_history else None,
            history=history.entries if history and record.interface.transplant else (),
            storage=self.home.conversations / record.id,
            equipment=record.equipment,
            system_prompt="\n\n".join(filter(None, [self._system_prompt(record), record.role, *extras.instructions]))
            + await self._handoff(record),
            extra_folders=(*project_folders, *extras.folders),
            ipc_folder=ipc_folder,
            mcp_server=[str(self.home.bin / "cockpit"), "mcp"]
            if self.settings.read_last_good()["agents.mcp"]
            else None,
            trusts_folder=extras.trusts_folder,
            command=None if record.has_started else record.command,  # a resume must not run it again
        )
        facts = replace(
            self.facts_for_gate(record),
            folders=(directory, *plan.extra_folders),
            has_cockpit_tools=bool(plan.mcp_server),
        )
        variables = inherited | extras.variables | own
        return Start(record.interface, plan, directory, variables, facts, record.ui_mode is UiMode.TERMINAL)

    def facts_for_gate(self, record: TaskRecord) -> TaskFacts:
        return TaskFacts(
            record.approval_mode,
            folders=(Path(record.directory), *record.extra_folders),
            media=self.media_folder(record),
            worktree_and_source=worktree_and_source(record),
            cockpit_program=self.home.bin / "cockpit",
            has_cockpit_tools=record.has_cockpit_tools,
            is_planning=record.is_planning,
        )

    def media_folder(self, record: TaskRecord) -> Path:
        return self.home.path / "media" / record.id

    async def _enter_account(self, record: TaskRecord, inherited: dict[str, str]) -> dict[str, str]:
        source, target = record.session_account_id, record.account_id
        if record.session_id and source != target:
            copy = self.accounts.copy_conversation
            await asyncio.to_thread(copy, record.spec, record.session_id, source, target, inherited)
        conversation.follow_account(record)
        return self.accounts.environment(record.spec, target, inherited)

    def _system_prompt(self, record: TaskRecord) -> str:
        try:
            return self.prompts.compose(record.system_prompt)
        except CockpitError:
            self.transcripts.note(
                record, f"The system prompt {record.system_prompt!r} is gone. Using the standard one."
            )
            return STANDARD

    async def _handoff(self, record: TaskRecord) -> str:
        if record.handoff_end is None:
            return ""
        page = await self.transcripts.page(record, record.handoff_end - _HANDOFF_ENTRIES, _HANDOFF_ENTRIES)
        opening = await self.transcripts.page(record, record.transcript_start, 1)
        said = {entry.position: entry for entry in [*opening.entries, *page.entries] if entry.kind is EntryKind.MESSAGE}
        messages = list(said.values())
        kept = [*messages[:1], *messages[1:][-_HANDOFF_MESSAGES:]]
        lines = "\n".join(f"{entry.role}: {one_line(entry.text, _HANDOFF_WIDTH)}" for entry in kept)
        return f"\n\nThis task began in an earlier session. Its first and latest messages, shortened:\n{lines}"


def _about_other_worktrees(record: TaskRecord) -> list[str]:
    others = record.worktree.others if record.worktree else []
    places = "".join(f"\n- {other.path}, for the repository of {other.source_directory}" for other in others)
    return [f"This task also has these git worktrees. Work in them, never in the originals:{places}"] if others else []


def worktree_and_source(record: TaskRecord | None) -> tuple[Path, Path] | None:
    """Return the root of the worktree that a task works in, and the folder that it was made from."""
    if record is None or not (record.worktree or record.stands_in_for):
        return None
    directory, source = Path(record.directory), record.source_directory
    root = Path(record.worktree.path) if record.worktree else checkout_holding(directory) or directory
    if record.worktree and record.worktree.others:  # they lie in one folder as their sources do
        root = Path(os.path.commonpath([root, *(other.path for other in record.worktree.others)]))
    depth = len(directory.parts) - len(root.parts)
    return root.resolve(), Path(*source.parts[: len(source.parts) - depth]).resolve()
