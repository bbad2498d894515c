"""`--host`, with the real launcher, ssh, sshd and bridge between two homes."""

import asyncio
import json
from collections import Counter
from itertools import chain, product
from unittest import mock

import pytest
import typer
from hypothesis import given
from hypothesis import strategies as st

from cockpit_cli import remote_host
from cockpit_cli.commands import root
from cockpit_server.integrations.remote import combined_inbox
from cockpit_server.protocol import limits
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.operations import devices, lifecycle, terminals, turns
from cockpit_server.protocol.operations.asks import CreateAsk
from cockpit_server.protocol.operations.reading import ListTasks
from cockpit_server.protocol.operations.server import FollowEvents
from tests.support.desk import OWNER, as_task
from tests.support.ssh import far_desk
from tests.support.waiting import PATIENCE_SECONDS, until

HOSTILE = "$(touch pwned); `id` 'a\"b -oProxyCommand=x \u2028"


@pytest.fixture
async def far(machine, model_url, commands, now, puppets):
    async with far_desk(machine, model_url, commands, now) as far:
        yield far


def on_build(operation, request_id="one"):
    return devices.relayed(operation, request_id, host="build")


async def test_commands_run_on_the_host_over_one_connection(far, desk, cli, puppets, machine):
    await cli("devices", "alias-set", "Far", "build")
    (machine.workspace / "brief.md").write_text(HOSTILE)
    private = cli.with_environment(NEAR_SECRET="stays here")
    created = await private.run(
        *("task", "--host", "far", "create", "--agent-type", "claude", "--instruction-file", "brief.md"),
        *("--directory", far.workspace, "--name", "--host"),
    )
    task = created.json["data"]
    assert (created.json["device"], task["name"], task["directory"]) == ({"name": "far"}, "--host", str(far.workspace))
    puppet = await puppets.prompted(task["id"])
    assert puppet.prompts == [HOSTILE]
    assert "NEAR_SECRET" not in puppet.launch.process_group.environment
    assert await cli("task", "list") == []

    puppet.ask_to_run("make deploy")
    assert (await cli("task", "wait", task["id"], "--host=far"))["task"]["stopReason"] == "approval"
    await cli("task", "approve", task["id"], "--host", "far")
    puppet.finish("Deployed.")
    await cli("task", "send", task["id"], "--stdin", "--host", "build", stdin="From a pipe")
    assert (await puppets.prompted(task["id"])).prompts[-1] == "From a pipe"

    ask = await far.call(CreateAsk(summary="Where?", choices=["here", "there"], task_id=task["id"]))
    assert [it["id"] for it in (await cli("ask", "--host", "far", "list"))["asks"]] == [ask.ask_id]
    assert (await cli("ask", "answer", ask.ask_id, "--choice", "there", "--host", "far"))["status"] == "answered"
    for listing in (["accounts"], ["autorun", "list"], ["hooks", "list"], ["fleet", "list"]):
        assert any(name.startswith(listing[0]) for name in await cli(*listing, "--host", "far"))
    assert not (await cli("task", "browser-identity", task["id"], "default", "--host", "far"))["changed"]

    # A relative path begins at the home folder there, which for a server in this process is this one's.
    relative = ["--agent-type", "claude", "--instruction", "Go", "--directory", "~/shop-api"]
    assert (await cli("task", "create", *relative, "--host", "far"))["directory"] == str(machine.workspace)

    refused = await cli.run("task", "get", "task_missing", "--host", "far")
    assert (refused.status, refused.json["code"], refused.json["device"]) == (1, "task_not_found", {"name": "far"})
    assert far.sshd.logins == 1
    [command] = far.sshd.commands
    assert command.endswith("exec cockpit bridge'")


async def test_what_cannot_work_on_a_host_is_refused_before_any_connection(far, desk, cli):
    create = ("task", "create", "--instruction", "Go", "--host", "build")
    refusals = {
        ("settings", "list", "--host", "build"): "host_not_supported",
        ("ask", "--summary", "list", "--host", "build"): "host_not_supported",
        ("--host", "build", "talk", "list"): "host_not_supported",
        (*create, "--media", "/picture.png"): "host_not_supported",
        (*create, "--smart-routing"): "host_not_supported",
        (*create, "--env", "HOME"): "host_not_supported",
        (*create, "--pane"): "host_not_supported",
        (*create, "--host", "other"): "option_repeated",
        (*create, "--https", "true"): "option_unsupported",
        (*create, "--unheard-of"): "unknown_option",
        ("tsak", "list", "--host", "build"): "unknown_command",
        ("task", "list", "--host"): "option_required",
        ("task", "list", "--port", "1"): "unknown_option",
        ("task", "list", "--host=-oProxyCommand=id"): "host_invalid",
        ("devices", "alias-set", "far", "build;id"): "host_invalid",
        ("devices", "alias-remove", "far"): "device_not_found",
    }
    outcomes = await asyncio.gather(*(cli.refusal(*argv) for argv in refusals))
    assert dict(zip(refusals, outcomes, strict=True)) == {argv: (1, code) for argv, code in refusals.items()}
    assert far.sshd.logins == 0


