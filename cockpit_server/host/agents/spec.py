"""What an agent can do, as data. Reading it imports no adapter."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import cast

from cockpit_server.host.agents.runtime import Runtime
from cockpit_server.protocol.agents import ApprovalMode, Capability, UiMode


@dataclass(frozen=True)
class Coverage:
    """Which of its tool calls an agent shows the gate, those of its sub-agents included. By default, none."""

    tools: tuple[str, ...] = ()  # patterns for their names in rules, such as "Run", "mcp__*" or "*"
    but: tuple[str, ...] = ()  # names that it does not show after all
    but_in: tuple[ApprovalMode, ...] = ()  # modes in which it may show none
    filters_searches: bool = False  # a search leaves out what `Gate.unreadable` names, and so need not ask
    allows_read_only_commands: bool = False  # it checks commands too, so one that both find only reads may run unasked
    plans_in_read_only_sandbox: bool = False  # so a command that stays inside it may run in plan mode


@dataclass(frozen=True)
class Interface:
    """One way to run an agent."""

    runtime: str  # "module:Class", imported on first use
    capabilities: tuple[Capability, ...] = ()
    approval_modes: tuple[ApprovalMode, ...] = ()
    # The values that it takes, by field of `LaunchOptions`. Other options are refused. For models, see `capabilities`.
    launch_options: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    coverage: Coverage = Coverage()
    # How it takes `Launch.history` and `Launch.forks`. Without a way of its own, it gets `Prompt.history`.
    transplant: str | None = None

    @property
    def efforts(self) -> tuple[str, ...]:
        return self.launch_options.get("effort", ())

    def load(self) -> type[Runtime]:
        return cast(type[Runtime], resolve_name(self.runtime))


@dataclass(frozen=True)
class AgentHome:
    """The folder in which an agent keeps its login. Another folder is another account."""

    variable: str
    default: str  # within the user's home
    conversations: str  # within this folder
    sign_in: tuple[str, ...] = ("login",)  # the arguments of its command for that
    sign_out: tuple[str, ...] = ()  # likewise, if it can keep a login in the system's keychain
    shared: tuple[str, ...] = ()  # the user's configuration in this folder, which holds for all accounts
    # It holds the user's MCP servers together with the login. Unless `variable` is set, it is in the user's home.
    mcp_servers_file: str | None = None
    keys: tuple[str, ...] = ()  # variables that would win over an account's login
    base_pattern: bytes | None = None  # finds, in a conversation's first line, the id of another that it builds on

    def find(self, environment: Mapping[str, str]) -> Path:
        return Path(environment.get(self.variable) or Path(environment.get("HOME") or Path.home(), self.default))


@dataclass(frozen=True)
class AgentSpec:
    name: str
    label: str
    program: str | None  # None: the user's shell
    interfaces: dict[UiMode, Interface]  # the first is the default
    install_hint: str = ""
    sign_in_hint: str = ""
    provider: str = ""
    home: AgentHome | None = None
    takes_ui_mode: bool = True  # False: to name even its only one is a mistake
    keeps_to_modes: bool = True  # False: Cockpit relays what it asks, and cannot know that it asks for everything
    arguments: tuple[str, ...] = ()  # follow `program`; a configured command line replaces both
    allows_crews: bool = True  # False: its terms forbid being reached through other software, such as a chat
    unlisted_models: str | None = None  # a pattern for ids that it takes although its catalogue lacks them
    opt_in_models: tuple[str, str] | None = None  # an ending of ids, and the setting without which they are not listed
    nesting_markers: tuple[str, ...] = ()  # globs for the variables that it sets for its own children

    @property
    def default_ui_mode(self) -> UiMode:
        return next(iter(self.interfaces))

    @property
    def interface(self) -> Interface:
        return self.interfaces[self.default_ui_mode]

    @property
    def can_be_crew(self) -> bool:
        is_governed = self.default_ui_mode is UiMode.VISUAL and bool(self.interface.approval_modes)
        return self.allows_crews and is_governed and Capability.SYSTEM_PROMPT in self.interface.capabilities
