"""The agents that Cockpit knows."""

from cockpit_server.host.agents.known.acp import ACP_AGENTS, custom_agent
from cockpit_server.host.agents.known.antigravity import ANTIGRAVITY
from cockpit_server.host.agents.known.builtin import BUILTIN
from cockpit_server.host.agents.known.claude import CLAUDE
from cockpit_server.host.agents.known.codex import CODEX
from cockpit_server.host.agents.known.muse import MUSE
from cockpit_server.host.agents.known.pi import PI
from cockpit_server.host.agents.known.terminal import TERMINAL
from cockpit_server.host.agents.spec import AgentSpec

# A new task takes the first one that is installed, so the built-in agent, which always is, comes late.
AGENTS = {spec.name: spec for spec in (CLAUDE, CODEX, PI, *ACP_AGENTS, MUSE, ANTIGRAVITY, BUILTIN, TERMINAL)}
FOR_SPECIALISTS = ("pi", "cockpit")  # where nobody names an agent, the first of these that is installed


def agent_named(name: str) -> AgentSpec:
    """Any other name is one that the owner gave to an ACP program. Its tasks outlast that setting."""
    return AGENTS.get(name) or custom_agent(name)
