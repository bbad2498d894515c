from cockpit_server.host.agents.spec import AgentSpec, Interface
from cockpit_server.protocol.agents import Capability, UiMode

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
