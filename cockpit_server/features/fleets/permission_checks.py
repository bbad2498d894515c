"""The commands that a Run would run, for the rules of the task that starts it."""

import asyncio
import shlex
from pathlib import Path

from cockpit_server.core.dispatch.callers import Caller
from cockpit_server.features.fleets import library
from cockpit_server.features.fleets.language.plan import Plan, Step
from cockpit_server.features.fleets.service import Fleets
from cockpit_server.protocol.operations.fleets import Restart, RunFleet
from cockpit_server.tasks.errands import Errand, of_setup


async def of_run(fleets: Fleets, change: RunFleet | Restart, caller: Caller) -> list[Errand]:
    if isinstance(change, RunFleet):
        directory, path, text = change.directory or "", change.fleet, change.definition or ""
        args, overrides = change.args, change.overrides
    else:
        terms = await fleets.book.terms(change.run_id)
        directory, path, text = fleets.book.record(change.run_id).directory, terms.path, terms.definition
        kept = {key: value for key, value in terms.overrides.items() if key not in change.unset}
        args, overrides = terms.args, kept | change.overrides
    plan = await asyncio.to_thread(library.make_plan, Path(path), text, args, overrides)
    steps = [step for step in plan.steps.values() if not step.is_excluded]
    project = fleets.tasks.projects.containing(Path(directory), None)
    is_set_up = project and any(step.is_isolated for step in steps)
    return [
        *(of_setup(fleets.tasks, project.id, directory) if project and is_set_up else []),
        *(_of_gate(plan, step, directory) for step in steps if "run" in step.templates),
    ]


def _of_gate(plan: Plan, step: Step, directory: str) -> Errand:
    """Only the arguments are known so far. They are put in front, where a rule finds its words in them."""

    def known(reference: tuple[str, ...]) -> str:
        return plan.args.get(reference[-1], "") if reference[0] == "args" else ""

    script, references = step.templates["run"].as_script()
    values = [f"{name}={shlex.quote(value)}" for name, reference in references.items() if (value := known(reference))]
    folder = step.templates["directory"].render(known) if "directory" in step.templates else ""
    return Errand(str(Path(directory, folder)), "\n".join([*values, script]))
