"""The same action, as a call of whichever tool an agent offers for it."""

import json
import re
import shlex
from dataclasses import replace
from pathlib import PurePath

from tests.support.scripted_model.request import Json, Request
from tests.support.scripted_model.steps import Call, Step, Text

WORKING_FOLDER = re.compile(
    r"(?:orking (?:in the )?directory: |following directories:\n +- |Workspace Path: "
    r"|<cwd>\n|Workspace Directories:\*\*\n +- )(.+)"
)
MEANINGS = {
    **dict.fromkeys(("file_path", "filePath", "target_file"), "path"),
    **dict.fromkeys(("old_string", "oldString", "old_text", "oldText"), "old"),
    **dict.fromkeys(("new_string", "newString", "new_text", "newText"), "new"),
}
UNFINISHED = re.compile(r'(?:^Process running with session ID |^\{"chunk_id":[^{]*?"session_id":)(\d+)', re.MULTILINE)


def tool_call(request: Request, *candidates: tuple[str, Json | str]) -> Call:
    """Call the first candidate on offer, directly or through Codex's JavaScript `exec` tool."""
    for name, arguments in candidates:
        if name in request.tools:
            return Call(name, arguments, request.tools[name]["namespace"])
        if f"{name}(" in request.tools.get("exec", {}).get("description", ""):
            code = f"text(await tools.{name}({json.dumps(arguments)}));"
            return Call("exec", code, request.tools["exec"]["namespace"])
    raise ValueError(f"none of these tools is offered: {[name for name, _ in candidates]}")


def shell_call(request: Request, command: str, escalate: bool = False) -> Call:
    extra = {"sandbox_permissions": "require_escalated", "justification": "Scripted"} if escalate else {}
    plain = {"command": command, "description": "Scripted command"}
    return tool_call(
        request,
        ("Bash", plain),
        ("bash", plain),
        ("run_terminal_command", plain),
        ("run_shell_command", plain),
        ("exec_command", {"cmd": command, "yield_time_ms": 30_000, **extra}),
        ("shell_command", {"command": command, **extra}),
        ("shell", {"command": ["bash", "-lc", command], **extra}),
    )


def file_calls(request: Request, path: str, new: str, old: str | None = None) -> list[Step]:
    def prefixed(sign: str, text: str) -> str:
        return "".join(f"{sign}{line}\n" for line in text.split("\n"))

    full = full_path(request, path)
    if old is None:
        names, values = ("Write", "write", "write_file"), {"path": full, "content": new + "\n"}
        hunk = f"*** Add File: {path}\n{prefixed('+', new)}"
    else:
        names = ("Edit", "edit", "search_replace", "replace")
        values = {"path": full, "old": old, "new": new, "instruction": "Scripted edit"}
        hunk = f"*** Update File: {path}\n@@\n{prefixed('-', old)}{prefixed('+', new)}"
    if call := fitted_call(request, names, values):
        reading = old is not None and fitted_call(request, ("Read", "read_file"), values)  # some insist on it
        return [replace(reading, shown=False), call] if reading else [call]
    patch = f"*** Begin Patch\n{hunk}*** End Patch\n"
    try:
        return [tool_call(request, ("apply_patch", patch))]
    except ValueError:  # Codex, with a model it does not know, takes patches through the shell
        return [shell_call(request, f"apply_patch <<'PATCH'\n{patch}PATCH")]


def full_path(request: Request, path: str) -> str:
    folders = WORKING_FOLDER.findall(request.text("system", "developer"))
    return str(PurePath(folders[-1].partition(" (was ")[0] if folders else "", path))


def read_call(request: Request, path: str) -> Call:
    call = fitted_call(request, ("Read", "read", "read_file"), {"path": full_path(request, path)})
    return call or shell_call(request, f"cat {shlex.quote(path)}")


def delegate_calls(request: Request, prompt: str) -> list[Step]:
    described = {"description": "Helper", "prompt": prompt}
    call = tool_call(
        request,
        ("Agent", described | {"run_in_background": False}),
        ("agent", described | {"run_in_background": False, "subagent_type": "general-purpose"}),
        ("task", described | {"subagent_type": "general"}),
        ("spawn_subagent", described | {"background": False}),
        ("invoke_agent", {"agent_name": "generalist", "prompt": prompt}),
        ("spawn_agent", {"task_name": f"helper_{len(request.history)}", "message": prompt, "fork_turns": "none"}),
    )
    return [call, tool_call(request, ("wait_agent", {}))] if call.name == "spawn_agent" else [call]


