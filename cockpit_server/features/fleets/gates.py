"""Runs gates. A command gate runs a shell command, and a human gate opens an Ask on the Run's task."""

import asyncio
import json
import re
from collections import deque
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from cockpit_server.core.dispatch import keyed_id
from cockpit_server.features.fleets import values, workspaces
from cockpit_server.features.fleets.language.document import as_text
from cockpit_server.features.fleets.language.grammar import CommandGate
from cockpit_server.features.fleets.language.plan import UNTIL
from cockpit_server.features.fleets.record import FailureReason, NodeOutcome, NodeState, OpenRun
from cockpit_server.features.fleets.service import Fleets
from cockpit_server.host.processes.commands import run_to_end
from cockpit_server.host.processes.spawner import ProcessGroup
from cockpit_server.protocol import limits
from cockpit_server.protocol.asks import Ask, AskStatus
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.fleets import NodeStatus
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.text import plain

LOG_BYTES = 20_000_000
REPORT_BYTES = 16_000
_CHUNK_BYTES = 64 * 1024
_TRUNCATION_MARK = b"\n[... Cockpit cut the middle of this log ...]\n"
_FAILED_FILE = re.compile(r"^ {0,3}(?:FAILED|ERROR|FAIL) +([^\s:]{1,300}\.\w+)(?=[\s:]|$)", re.MULTILINE)
APPROVE, REJECT = "Approve", "Reject"


# Command gates


async def run_command_gate(fleets: Fleets, run: OpenRun, state: NodeState) -> NodeOutcome:
    """Values reach the shell as environment variables, and never as part of the script."""
    gate, tasks = run.step(state).node, fleets.tasks
    assert isinstance(gate, CommandGate)
    fleets.apply_crew_limits(run, CreateTask(command=gate.run))
    # Test suites compete for ports, caches and cores, whichever worktree they are in.
    async with tasks.lock(f"gate {run.config.repository or run.record.directory}"):
        directory = (await workspaces.enter(fleets, run, state)).directory
        for retry in range(gate.retries + 1):
            state.attempts += retry > 0
            path = log_path(fleets, run, state, state.attempts)
            script, variables = _prepare_script(run, state, path.with_suffix(".needs.json"))
            state.attempt.has_begun = True
            fleets.store.save_node(run, state)
            await tasks.store.settled()
            process_group = tasks.spawner.process_group(
                directory, {**fleets.environment(run), **variables, "PWD": str(directory)}
            )
            if (status := await _execute(process_group, script, path, gate.timeout)) == 0:
                break
    ending = read_log(path, limits.STORED_TEXT_BYTES)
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


async def _execute(process_group: ProcessGroup, script: str, path: Path, seconds: float) -> int | None:
    """The exit status, or None if the time ran out."""
    with path.open("wb", buffering=0) as log, suppress(TimeoutError):
        return await run_to_end(process_group, ["/bin/sh", "-c", script], partial(_copy_to_log, log=log), seconds)
    return None


async def _copy_to_log(stream: asyncio.StreamReader, log: BinaryIO) -> None:
    """Keep the start and the end of long output. The start is written as it arrives, and the end afterwards."""
    tail, tail_bytes, is_cut = deque[bytes](), 0, False
    try:
        while chunk := await stream.read(_CHUNK_BYTES):
            if log.tell() < LOG_BYTES // 2:
                log.write(chunk)
                continue
            tail.append(chunk)
            tail_bytes += len(chunk)
            while tail_bytes > LOG_BYTES // 2:
                tail_bytes, is_cut = tail_bytes - len(tail.popleft()), True
            await asyncio.sleep(0)  # reading from a full buffer would never yield to other tasks
    finally:
        log.write(_TRUNCATION_MARK * is_cut + b"".join(tail))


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
