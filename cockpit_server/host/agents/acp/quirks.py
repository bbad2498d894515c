"""The ways in which one agent can differ from the others. The defaults describe the protocol as it is written."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cockpit_server.host.agents.acp.ask_rules import AskRule
from cockpit_server.host.agents.acp.requests import ParsedRequest
from cockpit_server.host.agents.acp.schema import Meta
from cockpit_server.host.agents.runtime import Launch, Selection
from cockpit_server.host.agents.spec import AgentSpec
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.protocol.agents import Capability


@dataclass(frozen=True)
class StartOptions:
    """What is added to the agent's command line, its environment, and the call that opens the conversation."""

    arguments: Sequence[str] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    mcp_environment: Mapping[str, str] = field(default_factory=dict)  # overrides for Cockpit's MCP server
    meta: Meta = field(default_factory=dict)
    has_system_prompt: bool = False  # if not, it is sent ahead of the conversation's first prompt
    ask_rules: Sequence[AskRule] = ()
    readable_folders: Sequence[Path] = ()  # its skills and saved tool output, which it may read in every mode
    notes: Sequence[str] = ()  # for the user, about its settings
    servers: Sequence[str] = ()  # the names of its MCP servers, where a tool's name does not show them


async def _no_options(launch: Launch) -> StartOptions:
    return StartOptions()


@dataclass(frozen=True)
class Quirks:
    spec: AgentSpec | None = None
    prepare: Callable[[Launch], Awaitable[StartOptions]] = _no_options
    instruction_files: Sequence[str] = ()  # those that the agent skips in a folder that is not trusted
    client_meta: Meta = field(default_factory=dict)
    sign_in_method: str | None = None  # the `authenticate` method that reuses an existing login
    asking_mode: str | None = None  # the session mode in which the agent asks for permission
    plan_instructions: str = ""  # sent with each prompt in plan mode
    compact_commands: tuple[str, ...] = ()  # the first that the agent advertises is used, or else the only one
    embeds_history: bool = True  # whether earlier history is sent as a resource, if the agent accepts resources
    takes_images: bool = False  # although it advertises that it does not
    denial_pattern: str = ""  # matches the start of the output of a call that its own rule or plan mode refused
    warning_pattern: str = ""  # finds what the user should read in a line of its error output
    lost_session_pattern: str = "not found"  # matches its error for a conversation that does not exist
    denial_reason_field: str | None = None  # the key in a denial's `_meta`; without one, the reason is a new prompt
    requests: Mapping[str, Callable[[Json], ParsedRequest]] = field(default_factory=dict)  # its extensions, by method
    adjust_selection: Callable[[Selection, Sequence[str]], Selection] = lambda selection, model_ids: selection

    @property
    def can_plan(self) -> bool:
        return bool(self.spec and Capability.PLAN in self.spec.interface.capabilities)
