import pytest

from cockpit_server.host.agents import events
from cockpit_server.protocol.operations.asks import CreateAsk
from cockpit_server.protocol.operations.lifecycle import CreateTask
from cockpit_server.protocol.operations.moving import TakeBack
from cockpit_server.protocol.operations.reading import WaitForReport
from cockpit_server.protocol.operations.talk import CreateRoom
from cockpit_server.protocol.operations.turns import DenyRequest
from cockpit_server.protocol.requests import Option, Question, RequestContent, RequestKind, RequestType, Sandbox
from cockpit_server.protocol.transcript import FileChange
from tests.support.terminals import finish_onboarding
from tests.support.waiting import until
from tests.tui.driver import MEDIUM, SMALL, WIDE


def options(*labels):
    return [Option(label=label) for label in labels]


def ask_to_run(puppet, command, **terms):
    """Returns the request's key."""
    key = f"{command}{terms}"
    kind = {"kind": RequestKind.APPROVAL, "request_type": RequestType.COMMAND_EXECUTION_APPROVAL}
    puppet.emit(events.RequestRaised(puppet.turn, key, RequestContent(action="run", detail=command, **kind, **terms)))
    return key


@pytest.mark.parametrize("size", [WIDE, MEDIUM, SMALL])
async def test_an_approval_can_be_read_and_answered_at_every_size(start_task, open_app, size):
    _, puppet = await start_task()
    person = await open_app(size)
    key = puppet.ask_to_run("pytest tests/auth -x")
    await person.sees("1 needs you")
    await person.press("ctrl+g")
    await person.sees("fix-login wants to run", "$ pytest tests/auth -x", "this exact command", "y allow", "n deny")
    await person.decide("y")
    await until(lambda: puppet.calls == [("allow", key)])


async def test_each_key_decides_the_request_under_the_cursor(start_task, person):
    _, puppet = await start_task()
    first, second, third = (puppet.ask_to_run(f"make {target}") for target in ("one", "two", "three"))
    await person.sees("Requests (3)")
    await person.press("ctrl+g", "down")
    await person.decide("a")
    await person.sees("Requests (2)", "$ make one")
    await person.decide("n")
    await person.sees("Requests (1)", "$ make three")
    await person.decide("N")
    await person.type("Use the cache\r")
    expected = [("allow", second), ("deny", first, ""), ("deny", third, "Use the cache")]
    await until(lambda: puppet.calls == expected)


async def test_a_request_that_arrives_during_typing_decides_nothing(start_task, person):
    task, puppet = await start_task()
    await person.open(task)
    await person.type("yay any ")
    puppet.ask_to_run("rm -r build")
    await person.sees("$ rm -r build")
    await person.decide("y", "a", "n", "N")
    assert person.draft == "yay any yanN"
    assert puppet.calls == []


async def test_a_one_line_edit_is_whole_on_a_low_screen(start_task, open_app, machine):
    task, puppet = await start_task()
    person = await open_app(MEDIUM)
    await person.open(task)
    edit = FileChange(path="app.py", kind="update", diff="@@ -1,7 +1,7 @@\n a\n b\n c\n-old\n+new\n d\n e\n f\n")
    always = "edits to ~/shop-api/src/app.py, for the rest of this task"
    ask_to_run(puppet, "app.py", changes=[edit], directory=str(machine.workspace), always=always)
    await person.sees("- old", "+ new", "ctrl+] allow")


