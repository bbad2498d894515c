import json
from pathlib import Path
from types import SimpleNamespace

from cockpit_server.host import commands
from cockpit_server.host.agents.events import Failure
from cockpit_server.protocol import limits
from cockpit_server.protocol.operations import fleets
from cockpit_server.protocol.operations.accounts import CreateAccount, RenameAccount
from cockpit_server.protocol.operations.asks import Answer, AnswerAsk, CloseAsks, CreateAsk, ListAsks
from cockpit_server.protocol.operations.browsers import CreateIdentity, RemoveIdentity, UpdateIdentity
from cockpit_server.protocol.operations.lifecycle import CompleteTask
from cockpit_server.protocol.operations.messages import SendMessage
from cockpit_server.protocol.operations.projects import CreateProject
from cockpit_server.protocol.operations.review import MergeTask
from cockpit_server.protocol.operations.turns import CancelTurn
from cockpit_server.protocol.tasks import ErrorReason
from tests.support.desk import as_task
from tests.support.repositories import make_repository, needs_git, sh
from tests.support.waiting import until

CONTRACT = "output_contract: {type: object, required: [ok], properties: {ok: {type: boolean}}}"


async def answer_gate(desk, run, node_id, choice):
    await run.until(**{node_id: "awaiting_approval"})
    [ask] = (await until(lambda: open_asks(desk))).asks
    await desk.call(AnswerAsk(ask_id=ask.id, answers=[Answer(choices=[choice])]))
    return ask


async def open_asks(desk):
    return listed if (listed := await desk.call(ListAsks())).asks else None


async def test_a_graph_branches_skips_and_fails_only_downstream(desk, start):
    nodes = f"""
        plan: {{prompt: "Plan {{{{args.goal}}}}", {CONTRACT}}}
        lint: {{needs: plan, prompt: x, enabled: args.lint}}
        build: {{needs: lint, prompt: "{{{{needs.plan.output.ok}}}} [{{{{needs.lint.report}}}}]"}}
        redo: {{needs: plan, prompt: x, when: not needs.plan.ok}}
        after-redo: {{needs: redo, prompt: x}}
        audit: {{needs: plan, prompt: x, {CONTRACT}, success_output: ok}}
        ship: {{needs: [build, audit], prompt: x}}
    """
    head = "args: {goal: {required: true}, lint: {default: false}}\ndefaults: {agent: claude}"
    run = await start(nodes, head, args={"goal": "{{args.lint}}"}, max_parallel=1, title="Release")
    await run.until("running", plan="running", lint="excluded", build="pending")
    assert (await desk.get(run)).status == "running"

    planner = await desk.get(await task_of(run, "plan"))
    assert (planner.name, planner.parent_master_id, planner.fleet_node) == ("Release / plan", run.id, "plan")
    assert (await run.answer("plan", "No JSON here.")).startswith("Plan {{args.lint}}\n\n")
    assert "not usable JSON" in await run.answer("plan", '{"ok": 1}')
    puppet = await run.puppet("plan")
    assert "$.ok" in puppet.prompts[-1]
    refused = await desk.refusal(fleets.SubmitOutput(text="{}"), as_task(planner))
    assert refused.code == "fleet_output_invalid"
    await desk.call(fleets.SubmitOutput(text='{"ok": true}'), as_task(planner))
    puppet.finish("Submitted.")

    await run.until(audit="running", build="pending")  # one slot
    await run.answer("audit", '```json\n{"ok": false}\n```')
    assert await run.answer("build") == "true []"
    done = await run.until("failed", redo="skipped", audit="failed", build="completed", ship="skipped")
    assert (done.reason, done.finished_node_count, done.node_count) == ("audit failed.", 6, 6)
    assert (await run.node("after-redo")).status == "skipped"
    assert (await desk.result(run)).message.endswith("is failed. audit failed.")
    assert (await desk.get(planner)).is_asleep

    await run.do(fleets.RetryNode, node="audit", overrides={"audit.prompt": "Again", "*.model": "small"})
    for _ in range(3):
        puppet = await run.puppet("audit")
        puppet.finish("Still no JSON.")
    assert (puppet.prompts[0][:5], puppet.selection.model) == ("Again", "small")
    await run.until("failed", audit="failed")
    assert (await run.node("audit")).failure_reason == "fleet_output_invalid"

    assert len((await run.do(fleets.CompleteRunTasks, dry_run=True)).completed) == 4  # the first audit is already
    assert run.id in (await run.do(fleets.CompleteRunTasks)).completed
    assert (await desk.get(planner)).status == "completed"
    await run.do(fleets.RemoveRun)
    assert (await desk.refusal(fleets.GetRun(run_id=run.run_id))).code == "fleet_run_not_found"
    assert not (await desk.get(planner)).is_fleet


