import asyncio
import shutil
import struct
from pathlib import Path

import psutil
import pytest
from aiohttp import web

from cockpit_server.core.dispatch import Caller
from cockpit_server.protocol.operation import Role
from cockpit_server.protocol.operations.browsers import (
    AssignIdentity,
    ClearIdentity,
    CloseTab,
    CreateIdentity,
    GetAssignment,
    GetIdentity,
    ListIdentities,
    ListTabs,
    OpenTab,
    RemoveIdentity,
    TakeScreenshot,
    UpdateIdentity,
)
from cockpit_server.protocol.operations.crews import CreateCrew, SendToCrew
from cockpit_server.protocol.operations.lifecycle import CompleteTask, CreateTask
from cockpit_server.protocol.operations.settings import SetSetting
from cockpit_server.protocol.operations.turns import ApproveRequest, DenyRequest
from tests.support.desk import as_task
from tests.support.machine import SYSTEM_PATH
from tests.support.served import is_running
from tests.support.waiting import until

needs_chromium = pytest.mark.skipif(not shutil.which("chromium", path=SYSTEM_PATH), reason="Chromium is not installed")


@pytest.fixture
async def site():
    """`/?as=NAME` signs in. The title says whose cookie came with the request."""

    async def page(request):
        body = (
            f"<title>{request.cookies.get('user', 'nobody')}</title><script>alert(1)</script><p style='height:3000px'>"
        )
        response = web.Response(text=body, content_type="text/html")
        if user := request.query.get("as"):
            response.set_cookie("user", user, max_age=3600)
        return response

    application = web.Application()
    application.router.add_get("/", page)
    runner = web.AppRunner(application)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    yield f"http://127.0.0.1:{runner.addresses[0][1]}/"
    await runner.cleanup()


@pytest.fixture
async def work(desk):
    await desk.call(CreateIdentity(name="personal"))
    return (await desk.call(CreateIdentity(name="Work", color="#3B82F6"))).identity


def chromiums(home):
    running = psutil.process_iter(["cmdline"])
    return [it.pid for it in running if f"--user-data-dir={home.path}" in " ".join(it.info["cmdline"] or [])]


@needs_chromium
async def test_two_identities_keep_separate_cookies_also_after_a_restart(desk, work, site, working):
    async def user(identity, query=""):
        return (await desk.call(OpenTab(url=site + query, browser_identity=identity))).title

    assert [await user("work", "?as=ada"), await user("personal", "?as=bob")] == ["nobody", "nobody"]
    assert [await user("work"), await user("personal")] == ["ada", "bob"]
    started = chromiums(desk.home)
    await desk.restart()
    assert started
    assert not any(map(is_running, started))
    await desk.call(ClearIdentity(identity="personal", parts=["cookies"], confirm=True))
    assert [await user("work"), await user("personal")] == ["ada", "nobody"]

    # A confined task opens a page once the owner has agreed, and sees no tab but its own.
    owners = (await desk.call(ListTabs())).tabs[0]
    task, _ = await working(browser_identity="work")
    opening = asyncio.create_task(desk.call(OpenTab(url=site), as_task(task)))
    [request] = (await desk.until(task, phase="approval")).turn_requests
    assert (request.action, site in request.detail) == ("open a page in the browser, as Work", True)
    await desk.call(ApproveRequest(task_id=task.id))
    assert ((await opening).title, (await opening).loaded) == ("ada", True)
    path = Path((await desk.call(TakeScreenshot(full_page=True), as_task(task))).path)
    assert path.parent == desk.home.path / "media" / task.id
    assert struct.unpack(">I", path.read_bytes()[20:24])[0] > 3000
    for peeking in (TakeScreenshot, CloseTab):
        assert (await desk.refusal(peeking(tab_id=owners.tab_id), as_task(task))).code == "browser_tab_not_found"

    missing = OpenTab(url=(desk.workspace / "missing.html").as_uri(), browser_identity="work")
    assert (await desk.refusal(missing)).code == "browser_navigation_failed"
    await desk.call(CompleteTask(task_id=task.id))
    await desk.call(RemoveIdentity(identity="personal", confirm=True))
    assert [tab.tab_id for tab in (await desk.call(ListTabs())).tabs] == [owners.tab_id]
    await desk.call(CloseTab(tab_id=owners.tab_id))
    await until(lambda: not chromiums(desk.home))


async def test_a_task_uses_only_what_is_assigned_and_gains_nothing_by_a_browser(desk, work, working, site):
    task, _ = await working(browser_identity="work")
    for opening, code in [
        (OpenTab(url=site, browser_identity="personal"), "browser_identity_not_assigned"),
        (OpenTab(url=site, browser_identity="default"), "browser_identity_not_assigned"),
        (OpenTab(url=(desk.workspace / "notes.txt").as_uri().replace("file", "FILE")), "forbidden"),
        (OpenTab(url=f"view-source:{site}"), "browser_url_invalid"),
    ]:
        assert (await desk.refusal(opening, as_task(task))).code == code
    for wish in (
        AssignIdentity(identity="personal", how="add"),
        CreateTask(instruction="Look", agent_type="claude", browser_identity="personal"),
        ClearIdentity(identity="personal", parts=["all"], confirm=True),
    ):
        refusing = asyncio.create_task(desk.refusal(wish, as_task(task)))
        await desk.until(task, phase="approval")
        await desk.call(DenyRequest(task_id=task.id))
        assert (await refusing).code == "owner_denied"
    assert not (await desk.call(AssignIdentity(identity="work", how="primary"), as_task(task))).changed


