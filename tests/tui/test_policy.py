"""Rules, identical requests, search, the digest and usage, with their pictures."""

from textual import events as terminal

from cockpit_server.host.agents import events
from cockpit_server.protocol.operations.asks import CloseAsks, CreateAsk
from cockpit_server.protocol.operations.lifecycle import CompleteTask
from cockpit_server.protocol.operations.reading import GetTask
from cockpit_server.protocol.operations.rules import AddRules, ListRules
from cockpit_server.protocol.operations.talk import CloseRoom, CreateRoom, Say
from cockpit_server.protocol.operations.turns import DenyRequest
from cockpit_server.protocol.requests import Sandbox
from cockpit_server.protocol.rules import Terms
from cockpit_server.protocol.tasks import ErrorReason, Usage
from tests.support.repositories import make_repository
from tests.support.waiting import until
from tests.tui.driver import MEDIUM, SMALL, WIDE
from tests.tui.test_requests import ask_to_run
from tests.tui.test_snapshots import use_tool


async def test_a_rule_is_drafted_shown_saved_audited_and_removed(start_task, person, cockpit, looks_like, now):
    (task, first), (_, second) = await start_task(), await start_task("migrate-db", agent_type="codex")
    first.ask_to_run("npm run test -- --update")
    await cockpit.call(DenyRequest(task_id=task.id))
    key = first.ask_to_run("npm run test -- auth && touch tested")
    now.advance(seconds=1)
    second.ask_to_run("npm run lint")
    await person.sees("Requests (2)")
    await person.press("ctrl+g")
    await person.decide("r")
    await person.sees("npm run test", "Decides 1 waiting request now", "Covers 1 of 1 recent decision, 1 of them")
    await looks_like(person, "rule", MEDIUM, SMALL)

    await person.type("\t" + "\x7f" * len(" test") + "\r")  # faster than its coverage can be seen
    await person.sees("Decides 2 waiting requests now")
    assert (await cockpit.call(ListRules())).rules == []
    await person.type(" && x")
    await person.sees("first words of one command")
    await person.type("\x7f" * len(" && x"))
    await person.sees("Decides 2 waiting requests now")
    await person.decide("enter")
    await person.sees("Saved 2 rules, and decided 2 requests.", "● Run npm run")
    await until(lambda: first.calls[1:] == [("allow", key)] and second.calls)

    await person.open((await start_task("api-guide"))[0])  # the ids of rules differ from run to run
    await person.run("Audit")
    await person.sees("allowed by a rule", "denied by the CLI")
    await looks_like(person, "audit", MEDIUM)
    await person.type("lint\r")
    await person.sees("allows `npm run`")
    await person.press("escape")
    await person.run("Approval rules")
    await person.sees("touch tested", "exactly")
    await looks_like(person, "rules", MEDIUM)
    await person.type("touch\r")
    await person.sees("Allow ", "Remove")
    await person.press("down", "enter")

    async def is_removed():
        return [rule.command for rule in (await cockpit.call(ListRules())).rules] == ["npm run"]

    await until(is_removed)


async def test_an_always_is_withdrawn_and_a_gap_accepted_among_the_rules(start_task, person, cockpit):
    _, puppet = await start_task()
    puppet.ask_to_run("make test")
    await person.sees("Requests (1)")
    await person.press("ctrl+g", "a")
    await cockpit.call(AddRules(rules=[Terms(effect="deny", tool="Read", folder="/srv/keys")]))
    await person.run("Approval rules")
    await person.sees("`make test` in ~/shop-api", "for fix-login", "! stops")
    await person.type("make\r")
    await person.sees("fix-login is always allowed `make test`")
    await person.press("down", "enter")
    await person.sees("Withdrawn")
    assert (await cockpit.call(ListRules())).always == []

    [rule] = (await cockpit.call(ListRules())).rules
    await person.run("Approval rules")
    await person.sees("/srv/keys")
    await person.press("enter")
    await person.sees("cannot be held to it")
    await person.press("down", "down", "enter")
    await person.sees(f"{rule.gaps[0]} may start")
    assert (await cockpit.call(ListRules())).rules[0].accepted_gaps == rule.gaps[:1]


async def test_the_same_request_in_each_worktree_is_answered_together(start_task, person, machine):
    make_repository(machine)
    started = [await start_task("api", worktree=""), await start_task("web", worktree=""), await start_task("main")]
    for _, puppet in started:
        puppet.ask_to_run("npm ci")
    await person.sees("Requests (3)")
    await person.press("ctrl+g")
    await person.decide("s")
    await person.sees("in their own worktrees")
    await person.decide("y")
    await person.sees("Allowed 2 requests.")
    assert [len(puppet.calls) for _, puppet in started] == [1, 1, 0]


