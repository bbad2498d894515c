"""The operations on Crews."""

import asyncio
import io
import shutil
import sys
from pathlib import Path

from cockpit_server.core import attachments
from cockpit_server.core.dispatch import Caller, Handlers, keyed_id
from cockpit_server.features.asks import Asks
from cockpit_server.features.crews import choices, homes, permission_checks, sessions, views
from cockpit_server.features.crews.prompts import wrap
from cockpit_server.features.crews.record import CrewRecord, SessionConfig
from cockpit_server.features.crews.service import Crews, LifecycleChange
from cockpit_server.features.crews.supervisor import CrewSupervisor
from cockpit_server.protocol.agents import ApprovalMode, UiMode
from cockpit_server.protocol.crews import Checkup, CrewDetail, CrewGlimpse, CrewStatus, ListedCrew, Speaker
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.mailbox import Origin, OriginKind, Receipt
from cockpit_server.protocol.operations import crews as operations
from cockpit_server.protocol.text import one_line
from cockpit_server.settings import environment
from cockpit_server.tasks.builder import ServerBuilder, Stage
from cockpit_server.tasks.record import TaskRecord

handlers = Handlers[CrewSupervisor]()
_OPEN_SECONDS = 3  # an opener that has not failed by then is showing the folder
_ICON_PIXELS = 256


# Reading, running and sending


@handlers.operation
async def list_crews(supervisor: CrewSupervisor, _: operations.ListCrews, caller: Caller) -> operations.CrewList:
    crews = supervisor.crews
    own = crews.store.of_task(caller.task_id)
    listed: list[ListedCrew | CrewGlimpse] = []
    for crew in crews.store.by_id.values():
        extras = crews.view_extras(crew)
        view = ListedCrew if own in (None, crew) else CrewGlimpse
        listed.append(view(**dict(views.settings(crews, crew, extras)), state=views.state(crew, extras)))
    return operations.CrewList(crews=listed)


@handlers.operation
async def get_crew(supervisor: CrewSupervisor, get: operations.GetCrew, caller: Caller) -> CrewDetail:
    crew = supervisor.crews.store.find(get.crew, caller)
    await supervisor.heartbeats.expire_settled(crew)
    return await views.detail(supervisor.crews, crew)


@handlers.operation
async def get_status(supervisor: CrewSupervisor, get: operations.GetCrewStatus, caller: Caller) -> CrewStatus:
    crew = supervisor.crews.store.find(get.crew, caller)
    await supervisor.heartbeats.expire_settled(crew)
    return await views.status(supervisor.crews, crew)


@handlers.operation
async def check_crew(supervisor: CrewSupervisor, check: operations.CheckCrew, caller: Caller) -> Checkup:
    crew = supervisor.crews.store.find(check.crew, caller)
    await supervisor.heartbeats.expire_settled(crew)
    return await views.checkup(supervisor.crews, crew)


@handlers.operation
async def declare_settled(supervisor: CrewSupervisor, declare: operations.DeclareSettled, caller: Caller) -> Checkup:
    crew = supervisor.crews.store.find(declare.crew, caller)
    if declare.next and declare.next <= supervisor.crews.tasks.now():
        raise CockpitError(Code.OPTION_VALUE_INVALID, "The time for the next check has passed already.", field="next")
    await supervisor.heartbeats.declare_settled(crew, declare.next, declare.note)
    return await views.checkup(supervisor.crews, crew)


@handlers.operation
async def get_instructions(
    supervisor: CrewSupervisor, get: operations.GetInstructions, caller: Caller
) -> operations.Instructions:
    home = supervisor.crews.home(supervisor.crews.store.find(get.crew, caller))
    return operations.Instructions(path=str(home / homes.INSTRUCTIONS), content=homes.instructions(home))


@handlers.operation
async def start_crew(supervisor: CrewSupervisor, start: operations.StartCrew, caller: Caller) -> CrewDetail:
    crews = supervisor.crews
    crew = crews.store.find(start.crew, caller)
    crews.tasks.lend_environment(crews.store.task(crew), caller, start.environment)
    sessions.start(crews, crew)
    return await views.detail(crews, crew)


@handlers.operation
async def stop_crew(supervisor: CrewSupervisor, stop: operations.StopCrew, caller: Caller) -> CrewDetail:
    crews = supervisor.crews
    crew = crews.store.find(stop.crew, caller)
    sessions.stop(crews, crew)
    await crews.tasks.agent_stopped(crews.store.task(crew))
    return await views.detail(crews, crew)


@handlers.operation
async def restart_crew(supervisor: CrewSupervisor, restart: operations.RestartCrew, caller: Caller) -> CrewDetail:
    crews = supervisor.crews
    crew = crews.store.find(restart.crew, caller)
    task = crews.store.task(crew)
    if restart.environment is not None and caller.task_id is None:
        # The new session takes the caller's environment, which may hold an API key that was missing.
        crews.tasks.set_environment(task, None, keep_folders=False)
    crews.tasks.lend_environment(task, caller, restart.environment)
    sessions.restart(crews, crew)
    return await views.detail(crews, crew)


