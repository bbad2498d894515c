"""From a request to a Run that has yet to begin. This has no effect, so every refusal comes before any."""

import asyncio
from pathlib import Path

from cockpit_server.core.checkouts import checkout_holding
from cockpit_server.core.dispatch import Caller
from cockpit_server.features.fleets import library, run_task, runtimes, views
from cockpit_server.features.fleets.language.document import DefinitionError
from cockpit_server.features.fleets.language.plan import Plan, bad_argument
from cockpit_server.features.fleets.record import OpenRun, RunRecord, Terms
from cockpit_server.features.fleets.service import Fleets
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.fleets import RunStatus
from cockpit_server.protocol.operations.fleets import Launch, Restart, RunFleet
from cockpit_server.workspaces.projects import existing_folder


async def freeze(fleets: Fleets, launch: Launch) -> None:
    """Put the file's text into the request. From here on, what becomes of the file does not matter."""
    ran_before = None
    if isinstance(launch, RunFleet) and launch.rerun_of:
        earlier, terms = fleets.book.record(launch.rerun_of), await fleets.book.terms(launch.rerun_of)
        launch.fleet, launch.directory, launch.title = terms.path, earlier.directory, earlier.title
        launch.args, launch.overrides, launch.max_parallel = terms.args, terms.overrides, terms.max_parallel
        ran_before = terms.definition
    if launch.directory is None or not launch.fleet:
        raise CockpitError(Code.OPTION_REQUIRED, "Name a Fleet, and the folder that it is for.")
    launch.directory = str(existing_folder(launch.directory))
    directory, home = Path(launch.directory), fleets.tasks.home.path
    is_own_choice = launch.fleet.startswith("/") and ran_before is None  # as is a script that one names by its path
    path = library.locate(launch.fleet, directory, home, fleets.tasks.trusted)
    launch.fleet = str(path)
    if launch.definition is None:
        launch.definition = library.read_text(path)
        if isinstance(launch, RunFleet) and not is_own_choice and launch.definition != ran_before:
            library.require_trusted(path, launch.definition, directory, home, fleets.tasks.trusted)


async def plan_run(fleets: Fleets, launch: Launch, caller: Caller, run_id: str, title: str | None = None) -> OpenRun:
    assert launch.directory
    assert launch.definition is not None
    tasks, directory = fleets.tasks, Path(launch.directory)
    tasks.require_may_delegate(caller)
    environment, repository = tasks.environment_of(caller, launch.environment), checkout_holding(directory)
    terms = Terms(
        path=launch.fleet,
        definition=launch.definition,
        args=launch.args,
        overrides=launch.overrides,
        max_parallel=launch.max_parallel,
        runtimes={},
        repository=str(repository) if repository else None,
    )
    plan = await _resolved(terms, runtimes.Resolver(fleets, caller, directory, environment))
    title = title or plan.fleet.name
    task = tasks.plan(run_task.wanted(run_id, title, launch.directory), caller)
    crew = fleets.crews.roster.of_task(caller.task_id)
    record = RunRecord(
        run_id=run_id,
        fleet_name=plan.fleet.name,
        title=title,
        status=RunStatus.RUNNING,
        directory=launch.directory,
        branch=f"fleet/{plan.fleet.name}-{run_id}" if repository else None,
        task_id=task.id,
        caller_task_id=caller.task_id,
        crew_id=crew.id if crew else None,
        node_count=sum(step.loop is None and not step.is_excluded for step in plan.steps.values()),
        created_at=tasks.now(),
    )
    run = OpenRun(record, terms, plan, environment=environment)
    for state in views.first_states(plan):
        run.index(state)
    return run


async def revise(fleets: Fleets, run: OpenRun, restart: Restart, caller: Caller) -> tuple[Terms, Plan]:
    """The Run's terms after `--set` and `--unset`."""
    if not (restart.overrides or restart.unset):
        return run.terms, run.plan
    for path in (*restart.overrides, *restart.unset):
        if path.rpartition(".")[2] in ("enabled", "workspace"):
            raise bad_argument(f"`{path}` is settled when a Run starts.")
    for path in set(restart.unset) - run.terms.overrides.keys():
        raise bad_argument(f"`{path}` is not set on this Run.")
    kept = {path: value for path, value in run.terms.overrides.items() if path not in restart.unset}
    terms = run.terms.model_copy(update={"overrides": kept | restart.overrides})
    environment = fleets.tasks.environment_of(caller, restart.environment)
    resolver = runtimes.Resolver(fleets, caller, Path(run.record.directory), environment)
    return terms, await _resolved(terms, resolver, run.plan)


async def _resolved(terms: Terms, resolver: runtimes.Resolver, earlier: Plan | None = None) -> Plan:
    """A node whose choices are those of the `earlier` plan keeps its runtime, whatever has changed since."""
    path = Path(terms.path)
    plan = await asyncio.to_thread(library.make_plan, path, terms.definition, terms.args, terms.overrides)
    with library.located(path, plan.document):
        for step in plan.steps.values():
            if step.is_isolated and not step.is_excluded and terms.repository is None:
                problem = f"An isolated node needs a git repository, and {resolver.directory} is in none."
                raise DefinitionError((*step.place, "workspace"), problem)
        kept = {
            step_id: runtime
            for step_id, runtime in terms.runtimes.items()
            if earlier and runtimes.choices_of(plan.steps[step_id]) == runtimes.choices_of(earlier.steps[step_id])
        }
        terms.runtimes = await resolver.resolve(plan, kept)
    return plan
