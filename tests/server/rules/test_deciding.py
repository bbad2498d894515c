import asyncio
import secrets

from cockpit_server.host.agents import events
from cockpit_server.protocol import limits
from cockpit_server.protocol.operations.lifecycle import CreateTask, RemoveTask
from cockpit_server.protocol.operations.rules import (
    AcceptGap,
    AddRules,
    CheckRequest,
    CheckRules,
    DraftRules,
    ListRules,
    PreviewRules,
    ReadAudit,
    RemoveRule,
    WithdrawGrant,
)
from cockpit_server.protocol.operations.server import FollowEvents, GetServerInfo
from cockpit_server.protocol.operations.settings import SetSetting
from cockpit_server.protocol.operations.turns import AnswerRequest, ApproveRequest, DenyRequest
from cockpit_server.protocol.requests import Question, RequestContent, Sandbox
from cockpit_server.protocol.rules import Terms
from cockpit_server.protocol.transcript import ToolCall
from tests.support.desk import APP, OWNER, as_task
from tests.support.puppet import Puppet
from tests.support.waiting import until


async def add(desk, effect, **terms):
    return (await desk.call(AddRules(rules=[Terms(effect=effect, **terms)]))).rules[0]


async def audit(desk, **filters):
    return (await desk.call(ReadAudit(**filters))).decisions


async def test_a_rule_decides_without_alerting_anybody_and_shows_in_the_conversation(desk, working):
    parent, _ = await working()
    task, puppet = await working(caller=as_task(parent))
    allowing, denying = await add(desk, "allow", command="pytest"), await add(desk, "deny", command="git push")
    fetching = await add(desk, "allow", tool="fetch")
    first = (await desk.call(GetServerInfo())).cursor

    allowed, denied = puppet.ask_to_run("pytest -x"), puppet.ask_to_run("pytest && git push")
    puppet.emit(events.ToolStarted(puppet.turn, "web", ToolCall(name="Fetch", subject="the docs")))
    content = RequestContent(kind="approval", request_type="tool_approval", action="use WebFetch")
    puppet.emit(events.RequestRaised(puppet.turn, "web", content, item="web"))
    await until(lambda: len(puppet.calls) == 3)
    reason = f"{denying.id} denies `git push`"
    assert puppet.calls == [("allow", allowed), ("deny", denied, reason), ("allow", "web")]

    last = (await desk.call(GetServerInfo())).cursor
    stream = await desk.server.dispatcher.follow(FollowEvents(since=first), OWNER)
    seen = [await anext(stream) for _ in range(last - first)]
    await stream.aclose()
    assert {event.type for event in seen} == {"task.changed", "request.resolved"}
    assert {(e.task_id, e.task.phase) for e in seen if e.type == "task.changed"} == {(task.id, "working")}
    assert [text for role, text in await desk.said(task) if role == "system"] == [
        f"Allowed: pytest -x ({allowing.id} allows `pytest`)",
        f"Denied: pytest && git push ({reason})",
        f"Allowed: use WebFetch ({fetching.id} allows fetch)",
    ]

    puppet.emit(events.RequestRaised(puppet.turn, "web", content, item="web"))  # as when the answer was lost
    await desk.until(task, phase="approval")


async def test_only_the_owner_changes_rules_and_none_decides_a_question_or_cockpits_own_request(desk, working):
    mighty, _ = await working(approval_mode="full-access")
    task, puppet = await working()
    everything = await add(desk, "allow", tool="*")
    for change in (AddRules(rules=[Terms(effect="allow", command="rm")]), RemoveRule(rule_id=everything.id)):
        assert (await desk.refusal(change, as_task(mighty))).code == "forbidden"

    puppet.ask(Question(id="q", question="Which?"))
    escalation = CreateTask(instruction="Go", agent_type="claude", approval_mode="full-access")
    asking = asyncio.create_task(desk.refusal(escalation, as_task(task)))

    async def waiting():
        return requests if len(requests := (await desk.get(task)).turn_requests) == 2 else None

    _, own = await until(waiting)
    assert (await desk.call(AddRules(rules=[Terms(effect="deny", tool="*")]))).decided == []
    assert (await desk.refusal(CheckRequest(request_id=own.request_id))).code == "task_request_kind_mismatch"
    await desk.call(DenyRequest(task_id=task.id))
    assert (await asking).code == "owner_denied"

    assert await add(desk, "allow", tool="*") == everything
    await desk.call(RemoveRule(rule_id=everything.id))
    await desk.crash()
    assert [rule.effect for rule in (await desk.call(ListRules())).rules] == ["deny"]
    assert (await desk.refusal(RemoveRule(rule_id=everything.id))).code == "rule_not_found"


