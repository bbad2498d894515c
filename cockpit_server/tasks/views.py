"""A record as clients see it."""

from datetime import datetime
from typing import Any, TypeVar

from cockpit_server.protocol.accounts import DEFAULT_ACCOUNT
from cockpit_server.protocol.agents import Capability
from cockpit_server.protocol.browsers import DEFAULT_IDENTITY
from cockpit_server.protocol.folder_trust import trust_command
from cockpit_server.protocol.tasks import ErrorReason, LimitAttribution, Progress, Task, TaskSummary
from cockpit_server.tasks import phases
from cockpit_server.tasks.record import TaskRecord

View = TypeVar("View", bound=Task)

_NEXT_STEPS = {
    ErrorReason.NOT_INSTALLED: "Install {spec.label} ({spec.install_hint}), then start the task again.",
    ErrorReason.START_FAILED: "Mend the cause, then start the task again.",
    ErrorReason.SETUP_FAILED: "Mend the cause and use `cockpit task retry-start`, or use `cockpit task skip-setup`.",
    ErrorReason.SIGNED_OUT: "Sign in with `{spec.sign_in_hint}`, then reconnect the task and send your message again.",
    ErrorReason.USAGE_LIMIT: "Wait for the reset, or continue with another account, agent or model.",
    ErrorReason.CONTEXT_FULL: "Compact the conversation, or resume in a fresh session.",
    ErrorReason.PROVIDER_ERROR: "Send a message to try again.",
    ErrorReason.SESSION_LOST: "Resume in a fresh session.",
    ErrorReason.PROCESS_EXITED: "Resume the task to start it again.",
    ErrorReason.STALLED: "Send a message to go on with the same conversation.",
    ErrorReason.TIME_LIMIT: "Send a message to let it go on.",
    ErrorReason.TURN_LIMIT: "Send a message to let it go on.",
    ErrorReason.SERVER_STOPPED: "Resume the task to carry on.",
}


def summary(record: TaskRecord) -> TaskSummary:
    return TaskSummary(
        id=record.id,
        name=record.name,
        status=phases.status(record),
        stop_reason=phases.stop_reason(record),
        has_pending_ask=record.has_pending_ask,
        parent_master_id=record.parent_id,
        directory=record.directory,
        project_id=record.project_id,
        agent_type=record.agent_type,
        created_at=record.created_at,
        updated_at=record.completed_at or record.last_activity_at,
        check_state=record.worktree.check.state if record.worktree and record.worktree.check else None,
    )


def view(shape: type[View], record: TaskRecord, now: datetime, **more: Any) -> View:
    """`more` holds the fields that `shape` adds to a `Task`."""
    reason, source = phases.waiting(record)
    identities = record.browser_identity_ids
    return shape(
        **dict(summary(record)),
        phase=phases.phase(record),
        waiting_reason=reason,
        waiting_reason_source=source,
        status_sources=[source] if source else [],
        ready_for_next_prompt=phases.is_ready_for_prompt(record),
        attention=phases.attention(record),
        is_unread=record.unread and not record.turn,
        turn_id=record.turn_id,
        last_outcome=record.last_outcome,
        turn_requests=record.requests,
        progress=_progress(record, now),
        queued_messages=record.queued,
        latest_report_seq=record.report_seq,
        last_activity_at=record.last_activity_at,
        last_sent_by=record.last_sent_by,
        completed_at=record.completed_at,
        ui_mode=record.ui_mode,
        capabilities=list(record.interface.capabilities),
        approval_mode=record.approval_mode,
        is_planning=record.is_planning,
        **_launch_options(record),
        system_prompt=record.system_prompt,
        command=record.command,
        session_id=record.session_id,
        account=record.account_name,
        account_profile_id=record.account_id,
        pending_agent_switch=record.pending_switch,
        branch_origin=record.branch_origin,
        is_taken_over=record.mode_before_takeover is not None,
        browser_identity_id=None if identities[0] == DEFAULT_IDENTITY else identities[0],
        browser_identity_ids=identities if identities[1:] else None,
        goal=record.goal,
        goal_command_available=record.can(Capability.GOAL) and phases.is_ready_for_prompt(record),
        usage=record.usage,
        todos=record.todos,
        context=record.context,
        changes=record.changes,
        needs_resume=phases.needs_resume(record),
        is_asleep=record.asleep,
        start_failed=phases.start_failed(record),
        exit_code=record.exit_code,
        **_last_failure(record),
        created_by_task_id=record.creator_id,
        profile=record.profile,
        workspace_group=record.workspace_group,
        is_pinned=record.pinned,
        is_fleet=record.fleet_run_id is not None,
        fleet_run_id=record.fleet_run_id,
        fleet_node=record.fleet_node,
        kept_by=record.kept_by,
        paused=record.paused,
        is_master=record.is_master,
        studio_id=record.studio_id,
        is_temporary=record.temporary,
        worktree=record.worktree,
        untrusted_folders=record.untrusted_folders,
        trust_hint=_trust_hint(record.untrusted_folders),
        untrusted_fork=record.untrusted_fork,
        pull_request=record.pull_request,
        port=record.port,
        **more,
    )


def _launch_options(record: TaskRecord) -> dict[str, Any]:
    """Where nothing was chosen, a task shows what its agent reports."""
    return record.launch_options() | {
        "model": record.model or record.resolved_model,
        "effort": record.effort or record.resolved_effort,
        "service_tier": record.service_tier or record.resolved_service_tier,
    }


def _trust_hint(folders: list[str]) -> str | None:
    commands = " and ".join(f"`{trust_command(folder)}`" for folder in folders)
    hint = f"It runs without its folder's agent configuration, which is not trusted. The owner can use {commands}."
    return hint if folders else None


def _progress(record: TaskRecord, now: datetime) -> Progress:
    progress = Progress(last_runtime_event_at=record.last_event_at)
    if record.last_event_at:
        progress.turn_tool_call_count = record.tool_calls
    if turn := record.turn:
        progress.turn_started_at = turn.started_at
        progress.turn_elapsed_ms = max(0, int((now - turn.started_at).total_seconds() * 1000))
        progress.current_tool = turn.current_tool
    return progress


def _last_failure(record: TaskRecord) -> dict[str, Any]:
    # The record keeps its failure through the next turn, to count repeats.
    failure = None if record.turn or record.completed_at else record.last_failure
    unrecoverable = failure if phases.is_unrecoverable(record) else None
    limit = failure if failure and failure.reason is ErrorReason.USAGE_LIMIT else None
    advice = failure and _NEXT_STEPS[ErrorReason.SESSION_LOST if unrecoverable else failure.reason]
    return {
        "error_reason": failure and failure.reason,
        "error_message": failure and failure.message,
        "next_step": advice and advice.format(spec=record.spec),
        "session_unrecoverable": unrecoverable is not None,
        "session_unrecoverable_error": unrecoverable and unrecoverable.message,
        "usage_limit_reset_at": limit and limit.resets_at,
        "usage_limit_attribution": limit and _attribution(record, limit.window),
    }


def _attribution(record: TaskRecord, window: str) -> LimitAttribution:
    return LimitAttribution(
        account_profile_id=record.account_id,
        account_name=record.account_name or DEFAULT_ACCOUNT,
        provider=record.spec.provider,
        window=window,
    )
