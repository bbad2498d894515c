"""The commands that the server runs for the launcher."""

from cockpit_cli.commands import (
    accounts,
    ask,
    ask_relay,
    autorun,
    browser,
    crew,
    crew_chat,
    devices,
    events,
    fleet,
    folder_trust,
    hooks,
    inbox,
    pinned_answers,
    profiles,
    project,
    rules,
    settings,
    showing,
    specialists,
    studio,
    system_prompt,
    talk,
    task_create,
    task_export,
    task_finish,
    task_inspect,
    task_move,
    task_pane,
    task_queue,
    task_review,
    task_turn,
    task_wait,
    tracking,
)
from cockpit_cli.commands.parsing import Family

task = Family("Create, follow, answer and finish tasks.")
task.add_typer(task_create.app)
task.add_typer(task_inspect.app)
task.add_typer(task_export.app)
task.add_typer(task_wait.app)
task.add_typer(task_pane.pane_app)
task.add_typer(task_turn.app)
task.add_typer(task_move.app)
task.add_typer(task_review.app)
task.add_typer(task_finish.app)
task.add_typer(browser.task_app)
task.add_typer(task_queue.queue, name="queue")

side_panel = Family("Show something in the app.")
for part in (talk, fleet, studio, showing):
    side_panel.add_typer(part.side_panel)

ask.app.add_typer(ask_relay.relay_app, name="relay")
crew.app.add_typer(crew_chat.app)

app = Family()
app.add_typer(task, name="task")
app.add_typer(ask.app, name="ask")
app.add_typer(autorun.app, name="autorun")
app.add_typer(talk.app, name="talk")
app.add_typer(crew.app, name="crew")
app.add_typer(fleet.app, name="fleet")
app.add_typer(side_panel, name="side-panel")
app.add_typer(showing.display, name="display")
app.add_typer(showing.html, name="html")
app.add_typer(accounts.agents, name="agents")
app.add_typer(accounts.app, name="accounts")
app.add_typer(profiles.profiles, name="profiles")
app.add_typer(specialists.app, name="specialists")
app.add_typer(project.app, name="project")
app.add_typer(pinned_answers.pinned_answers, name="pinned-answers")
app.add_typer(system_prompt.system_prompts, name="system-prompt")
app.add_typer(hooks.app, name="hooks")
app.add_typer(browser.app, name="browser")
app.add_typer(studio.app, name="studio")
app.add_typer(studio.picturebook, name="picturebook")
app.add_typer(rules.app, name="rules")
app.add_typer(folder_trust.app)
app.add_typer(tracking.history)
app.add_typer(settings.app, name="settings")
app.add_typer(events.app)
app.add_typer(inbox.app)
app.add_typer(devices.app)
