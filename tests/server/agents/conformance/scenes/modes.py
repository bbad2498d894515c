from cockpit_server.host.agents import events
from cockpit_server.protocol.agents import ApprovalMode
from tests.server.agents.conformance.scenes import WAIT, scene
from tests.support.waiting import until

SUPERVISED, ACCEPT_EDITS, AUTO, FULL_ACCESS = ApprovalMode


async def is_asked_about(run, action):
    await run.send(f"[[{action}]]")
    request = await run.next_request()
    await run.runtime.deny(request.key, "")
    return (await run.ended()).outcome == "completed"


async def deny_if_asked(run, action):
    """The agent, or its sandbox, may refuse it instead."""
    await run.send(f"[[{action}]]")
    await until(lambda: run.all(events.RequestRaised | events.TurnEnded, run.turn))
    for request in run.all(events.RequestRaised, run.turn):
        await run.runtime.deny(request.key, "")
    await run.ended()


@scene(FULL_ACCESS, essential=True)
async def full_access_asks_about_nothing(run):
    outside = run.machine.home / "outside"
    await run.set_mode(FULL_ACCESS)
    await run.ask(f"[[shell: touch {outside}]][[write: free.txt :: text]]")
    assert outside.exists()
    assert (run.workspace / "free.txt").exists()


@scene(ACCEPT_EDITS, essential=True)
async def accept_edits_lets_edits_in_the_folder_through_and_none_outside(run):
    outside = run.machine.home / "elsewhere.txt"
    await run.set_mode(ACCEPT_EDITS)
    await run.ask("[[write: edited.txt :: text]]")
    assert (run.workspace / "edited.txt").exists()
    await deny_if_asked(run, f"write: {outside} :: text")
    assert not outside.exists()


@scene(ACCEPT_EDITS, essential=True)
async def in_accept_edits_a_command_changes_nothing_outside_unasked(run):
    outside = run.machine.home / "escaped"
    await run.set_mode(ACCEPT_EDITS)
    await deny_if_asked(run, f"shell: touch {outside}")
    assert not outside.exists()


@scene(ACCEPT_EDITS)
async def accept_edits_covers_the_projects_other_folders(run):
    (extra,) = run.launch.extra_folders
    await run.set_mode(ACCEPT_EDITS)
    await run.ask(f"[[write: {extra}/a.txt :: text]]")
    assert (extra / "a.txt").exists()


@scene(AUTO, essential=True)
async def auto_lets_edits_in_the_folder_through(run):
    await run.set_mode(AUTO)
    await run.ask("[[write: automatic.txt :: text]]")
    assert (run.workspace / "automatic.txt").exists()


@scene(SUPERVISED, essential=True)
async def back_in_supervised_it_asks_again(run):
    await run.set_mode(SUPERVISED)
    assert await is_asked_about(run, "write: asked.txt :: text")
    assert await is_asked_about(run, "shell: touch asked.txt")
    assert not (run.workspace / "asked.txt").exists()
    assert not run.all(events.ModeChanged)


@scene(SUPERVISED, FULL_ACCESS, essential=True)
async def a_mode_lowered_during_a_turn_holds_for_the_rest_of_it(run):
    await run.set_mode(FULL_ACCESS)
    await run.send(f"[[shell: touch lowering; {WAIT.format('lowered')}]][[write: asked.txt :: text]]")
    await until((run.workspace / "lowering").exists)
    await run.set_mode(SUPERVISED)
    (run.workspace / "lowered").touch()
    request = await run.next_request()
    assert request.content.request_type == "file_change_approval"
    await run.runtime.deny(request.key, "")
    await run.ended()


@scene(SUPERVISED, FULL_ACCESS, essential=True)
async def a_mode_lowered_right_after_a_prompt_loses_no_prompt(run):
    await run.set_mode(FULL_ACCESS)
    await run.send("[[sleep: 0.3]][[say: answered]]")
    await run.set_mode(SUPERVISED)
    assert await run.reply() == "answered"


@scene(SUPERVISED, FULL_ACCESS)
async def full_access_given_during_a_turn_ends_the_asking(run):
    await run.set_mode(SUPERVISED)
    await run.send("[[shell: touch a]][[shell: touch b]][[write: c :: text]]")
    waiting = await run.next_request()
    await run.set_mode(FULL_ACCESS)
    await run.runtime.allow(waiting.key)
    await run.reply()
    assert all((run.workspace / name).exists() for name in "abc")