async def test_a_draft_shows_what_it_covers_and_then_decides_it_in_worktrees_too(desk, working):
    for step in ("git init -q", "git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m Start"):
        assert await (await asyncio.create_subprocess_shell(step, cwd=desk.workspace)).wait() == 0
    (task, puppet), (other, other_puppet) = await working(worktree=""), await working()
    other_puppet.ask_to_run("npm run test -- --old")
    await desk.call(DenyRequest(task_id=other.id))
    key = puppet.ask_to_run("cd src && npm run test -- -u | tee /tmp/log > out.txt")
    other_puppet.ask_to_run("npm run test")
    other_puppet.ask_to_run("npm run deploy; $LATER")
    [request] = (await desk.get(task)).turn_requests

    draft = await desk.call(DraftRules(task_id=task.id, request_id=request.request_id))
    scopes = [f"{what} in ~/shop-api" for what in ("`npm run test`", "exactly `tee /tmp/log`", "Edit")]
    assert [rule.scope for rule in draft.rules] == scopes
    coverage = await desk.call(PreviewRules(rules=draft.rules))
    assert [covered.task_id for covered in coverage.waiting] == [task.id, other.id]
    assert [(entry.detail, entry.resolution) for entry in coverage.earlier] == [("npm run test -- --old", "denied")]
    assert (await desk.call(ListRules())).rules == []

    assert (await desk.call(AddRules(rules=draft.rules))).decided == coverage.waiting
    await until(lambda: puppet.calls == [("allow", key)])
    [left] = (await desk.get(other)).turn_requests
    draft = await desk.call(DraftRules(task_id=other.id, request_id=left.request_id))
    assert draft.obstacles == ["$LATER: the program is known only once it runs"]


async def test_the_audit_names_who_decided_outlives_the_task_and_is_bounded(desk, working, monkeypatch):
    boss, _ = await working(approval_mode="full-access")
    task, puppet = await working(name="worker")
    rule = await add(desk, "allow", command="ls")
    for caller, decide in ((APP, ApproveRequest), (OWNER, DenyRequest), (as_task(boss), ApproveRequest)):
        puppet.ask_to_run("make")
        await desk.call(decide(task_id=task.id), caller)
    puppet.ask_to_run("ls")
    puppet.ask(Question(id="q", question="Password?", is_secret=True))
    await desk.call(AnswerRequest(task_id=task.id, texts=["hunter2"]))
    puppet.ask_to_run("x" * 5_000)
    assert ("system", "Answered: (hidden)") in await desk.said(task)
    await desk.crash()
    await desk.call(RemoveTask(task_id=task.id))

    entries = await audit(desk, task_id=task.id)
    assert [(e.decided_by, e.resolution, e.decided_by_task_id, e.rule_ids, e.detail[:9]) for e in entries[::-1]] == [
        ("app", "allowed", None, [], "make"),
        ("cli", "denied", None, [], "make"),
        ("task", "allowed", boss.id, [], "make"),
        ("rule", "allowed", None, [rule.id], "ls"),
        ("cli", "answered", None, [], "Password?"),
        ("expiry", "expired", None, [], "x" * 9),
    ]
    assert (entries[0].task_name, entries[0].detail_is_cut, "hunter2" in repr(entries)) == ("worker", True, False)
    assert await audit(desk, rule_id=rule.id) == await audit(desk, decided_by="rule") == [entries[2]]
    assert await audit(desk, resolution="allowed", before=entries[2].seq, limit=1) == [entries[3]]
    assert entries[0] in await audit(desk, since=entries[0].decided_at)
    assert await audit(desk, since="2999-01-01T00:00:00Z") == await audit(desk, task_id=boss.id) == []

    monkeypatch.setattr(limits, "KEPT_DECISIONS", 2)
    (await working())[1].ask_to_run("ls")
    assert [entry.seq for entry in await audit(desk)] == [7, 6]


