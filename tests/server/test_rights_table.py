"""Every operation, put to the dispatcher's policies by every kind of caller. No call is carried out.

`rights_table.md` holds the answers. After a deliberate change, run this with `--snapshot-update` and read the diff.
"""

import asyncio
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

from cockpit_server.core.dispatch import Caller
from cockpit_server.features.crews.service import Crews
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.mailbox import Origin
from cockpit_server.protocol.operation import Change, Role, Subscription
from cockpit_server.protocol.operations import asks, autoruns, crews, devices, fleets, hooks, talk
from cockpit_server.protocol.operations.browsers import CreateIdentity
from cockpit_server.protocol.operations.projects import CreateProject
from cockpit_server.protocol.operations.settings import SetSetting
from cockpit_server.protocol.requests import RequestContent
from tests.support.desk import APP, OWNER, as_task
from tests.support.fleets import fleet_text

TABLE = Path(__file__).with_name("rights_table.md")
LEGEND = """\
# Who may call what

Written by `test_rights_table.py`, which asks a running server's policies about one example of each call. A handler may
still refuse a call that they let through.

| Column | Caller |
|---|---|
| app, shell | the owner, in the app and in a shell |
| device, --host | a paired device, from its screen and from a command |
| full, confined | a task in `full-access`, and one in `accept-edits` |
| supervised | a task in `supervised`, calling through a tool that nobody was asked about |
| abroad | the confined task, calling on another machine |
| crew:nobody, crew:member, crew:owner | the session of a Crew in `auto`, by who started its turn |
| crew:full, crew:supervised | the session of a Crew in that mode, in the owner's turn |
| child | a task that a Crew in `auto` created |

| Cell | Meaning |
|---|---|
| yes | It is allowed. |
| asks | It waits until the owner approves a request. |
| proposes | It fails for now, and is made once the owner has answered an Ask. |
| - | It is refused. |
| turn | It is refused in this turn, but not in one that somebody more trusted started. |
| content | It is refused over what the example names, so the call's content decides. |

An operation has a row for each target that changes the answer: the caller's `own` task or Crew, a `peer` in
`supervised`, a `bolder` task in `full-access`, the `session` of a Crew (the caller's own, if it has one), and
`another` Crew. The Ask, room, Autorun and Run that a call names belong to somebody with full access.

"""
REFUSALS = {"forbidden", "forbidden_from_crew", "not_allowed_for_crew", "task_owned_by_crew", "crew_session_required"}
REFUSALS |= {"approval_requires_owner", "exceeds_crew_approval_mode"}
CELLS = dict.fromkeys(REFUSALS, "-") | {"owner_request_required": "turn", "owner_confirmation_requested": "proposes"}
GATE = fleet_text("h: {type: gate, gate: human, ask: Well?}")
# A value for each required field that cannot be any word.
VALUES = {
    **dict.fromkeys(("id", "user_id", "channel_id"), "1"),
    "place_id": "discord:1",
    "message_id": "discord:1:2",
    **dict.fromkeys(("report_seq", "seq", "start", "step", "before"), 2),
    **dict.fromkeys(("columns", "rows"), 40),
    **dict.fromkeys(("directory", "folder", "path"), "/nowhere"),
    "agent_type": "claude",
    "answers": [{"input": "Yes"}],
    "approval_mode": "auto",
    "call": "task.list",
    "digests": [],
    "ids": [],
    "task_ids": ["word"],
    "environment": {},
    "event": "task.completed",
    "fingerprint": "0" * 64,
    "folders": ["/nowhere"],
    "identity": "Bank",
    "image": None,
    "is_owner": True,
    "mode": "off",
    "panel": "diff",
    "parts": ["cookies"],
    "profile": "general",
    "rules": [{"effect": "deny", "command": "rm"}],
    "url": "http://127.0.0.1/",
}