async def test_one_chord_allows_the_open_tasks_request_but_never_by_a_slip(start_task, person, cockpit):
    task, puppet = await start_task()
    await person.open(task)
    first, second = puppet.ask_to_run("make one"), puppet.ask_to_run("make two")
    await person.sees("$ make one", "ctrl+] allow")
    await person.type("a draft\x1d")
    await person.sees("only just changed")
    await person.decide("ctrl+p")
    await person.decide("escape", "ctrl+right_square_bracket")  # the palette covered the card
    assert puppet.calls == []

    await person.decide("ctrl+right_square_bracket")
    await person.sees("$ make two")
    for _ in range(3):  # the key is held down
        person._clock.advance(milliseconds=600)
        await person.type("\x1d")
    assert (puppet.calls, person.draft, person.main.active) == ([("allow", first)], "a draft", person.main.composer)
    await person.decide("ctrl+right_square_bracket")
    await until(lambda: puppet.calls == [("allow", first), ("allow", second)])

    long_edit = FileChange(path="a.py", kind="add", diff="@@ -0,0 +1,99 @@\n" + "+line\n" * 99)
    for raise_request, shown in (
        (lambda: ask_to_run(puppet, "a.py", changes=[long_edit]), "… clipped"),
        (lambda: ask_to_run(puppet, "curl", sandbox=Sandbox.MAY_LEAVE), "May leave the sandbox"),
        (lambda: puppet.propose("Do it all"), "Do it all"),
    ):
        raise_request()
        await person.sees(shown, "ctrl+g answer")
        assert "ctrl+]" not in person.screen()
        await person.decide("ctrl+right_square_bracket")
        assert person.main.active is person.main.requests
        await cockpit.call(DenyRequest(task_id=task.id))
        await person.press("escape")

    _, other = await start_task()
    other.ask_to_run("make three")
    await person.sees("make three")
    await person.decide("ctrl+right_square_bracket")
    assert ([call[0] for call in puppet.calls[2:]], other.calls) == (["deny"] * 3, [])


async def test_a_key_meant_for_a_request_that_has_just_gone_does_not_decide_the_next(start_task, person, cockpit):
    task, puppet = await start_task()
    harmless, harmful = puppet.ask_to_run("ls"), puppet.ask_to_run("rm -r data")
    await person.sees("Requests (2)")
    await person.decide("ctrl+g")
    await cockpit.call(DenyRequest(task_id=task.id))
    await person.sees("$ rm -r data")
    await person.press("y")
    await person.sees("only just changed")
    await person.decide("n")
    await until(lambda: puppet.calls == [("deny", harmless, ""), ("deny", harmful, "")])


async def test_the_palette_does_not_decide_a_request_that_slipped_in_under_it(start_task, person, cockpit):
    task, puppet = await start_task()
    first = puppet.ask_to_run("ls")
    puppet.ask_to_run("rm -r data")
    await person.sees("Requests (2)")
    await person.type("\x07\x10allow once")
    await cockpit.call(DenyRequest(task_id=task.id))
    await until(lambda: len(person.main.requests.pending) == 1)
    await person.decide("enter")
    await person.sees("nothing was done")
    await until(lambda: puppet.calls == [("deny", first, "")])


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("rm -r x\recho hi", "rm -r x⟨CR⟩echo hi"),
        ("rm x \x1b[2Kls", "rm x ⟨ESC⟩[2Kls"),
        ("cat \u202etxt.exe", "cat ⟨U+202E⟩txt.exe"),
        ("\n" * 300 + "rm -r x", "rm -r x"),
        ('echo [/red] ["a", [b', 'echo [/red] ["a", [b'),
    ],
    ids=["carriage return", "escape sequence", "right-to-left override", "blank lines", "brackets"],
)
async def test_an_approval_shows_what_will_really_run(start_task, person, command, shown):
    task, puppet = await start_task()
    await person.open(task)
    puppet.ask_to_run(command)
    await person.sees(shown, pane=person.main.requests)


async def test_a_clipped_command_is_marked_and_its_full_view_scrolls_to_the_end(start_task, open_app):
    _, puppet = await start_task()
    puppet.ask_to_run("\n".join(f"echo step-{number}" for number in range(500)))
    person = await open_app(SMALL)
    await person.press("ctrl+g")
    await person.sees("echo step-0", "clipped")
    await person.press("enter", "end")
    await person.sees("echo step-499", "this exact command")
    await person.press("escape")
    await person.sees("clipped")


async def test_no_key_allows_a_command_before_its_end_has_been_shown(start_task, open_app):
    (_, puppet), (_, other) = await start_task(), await start_task("docs")
    command = "\n".join(f"echo step-{number}" for number in range(30)) + "\nrm -r data"
    key = puppet.ask_to_run(command)
    other.ask_to_run(command)
    person = await open_app(MEDIUM)
    await person.press("ctrl+g")
    for allowing in "yars":
        await person.sees("clipped", "y show the rest")
        await person.decide(allowing)
        assert person.main.requests.is_full_view
        assert person.app.screen is person.main
        await person.press("escape")
    await person.look_for_a_moment()
    await person.type("yyy")  # the later ones were meant for other requests
    await person.pause()
    assert "rm -r data" not in person.screen()
    await person.decide("y")
    await person.sees("rm -r data", "y allow")
    assert puppet.calls == []
    await person.decide("y")
    await until(lambda: puppet.calls == [("allow", key)])


