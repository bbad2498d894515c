import fnmatch

from cockpit_server.host.agents import events
from cockpit_server.protocol.agents import Capability
from tests.server.agents.conformance.scenes import permit, scene
from tests.server.agents.subjects import subject

IDENTITY = {"COCKPIT_HOME": "/a home", "AGI_COCKPIT_TASK_ID": "t1", "AGI_COCKPIT_SECRET_TASK_TOKEN": "dummy-t0ken"}
# Set by the shell, or harmless to a nested agent.
ORDINARY = ["_", "PWD", "OLDPWD", "SHLVL", "*PAGER", "LC_*", "*COLOR*", "GIT_EDITOR", "COREPACK_*", "NoDefault*"]
ORDINARY += ["npm_config_*"]  # while an agent installs its plugins


async def variables_of_a_command(run):
    await run.send("[[shell: env -0 > seen]]")
    await permit(run)
    await run.reply()
    return dict(entry.split("=", 1) for entry in (run.workspace / "seen").read_text().split("\0") if entry)


@scene(Capability.MODELS)
async def the_models_are_listed_with_the_default(run):
    models = run.latest(events.ModelsListed).models
    assert sum(model.is_default for model in models) == 1
    assert subject(run.spec.name).other_model[0] in [model.id for model in models]
    assert run.latest(events.ModelResolved).model


@scene(Capability.MODELS, essential=True)
async def another_model_applies_to_the_next_turn_and_can_be_undone(run):
    model, name = subject(run.spec.name).other_model
    by_default = await run.ask("[[info]]")
    assert f"model={name}" not in by_default
    assert f"model={name}" in await run.ask(
        "[[info]]", selection=run.launch.selection.model_copy(update={"model": model})
    )
    assert name in run.latest(events.ModelResolved).model
    assert await run.ask("[[info]]") == by_default


@scene(Capability.MODELS)
async def an_effort_applies_to_the_next_turn_and_can_be_undone(run):
    if efforts := [effort for effort in ("low", "high") if effort in run.interface.efforts]:
        by_default = await run.ask("[[info]]")
        for effort in efforts:
            info = await run.ask("[[info]]", selection=run.launch.selection.model_copy(update={"effort": effort}))
            assert f"effort={effort} " in info
            assert run.latest(events.ModelResolved).effort == effort
        assert await run.ask("[[info]]") == by_default


@scene(essential=True)
async def commands_see_the_tasks_path_and_identity(run):
    seen = await variables_of_a_command(run)
    for name in (*IDENTITY, "COCKPIT_PROCESS_FAMILY"):
        assert seen[name] == run.process_group.environment[name]
    assert str(run.machine.bin) in seen["PATH"].split(":")
    assert "dummy-t0ken" not in str([process.info["cmdline"] for process in run.processes(run.spec.program)])


@scene()
async def the_spec_knows_the_variables_that_the_agent_adds(run):
    added = (await variables_of_a_command(run)).keys() - run.process_group.environment.keys()
    known = [*ORDINARY, *run.spec.nesting_markers, *subject(run.spec.name).harmless_variables]
    assert not [name for name in added if not any(fnmatch.fnmatchcase(name, pattern) for pattern in known)]
