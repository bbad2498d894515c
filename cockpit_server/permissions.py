"""Applies the table to each call. A Crew works unwatched, so it is refused where another task would wait."""

from typing import Any

from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.features.crews import choosing
from cockpit_server.features.crews.notices import Notices
from cockpit_server.features.crews.proposals import Proposals
from cockpit_server.features.crews.record import CrewRecord
from cockpit_server.features.crews.service import Crews
from cockpit_server.features.crews.table import Confirmation, Need
from cockpit_server.protocol.crews import Speaker
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operation import Call, Change, Role
from cockpit_server.protocol.operations.crews import OnCrew
from cockpit_server.protocol.operations.lifecycle import CompleteTask, CreateTask, RemoveTask, RenameTask
from cockpit_server.protocol.operations.turns import ApproveRequest, SetApprovalMode, SetModel
from cockpit_server.tasks import choices, planning
from cockpit_server.tasks.record import TaskRecord

_SPEAKERS = {Need.PERSON: (Speaker.MEMBER, Speaker.OWNER), Need.OWNER: (Speaker.OWNER,)}


class Policy:
    def __init__(self, crews: Crews, proposals: Proposals, notices: Notices) -> None:
        self._crews = crews
        self._proposals = proposals
        self._notices = notices

    async def check(self, call: Call[Any], caller: Caller) -> None:
        roster, table = self._crews.roster, self._crews.table
        if type(call) in table.session_only and roster.of_session(caller.task_id) is None:
            raise CockpitError(Code.CREW_SESSION_REQUIRED, "This works only in a Crew's own session.")
        if isinstance(call, Change):
            await self._protect_task(call, caller)
        if (own := roster.of_task(caller.task_id)) and (type(call) in table.rows or isinstance(call, OnCrew)):
            await self._apply_row(call, caller, own)

    def oversee(self, change: Change[Any], caller: Caller) -> bool:
        """For the guard of all tasks: whether the Crews' rules have judged this change."""
        crews = self._crews
        if (crew := crews.roster.of_task(caller.task_id)) is None:
            return False
        match change:
            case CreateTask():
                if not planning.find_created(crews.tasks, change.create_key, caller):
                    crews.ceilings.bound(change, crew, caller)
            case SetApprovalMode():
                crews.ceilings.check_mode(change, crew, caller)
            case ApproveRequest():
                crews.ceilings.check_approval(change, crew, caller)
            case CompleteTask() | RemoveTask() if caller.task_id == crew.task_id:
                self._notices.expect_end(change.task_id)
                return False
            case _:
                is_on_own_task = self._target(change, caller) == caller.task_id == crew.task_id
                is_gated = crews.table.task_rows.get(type(change)) in _SPEAKERS
                return type(change) in crews.table.rows or (is_on_own_task and is_gated)
        return True

    def refuse_wish(self, asker: TaskRecord, wish: str) -> None:
        if self._crews.roster.of_task(asker.id):
            raise CockpitError(
                Code.FORBIDDEN_FROM_CREW,
                f"In {asker.approval_mode}, a Crew's task may not {wish}. Ask the owner with `cockpit ask`.",
            )

    def _target(self, change: Change[Any], caller: Caller) -> str | None:
        """The task that it acts on. Some calls mean the caller's own where they name none."""
        if isinstance(change, CreateTask):
            return change.branch_from
        named: str | None = getattr(change, "task_id", None)
        return named or (caller.task_id if type(change) in self._crews.table.task_rows else None)

    async def _protect_task(self, change: Change[Any], caller: Caller) -> None:
        crews, kind = self._crews, type(change)
        if (crew := crews.roster.of_session(self._target(change, caller))) is None:
            return
        task = crews.roster.task(crew)
        is_switch = isinstance(change, SetModel) and change.agent_type not in (None, task.agent_type)
        if caller.task_id == task.id and kind in crews.table.task_rows and not is_switch:
            self._require(crews.table.task_rows[kind], crew)
            if isinstance(change, RenameTask):  # agents title their tasks unasked, but this name is the Crew's
                change.name = task.name
        elif is_switch or (Role.CLI if caller.is_command else caller.role, kind) not in crews.table.owner_rows:
            message = f"{task.id} is the session of the Crew {task.name}. Use `cockpit crew`, or its menu in the app."
            raise CockpitError(Code.TASK_OWNED_BY_CREW, message, crewId=crew.id)
        elif isinstance(change, SetApprovalMode):  # the session's mode is the Crew's
            await choosing.set_mode(crews, crew, choices.approval_mode(task, change.approval_mode))

    async def _apply_row(self, call: Call[Any], caller: Caller, own: CrewRecord) -> None:
        crews = self._crews
        is_other = isinstance(call, OnCrew) and crews.roster.find(call.crew, caller) is not own
        row = crews.table.rows.get(type(call), Need.NEVER)
        if row is Need.NOTHING or (row is Need.READING and not is_other):
            return
        if caller.task_id != own.task_id:
            raise CockpitError(Code.FORBIDDEN_FROM_CREW, "A Crew's child may only read its own Crew, and send to any.")
        if row is Need.READING:
            self._require(Need.PERSON, own)
        elif is_other:
            raise CockpitError(Code.NOT_ALLOWED_FOR_CREW, "A Crew never acts on another Crew. The owner does that.")
        elif isinstance(verdict := row if isinstance(row, Need) else row(call, own), Confirmation):
            self._require(verdict.need, own)
            if isinstance(call, OnCrew):
                call.crew = own.id
            ask_id = self._proposals.propose(own, call, verdict.changes)
            await crews.tasks.store.settled()
            raise CockpitError(
                Code.OWNER_CONFIRMATION_REQUESTED,
                "Nothing has changed yet: this waits for the owner's approval in Cockpit.",
                askId=ask_id,
                applied=False,
                changes=verdict.changes,
            )
        else:
            self._require(verdict, own)

    def _require(self, need: Need, crew: CrewRecord) -> None:
        if need is Need.NEVER:
            raise CockpitError(Code.NOT_ALLOWED_FOR_CREW, "A Crew never does this for itself. The owner does.")
        if need in _SPEAKERS and self._crews.turns.speaker(crew) not in _SPEAKERS[need]:
            who = "the owner" if need is Need.OWNER or crew.member_trust == "strict" else "a person"
            raise CockpitError(Code.OWNER_REQUEST_REQUIRED, f"This needs a turn that {who} started. Nothing changed.")
