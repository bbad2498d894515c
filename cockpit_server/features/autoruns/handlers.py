"""The operations on Autoruns."""

from collections.abc import Mapping
from dataclasses import dataclass

from cockpit_server.core.dispatch import Caller, Handlers, keyed_id
from cockpit_server.features.autoruns import drafts
from cockpit_server.features.autoruns.permission_checks import AutorunChecks
from cockpit_server.features.autoruns.record import AutorunRecord
from cockpit_server.features.autoruns.runner import Runner, Scheduler, TaskCompleter
from cockpit_server.features.autoruns.store import AutorunStore
from cockpit_server.features.crews.service import Crews
from cockpit_server.protocol import limits
from cockpit_server.protocol.autoruns import Autorun
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations import autoruns as operations
from cockpit_server.protocol.operations.autoruns import AutorunList, DeletedAutoruns, RunList, TriggeredRun
from cockpit_server.settings import environment
from cockpit_server.tasks.builder import ServerBuilder


@dataclass(frozen=True)
class Autoruns:
    store: AutorunStore
    runner: Runner
    checks: AutorunChecks


handlers = Handlers[Autoruns]()


@handlers.operation
async def create_autorun(autoruns: Autoruns, create: operations.CreateAutorun, caller: Caller) -> Autorun:
    store = autoruns.store
    if earlier := store.by_id.get(keyed_id("auto", caller.task_id, create.create_key)):
        return store.view(earlier)
    if len(store.by_id) >= limits.AUTORUNS:
        message = f"There are {limits.AUTORUNS} Autoruns already. See `cockpit autorun delete --finished-once`."
        raise CockpitError(Code.AUTORUN_LIMIT_REACHED, message)
    return _save(autoruns, drafts.for_create(store, create, caller), caller)


@handlers.operation
async def update_autorun(autoruns: Autoruns, update: operations.UpdateAutorun, caller: Caller) -> Autorun:
    store = autoruns.store
    if not update.model_dump(exclude_none=True, exclude={"autorun_id", "environment"}):
        raise CockpitError(Code.OPTION_REQUIRED, "Say what should change. See `cockpit autorun update --help`.")
    async with store.lock(update.autorun_id):
        return _save(autoruns, drafts.for_edit(store, store.get(update.autorun_id), update, caller), caller)


@handlers.operation
async def toggle_autorun(autoruns: Autoruns, toggle: operations.ToggleAutorun, caller: Caller) -> Autorun:
    store = autoruns.store
    async with store.lock(toggle.autorun_id):
        record = drafts.for_toggle(store, store.get(toggle.autorun_id), toggle, caller)
        _lend_environment(record, caller, toggle.environment)
        store.save(record)
    return store.view(record)


@handlers.operation
async def run_autorun(autoruns: Autoruns, wanted: operations.RunAutorun, caller: Caller) -> TriggeredRun:
    autoruns.store.tasks.require_may_delegate(caller)
    _lend_environment(autoruns.store.get(wanted.autorun_id), caller, wanted.environment)
    run = await autoruns.runner.run_now(wanted.autorun_id, caller)
    return TriggeredRun(**dict(run), autorun_id=wanted.autorun_id)


@handlers.operation
async def delete_autoruns(autoruns: Autoruns, delete: operations.DeleteAutoruns, caller: Caller) -> DeletedAutoruns:
    store, deleted = autoruns.store, []
    for autorun_id in _ids_to_delete(store, delete, caller):
        async with store.lock(autorun_id):
            if record := store.by_id.get(autorun_id):
                store.remove(record)
                deleted.append(autorun_id)
    return DeletedAutoruns(deleted=deleted)


@handlers.operation
async def list_autoruns(autoruns: Autoruns, _: operations.ListAutoruns, caller: Caller) -> AutorunList:
    store = autoruns.store
    return AutorunList(autoruns=list(map(store.view, store.by_id.values())), cursor=store.tasks.events.cursor)


@handlers.operation
async def get_autorun(autoruns: Autoruns, get: operations.GetAutorun, caller: Caller) -> Autorun:
    return autoruns.store.view(autoruns.store.get(get.autorun_id))


@handlers.operation
async def list_runs(autoruns: Autoruns, wanted: operations.ListRuns, caller: Caller) -> RunList:
    return RunList(runs=await autoruns.store.runs(autoruns.store.get(wanted.autorun_id)))


def _save(autoruns: Autoruns, record: AutorunRecord, caller: Caller) -> Autorun:
    autoruns.checks.check_crew(record, caller)
    autoruns.store.save(record)
    return autoruns.store.view(record)


def _lend_environment(record: AutorunRecord, caller: Caller, sent: Mapping[str, str] | None) -> None:
    """An Autorun that lost its environment when Cockpit stopped takes the owner's."""
    if record.environment is None and sent is not None and caller.task_id is None:
        record.environment = environment.inheritable(sent)


def _ids_to_delete(store: AutorunStore, delete: operations.DeleteAutoruns, caller: Caller) -> list[str]:
    if delete.autorun_id is not None:
        if delete.finished_once or delete.target_crew:
            raise CockpitError(Code.OPTION_CONFLICT, "Name one Autorun, or give --finished-once.")
        return [store.get(delete.autorun_id).id]
    if not delete.finished_once:
        raise CockpitError(Code.OPTION_REQUIRED, "Name one Autorun, or give --finished-once.")
    finished = [record for record in store.by_id.values() if record.is_finished]
    if delete.target_crew:
        crew = store.crew_store.find(delete.target_crew, caller)
        return [record.id for record in finished if record.target_id == crew.id]
    if not delete.confirm:
        message = f"This would delete {len(finished)} of the Autoruns, whoever made them. Add --confirm."
        raise CockpitError(Code.CONFIRMATION_REQUIRED, message, autorunIds=[record.id for record in finished])
    return [record.id for record in finished]


async def wire_autoruns(builder: ServerBuilder, crews: Crews, needing_attention: set[str]) -> None:
    """The ids in `needing_attention` are kept up to date, for the server's snapshot."""
    store, completer = AutorunStore(crews, needing_attention), TaskCompleter(crews.tasks, builder.dispatcher)
    await store.load()
    await completer.load()
    runner, checks = Runner(store, completer), AutorunChecks(store)
    checks.register(builder.checks)
    builder.mount(Autoruns(store, runner, checks), handlers)
    builder.services["Autoruns"] = lambda: any(record.due_at for record in store.by_id.values())
    builder.run(completer.running())
    builder.run(Scheduler(runner).running())
