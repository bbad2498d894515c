from cockpit_server.features.asks.handlers import handlers
from cockpit_server.features.asks.service import Asks
from cockpit_server.protocol.operations.asks import AnswerAsk
from cockpit_server.tasks.builder import ServerBuilder


async def wire_asks(builder: ServerBuilder) -> Asks:
    asks, tasks = Asks(builder.tasks), builder.tasks
    await asks.load()
    builder.mount(asks, handlers)
    builder.checks.targets[AnswerAsk] = lambda answer, _: [tasks.get(asks.get_open(answer.ask_id).task_id)]
    return asks
