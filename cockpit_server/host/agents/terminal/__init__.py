"""Programs that draw their own screen.

`screen`     the emulated terminal, which outlives a run
`pty`        one program in a pseudo-terminal, on the event loop; `pace` says when to read it
`runtime`    what all runtimes in a terminal share
`shell`      a shell or a command; `prompts` guesses when it waits, and `lines` types into it
`interface`  an agent's own interface; `journal` follows what it logs, and `menus` answers its dialogs
`claude`, `codex`   how each of them shows its state
"""
