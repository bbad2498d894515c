"""From the directives in a prompt to the steps of a reply."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from tests.support.scripted_model.request import Json, Request
from tests.support.scripted_model.steps import Call, Failure, Sleep, Step, Text, Wait
from tests.support.scripted_model.tools import (
    delegate_calls,
    file_calls,
    plan_calls,
    poll_call,
    question_call,
    read_call,
    shell_call,
    todo_calls,
    tool_call,
)

COMPACTION = re.compile(
    r"CONTEXT CHECKPOINT COMPACTION|create a detailed summary of th|produce a faithful, concise summary"
    r"|^Here is the conversation so far|<state_snapshot>"
)


def directives(text: str) -> list[tuple[str, str]]:
    found: list[tuple[str, str]] = []
    end = 0
    for match in re.finditer(r"\[\[([a-z]+)(?::|(?=\]\]))", text):
        if match.start() < end:
            continue  # nested in the previous directive
        depth = 2
        for index in range(match.end(), len(text)):
            depth += {"[": 1, "]": -1}.get(text[index], 0)
            if depth == 0:
                end = index
                entry = (match[1], text[match.end() : index - 1].strip())
                found = [] if match[1] == "reset" else [*found, entry]
                break
    return found


def describe(request: Request) -> str:
    efforts = [request.setting("reasoning_effort"), request.setting("reasoning", "effort")]
    efforts.append(request.setting("output_config", "effort"))
    efforts += [  # both agents can change effort in mid-history
        (item.get("output_config") or item.get("reasoning") or {}).get("effort")
        for item in request.body.get("messages") or request.body.get("input") or []
        if isinstance(item, dict)
    ]
    effort = next(filter(None, reversed(efforts)), None)
    return (
        f"INFO: model={request.setting('model')} effort={effort} "
        f"tier={request.setting('service_tier')} images={request.images} key={request.key[-5:]}"
    )


def expand(request: Request, name: str, argument: str) -> list[Step]:
    """Turn one directive into steps."""
    match name, [part.strip() for part in argument.split(" :: ")]:
        case "say" | "think", _:
            return [Text([argument], thinking=name == "think")]
        case "stream", _ if argument[:1].isdigit():
            count, delay = [*map(int, re.findall(r"\d+", argument)), 0][:2]
            return [Text([f"chunk-{n + 1} " for n in range(count)], delay / 1000)]
        case "sleep", _ if re.fullmatch(r"\d+(\.\d+)?s?", argument):
            return [Sleep(float(argument.rstrip("s")))]
        case "wait", _:
            return [Wait(Path(argument))]
        case "shell" | "escalate", _:
            return [shell_call(request, argument, name == "escalate")]
        case "write", [path, text]:
            return file_calls(request, path, text)
        case "edit", [path, old, new]:
            return file_calls(request, path, new, old)
        case "read", [path]:
            return [read_call(request, path)]
        case "delegate", _:
            return delegate_calls(request, argument)
        case "question" | "choose", _:
            return [question_call(request, argument, name == "choose")]
        case "plan", _:
            return plan_calls(request, argument)
        case "todo", _:
            return todo_calls(request, argument)
        case "tool", _:
            tool, _, arguments = argument.partition(" ")
            return [tool_call(request, (tool, json.loads(arguments or "{}")))]
        case "call", _:
            tool, _, arguments = argument.partition(" ")
            return [Call(tool, json.loads(arguments or "{}"))]
        case "script", _:
            return [tool_call(request, ("exec", argument))]
        case "goal", [status]:
            with suppress(ValueError):
                return [tool_call(request, ("update_goal", {"status": status}))]
            return [Text([f"GOAL: {status}"])]  # read by the verdict in side_reply()
        case "recall", [word] if word:
            seen = re.sub(r"\[\[recall:.*?\]\]", "", "\n".join(text for _, text in request.history))
            return [Text([f"RECALL: {'yes' if word in seen else 'no'}"])]
        case "info", _:
            return [Text([describe(request)])]
        case "error", [kind, *keys] if re.fullmatch(r"[45]\d\d|usage-limit|spend-limit|context|drop", kind):
            return [Failure(kind)] if all(key in request.key for key in keys) else []
        case "together", _:
            return []
    raise ValueError(f"cannot read directive {name}: {argument}")


def example(schema: Json) -> Any:
    """A small value that satisfies a JSON schema."""
    if options := schema.get("enum"):
        return options[0]
    if options := schema.get("anyOf"):
        return example(options[0])
    if "properties" in schema:
        return {name: example(child) for name, child in schema["properties"].items()}
    kind = schema.get("type", "string")
    values = {"string": "Scripted", "boolean": True, "integer": 1, "number": 1, "array": [], "object": {}}
    return values.get(kind[0] if isinstance(kind, list) else kind)


def side_reply(request: Request, prompt: str) -> str | None:
    """Answer requests an agent makes for itself. They may quote directives; none is run."""
    if COMPACTION.search(prompt) or "context summarization assistant" in request.text("system", "developer"):
        return f"<summary>SCRIPTED SUMMARY{' of what was said' * 40}</summary>"  # Grok refuses a short one
    schema = (
        request.setting("output_config", "format", "schema")
        or request.setting("text", "format", "schema")
        or request.setting("response_format", "json_schema", "schema")
        or request.setting("generationConfig", "responseJsonSchema")
    )
    if schema:
        value, fields = example(schema), schema.get("properties", {})
        if {"outcome", "risk_level"} <= fields.keys():  # Codex's approval reviewer
            if "RISKY" in request.text("user").rpartition("APPROVAL REQUEST START")[2]:
                value.update(outcome="deny", risk_level="high")
        elif {"ok", "impossible"} <= fields.keys():  # Claude Code's goal check
            said = prompt.rpartition('"last_assistant_message"')[2]
            value.update(ok="GOAL: complete" in said, impossible="GOAL: blocked" in said, unfinished=False)
        return json.dumps(value)
    if not request.tools and "You are a security monitor" in request.text("system"):  # Claude Code's classifier
        return "<severity>0</severity>" if "<severity>" in request.text("system") else "<block>no</block>"
    if not request.tools and re.search(r"\btitle\b", request.text("system", "developer"), re.IGNORECASE):
        return "Scripted title"
    if "session_title" in request.tools or "ultra-short dashboard line" in request.text("system")[-2000:]:  # Grok
        return "Scripted title"
    return None


def plan(request: Request) -> list[Step]:
    """The steps of this reply: the tool results in the request show how far the script got."""
    start = max((i for i, (role, _) in enumerate(request.history) if role == "user"), default=None)
    prompt = "" if start is None else request.history[start][1]
    if (reply := side_reply(request, prompt)) is not None:
        return [Text([reply])]
    script = directives(prompt)
    try:
        steps = [step for name, argument in script for step in expand(request, name, argument)]
    except ValueError as error:
        return [Text([f"SCRIPT ERROR: {error}"])]
    if not steps:
        return [Text([f"ECHO: {prompt[:500]}"])]
    together = ("together", "") in script
    results: list[str] = []
    poll = None
    for role, text in request.history[start:]:
        if role == "result":
            results.append(f"{results.pop()}\n{text}" if poll else text)
            poll = None if together else poll_call(request, text)
    if poll:
        return [poll]
    calls = [(index, step) for index, step in enumerate(steps) if isinstance(step, Call)]
    done, waiting = calls[: len(results)], calls[len(results) :]
    first = done[-1][0] + 1 if done else 0
    if waiting:
        last = waiting[-1 if together else 0][0]
        return steps[first : last + 1]
    outputs = [f"RESULT: {text}\n" for (_, call), text in zip(done, results, strict=False) if call.shown]
    return ([Text(outputs)] if outputs else []) + steps[first:]
