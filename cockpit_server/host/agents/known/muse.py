from cockpit_server.host.agents.spec import AgentSpec, Interface
from cockpit_server.protocol.agents import ApprovalMode, Capability, UiMode

CONTRIBUTOR = "-contributor"  # ends the id of a model in Muse Code's contributor programme

MUSE = AgentSpec(
    name="muse",
    label="Muse Code",
    program="muse",
    interfaces={
        UiMode.VISUAL: Interface(
            "cockpit_server.host.agents.muse.runtime:MuseRuntime",
            capabilities=(
                Capability.APPROVALS,
                Capability.QUESTIONS,
                Capability.CANCEL,
                Capability.COMPACT,
                Capability.CLEAR,
                Capability.MODELS,
                Capability.IMAGES,
                Capability.SYSTEM_PROMPT,
            ),
            # It never asks before an edit in its folder.
            approval_modes=(ApprovalMode.ACCEPT_EDITS, ApprovalMode.FULL_ACCESS),
            efforts=("none", "minimal", "low", "medium", "high", "xhigh", "max", "ultra"),
        )
    },
    install_hint="see Meta's instructions for Muse Code",
    sign_in_hint="muse login",
    provider="meta",
    unlisted_models=r".+",
    opt_in_models=(CONTRIBUTOR, "agents.museContributorModelsEnabled"),
)
