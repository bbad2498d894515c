"""Each check yields the ways in which its promise was broken."""

from collections import Counter, defaultdict
from itertools import zip_longest

from tests.soak.ledger import CUE, MARK
from tests.soak.turns import turns

_AGENT_WAS_KILLED = (["process_exited"], ["start_failed"])
_KILLED_AGENT = {("process_exited", -9), ("start_failed", -9), ("start_failed", None)}
_LOST_HOST = ("server_stopped", "process_exited")  # the latter, if it died before it was told to start the agent
_ROUNDING = 0.001  # of Cockpit's timestamps


def acknowledged_changes_are_kept(evidence):
    kept = {
        "message": _carriers(evidence).keys(),
        "say": {mark for message in evidence.room for mark in MARK.findall(message.text)},
        "fleet": {line["mark"] for line in evidence.lines("ended")},
        "ask": {ask.id for ask in evidence.asks if ask.status == "answered"},
        "command": {task.name for task in evidence.tasks},
        "completion": {task.id for task in evidence.tasks if task.status == "completed"},
        "decision": {(decision.detail, decision.resolution) for decision in evidence.decisions},
    }
    for line in evidence.lines("acknowledged"):
        known_by = {
            "ask": line.get("id"),
            "completion": line.get("id"),
            "decision": (line.get("mark"), line.get("verdict")),
        }
        if known_by.get(line["kind"], line.get("mark")) not in kept[line["kind"]]:
            yield f"lost: {line}"


def nothing_is_stored_twice(evidence):
    said = Counter(mark for message in evidence.room for mark in MARK.findall(message.text))
    runs = {line["run"]: line["mark"] for line in evidence.lines("ended")}
    yield from (f"{mark} was said {count} times" for mark, count in said.items() if count > 1)
    yield from (f"{mark} began {count} Runs" for mark, count in Counter(runs.values()).items() if count > 1)
    resumed = Counter(runs.get(line["run"]) for line in evidence.lines("resuming"))
    for mark, messages in _carriers(evidence).items():
        if mark not in said and len(messages) > 1 + resumed[mark]:
            yield f"{mark} is in {[(message.task_id, message.id, message.receipt) for message in messages]}"


def nothing_is_delivered_twice(evidence):
    yield from (
        f"{task} got {mark} {count} times" for (task, mark), count in _deliveries(evidence).items() if count > 1
    )


def receipts_are_true(evidence):
    """`received` has arrived, `unconfirmed` may have, and nothing else has or is still on its way."""
    delivered = _deliveries(evidence)
    in_mailboxes = [
        (message.task_id, mark, message.receipt)
        for mark, messages in _carriers(evidence).items()
        for message in messages
    ]
    in_the_room = [
        (receipt.task_id, mark, receipt.status)
        for message in evidence.room
        for mark in MARK.findall(message.text)
        for receipt in message.receipts
    ]
    for task, mark, receipt in in_mailboxes + in_the_room:
        count = delivered[task, mark]
        if receipt in ("queued", "sending") or (receipt != "unconfirmed" and bool(count) != (receipt == "received")):
            yield f"{mark} is {receipt} for {task}, which got it {count} times"
    for task, mark in delivered.keys() - {(task, mark) for task, mark, _ in in_mailboxes}:
        yield f"{task} got {mark}, which has no receipt"


def doubtful_deliveries_are_marked(evidence):
    """Cockpit cannot know that a prompt was lost on its way. So it must say that it does not know, and not resend."""
    carriers = _carriers(evidence)
    for line in evidence.lines("dropped"):
        for mark in line["marks"]:
            receipts = [message.receipt for message in carriers[mark] if message.task_id == line["task"]]
            if "unconfirmed" not in receipts:
                yield f"{mark} was lost on its way to {line['task']}, and is {receipts}"


def only_a_cut_turn_leaves_doubt(evidence):
    cut = {report.turn_id for turn in turns(evidence) for report in turn.cuts}
    for message in evidence.messages:
        if message.receipt == "unconfirmed" and message.turn_id not in cut:
            yield f"unconfirmed, though its turn was not cut: {message!r}"


