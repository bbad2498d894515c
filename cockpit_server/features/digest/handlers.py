from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.core.dispatch.handlers import Handlers
from cockpit_server.features.asks.service import Asks
from cockpit_server.features.digest import news
from cockpit_server.protocol.operations.tracking import Digest, GetDigest, GetUsage, UsageReport

handlers = Handlers[Asks]()


@handlers.operation
async def get_digest(asks: Asks, get: GetDigest, caller: Caller) -> Digest:
    return await news.gather(asks, get.since)


@handlers.operation
async def get_usage(asks: Asks, get: GetUsage, caller: Caller) -> UsageReport:
    return await asks.tasks.usage.report(get)
