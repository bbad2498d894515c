from cockpit_server.features.asks.handlers import handlers
from cockpit_server.features.asks.service import Asks
from cockpit_server.protocol.operations.asks import AnswerAsk, CloseAsks, CreateAsk
from cockpit_server.tasks.builder import Assembly


async def wire_asks(assembly: Assembly) -> Asks:
    asks, registry = Asks(assembly.tasks), assembly.tasks.registry
    await asks.load()
    assembly.mount(asks, handlers)
    assembly.guard.harmless(CreateAsk, CloseAsks)
    assembly.guard.directs(AnswerAsk, lambda answer, _: [registry.get(asks.get_open(answer.ask_id).task_id)])
    return asks
