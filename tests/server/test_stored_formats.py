"""What an earlier release stored must open whole. `stores/` has a store of each released format."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from cockpit_server.protocol.operations import (
    accounts,
    asks,
    autoruns,
    browsers,
    crews,
    fleets,
    hooks,
    messages,
    projects,
    reading,
    relay,
    remote_access,
    rules,
    server,
    showing,
    specialists,
    talk,
    tracking,
)
from tests.support.desk import APP, OWNER
from tests.support.waiting import until


@pytest.fixture
def now():
    """Just after format 13 was written, so that nothing in it has expired or fallen due."""
    return lambda: datetime(2026, 1, 15, 12, 1, tzinfo=UTC)


async def open_store(desk, name, change=""):
    """Start the server on that store, and read back its events: one of each type."""
    await desk.stop()
    desk.home.database.unlink()
    with closing(sqlite3.connect(desk.home.database)) as database:
        database.executescript((Path(__file__).with_name("stores") / name).read_text() + change)
        [(event_count,)] = database.execute("SELECT count(*) FROM events")
    await desk.start()

    stream = await desk.server.dispatcher.follow(server.FollowEvents(since=0), OWNER)
    assert len({(await anext(stream)).type for _ in range(event_count)}) == event_count
    await stream.aclose()


async def test_format_2_opens_whole(desk):
    await open_store(desk, "format-2.sql")

    answered, limited, command, in_flight = await desk.call(reading.ListTasks(all=True))
    [project] = await desk.call(projects.ListProjects())
    assert (answered.model, answered.is_pinned, answered.goal.state) == ("large", True, "complete")
    assert (answered.usage.cost_usd, answered.project_id) == (0.5, project.id)
    assert [(item.text, item.pinned) for item in (await desk.get(answered)).conversation] == [
        ("Fix the login test", False),
        ("Edit app.py [done]\n@@ -1 +1 @@\n-a\n+b\n", False),
        ("Fixed.", True),
    ]
    assert (await desk.wait(answered)).report.message == "Fixed."
    assert (limited.parent_master_id, limited.stop_reason) == (answered.id, "usage_limit")
    assert [message.origin.kind for message in (await desk.get(limited)).queue] == ["user", "talk"]
    assert (command.status, (await desk.get(command)).terminal_output) == ("completed", "printed")
    assert ("system", "Expired unanswered: make deploy") in await desk.said(in_flight)

    [ask] = (await desk.call(asks.ListAsks())).asks
    assert (ask.task_id, ask.choices) == (answered.id, ["staging", "prod"])
    [room] = (await desk.call(talk.ListRooms())).rooms
    [message] = (await desk.call(talk.ReadRoom(room_id=room.id))).messages
    assert (message.text, message.receipts[0].name, message.receipts[0].reason) == ("Hello", "Migrator", "busy")


async def test_format_13_opens_whole(desk, puppets):
    await open_store(desk, "format-13.sql")
    call = desk.call

    tasks = {task.name: task for task in await call(reading.ListTasks(all=True))}
    exports = {name: await call(reading.ExportTask(task_id=task.id)) for name, task in tasks.items()}
    fixer = tasks["Fixer"]
    assert [entry.text for entry in exports["Fixer"].entries[:3]] == ["Fix the login test", "", "Allowed: pytest"]
    assert (tasks["Printer"].status, exports["Printer"].terminal_output) == ("completed", "printed")
    assert [project.name for project in await call(projects.ListProjects())] == ["Shop"]
    assert "Work" in [account.name for account in (await call(accounts.ListAccounts(agent_type="claude"))).accounts]
    assert (await call(browsers.GetIdentity(identity="Staging"))).identity.id == fixer.browser_identity_id

    [room] = (await call(talk.ListRooms())).rooms
    said = (await call(talk.ReadRoom(room_id=room.id))).messages[-1]
    assert (said.text, said.receipts[0].task_id) == ("Hello", fixer.id)
    assert [notice.text for notice in (await call(showing.ListNotices())).notices] == ["The build is green"]
    assert (await call(showing.GetPage(task_id=fixer.id))).html == "<h1>Coverage</h1>"

    [specialist] = await call(specialists.ListSpecialists())
    assert (specialist.profile, tasks["Mapper"].parent_master_id) == ("general", fixer.id)
    await until(lambda: _has_mail_from(desk, fixer, "specialist"))  # the result that it was owed

    assert [(rule.effect, rule.command) for rule in (await call(rules.ListRules())).rules] == [("deny", "rm")]
    assert [(each.detail, each.resolution) for each in (await call(rules.ReadAudit())).decisions] == [
        ("pytest", "allowed")
    ]
    assert fixer.id in [hit.task_id for hit in (await call(tracking.Search(text="pytest"))).hits]
    assert '"Gone"' in (await call(tracking.GetUsage())).model_dump_json()  # a removed task keeps its name there

    [autorun] = (await call(autoruns.ListAutoruns())).autoruns
    [run] = (await call(autoruns.ListRuns(autorun_id=autorun.id))).runs
    assert (autorun.expression, run.status, run.task_id) == ("0 9 * * 1-5", "created", tasks["Triage"].id)

    runs = {run.title: run for run in (await call(fleets.ListRuns())).runs}
    shipping = await call(fleets.GetRun(run_id=runs["Shipping"].run_id))
    assert [node.status for node in shipping.run.nodes] == ["completed", "awaiting_approval"]
    assert (await call(fleets.ReadOutput(run_id=runs["Shipping"].run_id, node="build"))).report == "Built."
    assert runs["Checked"].status == "completed"
    assert (await call(fleets.ReadRunLog(run_id=runs["Checked"].run_id))).entries

    telling, broken = (await call(hooks.ListHooks())).hooks
    assert (telling.enabled, broken.enabled) == (True, False)
    assert (await call(hooks.ListHookRuns(hook_id=telling.id))).runs[-1].output.strip() == "told"

    assert len((await call(crews.GetCrew(crew="Ada"))).crew.connections) == 1
    checkup = await call(crews.CheckCrew(crew="Ada"))
    assert [child.name for child in checkup.child_tasks] == ["Looker"]
    assert any("Is it up?" in message.text for message in checkup.unanswered)
    open_asks = (await call(asks.ListAsks())).asks
    [proposal] = [ask for ask in open_asks if ask.owner_only]
    await call(asks.AnswerAsk(ask_id=proposal.id, answers=[asks.Answer(choices=["Approve"])]), APP)
    await until(lambda: _has_mode(desk, "full-access"))

    [deploy] = [ask for ask in open_asks if ask.choices == ["staging", "prod"]]
    assert deploy.id in [post.ask_id for post in (await call(relay.GetRelay(verbose=True))).posts]
    access = await call(remote_access.GetAccess())
    assert (access.configured.address, access.configured.enabled, access.paired_count) == ("127.0.0.1", False, 1)


async def _has_mail_from(desk, task, kind):
    queue = await desk.call(messages.ListQueue(task_id=task.id, all=True))
    return any(message.origin.kind == kind for message in queue.messages)


async def _has_mode(desk, mode):
    return (await desk.call(crews.GetCrew(crew="Ada"))).crew.agent.approval_mode == mode


async def test_a_queue_that_format_13_left_open_behind_a_cut_turn_is_held(desk):
    failure = """json('{"reason": "server_stopped", "message": ""}')"""
    cut = f"'$.turn', NULL, '$.queueHeld', json('false'), '$.trouble', {failure}"
    await open_store(desk, "format-13.sql", f"UPDATE tasks SET body = json_set(body, {cut}) WHERE rowid = 1;")
    assert (await desk.call(messages.ListQueue(task_id="task_18626a320e"))).held