def fitted_call(request: Request, names: tuple[str, ...], values: Json) -> Call | None:
    """Call the first of these tools on offer, with each value under the name that its schema has for it."""

    def fitted(schema: Json) -> Json:
        properties = schema["properties"]
        meanings = {name: MEANINGS.get(name, name) for name in properties}
        edits = {"edits": [fitted(properties["edits"]["items"])]} if "edits" in properties else {}
        return {name: values[meaning] for name, meaning in meanings.items() if meaning in values} | edits

    for name in names:
        if tool := request.tools.get(name):
            schema = tool.get("parameters") or tool.get("input_schema") or tool["parametersJsonSchema"]
            return Call(name, fitted(schema), tool["namespace"])
    return None


def plan_calls(request: Request, text: str) -> list[Step]:
    """An agent is known by a tool that it offers in every mode, since a script goes on after the plan is accepted."""

    def written(tool: str, pattern: str, name: str = "") -> Call:
        paths = re.findall(pattern, request.text("system", "result") + json.dumps(request.tools.get("write_file")))
        return Call(tool, {"file_path": paths[-1] + name if paths else "", "content": text}, shown=False)

    if "search_replace" in request.tools:  # Grok
        return [written("write", r"/\S+/plan\.md"), Call("exit_plan_mode", {})]
    if "replace" in request.tools:  # Gemini CLI
        return [
            written("write_file", r"(?<=[ `])/[^\s`]+/plans/", "a.md"),
            Call("exit_plan_mode", {"plan_filename": "a.md"}),
        ]
    if "run_shell_command" in request.tools:  # Qwen Code
        return [Call("exit_plan_mode", {"plan": text})]
    if request.tools.keys() & {"plan", "todo"}:  # the built-in agent
        return [Call("plan", {"plan": text})]
    if "Bash" in request.tools:
        return [
            Call("EnterPlanMode", {}, shown=False),
            written("Write", r"/\S+/plans/\S+\.md"),
            Call("ExitPlanMode", {}),
        ]
    return [Text([f"<proposed_plan>\n{text}\n</proposed_plan>"])]


def todo_calls(request: Request, text: str) -> list[Step]:
    marks = {"x ": "completed", "> ": "in_progress"}
    parts = [part.strip() for part in text.split("|")]
    items = [(part[2:], marks[part[:2]]) if part[:2] in marks else (part, "pending") for part in parts]

    def listed(name: str, **more: str) -> list[Json]:
        return [{name: item, "status": status, **more} for item, status in items]

    # Claude Code only names the tools that it defers. It numbers the items of a session from 1.
    if "TaskCreate" in request.tools or "\nTaskCreate\n" in request.text("system"):
        created = [Call("TaskCreate", {"subject": item, "description": item}) for item, _ in items]
        begun = [(str(number), status) for number, (_, status) in enumerate(items, 1) if status != "pending"]
        return [*created, *(Call("TaskUpdate", {"taskId": number, "status": status}) for number, status in begun)]
    whole_list = tool_call(
        request,
        ("TodoWrite", {"todos": listed("content", activeForm="Working")}),
        ("update_plan", {"plan": listed("step")}),
        ("todo", {"todos": listed("text")}),
        ("todowrite", {"todos": listed("content", priority="high")}),
        ("todo_write", {"todos": [item | {"id": item["content"]} for item in listed("content")]}),
        ("write_todos", {"todos": listed("description")}),
    )
    return [whole_list]


def question_call(request: Request, text: str, multiple: bool) -> Call:
    questions: list[Json] = []
    for number, spec in enumerate(text.split(";;"), 1):
        question, *labels = (part.strip() for part in spec.split("|"))
        options = [{"label": label, "description": f"Pick {label}"} for label in labels]
        questions.append({"question": question, "header": f"q{number}", "options": options})
    several = "multiSelect" if "multiSelect" in json.dumps(request.tools.get("question")) else "multiple"
    return tool_call(
        request,
        ("AskUserQuestion", {"questions": [{**q, "multiSelect": multiple} for q in questions]}),
        ("request_user_input", {"questions": [{**q, "id": q["header"]} for q in questions]}),
        ("ask_user_question", {"questions": [{**q, "multiSelect": multiple} for q in questions]}),
        ("question", {"questions": [{**q, several: multiple} for q in questions]}),
    )


def poll_call(request: Request, output: str) -> Call | None:
    """Codex hands back slow calls unfinished after 30 s and expects the model to ask again."""
    if cell := re.match(r"Script running with cell ID (\S+)", output):
        return tool_call(request, ("wait", {"cell_id": cell[1], "yield_time_ms": 30_000}))
    if process := UNFINISHED.search(output):
        return tool_call(request, ("write_stdin", {"session_id": int(process[1]), "yield_time_ms": 30_000}))
    return None