async def test_each_way_of_being_out_of_reach_is_named(far, desk, cli):
    for host in ("build", "gone", "stranger"):
        await desk.call(devices.SetAlias(alias=host, host=host))
    listed = await cli("devices")
    assert [(it["alias"], it["reachable"], it["os"] is not None) for it in listed["devices"]] == [
        ("build", True, True),
        ("gone", False, False),
        ("stranger", False, False),
    ]
    causes = {it["alias"]: it["code"] for it in listed["diagnostics"]["unreachable"]}
    assert causes == {"gone": "host_unreachable", "stranger": "authentication_failed"}
    assert await cli.refusal("task", "list", "--host", "gone") == (7, "host_unreachable")

    await far.stop()
    assert "not running there" in (await desk.refusal(on_build(ListTasks()))).message
    await far.start()
    assert (await desk.call(on_build(ListTasks()))).root == []

    far.sshd.cut()
    (far.home.bin / "cockpit").unlink()
    await desk.restart()
    assert "has no `cockpit`" in (await desk.refusal(on_build(ListTasks()))).message


async def test_the_inbox_and_its_counts_cover_every_host_and_wait_for_none_that_is_down(
    far, desk, cli, resting, puppets, monkeypatch
):
    monkeypatch.setattr(combined_inbox, "ANSWER_SECONDS", PATIENCE_SECONDS)
    near, _ = await resting()
    task = await far.create()
    (await puppets.prompted(task.id)).ask_to_run("make deploy")
    await far.until(task, stop_reason="approval")
    for alias, host in {"build": "build", "again": "build", "stranger": "stranger"}.items():
        await desk.call(devices.SetAlias(alias=alias, host=host))

    inbox = await cli("inbox")
    assert [(item["host"], item["taskId"]) for item in inbox["items"]] == [("build", task.id), (None, near.id)]
    assert [(it["alias"], it["code"]) for it in inbox["unreachable"]] == [("stranger", "authentication_failed")]
    assert (await cli.run("status")).stdout == "! 2 need you  ◌ 1 offline\n"
    assert far.sshd.log.count("Connection closed") <= 1  # the refused login is not tried again

    async def counts():
        return await desk.call(devices.GetWholeCounts())

    monkeypatch.setattr(combined_inbox, "ANSWER_SECONDS", 0)
    assert (await counts()).needs == 1
    monkeypatch.setattr(combined_inbox, "ANSWER_SECONDS", PATIENCE_SECONDS)

    async def is_back():
        return (await counts()).needs_by_kind["request"] == 1

    await until(is_back)


async def test_a_link_that_is_cut_after_a_change_makes_it_once(far, desk, cli, monkeypatch):
    call, mishaps = far.server.dispatcher.call, []

    async def call_then_suffer(operation, *more):
        result = await call(operation, *more)
        if mishaps and isinstance(operation, lifecycle.CreateTask | lifecycle.RemoveTask):
            await asyncio.shield(mishaps.pop()())
        return result

    async def cut():
        far.sshd.cut()

    monkeypatch.setattr(far.server.dispatcher, "call", call_then_suffer)
    create = ("task", "create", "--agent-type", "claude", "--instruction", "Go", "--host", "build")
    mishaps.append(cut)
    task = await cli(*create, "--create-key", "deploy")
    assert task["replayed"]
    assert [it.id for it in await far.call(ListTasks())] == [task["id"]]
    assert not (await far.create(create_key="deploy")).replayed  # each device has its own keys

    mishaps.append(cut)
    assert (await cli("task", "remove", task["id"], "--host", "build"))["removed"]

    # After a laptop's sleep the host has forgotten the request id, so the change is not sent again.
    other = await far.create()
    mishaps.append(cut)
    with mock.patch("cockpit_server.integrations.remote.hosts.time", time=mock.Mock(side_effect=[0, 3600])):
        assert await cli.refusal("task", "remove", other.id, "--host", "build") == (7, "outcome_unknown")

    mishaps.append(far.sshd.stop)
    lost = await cli.run(*create, "--create-key", "again")
    assert (lost.status, lost.json["code"], lost.json["createKey"]) == (7, "task_create_outcome_unknown", "again")
    await far.sshd.start()
    assert (await cli(*create, "--create-key", "again"))["replayed"]