@handlers.operation
async def retry_delivery(supervisor: CrewSupervisor, retry: operations.RetryDelivery, caller: Caller) -> CrewDetail:
    crews, mailbox = supervisor.crews, supervisor.crews.tasks.mailbox
    crew = crews.store.find(retry.crew, caller)
    task = crews.store.task(crew)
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
    crew, text, origin = crews.store.find(send.crew, caller), send.text.replace("\0", ""), caller.origin
    if not text.strip():
        raise CockpitError(Code.TEXT_REQUIRED, "There is no text to send.")
    if caller.task_id and crews.store.of_task(caller.task_id):
        text = wrap("task_message", text, task_id=caller.task_id, task=crews.tasks.get(caller.task_id).name)
        origin = Origin(kind=OriginKind.CREW, task_id=caller.task_id, speaker=Speaker.NOBODY)
    crews.tasks.lend_environment(crews.store.task(crew), caller, send.environment)
    key = send.send_key and f"send {caller.task_id} {send.send_key}"
    message_id, mailbox = keyed_id("msg", crew.id, key), crews.tasks.mailbox
    async with crews.tasks.sending(crew.task_id):
        message = await mailbox.find(crews.store.task(crew), message_id) if key else None
        if message is None:
            mailbox.check_room(crews.store.task(crew))
            message = crews.post(crew, text, origin, message_id=message_id)
    return operations.Queued(crew_id=crew.id, task_id=crew.task_id, message=message.model_copy())


# Creating, changing and removing


@handlers.operation
async def create_crew(supervisor: CrewSupervisor, create: operations.CreateCrew, caller: Caller) -> CrewDetail:
    crews, tasks = supervisor.crews, supervisor.crews.tasks
    crew_id = keyed_id("crew", caller.task_id, create.create_key)
    async with tasks.lock(crew_id):
        if earlier := crews.store.by_id.get(crew_id):
            return await views.detail(crews, earlier)
        name, inherited = choices.resolve_name(create.name), tasks.environment_of(caller, create.environment)
        spec = choices.resolve_agent(tasks, create.agent_type, inherited)
        mode = choices.resolve_mode(spec, create.approval_mode, ApprovalMode.AUTO)
        crew = CrewRecord(id=crew_id, task_id=tasks.new_id(), approval_mode=mode)
        home = crews.home(crew)
        task = TaskRecord(
            id=crew.task_id,
            name=name,
            kept_by=crew.id,
            created_at=tasks.now(),
            last_activity_at=tasks.now(),
            directory=str(home),
            agent_type=spec.name,
            ui_mode=UiMode.VISUAL,
            approval_mode=mode,
            has_started=True,  # if the session cannot start, it is retried and the Crew still exists
            inherited_environment=inherited,
        )
        config = choices.resolve_session_config(tasks, task, SessionConfig.of(task, None, home), create, spec, home)
        await homes.create(tasks.spawner, home, name)
        task = task.model_copy(update={**dict(config), "project_id": config.project_in(tasks.projects.by_id)})
        tasks.add(task, "")
        crews.store.add(crew)
        supervisor.heartbeats.schedule(crew)
        crews.save(crew)
    return await views.detail(crews, crew)


@handlers.operation
async def update_crew(supervisor: CrewSupervisor, update: operations.UpdateCrew, caller: Caller) -> CrewDetail:
    crews, tasks = supervisor.crews, supervisor.crews.tasks
    crew = crews.store.find(update.crew, caller)
    async with tasks.lock(crew.id):
        task, old = crews.store.task(crews.store.find(crew.id)), crews.session_config(crew)
        name = task.name if update.name is None else choices.resolve_name(update.name)
        wanted = old.agent_type if update.agent_type is None else update.agent_type
        spec = choices.resolve_agent(tasks, wanted, environment.inheritable(task.environment))
        mode = choices.resolve_mode(spec, update.approval_mode, crew.approval_mode)
        config = choices.resolve_session_config(tasks, task, old, update, spec, crews.home(crew))
        heartbeat = choices.resolve_heartbeat(crew.heartbeat, update)
        # An agent that is about to be replaced still finishes its turn, so switch it too if it supports the mode.
        if update.approval_mode and mode in task.interface.approval_modes:
            await sessions.set_mode(crews, crew, mode)

        if crew.retry and (config != old or update.approval_mode):  # the change may fix the failure, so retry now
            crew.retry = None
        tasks.relabel(task, name=name)
        crew.approval_mode, crew.member_trust = mode, update.member_trust or crew.member_trust
        if heartbeat != crew.heartbeat:
            crew.heartbeat = heartbeat
            supervisor.heartbeats.schedule(crew)
        if config.needs_new_process(task):
            crew.next_config = config
        else:
            crew.next_config = None
            tasks.select_model(task, config.selection)
            tasks.relabel(task, project_id=config.project_in(tasks.projects.by_id))
        crews.save(crew)
        sessions.apply_pending_changes(crews, crew)
    return await views.detail(crews, crew)


