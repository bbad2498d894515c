"""A task's turns and rewinds, for a person at a terminal."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from cockpit_cli.commands.pretty.tables import short_time, table, table_or
from cockpit_server.protocol.errors import Code
from cockpit_server.protocol.review import OMISSIONS, Restored, RestoredFile, RewindPlan, Rewound, TurnList, TurnSummary
from cockpit_server.protocol.text import one_line, visible

_STYLES = {"restore": "yellow", "recreate": "green", "delete": "red"}


def _turns(listed: TurnList) -> RenderableType:
    rows = [
        (str(turn.number), short_time(turn.started_at), _changes(turn), one_line(turn.prompt, 100) or "(by itself)")
        for turn in listed.turns
    ]
    return table_or("No turns yet.", ("Turn", "Began", "Changes", "Prompt"), rows)


def _changes(turn: TurnSummary) -> Text:
    if not (changes := turn.changes) or not changes.files:
        text = Text("none" if changes else "not known", "dim")
    else:
        text = Text.assemble(_counted(changes.files, "file"), " ", _lines(changes.added, changes.removed))
    return text + Text(" so far" if turn.is_running else "", "dim")


def _plan(plan: RewindPlan) -> RenderableType:
    heading = Text(f"A rewind to before turn {plan.before} would take back {_counted(plan.turns, 'turn')}.", "bold")
    obstacles = [
        Text(
            visible(f"{part} cannot go back. {obstacle.message}"),
            "dim" if obstacle.code == Code.NOT_A_REPOSITORY else "red",
        )
        for part, obstacle in (("The files", plan.files_obstacle), ("The conversation", plan.conversation_obstacle))
        if obstacle
    ]
    return Group(heading, *_about_files(plan), *obstacles)


def _rewound(done: Rewound) -> RenderableType:
    has_files, has_conversation = "files" in done.parts, "conversation" in done.parts
    if not (done.files or has_conversation):
        return Group(Text(f"The files are as they were before turn {done.before}."), *_about_files(done))
    return Group(
        Text(f"Rewound the {' and the '.join(done.parts)} to before turn {done.before}.", "bold"),
        *(_about_files(done) if has_files else ()),
        *([Text(f"❯ {visible(done.prompt)}")] if has_conversation and done.prompt else ()),
        Text(f"To undo: cockpit task rewind {done.task_id} --undo", "dim"),
    )


def _about_files(plan: RewindPlan) -> Iterator[RenderableType]:
    """The counts are those of the rewind, so the reverse of the turns'."""

    def remark(file: RestoredFile) -> Text:
        if file.path in plan.conflicts:
            return Text("edited since", "red")
        return Text("no tool call named it: it may be yours" if plan.is_shared and not file.is_named else "", "yellow")

    rows = [(_action(file), _name(file.path), _lines(file.removed, file.added), remark(file)) for file in plan.files]
    rows += [
        (Text("keep", "dim"), _name(file.path), Text(), Text(OMISSIONS[file.reason], "dim")) for file in plan.skipped
    ]
    if rows:
        yield table((), rows)
    if plan.commits:
        yield Text("These commits stay, so the files that go back show as uncommitted changes:")
        yield table((), [(Text(commit.commit[:10], "dim"), commit.subject) for commit in plan.commits])


def _restored(done: Restored) -> RenderableType:
    heading = Text("Undone. The conversation is back." if done.has_conversation else "Undone.", "bold")
    rows = [(_action(file), _name(file.path)) for file in done.files]
    return Group(heading, table((), rows)) if rows else heading


def _lines(added: int, removed: int) -> Text:
    return Text.assemble((f"+{added}", "green"), " ", (f"−{removed}", "red"))


def _action(file: RestoredFile) -> Text:
    return Text(file.action, _STYLES[file.action])


def _name(path: str) -> Text:
    return Text(visible(path).replace("\n", "⟨LF⟩"))


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}" + "s" * (count != 1)


ALL = (_turns, _plan, _rewound, _restored)
