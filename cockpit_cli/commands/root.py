"""Joins the families that the server runs for the launcher. `--help` lists them in this order."""

from cockpit_cli.commands.families import (
    accounts,
    activity,
    ask,
    autorun,
    browser,
    crew,
    crew_chat,
    devices,
    display,
    fleet,
    hooks,
    project,
    rules,
    settings,
    specialists,
    studio,
    talk,
    trust,
)
from cockpit_cli.commands.families.task import (
    checks,
    create,
    forge,
    landing,
    lifecycle,
    move,
    read,
    send,
    turn,
    worktrees,
)
from cockpit_cli.commands.parsing import Family

task = Family("Create, follow, answer and finish tasks.")
task.add_typer(create.app)
task.add_typer(read.app)
task.add_typer(send.app)
task.add_typer(create.pane_app)
task.add_typer(turn.app)
task.add_typer(move.app)
task.add_typer(landing.app)
task.add_typer(forge.app)
task.add_typer(lifecycle.app)
task.add_typer(worktrees.app)
task.add_typer(checks.app)
task.add_typer(browser.task_app)
task.add_typer(send.queue, name="queue")

side_panel = Family("Show something in the app.")
for part in (talk, fleet, studio, display):
    side_panel.add_typer(part.side_panel)

ask.app.add_typer(ask.relay_app, name="relay")
crew.app.add_typer(crew_chat.app)

app = Family()
app.add_typer(task, name="task")
app.add_typer(ask.app, name="ask")
app.add_typer(autorun.app, name="autorun")
app.add_typer(talk.app, name="talk")
app.add_typer(crew.app, name="crew")
app.add_typer(fleet.app, name="fleet")
app.add_typer(side_panel, name="side-panel")
app.add_typer(display.display, name="display")
app.add_typer(display.html, name="html")
app.add_typer(accounts.agents, name="agents")
app.add_typer(accounts.app, name="accounts")
app.add_typer(specialists.profiles, name="profiles")
app.add_typer(specialists.app, name="specialists")
app.add_typer(project.app, name="project")
app.add_typer(read.pinned_answers, name="pinned-answers")
app.add_typer(settings.system_prompts, name="system-prompt")
app.add_typer(hooks.app, name="hooks")
app.add_typer(browser.app, name="browser")
app.add_typer(studio.app, name="studio")
app.add_typer(studio.picturebook, name="picturebook")
app.add_typer(rules.app, name="rules")
app.add_typer(trust.app)
app.add_typer(worktrees.prune_app)
app.add_typer(activity.history)
app.add_typer(settings.app, name="settings")
app.add_typer(activity.app)
app.add_typer(devices.app)