async def test_a_confined_task_gains_nothing_and_keeps_its_secret(far, desk, cli, working, puppets, monkeypatch):
    task, puppet = await working(approval_mode="accept-edits")
    caller, creation = as_task(task), lifecycle.CreateTask(instruction="Go", agent_type="claude")
    assert (await desk.refusal(on_build(ListTasks()), caller)).code == "device_not_found"
    await desk.call(devices.SetAlias(alias="build", host="build"))

    disguised = devices.QueryHost.of(creation, host="build")
    assert (await desk.refusal(disguised, caller)).code == "invalid_request"
    for forbidden in (terminals.ReadScreen(task_id="any"), on_build(ListTasks())):
        assert (await desk.refusal(on_build(forbidden), caller)).code == "forbidden"

    seen, call = [], far.server.dispatcher.call
    monkeypatch.setattr(far.server.dispatcher, "call", lambda *sent: seen.append(sent) or call(*sent))
    inside = cli.with_environment(**puppet.launch.process_group.environment)
    assert await inside("task", "list", "--host", "build") == []
    create = ("task", "create", "--host", "build", "--agent-type", "claude", "--instruction", "Go")
    for decision, status in ((turns.DenyRequest, 1), (turns.ApproveRequest, 0)):
        creating = asyncio.create_task(inside.run(*create))
        waiting = await desk.until(task, stop_reason="approval")
        assert waiting.turn_requests[0].action.startswith("call task.create on build")
        assert await far.call(ListTasks()) == []
        await desk.call(decision(task_id=task.id))
        assert (await creating).status == status
    assert len(await far.call(ListTasks())) == 1
    assert puppet.launch.process_group.environment["AGI_COCKPIT_SECRET_TASK_TOKEN"] not in repr(seen)
    assert all(getattr(operation, "environment", None) is None for operation, *_ in seen)

    # Through its own machine's sshd, a task would gain the owner's rights, so even full access is refused.
    own = await far.create(approval_mode="full-access")
    (await puppets.prompted(own.id)).ask_to_run("rm -rf build")
    await far.call(devices.SetAlias(alias="build", host="build"))
    assert (await far.refusal(on_build(turns.ApproveRequest(task_id=own.id)), as_task(own))).code == "forbidden"


async def test_a_host_is_reached_without_a_server_here(far, cli, puppets):
    task = await far.create()
    (await puppets.prompted(task.id)).finish("Done.")
    await cli("devices", "alias-set", "far", "build")
    sent = await cli.run("task", "send", task.id, "--stdin", "--host", "far", stdin="More")
    assert (sent.json["data"]["message"]["text"], sent.json["device"], sent.stderr) == ("More", {"name": "far"}, "")


async def test_watch_follows_a_task_on_a_host(far, desk, cli, puppets):
    task = await far.create()
    puppet = await puppets.prompted(task.id)
    watcher = await cli.start("task", "--host", "build", "watch", task.id, "--until-rest")
    assert b"Fix the login test" in await watcher.stdout.readuntil(b"login test")
    puppet.finish("All green.")
    assert b"All green." in (await watcher.communicate())[0]
    assert watcher.returncode == 0


async def test_the_file_of_devices_is_read_as_saved_or_its_fault_is_named(desk):
    path = desk.home.path / "devices.json"
    await desk.call(devices.SetAlias(alias="far", host="ssh://me@build:2222"))
    assert path.stat().st_mode & 0o777 == 0o600
    path.write_bytes(b"\xef\xbb\xbf\r\n" + path.read_bytes().replace(b"\n", b"\r\n").replace(b'"far"', b'"FAR"'))
    assert (await desk.call(devices.ListDevices(probe=False))).diagnostics.not_probed == ["far"]

    for damaged in (b"{", "{}".encode("utf-16"), json.dumps({"devices": {"far": {"host": "-oX"}}}).encode()):
        path.write_bytes(damaged)
        assert (await desk.refusal(devices.SetAlias(alias="other", host="build"))).code == "devices_file_invalid"
        assert path.read_bytes() == damaged


async def test_a_follower_who_stalls_is_cut_off_and_holds_up_no_other_call_on_the_link(far, desk, monkeypatch):
    task = await far.create()
    stream = await desk.server.dispatcher.follow(devices.FollowHost.of(FollowEvents(since=0), host="build"), OWNER)
    await anext(stream)
    monkeypatch.setattr(limits, "BACKLOG_BYTES", 10_000)
    for number in range(30):
        await desk.call(on_build(lifecycle.RenameTask(task_id=task.id, name=f"name {number}"), str(number)))
    async with asyncio.timeout(PATIENCE_SECONDS):
        assert len([event async for event in stream]) < 30


COMMANDS = typer.main.get_command(root.app)
WORDS = ["task", "create", "ask", "list", "--host", "--host=a", "--port", "--https=", "--name", "--json", "--", "a", ""]


@given(st.lists(st.sampled_from(WORDS), max_size=7))
def test_only_the_options_that_say_where_are_taken_out_of_a_command_line(argv):
    try:
        line = remote_host._split(COMMANDS, argv)
    except CockpitError:
        return
    rest = iter(argv)
    assert all(word in rest for word in line.argv)  # in their order
    taken = Counter(argv) - Counter(line.argv)
    spellings = [[[f"--{name}={value}"], [f"--{name}", value]] for name, value in line.where.items()]
    assert taken in [Counter(chain(*words)) for words in product(*spellings)]