@handlers.operation
async def set_instructions(
    supervisor: CrewSupervisor, change: operations.SetInstructions, caller: Caller
) -> operations.Instructions:
    crews, tasks = supervisor.crews, supervisor.crews.tasks
    crew, text = crews.store.find(change.crew, caller), change.content.replace("\0", "")
    async with tasks.lock(crew.id):
        task = crews.store.task(crews.store.find(crew.id))
        await homes.set_instructions(tasks.spawner, crews.home(crew), text, change.replaces)
        if caller.task_id == task.id:
            tasks.transcripts.note(task, f"{task.name} changed its {homes.INSTRUCTIONS}.")
        crews.store.save(crew)
    return operations.Instructions(path=str(crews.home(crew) / homes.INSTRUCTIONS), content=text)


@handlers.operation
async def set_icon(supervisor: CrewSupervisor, change: operations.SetCrewIcon, caller: Caller) -> CrewDetail:
    crews = supervisor.crews
    crew = crews.store.find(change.crew, caller)
    picture = None if change.image is None else await asyncio.to_thread(_square_icon, change.image)
    for hook in crews.before_icon_change:
        await hook(crew, picture)
    _save_icon(crews.icon(crews.store.find(crew.id)), picture)
    crews.store.save(crew)
    return await views.detail(crews, crew)


@handlers.operation
async def open_home(supervisor: CrewSupervisor, wanted: operations.OpenHome, caller: Caller) -> operations.CrewHome:
    crews = supervisor.crews
    home = crews.home(crews.store.find(wanted.crew, caller))
    process_group = crews.tasks.spawner.process_group(home, crews.tasks.environment_of(caller, wanted.environment))
    try:
        opener = await process_group.spawn(["open" if sys.platform == "darwin" else "xdg-open", str(home)])
        _, errors = await asyncio.wait_for(opener.communicate(), _OPEN_SECONDS)
        if opener.returncode:
            raise OSError(one_line(errors.decode(errors="replace"), 200) or "the file manager refused")
    except TimeoutError:
        pass
    except OSError as error:
        raise CockpitError(Code.OPEN_FAILED, f"Cannot open {home}: {error}.", home=str(home)) from None
    return operations.CrewHome(home=str(home))


@handlers.operation
async def remove_crew(
    supervisor: CrewSupervisor, remove: operations.RemoveCrew, caller: Caller
) -> operations.RemovedCrew:
    crews, tasks = supervisor.crews, supervisor.crews.tasks
    crew = crews.store.find(remove.crew, caller)
    async with tasks.lock(crew.id):
        task = crews.store.task(crews.store.find(crew.id))
        crews.announce(crew, LifecycleChange.REMOVED)
        crews.store.remove(crew)
        tasks.complete(task, "")
        tasks.remove(task)
    await tasks.store.settled()
    await tasks.agent_stopped(task)
    for folder in (tasks.media_folder(task), tasks.home.conversations / task.id):
        shutil.rmtree(folder, ignore_errors=True)
    home = crews.home(crew)
    return operations.RemovedCrew(id=crew.id, home=str(home), home_trashed=await asyncio.to_thread(homes.trash, home))


def _square_icon(path: str) -> bytes:
    """The centre of the image, as a PNG."""
    from PIL import Image, ImageOps  # slow to import, and seldom needed

    attachments.examine([path], attachments.FOR_PROMPT)
    drawn = io.BytesIO()
    try:
        with Image.open(path) as image:
            ImageOps.fit(ImageOps.exif_transpose(image).convert("RGBA"), (_ICON_PIXELS, _ICON_PIXELS)).save(
                drawn, "PNG"
            )
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise CockpitError(Code.MEDIA_INVALID, f"Cannot use {path} as an icon: {error}.") from None
    return drawn.getvalue()


def _save_icon(path: Path, picture: bytes | None) -> None:
    if picture is None:
        path.unlink(missing_ok=True)
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(picture)


async def wire_crews(builder: ServerBuilder, asks: Asks) -> CrewSupervisor:
    supervisor = CrewSupervisor(Crews(builder.tasks, asks), builder.dispatcher)
    await supervisor.load()
    builder.mount(supervisor, handlers)
    permission_checks.register(builder.checks, supervisor.crews)
    builder.add_policy(Stage.JUDGING, supervisor.expect_end_of_child)
    builder.add_policy(Stage.ADMITTED, supervisor.sync_crew_with_task)
    builder.services["Crews"] = lambda: any(crew.running for crew in supervisor.crews.store.by_id.values())
    builder.run(supervisor.running())
    return supervisor
