"""Read a request in any of the APIs."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]
# Text that agents add in the user's name. It never steers a reply.
CONTEXT = re.compile(
    r"\s*(<(system-reminder|environment_context|turn_aborted|local-command-\w+|total_tokens|user_info|session_context)\b"
    r"|# AGENTS\.md|\[Request interrupted|\[Image: source:|Message Type: [A-Z_]+\n"
    r"|<command-message>workflow-authoring|# Workflow authoring reference)"
)
STEER = re.compile(r"The user sent a new message while you were working:\n(.*?)(?:\n\n|\Z)", re.DOTALL)
QUERY = re.compile(r"<user_query>\n(.*)\n</user_query>", re.DOTALL)  # how Grok wraps a prompt


@dataclass
class Request:
    """What the APIs have in common."""

    body: Json
    key: str = ""
    history: list[tuple[str, str]] = field(default_factory=list)  # (role, text)
    tools: dict[str, Json] = field(default_factory=dict)
    images: int = 0
    objective: str = ""  # of a Codex goal, which its prompts to go on do not repeat

    def __post_init__(self) -> None:
        self._add_tools(self.body.get("tools") or [])
        self._add(
            "system", self.body.get("system") or self.body.get("instructions") or self.body.get("systemInstruction")
        )
        self._add("user", self.body.get("messages") or self.body.get("input") or self.body.get("contents"))

    def _add_tools(self, tools: list[Json], namespace: str | None = None) -> None:
        for tool in tools:
            spec = tool.get("function", tool)
            if group := spec.get("tools") or spec.get("functionDeclarations"):
                self._add_tools(group, spec.get("name"))
            elif "name" in spec:
                self.tools[spec["name"]] = {**spec, "namespace": namespace}

    def _add(self, role: str, node: Any) -> None:
        if isinstance(node, str):
            if node.startswith('<codex_internal_context source="goal">'):
                node += self.objective
            if role != "assistant" and (steers := STEER.findall(node)):
                self.history += [("result" if role == "result" else "system", node)]
                self.history += [("user", steers[-1])]
            elif role == "user" and (query := QUERY.search(node)):
                self.history += [("system", QUERY.sub("", node)), ("user", query[1])]
            else:
                self.history.append(("system" if role == "user" and CONTEXT.match(node) else role, node))
        elif isinstance(node, list):
            for child in node:
                self._add(role, child)
        elif isinstance(node, dict):
            kind = node.get("type", "")
            if kind == "additional_tools":
                self._add_tools(node["tools"])
            elif node.get("name") == "goal_objective" and "output" in node:
                self.objective = flatten(node["output"])
            elif kind == "tool_result" or kind.endswith("call_output") or node.get("role") == "tool":
                self._add("result", flatten(node.get("content", node.get("output"))))
            elif "functionResponse" in node:
                self._add("result", "\n".join(map(str, node["functionResponse"]["response"].values())))
            elif "parts" in node:
                self._add("assistant" if node.get("role") == "model" else role, node["parts"])
            elif kind == "tool_use" or kind.endswith("_call") or "functionCall" in node:
                self.history.append(("call", json.dumps(node, ensure_ascii=False)))
            elif kind == "encrypted_content":  # what one Codex agent tells another
                self._add(role, node[kind])
            elif "image" in kind or "inlineData" in node:
                self.images += 1
            else:
                self._add(node.get("role", role), node.get("content", node.get("text")))
                self._add("call", [{**c, "type": "tool_use"} for c in node.get("tool_calls") or []])

    def text(self, *roles: str) -> str:
        return "\n".join(text for role, text in self.history if role in roles)

    def setting(self, *path: str) -> Any:
        node: Any = self.body
        for name in path:
            node = node.get(name) if isinstance(node, dict) else None
        return node


def flatten(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(map(flatten, content))
    return str(content.get("text", "") if isinstance(content, dict) else content or "")
