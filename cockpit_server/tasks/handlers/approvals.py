"""Approve, deny and answer."""

from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.core.journal import record_result
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.turns import AnswerRequest, ApproveRequest, DenyRequest, RequestResult
from cockpit_server.protocol.requests import RequestKind, RequestType, Resolution, TurnRequest
from cockpit_server.tasks import option_checks, options
from cockpit_server.tasks.checks import with_turn_lifecycle
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.requests import Decision, checked_answers, find_request, pending_error, select_request
from cockpit_server.tasks.service import TaskService

handlers = Handlers[TaskService]()


@handlers.operation
async def approve(tasks: TaskService, approve: ApproveRequest, caller: Caller) -> RequestResult:
    record = with_turn_lifecycle(tasks, approve.task_id, Capability.APPROVALS)
    request = select_request(record, RequestKind.APPROVAL, approve.request_id)
    if approve.scope == "always" and request.always is None:
        raise CockpitError(Code.OPTION_UNSUPPORTED, "This request can be allowed only once.")
    if approve.approval_mode is not None:
        if request.request_type is not RequestType.PLAN_APPROVAL:
            raise CockpitError(Code.OPTION_UNSUPPORTED, "Only a plan is approved with a mode.")
        mode = option_checks.approval_mode(record, approve.approval_mode)
        if record.is_planning:  # the mode goes to the agent with the acceptance
            options.set_approval_mode(record, mode)
        else:
            await tasks.change_approval_mode(record, mode)
            request = select_request(record, RequestKind.APPROVAL, request.request_id)  # it may be decided by now
    resolution = Resolution.ALLOWED_ALWAYS if approve.scope == "always" else Resolution.ALLOWED
    return await _decide(tasks, record, request, Decision(resolution, caller.origin, role=caller.role))


@handlers.operation
async def deny(tasks: TaskService, deny: DenyRequest, caller: Caller) -> RequestResult:
    record = with_turn_lifecycle(tasks, deny.task_id, Capability.APPROVALS)
    named = find_request(record, deny.request_id) if deny.request_id else None
    request = named if named and named.can_be_denied else select_request(record, RequestKind.APPROVAL, deny.request_id)
    decision = Decision(Resolution.DENIED, caller.origin, deny.reason, role=caller.role)
    return await _decide(tasks, record, request, decision)


@handlers.operation
async def answer(tasks: TaskService, answer: AnswerRequest, caller: Caller) -> RequestResult:
    record = with_turn_lifecycle(tasks, answer.task_id, Capability.QUESTIONS)
    if answer.texts and answer.choices:
        raise CockpitError(Code.OPTION_CONFLICT, "Answer either with --text or with --question, not with both.")
    if not (answer.texts or answer.choices):
        raise CockpitError(Code.TASK_ANSWER_REQUIRED, "Give an answer with --text, or with --question and --choice.")
    request = select_request(record, RequestKind.QUESTION, answer.request_id)
    decision = Decision(Resolution.ANSWERED, caller.origin, answers=checked_answers(request, answer), role=caller.role)
    return await _decide(tasks, record, request, decision)


async def _decide(tasks: TaskService, record: TaskRecord, request: TurnRequest, decision: Decision) -> RequestResult:
    reply = tasks.turns.decide(record, request, decision)
    result = RequestResult(
        task_id=record.id,
        agent_type=record.agent_type,
        request=request,
        resolution=decision.resolution,
        remaining=record.requests,
    )
    record_result(result)
    if reply:
        try:
            await reply
        except AgentError as error:
            message = f"The decision did not reach the agent: {error.message}"
            raise pending_error(record, Code.TASK_REQUESTS_UNAVAILABLE, message) from error
    return result
