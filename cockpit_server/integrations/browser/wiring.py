from functools import partial
from typing import Any

from cockpit_server.core.dispatch import Caller
from cockpit_server.integrations.browser.handlers import checked_identity, handlers, replace_in_tasks, usages_by_tasks
from cockpit_server.integrations.browser.service import Browsers
from cockpit_server.protocol.operation import Call
from cockpit_server.protocol.operations import browsers as operations
from cockpit_server.tasks.browser_identities import IdentityUser
from cockpit_server.tasks.builder import ServerBuilder, Stage
from cockpit_server.tasks.permission_checks import Escalation


async def wire_browsers(builder: ServerBuilder) -> None:
    """A confined task needs approval to open a page, which reaches the network, or to get an identity."""
    browsers, tasks = Browsers(builder.tasks), builder.tasks
    of_tasks = IdentityUser(partial(usages_by_tasks, tasks), partial(replace_in_tasks, tasks))
    browsers.identities.users.append(of_tasks)
    builder.mount(browsers, handlers)

    async def resolve(call: Call[Any], caller: Caller) -> None:
        """Fill in the identity and the task, so that the permission checks and the owner see which are meant."""
        if isinstance(call, operations.OpenTab):
            call.browser_identity = browsers.identities.by_id[checked_identity(browsers, call, caller)].name
        elif isinstance(call, operations.AssignIdentity):
            call.task_id = call.task_id or caller.task_id
            call.identity = browsers.identities.find(call.identity).name

    builder.add_policy(Stage.RESOLVING, resolve)
    builder.checks.escalation[operations.OpenTab] = _escalation_of_opening
    builder.checks.escalation[operations.AssignIdentity] = partial(_escalation_of_assigning, browsers)
    builder.run(browsers.running())


def _escalation_of_opening(call: operations.OpenTab, caller: Caller) -> Escalation:
    return Escalation(f"open a page in the browser, as {call.browser_identity}")


def _escalation_of_assigning(
    browsers: Browsers, assign: operations.AssignIdentity, caller: Caller
) -> Escalation | None:
    record, identity = browsers.tasks.get(assign.task_id or ""), browsers.identities.find(assign.identity)
    if record.id == caller.task_id and (assign.how == "remove" or identity.id in record.browser_identity_ids):
        return None
    return Escalation(f"change the browser identities of {record.name}")
