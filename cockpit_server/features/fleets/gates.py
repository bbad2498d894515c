"""Runs gates. A command gate runs a shell command, and a human gate opens an Ask on the Run's task."""

import json
import re
from pathlib import Path

from cockpit_server.core.dispatch import keyed_id
from cockpit_server.features.fleets import values, workspaces
from cockpit_server.features.fleets.language.document import as_text
from cockpit_server.features.fleets.language.grammar import CommandGate
from cockpit_server.features.fleets.language.plan import UNTIL
from cockpit_server.features.fleets.record import LOST_IN_RESTART, FailureReason, NodeOutcome, NodeState, OpenRun
from cockpit_server.features.fleets.service import Fleets
from cockpit_server.host.messages import Command
from cockpit_server.protocol import limits
from cockpit_server.protocol.asks import Ask, AskStatus
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.fleets import NodeStatus
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.text import plain
from cockpit_server.tasks.interface import CommandLostError

REPORT_BYTES = 16_000
_FAILED_FILE = re.compile(r"^ {0,3}(?:FAILED|ERROR|FAIL) +([^\s:]{1,300}\.\w+)(?=[\s:]|$)", re.MULTILINE)
APPROVE, REJECT = "Approve", "Reject"


# Command gates


async def run_command_gate(fleets: Fleets, run: OpenRun, state: NodeState) -> NodeOutcome:
    """After a restart this is called again. It then waits for the command that is running."""
    gate, tasks = run.step(state).node, fleets.tasks
    assert isinstance(gate, CommandGate)
    if not state.attempt.has_begun:
        fleets.apply_crew_limits(run, CreateTask(command=gate.run))
    # Test suites compete for ports, caches and cores, whichever worktree they are in.
    async with tasks.lock(f"gate {run.config.repository or run.record.directory}"):
        try:
            if not state.attempt.has_begun:
                await workspaces.enter(fleets, run, state)
                await _begin(fleets, run, state, gate)
            while (result := await tasks.commands.wait(command_key(run, state))).exit_status != 0:
                if state.attempt.retries >= gate.retries:
                    break
                await _begin(fleets, run, state, gate)
        except CommandLostError:
            return LOST_IN_RESTART
    status, ending, path = result.exit_status, plain(result.output), log_path(fleets, run, state, state.attempts)
    failed_files = list(dict.fromkeys(_FAILED_FILE.findall(ending)))[:100] if status else []
    state.attempt.report = ending[-REPORT_BYTES:]
    state.attempt.output = {
        "passed": status == 0,
        "exitCode": status,
        "logPath": str(path),
        "failedFiles": failed_files,
    }
    if status == 0:
        return NodeOutcome(NodeStatus.PASSED)
    error = f"It was ended after {gate.timeout:g} seconds." if status is None else f"It exited with status {status}."
    return NodeOutcome(NodeStatus.FAILED, FailureReason.GATE_FAILED, error)


def command_key(run: OpenRun, state: NodeState, attempt: int | None = None) -> str:
    return f"gate {run.id} {state.id} {state.attempts if attempt is None else attempt}"


async def _begin(fleets: Fleets, run: OpenRun, state: NodeState, gate: CommandGate) -> None:
    """Values reach the shell as environment variables, and never as part of the script."""
    assert state.directory
    commands, is_retry = fleets.tasks.commands, state.attempt.has_begun
    attempt = state.attempts + 1 if is_retry else state.attempts
    path = log_path(fleets, run, state, attempt)
    script, variables = _prepare_script(run, state, path.with_suffix(".needs.json"))
    environment = {**await fleets.environment(run), **variables, "PWD": state.directory}
    command = Command(script, Path(state.directory), environment, limits.STORED_TEXT_BYTES, gate.timeout, log=path)
    await commands.prepare(command_key(run, state, attempt), command)
    if is_retry:
        commands.end(command_key(run, state))
        state.attempts = attempt
        state.attempt.retries += 1
    state.attempt.has_begun = True
    fleets.store.save_node(run, state)


