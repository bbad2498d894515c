"""Keep accounts, and choose a task's."""

import asyncio
from collections.abc import Mapping

from cockpit_server.core.dispatch import Caller, Handlers
from cockpit_server.host.processes.commands import run_to_end
from cockpit_server.protocol.accounts import AUTO_ACCOUNT, DEFAULT_ACCOUNT, Account
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.accounts import (
    Accounts,
    CreateAccount,
    GetSignIn,
    ListAccounts,
    RemoveAccount,
    RemovedAccount,
    RenameAccount,
    SignIn,
)
from cockpit_server.protocol.operations.moving import GetTaskAccount, SetTaskAccount, TaskAccount
from cockpit_server.protocol.text import one_line
from cockpit_server.settings import environment
from cockpit_server.tasks import conversation, options
from cockpit_server.tasks.accounts import AccountRecord, require_home
from cockpit_server.tasks.logins import is_pinning
from cockpit_server.tasks.moving import agent_switch
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.service import TaskService

handlers = Handlers[TaskService]()
_SIGN_OUT_SECONDS = 60


@handlers.operation
async def list_accounts(tasks: TaskService, wanted: ListAccounts, caller: Caller) -> Accounts:
    inherited = tasks.environment_of(caller, wanted.environment)
    if wanted.agent_type:
        specs = [tasks.settings.agent(wanted.agent_type)]
        require_home(specs[0])
    else:
        specs = [spec for spec in environment.installed_agents(tasks.settings, inherited) if spec.home]
    book, logins = tasks.accounts, tasks.logins
    await asyncio.gather(*(logins.ask(spec, id_, inherited, afresh=True) for spec in specs for id_ in book.ids(spec)))
    return Accounts(accounts=[logins.view(spec, account_id) for spec in specs for account_id in book.ids(spec)])


@handlers.operation
async def create_account(tasks: TaskService, create: CreateAccount, caller: Caller) -> Account:
    spec = tasks.settings.agent(create.agent_type)
    return tasks.logins.view(spec, tasks.accounts.create(spec, create.name).id)


@handlers.operation
async def rename_account(tasks: TaskService, rename: RenameAccount, caller: Caller) -> Account:
    profile = tasks.accounts.find(rename.account, rename.agent_type)
    tasks.accounts.rename(profile, rename.name)
    for record in _users(tasks, profile.id):
        options.set_account(record, tasks.accounts, record.account_id)
        tasks.registry.save(record)
    return tasks.logins.view(tasks.settings.agent(profile.agent_type), profile.id)


@handlers.operation
async def remove_account(tasks: TaskService, remove: RemoveAccount, caller: Caller) -> RemovedAccount:
    profile = tasks.accounts.find(remove.account, remove.agent_type)
    _require_unused(tasks, profile.id)
    if not remove.confirm:
        raise CockpitError(Code.CONFIRMATION_REQUIRED, f"This deletes the login of {profile.name}. Add --confirm.")
    warnings = []
    if cause := await _sign_out(tasks, profile, tasks.environment_of(caller, None)):
        warnings.append(f"{profile.name} could not be signed out, so its login may remain in the keychain. {cause}")
    profile = tasks.accounts.find(profile.id, profile.agent_type)  # Anything may have happened meanwhile.
    _require_unused(tasks, profile.id)
    for record in _users(tasks, profile.id):
        if record.account_id == profile.id:
            options.set_account(record, tasks.accounts, None)
        if record.session_account_id == profile.id:  # the conversation has yet to follow its task
            if session_id := record.session_id:
                inherited = environment.inheritable(record.environment)
                tasks.accounts.copy_conversation(record.spec, session_id, profile.id, record.account_id, inherited)
            conversation.follow_account(record)
        tasks.registry.save(record)
    await tasks.accounts.remove(profile)
    return RemovedAccount(warnings=warnings)


