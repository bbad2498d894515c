"""A scripted stand-in for a model API, for black-box tests of real coding agents.

Serves Anthropic Messages, OpenAI Responses, OpenAI Chat Completions and Gemini (streaming or
not) on 127.0.0.1 and prints its port. It keeps no state: a reply depends only on the
request. Directives in the newest user message run left to right:

    [[say: text]]                   reply with text
    [[think: text]]                 emit a reasoning block
    [[stream: 20 chunks, 50 ms]]    reply "chunk-1 chunk-2 ..." slowly
    [[sleep: 1.5]]                  stay silent for that many seconds
    [[wait: /path]]                 stay silent until that file exists
    [[shell: command]]              call whichever shell tool the request offers
    [[escalate: command]]           the same, asking Codex to leave its sandbox
    [[write: path :: text]]         create a file
    [[edit: path :: old :: new]]    replace one whole line of a file
    [[read: path]]                  read a file; with `cat` where there is no tool for that
    [[delegate: prompt]]            have a sub-agent follow a prompt, and wait for it
    [[question: Which? | A | B]]    ask a structured question (separate several with ;;)
    [[choose: Which? | A | B]]      the same, multi-select where the tool has it
    [[plan: text]]                  propose a plan, in whichever way the agent has
    [[todo: x A | > B | C]]         set the to-do list: A is done, B in progress
    [[tool: Name {"a": 1}]]         call any tool by name
    [[call: Name {"a": 1}]]         the same for a tool that the request does not list
    [[script: code]]                run JavaScript through Codex's `exec` tool
    [[goal: complete]]              finish a goal ("blocked": give it up)
    [[recall: WORD]]                "RECALL: yes" if WORD occurs earlier, else "RECALL: no"
    [[info]]                        report model, effort, tier, images and the key's tail
    [[error: 429]]                  any HTTP status, or usage-limit, spend-limit, context, drop
    [[error: 401 :: key-a]]         fail only when the API key contains "key-a"
    [[together]]                    make all tool calls in one reply instead of in turn
    [[reset]]                       ignore the directives before this one

Tool output comes back as "RESULT: <output>" in the turn's last reply. A message without
directives gets "ECHO: <message>", a faulty script "SCRIPT ERROR: <why>". Brackets inside
a directive must balance, so directives can be nested in a shell command. Codex's
automatic reviewer is told to allow an action unless it contains the word RISKY, and
Claude Code's classifier, where it asks the model, to allow anything.

`request` reads a request, `script` plans the reply from `steps` and `tools`, `formats`
puts it on the wire, and `server` speaks HTTP.
"""

from tests.support.scripted_model.server import ScriptedModel

__all__ = ["ScriptedModel"]