async def task_of(run, node_id):
    return SimpleNamespace(id=(await run.puppet(node_id)).task_id)


async def test_gates_take_values_as_data_keep_their_logs_and_ask_a_person(desk, start, machine, monkeypatch):
    monkeypatch.setattr(commands, "LOG_BYTES", 200_000)
    nodes = f"""
        my-agent: {{prompt: x, {CONTRACT}}}
        flaky:
          type: gate
          gate: command
          needs: my-agent
          retries: 1
          run: |
            printf %s {{{{needs.my-agent.report}}}} > said; echo "$FLEET_NEEDS_MY_AGENT_OUTPUT" > given
            test -e tried || {{ touch tried; seq 100000; exit 1; }}
        ok: {{type: gate, gate: human, needs: flaky, ask: "Passed: {{{{needs.flaky.outputs.passed}}}}"}}
        red: {{type: gate, gate: command, needs: ok, when: needs.ok.approved, run: "echo FAILED t/a.py::b; exit 3"}}
        slow: {{type: gate, gate: command, needs: ok, timeout: 0.1, run: sleep 600}}
    """
    run = await start(nodes)
    await run.answer("my-agent", reply := '$(touch pwned); `touch pwned`\n```\n{"ok": true}\n```')
    waited = await run.do(fleets.WaitForRun, timeout=40)
    assert (await desk.result(run)).message.endswith("waits at a human gate.")
    assert (waited.reason, waited.run.status) == ("gate", "running")
    assert (await run.do(fleets.WaitForRun, since=waited.latest_seq, timeout=0)).timeout
    assert sorted(path.name for path in machine.workspace.iterdir()) == ["given", "said", "tried"]
    assert (machine.workspace / "said").read_text() == reply
    assert json.loads((machine.workspace / "given").read_text()) == {"ok": True}
    first = (await run.output("flaky", attempt=1)).report
    assert (first[:2], first[-7:], "cut the middle" in first, len(first) < 300_000) == ("1\n", "100000\n", True, True)

    await until(lambda: open_asks(desk))
    await desk.call(CloseAsks(all=True))
    await run.until("paused", ok="interrupted")
    await run.do(fleets.ResumeRun)
    assert (await answer_gate(desk, run, "ok", "Reject")).summary == "Passed: true"
    await run.until("failed", ok="failed", red="skipped")
    await run.do(fleets.RetryNode, node="ok")
    await answer_gate(desk, run, "ok", "Approve")
    await run.until("failed", ok="passed", red="failed", slow="failed")
    output = (await run.output("red")).output
    assert (output["exitCode"], output["failedFiles"]) == (3, ["t/a.py"])
    assert [entry.text for entry in (await run.do(fleets.ReadRunLog, node="slow")).entries][-1:] == [
        "failed: It was ended after 0.1 seconds."
    ]
    assert await desk.receipts(run) == []

    monkeypatch.setattr(limits, "KEPT_FLEET_RUNS", 1)
    again = await desk.call(fleets.RunFleet(rerun_of=run.run_id))
    await desk.call(fleets.StopRun(run_id=again.run_id))
    assert [each.run_id for each in (await desk.call(fleets.ListRuns())).runs] == [again.run_id]
    assert not Path(output["logPath"]).exists()


