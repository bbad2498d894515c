from cockpit_server.host.agents.spec import AgentSpec, Coverage, Interface
from cockpit_server.protocol.agents import ApprovalMode, Capability, UiMode

THINKING_LEVELS = ("off", "minimal", "low", "medium", "high", "xhigh", "max")

PI = AgentSpec(
    name="pi",
    label="Pi",
    program="pi",
    interfaces={
        UiMode.VISUAL: Interface(
            "cockpit_server.host.agents.pi.runtime:PiRuntime",
            capabilities=(
                Capability.APPROVALS,
                Capability.QUESTIONS,
                Capability.CANCEL,
                Capability.STEER,
                Capability.COMPACT,
                Capability.CLEAR,
                Capability.MODELS,
                Capability.IMAGES,
                Capability.SYSTEM_PROMPT,
                Capability.TOOL_LISTS,
                Capability.SKILLS,
                Capability.STEPS,
            ),
            approval_modes=(ApprovalMode.SUPERVISED, ApprovalMode.ACCEPT_EDITS, ApprovalMode.FULL_ACCESS),
            coverage=Coverage(("*",), filters_searches=True),
            efforts=THINKING_LEVELS,
            service_tiers=("standard", "fast"),
        )
    },
    install_hint="npm install -g @earendil-works/pi-coding-agent",
    sign_in_hint="pi auth login PROVIDER",
    nesting_markers=(
        "AI_AGENT",
        "COCKPIT_PI_MCP_SERVER",
        "PI_CODING_AGENT",
        "PI_MODEL",
        "PI_PROVIDER",
        "PI_REASONING_LEVEL",
        "PI_SESSION_FILE",
        "PI_SESSION_ID",
    ),
)