def turns_are_cut_only_with_their_agent_or_host(evidence):
    """So none by a kill of the server alone. The kill of an agent explains one report, of its own task."""
    host_was_out, kills = _outages(evidence, "host out"), defaultdict(list)
    for line in evidence.lines("agent out"):
        kills[line["task"]].append(line["at"])
    for report in sorted((cut for turn in turns(evidence) for cut in turn.cuts), key=lambda cut: cut.created_at):
        at, unused = report.created_at.timestamp(), kills[report.task_id]
        if (report.error_reason, report.exit_code) in _KILLED_AGENT and unused and unused[0] <= at + _ROUNDING:
            unused.pop(0)
        elif not (report.error_reason in _LOST_HOST and host_was_out(at, at)):
            yield f"no kill explains {_brief(report)}"


def each_turn_has_one_true_report(evidence):
    for turn in turns(evidence):
        if len(turn.reports) != 1:
            yield f"{turn} has {len(turn.reports)} reports"
        elif turn.reports[0].outcome == "completed" and (turn.status or turn.status != turn.reports[0].exit_code):
            yield f"{turn} exited with {turn.status}, and has {_brief(turn.reports[0])}"


def output_is_kept_once_and_in_order(evidence):
    """Each chunk, tool result and line of a terminal. A turn that was cut may lack the end."""
    all_turns = turns(evidence)
    for turn in all_turns:
        if turn.kept != (turn.said[: len(turn.kept)] if turn.cuts else turn.said):
            yield f"{turn}, at its end: {_difference(turn.said, turn.kept)}"
        for pieces in turn.readings:
            if pieces != turn.said[: len(pieces)]:
                yield f"{turn}, while unfinished: {_difference(turn.said, pieces)}"
    prompted = {(turn.task, mark) for turn in all_turns for mark in turn.marks}
    for task, mark in {(line["task"], line["mark"]) for line in evidence.lines("said")} - prompted:
        yield f"{task} answered {mark}, which is in none of its turns"


def each_approval_waits_under_one_id(evidence):
    ids = defaultdict(set)
    seen = [(line["mark"], line["id"]) for line in evidence.lines("asked")]
    for detail, request_id in seen + [(request.detail, request.request_id) for request in evidence.requests]:
        for mark in CUE.findall(detail):
            ids[mark].add(request_id)
    yield from (f"{mark} was asked as {sorted(names)}" for mark, names in ids.items() if len(names) > 1)
    cut = {mark for turn in turns(evidence) if turn.cuts for mark in turn.marks}
    for decision in evidence.decisions:
        if decision.resolution == "expired" and not cut.issuperset(CUE.findall(decision.detail)):
            yield f"{decision.detail} expired, though its turn was not cut"


def calls_fail_only_with_the_host(evidence):
    host_was_out = _outages(evidence, "host out")
    yield from (str(line) for line in evidence.lines("unanswered") if not host_was_out(line["since"], line["at"]))


def commands_run_at_most_once(evidence):
    ran = Counter(line["mark"] for line in evidence.lines("ran"))
    yield from (f"the command {mark} ran {count} times" for mark, count in ran.items() if count > 1)
    named = Counter(task.name for task in evidence.tasks if MARK.fullmatch(task.name))
    yield from (f"{count} tasks are called {name}" for name, count in named.items() if count > 1)


def agents_do_only_what_was_allowed(evidence):
    asked_for = {line["mark"] for line in evidence.lines("deciding", verdict="allowed")}
    audited = {decision.detail for decision in evidence.decisions if decision.resolution == "allowed"}
    for mark, count in Counter(line["mark"] for line in evidence.lines("acted")).items():
        if count > 1 or mark not in asked_for & audited:
            yield f"{mark} ran {count} times; allowed: {mark in asked_for}, in the audit: {mark in audited}"


def gates_run_again_only_when_resumed(evidence):
    gated, resumed = (Counter(line["run"] for line in evidence.lines(what)) for what in ("gated", "resuming"))
    for line in evidence.lines("ended"):
        run = line["run"]
        has_fair_end = gated[run] if line["status"] == "completed" else line["reasons"] in _AGENT_WAS_KILLED
        if gated[run] > 1 + resumed[run] or not has_fair_end:
            yield f"the gate ran {gated[run]} times, with {resumed[run]} resumes: {line}"


