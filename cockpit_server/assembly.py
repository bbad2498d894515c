"""Adds every feature and integration to a server, and hands each what it needs of the others."""

from cockpit_server.core.dispatch import Dispatcher
from cockpit_server.features.asks import wire_asks
from cockpit_server.features.autoruns.handlers import wire_autoruns
from cockpit_server.features.checks.handlers import wire_checks
from cockpit_server.features.crews.handlers import wire_crews
from cockpit_server.features.digest import wire_digest
from cockpit_server.features.fleets.handlers import wire_fleets
from cockpit_server.features.folder_trust.handlers import wire_folder_trust
from cockpit_server.features.hooks.handlers import wire_hooks
from cockpit_server.features.landing.service import wire_landing
from cockpit_server.features.notices import wire_notices
from cockpit_server.features.overview import Stopping, wire_overview
from cockpit_server.features.pages import wire_pages
from cockpit_server.features.panels import wire_panels
from cockpit_server.features.review.service import wire_review
from cockpit_server.features.routing import wire_routing
from cockpit_server.features.rules.handlers import wire_rules
from cockpit_server.features.search import wire_search
from cockpit_server.features.shell import wire_shell
from cockpit_server.features.specialists.handlers import wire_specialists
from cockpit_server.features.studio.service import wire_studio
from cockpit_server.features.suggestions import wire_suggestions
from cockpit_server.features.talk.handlers import wire_talk
from cockpit_server.features.worktrees.handlers import wire_worktrees
from cockpit_server.host.rules.cockpit_commands import CommandTable
from cockpit_server.integrations.browser.wiring import wire_browsers
from cockpit_server.integrations.discord.client.wiring import wire_discord_logins
from cockpit_server.integrations.discord.crew_chat.wiring import wire_crew_chat
from cockpit_server.integrations.discord.relay.wiring import wire_relay
from cockpit_server.integrations.forge.wiring import wire_forges
from cockpit_server.integrations.panes import wire_panes
from cockpit_server.integrations.remote.wiring import wire_remote
from cockpit_server.permissions import Permissions
from cockpit_server.tables import TABLES
from cockpit_server.tasks.builder import Activity, ServerBuilder, Stage
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.service import TaskService
from cockpit_server.tasks.wiring import wire_tasks


async def assemble(
    dispatcher: Dispatcher, tasks: TaskService, stopping: Stopping, commands: CommandTable
) -> list[Activity]:
    """Load each feature from the store, and mount its operations."""
    await tasks.store.check(TABLES)
    builder = ServerBuilder(Tasks(tasks), dispatcher)
    await wire_tasks(builder, tasks)
    asks = await wire_asks(builder)
    rooms = await wire_talk(builder)
    overview = await wire_overview(builder, asks, rooms, stopping)
    review = await wire_review(builder)
    landings = await wire_landing(builder, review)
    await wire_checks(builder, landings, stopping)
    wire_worktrees(builder)
    rules = await wire_rules(builder, commands)
    await wire_routing(builder)
    await wire_search(builder)
    # The permissions are made last, since they need the Crews and every check.
    await wire_specialists(builder, lambda changes, caller: permissions.check_changes(changes, caller))
    await wire_panes(builder)
    await wire_studio(builder, overview.show)
    await wire_suggestions(builder)
    await wire_shell(builder)
    await wire_digest(builder, asks)

    supervisor = await wire_crews(builder, asks)
    crews = supervisor.crews
    logins = await wire_discord_logins(builder)
    await wire_crew_chat(builder, crews, logins)
    await wire_autoruns(builder, crews, overview.autoruns_needing_attention)
    await wire_relay(builder, asks, logins)
    await wire_notices(builder)
    await wire_pages(builder)
    await wire_panels(builder, asks, overview.show)
    await wire_remote(builder)
    await wire_browsers(builder)
    await wire_forges(builder, landings)
    await wire_fleets(builder, crews, review)
    await wire_folder_trust(builder)
    await wire_hooks(builder, asks)  # last, so that `app.ready` finds the server ready

    permissions = Permissions(dispatcher, builder.checks, rules, supervisor)
    builder.add_policy(Stage.JUDGING, permissions.check)
    dispatcher.policies += builder.policies()
    return builder.activities
