"""Act on a turn, and choose how the next ones run."""

from typing import Literal

from cockpit_server.protocol.agents import AgentCommand, ApprovalMode
from cockpit_server.protocol.launch_options import LaunchOptions
from cockpit_server.protocol.mailbox import Message
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import Environment, Name, PromptText, Retry
from cockpit_server.protocol.operations.base import TaskChange, TaskQuery
from cockpit_server.protocol.requests import Resolution, TurnRequest
from cockpit_server.protocol.rights import ForCrew, ForTask, InSupervised, OwnerFrom, Rights
from cockpit_server.protocol.tasks import AgentSwitch


class TurnResult(Model):
    task_id: str
    runtime: str = "visual-runtime"
    agent_type: str


class RequestResult(TurnResult):
    request: TurnRequest
    resolution: Resolution | None = None  # an earlier release's server does not say
    remaining: list[TurnRequest]


class ApproveRequest(TaskChange[RequestResult]):
    op = "task.approve"
    retry = Retry.TRANSACTIONAL
    rights = Rights(
        task=ForTask.CHECKED,
        crew=ForCrew.WITHIN_ITS_MODE,
        crew_on_own_task=ForCrew.NEVER,
        owner_on_crew_task=OwnerFrom.APP_OR_DEVICE,
        device=True,
    )
    request_id: str | None = None  # None: the oldest approval
    scope: Literal["once", "always"] = "once"
    approval_mode: str | None = None  # for a plan: the mode to carry it out in. By default, the task's own


class DenyRequest(TaskChange[RequestResult]):
    op = "task.deny"
    retry = Retry.TRANSACTIONAL
    rights = Rights(
        task=ForTask.ALLOWED,
        supervised=InSupervised.ALLOWED,
        crew_on_own_task=ForCrew.NEVER,
        owner_on_crew_task=OwnerFrom.APP_OR_DEVICE,
        device=True,
    )
    request_id: str | None = None
    reason: PromptText = ""


class AnswerRequest(TaskChange[RequestResult]):
    """Give either `texts`, one for each question in order, or `choices` by question id."""

    op = "task.answer"
    retry = Retry.TRANSACTIONAL
    rights = Rights(
        task=ForTask.DIRECTS_NAMED_TASK,
        supervised=InSupervised.ALLOWED,
        crew_on_own_task=ForCrew.NEVER,
        owner_on_crew_task=OwnerFrom.APP_OR_DEVICE,
        device=True,
    )
    request_id: str | None = None
    texts: list[PromptText] = []
    choices: dict[str, list[PromptText]] = {}


class StoppedTurn(TurnResult):
    dropped: list[Message] = []  # the messages that the agent had been given, and has forgotten unread


class CancelTurn(TaskChange[StoppedTurn]):
    """Stop the running turn; the answer comes once it has ended."""

    op = "task.cancel"
    rights = Rights(
        task=ForTask.ALLOWED, supervised=InSupervised.ALLOWED, owner_on_crew_task=OwnerFrom.APP_OR_DEVICE, device=True
    )
    turn_id: str | None = None  # refuse if another turn is running by now


class CompactThread(TaskChange[TurnResult]):
    op = "task.compact"
    rights = Rights(
        task=ForTask.DIRECTS_NAMED_TASK,
        supervised=InSupervised.ALLOWED,
        crew_on_own_task=ForCrew.ANY_TURN,
        owner_on_crew_task=OwnerFrom.APP,
        device=True,
    )
    environment: Environment | None = None


class ClearThread(TaskChange[TurnResult]):
    op = "task.clear"
    rights = Rights(
        task=ForTask.ALLOWED,
        own_tasks_only=True,
        crew_on_own_task=ForCrew.NEVER,
        owner_on_crew_task=OwnerFrom.APP,
        device=True,
    )
    confirm: bool = False


class StartGoal(TaskChange[TurnResult]):
    op = "task.goal.start"
    rights = Rights(task=ForTask.DIRECTS_NAMED_TASK, supervised=InSupervised.ALLOWED, device=True)
    objective: PromptText
    environment: Environment | None = None


class ListCommands(TaskQuery[list[AgentCommand]]):
    """The slash commands that the task's agent advertised when it last ran under this server."""

    op = "task.commands"
    rights = Rights(task=ForTask.ALLOWED, device=True)


class ApprovalModeResult(TurnResult):
    approval_mode: ApprovalMode
    supported_approval_modes: list[ApprovalMode]


class GetApprovalMode(TaskQuery[ApprovalModeResult]):
    op = "task.approval-mode.get"
    rights = Rights(task=ForTask.ALLOWED, device=True)


class SetApprovalMode(TaskChange[ApprovalModeResult]):
    op = "task.approval-mode.set"
    rights = Rights(
        task=ForTask.CHECKED,
        supervised=InSupervised.ALLOWED,
        crew=ForCrew.WITHIN_ITS_MODE,
        owner_on_crew_task=OwnerFrom.APP,
        device=True,
    )
    approval_mode: str


class PlanningResult(TurnResult):
    is_planning: bool


class SetPlanning(TaskChange[PlanningResult]):
    """Turn plan mode on or off. A running turn takes it from its next tool call."""

    op = "task.plan"
    rights = Rights(task=ForTask.WITH_APPROVAL, device=True)

    is_on: bool = True


class EffortFallback(Model):
    previous: str | None
    selected: str | None


class ModelResult(LaunchOptions, TurnResult):
    model: str | None
    effort: str | None
    service_tier: str | None
    effort_applies_on: Literal["next_turn", "session_restart"] = "next_turn"
    effort_fallback: EffortFallback | None = None
    pending_agent_switch: AgentSwitch | None = None


class GetModel(TaskQuery[ModelResult]):
    op = "task.model.get"
    rights = Rights(task=ForTask.ALLOWED, device=True)


class SetModel(TaskChange[ModelResult], LaunchOptions):
    """Applies from the next turn. With another agent's model, the next send first moves the conversation there."""

    op = "task.model.set"
    rights = Rights(
        task=ForTask.CHECKED,
        supervised=InSupervised.ALLOWED,
        crew_on_own_task=ForCrew.PERSONS_TURN,
        owner_on_crew_task=OwnerFrom.APP,
        device=True,
    )
    agent_type: str | None = None
    model: Name
