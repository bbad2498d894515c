from cockpit_server.host.agents.spec import AgentHome, AgentSpec, Coverage, Interface
from cockpit_server.protocol.agents import ApprovalMode, Capability, UiMode

CODEX_HOME = AgentHome(
    "CODEX_HOME",
    ".codex",
    conversations="sessions",
    shared=("config.toml", "AGENTS.md", "prompts", "rules", "skills"),
    keys=("CODEX_API_KEY",),
    base_pattern=rb'"history_base":\{"thread_id":"([\w-]+)"',
)

CODEX = AgentSpec(
    name="codex",
    label="Codex",
    program="codex",
    interfaces={
        UiMode.VISUAL: Interface(
            "cockpit_server.host.agents.codex.runtime:CodexRuntime",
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
                Capability.IMPORT,
            ),
            approval_modes=tuple(ApprovalMode),
            coverage=Coverage(("*",), but=("Search", "Fetch")),  # OpenAI's servers search the web and open pages
            efforts=("low", "medium", "high", "xhigh", "max", "ultra"),
            service_tiers=("standard", "fast", "ultrafast"),
            transplant="codex_inject",
        ),
        UiMode.TERMINAL: Interface("cockpit_server.host.agents.terminal.codex:CodexTerminal"),
    },
    install_hint="npm install -g @openai/codex",
    sign_in_hint="codex login",
    provider="openai",
    home=CODEX_HOME,
    nesting_markers=(
        "CODEX_APPLY_PATCH_PRESERVE_LINE_ENDINGS",
        "CODEX_CI",
        "CODEX_PERMISSION_PROFILE",
        "CODEX_SANDBOX*",
        "CODEX_SESSION_ID",
        "CODEX_THREAD_ID",
        "CODEX_TOOL_CALL_ID",
        "CODEX_VERSION",
    ),
)
