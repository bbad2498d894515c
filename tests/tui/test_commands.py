"""What the composer does besides sending: commands, files, earlier prompts and the editor."""

import subprocess
from contextlib import nullcontext
from pathlib import Path

from cockpit_server.host.agents import events
from cockpit_server.protocol.agents import AgentCommand
from cockpit_server.protocol.operations.messages import SendMessage
from cockpit_tui.actions import editor as editor_actions
from tests.support.waiting import until


async def test_commands_control_tasks(start_task, person):
    task, puppet = await start_task(agent_type="codex")
    _, child = await start_task("review", parent_task_id=task.id)
    await start_task("unrelated")
    main = person.main
    await person.open(task)

    await person.type("/task\r")
    await person.no_longer_sees("unrelated")
    await person.press("down")
    assert main.active is main.composer
    await person.type("/task list\r")
    await person.sees("unrelated", pane=main.tasks)
    await person.press("escape")
    await person.type("/task\r/task status\r")
    await person.sees("● running", task.id, "cost unknown")
    await person.press("escape")

    await person.decide("backspace")
    await person.type("/task cancel REVIEW\r")
    await until(lambda: child.calls == [("cancel",)])
    await person.type("/task cancel nobody\r")
    await person.sees("There is no task 'nobody'")
    assert person.draft == "/task cancel nobody"

    await person.type("\x03/ag\r")
    await person.sees("main · codex · shown")
    await person.type("unrelated")
    await person.sees("Nothing matches")
    await person.type("\x15rev\r")
    await person.sees("Message review")

    await person.open(task)
    puppet.finish()
    await person.sees("Reply, or say")
    await person.type("/compact the tests\r")
    await person.sees("/compact takes nothing after it")
    await person.type("\x03/compact\r")
    await until(lambda: puppet.calls == [("compact",)])
    puppet.finish()
    await person.sees("Reply, or say")
    await person.type("/model small\r")
    await person.sees("uses small from its next turn")
    await person.type("/goal All tests pass\r")
    await until(lambda: puppet.calls[1:] == [("goal", "All tests pass")])
    puppet.finish()
    await person.sees("Reply, or say")
    await person.type("/clear\r")
    await person.sees("The agent forgets")
    await person.press("down", "enter")
    await person.no_longer_sees("flaky")
    assert puppet.prompts == ["Fix the flaky login test"]


async def test_an_agents_command_a_path_and_an_unknown_word_reach_the_agent(start_task, person):
    task, puppet = await start_task()
    puppet.emit(events.CommandsListed([AgentCommand(name="review", description="Review a branch", hint="<branch>")]))
    await person.open(task)
    await person.type("/rev")
    await person.sees("/review <branch>", "Review a branch")
    await person.type("\tmain\r/etc/hosts is wrong\r/reveiw it\r")
    await person.sees("There is no command /reveiw here")
    assert person.draft == "/reveiw it"
    await person.type("\r /clear is a word\r")
    for count, text in enumerate(("/review main", "/etc/hosts is wrong", "/reveiw it", " /clear is a word"), 2):
        puppet.finish()
        await until(lambda count=count: len(puppet.prompts) == count)
        assert puppet.prompts[-1] == text


async def test_files_are_completed_from_the_tasks_folder(start_task, person, machine):
    folder = machine.home / "shop"
    for name in ("src/login.py", "src/my notes.md", "build/login.o", ".gitignore"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("build\n")
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)  # noqa: ASYNC221
    task, _ = await start_task(directory=str(folder))
    menu = person.main.menu
    await person.open(task)
    await person.type("Mail a@b.c about @LOG")
    await until(lambda: menu.would_add)
    assert [suggestion.text for suggestion in menu.completion.suggestions] == ["@src/login.py "]
    await person.type("\rand @notes")
    await person.click('@"src/my notes.md"')
    await until(lambda: person.draft == 'Mail a@b.c about @src/login.py and @"src/my notes.md" ')
    await person.type("@")
    await person.sees("@.gitignore")
    await person.press("escape")
    await person.no_longer_sees("@.gitignore")


async def test_earlier_prompts_come_back_in_a_new_app_and_a_draft_goes_through_the_editor(
    start_task, cockpit, open_app, machine, monkeypatch
):
    task, _ = await start_task(instruction="first\nof two lines")
    await cockpit.call(SendMessage(task_id=task.id, text="/second"))
    await cockpit.call(SendMessage(task_id=task.id, text="!third"))
    person = await open_app()
    await until(lambda: person.app.session.history.prompts)
    recalled = [" !third", "/second", "first\nof two lines", "/second", " !third", ""]
    for key, draft in zip(["up"] * 3 + ["down"] * 3, recalled, strict=True):
        await person.press(key)
        assert person.draft == draft
    await person.run("earlier prompts")
    await person.type("two lines\r")
    await until(lambda: person.draft == "first\nof two lines")

    monkeypatch.setattr(person.app, "suspend", nullcontext)  # there is no terminal to lend
    environment = person.app.session.environment
    environment["EDITOR"] = r"""sh -c 'printf "\\357\\273\\277%s\\r\\nmore\\r\\n" "$(cat "$0")" > "$0"'"""
    await person.press("ctrl+x")
    await until(lambda: person.draft == "first\nof two lines\nmore")
    for editor, cause in (("false", "ended with status 1"), (str(machine.home / "nothing"), "No such file")):
        environment["VISUAL"] = editor
        await person.press("ctrl+x")
        await person.sees(cause)
        assert person.draft == "first\nof two lines\nmore"

    async def edit_while_a_prompt_is_refused(_, path):
        person.main.composer.restore_prompt(None, "refused")
        Path(path).write_text("edited")

    monkeypatch.setattr(editor_actions, "run_editor", edit_while_a_prompt_is_refused)
    await person.press("ctrl+x")
    await until(lambda: person.draft == "edited\nrefused")
