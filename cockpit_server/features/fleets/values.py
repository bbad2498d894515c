"""The values that templates and conditions can read from a Run."""

from functools import partial
from typing import Any

from cockpit_server.features.fleets.language.document import as_text
from cockpit_server.features.fleets.language.expressions import Lookup, Reference
from cockpit_server.features.fleets.language.plan import ON_EXHAUSTED, output_fields
from cockpit_server.features.fleets.record import SUCCEEDED, NodeState, OpenRun
from cockpit_server.protocol.fleets import NodeKind


def lookup(run: OpenRun, state: NodeState, in_own_body: bool = False) -> Lookup:
    """Resolves references for this node. `in_own_body` is for a loop's `until`, which reads the loop's nodes."""
    return partial(_value, run, state, state if in_own_body else run.loop_of(state))


def render(run: OpenRun, state: NodeState, key: str) -> str:
    template = run.step(state).templates.get(key)
    return template.render(lookup(run, state)) if template else ""


def result_of(run: OpenRun, state: NodeState) -> dict[str, Any]:
    own = state.attempt
    result = {"status": state.status, "report": own.report, "output": own.output, "files": own.files}
    result |= {"task_id": state.task_id, "branch": state.branch, "directory": state.directory}
    inner = {each.id.rpartition(".")[2]: result_of(run, each) for each in run.children(state)}
    files = sorted({name for each in inner.values() for name in each["files"]})
    if state.kind is NodeKind.FOREACH:
        result |= {key: [each[key] for each in inner.values()] for key in ("output", "task_id", "branch", "directory")}
        sections = zip(run.children(state), inner.values(), strict=True)
        report = "\n\n".join(f"## {as_text(item.item)}\n\n{each['report']}" for item, each in sections)
        result |= {"report": report, "files": files}
    elif state.kind is NodeKind.LOOP:
        is_exhausted = ON_EXHAUSTED in inner and inner[ON_EXHAUSTED]["status"] in SUCCEEDED
        done = [inner[name] for name in run.step(state).body if inner[name]["status"] in SUCCEEDED]
        last = inner[ON_EXHAUSTED] if is_exhausted else done[-1] if done else result
        output = {name: each["output"] for name, each in inner.items()}
        output |= {"iterations": state.iteration, "exhausted": is_exhausted}
        result = last | {"status": state.status, "files": files, "output": output}
    return result


def _value(run: OpenRun, state: NodeState, loop: NodeState | None, reference: Reference) -> Any:
    """The plan has been checked, so only a node that never ran lacks a value."""
    match reference:
        case ("args", name):
            return run.plan.args[name]
        case ("item", *fields):
            return _get_nested(state.item, tuple(fields))
        case ("loop", "iteration") if loop:
            return loop.iteration
        case ("loop", _, name, *path) if loop:
            result = loop.previous.get(name)
        case _:
            _, name, *path = reference
            result = result_of(run, (loop and run.nodes.get(f"{loop.id}.{name}")) or run.nodes[name])
    output = output_fields(tuple(path))
    return _get_nested(result, tuple(path) if output is None else ("output", *output))


def _get_nested(value: object, fields: Reference) -> Any:
    for name in fields:
        value = value.get(name) if isinstance(value, dict) else None
    return value
