from pathlib import Path

from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.features.specialists import fitting, prompts
from cockpit_server.features.specialists.front_matter import read_front_matter
from cockpit_server.features.specialists.profiles import all_profiles, caller_context, find_profile
from cockpit_server.features.specialists.service import Specialists
from cockpit_server.features.specialists.store import SpecialistRecord
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.mailbox import Receipt
from cockpit_server.protocol.operations import specialists as operations
from cockpit_server.protocol.specialists import BrokenProfile, Profile, Specialist, SpecialistSummary
from cockpit_server.tasks import phases

handlers = Handlers[Specialists]()


@handlers.operation
async def list_profiles(specialists: Specialists, call: operations.ListProfiles, caller: Caller) -> operations.Profiles:
    context = caller_context(specialists.tasks, caller, call.folder, call.environment)
    found = [_as_listed(specialists, each) for each in all_profiles(context)]
    shown = [each for each in found if isinstance(each, Profile) and (call.all or not each.hidden)]
    return operations.Profiles(
        profiles=[profile.model_copy(update={"instructions": None}) for profile in shown],
        broken=[each for each in found if isinstance(each, BrokenProfile)],
        may_delegate=specialists.tasks.may_delegate(caller),
    )


@handlers.operation
async def get_profile(specialists: Specialists, call: operations.GetProfile, caller: Caller) -> Profile:
    return find_profile(caller_context(specialists.tasks, caller, call.folder, call.environment), call.name)


@handlers.operation
async def list_specialists(
    specialists: Specialists, call: operations.ListSpecialists, caller: Caller
) -> list[SpecialistSummary]:
    store = specialists.store
    shown = (
        each for each in store.by_id.values() if call.all or each.conversation_id or not store.task(each).completed_at
    )
    return list(map(store.summary, shown))


@handlers.operation
async def get_specialist(specialists: Specialists, call: operations.GetSpecialist, caller: Caller) -> Specialist:
    return await specialists.store.view(_find_specialist(specialists, call, caller))


@handlers.operation
async def wait_for_specialist(
    specialists: Specialists, call: operations.WaitForSpecialist, caller: Caller
) -> operations.Findings:
    store, named = specialists.store, _find_specialist(specialists, call, caller)
    async for _ in store.changes.each(named.task_id, call.timeout):
        store.task(named)  # it may have been removed
        group = store.group(named)
        asking = [each for each in group if call.until_approval and phases.awaits_approval(store.task(each))]
        if (has_finished := all(map(store.has_finished, group))) or asking:
            break
    views = await store.views(group)
    return operations.Findings(
        **dict(views[group.index(asking[0])] if asking else views[0]),
        timeout=not (has_finished or asking),
        comparison=views if named.compared_with else [],
        text=prompts.result(views, removed=[]) if has_finished else None,
    )


@handlers.operation
async def cancel_specialist(specialists: Specialists, call: operations.CancelSpecialist, caller: Caller) -> Specialist:
    tasks, named = specialists.tasks, _find_specialist(specialists, call, caller)
    task = specialists.store.task(named)
    if not (task.turn or phases.has_mail_due(task)):
        raise CockpitError(Code.TASK_NO_ACTIVE_TURN, f"{task.id} has no turn in flight.")
    tasks.mailbox.mark_all(task, Receipt.QUEUED, Receipt.UNDELIVERABLE, "cancelled")
    if task.turn:
        await tasks.cancel(task, task.turn)
    return await specialists.store.view(named)


def _as_listed(specialists: Specialists, found: Profile | BrokenProfile) -> Profile | BrokenProfile:
    if isinstance(found, Profile) and (problem := fitting.agent_problem(found, specialists.tasks.settings)):
        line = read_front_matter(Path(found.path))[0]["runtime"].line
        return BrokenProfile(name=found.name, path=found.path, line=line, problem=problem)
    return found


def _find_specialist(specialists: Specialists, call: operations.OneSpecialist, caller: Caller) -> SpecialistRecord:
    return specialists.store.find(call.specialist, caller_context(specialists.tasks, caller, call.folder).project)