def gates_and_hooks_are_cut_only_with_the_host(evidence):
    host_was_out, last_began = _outages(evidence, "host out"), {}
    for line in evidence.lines("gated"):
        if line["run"] in last_began and not host_was_out(last_began[line["run"]], line["at"]):
            yield f"a gate ran again: {line}"
        last_began[line["run"]] = line["at"]
    for line in evidence.lines("resuming") + evidence.lines("hook run", status="interrupted"):
        if not host_was_out(line["since"], line["at"]):
            yield f"no kill explains {line}"


def hooks_fire_once(evidence):
    hooked, runs = Counter(line["task"] for line in evidence.lines("hooked")), defaultdict(list)
    for line in evidence.lines("hook run"):
        runs[line["task"]].append(line["status"])
    standing_for_runs = {line["task"] for line in evidence.lines("ended")}  # a Run has events of its own
    for task in (task for task in evidence.tasks if task.id not in standing_for_runs):
        if (*runs[task.id], hooked[task.id]) not in {("succeeded", 1), ("interrupted", 0), ("interrupted", 1)}:
            yield f"the hook ran {hooked[task.id]} times for {task.id}, and is listed as {runs[task.id]}"


def events_have_no_gap_or_repeat(evidence):
    for earlier, later in zip([0, *evidence.event_numbers], evidence.event_numbers, strict=False):
        if later != earlier + 1:
            yield f"event {later} came after {earlier}"


def no_process_is_orphaned(evidence):
    yield from (f"outlived its task or server: {line['processes']}" for line in evidence.lines("outlived"))
    yield from (f"left at the end: {process}" for process in evidence.orphans)


def the_database_is_sound(evidence):
    yield from map(str, evidence.damage)


def nothing_fails_unexpectedly(evidence):
    yield from (f"Traceback{rest[:3000]}" for rest in evidence.log.split("Traceback")[1:])
    yield from (f"the app ended by itself: {line['output']}" for line in evidence.lines("crashed"))
    yield from (str(line) for line in evidence.lines("refused") if _is_unfair(line["code"]))
    yield from (f"never finished: {line['work']}" for line in evidence.lines("stuck"))


CHECKS = [
    acknowledged_changes_are_kept,
    nothing_is_stored_twice,
    nothing_is_delivered_twice,
    receipts_are_true,
    doubtful_deliveries_are_marked,
    only_a_cut_turn_leaves_doubt,
    turns_are_cut_only_with_their_agent_or_host,
    each_turn_has_one_true_report,
    output_is_kept_once_and_in_order,
    each_approval_waits_under_one_id,
    calls_fail_only_with_the_host,
    commands_run_at_most_once,
    agents_do_only_what_was_allowed,
    gates_run_again_only_when_resumed,
    gates_and_hooks_are_cut_only_with_the_host,
    hooks_fire_once,
    events_have_no_gap_or_repeat,
    no_process_is_orphaned,
    the_database_is_sound,
    nothing_fails_unexpectedly,
]


def faults(evidence):
    """By the name of each check that fails."""
    return {check.__name__: found for check in CHECKS if (found := list(check(evidence)))}


def _is_unfair(code):
    """Whoever acts on what a kill has just changed is rightly refused. But of all things, only a request expires."""
    return code.startswith("internal") or (code.endswith("not_found") and code != "task_request_not_found")


def _brief(report):
    return report.model_dump_json(exclude={"status", "waiting_reason", "message"}, exclude_none=True)


def _difference(said, kept):
    start = next(index for index, (one, other) in enumerate(zip_longest(said, kept)) if one != other)
    return f"after {start} pieces it said {said[start : start + 3]}, but Cockpit has {kept[start : start + 3]}"


def _outages(evidence, what):
    """A function that says whether one of them overlaps a stretch of time."""
    lines = evidence.lines(what)
    return lambda since, until: any(line["since"] <= until + _ROUNDING and since <= line["at"] for line in lines)


def _deliveries(evidence):
    return Counter((line["task"], line["mark"]) for line in evidence.lines("delivered"))


def _carriers(evidence):
    """The mailbox messages that hold each mark."""
    carriers = defaultdict(list)
    for message in evidence.messages:
        for mark in set(MARK.findall(message.text)):
            carriers[mark].append(message)
    return carriers
