"""What each agent that Cockpit knows can do, as data. This module imports no adapter."""

import sys

from cockpit_server.host.agents.builtin import providers
from cockpit_server.host.agents.spec import AgentHome, AgentSpec, Coverage, Interface
from cockpit_server.protocol.agents import ApprovalMode, Capability, UiMode
from cockpit_server.protocol.rules import EDIT, FIND, LIST, READ, RUN, SEARCH

CLAUDE_HOME = AgentHome(
    "CLAUDE_CONFIG_DIR",
    ".claude",
    conversations="projects",
    sign_in=("auth", "login"),
    sign_out=("auth", "logout"),
    shared=("settings.json", "CLAUDE.md", "agents", "commands", "plugins", "rules", "skills"),
    mcp_servers_file=".claude.json",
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
                Capability.PLAN,
            ),
            approval_modes=tuple(ApprovalMode),
            coverage=Coverage(("*",), allows_read_only_commands=True),
            launch_options={"effort": ("low", "medium", "high", "xhigh", "max", "ultracode")},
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


CODEX_HOME = AgentHome(
    "CODEX_HOME",
    ".codex",
    conversations="sessions",
    sign_out=("logout",),
    shared=("config.toml", "hooks.json", "AGENTS.md", "agents", "prompts", "rules", "skills"),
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
                Capability.PLAN,
            ),
            approval_modes=tuple(ApprovalMode),
            # OpenAI's servers search the web and open pages.
            coverage=Coverage(("*",), but=("Search", "Fetch"), plans_in_read_only_sandbox=True),
            launch_options={
                "effort": ("low", "medium", "high", "xhigh", "max", "ultra"),
                "service_tier": ("standard", "fast", "ultrafast"),
            },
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
            launch_options={"effort": THINKING_LEVELS, "service_tier": ("standard", "fast")},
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
        UiMode.VISUAL: Interface(
            runtime, (*_ACP_CAPABILITIES, *more), modes, {"effort": efforts}, coverage=Coverage(checked_tools)
        )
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
        Capability.IMAGES,
        Capability.PLAN,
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
        Capability.PLAN,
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
        "gemini:GeminiRuntime", Capability.IMAGES, Capability.PLAN, checked_tools=(*_ACP_TOOLS, "mcp__cockpit__*")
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
        Capability.PLAN,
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


MUSE_CONTRIBUTOR = "-contributor"  # ends the id of a model in Muse Code's contributor programme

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
            launch_options={"effort": ("none", "minimal", "low", "medium", "high", "xhigh", "max", "ultra")},
        )
    },
    install_hint="see Meta's instructions for Muse Code",
    sign_in_hint="muse login",
    provider="meta",
    unlisted_models=r".+",
    opt_in_models=(MUSE_CONTRIBUTOR, "agents.museContributorModelsEnabled"),
)


ANTIGRAVITY_EFFORTS = ("low", "medium", "high")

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
            launch_options={"effort": ANTIGRAVITY_EFFORTS},
        )
    },
    install_hint="see https://antigravity.google",
    sign_in_hint="agy",
    provider="google",
    allows_crews=False,
)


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
                Capability.PLAN,
            ),
            approval_modes=(ApprovalMode.SUPERVISED, ApprovalMode.ACCEPT_EDITS, ApprovalMode.FULL_ACCESS),
            coverage=Coverage(("*",), filters_searches=True),
            launch_options={"effort": providers.EFFORTS, "service_tier": providers.TIERS},
        )
    },
    install_hint="it comes with Cockpit",
    takes_ui_mode=False,
    sign_in_hint="cockpit settings set agents.credential.openai --stdin",
    unlisted_models=rf"({'|'.join(providers.PROVIDERS)})/.+",
)


TERMINAL = AgentSpec(
    name="terminal",
    label="Terminal",
    program=None,
    takes_ui_mode=False,
    interfaces={
        UiMode.TERMINAL: Interface(
            "cockpit_server.host.agents.terminal.shell:ShellRuntime", capabilities=(Capability.COMMAND,)
        )
    },
    install_hint="set SHELL to a shell that exists",
)


# A new task takes the first one that is installed, so the built-in agent, which always is, comes late.
AGENTS = {spec.name: spec for spec in (CLAUDE, CODEX, PI, *ACP_AGENTS, MUSE, ANTIGRAVITY, BUILTIN, TERMINAL)}
FOR_SPECIALISTS = ("pi", "cockpit")  # where nobody names an agent, the first of these that is installed


def agent_named(name: str) -> AgentSpec:
    """Any other name is one that the owner gave to an ACP program. Its tasks outlast that setting."""
    return AGENTS.get(name) or custom_agent(name)
