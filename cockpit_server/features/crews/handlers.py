"""Read Crews, run them and talk to them."""

from cockpit_server.core.dispatch import Caller, Handlers, keyed_id
from cockpit_server.features.crews import homes, sessions, views
from cockpit_server.features.crews.supervisor import CrewSupervisor
from cockpit_server.features.crews.wrapping import wrap
from cockpit_server.protocol.crews import Checkup, CrewDetail, CrewGlimpse, CrewStatus, ListedCrew, Speaker
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.mailbox import Origin, OriginKind, Receipt
from cockpit_server.protocol.operations import crews as operations

handlers = Handlers[CrewSupervisor]()


@handlers.operation
async def list_crews(supervisor: CrewSupervisor, _: operations.ListCrews, caller: Caller) -> operations.CrewList:
    crews = supervisor.crews
    own = crews.roster.of_task(caller.task_id)
    listed: list[ListedCrew | CrewGlimpse] = []
    for crew in crews.roster.by_id.values():
        extras = crews.view_extras(crew)
        view = ListedCrew if own in (None, crew) else CrewGlimpse
        listed.append(view(**dict(views.settings(crews, crew, extras)), state=views.state(crew, extras)))
    return operations.CrewList(crews=listed)


@handlers.operation
async def get_crew(supervisor: CrewSupervisor, get: operations.GetCrew, caller: Caller) -> CrewDetail:
    crew = supervisor.crews.roster.find(get.crew, caller)
    await supervisor.heartbeats.expire_settled(crew)
    return await views.detail(supervisor.crews, crew)


@handlers.operation
async def get_status(supervisor: CrewSupervisor, get: operations.GetCrewStatus, caller: Caller) -> CrewStatus:
    crew = supervisor.crews.roster.find(get.crew, caller)
    await supervisor.heartbeats.expire_settled(crew)
    return await views.status(supervisor.crews, crew)


@handlers.operation
async def check_crew(supervisor: CrewSupervisor, check: operations.CheckCrew, caller: Caller) -> Checkup:
    crew = supervisor.crews.roster.find(check.crew, caller)
    await supervisor.heartbeats.expire_settled(crew)
    return await views.checkup(supervisor.crews, crew)


@handlers.operation
async def declare_settled(supervisor: CrewSupervisor, declare: operations.DeclareSettled, caller: Caller) -> Checkup:
    crew = supervisor.crews.roster.find(declare.crew, caller)
    if declare.next and declare.next <= supervisor.crews.tasks.now():
        raise CockpitError(Code.OPTION_VALUE_INVALID, "The time for the next check has passed already.", field="next")
    await supervisor.heartbeats.declare_settled(crew, declare.next, declare.note)
    return await views.checkup(supervisor.crews, crew)


@handlers.operation
async def get_instructions(
    supervisor: CrewSupervisor, get: operations.GetInstructions, caller: Caller
) -> operations.Instructions:
    home = supervisor.crews.home(supervisor.crews.roster.find(get.crew, caller))
    return operations.Instructions(path=str(home / homes.INSTRUCTIONS), content=homes.instructions(home))


@handlers.operation
async def start_crew(supervisor: CrewSupervisor, start: operations.StartCrew, caller: Caller) -> CrewDetail:
    crews = supervisor.crews
    crew = crews.roster.find(start.crew, caller)
    crews.tasks.lend_environment(crews.roster.task(crew), caller, start.environment)
    sessions.start(crews, crew)
    return await views.detail(crews, crew)


@handlers.operation
async def stop_crew(supervisor: CrewSupervisor, stop: operations.StopCrew, caller: Caller) -> CrewDetail:
    crews = supervisor.crews
    crew = crews.roster.find(stop.crew, caller)
    sessions.stop(crews, crew)
    await crews.tasks.agent_stopped(crews.roster.task(crew))
    return await views.detail(crews, crew)


@handlers.operation
async def restart_crew(supervisor: CrewSupervisor, restart: operations.RestartCrew, caller: Caller) -> CrewDetail:
    crews = supervisor.crews
    crew = crews.roster.find(restart.crew, caller)
    task = crews.roster.task(crew)
    if restart.environment is not None and caller.task_id is None:
        # The new session takes the caller's environment, which may hold an API key that was missing.
        crews.tasks.set_environment(task, None)
    crews.tasks.lend_environment(task, caller, restart.environment)
    sessions.restart(crews, crew)
    return await views.detail(crews, crew)


@handlers.operation
async def retry_delivery(supervisor: CrewSupervisor, retry: operations.RetryDelivery, caller: Caller) -> CrewDetail:
    crews, mailbox = supervisor.crews, supervisor.crews.tasks.mailbox
    crew = crews.roster.find(retry.crew, caller)
    task = crews.roster.task(crew)
    if retry.message_id is not None:
        async with crews.tasks.sending(task.id):
            message = await mailbox.get(task, retry.message_id)
            if message.receipt is Receipt.UNCONFIRMED:
                mailbox.put_first(task, message)
            elif message.receipt is not Receipt.QUEUED:
                raise CockpitError(Code.MESSAGE_NOT_QUEUED, f"{message.id} needs no retry: it is {message.receipt}.")
    sessions.end_backoff(crews, crew)
    return await views.detail(crews, crew)


@handlers.operation
async def send_to_crew(supervisor: CrewSupervisor, send: operations.SendToCrew, caller: Caller) -> operations.Queued:
    crews = supervisor.crews
    crew, text, origin = crews.roster.find(send.crew, caller), send.text.replace("\0", ""), caller.origin
    if not text.strip():
        raise CockpitError(Code.TEXT_REQUIRED, "There is no text to send.")
    if caller.task_id and crews.roster.of_task(caller.task_id):
        text = wrap("task_message", text, task_id=caller.task_id, task=crews.tasks.get(caller.task_id).name)
        origin = Origin(kind=OriginKind.CREW, task_id=caller.task_id, speaker=Speaker.NOBODY)
    crews.tasks.lend_environment(crews.roster.task(crew), caller, send.environment)
    key = send.send_key and f"send {caller.task_id} {send.send_key}"
    message_id, mailbox = keyed_id("msg", crew.id, key), crews.tasks.mailbox
    async with crews.tasks.sending(crew.task_id):
        message = await mailbox.find(crews.roster.task(crew), message_id) if key else None
        if message is None:
            mailbox.check_room(crews.roster.task(crew))
            message = crews.post(crew, text, origin, message_id=message_id)
    return operations.Queued(crew_id=crew.id, task_id=crew.task_id, message=message.model_copy())
