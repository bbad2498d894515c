"""The parts of the integration, put together."""

from cockpit_server.features.landing.service import Landings
from cockpit_server.integrations.forge.forges import Forges
from cockpit_server.integrations.forge.pushing import Pusher
from cockpit_server.integrations.forge.starting import Starter
from cockpit_server.integrations.forge.watcher import Watcher


class PullRequests:
    def __init__(self, landings: Landings) -> None:
        tasks = landings.tasks
        forges = Forges(tasks.now)
        self.watcher = Watcher(tasks, forges)
        self.starter = Starter(tasks, forges, self.watcher)
        self.pusher = Pusher(landings, forges, self.watcher)
