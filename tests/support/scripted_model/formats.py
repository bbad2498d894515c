"""The wire formats. Each yields stream events and fills in `whole`."""

import json
import time
from collections.abc import Iterable, Iterator

from tests.support.scripted_model.request import Json
from tests.support.scripted_model.steps import Call, Text, new_id

TOKENS_IN, TOKENS_OUT = 1000, 50


def anthropic_events(steps: Iterable[Text | Call], whole: Json) -> Iterator[Json]:
    usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT}
    whole.update(id=new_id("msg"), type="message", role="assistant", content=[], usage=usage)
    whole.update(stop_reason=None, stop_sequence=None)
    yield {"type": "message_start", "message": whole}
    stop = "end_turn"
    for index, step in enumerate(steps):
        block: Json
        deltas: Iterable[Json]
        if isinstance(step, Call):
            stop = "tool_use"
            block = {"type": "tool_use", "id": step.id, "name": step.name, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}]
            whole["content"].append({**block, "input": step.arguments})
        else:
            kind = "thinking" if step.thinking else "text"
            block = {"type": kind, kind: "", **({"signature": "scripted"} if step.thinking else {})}
            deltas = ({"type": f"{kind}_delta", kind: chunk} for chunk in step.paced())
            whole["content"].append({**block, kind: "".join(step.chunks)})
        yield {"type": "content_block_start", "index": index, "content_block": block}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    whole["stop_reason"] = stop
    yield {"type": "message_delta", "delta": {"stop_reason": stop, "stop_sequence": None}, "usage": usage}
    yield {"type": "message_stop"}


def responses_events(steps: Iterable[Text | Call], whole: Json) -> Iterator[Json]:
    whole.update(id=new_id("resp"), object="response", created_at=int(time.time()))
    whole.update(status="in_progress", output=[])
    yield {"type": "response.created", "response": whole}
    for index, step in enumerate(steps):
        item: Json
        empty: Json
        inner: Iterable[Json] = []
        if isinstance(step, Call):
            item = {"id": new_id("fc"), "call_id": step.id, "name": step.name}
            item |= {"namespace": step.namespace} if step.namespace else {}
            if isinstance(step.arguments, str):
                item |= {"id": new_id("ctc"), "type": "custom_tool_call", "input": step.arguments}
                empty = {"input": ""}
            else:
                item |= {"type": "function_call", "arguments": json.dumps(step.arguments)}
                empty = {"arguments": ""}
                inner = [{"type": "response.function_call_arguments.delta", "delta": item["arguments"]}]
        elif step.thinking:
            part: Json = {"type": "summary_text", "text": "".join(step.chunks)}
            item, empty = {"id": new_id("rs"), "type": "reasoning", "summary": [part]}, {"summary": []}
            kind = "response.reasoning_summary_text.delta"
            inner = ({"type": kind, "summary_index": 0, "delta": chunk} for chunk in step.paced())
        else:
            part = {"type": "output_text", "text": "".join(step.chunks), "annotations": []}
            item = {"id": new_id("msg"), "type": "message", "role": "assistant", "content": [part]}
            empty, kind = {"content": [{**part, "text": ""}]}, "response.output_text.delta"
            inner = ({"type": kind, "content_index": 0, "delta": chunk} for chunk in step.paced())
        yield {"type": "response.output_item.added", "output_index": index, "item": item | empty}
        for event in inner:
            yield {**event, "output_index": index, "item_id": item["id"]}
        item["status"] = "completed"
        whole["output"].append(item)
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT, "total_tokens": TOKENS_IN + TOKENS_OUT}
    whole.update(status="completed", usage=usage)
    yield {"type": "response.completed", "response": whole}


def chat_events(steps: Iterable[Text | Call], whole: Json) -> Iterator[Json]:
    whole.update(id=new_id("chatcmpl"), object="chat.completion", created=int(time.time()))
    head = {**whole, "object": "chat.completion.chunk"}

    def chunk(delta: Json, finish: str | None = None) -> Json:
        return {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    message: Json = {"role": "assistant", "content": ""}
    yield chunk(message)
    for step in steps:
        if isinstance(step, Call):
            function = {"name": step.name, "arguments": json.dumps(step.arguments)}
            calls = message.setdefault("tool_calls", [])
            calls.append({"index": len(calls), "id": step.id, "type": "function", "function": function})
            yield chunk({"tool_calls": calls[-1:]})
        else:
            name = "reasoning_content" if step.thinking else "content"
            message[name] = message.get(name, "") + "".join(step.chunks)
            yield from (chunk({name: text}) for text in step.paced())
    finish = "tool_calls" if "tool_calls" in message else "stop"
    usage = {
        "prompt_tokens": TOKENS_IN,
        "completion_tokens": TOKENS_OUT,
        "total_tokens": TOKENS_IN + TOKENS_OUT,
    }
    whole.update(choices=[{"index": 0, "message": message, "finish_reason": finish}], usage=usage)
    yield {**chunk({}, finish), "usage": usage}


def gemini_events(steps: Iterable[Text | Call], whole: Json) -> Iterator[Json]:
    def event(parts: list[Json], **ending: str) -> Json:
        return {"candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, **ending}]}

    said: list[Json] = []
    for step in steps:
        parts: Iterable[Json]
        if isinstance(step, Call):
            parts = [{"functionCall": {"name": step.name, "args": step.arguments}}]
        else:
            parts = ({"text": chunk, "thought": step.thinking} for chunk in step.paced())
        for part in parts:
            said.append(part)
            yield event([part])
    usage = {
        "promptTokenCount": TOKENS_IN,
        "candidatesTokenCount": TOKENS_OUT,
        "totalTokenCount": TOKENS_IN + TOKENS_OUT,
    }
    whole.update(event(said, finishReason="STOP"), usageMetadata=usage)
    yield event([{"text": ""}], finishReason="STOP") | {"usageMetadata": usage}


def error_reply(kind: str, anthropic: bool) -> tuple[int, Json, dict[str, str]]:
    status = {"usage-limit": 429, "spend-limit": 429, "context": 400}.get(kind) or int(kind)
    types = {400: "invalid_request", 401: "authentication", 429: "rate_limit", 529: "overloaded"}
    error: Json = {"type": f"{types.get(status, 'api')}_error", "message": f"Scripted error {kind}"}
    headers: dict[str, str] = {}
    reset = int(time.time()) + 3600
    if kind == "context":
        error.update(code="context_length_exceeded", message="prompt is too long: 2000000 tokens > 200000 maximum")
    elif kind == "spend-limit":
        error.update(type="insufficient_quota", code="project_spend_limit_exceeded")
    elif kind == "usage-limit" and anthropic:
        limits = {"status": "rejected", "reset": reset, "representative-claim": "five_hour"}
        headers = {f"anthropic-ratelimit-unified-{name}": str(value) for name, value in limits.items()}
        headers["x-should-retry"] = "false"
    elif kind == "usage-limit":
        error.update(type="usage_limit_reached", plan_type="plus", resets_at=reset)
        limits = {"used-percent": 100, "window-minutes": 300, "reset-at": reset}
        headers = {f"x-codex-primary-{name}": str(value) for name, value in limits.items()}
    return status, {"type": "error", "error": error}, headers


FORMATS = {
    "messages": anthropic_events,
    "responses": responses_events,
    "completions": chat_events,
    "generateContent": gemini_events,
    "streamGenerateContent": gemini_events,
}
