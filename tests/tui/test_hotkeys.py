from cockpit_server.protocol import limits
from cockpit_server.protocol.hooks import HOTKEY
from cockpit_server.protocol.operations.hooks import AddHook, ListHookRuns


async def test_a_hotkey_runs_its_hook_on_the_open_task(person, cockpit, start_task, monkeypatch):
    assert not [key for action in person.app.keymap.actions for key in action.keys if HOTKEY.fullmatch(key)]
    monkeypatch.setattr(limits, "HOOK_FAILURES_IN_A_ROW", 1)
    task, _ = await start_task()
    await person.open(task)
    await cockpit.call(AddHook(event="hotkey", key="alt+d", name="[deploy]", run="echo $COCKPIT_TASK_NAME"))
    await cockpit.call(AddHook(event="hotkey", key="f6", name="broken", run="false"))

    await person.press("alt+d")
    await person.sees("Running [deploy].")
    assert ([run.task_id for run in (await cockpit.call(ListHookRuns())).runs], person.draft) == ([task.id], "")
    await person.press("f6")
    await person.sees("The hook broken was turned off. It failed")
    person.main.footer.show_notice("Running broken.")  # as when the key's answer is the later of the two
    await person.sees("The hook broken was turned off")