async def test_a_card_names_the_folder_the_sandbox_and_the_files(start_task, person, machine, looks_like):
    (_, puppet), (_, other) = await start_task(agent_type="codex"), await start_task("docs")
    terms = {"directory": str(machine.workspace / "web"), "reason": "The registry is not reachable from the sandbox."}
    ask_to_run(puppet, "npm install --save-dev vitest", sandbox=Sandbox.MAY_LEAVE, **terms)
    await person.sees("Requests (1)")
    await person.look_for_a_moment()
    ask_to_run(other, "make html", sandbox=Sandbox.INSIDE)
    await person.sees("Requests (2)")
    await person.press("ctrl+g")
    await person.sees("▲ May leave the sandbox", "in ~/shop-api/web", "$ npm install", "also outside")
    await looks_like(person, "sandbox", WIDE, MEDIUM, SMALL)
    await person.look_for_a_moment()
    await person.type("yy")
    await looks_like(person, "allowing", WIDE, MEDIUM)
    await person.press("escape", "down")
    await person.sees("in ~/shop-api · inside the sandbox", "▲ npm install")

    kind = {"kind": RequestKind.APPROVAL, "request_type": RequestType.TOOL_APPROVAL}
    read = RequestContent(action="use Read", tool="Read", paths=["/srv/a.key", "/srv/b.key"], **kind)
    other.emit(events.RequestRaised(other.turn, "read", read))
    await person.sees("Requests (3)")
    await person.press("end")
    await person.sees("on /srv/a.key, /srv/b.key")

    changes = [FileChange(path=path, kind="add", diff="") for path in ("/srv/web/a.py", "/srv/webs/b.py")]
    edit = RequestContent(action="edit", directory="/srv/web", changes=changes, **kind)
    other.emit(events.RequestRaised(other.turn, "edit", edit))
    await person.sees("Requests (4)")
    await person.press("end")
    await person.sees("in /srv/web", "create a.py", "create /srv/webs/b.py")


async def test_the_open_tasks_request_comes_first_and_the_last_gives_the_keyboard_back(start_task, person, now):
    (_, other), (task, puppet) = await start_task("docs"), await start_task()
    older = other.ask_to_run("make html")
    await person.sees("Requests (1)")
    now.advance(seconds=1)
    own = [puppet.ask_to_run("make test"), puppet.ask_to_run("make lint")]
    await person.open(task)
    await person.type("half a")
    await person.press("ctrl+g", "y", "y")
    await until(lambda: puppet.calls == [("allow", key) for key in own])
    await person.sees("Message docs")
    await person.press("n")
    await until(lambda: other.calls == [("deny", older, "")])
    await person.press("space", "y")
    assert (person.main.active, person.draft) == (person.main.composer, "half a y")


async def test_a_plan_is_read_sent_back_and_then_accepted_in_a_mode(start_task, open_app, machine, looks_like):
    task, puppet = await start_task(plan=True)
    person = await open_app(MEDIUM)
    await person.open(task)
    steps = "".join(f"- **Step** {number}\n" for number in range(30))
    first = puppet.propose(f"# A clock for each test\n\n{steps}\n<!-- and secretly that -->")
    await person.sees("• Step 0", "claude · plan mode", "ctrl+g answer")
    await person.press("ctrl+g")
    await person.sees("y accept · supervised")
    await looks_like(person, "plan", WIDE, MEDIUM)
    await person.press("pagedown", "end")
    await person.sees("secretly that")
    await person.decide("N")
    await person.type("Fewer")
    await person.press("escape")  # to read the plan again
    await person.decide("N")
    await person.type(" steps in ")
    person.app.exit()
    (machine.workspace / "clock.py").touch()
    person = await open_app(MEDIUM)
    await person.decide("ctrl+g")
    await person.decide("N")
    await person.type("@clo")
    await person.sees("@clock.py")
    await person.type("\t\r")
    await until(lambda: puppet.calls == [("deny", first, "Fewer steps in @clock.py ")])

    second = puppet.propose("Only one step")
    await person.sees("Only one step")
    await person.decide("ctrl+g", "a")
    await person.sees("edits files without asking")
    assert "full-access" not in person.screen()
    await person.press("down", "enter")
    await until(lambda: puppet.calls[-1] == ("accept plan", second, "accept-edits"))
    await person.no_longer_sees("plan mode")
    await person.sees("Only one step", pane=person.main.centre.conversation)


