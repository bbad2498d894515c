"""The checks on what a Crew asks for: changes to itself, new Crews, and anything bolder than its own mode."""

from cockpit_server.core.dispatch import Caller
from cockpit_server.features.crews import choices
from cockpit_server.features.crews.record import CrewRecord
from cockpit_server.features.crews.service import Crews
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.operations import crews
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.operations.turns import ApproveRequest, SetApprovalMode
from cockpit_server.protocol.rights import ForCrew
from cockpit_server.tasks.permission_checks import Checks, Confirmation


def register(checks: Checks, service: Crews) -> None:
    roster, ceilings = service.roster, service.ceilings

    def own(caller: Caller) -> CrewRecord:
        return roster.find(None, caller)

    def bound_new_task(create: CreateTask, caller: Caller) -> None:
        if not service.tasks.find_created(create.create_key, caller):
            ceilings.bound(create, own(caller), caller)

    checks.targets[crews.SendToCrew] = lambda send, caller: [roster.task(roster.find(send.crew, caller))]
    checks.crew[crews.UpdateCrew] = lambda update, caller: _check_update(service, update, own(caller))
    checks.crew[crews.CreateCrew] = lambda create, caller: _check_creation(create, own(caller))
    checks.crew_mode[CreateTask] = bound_new_task
    checks.crew_mode[SetApprovalMode] = lambda change, caller: ceilings.check_mode(change, own(caller), caller)
    checks.crew_mode[ApproveRequest] = lambda approve, caller: ceilings.check_approval(approve, own(caller), caller)


def _check_update(service: Crews, update: crews.UpdateCrew, crew: CrewRecord) -> ForCrew | Confirmation:
    given = update.model_dump(mode="json", exclude_none=True, exclude={"crew"})
    mode, may_ignore_mode = update.approval_mode or crew.approval_mode, False
    spec = service.tasks.settings.agents().get(update.agent_type or "")
    if spec and spec.interface.approval_modes and spec.name != service.seat(crew).agent_type:
        mode = update.approval_mode or choices.mode(spec, None, mode)  # its most careful one may be bolder
        may_ignore_mode = not spec.keeps_to_modes and crew.approval_mode is not ApprovalMode.FULL_ACCESS
    if mode is not crew.approval_mode:
        given["approvalMode"] = mode.value
    if (
        mode.exceeds(crew.approval_mode)
        or may_ignore_mode
        or (update.member_trust, crew.member_trust) == ("colleagues", "strict")
    ):
        now = {"approvalMode": f"{crew.approval_mode} → ", "memberTrust": f"{crew.member_trust} → "}
        return Confirmation([f"{name}: {now.get(name, '')}{value}" for name, value in given.items()])
    return ForCrew.ANY_TURN if set(given) <= {"approvalMode", "memberTrust"} else ForCrew.PERSONS_TURN


def _check_creation(create: crews.CreateCrew, crew: CrewRecord) -> ForCrew | Confirmation:
    """A Crew can send to any other, so it must not make a bolder one unasked."""
    if create.approval_mode is None and ApprovalMode.AUTO.exceeds(crew.approval_mode):
        create.approval_mode = ApprovalMode.SUPERVISED
    if create.approval_mode is None or not create.approval_mode.exceeds(crew.approval_mode):
        return ForCrew.OWNERS_TURN
    given = create.model_dump(mode="json", exclude_none=True, exclude={"create_key", "environment"})
    return Confirmation(["Create a Crew", *(f"{name}: {value}" for name, value in given.items())], ForCrew.OWNERS_TURN)
