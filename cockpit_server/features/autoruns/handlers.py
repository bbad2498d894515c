from collections.abc import Mapping
from dataclasses import dataclass

from cockpit_server.core.dispatch import Caller, Handlers, keyed_id
from cockpit_server.features.autoruns import drafts
from cockpit_server.features.autoruns.permission_checks import AutorunChecks
from cockpit_server.features.autoruns.record import AutorunRecord
from cockpit_server.features.autoruns.runner import Runner
from cockpit_server.features.autoruns.store import Book
from cockpit_server.protocol import limits
from cockpit_server.protocol.autoruns import Autorun
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations import autoruns as operations
from cockpit_server.protocol.operations.autoruns import AutorunList, DeletedAutoruns, RunList, TriggeredRun
from cockpit_server.settings import environment


@dataclass(frozen=True)
class Autoruns:
    book: Book
    runner: Runner
    trust: AutorunChecks


handlers = Handlers[Autoruns]()


@handlers.operation
async def create_autorun(autoruns: Autoruns, create: operations.CreateAutorun, caller: Caller) -> Autorun:
    book = autoruns.book
    if earlier := book.by_id.get(keyed_id("auto", caller.task_id, create.create_key)):
        return book.view(earlier)
    if len(book.by_id) >= limits.AUTORUNS:
        message = f"There are {limits.AUTORUNS} Autoruns already. See `cockpit autorun delete --finished-once`."
        raise CockpitError(Code.AUTORUN_LIMIT_REACHED, message)
    return _save(autoruns, drafts.created(book, create, caller), caller)


@handlers.operation
async def update_autorun(autoruns: Autoruns, update: operations.UpdateAutorun, caller: Caller) -> Autorun:
    book = autoruns.book
    if not update.model_dump(exclude_none=True, exclude={"autorun_id", "environment"}):
        raise CockpitError(Code.OPTION_REQUIRED, "Say what should change. See `cockpit autorun update --help`.")
    async with book.lock(update.autorun_id):
        return _save(autoruns, drafts.edited(book, book.get(update.autorun_id), update, caller), caller)


@handlers.operation
async def toggle_autorun(autoruns: Autoruns, toggle: operations.ToggleAutorun, caller: Caller) -> Autorun:
    book = autoruns.book
    async with book.lock(toggle.autorun_id):
        record = drafts.toggled(book, book.get(toggle.autorun_id), toggle, caller)
        _lend_environment(record, caller, toggle.environment)
        book.save(record)
    return book.view(record)


@handlers.operation
async def run_autorun(autoruns: Autoruns, wanted: operations.RunAutorun, caller: Caller) -> TriggeredRun:
    autoruns.book.tasks.require_may_delegate(caller)
    _lend_environment(autoruns.book.get(wanted.autorun_id), caller, wanted.environment)
    run = await autoruns.runner.run_now(wanted.autorun_id, caller)
    return TriggeredRun(**dict(run), autorun_id=wanted.autorun_id)


@handlers.operation
async def delete_autoruns(autoruns: Autoruns, delete: operations.DeleteAutoruns, caller: Caller) -> DeletedAutoruns:
    book, deleted = autoruns.book, []
    for autorun_id in _named(book, delete, caller):
        async with book.lock(autorun_id):
            if record := book.by_id.get(autorun_id):
                book.remove(record)
                deleted.append(autorun_id)
    return DeletedAutoruns(deleted=deleted)


@handlers.operation
async def list_autoruns(autoruns: Autoruns, _: operations.ListAutoruns, caller: Caller) -> AutorunList:
    book = autoruns.book
    return AutorunList(autoruns=list(map(book.view, book.by_id.values())), cursor=book.tasks.events.cursor)


@handlers.operation
async def get_autorun(autoruns: Autoruns, get: operations.GetAutorun, caller: Caller) -> Autorun:
    return autoruns.book.view(autoruns.book.get(get.autorun_id))


@handlers.operation
async def list_runs(autoruns: Autoruns, wanted: operations.ListRuns, caller: Caller) -> RunList:
    return RunList(runs=await autoruns.book.runs(autoruns.book.get(wanted.autorun_id)))


def _save(autoruns: Autoruns, record: AutorunRecord, caller: Caller) -> Autorun:
    autoruns.trust.check_crew(record, caller)
    autoruns.book.save(record)
    return autoruns.book.view(record)


def _lend_environment(record: AutorunRecord, caller: Caller, sent: Mapping[str, str] | None) -> None:
    """One that lost its environment in a restart takes the owner's."""
    if record.environment is None and sent is not None and caller.task_id is None:
        record.environment = environment.inheritable(sent)


def _named(book: Book, delete: operations.DeleteAutoruns, caller: Caller) -> list[str]:
    if delete.autorun_id is not None:
        if delete.finished_once or delete.target_crew:
            raise CockpitError(Code.OPTION_CONFLICT, "Name one Autorun, or give --finished-once.")
        return [book.get(delete.autorun_id).id]
    if not delete.finished_once:
        raise CockpitError(Code.OPTION_REQUIRED, "Name one Autorun, or give --finished-once.")
    finished = [record for record in book.by_id.values() if record.is_finished]
    if delete.target_crew:
        crew = book.crews.roster.find(delete.target_crew, caller)
        return [record.id for record in finished if record.target_id == crew.id]
    if not delete.confirm:
        message = f"This would delete {len(finished)} of the Autoruns, whoever made them. Add --confirm."
        raise CockpitError(Code.CONFIRMATION_REQUIRED, message, autorunIds=[record.id for record in finished])
    return [record.id for record in finished]
