from functools import partial

from cockpit_server.features.rules import handlers, own_changes, own_files
from cockpit_server.features.rules.service import Rules
from cockpit_server.tasks.builder import Assembly, Stage


async def wire_rules(assembly: Assembly) -> None:
    rules, dispatcher = Rules(assembly.tasks), assembly.dispatcher
    await rules.load()
    assembly.mount(rules, handlers.handlers)
    assembly.check(Stage.JUDGING, partial(handlers.refuse_gap, rules))

    rules.own_commands.verb_of = dispatcher.verb_of
    dispatcher.check_input = partial(own_files.check_input, rules)
    assembly.check(Stage.ARRIVED, partial(own_files.check_call, rules))
    assembly.guard.holding = partial(own_changes.hold, rules, assembly.guard)
