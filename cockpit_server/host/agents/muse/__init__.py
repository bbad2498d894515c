"""The adapter for Muse Code, which speaks its own protocol through `muse serve`.

`runtime`       Runs the agent: sends commands, chooses the model, and dispatches notifications.
`schema`        Declares the protocol's messages as types.
`conversation`  Puts notifications in order, and converts those about text and tool calls to events.
`requests`      Tracks the approvals and questions that Muse Code waits for, and answers them.

The types in `schema` are our own, and a test compares them with those of the `muse-code-msp` package. They list
only what Cockpit uses, and they keep that package out of the runtime dependencies.
"""
