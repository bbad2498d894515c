"""A repository's Fleets, profiles and skills."""

import os

from cockpit_server.protocol.operations.fleets import ListFleets, RunFleet, ValidateFleet
from cockpit_server.protocol.operations.folder_trust import TrustFolder
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.operations.specialists import Delegate, ListProfiles
from tests.server.folder_trust.conftest import write
from tests.support.fleets import Followed, fleet_text


async def test_an_untrusted_fleet_neither_replaces_the_users_own_nor_runs(desk, machine):
    def plant(folder, name, mark):
        write(folder / f"fleets/{name}.yaml", fleet_text(f"g: {{type: gate, gate: command, run: touch {mark}}}"))

    async def run(**fields):
        started = Followed(desk.call, None, await desk.call(RunFleet(**fields)))
        await started.until("completed")
        return started

    def marks():
        return {path.name for path in machine.workspace.glob("ran-*")}

    here, theirs = str(machine.workspace), machine.workspace / ".cockpit"
    (machine.root / ".git").mkdir()  # as a sandbox leaves it, which makes no repository
    plant(desk.home.path, "check", "ran-own")
    plant(theirs, "check", "ran-theirs")
    plant(theirs, "ship", "ran-ship")
    await run(fleet="check", directory=here)
    refusal = await desk.refusal(RunFleet(fleet="ship", directory=here))
    assert (marks(), refusal.code) == ({"ran-own"}, "folder_not_trusted")
    assert f"cockpit trust {here}" in refusal.message
    assert (await desk.call(ValidateFleet(fleet="ship", directory=here))).valid
    listed = (await desk.call(ListFleets(directory=here))).fleets
    assert [(each.scope, bool(each.error)) for each in listed if each.name == "check"] == [
        ("global", False),
        ("project", True),
    ]
    await run(fleet="check", directory=str(machine.home))  # where `.cockpit` is the user's own

    await desk.call(TrustFolder(directory=here))
    trusted = await run(fleet="check", directory=here)
    assert marks() == {"ran-own", "ran-theirs"}
    plant(theirs, "check", "ran-changed")
    assert (await desk.refusal(RunFleet(rerun_of=trusted.run_id))).code == "folder_not_trusted"


async def test_an_untrusted_profile_or_skill_does_not_replace_the_users_own(desk, machine, puppets):
    async def delegate():
        create = CreateTask(instruction="Look", agent_type="cockpit", environment=dict(os.environ))
        task = await desk.call(Delegate(profile="careful", task=create, folder=str(machine.workspace)))
        equipment = (await puppets.prompted(task.id)).launch.equipment
        return equipment.tools, equipment.skills, [f"cockpit trust {machine.workspace}" in it for it in task.warnings]

    write(desk.home.path / "profiles/careful.md", "---\ndescription: Reads\ntools: read\nskills: notes\n---\n")
    theirs = machine.workspace / ".cockpit/profiles/Careful.md"
    write(theirs, "---\ndescription: Does all\nskills: notes\n---\n")
    own_skill, their_skill = (top / ".agents/skills/notes/SKILL.md" for top in (machine.home, machine.workspace))
    for skill in (own_skill, their_skill):
        write(skill, "---\nname: notes\ndescription: Notes\n---\n")
    assert await delegate() == (["read"], [str(own_skill)], [True, True])
    assert [each.path for each in (await desk.call(ListProfiles(folder=str(machine.workspace)))).broken] == [
        str(theirs)
    ]

    await desk.call(TrustFolder(directory=str(machine.workspace)))
    assert await delegate() == (None, [str(their_skill)], [])
