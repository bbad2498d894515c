"""Another model, agent or account, from the app."""

from cockpit_server.host.agents import events
from cockpit_server.protocol.operations.reading import GetTask, ListTasks
from cockpit_server.protocol.tasks import ErrorReason
from tests.support.waiting import until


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
    await person.press("shift+tab")
    await person.sees("‹ none ›")
    await person.press("left", "left")
    await person.sees("‹ reviewer ›")
    await person.press("enter")
    await person.sees("A review also needs")
    await person.type("We keep the API\tSplit the module\r")
    await until(lambda: puppets.started and puppets.started[0].prompts)
    assert all(text in puppets.started[0].prompts[0] for text in ("Check the", "keep the API", "Split the module"))
