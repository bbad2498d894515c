import re

import pytest

from cockpit_server.host.agents import events
from cockpit_server.host.agents.events import Failure
from cockpit_server.protocol.events import TaskChanged
from cockpit_server.protocol.operations.lifecycle import CompleteTask, CreateTask
from cockpit_server.protocol.operations.reading import GetTask, ListTasks
from cockpit_server.protocol.tasks import ChangeSummary, ErrorReason, Phase
from tests.support.waiting import until
from tests.tui.driver import MEDIUM, SMALL, WIDE


def names(person, *wanted):
    """Those of `wanted` that are in the list, from the top down."""
    listed = person.screen(person.main.tasks)
    return sorted((name for name in wanted if name in listed), key=listed.index)


async def test_changes_by_the_cli_show_in_every_open_app(server, puppets, open_app, cli):
    people = [await open_app(), await open_app()]
    task = await cli("task", "create", "--instruction", "Tidy up", "--name", "tidy", "--agent-type", "claude")
    for person in people:
        await person.sees("Temporary folders", "● tidy", "1 running")
    await cli("task", "goto", task["id"])
    for person in people:
        await person.sees("❯ Tidy up")


async def test_changes_in_the_app_show_in_the_cli(start_task, person, cli):
    task, _ = await start_task()
    await person.open(task)
    await person.run("rename")
    await person.type("\x15renamed\r")
    await person.sees("Message renamed")
    assert (await cli("task", "get", task.id))["name"] == "renamed"


async def test_arrows_enter_and_escape_move_between_the_composer_and_tasks(start_task, person):
    await start_task("first")
    await start_task("second", "The second prompt")
    await person.sees("second")
    await person.press("down")
    await person.sees("▸ ● first")
    await person.type("j\rhello")
    await person.sees("❯ The second prompt")
    assert person.draft == "hello"
    await person.press("ctrl+c", "down")
    await person.sees("▸ ● second")
    await person.press("escape", "x")
    assert person.draft == "x"


async def test_a_click_opens_a_task(start_task, person):
    await start_task("first")
    await start_task("second")
    await person.click("second")
    await person.sees("Message second")
    await person.type("x")
    assert person.draft == "x"


async def test_a_row_tells_of_changes_and_takes_one_line_where_two_do_not_fit(start_task, person):
    task, puppet = await start_task()
    puppet.finish()
    await person.open(task)
    await person.sees("○ fix-login")
    state, changes = person.app.session.state, ChangeSummary(files=2, added=41, removed=7, is_landed=True)
    landed = state.tasks[task.id].model_copy(update={"changes": changes})
    state.apply(TaskChanged(task_id=task.id, task=landed))
    await person.sees("✓ fix-login", "merged", "claude", "✓ +41 −7 <1m", pane=person.main.tasks)
    for number in range(30):
        other = landed.model_copy(update={"id": f"task_{number}", "name": f"job-{number}"})
        state.apply(TaskChanged(task_id=other.id, task=other))
    await person.sees("job-29", pane=person.main.tasks)
    assert re.search(r"job-29 +✓ \+41 −7 merged", person.screen())
    long = landed.model_copy(update={"name": "Make the login test pass in any order at all"})
    state.apply(TaskChanged(task_id=task.id, task=long))
    await person.resize((52, 20))
    await person.press("down")
    assert re.search(r"Make the login test.*… ✓ \+41 −7 claude merged", person.screen())


async def test_x_stops_a_turn_then_dismisses_the_task_and_u_brings_it_back(start_task, person, cockpit):
    await start_task()
    await person.sees("● fix-login")
    await person.decide("down", "x")
    await person.sees("stopped", pane=person.main.tasks)
    await person.decide("x")
    await person.sees("No tasks yet", "Dismissed")
    assert await cockpit.call(ListTasks()) == []
    await person.press("u")
    await person.sees("fix-login", pane=person.main.tasks)


async def test_a_key_meant_to_stop_a_turn_does_not_dismiss_the_task_whose_turn_just_ended(start_task, person, cockpit):
    task, puppet = await start_task()
    await person.sees("● fix-login")
    await person.decide("down")
    puppet.finish("Done")
    await person.sees("unread")
    await person.press("x")
    await person.sees("only just changed")
    assert (await cockpit.call(GetTask(task_id=task.id))).phase is Phase.RESTING


