"""`display`, `html` and `side-panel`. Where a change names no task, it is the caller's."""

from typing import Annotated

from pydantic import StringConstraints

from cockpit_server.protocol.mailbox import Message
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import (
    AbsolutePath,
    Change,
    Done,
    Environment,
    Name,
    PromptText,
    Query,
)
from cockpit_server.protocol.rights import ForCrew, ForTask, InSupervised, OwnerFrom, Rights
from cockpit_server.protocol.showing import Notice, Page, PageWithHtml, Panel


class ShownNotice(Notice):
    reused: bool


class ShowNotice(Change[ShownNotice]):
    op = "display.show"
    rights = Rights(task=ForTask.ALLOWED, supervised=InSupervised.ALLOWED, crew_on_own_task=ForCrew.ANY_TURN)
    task_id: str | None = None
    title: Name | None = None
    text: Annotated[str, StringConstraints(strip_whitespace=True)]


class Notices(Model):
    notices: list[Notice]  # the open ones, oldest first


class ListNotices(Query[Notices]):
    op = "display.list"
    rights = Rights(task=ForTask.ALLOWED)
    task_id: str | None = None  # None: everybody's


class CloseNotice(Change[Notice]):
    op = "display.close"
    rights = Rights(task=ForTask.ALLOWED, supervised=InSupervised.ALLOWED)
    notice_id: str


class ShowPage(Change[Page]):
    op = "html.show"
    rights = Rights(task=ForTask.ALLOWED, supervised=InSupervised.ALLOWED, crew_on_own_task=ForCrew.ANY_TURN)
    task_id: str | None = None
    html: PromptText
    title: Name | None = None  # None: the page's own
    interactive: bool = True


class Pages(Model):
    pages: list[Page]  # newest first


class ListPages(Query[Pages]):
    op = "html.list"
    rights = Rights(task=ForTask.ALLOWED)
    task_id: str | None = None  # None: a task's own, and for the owner everybody's
    unseen: bool = False


class GetPage(Query[PageWithHtml]):
    op = "html.get"
    rights = Rights(task=ForTask.ALLOWED)
    task_id: str | None = None
    page_id: str | None = None  # None: the task's newest


class MarkPageSeen(Change[Done]):
    """And the task's pages before it."""

    op = "html.mark-seen"
    page_id: str


class ChoosePageAction(Change[Message]):
    op = "html.choose"
    page_id: str
    action: str
    environment: Environment | None = None


class ExportedPage(Model):
    path: str


class ExportPage(Change[ExportedPage]):
    """Write the page as a file that is safe to open in a browser."""

    op = "html.export"
    page_id: str


class ShownPanel(Model):
    task_id: str
    panel: Panel
    subject: str | None


class ShowPanel(Change[ShownPanel]):
    """In every open app, or in the next one to open."""

    op = "side-panel.show"
    rights = Rights(
        task=ForTask.ALLOWED,
        supervised=InSupervised.ALLOWED,
        crew_on_own_task=ForCrew.ANY_TURN,
        owner_on_crew_task=OwnerFrom.APP_OR_CLI,
    )
    task_id: str | None = None
    panel: Panel
    subject: str | None = None  # None: the task's newest page, or its open Ask


class FileText(Model):
    text: str


class ReadShownFile(Query[FileText]):
    op = "side-panel.read-file"
    task_id: str  # on whose machine
    path: AbsolutePath
