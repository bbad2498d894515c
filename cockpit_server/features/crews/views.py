"""A Crew as clients see it."""

import asyncio

from cockpit_server.features.crews import homes
from cockpit_server.features.crews.record import CrewRecord
from cockpit_server.features.crews.service import Crews, ViewExtras
from cockpit_server.protocol.crews import (
    Checkup,
    ChildTask,
    Crew,
    CrewAgent,
    CrewDetail,
    CrewState,
    CrewStatus,
    OpenAsk,
    QueueCounts,
    Unanswered,
)
from cockpit_server.protocol.tasks import Status
from cockpit_server.protocol.text import one_line
from cockpit_server.tasks import phases

_EXCERPT = 500


def state(crew: CrewRecord, extras: ViewExtras) -> CrewState:
    return "stopped" if not crew.running else "error" if extras.has_failed else "running"


def settings(crews: Crews, crew: CrewRecord, extras: ViewExtras) -> Crew:
    task, config, icon = crews.store.task(crew), crews.session_config(crew), crews.icon(crew)
    return Crew(
        id=crew.id,
        name=task.name,
        task_id=task.id,
        running=crew.running,
        home=str(crews.home(crew)),
        project_id=config.project_id,
        icon=extras.avatar or (str(icon) if icon.exists() else None),
        agent=CrewAgent(type=config.agent_type, approval_mode=crew.approval_mode, **config.launch_options()),
        heartbeat=crew.heartbeat,
        member_trust=crew.member_trust,
        connections=extras.settings,
        created_at=task.created_at,
    )


async def status(crews: Crews, crew: CrewRecord) -> CrewStatus:
    task = crews.store.task(crew)
    in_doubt = await crews.tasks.mailbox.in_doubt(task)
    extras = crews.view_extras(crew)
    return CrewStatus(
        id=crew.id,
        name=task.name,
        state=state(crew, extras),
        restarting=crew.next_config is not None or (crew.restart_message_id is not None and not crew.restart_error),
        restart_error=crew.restart_error,
        delivery_retry=crew.retry,
        heartbeat=crew.heartbeat_status.model_copy(),
        connections=extras.connections,
        child_tasks=[child for child in _open_children(crews, crew) if child.status is not Status.ERROR],
        asks=[
            OpenAsk(id=ask.id, task_id=ask.task_id, summary=one_line(ask.summary, _EXCERPT), created_at=ask.created_at)
            for ask in crews.asks.open.values()
            if crews.store.of_task(ask.task_id) is crew
        ],
        queue=QueueCounts(queued=task.queued, unconfirmed=len(in_doubt)),
        autoruns=extras.autoruns,
    )


async def detail(crews: Crews, crew: CrewRecord) -> CrewDetail:
    return CrewDetail(crew=settings(crews, crew, crews.view_extras(crew)), status=await status(crews, crew))


async def checkup(crews: Crews, crew: CrewRecord) -> Checkup:
    task, home, today = crews.store.task(crew), crews.home(crew), crews.tasks.now().astimezone().date()
    failed = [await crews.tasks.mailbox.get(task, message_id) for message_id in crew.unanswered]
    unanswered = {message.id: message for message in (*failed, *crews.view_extras(crew).unanswered)}
    current = await status(crews, crew)
    return Checkup(
        child_tasks=_open_children(crews, crew),
        asks=current.asks,
        queue=current.queue,
        autoruns=current.autoruns,
        heartbeat_items=homes.heartbeat_items(home),
        unanswered=[
            Unanswered(
                message_id=message.id,
                source_id=message.origin.source_id,
                label=message.origin.label,
                text=one_line(message.text, _EXCERPT),
                created_at=message.created_at,
            )
            for message in unanswered.values()
        ],
        expired_memories=await asyncio.to_thread(homes.expired_memories, home, today),
        settled=crew.heartbeat_status.settled,
    )


def _open_children(crews: Crews, crew: CrewRecord) -> list[ChildTask]:
    return [
        ChildTask(id=child.id, name=child.name, status=phases.status(child), waiting_reason=phases.waiting(child)[0])
        for child in crews.store.children_of(crew)
        if not child.completed_at
    ]