async def test_a_key_does_not_hit_the_task_that_slipped_under_the_cursor(start_task, person, cockpit):
    first, _ = await start_task("first")
    _, puppet = await start_task("second")
    await person.sees("second")
    await person.decide("down")
    await cockpit.call(CompleteTask(task_id=first.id))
    await person.sees("▸ ● second")
    await person.press("x")
    await person.sees("only just changed")
    assert puppet.calls == []


async def test_a_pinned_task_moves_to_the_top_only_once_the_cursor_has_left(start_task, person):
    await start_task("first")
    second, _ = await start_task("second")
    await person.sees("second")
    await person.press("down", "down", "p")
    await until(lambda: person.app.session.state.tasks[second.id].is_pinned)
    assert names(person, "first", "second") == ["first", "second"]
    await person.press("escape")
    await person.sees("Pinned", pane=person.main.tasks)
    assert names(person, "first", "second") == ["second", "first"]


async def test_the_filter_takes_letters_that_are_otherwise_keys(start_task, person):
    _, puppet = await start_task("export")
    await start_task("import")
    await person.sees("import")
    await person.decide("down")
    await person.type("/xp\r")
    await person.no_longer_sees("import")
    await person.press("escape")
    await person.sees("import", "export")
    assert puppet.calls == []


async def test_ctrl_g_tours_requests_then_failures_then_unread_turns_and_escape_returns(start_task, person):
    home, _ = await start_task("home")
    _, finished = await start_task("finished")
    _, failed = await start_task("failed")
    _, asking = await start_task("asking")
    await person.open(home)
    await person.type("my draft")
    finished.finish("All done")
    failed.finish(failure=Failure(ErrorReason.PROVIDER_ERROR, "Overloaded"))
    asking.ask_to_run("ls")
    await person.sees("3 need you")
    for name, left in (("asking", "3 need you"), ("failed", "2 need you"), ("finished", "1 needs you")):
        await person.press("ctrl+g")
        await person.sees(f" {name} · claude", left)
    await person.press("escape")
    await person.sees("Message home")
    assert person.draft == "my draft"


async def test_a_turn_is_read_only_while_its_conversation_is_on_screen(start_task, open_app):
    task, puppet = await start_task()
    person = await open_app(SMALL)
    await person.open(task)
    await person.press("down")
    puppet.finish("Done")
    await person.sees("unread", "1 needs you")
    await person.press("escape")
    await person.no_longer_sees("needs you", pane=person.main.header)


async def test_the_palette_changes_how_a_task_runs(start_task, person):
    task, puppet = await start_task()
    puppet.finish()
    await person.open(task)
    await person.sees("○ done")
    await person.run("approval mode")
    await person.sees("never asks")
    await person.press("down", "enter")
    await person.sees("claude · accept-edits")
    await person.run("change the model")
    await person.sees("Medium")
    await person.type("medium\rj\r")
    await person.sees("medium · low")
    await person.run("compact")
    await until(lambda: ("compact",) in puppet.calls)
    await person.sees("1 running")
    puppet.finish()
    await person.sees("○ done")
    await person.run("set a goal")
    await person.type("Green tests\r")
    await until(lambda: ("goal", "Green tests") in puppet.calls)


@pytest.mark.parametrize("command", ["clear the conversation", "remove the task"])
async def test_what_cannot_be_undone_asks_first(start_task, person, cockpit, command):
    task, puppet = await start_task()
    puppet.finish("Old answer")
    await person.open(task)
    await person.sees("Old answer", "○ done")
    await person.run(command)
    await person.sees("▸ Cancel")
    await person.press("enter")
    assert (await cockpit.call(GetTask(task_id=task.id))).conversation[-1].text == "Old answer"
    await person.run(command)
    await person.press("down", "enter")
    await person.no_longer_sees("Old answer")


async def test_a_completed_task_is_restored_from_the_palette(start_task, person):
    task, puppet = await start_task()
    puppet.finish("Old answer")
    await person.open(task)
    await person.sees("○ done")
    await person.run("complete the task")
    await person.sees("No tasks yet")
    await person.run("restore")
    await person.sees("Search completed", "▸ fix-login")
    await person.press("enter")
    await person.sees("Old answer", "Message fix-login")


