"""How one agent differs from the rest. The defaults are the protocol as it is written."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cockpit_server.host.agents.acp.ask_rules import OwnRule
from cockpit_server.host.agents.acp.requests import Understood
from cockpit_server.host.agents.runtime import Launch, Selection
from cockpit_server.host.agents.spec import AgentSpec
from cockpit_server.host.agents.wire.process import Json


@dataclass(frozen=True)
class Start:
    """What is added to the program, its environment, and the call that opens the conversation."""

    arguments: Sequence[str] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    for_cockpit: Mapping[str, str] = field(default_factory=dict)  # what Cockpit's MCP server gets instead
    meta: Json = field(default_factory=dict)
    has_system_prompt: bool = False  # if not, that goes before the conversation's first prompt
    own_rules: Sequence[OwnRule] = ()
    own_folders: Sequence[Path] = ()  # with its skills and saved tool output, which it may read in every mode
    servers: Sequence[str] = ()  # the names of its MCP servers, where a tool's name does not show them


async def _as_it_is(launch: Launch) -> Start:
    return Start()


@dataclass(frozen=True)
class Quirks:
    spec: AgentSpec | None = None
    prepare: Callable[[Launch], Awaitable[Start]] = _as_it_is
    instructions: Sequence[str] = ()  # the files that it skips in a folder that is not trusted
    client_meta: Json = field(default_factory=dict)
    sign_in_method: str | None = None  # takes up a login that the agent has already
    asking_mode: str | None = None  # the session mode in which it asks
    compact_commands: tuple[str, ...] = ()  # the first that it advertises, or else the only one
    embeds_history: bool = True  # where it says that it takes embedded resources
    lost_session: str = "not found"  # a pattern in its refusal to load one that does not exist
    reason_field: str | None = None  # where in a denial's `_meta` the reason goes; without it, in a further prompt
    requests: Mapping[str, Callable[[Json], Understood]] = field(default_factory=dict)  # its own, by method
    selection: Callable[[Selection, Sequence[str]], Selection] = lambda chosen, models: chosen
