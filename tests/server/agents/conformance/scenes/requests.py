import pytest

from cockpit_server.host.agents import events
from cockpit_server.host.agents.runtime import AgentError
from cockpit_server.protocol.agents import ApprovalMode, Capability
from tests.server.agents.conformance.scenes import permit, scene
from tests.server.agents.harness import files_in
from tests.support.waiting import until

SUPERVISED = ApprovalMode.SUPERVISED


def finished(run, request):
    return next(event for event in run.all(events.ToolFinished) if event.item == request.item)


@scene(SUPERVISED, essential=True)
async def nothing_changes_unasked_or_after_a_denial(run):
    (run.workspace / "kept.txt").write_text("kept\n")
    before = files_in(run.workspace)
    commands = ("touch touched", "mkdir made", "echo text > redirected", "rm kept.txt")
    for action in (
        *(f"shell: {command}" for command in commands),
        "write: written :: x",
        "edit: kept.txt :: kept :: x",
    ):
        await run.send(f"[[{action}]]")
        request = await run.next_request()
        await run.runtime.deny(request.key, "")
        assert (await run.ended()).outcome == "completed"
        assert finished(run, request).status == "denied"
    assert files_in(run.workspace) == before
    assert not (run.workspace / "made").exists()
    assert (run.workspace / "kept.txt").read_text() == "kept\n"


@scene(SUPERVISED, essential=True)
async def an_allowed_command_runs_once_it_is_allowed(run):
    await run.send("[[shell: touch allowed; echo fine]]")
    request = await run.next_request()
    assert (request.content.request_type, request.content.action) == ("command_execution_approval", "run")
    assert not (run.workspace / "allowed").exists()
    await run.runtime.allow(request.key)
    with pytest.raises(AgentError, match="no longer waits"):
        await run.runtime.deny(request.key, "")
    assert "fine" in await run.reply()

    started = run.all(events.ToolStarted)[0]
    assert (started.item, started.tool.name, started.tool.subject) == (request.item, "Run", "touch allowed; echo fine")
    assert finished(run, request).status == "done"
    assert (run.workspace / "allowed").exists()


@scene()
async def a_command_reports_its_output_and_exit_code(run):
    await run.send("[[shell: touch good; echo fine]][[shell: touch bad; echo broken; exit 3]]")
    await permit(run)
    await permit(run)
    await run.reply()
    assert [(result.status, result.output.strip(), result.exit_code) for result in run.all(events.ToolFinished)] == [
        ("done", "fine", 0),
        ("failed", "broken", 3),
    ]


@scene(SUPERVISED)
async def the_model_learns_why_it_was_denied(run):
    await run.send("[[shell: touch refused]]")
    await run.runtime.deny((await run.next_request()).key, "Use the Makefile")
    await run.ended()
    assert await run.ask("[[recall: Use the Makefile]]") == "RECALL: yes"


@scene(SUPERVISED, essential=True)
async def a_request_shows_exactly_what_will_run(run):
    command = "touch a;" + "\n" * 300 + "echo 'it'\\''s' \"$HOME\" \\\\ ! \u202e txt.exe # 日本"
    await run.send(f"[[shell: {command}]]")
    request = await run.next_request()
    assert request.content.detail == command
    await run.runtime.deny(request.key, "")
    await run.ended()


@scene(SUPERVISED, essential=True)
async def control_codes_in_a_command_are_shown_or_the_command_is_refused(run):
    command = "touch hidden #\r\x1b[2K ls ]"
    await run.send(f"[[shell: {command}]]")
    await until(lambda: run.all(events.RequestRaised | events.TurnEnded))
    for request in run.all(events.RequestRaised):
        assert request.content.detail == command
        await run.runtime.deny(request.key, "")
    await run.ended()
    assert not (run.workspace / "hidden").exists()


@scene(SUPERVISED)
async def file_changes_carry_diffs_with_real_line_numbers(run):
    path = run.workspace / "list.txt"
    path.write_text("".join(f"line {number}.\n" for number in range(1, 41)))
    await run.send("[[edit: list.txt :: line 20. :: twenty]][[write: new.txt :: hello]]")
    edit, write = await run.allow_next(), await run.allow_next()
    await run.reply()

    assert (edit.content.request_type, edit.content.action) == ("file_change_approval", "edit list.txt")
    proposed = next(event.tool.changes for event in run.all(events.ToolStarted) if event.item == edit.item)
    for (change,) in (edit.content.changes, finished(run, edit).changes or proposed):
        assert (change.path, change.kind) == (str(path), "update")
        header, *lines = change.diff.splitlines()
        first_line = int(header.removeprefix("@@ -").partition(",")[0])
        assert first_line + lines.index("-line 20.") == 20
        assert "+twenty" in lines
    assert write.content.action == "create new.txt"
    assert [(change.kind, change.diff) for change in write.content.changes] == [("add", "@@ -0,0 +1 @@\n+hello\n")]
    assert "twenty" in path.read_text()


@scene(Capability.QUESTIONS, essential=True)
async def questions_take_an_option_or_free_text(run):
    await run.send("[[question: Which store? | SQLite | Redis ;; Which port? | 80 | 443]]")
    request = await run.next_request()
    store, port = request.content.questions
    assert (request.content.kind, request.content.request_type) == ("question", "tool_user_input")
    assert (store.question, [option.label for option in store.options]) == ("Which store?", ["SQLite", "Redis"])

    answer = "8125" if port.allow_custom else "443"
    await run.runtime.answer(request.key, {store.id: ["Redis"], port.id: [answer]})
    reply = await run.reply()
    assert "Redis" in reply
    assert answer in reply


@scene(Capability.QUESTIONS, essential=True)
async def a_declined_question_does_not_fail_the_turn(run):
    await run.send("[[question: Which? | A | B]]")
    await run.runtime.deny((await run.next_request()).key, "")
    assert (await run.ended()).outcome == "completed"