async def test_a_task_is_moved_to_a_new_project(start_task, person, machine):
    task, _ = await start_task()
    await person.open(task)
    await person.run("new project")
    await person.type("Web Shop\t\x15~\r")
    await person.sees("Created the project")
    await until(lambda: person.app.session.state.projects)
    await person.run("move the task")
    await person.press("enter")
    await person.sees("Web Shop", pane=person.main.tasks)


async def test_a_task_whose_agent_is_missing_starts_again_with_an_edited_prompt(machine, person, puppets, cockpit):
    program = (machine.bin / "claude").rename(machine.bin / "away")
    create = CreateTask(instruction="Fix it", name="early", agent_type="claude", directory=str(machine.workspace))
    task = await person.app.session.client.call(create)
    await person.open(task)
    await person.sees("no agent", "npm install", "start again")
    program.rename(machine.bin / "claude")
    await person.press("ctrl+r")
    await person.sees("Start early again")
    await person.type(" today\r")
    assert (await puppets.prompted(task.id)).prompts == ["Fix it today"]


async def test_a_lost_session_is_replaced_with_one_key(start_task, person):
    task, puppet = await start_task()
    puppet.finish(failure=Failure(ErrorReason.SESSION_LOST, "No such conversation."))
    await person.open(task)
    await person.sees("ctrl+r fresh session")
    await person.press("ctrl+r")
    await person.sees("── Fresh session")


async def test_after_signing_in_one_key_reconnects_the_agent(start_task, person, puppets):
    task, puppet = await start_task()
    puppet.finish(failure=Failure(ErrorReason.SIGNED_OUT, "The login has expired."))
    await person.open(task)
    await person.sees("ctrl+r reconnect")
    await person.press("ctrl+r")
    await person.sees("Reconnected")
    assert puppets.of(task.id) is not puppet


async def test_a_conversation_moves_to_another_agent_by_choice_and_at_a_usage_limit(
    start_task, person, puppets, cockpit
):
    async def agent():
        return (await cockpit.call(GetTask(task_id=task.id))).agent_type

    task, puppet = await start_task()
    puppet.finish("Done.")
    await person.open(task)
    await person.type("/model\r")
    await person.click("Codex…")
    await person.sees("Move fix-login to codex", "Small")
    await person.type("small\r")
    await person.sees("your next message moves it to codex · small")
    assert await agent() == "claude"
    await person.type("Go on\r")
    await person.sees("fix-login · codex", "Moved from")

    puppet = await puppets.prompted(task.id)
    puppet.finish(failure=events.Failure(ErrorReason.USAGE_LIMIT, "The limit is reached."))
    await person.sees("ctrl+l continue with Claude Code (")
    await person.decide("ctrl+l")
    await person.sees("fix-login · claude", "● running")

    (await puppets.prompted(task.id)).finish("Done again.")
    await person.sees("Reply, or say")
    await person.run("branch the")
    await person.sees("Branch from fix-login", "‹ Claude Code ›")
    await person.type("Try another way\r")
    await person.sees("❯ Try another way")
    origins = [it.branch_origin and it.branch_origin.task_id for it in await cockpit.call(ListTasks())]
    assert set(origins) == {None, task.id}


async def test_the_form_starts_a_specialist_and_asks_for_what_a_review_needs(person, puppets):
    await person.type("\x0eCheck the change")
    await person.sees("‹ Claude Code ›")
    await person.press("up", "up")
    await person.sees("‹ none ›")
    await person.press("left", "left")
    await person.sees("‹ reviewer ›")
    await person.press("enter")
    await person.sees("A review also needs")
    await person.type("We keep the API\tSplit the module\r")
    await until(lambda: puppets.started and puppets.started[0].prompts)
    assert all(text in puppets.started[0].prompts[0] for text in ("Check the", "keep the API", "Split the module"))


async def test_a_cut_title_keeps_the_end_that_tells_it_from_another(cockpit, person, machine):
    for _ in range(3):
        prompt = "Make the flaky login test pass reliably on every platform"
        await cockpit.call(CreateTask(instruction=prompt, directory=str(machine.workspace)))
    for size in (WIDE, MEDIUM):
        await person.resize(size)
        await person.sees("… platform 2", pane=person.main.tasks)
        assert person.screen(person.main.tasks).count("… platform") == 2