async def test_always_covers_that_command_in_that_folder_for_that_task_until_it_is_withdrawn(desk, working):
    (task, puppet), (other, other_puppet) = await working(), await working()
    puppet.ask_to_run("git reset HEAD a.txt")
    approved = await desk.call(ApproveRequest(task_id=task.id, scope="always"))
    assert approved.request.always == "this exact command in ~/shop-api, for this task"
    await desk.crash()
    [grant] = (await desk.call(ListRules())).always
    assert (grant.task_id, grant.scope) == (task.id, "`git reset HEAD a.txt` in ~/shop-api")

    puppets = Puppet.troupe
    await desk.send(task, "Again"), await desk.send(other, "Again")
    await until(lambda: len(puppets.started) == 4)
    puppet, other_puppet = await puppets.prompted(task.id), await puppets.prompted(other.id)

    async def is_asked(task, puppet, command="git reset HEAD a.txt", **changes):
        content = RequestContent(
            kind="approval", request_type="command_execution_approval", action="run", detail=command
        )
        puppet.emit(events.RequestRaised(puppet.turn, secrets.token_hex(), content.model_copy(update=changes)))
        if requests := (await desk.get(task)).turn_requests:
            await desk.call(DenyRequest(task_id=task.id))
        return requests and requests[0]

    assert not await is_asked(task, puppet)
    [entry] = await audit(desk, decided_by="always")
    assert (entry.rule_ids, entry.detail) == ([grant.id], "git reset HEAD a.txt")
    assert (await desk.call(CheckRules(command=entry.detail, task_id=task.id))).effect == "allow"
    assert await is_asked(other, other_puppet)
    for changes in ({"command": "git reset --hard"}, {"directory": "sub"}, {"sandbox": Sandbox.MAY_LEAVE}):
        assert await is_asked(task, puppet, **changes), changes

    asking = await add(desk, "ask", command="git reset")
    held = await is_asked(task, puppet)
    assert (held.always, held.asked_because) == (None, f"{asking.id} asks about `git reset`")
    await desk.call(RemoveRule(rule_id=asking.id))
    assert (await desk.refusal(WithdrawGrant(grant_id=grant.id), as_task(task))).code == "forbidden"
    await desk.call(WithdrawGrant(grant_id=grant.id))
    assert await is_asked(task, puppet)

    puppet.ask_to_run("make")
    await desk.call(ApproveRequest(task_id=task.id, scope="always"))
    await desk.call(RemoveTask(task_id=task.id))
    await desk.restart()
    assert (await desk.call(ListRules())).always == []


async def test_an_agent_that_cannot_be_held_to_a_rule_runs_only_once_the_owner_accepts_that(desk, working):
    await desk.call(SetSetting(key="agents.command.goose", value="true"))
    task, puppet = await working(agent_type="goose")
    added = await desk.call(AddRules(rules=[Terms(effect="deny", command="rm")]))
    [rule] = added.rules
    assert ("goose" in rule.gaps, "claude" in rule.gaps, added.unheld_task_ids) == (True, False, [task.id])
    await desk.send(task, "Queued")
    puppet.finish("Done.")
    assert "cockpit rules accept" in (await desk.until(task, phase="failed")).error_message
    assert puppet.closed
    assert "Queued" not in Puppet.troupe.prompts(task.id)
    refusal = await desk.refusal(CreateTask(instruction="Go", agent_type="goose", directory=str(desk.workspace)))
    assert (refusal.code, refusal.details["ruleId"]) == ("rule_not_enforceable", rule.id)

    accept = AcceptGap(rule_id=rule.id, agent_type="goose")
    mighty, _ = await working(approval_mode="full-access")
    assert (await desk.refusal(accept, as_task(mighty))).code == "forbidden"
    assert "goose" not in (await desk.call(accept)).gaps
    await desk.restart()
    await working(agent_type="goose")
    verdict = await desk.call(CheckRules(command="rm a", directory=str(desk.workspace)))
    assert (verdict.effect, verdict.not_enforced_for, verdict.depends_on_mode) == ("deny", ["goose"], False)
    assert (await desk.call(CheckRules(command="make", directory=str(desk.workspace)))).depends_on_mode
    assert (await desk.call(CheckRules(command="make", task_id=mighty.id))).effect == "allow"
