"""Programs that draw their own screen.

`screen`     the emulated terminal, which outlives a run
`pty`        one program in a pseudo-terminal, on the event loop
`runtime`    what all runtimes in a terminal share
`shell`      a shell or a command: typing into it, and telling when it waits
`interface`  an agent's own interface, followed through its log and its screen
`menus`      answering that interface's dialogs
`claude`, `codex`   how each of these agents shows its state
"""