async def test_items_are_retried_alone_and_iterations_accumulate(desk, start, puppets):
    nodes = """
        each: {foreach: [a, {name: b}], prompt: "Do {{item}}"}
        fix:
          type: loop
          needs: each
          max_iterations: 2
          until: {when: "needs.try.report == 'good'"}
          on_exhausted: {prompt: Judge, output_contract: {required: [verdict]}}
          nodes:
            try: {prompt: "{{needs.each.report}}", followup_prompt: "{{loop.iteration}}: {{loop.previous.try.report}}"}
        end: {needs: fix, prompt: "{{needs.fix.iterations}} {{needs.fix.exhausted}}"}
    """
    run = await start(nodes)
    assert await run.answer("each.1", "A") == "Do a"
    (await run.puppet("each.2")).finish(failure=Failure(ErrorReason.PROVIDER_ERROR, "Overloaded"))
    await run.until("failed", each="failed", each__1="completed", fix="skipped", fix__try="skipped")
    await run.do(fleets.RetryNode, node="each")
    assert await run.answer("each.2", "B") == 'Do {"name": "b"}'
    assert await run.answer("fix.try", "bad") == '## a\n\nA\n\n## {"name": "b"}\n\nB'
    assert (await run.answer("fix.try", "worse")).endswith("B\n\n2: bad")
    await run.answer("fix.on_exhausted", '{"verdict": "failed"}')
    await run.until("failed", fix="failed", end="skipped")

    assert (await desk.refusal(fleets.RetryNode(run_id=run.run_id, node="fix"))).code == "fleet_iterations_exhausted"
    await run.do(fleets.RetryNode, node="fix", grant_iterations=1)
    assert (await run.answer("fix.try", "poor")).endswith("3: worse")
    await run.answer("fix.on_exhausted", '{"verdict": "acceptable"}')
    assert await run.answer("end") == "3 true"
    await run.until("completed")
    assert (await run.node("each.1")).attempt == 1


async def test_a_node_waits_for_its_ask_and_a_message_for_its_own_turn(desk, start, working):
    other, busy = await working()
    nodes = f"""
        a: {{prompt: x}}
        tell: {{type: message, needs: a, task: {other.id}, prompt: "News: {{{{needs.a.report}}}}"}}
    """
    run = await start(nodes)
    asker = await task_of(run, "a")
    ask = await desk.call(CreateAsk(summary="Which?"), as_task(asker))
    await run.answer("a", "I have asked.")
    await desk.until(asker, phase="resting")
    await desk.call(AnswerAsk(ask_id=ask.ask_id, answers=[Answer(input="That")]))
    await run.answer("a", "That it is.")
    await desk.until(other, queued_messages=1)
    busy.finish("Its earlier work.")
    await until(lambda: len(busy.prompts) == 2)
    assert await run.answer("tell", "Heard.") == "News: That it is."
    await run.until("completed")
    assert (await run.output("tell")).report == "Heard."
    assert other.id not in (await run.do(fleets.CompleteRunTasks)).completed
    for for_a_process in (SendMessage(task_id=run.id, text="ls"), CancelTurn(task_id=run.id)):
        assert (await desk.refusal(for_a_process)).code == "option_unsupported"


async def test_what_an_agent_lacks_is_dropped_only_if_inherited(desk, puppets, launch):
    async def validate(*args, refused=False, **fields):
        call = fleets.ValidateFleet(**launch(*args, **fields).model_dump(exclude_defaults=True))
        return await (desk.refusal if refused else desk.call)(call)

    nodes = "a: {prompt: x}\nb: {prompt: x, agent: codex}\nc: {prompt: x, enabled: false}"
    valid = await validate(nodes, "defaults: {agent: claude, service_tier: fast, model: secret}")
    assert valid.excluded == ["c"]
    assert [(n.runtime.service_tier, n.runtime.model) for n in valid.nodes[:2]] == [(None, "secret"), ("fast", None)]
    for wrong, cause in [("service_tier: fast", "no service tier"), ("agent: terminal", "command gate")]:
        error = await validate(f"a:\n  prompt: x\n  {wrong}", refused=True)
        assert (error.details["line"], cause in error.message) == (7, True), error.message
    looser = await validate("a: {prompt: x, agent: muse}", "defaults: {approval: supervised}", refused=True)
    assert "supervised" in looser.message
    assert "git repository" in (await validate("a: {prompt: x, workspace: isolated}", refused=True)).message
    for given in ({"args": {"x": ""}}, {"overrides": {"z.model": "m"}}, {"overrides": {"a.needs": "b"}}):
        assert (await validate(nodes, refused=True, **given)).code == "fleet_argument_invalid"


