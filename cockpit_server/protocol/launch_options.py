"""The options with which an agent is started. Tasks, Crews, Autoruns and Fleets all inherit them from here.

The options come in layers, because a feature must not accept one that it would ignore. An operation declares a field
again only to narrow its type.
"""

from typing import Any

from cockpit_server.protocol.agents import UiMode
from cockpit_server.protocol.model import Model


class LaunchOptions(Model):
    """What an adapter is given, at its start and with each turn. None leaves the choice to the agent.

    A field that is added here is accepted, checked, stored and shown by every feature, and it arrives in the
    adapter's `Selection`. It must be an optional word, and an agent takes it only if its `Interface` lists the words.
    """

    model: str | None = None
    effort: str | None = None
    service_tier: str | None = None

    def launch_options(self) -> dict[str, Any]:
        """Only the fields of this class, to copy them from one subclass to another."""
        return {name: getattr(self, name) for name in LAUNCH_OPTIONS}


LAUNCH_OPTIONS = tuple(LaunchOptions.model_fields)


class CrewOptions(LaunchOptions):
    """What a Crew takes. Cockpit itself acts on the fields of this layer and of the next two."""

    agent_type: str | None = None
    approval_mode: str | None = None


class NodeOptions(CrewOptions):
    """What an agent node of a Fleet takes."""

    account: str | None = None  # None: "auto"
    browser_identity: str | None = None  # a name or an id. None: Default


class TaskOptions(NodeOptions):
    """What a task takes, and so also an Autorun that starts one."""

    ui_mode: UiMode | None = None
    system_prompt: str | None = None
