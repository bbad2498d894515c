"""The agents that speak the Agent Client Protocol."""

from cockpit_server.host.agents.spec import AgentHome, AgentSpec, Coverage, Interface
from cockpit_server.protocol.agents import ApprovalMode, Capability, UiMode
from cockpit_server.protocol.rules import EDIT, FIND, LIST, READ, RUN, SEARCH

_ACP_MODES = (ApprovalMode.SUPERVISED, ApprovalMode.ACCEPT_EDITS, ApprovalMode.FULL_ACCESS)
_ACP_CAPABILITIES = (
    Capability.APPROVALS,
    Capability.CANCEL,
    Capability.CLEAR,
    Capability.MODELS,
    Capability.SYSTEM_PROMPT,
)
_ACP_TOOLS = (RUN, EDIT, READ, SEARCH, FIND, LIST, "Fetch", "Delegate", "Skill")

GROK_HOME = AgentHome(
    "GROK_HOME",
    ".grok",
    conversations="sessions",
    shared=("config.toml", "trusted_folders.toml", "AGENTS.md", "agents", "rules", "skills"),
    keys=("XAI_API_KEY",),
)
QWEN_HOME = AgentHome(
    "QWEN_HOME", ".qwen", conversations="projects", sign_in=(), shared=("QWEN.md", "agents", "rules", "skills")
)
QODER_HOME = AgentHome(
    "QODER_CONFIG_DIR",
    ".qoder",
    conversations="projects",
    shared=("AGENTS.md", "agents", "skills"),
    keys=("QODER_PERSONAL_ACCESS_TOKEN",),
)


def _acp_interface(
    runtime: str,
    *more: Capability,
    modes: tuple[ApprovalMode, ...] = _ACP_MODES,
    efforts: tuple[str, ...] = (),
    checked_tools: tuple[str, ...] = (),
) -> dict[UiMode, Interface]:
    """`checked_tools` are those about which the agent asks. It is empty for a program that was never seen to ask."""
    runtime = f"cockpit_server.host.agents.acp.{runtime}"
    return {
        UiMode.VISUAL: Interface(runtime, (*_ACP_CAPABILITIES, *more), modes, efforts, coverage=Coverage(checked_tools))
    }


GROK = AgentSpec(
    name="grok",
    label="Grok",
    program="grok",
    interfaces=_acp_interface(
        "grok:GrokRuntime",
        Capability.QUESTIONS,
        Capability.STEER,
        Capability.COMPACT,
        modes=tuple(ApprovalMode),
        efforts=("low", "medium", "high", "xhigh"),
        checked_tools=("*",),
    ),
    install_hint="npm install -g @xai-official/grok",
    sign_in_hint="grok login",
    provider="xai",
    home=GROK_HOME,
    nesting_markers=("GROK_AGENT", "GROK_FOLDER_TRUST", "GROK_SESSION_ID"),
)

OPENCODE = AgentSpec(
    name="opencode",
    label="OpenCode",
    program="opencode",
    interfaces=_acp_interface(
        "opencode:OpenCodeRuntime",
        Capability.IMAGES,
        Capability.COMPACT,
        efforts=("none", "minimal", "low", "medium", "high", "xhigh", "max"),
        checked_tools=(*_ACP_TOOLS, "mcp__*"),
    ),
    install_hint="npm install -g opencode-ai",
    sign_in_hint="opencode auth login",
    nesting_markers=("AGENT", "OPENCODE", "OPENCODE_CLIENT", "OPENCODE_PID"),
)

GEMINI = AgentSpec(
    name="gemini",
    label="Gemini CLI",
    program="gemini",
    # No policy makes it ask about an MCP server that its settings mark as trusted.
    interfaces=_acp_interface(
        "gemini:GeminiRuntime", Capability.IMAGES, checked_tools=(*_ACP_TOOLS, "mcp__cockpit__*")
    ),
    install_hint="npm install -g @google/gemini-cli",
    sign_in_hint="gemini",
    provider="google",
    unlisted_models=r"gemini-.+",
    nesting_markers=("GEMINI_CLI", "GEMINI_CLI_IN_SHELL", "GEMINI_CLI_NO_RELAUNCH", "GEMINI_CLI_TRUST_WORKSPACE"),
)

QWEN = AgentSpec(
    name="qwen",
    label="Qwen Code",
    program="qwen",
    interfaces=_acp_interface(
        "qwen:QwenRuntime",
        Capability.QUESTIONS,
        Capability.IMAGES,
        efforts=("none", "low", "medium", "high", "xhigh", "max"),
        checked_tools=(*_ACP_TOOLS, "mcp__*"),
    ),
    install_hint="npm install -g @qwen-code/qwen-code",
    sign_in_hint="qwen",
    provider="alibaba",
    home=QWEN_HOME,
    nesting_markers=(
        "QWEN_CODE",
        "QWEN_CODE_*_ID",
        "QWEN_CODE_CLI",
        "QWEN_CODE_LAUNCHER_PID",
        "QWEN_CODE_MANAGED_*",
        "QWEN_CODE_MESSAGING_*",
        "QWEN_CODE_MODEL*",
        "QWEN_CODE_NO_RELAUNCH",
        "QWEN_CODE_PRIVATE_*",
        "QWEN_CODE_PROJECT_DIR",
        "QWEN_CODE_STARTUP_VERSION",
        "QWEN_CODE_TRUSTED_FOLDERS_PATH",
    ),
)

CURSOR = AgentSpec(
    name="cursor",
    label="Cursor",
    program="cursor-agent",
    interfaces=_acp_interface(
        "cursor:CursorRuntime",
        Capability.QUESTIONS,
        Capability.IMAGES,
        Capability.COMPACT,
        modes=(ApprovalMode.ACCEPT_EDITS, ApprovalMode.FULL_ACCESS),  # it never asks before an edit in its folder
        efforts=("minimal", "low", "medium", "high", "xhigh", "max"),
    ),
    install_hint="see https://cursor.com/cli",
    sign_in_hint="cursor-agent login",
    provider="cursor",
    unlisted_models=r".+-(minimal|low|medium|high|xhigh|max)",
    nesting_markers=("CURSOR_AGENT",),
)

QODER = AgentSpec(
    name="qoder",
    label="Qoder",
    program="qodercli",
    interfaces=_acp_interface(
        "qoder:QoderRuntime",
        Capability.IMAGES,
        Capability.COMPACT,
        efforts=("none", "low", "medium", "high", "xhigh", "max"),
    ),
    install_hint="npm install -g @qoder-ai/qodercli",
    sign_in_hint="qodercli login",
    provider="qoder",
    home=QODER_HOME,
    nesting_markers=("QODER_CLI",),
)

ACP_AGENTS = (GROK, OPENCODE, GEMINI, QWEN, CURSOR, QODER)


def custom_agent(name: str) -> AgentSpec:
    """The program that the setting `agents.command.<name>` adds."""
    return AgentSpec(
        name=name,
        label=name,
        program=name,
        keeps_to_modes=False,
        interfaces=_acp_interface("runtime:AcpRuntime", Capability.IMAGES),
        install_hint="any program that speaks the Agent Client Protocol",
    )
