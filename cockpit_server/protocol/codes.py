"""Every error code, and which of them end a command with another status than 1."""

from enum import StrEnum, auto


class Code(StrEnum):
    # The call as written
    UNKNOWN_COMMAND = auto()
    UNKNOWN_OPERATION = auto()
    UNKNOWN_OPTION = auto()
    UNEXPECTED_ARGUMENT = auto()
    INVALID_OPTION = auto()
    INVALID_REQUEST = auto()
    OPTION_REQUIRED = auto()
    OPTION_REPEATED = auto()
    OPTION_CONFLICT = auto()
    OPTION_UNSUPPORTED = auto()
    INPUT_SOURCE_CONFLICT = auto()
    STDIN_NO_INPUT = auto()
    FILE_UNREADABLE = auto()
    INVALID_ENCODING = auto()
    INPUT_TOO_LARGE = auto()
    TEXT_REQUIRED = auto()
    MEDIA_INVALID = auto()
    MEDIA_TOO_LARGE = auto()
    MEDIA_TYPE_UNSUPPORTED = auto()

    # The server and who calls it
    TASK_SERVER_UNREACHABLE = auto()
    SERVER_NOT_RESPONDING = auto()
    OUTCOME_UNKNOWN = auto()
    SERVER_ALREADY_RUNNING = auto()
    SERVER_START_FAILED = auto()
    STORE_DAMAGED = auto()
    STORE_TOO_NEW = auto()
    STORE_UNAVAILABLE = auto()
    DISK_ERROR = auto()
    BACKUP_FAILED = auto()
    BACKUP_INVALID = auto()
    EVENTS_EXPIRED = auto()
    INTERNAL_ERROR = auto()
    AUTHENTICATION_FAILED = auto()
    INSTANCE_MISMATCH = auto()
    FORBIDDEN = auto()
    OWNER_DENIED = auto()
    TERMINAL_REQUIRED = auto()
    MULTIPLEXER_REQUIRED = auto()
    PANE_FAILED = auto()

    # Creating tasks
    DIRECTORY_NOT_FOUND = auto()
    UNKNOWN_AGENT = auto()
    AGENT_NOT_INSTALLED = auto()
    AGENT_ERROR = auto()
    INVALID_MODEL = auto()
    INVALID_EFFORT = auto()
    INVALID_SERVICE_TIER = auto()
    TASK_NESTING_TOO_DEEP = auto()
    TASK_CREATE_NOT_FOUND = auto()
    TASK_CREATE_INTERRUPTED = auto()
    TASK_CREATE_OUTCOME_UNKNOWN = auto()
    SMART_ROUTING_NOT_CONFIGURED = auto()
    SMART_ROUTING_NO_CANDIDATES = auto()
    SMART_ROUTING_FAILED = auto()
    SMART_ROUTING_TIMEOUT = auto()
    SMART_ROUTING_INVALID_CHOICE = auto()

    # A task's state
    TASK_NOT_FOUND = auto()
    TASK_CONTEXT_REQUIRED = auto()
    TASK_COMPLETED = auto()
    TASK_NOT_COMPLETED = auto()
    TASK_NEEDS_RESUME = auto()
    TASK_LAUNCH_FAILED = auto()
    TASK_NOT_LAUNCH_FAILED = auto()
    TASK_START_FAILED = auto()
    TASK_START_RETRY_UNAVAILABLE = auto()
    TASK_RECONNECT_UNSUPPORTED = auto()
    TASK_HAS_NO_TERMINAL = auto()
    TASK_QUEUE_FULL = auto()
    MESSAGE_NOT_FOUND = auto()
    MESSAGE_NOT_QUEUED = auto()
    MESSAGE_NOT_EDITABLE = auto()
    ANSWER_NOT_FOUND = auto()

    # Turns
    TURN_LIFECYCLE_UNSUPPORTED = auto()
    TURN_LIFECYCLE_ACTION_UNSUPPORTED = auto()
    TASK_NO_PENDING_APPROVAL = auto()
    TASK_NO_PENDING_QUESTION = auto()
    TASK_NO_ACTIVE_TURN = auto()
    TASK_TURN_IN_FLIGHT = auto()
    TASK_REQUEST_NOT_FOUND = auto()
    TASK_REQUEST_KIND_MISMATCH = auto()
    TASK_REQUESTS_UNAVAILABLE = auto()
    TASK_CLEAR_CONFIRMATION_REQUIRED = auto()
    TASK_APPROVAL_MODE_INVALID = auto()
    TASK_ANSWER_REQUIRED = auto()
    TASK_ANSWER_COUNT_MISMATCH = auto()
    TASK_ANSWER_QUESTION_NOT_FOUND = auto()
    TASK_ANSWER_MULTIPLE_NOT_ALLOWED = auto()
    TASK_ANSWER_CHOICE_INVALID = auto()
    TASK_ANSWER_UNSUPPORTED_REQUEST = auto()

    # Accounts, and moving a conversation
    ACCOUNT_NOT_FOUND = auto()
    AMBIGUOUS_ACCOUNT = auto()
    ACCOUNT_EXISTS = auto()
    ACCOUNT_IN_USE = auto()
    ACCOUNT_READ_ONLY = auto()
    ACCOUNT_EXHAUSTED = auto()
    ACCOUNTS_UNSUPPORTED = auto()
    NO_SIGNED_IN_ACCOUNT = auto()
    CONFIRMATION_REQUIRED = auto()
    AGENT_SWITCH_UNSUPPORTED = auto()
    AGENT_SWITCH_FAILED = auto()
    BRANCH_UNSUPPORTED = auto()
    BRANCH_STOP_CONFIRMATION_REQUIRED = auto()
    BRANCH_DIRECTORY_BUSY = auto()
    CONVERSATION_NOT_FOUND = auto()
    AMBIGUOUS_CONVERSATION = auto()
    TAKEOVER_UNSUPPORTED = auto()
    TASK_NOT_TAKEN_OVER = auto()

    # Fleets
    FLEET_NOT_FOUND = auto()
    FLEET_INVALID = auto()
    FLEET_ARGUMENT_INVALID = auto()
    FLEET_RUN_NOT_FOUND = auto()
    FLEET_RUN_ACTIVE = auto()
    FLEET_RUN_ENDED = auto()
    FLEET_NODE_NOT_FOUND = auto()
    FLEET_NODE_ACTIVE = auto()
    FLEET_NODE_NOT_ACTIVE = auto()
    FLEET_NODE_FAILED = auto()
    FLEET_OUTPUT_INVALID = auto()
    FLEET_ITERATIONS_EXHAUSTED = auto()

    # Asks and Talk rooms
    ASK_NOT_FOUND = auto()
    ASK_INVALID = auto()
    ASK_QUESTIONS_INVALID = auto()
    ASK_DUPLICATE_CHOICE = auto()
    ASK_LIMIT_REACHED = auto()
    ASK_UNSUPPORTED_TASK = auto()
    ASK_ANSWER_REQUIRED = auto()
    ASK_ANSWER_INVALID = auto()
    ASK_CHOICE_INVALID = auto()
    ASK_QUESTION_NOT_FOUND = auto()
    ROOM_NOT_FOUND = auto()
    ROOM_CLOSED = auto()
    ROOM_PAUSED = auto()
    ROOM_FULL = auto()
    NOT_A_PARTICIPANT = auto()
    NAME_TAKEN = auto()
    CALL_UNSUPPORTED = auto()
    CALL_TIMEOUT = auto()
    CALL_FAILED = auto()

    # Diffs and merges
    NOT_A_REPOSITORY = auto()
    TASK_HAS_NO_WORKTREE = auto()
    DIFF_FAILED = auto()
    DIFF_CHANGED = auto()
    TURN_NOT_FOUND = auto()
    REWIND_CONFLICT = auto()
    REWIND_FAILED = auto()
    REWIND_UNSUPPORTED = auto()
    NO_CHECKPOINT = auto()
    NOTHING_TO_UNDO = auto()
    MERGE_CONFLICT = auto()
    MERGE_TARGET_DIRTY = auto()
    MERGE_TARGET_INVALID = auto()
    MERGE_BLOCKED = auto()
    MERGE_FAILED = auto()
    CHECK_FAILED = auto()
    CHECK_CANCELLED = auto()
    CHECK_NOT_RUN = auto()
    NO_CHECK = auto()
    NOT_QUEUED = auto()
    COMMIT_FAILED = auto()
    LANDING_CANCELLED = auto()
    HOOK_REFUSED = auto()
    PASSPHRASE_REQUIRED = auto()
    SUBMODULE_WORK = auto()

    # Forges
    NO_REMOTE = auto()
    FORGE_UNSUPPORTED = auto()
    FORGE_LOGIN_REQUIRED = auto()
    FORGE_UNAVAILABLE = auto()
    FORGE_RATE_LIMITED = auto()
    FORGE_NOT_FOUND = auto()
    FORGE_REFUSED = auto()
    FETCH_FAILED = auto()
    PUSH_FAILED = auto()
    NOTHING_TO_PUSH = auto()
    NO_PULL_REQUEST = auto()
    FEEDBACK_NOT_FOUND = auto()
    FORK_NOT_TRUSTED = auto()

    # Projects, worktrees, system prompts and settings
    PROJECT_NOT_FOUND = auto()
    AMBIGUOUS_PROJECT = auto()
    FOLDER_NOT_IN_PROJECT = auto()
    PROJECT_NEEDS_FOLDER = auto()
    TASK_NOT_MOVABLE = auto()
    WORKTREE_FAILED = auto()
    NO_SETUP_PENDING = auto()
    SYSTEM_PROMPT_NOT_FOUND = auto()
    SYSTEM_PROMPT_EXISTS = auto()
    SYSTEM_PROMPT_READ_ONLY = auto()
    UNKNOWN_SETTING = auto()
    INVALID_SETTING = auto()
    SETTINGS_FILE_INVALID = auto()

    # Specialists
    PROFILE_NOT_FOUND = auto()
    PROFILE_INVALID = auto()
    PROFILE_HIDDEN = auto()
    PROFILE_MISMATCH = auto()
    SKILL_NOT_FOUND = auto()
    SPECIALIST_NOT_FOUND = auto()
    RESTRICTION_UNSUPPORTED = auto()
    RECURSIVE_DELEGATION = auto()
    REVIEW_CONTEXT_REQUIRED = auto()
    INSUFFICIENT_MODELS_FOR_COMPARE = auto()
    COMPARE_DISALLOWED_FOR_AGENT = auto()
    RESUME_UNSUPPORTED_FOR_COMPARE = auto()

    # Hooks and browsers
    HOOK_NOT_FOUND = auto()
    HOOK_INVALID = auto()
    HOOK_LIMIT_REACHED = auto()
    BROWSER_IDENTITY_NOT_FOUND = auto()
    BROWSER_IDENTITY_EXISTS = auto()
    BROWSER_IDENTITY_IN_USE = auto()
    BROWSER_IDENTITY_READ_ONLY = auto()
    BROWSER_IDENTITY_IS_PRIMARY = auto()
    BROWSER_IDENTITY_NOT_ASSIGNED = auto()
    BROWSER_NOT_INSTALLED = auto()
    BROWSER_FAILED = auto()
    BROWSER_URL_INVALID = auto()
    BROWSER_NAVIGATION_FAILED = auto()
    BROWSER_TAB_NOT_FOUND = auto()
    BROWSER_TAB_LIMIT_REACHED = auto()

    # Notices and pages
    DISPLAY_NOT_FOUND = auto()
    DISPLAY_LIMIT_REACHED = auto()
    HTML_NOT_FOUND = auto()
    HTML_ACTION_NOT_FOUND = auto()

    # Studios
    STUDIO_NOT_FOUND = auto()
    STUDIO_TOOLCHAIN_MISSING = auto()
    STUDIO_MANIFEST_INVALID = auto()
    ARTIFACT_NOT_FOUND = auto()
    PICTUREBOOK_EXPORT_FAILED = auto()

    # Approval rules
    RULE_INVALID = auto()
    RULE_NOT_FOUND = auto()
    RULE_LIMIT_REACHED = auto()
    RULE_DENIED = auto()
    RULE_NOT_ENFORCEABLE = auto()
    KEYRING_UNAVAILABLE = auto()

    # Folder trust
    FOLDER_NOT_TRUSTED = auto()
    CONFIGURATION_CHANGED = auto()

    # Other machines
    HOST_UNREACHABLE = auto()
    HOST_NOT_SUPPORTED = auto()
    HOST_INVALID = auto()
    DEVICE_NOT_FOUND = auto()
    DEVICES_FILE_INVALID = auto()
    CERTIFICATE_CHANGED = auto()
    PAIRING_CODE_INVALID = auto()
    PAIRING_LOCKED = auto()
    REMOTE_ACCESS_DISABLED = auto()
    REMOTE_ACCESS_RUNNING = auto()
    REMOTE_ACCESS_FAILED = auto()

    # Crews
    CREW_REQUIRED = auto()
    CREW_NOT_FOUND = auto()
    CREW_AMBIGUOUS = auto()
    CREW_FAILED = auto()
    NAME_REQUIRED = auto()
    AGENT_INVALID = auto()
    APPROVAL_MODE_UNSUPPORTED = auto()
    APPROVAL_MODE_NOT_APPLIED = auto()
    HEARTBEAT_HOURS_INVALID = auto()
    HEARTBEAT_INTERVAL_INVALID = auto()
    INSTRUCTIONS_TOO_LONG = auto()
    INSTRUCTIONS_CHANGED = auto()
    GIT_UNAVAILABLE = auto()
    OPEN_FAILED = auto()
    INVALID_ARGUMENTS = auto()
    OPTION_VALUE_INVALID = auto()
    PAYLOAD_TOO_LARGE = auto()
    COCKPIT_UNREACHABLE = auto()
    CREW_SESSION_REQUIRED = auto()
    FORBIDDEN_FROM_CREW = auto()
    NOT_ALLOWED_FOR_CREW = auto()
    OWNER_REQUEST_REQUIRED = auto()
    OWNER_CONFIRMATION_REQUESTED = auto()
    EXCEEDS_CREW_APPROVAL_MODE = auto()
    APPROVAL_REQUIRES_OWNER = auto()
    TASK_OWNED_BY_CREW = auto()
    TASK_UNVERIFIED = auto()
    ROUTE_NOT_FOUND = auto()

    # Autoruns and the Ask relay
    AUTORUN_NOT_FOUND = auto()
    AUTORUN_LIMIT_REACHED = auto()
    SCHEDULE_INVALID = auto()
    RELAY_NOT_CONNECTED = auto()

    # Chats
    PLATFORM_INVALID = auto()
    PLATFORM_UNAVAILABLE = auto()
    CONNECTION_NOT_FOUND = auto()
    CREDENTIALS_REQUIRED = auto()
    TOKEN_INVALID = auto()
    INTENT_DISABLED = auto()
    APP_IN_USE = auto()
    SETUP_STEP_INVALID = auto()
    SETUP_CHANGED = auto()
    PENDING_NOT_FOUND = auto()
    AUDIENCE_CONFIRMATION_REQUIRED = auto()
    CHANNEL_NOT_FOUND = auto()
    NOT_CONNECTED = auto()
    INVALID_ID = auto()
    TEXT_TOO_LONG = auto()
    FILE_NOT_FOUND = auto()
    FILE_TOO_LARGE = auto()
    MISSING_PERMISSION = auto()
    NOT_FOUND = auto()
    RATE_LIMITED = auto()
    REQUEST_FAILED = auto()