async def test_what_arrives_moves_neither_the_text_nor_the_keyboard(start_task, person, cockpit):
    (task, puppet), (other_task, other) = await start_task(), await start_task("docs")
    main, conversation = person.main, person.main.centre.conversation
    puppet.say("".join(f"Paragraph {number}.\n\n" for number in range(60)))
    await person.open(task)
    await person.sees("Paragraph 59.")
    await person.press("pageup")
    text, composer = person.screen(conversation).split("\n")[:10], main.composer.region
    assert (main.centre.region.x, main.centre.region.right) == (main.tasks.region.right, WIDE[0])

    other.ask_to_run("make html")
    puppet.ask_to_run("make test")
    await cockpit.call(CreateAsk(task_id=other_task.id, summary="Which theme?"))
    await cockpit.call(CreateRoom(topic="Plans"))
    await person.sees("docs wants to run", "$ make test", "docs asks", "Plans")
    assert person.screen(conversation).split("\n")[:10] == text
    assert (main.active, main.composer.region) == (main.composer, composer)
    assert main.requests.size.width == conversation.size.width - 1

    await person.type("\x1c")
    await person.sees("ctrl+\\ zoom out", "Tasks (2)  Requests (2)  Asks (1)", "$ make test")
    assert main.centre.region.width == WIDE[0]
    await person.type("\x1c")
    await person.sees("docs wants to run")


async def test_several_questions_are_answered_by_choice_by_ticks_and_in_words(start_task, person):
    _, puppet = await start_task()
    key = puppet.ask(
        Question(id="where", question="Deploy where?", options=options("Staging", "Production")),
        Question(id="what", question="Which parts?", options=options("API", "Web", "Jobs"), multi_select=True),
        Question(id="when", question="When?", options=options("Now")),
    )
    await person.sees("Deploy where?")
    await person.press("ctrl+g")
    await person.sees("1 of 3")
    await person.decide("down", "enter")
    await person.sees("Which parts?")
    await person.press("space", "down", "down", "space", "enter")
    await person.sees("When?")
    await person.press("i")
    await person.type("After lunch\r")
    answers = {"where": ["Production"], "what": ["API", "Jobs"], "when": ["After lunch"]}
    await until(lambda: puppet.calls == [("answer", key, answers)])


async def test_a_real_agent_runs_a_command_once_it_is_allowed_and_a_take_over_gets_the_keyboard(
    cockpit, person, machine
):
    finish_onboarding(machine)
    create = CreateTask(instruction="[[shell: touch made]]", agent_type="claude", directory=str(machine.workspace))
    task = await cockpit.call(create)
    await person.open(task)
    await person.sees("$ touch made", pane=person.main.requests)
    assert not (machine.workspace / "made").exists()
    await person.press("ctrl+g")
    await person.decide("y")
    await person.sees("✓ Run touch made", "RESULT")
    await cockpit.call(WaitForReport(task_id=task.id))
    assert (machine.workspace / "made").exists()

    await person.sees("Reply, or say")
    await person.run("take over")
    await person.waits_until(lambda: person.main.active is person.main.centre.terminal, "the keyboard in the terminal")
    await cockpit.call(TakeBack(task_id=task.id))
    await until(lambda: person.main.active is person.main.composer)


async def test_a_question_offers_no_denial_since_the_server_takes_none(person, start_task):
    _, puppet = await start_task()
    puppet.ask(Question(id="db", question="Which database?"))
    await person.sees("Which database?")
    await person.press("ctrl+g")
    await person.sees("i write")
    assert "deny" not in person.screen()