async def test_a_run_keeps_its_accounts_and_identities_whatever_they_are_called_later(desk, start, launch):
    account = await desk.call(CreateAccount(name="work", agent_type="claude"))
    shop, spare = [(await desk.call(CreateIdentity(name=name))).identity for name in ("shop", "spare")]
    nodes = "a: {prompt: x, agent: codex}\nb: {needs: a, prompt: x, agent: claude}"
    assert "no account 'wrok'" in (await desk.refusal(launch(nodes, "defaults: {account: wrok}"))).message

    run = await start(nodes, "defaults: {account: Work, browser_identity: shop}")
    await desk.call(RenameAccount(account="work", name="job"))
    await desk.call(UpdateIdentity(identity="shop", name="store"))
    assert (await desk.get(await task_of(run, "a"))).browser_identity_id == shop.id
    await run.do(fleets.ResumeRun, overrides={"b.prompt": "y"})
    usages = (await desk.call(RemoveIdentity(identity="store", replace_with="spare", confirm=True))).usages
    assert [usage.kind for usage in usages] == ["task", "run"]
    await run.answer("a")
    puppet = await run.puppet("b")
    assert account.id in puppet.launch.process_group.environment["CLAUDE_CONFIG_DIR"]
    assert (await desk.get(await task_of(run, "b"))).browser_identity_id == spare.id


@needs_git
async def test_the_examples_run_and_their_work_can_be_merged(desk, start, machine):
    source = make_repository(machine)
    await desk.call(CreateProject(name="shop", folders=[str(source)]))
    listed = (await desk.call(fleets.ListFleets(directory=str(source)))).fleets
    assert [info.name for info in listed] == ["fan-out", "produce-and-verify", "tournament", "until-green"]

    run = await start("fan-out", args={"question": "Why?", "parts": "api, cli"})
    launched = (await run.puppet("study.1")).launch
    assert not launched.process_group.directory.is_relative_to(source)
    assert launched.extra_folders == ()
    for number in (1, 2):
        await run.answer(f"study.{number}", f"Finding {number}")
    assert (await run.answer("synthesize")).endswith("## api\n\nFinding 1\n\n## cli\n\nFinding 2")
    await run.until("completed")

    run = await start("produce-and-verify", args={"goal": "Add it"})
    producer = await run.puppet("review.produce")
    (producer.launch.process_group.directory / "new.py").touch()
    producer.finish("Added.")
    assert '["new.py"]' in await run.answer("review.verify", '{"approved": false, "feedback": "No test."}')
    assert (await run.answer("review.produce")).endswith("No test.")
    assert len(producer.prompts) == 2
    await run.answer("review.verify", '{"approved": true, "feedback": "Fine."}')
    assert "round 2" in (await answer_gate(desk, run, "accept", "Approve")).summary
    await run.until("completed")

    run = await start("until-green", args={"test": "ls && cat fixed"})
    await run.answer("repair.fix")
    fixer = await run.puppet("repair.fix")
    assert "cat: fixed" in fixer.prompts[-1]
    (fixer.launch.process_group.directory / "fixed").touch()
    fixer.finish()
    await run.until("completed")
    assert sh(source, "git status --short") == ""
    await desk.call(MergeTask(task_id=run.id))
    assert (source / "fixed").exists()

    run = await start("tournament", args={"goal": "Faster", "styles": "small, clear"})
    first, second = await run.puppet("entrant.1"), await run.puppet("entrant.2")
    assert sh(second.launch.process_group.directory, "git branch --show-current") == f"{run.branch}-entrant.2"
    (second.launch.process_group.directory / "best").touch()
    first.finish("One")
    second.finish("Two")
    assert second.task_id in await run.answer("judge", json.dumps({"winner": second.task_id, "why": "It is."}))
    await run.until("completed")
    await desk.call(MergeTask(task_id=(await run.output("judge")).output["winner"]))
    assert (source / "best").exists()
    assert (await desk.call(CompleteTask(task_id=first.task_id))).worktree.state == "removed"