class Scene:
    """A caller of each kind, and one of each thing that a call can name."""

    def __init__(self, desk):
        self.desk = desk

    async def set_up(self, working, puppets, service):
        desk, folder = self.desk, str(self.desk.workspace)
        await desk.call(SetSetting(key="agents.mcp", value=True))
        await desk.call(CreateProject(name="Shop", folders=[folder]))
        self.callers = {"app": APP, "shell": OWNER, "device": Caller(Role.DEVICE, device="phone")}
        self.callers["--host"] = Caller(Role.DEVICE, device="phone", is_command=True)
        for column, mode in {"full": "full-access", "confined": "accept-edits", "supervised": "supervised"}.items():
            task, puppet = await working(approval_mode=mode)
            self.callers[column] = as_task(task)
            pass_gate(puppet)
        self.callers["abroad"] = self.callers["confined"]

        self.sessions = {}
        for name, mode, speaker in [
            *((speaker, "auto", speaker) for speaker in ("nobody", "member", "owner")),
            ("full", "full-access", "owner"),
            ("supervised", "supervised", "owner"),
            ("parent", "auto", "owner"),
        ]:
            hire = crews.CreateCrew(name=name, agent_type="claude", approval_mode=mode, project="Shop")
            crew = (await desk.call(hire)).crew
            service.post(service.store.find(crew.id), "Hello", Origin(kind="chat", speaker=speaker, label="Ann"))
            pass_gate(await puppets.prompted(crew.task_id))
            self.callers[f"crew:{name}"] = Caller(Role.TASK, crew.task_id)
            self.sessions[f"crew:{name}"] = crew
        self.sessions["child"] = self.sessions.pop("crew:parent")
        child, _ = await working(caller=self.callers.pop("crew:parent"), approval_mode="auto")
        self.callers["child"] = as_task(child)
        await desk.call(crews.CreateCrew(name="Another", agent_type="claude", approval_mode="full-access"))

        self.peer, puppet = await working(approval_mode="supervised")
        puppet.ask_to_run("ls")
        self.bolder, _ = await working(approval_mode="full-access")
        bolder = as_task(self.bolder)
        new_task = {"instruction": "Go", "agent_type": "claude", "directory": folder}
        schedule = autoruns.CreateAutorun(minutes=60, approval_mode="full-access", **new_task)
        run = {"fleet": "/demo.yaml", "directory": folder, "definition": GATE}
        await desk.call(CreateIdentity(name="Bank"))
        self.values = VALUES | {
            "ask_id": (await desk.call(asks.CreateAsk(summary="Well?"), bolder)).ask_id,
            "room_id": (await desk.call(talk.CreateRoom(topic="Plans"), bolder)).id,
            "autorun_id": (await desk.call(schedule)).id,
            "run_id": (await desk.call(fleets.RunFleet(**run))).run_id,
            "hook_id": (await desk.call(hooks.AddHook(event="task.completed", run="true"))).hook.id,
        }
        self.examples = {
            "task.create": new_task | {"approval_mode": "supervised"},
            "task.create-from-forge": new_task,
            "specialists.delegate": {"task": new_task, "folder": folder},
            "autorun.create": new_task | {"minutes": 60, "approval_mode": "supervised"},
            "autorun.delete": {"autorun_id": self.values["autorun_id"]},
            "crew.create": {"name": "New"},
            "crew.update": {"approval_mode": "full-access"},
            "fleet.run": run,
            "fleet.validate": run,
            "trust.questions": {"task": new_task},
        }

    async def row(self, kind, target):
        return [await self.cell(kind, target, column) for column in self.callers]

    async def cell(self, kind, target, column):
        caller, crew = self.callers[column], self.sessions.get(column, self.sessions["child"])
        fields = {name: self.values.get(name, "word") for name, it in kind.model_fields.items() if it.is_required()}
        fields |= self.examples.get(kind.op, {})
        if "crew" in kind.model_fields:
            fields["crew"] = crew.id if target == "own" else "Another"
        elif target:
            ids = {"own": caller.task_id, "bolder": self.bolder.id, "session": crew.task_id}
            fields["task_id"] = ids.get(target) or self.peer.id
        if column == "abroad":
            return await self.outcome(relayed(kind), caller)
        return await self.outcome(kind(**fields), caller)

    async def outcome(self, call, caller):
        dispatcher = self.desk.server.dispatcher

        async def admit():
            dispatcher.check_caller(type(call), caller)
            for policy in dispatcher.policies:
                await policy(call, caller)

        job = asyncio.create_task(admit())
        while not (await asyncio.wait([job], timeout=0.001))[0]:
            if caller.task_id and (await self.desk.get(SimpleNamespace(id=caller.task_id))).turn_requests:
                job.cancel()
                with suppress(asyncio.CancelledError):
                    await job
                return "asks"
        try:
            job.result()
        except CockpitError as error:
            return CELLS.get(error.code, "content")
        return "yes"


def pass_gate(puppet):
    """Only after this does the server know that nobody was asked about the task's calls."""
    use = RequestContent(kind="approval", request_type="tool_approval", action="use", tool="mcp__cockpit__cockpit_task")
    puppet.launch.gate.check(use)


def relayed(kind):
    if issubclass(kind, Change):
        return devices.ChangeHost(host="far", call=kind.op, request_id="one")
    return (devices.FollowHost if issubclass(kind, Subscription) else devices.QueryHost)(host="far", call=kind.op)


def targets(kind):
    if "crew" in kind.model_fields:
        return ["own", "another"]
    names_task = "task_id" in kind.model_fields and kind.op != "specialists.delegate"  # that one names a specialist
    return ["own", "peer", "bolder", "session"] if names_task else [""]


def markdown(rows):
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    head, *body = ("| " + " | ".join(map(str.ljust, row, widths)) + " |\n" for row in rows)
    return "".join([head, *(f"|{'-' * (width + 2)}" for width in widths), "|\n", *body])


async def test_every_operation_gives_each_kind_of_caller_the_rights_in_the_table(
    desk, working, puppets, monkeypatch, pytestconfig
):
    services, init = [], Crews.__init__
    monkeypatch.setattr(Crews, "__init__", lambda it, *parts: (services.append(it), init(it, *parts))[1])
    await desk.restart()
    scene = Scene(desk)
    await scene.set_up(working, puppets, services[-1])

    rows = [["operation", "target", *scene.callers]]
    for name, kind in sorted(desk.server.dispatcher.calls.items()):
        by_answers = {}
        for target in targets(kind):
            by_answers.setdefault(tuple(await scene.row(kind, target)), []).append(target)
        for answers, alike in by_answers.items():
            rows.append([name, " ".join(alike) if len(by_answers) > 1 else "", *answers])

    if pytestconfig.getoption("--snapshot-update"):
        TABLE.write_text(LEGEND + markdown(rows))
    assert (LEGEND + markdown(rows)).splitlines() == TABLE.read_text().splitlines()
