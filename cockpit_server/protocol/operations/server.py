"""The server as a whole: its state, its events, the agents that it knows, and stopping it."""

from cockpit_server.protocol.agents import AgentInfo, ModelChoice
from cockpit_server.protocol.asks import Ask
from cockpit_server.protocol.events import Event
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import Change, Count, Environment, Query, Retry, Subscription
from cockpit_server.protocol.operations.settings import SettingValue
from cockpit_server.protocol.rights import ForTask, Rights
from cockpit_server.protocol.talk import RoomSummary
from cockpit_server.protocol.tasks import DailyUsage, Task
from cockpit_server.protocol.workspaces import Project


class ServerInfo(Model):
    version: str
    pid: int
    home: str
    cursor: int  # of the newest event
    open_apps: int
    live_tasks: int  # those that a stop would cut short: a turn, a terminal's program, a merge or a background command
    services: list[str] = []  # what else works only while the server runs, in words, such as "remote access"
    is_outdated: bool = False  # another version has been installed since it started
    is_foreground: bool = False  # somebody else supervises it, so it restarts within its own process


class GetServerInfo(Query[ServerInfo]):
    op = "server.info"
    rights = Rights(task=ForTask.ALLOWED, device=True)


class StopServer(Change[ServerInfo]):
    """End the server and every task's processes. The answer comes first."""

    op = "server.stop"
    retry = Retry.UNRECORDED
    only_if_idle: bool = False  # refuse, rather than cut something short


class RestartServer(Change[ServerInfo]):
    """End the server, and leave every agent and terminal running for the next one. The answer comes first.

    It is refused with `task_turn_in_flight` while a task is being merged.
    """

    op = "server.restart"
    retry = Retry.UNRECORDED


class AwaitIdle(Query[ServerInfo]):
    """Answers once no turn, terminal's program or merge runs. It does not wait for an agent's background command."""

    op = "server.await-idle"


class Snapshot(Model):
    cursor: int
    tasks: list[Task]  # all but the completed ones, oldest first
    projects: list[Project]
    asks: list[Ask]  # the open ones, oldest first
    rooms: list[RoomSummary]
    settings: dict[str, SettingValue]
    setting_problems: dict[str, str] = {}  # what in settings.toml cannot work, by key; under "" if it is unreadable
    today: DailyUsage
    autoruns_needing_attention: list[str] = []
    is_outdated: bool = False


class GetSnapshot(Query[Snapshot]):
    op = "server.snapshot"
    rights = Rights(task=ForTask.ALLOWED, device=True)


class FollowEvents(Subscription[Event]):
    op = "events.follow"
    rights = Rights(task=ForTask.ALLOWED, device=True)
    since: Count | None = None  # None: from now on
    task_id: str | None = None


class ListAgents(Query[list[AgentInfo]]):
    op = "agent.list"
    rights = Rights(task=ForTask.ALLOWED, device=True)
    environment: Environment | None = None  # whose PATH to search
    check_sign_in: bool = False  # starts each installed agent for a moment to ask it


class ListModels(Query[list[ModelChoice]]):
    """The agent's own catalogue. The first call starts the agent for a moment to ask it."""

    op = "agent.models"
    rights = Rights(task=ForTask.ALLOWED, device=True)
    agent_type: str
    environment: Environment | None = None
