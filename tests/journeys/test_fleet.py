"""A Fleet passes work from Claude Code to Codex through a gate, survives a kill and a restart, and fires a hook."""

from tests.support.fleets import write_fleet
from tests.support.repositories import make_repository, needs_git, sh
from tests.support.waiting import until

NODES = """
    write:
      agent: claude
      approval: accept-edits
      prompt: '[[write: note.txt :: from claude]] [[say: {"file": "note.txt"}]]'
      output_contract: {type: object, required: [file]}
    check:
      type: gate
      gate: command
      needs: write
      run: grep claude {{needs.write.output.file}} >> gated && until test -e pass; do sleep 0.1; done
    read:
      agent: codex
      approval: accept-edits
      needs: check
      prompt: >-
        [[shell: cat {{needs.write.output.file}} >> copies; until test -e go; do sleep 0.1; done;
        cockpit fleet output --value true]]
      output_contract: {type: boolean}
"""


@needs_git
async def test_from_claude_through_a_gate_to_codex_across_a_kill(served, cli, machine):
    source = make_repository(machine, "mkdir -p .cockpit/fleets; touch app.py")
    write_fleet(source / ".cockpit" / "fleets", NODES)
    await served.start()
    command = 'echo "$COCKPIT_FLEET_NAME $COCKPIT_FLEET_RUN_STATUS"'
    await cli("hooks", "add", "--event", "fleet.run.completed", "--run", command)
    await cli("trust")
    run = (await cli("fleet", "run", "demo", "--skip-account-check"))["runId"]

    def folder_once_codex_works():
        return next((path.parent for path in served.home.path.glob("worktrees/*/copies") if path.read_text()), None)

    gated = await until(lambda: next(served.home.path.glob("worktrees/*/gated"), None))
    await served.replaced(await served.kill())
    gated.with_name("pass").touch()
    folder = await until(folder_once_codex_works)
    await cli("restart")
    (folder / "go").touch()
    ended = (await cli("fleet", "wait", run))["run"]
    assert (ended["status"], [node["attempt"] for node in ended["nodes"]]) == ("completed", [1, 1, 1]), ended
    assert (await cli("fleet", "output", run, "--node", "read"))["output"] is True
    assert (folder / "copies").read_text().count("from claude") == gated.read_text().count("from claude") == 1
    assert sh(source, "git status --short") == "?? .cockpit/"

    async def hook_output():
        return [each["output"] for each in (await cli("hooks", "runs"))["runs"] if each["status"] == "succeeded"]

    assert [output.strip() for output in await until(hook_output)] == ["demo completed"]
