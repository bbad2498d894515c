"""The rules: what a Crew's own session may do, by who started its turn. Other features add the rows for their own."""

from functools import partial

from cockpit_server.features.crews import choosing
from cockpit_server.features.crews.record import CrewRecord
from cockpit_server.features.crews.service import Crews
from cockpit_server.features.crews.table import Confirmation, Need
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.operations import asks, crews, lifecycle, messages, moving, panes, reading, talk, turns


def declare(service: Crews) -> None:
    table = service.table
    table.needs(Need.NOTHING, crews.ListCrews, crews.SendToCrew)
    table.needs(Need.READING, crews.GetCrew, crews.GetCrewStatus, crews.GetInstructions)
    table.needs(Need.ANY_TURN, crews.RestartCrew, crews.CheckCrew, crews.DeclareSettled)
    table.needs(Need.PERSON, crews.SetInstructions, crews.SetCrewIcon, crews.StartCrew, crews.StopCrew)
    table.needs(Need.NEVER, crews.RemoveCrew, crews.OpenHome, crews.RetryDelivery)
    table.judges(crews.UpdateCrew, partial(_judge_update, service))
    table.judges(crews.CreateCrew, _judge_creation)

    table.on_own_task(Need.ANY_TURN, lifecycle.RenameTask, lifecycle.PinTask, lifecycle.SelectTask, reading.PinAnswer)
    table.on_own_task(Need.ANY_TURN, turns.CompactThread, lifecycle.ReconnectTask, lifecycle.RetryStart)
    table.on_own_task(Need.ANY_TURN, asks.CreateAsk, asks.CloseAsks)
    table.on_own_task(Need.ANY_TURN, talk.CreateRoom, talk.JoinRoom, talk.CallTask)
    table.on_own_task(Need.ANY_TURN, talk.Say, talk.LeaveRoom, talk.SetNotify)
    table.on_own_task(Need.PERSON, turns.SetModel)
    table.on_own_task(Need.OWNER, moving.SetTaskAccount)
    table.on_own_task(Need.NEVER, messages.SendMessage, lifecycle.CompleteTask, lifecycle.RemoveTask, turns.ClearThread)
    table.on_own_task(Need.NEVER, turns.ApproveRequest, turns.DenyRequest, turns.AnswerRequest)

    table.for_owner(lifecycle.SelectTask, lifecycle.MarkRead, reading.PinAnswer, panes.OpenPane, panes.OpenShellPane)
    table.for_owner(messages.RemoveMessage, asks.CloseAsks, talk.LeaveRoom)
    table.on_any_screen(messages.SendMessage, messages.EditMessage, messages.SteerMessage, messages.RemoveMessage)
    table.on_any_screen(lifecycle.MarkRead)
    table.on_any_screen(turns.ApproveRequest, turns.DenyRequest, turns.AnswerRequest, turns.CancelTurn)
    table.in_app(turns.CompactThread, turns.ClearThread, turns.SetModel, turns.SetApprovalMode, moving.SetTaskAccount)
    table.in_app(lifecycle.RenameTask, lifecycle.PinTask, lifecycle.ResumeTask, lifecycle.ReconnectTask)


def _judge_update(service: Crews, update: crews.UpdateCrew, crew: CrewRecord) -> Need | Confirmation:
    given = update.model_dump(mode="json", exclude_none=True, exclude={"crew"})
    mode, is_ungoverned = update.approval_mode or crew.approval_mode, False
    spec = service.tasks.settings.agents().get(update.agent_type or "")
    if spec and spec.interface.approval_modes and spec.name != service.seat(crew).agent_type:
        mode = update.approval_mode or choosing.mode(spec, None, mode)  # its most careful one may be bolder
        is_ungoverned = not spec.keeps_to_modes and crew.approval_mode is not ApprovalMode.FULL_ACCESS
    if mode is not crew.approval_mode:
        given["approvalMode"] = mode.value
    if (
        mode.exceeds(crew.approval_mode)
        or is_ungoverned
        or (update.member_trust, crew.member_trust) == ("colleagues", "strict")
    ):
        now = {"approvalMode": f"{crew.approval_mode} → ", "memberTrust": f"{crew.member_trust} → "}
        return Confirmation([f"{name}: {now.get(name, '')}{value}" for name, value in given.items()])
    return Need.ANY_TURN if set(given) <= {"approvalMode", "memberTrust"} else Need.PERSON


def _judge_creation(create: crews.CreateCrew, crew: CrewRecord) -> Need | Confirmation:
    """A Crew can send to any other, so it must not make a bolder one unasked."""
    if create.approval_mode is None and ApprovalMode.AUTO.exceeds(crew.approval_mode):
        create.approval_mode = ApprovalMode.SUPERVISED
    if create.approval_mode is None or not create.approval_mode.exceeds(crew.approval_mode):
        return Need.OWNER
    given = create.model_dump(mode="json", exclude_none=True, exclude={"create_key", "environment"})
    return Confirmation(["Create a Crew", *(f"{name}: {value}" for name, value in given.items())], Need.OWNER)
