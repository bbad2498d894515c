import subprocess
from contextlib import nullcontext

from PIL import Image

from cockpit_server.protocol.operations.reading import ListTasks
from cockpit_server.protocol.operations.settings import SetSetting
from tests.tui.driver import MEDIUM, SMALL


async def test_the_form_starts_a_task_with_what_was_chosen_and_remembers_that(
    person, puppets, cockpit, machine, open_app
):
    (machine.home / "docs").mkdir()
    await person.type("\x0eWrite the guide")
    await person.sees("‹ Claude Code ›")
    await person.press("tab", "right", "tab", "tab", "tab")
    await person.type("\x15~/docs\t\t \t")
    await person.sees("‹ default ›", "‹ accept-edits ›")
    await person.no_longer_sees("loading")
    await person.press("right", "tab", "left", "tab", "tab", "tab")
    await person.type("The guide\r")
    await person.sees("❯ Write the guide", "Message The guide")
    [task] = await cockpit.call(ListTasks())
    chosen = (task.agent_type, task.directory, task.approval_mode, task.model, task.effort)
    assert chosen == ("codex", str(machine.home / "docs"), "accept-edits", "large", "high")

    person.app.exit()
    later = await open_app(MEDIUM)
    await later.type("\x0eAnother\r")
    await later.sees("❯ Another")
    remembered = {(it.agent_type, it.approval_mode, it.model, it.effort) for it in await cockpit.call(ListTasks())}
    assert remembered == {("codex", "accept-edits", "large", "high")}


async def test_the_form_has_the_composers_commands_files_images_history_and_modes(
    start_task, puppets, open_app, machine
):
    await start_task(instruction="An earlier prompt")
    (machine.workspace / ".claude/commands").mkdir(parents=True)
    (machine.workspace / ".claude/commands/ship.md").write_text("Ship it to production")
    Image.new("RGB", (2, 2)).save(machine.workspace / "mockup.png")
    person = await open_app(MEDIUM)
    await person.press("ctrl+n", "up")
    await person.sees("An earlier prompt", "‹ Claude Code ›")
    await person.press("down", "shift+tab", "shift+tab", "shift+tab")
    await person.type("/sh")
    await person.sees("Ship it to production", "‹ plan ›")
    await person.type("\t@mock")
    await person.sees("@mockup.png")
    await person.type("\r")
    await person.paste("log\r" * 20)
    await person.sees("/ship @mockup.png [Pasted 1: 20 lines]")
    await person.press("enter")
    await person.sees("PLAN", "Message /ship")
    puppet = await puppets.prompted(person.app.session.navigation.task_id)
    assert puppet.prompts == ["/ship [Image 1: mockup.png] " + "log\n" * 20]
    assert (len(puppet.images), puppet.launch.is_planning, puppet.launch.approval_mode) == (1, True, "supervised")


async def test_a_missing_folder_is_refused_and_the_prompt_is_kept(person, cockpit):
    await person.type("\x0eA careful prompt")
    await person.sees("‹ Claude Code ›")
    await person.type("\t\t\t\t/[missing]\r")
    await person.sees("✗", "A careful prompt")
    await person.press("escape")
    assert person.draft == "A careful prompt"
    assert await cockpit.call(ListTasks()) == []


async def test_the_worktree_toggle_is_remembered(person, puppets, machine):
    git = "git init -q && git -c user.name=T -c user.email=t@example.com commit -q --allow-empty -m start"
    subprocess.run(git, shell=True, cwd=machine.workspace, check=True)  # noqa: ASYNC221
    await person.type("\x0eTry an idea")
    await person.sees("‹ Claude Code ›")
    await person.type("\t\t\t\t\t \r")
    await person.sees("❯ Try an idea", "branch ")
    await person.press("ctrl+n")
    await person.sees("‹ yes ›")


async def test_the_form_starts_a_master_task_and_a_studio(person, puppets, cockpit):
    for turn, place in (("right", "‹ the Master's folder ›"), ("left", "‹ a picture book Studio ›")):
        await person.type("\x0eBegin")
        await person.press("tab", "tab", "tab", turn)
        await person.sees(place)
        assert "Worktree" not in person.screen()
        await person.press("enter")
    kinds = {(task.is_master, (task.studio_id or "").partition("_")[0]) for task in await cockpit.call(ListTasks())}
    assert kinds == {(True, ""), (False, "picturebook")}


async def test_the_form_starts_on_the_default_agent_and_fits_the_smallest_screen(cockpit, open_app):
    await cockpit.call(SetSetting(key="agents.default", value="codex"))
    person = await open_app(SMALL)
    await person.press("ctrl+n")
    await person.sees("‹ Codex ›", "enter start")
    await person.press("tab", "shift+tab", "up")
    await person.sees("Name")


async def test_the_form_remembers_the_agent_and_no_slip_has_a_shell_run_a_prompt(person, puppets, cockpit, open_app):
    await person.type("\x0eFirst")
    await person.sees("‹ Claude Code ›")
    await person.press("tab", "left")
    await person.sees("‹ Claude Code ›")
    await person.press("right", "enter")
    await person.sees("❯ First")

    await person.type("\x0eecho is what it should do")
    await person.sees("‹ Codex ›")
    await person.press("tab", "right", "right", "enter")
    await person.sees("‹ Terminal ›", "runs this text in a shell")
    assert len(await cockpit.call(ListTasks())) == 1
    await person.press("enter")
    await person.no_longer_sees("‹ Terminal ›")
    assert {task.agent_type for task in await cockpit.call(ListTasks())} == {"codex", "terminal"}

    later = await open_app()
    await later.press("ctrl+n")
    await later.sees("‹ Codex ›")


async def test_ctrl_x_opens_the_instruction_in_the_editor_as_in_the_composer(server, open_app, monkeypatch):
    monkeypatch.setenv("VISUAL", """sh -c 'echo " and test it" >> "$0"'""")
    person = await open_app()
    monkeypatch.setattr(person.app, "suspend", nullcontext)
    await person.press("ctrl+n")
    await person.sees("‹ Claude Code ›")
    await person.type("Fix the cart")
    await person.press("ctrl+x")
    await person.sees("Fix the cart and test it")
