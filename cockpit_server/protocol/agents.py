"""What an agent is and can do."""

from enum import StrEnum, auto

from cockpit_server.protocol.model import Model, Timestamp


class ApprovalMode(StrEnum):
    """In rising order of what runs unasked."""

    SUPERVISED = "supervised"
    ACCEPT_EDITS = "accept-edits"
    AUTO = "auto"
    FULL_ACCESS = "full-access"

    def exceeds(self, other: "ApprovalMode") -> bool:
        order = list(ApprovalMode)
        return order.index(self) > order.index(other)


class UiMode(StrEnum):
    VISUAL = auto()  # Cockpit speaks the agent's protocol and draws the conversation
    TERMINAL = auto()  # the program draws its own screen


class Capability(StrEnum):
    APPROVALS = auto()
    QUESTIONS = auto()
    CANCEL = auto()
    STEER = auto()
    COMPACT = auto()
    CLEAR = auto()
    GOAL = auto()
    MODELS = auto()
    IMAGES = auto()
    SYSTEM_PROMPT = auto()
    TOOL_LISTS = auto()
    SKILLS = auto()
    STEPS = auto()  # tells when each call to its model has been answered
    IMPORT = auto()  # finds and reads the conversations that it had outside Cockpit
    PLAN = auto()  # has a plan mode
    COMMAND = auto()  # runs a command line, so text sent to it may be executed


class ModelChoice(Model):
    id: str
    label: str
    description: str = ""
    is_default: bool = False
    efforts: list[str] = []
    default_effort: str | None = None
    service_tiers: list[str] = []
    context_tokens: int | None = None


class AgentCommand(Model):
    """A slash command that an agent advertises. It is run by a prompt that begins with "/" and its name."""

    name: str
    description: str = ""
    hint: str = ""  # what may follow the name


class Equipment(Model):
    """What an agent may work with. Tools go by Pi's names: read, grep, find, ls, edit, write and bash."""

    tools: list[str] | None = None  # None: all that it has
    denied_tools: list[str] = []
    skills: list[str] = []  # the paths of their SKILL.md files
    extensions: bool = True  # whether it loads the user's own

    def permits(self, tool: str) -> bool:
        return tool not in self.denied_tools and (self.tools is None or tool in self.tools)


class FoundConversation(Model):
    agent_type: str
    session_id: str
    title: str
    directory: str
    model: str | None = None  # where going on with another would have the agent compact the conversation first
    updated_at: Timestamp


class AgentInfo(Model):
    agent_type: str
    label: str
    installed: bool
    install_hint: str
    ui_modes: list[UiMode]  # the first is the default
    capabilities: list[Capability]  # in the default UI mode, as is the rest
    approval_modes: list[ApprovalMode]
    default_approval_mode: ApprovalMode | None
    efforts: list[str]
    has_accounts: bool = False
    can_be_crew: bool = False
    signed_in: bool | None = None  # None: not asked, or it could not say
    sign_in_hint: str = ""