async def test_a_missing_or_broken_chromium_is_named(desk, site):
    await desk.call(SetSetting(key="browser.command", value="~no-such-user/chromium"))
    assert (await desk.refusal(OpenTab(url=site))).code == "browser_not_installed"
    await desk.call(
        SetSetting(key="browser.command", value="sh -c 'echo no display $TMPDIR >&2'")
    )  # it is given no TMPDIR
    refusal = await desk.refusal(OpenTab(url=site))
    assert (refusal.code, refusal.message) == ("browser_failed", "Chromium has ended. no display")


async def test_removal_needs_a_replacement_while_an_open_task_has_the_identity(desk, work, resting):
    active, _ = await resting(browser_identity=work.id)
    completed, _ = await resting(browser_identity="WORK")
    await desk.call(CompleteTask(task_id=completed.id))
    for operation, code in [
        (CreateIdentity(name="work"), "browser_identity_exists"),
        (UpdateIdentity(identity="work", name="Default"), "browser_identity_exists"),
        (RemoveIdentity(identity="default", confirm=True), "browser_identity_read_only"),
        (RemoveIdentity(identity="work", confirm=True), "browser_identity_in_use"),
        (RemoveIdentity(identity="work", replace_with="work", confirm=True), "option_conflict"),
        (RemoveIdentity(identity="work", replace_with="nobody", confirm=True), "browser_identity_not_found"),
        (RemoveIdentity(identity="work", replace_with="personal"), "confirmation_required"),
        (ClearIdentity(identity="work", parts=["all"]), "confirmation_required"),
    ]:
        assert (await desk.refusal(operation)).code == code
    assert (await desk.call(ListIdentities(in_use=True))).identities == [work]
    assert [usage.id for usage in (await desk.call(GetIdentity(identity="work"))).usages] == [active.id]

    await desk.call(RemoveIdentity(identity="work", replace_with="personal", confirm=True))
    await desk.crash()
    assert [it.name for it in (await desk.call(ListIdentities())).identities] == ["Default", "personal"]
    assert (await desk.call(GetAssignment(task_id=active.id))).identity.name == "personal"
    assert (await desk.get(completed)).browser_identity_id is None


async def test_every_form_of_task_browser_identity(desk, work, working, cli):
    task, puppet = await working(approval_mode="full-access")
    inside = cli.with_environment(
        **{k: v for k, v in puppet.launch.process_group.environment.items() if k.startswith("AGI_")}
    )
    for shell, argv, names, changed in [
        (cli, [task.id], ["Default"], False),
        (cli, [task.id, "work"], ["Work"], True),
        (cli, [task.id, "--add", "work"], ["Work"], False),
        (inside, ["personal"], ["personal"], True),
        (inside, ["--primary", "work"], ["Work", "personal"], True),
        (inside, ["--add", "default"], ["Work", "personal", "Default"], True),
        (inside, ["--remove", "personal"], ["Work", "Default"], True),
        (inside, ["--task-id", task.id], ["Work", "Default"], False),
    ]:
        result = await shell("task", "browser-identity", *argv)
        assert ([identity["name"] for identity in result["identities"]], result["changed"]) == (names, changed), argv
    shown = await desk.get(task)
    assert (shown.browser_identity_id, shown.browser_identity_ids) == (work.id, [work.id, "default"])
    for argv, code in [
        ([task.id, "--remove", "work"], "browser_identity_is_primary"),
        ([task.id, "--add", "work", "--identity", "work"], "option_conflict"),
        ([], "task_context_required"),
    ]:
        assert await cli.refusal("task", "browser-identity", *argv) == (1, code)


async def test_a_crew_changes_its_identity_only_in_the_owners_turn(desk, work, puppets, site):
    crew = (await desk.call(CreateCrew(name="Ada", agent_type="claude", approval_mode="supervised"))).crew
    session, assign = Caller(Role.TASK, crew.task_id), AssignIdentity(identity="work")
    assert (await desk.call(GetAssignment(), session)).identity.is_default
    assert (await desk.refusal(assign, session)).code == "owner_request_required"
    assert (await desk.refusal(AssignIdentity(task_id=crew.task_id, identity="work"))).code == "task_owned_by_crew"
    await desk.call(SendToCrew(crew=crew.id, text="Use the work account"))
    await puppets.prompted(crew.task_id)
    assert (await desk.call(assign, session)).identity == work
    assert (await desk.refusal(OpenTab(url=site), session)).code == "forbidden_from_crew"
