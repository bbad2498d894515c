"""The shortest soak: each kind of process dies. `make soak` runs the long one."""

import pickle

from cockpit_server.protocol.tasks import Outcome
from tests.soak.checks import CHECKS, faults
from tests.soak.run import soak
from tests.soak.turns import turns

VICTIMS = [
    "the_server_amid_all_work",
    "an_agent_in_mid_delivery",
    "the_server_as_all_work_ends",
    "the_app",
    "the_host_in_mid_delivery",
]


def forgeries(evidence):
    """For each check, changes to the evidence, each of which it must notice."""
    delivery = evidence.lines("delivered")[0]
    visitor = next(task for task in evidence.tasks if task.name == "Visitor")
    run = evidence.lines("ended")[0]["run"]
    resumes = len(evidence.lines("resuming", run=run))
    whole = [turn for turn in turns(evidence) if not turn.cuts]
    unfinished = next(turn for turn in whole if turn.status == 7)
    terminal = next(turn for turn in whole if turn.task in evidence.screens)
    with_tool = next(turn for turn in whole if turn.task in evidence.transcripts and "line-1" in turn.kept)
    approval, first_gate = evidence.lines("asked")[0], evidence.lines("gated")[0]
    server_out = evidence.lines("server out")[0]
    meanwhile = {"since": server_out["since"], "at": server_out["at"]}

    def add(*lines):
        return lambda forged: forged.ledger.extend(lines)

    def forget(what):
        return lambda forged: setattr(forged, "ledger", [line for line in forged.ledger if line["what"] != what])

    def alter(things, **fields):
        def forge(forged):
            for thing in getattr(forged, things):
                vars(thing).update(fields)

        return forge

    def rewrite(turn, old, new):
        def forge(forged):
            if turn.task in forged.screens:
                forged.screens[turn.task] = forged.screens[turn.task].replace(old, new)
            for entry in forged.transcripts.get(turn.task, ()):
                entry.text = entry.text.replace(old, new)
                if entry.tool:
                    entry.tool.output = entry.tool.output.replace(old, new)

        return forge

    return {
        "acknowledged_changes_are_kept": [lambda forged: forged.room.clear()],
        "nothing_is_stored_twice": [lambda forged: forged.messages.extend(evidence.messages)],
        "nothing_is_delivered_twice": [add(delivery)],
        "receipts_are_true": [alter("messages", receipt="undeliverable")],
        "doubtful_deliveries_are_marked": [alter("messages", receipt="undeliverable")],
        "only_a_cut_turn_leaves_doubt": [alter("messages", receipt="unconfirmed")],
        "turns_are_cut_only_with_their_agent_or_host": [
            forget("agent out"),
            forget("host out"),
            alter("reports", exit_code=1),
        ],
        "each_turn_has_one_true_report": [
            lambda forged: forged.reports.extend(unfinished.reports),
            lambda forged: forged.reports.remove(terminal.reports[0]),
            alter("reports", outcome=Outcome.COMPLETED),
        ],
        "output_is_kept_once_and_in_order": [
            rewrite(unfinished, "chunk-2 ", ""),
            rewrite(unfinished, "chunk-2 ", "chunk-2 chunk-2 "),
            rewrite(unfinished, "chunk-1 chunk-2 ", "chunk-2 chunk-1 "),
            rewrite(with_tool, "line-1", ""),
            rewrite(terminal, terminal.said[-1], ""),
            add({"what": "read", "turn": unfinished.reports[0].turn_id, "pieces": ["chunk-2"]}),
            add({"what": "said", "task": visitor.id, "mark": "mark-0", "pieces": []}),
        ],
        "each_approval_waits_under_one_id": [
            add({**approval, "id": "req_other"}),
            alter("decisions", resolution="expired"),
        ],
        "calls_fail_only_with_the_host": [add({"what": "unanswered", **meanwhile})],
        "commands_run_at_most_once": [add(*[{"what": "ran", "mark": "mark-0"}] * 2)],
        "agents_do_only_what_was_allowed": [add({"what": "acted", "mark": "mark-0"})],
        "gates_run_again_only_when_resumed": [add(*[{"what": "gated", "run": run}] * (2 + resumes))],
        "gates_and_hooks_are_cut_only_with_the_host": [
            add(*[{**first_gate, "run": "run_other"}] * 2),
            add({"what": "resuming", **meanwhile}),
            add({"what": "hook run", "status": "interrupted", **meanwhile}),
        ],
        "hooks_fire_once": [add(*[{"what": "hooked", "task": visitor.id}] * 2)],
        "events_have_no_gap_or_repeat": [lambda forged: forged.event_numbers.pop(1)],
        "no_process_is_orphaned": [lambda forged: forged.orphans.append("sleep")],
        "the_database_is_sound": [lambda forged: forged.damage.append("row 1 missing from index")],
        "nothing_fails_unexpectedly": [add({"what": "refused", "op": "task.send", "code": "task_not_found"})],
    }


async def test_kills_break_no_promise_and_each_check_notices_a_broken_one(machine, served):
    evidence = await soak(machine, served, seed=1, victims=VICTIMS)
    assert faults(evidence) == {}

    forged_by_check, copy = forgeries(evidence), pickle.dumps(evidence)  # much quicker than deepcopy
    for check in CHECKS:
        for index, forge in enumerate(forged_by_check[check.__name__]):
            forge(forged := pickle.loads(copy))
            assert list(check(forged)), (check.__name__, index)
