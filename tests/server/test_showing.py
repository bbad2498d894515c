import json
import os
from html import unescape
from pathlib import Path

import pytest

from cockpit_server.core.dispatch import Caller
from cockpit_server.protocol import limits
from cockpit_server.protocol.operation import Role
from cockpit_server.protocol.operations.crews import CreateCrew
from cockpit_server.protocol.operations.lifecycle import RemoveTask
from cockpit_server.protocol.operations.showing import (
    ChoosePageAction,
    CloseNotice,
    ExportPage,
    GetPage,
    ListNotices,
    ListPages,
    MarkPageSeen,
    ShowNotice,
    ShowPage,
    ShowPanel,
)
from tests.support.desk import as_task
from tests.tui.driver import Clock

PAGE = '<![odd]><h1>Build <b>412</b></h1><BUTTON Data-Cockpit-Action="ship">Ship <i>it</i></BUTTON>'


@pytest.fixture
def now():
    return Clock()


async def test_a_notice_is_reused_bounded_and_kept(desk, working, now):
    (task, _), (other, _) = await working(), await working()
    show, itself = ShowNotice(title="Deployed", text="Staging is up"), as_task(task)
    first = await desk.call(show, itself)
    await desk.crash()
    again = await desk.call(show, itself)
    assert (first.reused, again.reused, again.id) == (False, True, first.id)
    assert (await desk.refusal(CloseNotice(notice_id=first.id), as_task(other))).code == "forbidden"

    await desk.call(CloseNotice(notice_id=first.id), itself)
    now.advance(seconds=9)
    assert (await desk.call(show, itself)).id == first.id
    assert (await desk.call(ListNotices())).notices == []
    now.advance(seconds=2)
    assert not (await desk.call(show, itself)).reused

    for number in range(1, limits.NOTICES_OF_A_TASK):
        await desk.call(ShowNotice(text=str(number)), itself)
    for operation, code in [
        (ShowNotice(text="One more"), "display_limit_reached"),
        (ShowNotice(text=" \n"), "text_required"),
        (ShowNotice(text="x" * (limits.NOTICE_CHARACTERS + 1)), "input_too_large"),
        (ShowNotice(text="As another", task_id=other.id), "forbidden"),
        (CloseNotice(notice_id=first.id), "display_not_found"),
    ]:
        assert (await desk.refusal(operation, itself)).code == code
    owners = await desk.call(show)
    assert (await desk.call(ListNotices(task_id=other.id))).notices == []
    await desk.call(RemoveTask(task_id=task.id))
    assert [notice.id for notice in (await desk.call(ListNotices())).notices] == [owners.id]


async def test_pages_have_a_history_and_only_the_owner_chooses_an_action(desk, resting, puppets):
    task, _ = await resting()
    itself = as_task(task)
    quiet = await desk.call(ShowPage(html=PAGE, interactive=False), itself)
    page = await desk.call(ShowPage(html=PAGE), itself)
    choose = ChoosePageAction(page_id=page.id, action="ship")
    assert (await desk.refusal(choose, itself)).code == "forbidden"
    for refused in (ChoosePageAction(page_id=quiet.id, action="ship"), ChoosePageAction(page_id=page.id, action="x")):
        assert (await desk.refusal(refused)).code == "html_action_not_found"
    sent = await desk.call(choose)
    await puppets.prompted(task.id)
    event = {"event": "cockpit.html.action", "version": 1, "page_id": page.id, "action": "ship", "label": "Ship it"}
    assert json.loads(sent.text) == event

    await desk.call(MarkPageSeen(page_id=page.id))
    scripted = await desk.call(ShowPage(html='<meta name="cockpit-scripts" content="isolated">"></iframe>'), itself)
    await desk.crash()
    listed = (await desk.call(ListPages(), itself)).pages
    assert [(it.title, it.seen) for it in listed] == [("Page", False), ("Build 412", True), ("Build 412", True)]
    assert (await desk.call(GetPage(), itself)).id == scripted.id
    for shown in (page, scripted):
        framed = Path((await desk.call(ExportPage(page_id=shown.id))).path).read_text()
        assert ("allow-scripts" in framed, "script-src" in framed) == (shown is scripted,) * 2
        assert "default-src 'none'" in framed
        assert framed.count("</iframe>") == 1
        assert (await desk.call(GetPage(page_id=shown.id))).html in unescape(framed)

    for _ in range(limits.KEPT_PAGES - 1):
        await desk.call(ShowPage(html="More"), itself)
    assert (await desk.call(ListPages(unseen=True))).pages[-1].id == scripted.id
    assert (await desk.refusal(GetPage(page_id=page.id))).code == "html_not_found"


async def test_a_panel_that_cannot_be_shown_is_refused_and_a_crew_may_show(desk, working):
    task, _ = await working()
    os.mkfifo(desk.workspace / "pipe")
    (desk.workspace / "binary").write_bytes(b"\xff\xfe")
    (desk.workspace / "large").write_bytes(b"x" * (limits.SHOWN_FILE_BYTES + 1))
    for panel, subject, code in [
        ("html", None, "html_not_found"),
        ("ask", None, "ask_not_found"),
        ("diff", None, "not_a_repository"),
        ("terminal", None, "task_has_no_terminal"),
        ("file", "pipe", "file_not_found"),
        ("file", "binary", "invalid_encoding"),
        ("file", "large", "file_too_large"),
    ]:
        assert (await desk.refusal(ShowPanel(panel=panel, subject=subject), as_task(task))).code == code
    assert (await desk.refusal(ShowPanel(panel="diff"))).code == "task_context_required"

    crew = (await desk.call(CreateCrew(name="Ada", agent_type="claude"))).crew
    for showing in (ShowNotice(text="Hello"), ShowPage(html=PAGE), ShowPanel(panel="html")):
        assert (await desk.call(showing, Caller(Role.TASK, crew.task_id))).task_id == crew.task_id