async def test_identical_requests_are_answered_together_but_only_those_shown(start_task, person, cockpit, looks_like):
    tasks, puppets = zip(*[await start_task(name) for name in ("api", "web", "docs", "other", "late")], strict=True)
    for puppet, command in zip(puppets, ["npm ci"] * 3 + ["npm ci --force"], strict=False):
        puppet.ask_to_run(command)
    ask_to_run(puppets[3], "npm ci", directory="/srv/elsewhere")
    ask_to_run(puppets[3], "npm ci", sandbox=Sandbox.MAY_LEAVE)
    await person.sees("Requests (6)")
    await person.press("ctrl+g")
    await person.decide("s")
    await person.sees("3 identical requests")
    await looks_like(person, "alike", MEDIUM)
    await person.type("yes, but not in docs\r")
    assert person.draft == "yes, but not in docs"
    puppets[4].ask_to_run("npm ci")
    await cockpit.call(DenyRequest(task_id=tasks[1].id))
    await person.decide("y")
    await person.sees("Allowed 2 requests. 1 no longer waited.")
    assert [[call[0] for call in puppet.calls] for puppet in puppets] == [["allow"], ["deny"], ["allow"], [], []]


async def test_search_jumps_to_the_match_wherever_it_is(start_task, person, cockpit, looks_like, now):
    task, puppet = await start_task()
    use_tool(puppet, "Run", "pytest", "passed\n" * 100 + "FAILED test_token_expiry: stale token\n" + "passed\n" * 100)
    for number in range(150):
        puppet.say(f"Step {number}.")
    puppet.finish("The session token now lasts an hour.")
    await cockpit.call(CreateAsk(task_id=task.id, summary="Rotate the signing token?", choices=["Today", "Never"]))
    await cockpit.call(CloseAsks(all=True))
    await cockpit.call(CompleteTask(task_id=task.id))
    now.advance(hours=3)
    room = await cockpit.call(CreateRoom(topic="API review"))
    for text in ["Should a token be opaque?", *(f"Point {number}." for number in range(30))]:
        await cockpit.call(Say(room_id=room.id, text=text))
    await cockpit.call(CloseRoom(room_id=room.id))

    await person.open((await start_task("api-guide"))[0])
    await person.type("\x06token")
    await person.sees("stale token")
    await looks_like(person, "search", MEDIUM, SMALL)
    await person.press("enter")
    await person.sees("API review · room", "▎Should a token be opaque?")

    await person.type("\x10token_expiry")
    await person.sees("FAILED")
    await person.press("enter")
    await person.sees("✓ completed", "FAILED test_token_expiry: stale token", pane=person.main.centre)
    assert person.main.centre.conversation.selected.position == 1
    assert (await cockpit.call(GetTask(task_id=task.id))).status == "completed"

    await person.type("\x06rotate")
    await person.sees("Rotate the")
    await person.press("enter")
    await person.sees("closed", "· Never")


async def test_a_digest_greets_whoever_returns_and_moves_no_focus(start_task, open_app, cockpit, looks_like, now):
    (_, fixer), (_, writer), (_, bumper) = [await start_task(name) for name in ("fix-login", "api-guide", "bump-deps")]
    writer.finish("The guide is in api.md, with an example for each endpoint.")
    person = await open_app()
    await person.sees("While you were away  ◆ 1 finished api-guide")
    await person.open((await start_task("dark-mode", "Add a dark theme"))[0])
    await person.type("half a thou")
    await person.send(terminal.AppBlur())
    fixer.ask_to_run("pytest tests/auth -x")
    now.advance(minutes=25)
    bumper.finish(failure=events.Failure(ErrorReason.PROVIDER_ERROR, "The model is overloaded."))
    await person.sees("3 need you")
    await person.send(terminal.AppFocus())
    await person.sees("! 1 waiting fix-login  ✗ 1 failed bump-deps  ◆ 1 finished api-guide")
    await looks_like(person, "return", WIDE)
    await person.type("ght")
    assert person.draft == "half a thought"

    await person.press("f3")
    await person.sees("The model is overloaded.")
    await looks_like(person, "digest", MEDIUM)
    await person.press("down", "down", "enter")
    await person.sees("2 need you", "an example for each endpoint")


async def test_a_turn_that_ended_on_an_ask_stays_read_once_it_has_been_seen(start_task, person, cockpit):
    task, puppet = await start_task()
    await person.open(task)
    await cockpit.call(CreateAsk(task_id=task.id, summary="Where?"))
    puppet.finish("I have asked.")

    async def is_read():
        return not (await cockpit.call(GetTask(task_id=task.id))).is_unread

    await until(is_read)


async def test_usage_is_charted_with_unknown_costs_as_unknown(start_task, open_app, looks_like, now):
    agents = {"fix-login": "claude", "api-guide": "claude", "migrate-db": "codex"}
    fixer, writer, migrator = [(await start_task(name, agent_type=agent))[1] for name, agent in agents.items()]
    for day, size in enumerate((3, 5, 2, 0, 0, 7, 9, 4, 6, 8, 0, 1, 5)):
        now.advance(days=1)
        (fixer if day % 3 else writer).emit(events.TokensUsed(Usage(input_tokens=size * 90_000, cost_usd=size * 0.41)))
        migrator.emit(events.TokensUsed(Usage(input_tokens=310_000 * (day in (7, 8, 12)))))
    person = await open_app()
    await person.open((await start_task("dark-mode", "Add a dark theme"))[0])
    await person.sees("≥ $2.05 today")
    await person.press("f4")
    await person.sees("5.4M tokens   ≥ $20.50", "unknown")
    await looks_like(person, "usage", WIDE, MEDIUM, SMALL)
    await person.press("left")
    await person.sees("7 days", "≥ $13.53")
