"""The adapter for every agent that speaks the Agent Client Protocol (ACP).

Whatever the task's approval mode, the agent is configured to ask about every tool call that it can. Cockpit then
answers by itself where the mode allows the call.

`runtime`       Runs the agent: sends prompts, dispatches its messages, and answers its requests.
`schema`        Declares the protocol's messages as types.
`session`       Opens a conversation, and sets its mode, model and effort.
`content`       Converts prompts to content blocks, and content blocks to text.
`conversation`  Converts updates about text, tool calls, to-dos and tokens to events.
`requests`      Converts a request for permission to an approval, and the user's response to a reply.
`ask_rules`     Applies the rules in the agent's own settings that require a person's approval.
`failures`      Explains why a call failed.
`quirks`        Declares the ways in which an agent can differ from the protocol's defaults.
`cursor`, `gemini`, `grok`, `opencode`, `qoder` and `qwen` each hold what is particular to one agent.

The types in `schema` are our own, and a test compares them with the models of the `agent-client-protocol` package.
Those models are not used here, because importing them takes over a second and 30 MB, and because they validate. Even
in their lenient mode, they reject a whole request for permission over one unknown option, and silently drop a diff
with a null field, which would hide its path from the gate.
"""
