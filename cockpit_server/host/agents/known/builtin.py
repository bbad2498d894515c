import sys

from cockpit_server.host.agents.builtin import providers
from cockpit_server.host.agents.spec import AgentSpec, Coverage, Interface
from cockpit_server.protocol.agents import ApprovalMode, Capability, UiMode

BUILTIN = AgentSpec(
    name="cockpit",
    label="Cockpit Agent",
    program=sys.executable,
    # Neither a task's folder nor its PYTHONPATH may decide what is imported.
    arguments=("-E", "-P", "-m", "cockpit_server.host.agents.builtin.program"),
    interfaces={
        UiMode.VISUAL: Interface(
            "cockpit_server.host.agents.builtin.runtime:BuiltinRuntime",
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
            efforts=providers.EFFORTS,
            service_tiers=providers.TIERS,
        )
    },
    install_hint="it comes with Cockpit",
    takes_ui_mode=False,
    sign_in_hint="cockpit settings set agents.credential.openai --stdin",
    unlisted_models=rf"({'|'.join(providers.PROVIDERS)})/.+",
)
