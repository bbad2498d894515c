from functools import partial
from typing import Any

from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.features.crews.service import Crews
from cockpit_server.features.crews.table import Need
from cockpit_server.integrations.browser import identities, tabs
from cockpit_server.integrations.browser.service import Browsers
from cockpit_server.protocol.operation import Call
from cockpit_server.protocol.operations import browsers as operations
from cockpit_server.tasks.browser_identities import Holder
from cockpit_server.tasks.builder import Assembly, Stage
from cockpit_server.tasks.permission_checks import Wish


async def wire_browsers(assembly: Assembly, crews: Crews) -> None:
    """Opening a page reaches the network, and an assignment lends logins. So a confined task waits for both."""
    browsers, registry, guard = Browsers(crews.tasks), crews.tasks.registry, assembly.guard
    of_tasks = Holder(partial(identities.usages_by_tasks, registry), partial(identities.replace_in_tasks, registry))
    browsers.identities.holders.append(of_tasks)
    assembly.mount(browsers, identities.handlers, tabs.handlers)

    async def settle(call: Call[Any], caller: Caller) -> None:
        """So that the guard and the owner judge the identity and the task that are meant."""
        if isinstance(call, operations.OpenTab):
            call.browser_identity = browsers.identities.by_id[tabs.checked_identity(browsers, call, caller)].name
        elif isinstance(call, operations.AssignIdentity):
            call.task_id = call.task_id or caller.task_id
            call.identity = browsers.identities.find(call.identity).name

    assembly.check(Stage.SETTLING, settle)
    guard.harmless(operations.TakeScreenshot, operations.CloseTab, operations.CreateIdentity)
    guard.judges(operations.OpenTab, lambda call, _: (f"open a page in the browser, as {call.browser_identity}", ""))
    guard.judges(operations.AssignIdentity, partial(_assignment_wish, browsers))
    crews.table.on_own_task(Need.OWNER, operations.AssignIdentity)
    assembly.run(browsers.running())


def _assignment_wish(browsers: Browsers, assign: operations.AssignIdentity, caller: Caller) -> Wish | None:
    record, identity = browsers.tasks.registry.get(assign.task_id or ""), browsers.identities.find(assign.identity)
    if record.id == caller.task_id and (assign.how == "remove" or identity.id in record.browser_identity_ids):
        return None
    return f"change the browser identities of {record.name}", ""
