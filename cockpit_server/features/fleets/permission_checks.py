"""The permission checks for Fleets: which Runs a task may change, and which commands a Run would execute."""

import asyncio
import shlex
from functools import partial
from pathlib import Path
from typing import Any

from cockpit_server.core.dispatch import Caller
from cockpit_server.features.fleets import library
from cockpit_server.features.fleets.language.plan import Plan, Step
from cockpit_server.features.fleets.service import Fleets
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations.asks import AnswerAsk
from cockpit_server.protocol.operations.fleets import (
    CompleteRunTasks,
    PauseRun,
    RemoveRun,
    Restart,
    ResumeRun,
    RetryNode,
    RunChange,
    RunFleet,
    StopRun,
)
from cockpit_server.tasks.permission_checks import Checks, PlannedCommand, commands_of_setup
from cockpit_server.tasks.record import TaskRecord


def register(checks: Checks, fleets: Fleets) -> None:
    for ending in (PauseRun, StopRun, CompleteRunTasks):
        checks.targets[ending] = partial(_task_of_foreign_run, fleets)
    for starting in (RunFleet, ResumeRun, RetryNode):
        checks.commands[starting] = partial(_planned_commands, fleets)
    for change in (PauseRun, StopRun, CompleteRunTasks, ResumeRun, RetryNode, RemoveRun):
        checks.refusal[change] = partial(_refuse_foreign_run_for_crew, fleets)
    checks.refusal[AnswerAsk] = partial(_refuse_human_gate, fleets)


def _task_of_foreign_run(fleets: Fleets, change: RunChange[Any], caller: Caller) -> list[TaskRecord]:
    record = fleets.store.record(change.run_id)
    return [] if record.caller_task_id == caller.task_id else [fleets.tasks.get(record.task_id)]


def _refuse_foreign_run_for_crew(fleets: Fleets, change: RunChange[Any], caller: Caller) -> None:
    if (crew := fleets.crews.store.of_task(caller.task_id)) is None:
        return
    record = fleets.store.record(change.run_id)
    if record.crew_id != crew.id or caller.task_id not in (crew.task_id, record.caller_task_id):
        raise CockpitError(Code.FORBIDDEN_FROM_CREW, "A Crew changes only its own Runs, and its child only its own.")


def _refuse_human_gate(fleets: Fleets, answer: AnswerAsk, caller: Caller) -> None:
    if fleets.asks.get_open(answer.ask_id).fleet_run_id:
        raise CockpitError(Code.FORBIDDEN, "A human gate is for a person to answer.")


async def _planned_commands(fleets: Fleets, change: RunFleet | Restart, caller: Caller) -> list[PlannedCommand]:
    if isinstance(change, RunFleet):
        directory, path, text = change.directory or "", change.fleet, change.definition or ""
        args, overrides = change.args, change.overrides
    else:
        config = await fleets.store.read_config(change.run_id)
        directory, path, text = fleets.store.record(change.run_id).directory, config.path, config.definition
        kept = {key: value for key, value in config.overrides.items() if key not in change.unset}
        args, overrides = config.args, kept | change.overrides
    plan = await asyncio.to_thread(library.make_plan, Path(path), text, args, overrides)
    steps = [step for step in plan.steps.values() if not step.is_excluded]
    project = fleets.tasks.projects.containing(Path(directory), None)
    is_set_up = project and any(step.is_isolated for step in steps)
    return [
        *(commands_of_setup(fleets.tasks, project.id, directory) if project and is_set_up else []),
        *(_gate_command(plan, step, directory) for step in steps if "run" in step.templates),
    ]


def _gate_command(plan: Plan, step: Step, directory: str) -> PlannedCommand:
    """The script, preceded by assignments of the Fleet's arguments so that rules can match their words.

    Other values are not known before the Run starts.
    """

    def known(reference: tuple[str, ...]) -> str:
        return plan.args.get(reference[-1], "") if reference[0] == "args" else ""

    script, references = step.templates["run"].as_script()
    values = [f"{name}={shlex.quote(value)}" for name, reference in references.items() if (value := known(reference))]
    folder = step.templates["directory"].render(known) if "directory" in step.templates else ""
    return PlannedCommand(str(Path(directory, folder)), "\n".join([*values, script]))