@handlers.operation
async def get_sign_in(tasks: TaskService, wanted: GetSignIn, caller: Caller) -> SignIn:
    if wanted.agent_type is None and wanted.account.casefold() == DEFAULT_ACCOUNT:
        raise CockpitError(Code.OPTION_REQUIRED, "Every agent has a default account. Add --agent-type.")
    spec = tasks.settings.agent(wanted.agent_type or tasks.accounts.find(wanted.account, None).agent_type)
    account_id = tasks.accounts.find_id(wanted.account, spec)
    inherited = environment.inheritable(wanted.environment)
    argv = [*environment.require_program(spec, tasks.settings, inherited), *require_home(spec).sign_in]
    tasks.logins.quota(spec, account_id).served()  # what was held against the old login says nothing of the new
    return SignIn(argv=argv, environment=tasks.accounts.environment(spec, account_id, inherited))


@handlers.operation
async def get_task_account(tasks: TaskService, get: GetTaskAccount, caller: Caller) -> TaskAccount:
    return _view(tasks, tasks.registry.get(get.task_id))


@handlers.operation
async def set_task_account(tasks: TaskService, change: SetTaskAccount, caller: Caller) -> TaskAccount:
    async with tasks.registry.sending(change.task_id):
        record = tasks.registry.get_open(change.task_id)
        require_home(record.spec)
        tasks.lend_environment(record, caller, change.environment)
        account_id = await tasks.logins.choose(record.spec, change.account, environment.inheritable(record.environment))
        # To stop an agent that is only starting would drop the message that it starts for.
        await tasks.registry.until(record, lambda: record.turn is None or record.turn.under_way)
        had_process = tasks.registry.get_open(record.id).has_process
        options.pin_account(record, is_pinning(change.account))
        if record.pins_account or not record.turn:  # "auto" is no reason to cut a turn
            agent_switch.to_account(tasks, record, account_id)
        tasks.registry.save(record)
        if had_process and not record.has_process:
            await tasks.delivery.start(record)
    return _view(tasks, record)


def _require_unused(tasks: TaskService, account_id: str) -> None:
    for record in _users(tasks, account_id):
        if record.account_id == account_id and not record.completed_at:
            message = f"{record.id} uses this account. Move it with `cockpit task account`."
            raise CockpitError(Code.ACCOUNT_IN_USE, message)


async def _sign_out(tasks: TaskService, account: AccountRecord, inherited: Mapping[str, str]) -> str | None:
    """Returns why it failed. A login in the keychain would outlast the account, and only its agent knows its name."""
    spec = tasks.settings.agent(account.agent_type)
    if not (arguments := require_home(spec).sign_out):
        return None
    output = bytearray()

    async def listen(stream: asyncio.StreamReader) -> None:
        output.extend(await stream.read())

    try:
        argv = [*environment.require_program(spec, tasks.settings, inherited), *arguments]
        group = tasks.spawner.process_group(tasks.home.scratch, tasks.accounts.environment(spec, account.id, inherited))
        if await run_to_end(group, argv, listen, _SIGN_OUT_SECONDS) == 0:
            return None
    except TimeoutError:
        return f"{spec.label} did not finish within {_SIGN_OUT_SECONDS} seconds."
    except (CockpitError, OSError) as error:
        return str(error)
    return one_line(output.decode(errors="replace"), 500) or f"{spec.label} gave no reason."


def _users(tasks: TaskService, account_id: str) -> list[TaskRecord]:
    records = tasks.registry.records.values()
    return [record for record in records if account_id in (record.account_id, record.session_account_id)]


def _view(tasks: TaskService, record: TaskRecord) -> TaskAccount:
    return TaskAccount(
        task_id=record.id,
        agent_type=record.agent_type,
        account=tasks.accounts.name(record.account_id),
        account_profile_id=record.account_id,
        account_selection="pinned" if record.pins_account else AUTO_ACCOUNT,
    )
