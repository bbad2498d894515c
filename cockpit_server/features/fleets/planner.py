"""From a request to a Run that has yet to begin. This has no effect, so every refusal comes before any."""

import asyncio
from pathlib import Path

from cockpit_server.core.checkouts import checkout_holding
from cockpit_server.core.dispatch import Caller
from cockpit_server.features.fleets import library, run_task, runtimes, views
from cockpit_server.features.fleets.language.document import DefinitionError
from cockpit_server.features.fleets.language.plan import Plan, bad_argument
from cockpit_server.features.fleets.record import OpenRun, RunConfig, RunRecord
from cockpit_server.features.fleets.service import Fleets
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.fleets import RunStatus
from cockpit_server.protocol.operations.fleets import Launch, Restart, RunFleet
from cockpit_server.workspaces.projects import existing_folder


async def load_definition(fleets: Fleets, launch: Launch) -> None:
    """Put the file's text into the request. From here on, what becomes of the file does not matter."""
    previous_definition = None
    if isinstance(launch, RunFleet) and launch.rerun_of:
        earlier, config = fleets.store.record(launch.rerun_of), await fleets.store.read_config(launch.rerun_of)
        launch.fleet, launch.directory, launch.title = config.path, earlier.directory, earlier.title
        launch.args, launch.overrides, launch.max_parallel = config.args, config.overrides, config.max_parallel
        previous_definition = config.definition
    if launch.directory is None or not launch.fleet:
        raise CockpitError(Code.OPTION_REQUIRED, "Name a Fleet, and the folder that it is for.")
    launch.directory = str(existing_folder(launch.directory))
    directory, home = Path(launch.directory), fleets.tasks.home.path
    is_named_by_path = (
        launch.fleet.startswith("/") and previous_definition is None
    )  # as is a script that one names by its path
    path = library.locate(launch.fleet, directory, home, fleets.tasks.trusted)
    launch.fleet = str(path)
    if launch.definition is None:
        launch.definition = library.read_text(path)
        if isinstance(launch, RunFleet) and not is_named_by_path and launch.definition != previous_definition:
            library.require_trusted(path, launch.definition, directory, home, fleets.tasks.trusted)


async def plan_run(fleets: Fleets, launch: Launch, caller: Caller, run_id: str, title: str | None = None) -> OpenRun:
    assert launch.directory
    assert launch.definition is not None
    tasks, directory = fleets.tasks, Path(launch.directory)
    tasks.require_may_delegate(caller)
    environment, repository = tasks.environment_of(caller, launch.environment), checkout_holding(directory)
    config = RunConfig(
        path=launch.fleet,
        definition=launch.definition,
        args=launch.args,
        overrides=launch.overrides,
        max_parallel=launch.max_parallel,
        repository=str(repository) if repository else None,
    )
    plan = await _plan_with_options(config, runtimes._OptionResolver(fleets, caller, directory, environment))
    title = title or plan.fleet.name
    task = tasks.plan(run_task.create_request(run_id, title, launch.directory), caller)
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
    run = OpenRun(record, config, plan, environment=environment)
    for state in views.initial_states(plan):
        run.put(state)
    return run


async def apply_overrides(fleets: Fleets, run: OpenRun, restart: Restart, caller: Caller) -> tuple[RunConfig, Plan]:
    """The Run's terms after `--set` and `--unset`."""
    if not (restart.overrides or restart.unset):
        return run.config, run.plan
    for path in (*restart.overrides, *restart.unset):
        if path.rpartition(".")[2] in ("enabled", "workspace"):
            raise bad_argument(f"`{path}` is settled when a Run starts.")
    for path in set(restart.unset) - run.config.overrides.keys():
        raise bad_argument(f"`{path}` is not set on this Run.")
    kept = {path: value for path, value in run.config.overrides.items() if path not in restart.unset}
    config = run.config.model_copy(update={"overrides": kept | restart.overrides})
    environment = fleets.tasks.environment_of(caller, restart.environment)
    resolver = runtimes._OptionResolver(fleets, caller, Path(run.record.directory), environment)
    return config, await _plan_with_options(config, resolver, run.plan)


async def _plan_with_options(
    config: RunConfig, resolver: runtimes._OptionResolver, earlier: Plan | None = None
) -> Plan:
    """A node whose choices are those of the `earlier` plan keeps its runtime, whatever has changed since."""
    path = Path(config.path)
    plan = await asyncio.to_thread(library.make_plan, path, config.definition, config.args, config.overrides)
    with library.errors_with_location(path, plan.document):
        for step in plan.steps.values():
            if step.is_isolated and not step.is_excluded and config.repository is None:
                problem = f"An isolated node needs a git repository, and {resolver.directory} is in none."
                raise DefinitionError((*step.key_path, "workspace"), problem)
        kept = {
            step_id: options
            for step_id, options in config.launch_options.items()
            if earlier and runtimes._choices_of(plan.steps[step_id]) == runtimes._choices_of(earlier.steps[step_id])
        }
        config.launch_options = await resolver.resolve(plan, kept)
    return plan
