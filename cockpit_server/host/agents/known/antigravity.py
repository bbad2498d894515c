from cockpit_server.host.agents.spec import AgentSpec, Interface
from cockpit_server.protocol.agents import ApprovalMode, Capability, UiMode

EFFORTS = ("low", "medium", "high")

ANTIGRAVITY = AgentSpec(
    name="antigravity",
    label="Antigravity",
    program="agy",
    interfaces={
        UiMode.VISUAL: Interface(
            "cockpit_server.host.agents.antigravity.runtime:AntigravityRuntime",
            capabilities=(Capability.CANCEL, Capability.CLEAR, Capability.MODELS, Capability.SYSTEM_PROMPT),
            # Without its own interface, it asks nothing.
            approval_modes=(ApprovalMode.ACCEPT_EDITS, ApprovalMode.FULL_ACCESS),
            efforts=EFFORTS,
        )
    },
    install_hint="see https://antigravity.google",
    sign_in_hint="agy",
    provider="google",
    allows_crews=False,
)
