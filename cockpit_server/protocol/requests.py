"""What a turn can stop and wait for: an approval or a structured question."""

from enum import StrEnum, auto

from cockpit_server.protocol.model import Model, Timestamp
from cockpit_server.protocol.transcript import FileChange


class RequestKind(StrEnum):
    APPROVAL = auto()
    QUESTION = auto()


class RequestType(StrEnum):
    COMMAND_EXECUTION_APPROVAL = auto()
    FILE_CHANGE_APPROVAL = auto()
    PLAN_APPROVAL = auto()  # the detail is Markdown
    TOOL_APPROVAL = auto()
    COCKPIT_APPROVAL = auto()  # the task asks Cockpit for more than its own mode allows
    TOOL_USER_INPUT = auto()
    MCP_ELICITATION = auto()


class Sandbox(StrEnum):
    """Where a command would run."""

    NONE = auto()  # its agent runs commands without one
    INSIDE = auto()
    MAY_LEAVE = auto()


class Option(Model):
    label: str
    description: str = ""


class Question(Model):
    id: str
    header: str = ""
    question: str
    options: list[Option] = []
    multi_select: bool = False
    allow_custom: bool = True
    required: bool = True
    is_secret: bool = False  # its answer goes to the agent, and is stored nowhere


class RequestContent(Model):
    """What is asked. All text is the agent's, unaltered: show it through `text.visible`."""

    kind: RequestKind
    request_type: RequestType
    action: str  # completes "<task> wants to …", as in "run" or "edit app.py"
    detail: str = ""  # the exact command, plan or arguments; for a file change, its paths
    reason: str = ""
    directory: str | None = None  # where the agent stands. For an approval, Cockpit fills in the task's folder
    sandbox: Sandbox | None = None  # set for every command, and for whatever else would leave a sandbox
    tool: str = ""  # for a tool approval, Cockpit adds the name and subject of the call that it holds up
    subject: str = ""
    paths: list[str] = []  # what such a tool acts on
    asked_because: str = ""  # Cockpit's words for the rule or the limit of the mode that holds it up
    needs_person: bool = False  # the agent's own settings ask about this, so no rule of Cockpit's allows it
    changes: list[FileChange] = []
    always: str | None = None  # what approving always would cover; None where it is not on offer. Cockpit sets it
    questions: list[Question] = []

    @property
    def can_be_denied(self) -> bool:
        """A form is the one kind of question that can."""
        return self.kind is RequestKind.APPROVAL or self.request_type is RequestType.MCP_ELICITATION


class TurnRequest(RequestContent):
    request_id: str
    opened_at: Timestamp


class Resolution(StrEnum):
    ALLOWED = auto()
    ALLOWED_ALWAYS = auto()
    DENIED = auto()
    ANSWERED = auto()
    EXPIRED = auto()  # the turn or the agent ended first