def log_path(fleets: Fleets, run: OpenRun, state: NodeState, attempt: int) -> Path:
    return fleets.store.folder(run.id) / "gates" / f"{state.id}@{attempt}.log"


def read_log(path: Path, limit: int) -> str:
    """The last `limit` bytes of the log, as plain text."""
    if not path.exists():
        return ""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - limit))
        return plain(file.read(limit).decode(errors="replace"))


def _prepare_script(run: OpenRun, state: NodeState, needs_file: Path) -> tuple[str, dict[str, str]]:
    step, lookup = run.step(state), values.lookup(run, state)
    script, references = step.templates["run"].as_script()
    variables = {"FLEET_RUN_ID": run.id, "FLEET_NODE_ID": state.id, "FLEET_NEEDS_FILE": str(needs_file)}
    for name, reference in references.items():
        variables[name] = as_text(lookup(reference)).replace("\0", "")
        if not _fits_in_variable(variables[name]):
            message = f"`{'.'.join(reference)}` is too long for a command. Read it from $FLEET_NEEDS_FILE."
            raise CockpitError(Code.INPUT_TOO_LARGE, message)
    needed = (
        step.loop.body.values() if step.loop and step.name == UNTIL else map(run.plan.steps.__getitem__, step.needs)
    )
    results = {need.name: values.result_of(run, run.nodes[need.id]) for need in needed}
    for name, result in results.items():
        if _fits_in_variable(output := json.dumps(result["output"], ensure_ascii=False)):
            variables[f"FLEET_NEEDS_{name.upper().replace('-', '_')}_OUTPUT"] = output
    needs_file.parent.mkdir(parents=True, exist_ok=True)
    needs_file.write_text(json.dumps(results))
    return script, variables


def _fits_in_variable(value: str) -> bool:
    return len(value.encode()) <= limits.FLEET_OUTPUT_BYTES


# Human gates


async def run_human_gate(fleets: Fleets, run: OpenRun, state: NodeState) -> NodeOutcome:
    ask_id = state.attempt.ask_id or _open_ask(fleets, run, state)
    async for _ in fleets.tasks.watch(run.record.task_id):
        if ask_id not in fleets.asks.open:
            break
    ask = await fleets.asks.find(ask_id)
    if ask is None or ask.status is AskStatus.CLOSED:
        return NodeOutcome(NodeStatus.INTERRUPTED, FailureReason.ASK_CLOSED, "its Ask was closed without an answer")
    is_approved = ask.answers[0]["value"] == APPROVE
    state.attempt.output, state.attempt.report = {"approved": is_approved}, "Approved." if is_approved else "Rejected."
    return (
        NodeOutcome(NodeStatus.PASSED)
        if is_approved
        else NodeOutcome(NodeStatus.FAILED, FailureReason.REJECTED, "It was rejected.")
    )


def close_ask(fleets: Fleets, state: NodeState) -> None:
    if ask := fleets.asks.open.get(state.attempt.ask_id or ""):
        fleets.asks.settle(ask, AskStatus.CLOSED)


def _open_ask(fleets: Fleets, run: OpenRun, state: NodeState) -> str:
    task = fleets.tasks.get(run.record.task_id)
    title = f"{run.record.title} / {run.step(state).node.title or state.id}"
    ask = Ask(
        id=keyed_id("ask", run.id, None),
        task_id=task.id,
        fleet_run_id=run.id,
        title=title,
        directory=task.directory,
        created_at=fleets.tasks.now(),
        summary=values.render(run, state, "ask").strip() or title,
        choices=[APPROVE, REJECT],
        allow_input=False,
    )
    fleets.asks.add(ask)
    state.attempt.ask_id, state.attempt.has_begun = ask.id, True
    fleets.store.save_node(run, state)
    return ask.id