# The same call can succeed later.
WRONG_STATE = frozenset(
    {
        Code.ACCOUNT_EXHAUSTED,
        Code.ACCOUNT_IN_USE,
        Code.ASK_LIMIT_REACHED,
        Code.BRANCH_DIRECTORY_BUSY,
        Code.BRANCH_STOP_CONFIRMATION_REQUIRED,
        Code.BROWSER_IDENTITY_IN_USE,
        Code.BROWSER_TAB_LIMIT_REACHED,
        Code.CALL_TIMEOUT,
        Code.DISPLAY_LIMIT_REACHED,
        Code.FLEET_NODE_ACTIVE,
        Code.FLEET_NODE_NOT_ACTIVE,
        Code.FLEET_RUN_ACTIVE,
        Code.FLEET_RUN_ENDED,
        Code.MERGE_BLOCKED,
        Code.MERGE_CONFLICT,
        Code.MERGE_TARGET_DIRTY,
        Code.MESSAGE_NOT_QUEUED,
        Code.NO_SETUP_PENDING,
        Code.PAIRING_LOCKED,
        Code.REMOTE_ACCESS_DISABLED,
        Code.REMOTE_ACCESS_RUNNING,
        Code.ROOM_CLOSED,
        Code.ROOM_PAUSED,
        Code.SERVER_ALREADY_RUNNING,
        Code.TASK_COMPLETED,
        Code.TASK_CREATE_INTERRUPTED,
        Code.TASK_LAUNCH_FAILED,
        Code.TASK_NEEDS_RESUME,
        Code.TASK_NO_ACTIVE_TURN,
        Code.TASK_NO_PENDING_APPROVAL,
        Code.TASK_NO_PENDING_QUESTION,
        Code.TASK_NOT_COMPLETED,
        Code.TASK_NOT_LAUNCH_FAILED,
        Code.TASK_NOT_TAKEN_OVER,
        Code.TASK_QUEUE_FULL,
        Code.TASK_REQUEST_KIND_MISMATCH,
        Code.TASK_REQUEST_NOT_FOUND,
        Code.TASK_REQUESTS_UNAVAILABLE,
        Code.TASK_START_RETRY_UNAVAILABLE,
        Code.TASK_TURN_IN_FLIGHT,
    }
)
UNREACHABLE = frozenset(
    {
        Code.TASK_SERVER_UNREACHABLE,
        Code.SERVER_NOT_RESPONDING,
        Code.HOST_UNREACHABLE,
        Code.OUTCOME_UNKNOWN,
        Code.TASK_CREATE_OUTCOME_UNKNOWN,
    }
)
