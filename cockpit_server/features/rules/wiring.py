from functools import partial

from cockpit_server.features.rules import handlers, own_files
from cockpit_server.features.rules.service import Rules
from cockpit_server.tasks.builder import ServerBuilder, Stage


async def wire_rules(builder: ServerBuilder) -> Rules:
    rules, dispatcher = Rules(builder.tasks), builder.dispatcher
    await rules.load()
    builder.mount(rules, handlers.handlers)
    builder.add_policy(Stage.JUDGING, partial(handlers.refuse_gap, rules))

    rules.own_commands.verb_of = dispatcher.verb_of
    dispatcher.check_input = partial(own_files.check_input, rules)
    builder.add_policy(Stage.ARRIVED, partial(own_files.check_call, rules))
    return rules
