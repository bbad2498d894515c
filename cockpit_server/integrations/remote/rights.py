"""What a task may do on another machine, and what another machine may do here."""

from fnmatch import fnmatchcase
from typing import Any

from cockpit_server.core.dispatch.callers import Caller, keyed_id
from cockpit_server.core.dispatch.dispatcher import Dispatcher
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operation import Call, Change, Role
from cockpit_server.protocol.operations.devices import ChangeHost, Relayed
from cockpit_server.protocol.operations.lifecycle import CreateTask, FindCreatedTask
from cockpit_server.protocol.operations.specialists import Delegate
from cockpit_server.tasks import planning
from cockpit_server.tasks.service import Tasks

# What `--host` and the app need. Settings, rules, credentials, Crews and other machines stay with the owner.
# It also bounds what a task of this machine may call on another.
_OPEN_TO_DEVICES = (
    *("task.*", "queue.*", "transcript.*", "terminal.*", "answer.*", "specialists.*", "conversation.find"),
    *("ask.list", "ask.get", "ask.answer", "ask.close"),
    *("autorun.*", "fleet.*", "hooks.*"),
    *("account.list", "account.create", "account.rename", "account.remove", "agent.list", "agent.models"),
    *("server.info", "server.snapshot", "events.follow", "inbox.get", "inbox.counts", "devices.self"),
)


def is_open_to_devices(name: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in _OPEN_TO_DEVICES)


async def check_outgoing(dispatcher: Dispatcher, tasks: Tasks, call: Call[Any], caller: Caller) -> None:
    """The other machine takes a task for the owner, so this one judges. The guard holds each change."""
    if not isinstance(call, Relayed) or caller.task_id is None:
        return
    inner = dispatcher.calls.get(call.call)
    if inner is None or Role.TASK not in inner.callers or not is_open_to_devices(call.call):
        raise CockpitError(Code.FORBIDDEN, f"Only the owner may call {call.call} on another host, not a task.")
    if issubclass(inner, Change) and not isinstance(call, ChangeHost):
        raise CockpitError(Code.INVALID_REQUEST, f"{call.call} is a change.")
    if inner in (CreateTask, Delegate):
        planning.require_may_delegate(tasks, caller)


async def scope_create_key(call: Call[Any], caller: Caller) -> None:
    """The same key from another machine, or from another of its tasks, is another key."""
    keyed = call.task if isinstance(call, Delegate) else call
    if caller.device and isinstance(keyed, CreateTask | FindCreatedTask) and keyed.create_key:
        keyed.create_key = keyed_id("key", caller.device, keyed.create_key)
