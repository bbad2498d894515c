"""`display`, `html`, and a task's panels in `side-panel`."""

from typing import Annotated

from typer import Argument, Option

from cockpit_cli.commands import options
from cockpit_cli.commands.invocation import invocation
from cockpit_cli.commands.parsing import Family, with_default_verb
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations import showing
from cockpit_server.protocol.showing import Panel

display = Family("Show the person a notice that needs no reply.", cls=with_default_verb("show"))
html = Family("Show the person a page.")
side_panel = Family()

OfTask = Annotated[str | None, Option("--task", "--task-id", metavar="TASK", help="Default: the calling task.")]
OnlyOf = Annotated[str | None, Option("--task", "--task-id", metavar="TASK", help="Only this task's.")]
Title = Annotated[str | None, Option(metavar="TEXT", help="A few words that name it.")]
PageId = Annotated[str | None, Argument(metavar="[PAGE]", help="Default: the task's newest.")]


@display.verb("show")
def show_notice(
    text: options.Text = None,
    text_file: options.TextFile = None,
    stdin: options.Stdin = False,
    title: Title = None,
    task: OfTask = None,
) -> showing.ShowNotice:
    """Show a notice. The word `show` can be left out."""
    return showing.ShowNotice(task_id=task, title=title, text=options.required_text("text", text, text_file, stdin))


@display.verb("list")
def list_notices(task: OnlyOf = None) -> showing.ListNotices:
    """List the open notices."""
    return showing.ListNotices(task_id=task)


@display.verb("close")
def close_notice(notice_id: Annotated[str, Argument(metavar="NOTICE", help="A notice's id.")]) -> showing.CloseNotice:
    """Close a notice."""
    return showing.CloseNotice(notice_id=notice_id)


@html.verb("show")
def show_page(
    file: Annotated[str | None, Option(metavar="PATH", help="Read the page from a file.")] = None,
    stdin: options.Stdin = False,
    title: Title = None,
    non_interactive: Annotated[bool, Option("--non-interactive", help="Offer none of its actions.")] = False,
    task: OfTask = None,
) -> showing.ShowPage:
    """Add a page to a task's history, and offer it in the app."""
    if (page := options.optional_text(None, file, stdin)) is None:
        raise CockpitError(Code.OPTION_REQUIRED, "Give the page with --file or --stdin.")
    return showing.ShowPage(task_id=task, html=page, title=title, interactive=not non_interactive)


@html.verb("list")
def list_pages(
    task: OnlyOf = None, unseen: Annotated[bool, Option("--unseen", help="Only those that nobody has seen.")] = False
) -> showing.ListPages:
    """List pages, newest first. A task gets its own."""
    return showing.ListPages(task_id=task, unseen=unseen)


@html.verb("get")
def get_page(page_id: PageId = None, task: OfTask = None) -> showing.GetPage:
    """Give a page with its HTML."""
    return showing.GetPage(page_id=page_id, task_id=task)


@side_panel.verb("html")
def page_panel(page_id: PageId = None, task: OfTask = None) -> showing.ShowPanel:
    """Show a page in the app."""
    return showing.ShowPanel(task_id=task, panel=Panel.HTML, subject=page_id)


@side_panel.verb("ask")
def ask_panel(
    ask_id: Annotated[str | None, Argument(metavar="[ASK]", help="Default: the task's open one.")] = None,
    task: OfTask = None,
) -> showing.ShowPanel:
    """Show an Ask in the app."""
    return showing.ShowPanel(task_id=task, panel=Panel.ASK, subject=ask_id)


@side_panel.verb("diff")
def diff_panel(task: OfTask = None) -> showing.ShowPanel:
    """Show what a task changed in the app."""
    return showing.ShowPanel(task_id=task, panel=Panel.DIFF)


@side_panel.verb("terminal")
def terminal_panel(task: OfTask = None) -> showing.ShowPanel:
    """Show a task's terminal in the app."""
    return showing.ShowPanel(task_id=task, panel=Panel.TERMINAL)


@side_panel.verb("file")
def file_panel(
    path: Annotated[str, Argument(metavar="PATH", help="A text file.")], task: OfTask = None
) -> showing.ShowPanel:
    """Show a file in the app, in place of a task's conversation."""
    return showing.ShowPanel(task_id=task, panel=Panel.FILE, subject=invocation().path(path))
