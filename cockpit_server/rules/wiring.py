from functools import partial

from cockpit_server.rules import handlers
from cockpit_server.rules.service import Rules
from cockpit_server.tasks.assembly import Assembly, Stage


async def wire_rules(assembly: Assembly) -> None:
    rules = Rules(assembly.tasks)
    await rules.load()
    assembly.mount(rules, handlers.handlers)
    assembly.check(Stage.JUDGING, partial(handlers.refuse_gap, rules))
