from cockpit_server.host.agents.spec import AgentHome, AgentSpec, Coverage, Interface
from cockpit_server.protocol.agents import ApprovalMode, Capability, UiMode

CLAUDE_HOME = AgentHome(
    "CLAUDE_CONFIG_DIR",
    ".claude",
    conversations="projects",
    sign_in=("auth", "login"),
    shared=("settings.json", "CLAUDE.md", "agents", "commands", "plugins", "rules", "skills"),
    keys=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
)

CLAUDE = AgentSpec(
    name="claude",
    label="Claude Code",
    program="claude",
    interfaces={
        UiMode.VISUAL: Interface(
            "cockpit_server.host.agents.claude.runtime:ClaudeRuntime",
            capabilities=(
                Capability.APPROVALS,
                Capability.QUESTIONS,
                Capability.CANCEL,
                Capability.STEER,
                Capability.COMPACT,
                Capability.CLEAR,
                Capability.GOAL,
                Capability.MODELS,
                Capability.IMAGES,
                Capability.SYSTEM_PROMPT,
                Capability.TOOL_LISTS,
                Capability.STEPS,
                Capability.IMPORT,
            ),
            approval_modes=tuple(ApprovalMode),
            coverage=Coverage(("*",), may_look=True),
            efforts=("low", "medium", "high", "xhigh", "max", "ultracode"),
            transplant="claude_session_file",
        ),
        UiMode.TERMINAL: Interface("cockpit_server.host.agents.terminal.claude:ClaudeTerminal"),
    },
    install_hint="npm install -g @anthropic-ai/claude-code",
    sign_in_hint="claude auth login",
    provider="anthropic",
    home=CLAUDE_HOME,
    unlisted_models=r"claude-.+",
    nesting_markers=(
        "AI_AGENT",
        "CLAUDECODE",
        "CLAUDE_EFFORT",
        "CLAUDE_PID",
        "CLAUDE_CODE_CHILD_*",
        "CLAUDE_CODE_EAGER_FLUSH",
        "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_CODE_EXECPATH",
        "CLAUDE_CODE_MESSAGING_*",
        "CLAUDE_CODE_PERSONS_COREDUMP_FILTER",
        "CLAUDE_CODE_SDK_READS_SESSION_STATE",
        "CLAUDE_CODE_SESSION_ATTENDED",
        "CLAUDE_CODE_SESSION_ID",
        "CLAUDE_CODE_SSE_PORT",
        "CLAUDE_CODE_STARTER_*",
    ),
)
