import asyncio
import json
import os
import stat
from pathlib import Path

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cockpit_cli.thin_client import new_envelope, over_pipes
from cockpit_server.protocol import limits
from cockpit_server.protocol.client import Client
from cockpit_server.protocol.operations.projects import CreateProject, ListProjects
from cockpit_server.protocol.operations.reading import WatchTranscript
from cockpit_server.protocol.operations.settings import SetSetting
from tests.support.waiting import until


@pytest.fixture
async def http(desk):
    address = desk.server.address
    headers = {"Authorization": f"Bearer {address.token}"}
    async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{address.port}", headers=headers, verify=False) as http:
        yield http


def identity_of(puppet):
    return {
        name: value for name, value in puppet.launch.process_group.environment.items() if name.startswith("AGI_COCKPIT")
    }


async def test_the_home_and_its_address_are_private(desk):
    assert stat.S_IMODE(desk.home.path.stat().st_mode) == 0o700
    assert stat.S_IMODE(desk.home.address_file.stat().st_mode) == 0o600
    assert json.loads(desk.home.address_file.read_text()).keys() == {"pid", "port", "token", "ipcDir"}


@pytest.mark.parametrize("header", [{"Origin": "https://example.invalid"}, {"Host": "rebound.example.invalid"}])
async def test_a_browsers_request_is_refused_even_with_the_token(http, header):
    response = await http.post("/v1/operations/task.list", headers=header)
    assert (response.status_code, response.json()["code"]) == (403, "forbidden")


@pytest.mark.parametrize(
    ("name", "body", "status", "code"),
    [
        ("task.fly", "{}", 404, "unknown_operation"),
        ("events.follow", "{}", 404, "unknown_operation"),
        ("task.list", "{", 400, "invalid_request"),
        ("task.list", '{"colour":"red"}', 400, "invalid_request"),
        ("task.list", '{"parent":"task_0"}', 404, "task_not_found"),
        ("task.create", '{"instruction":"Go","topLevel":"yes"}', 400, "invalid_request"),
        ("task.create", '{"instruction":"Go","parentTaskId":" "}', 400, "invalid_request"),
        (
            "task.create",
            json.dumps({"instruction": "é" * (limits.MIB // 2 + 1)}, ensure_ascii=False),
            413,
            "input_too_large",
        ),
        ("task.list", " " * (limits.REQUEST_BYTES + 1), 413, "input_too_large"),
    ],
    ids=lambda value: str(value)[:30],
)
async def test_a_faulty_request_gets_a_status_and_a_code(http, name, body, status, code):
    response = await http.post(f"/v1/operations/{name}", content=body)
    assert (response.status_code, response.json()["code"]) == (status, code)


async def test_a_create_key_can_be_looked_up(http, resting):
    task, _ = await resting(create_key="deploy-1")
    assert (await http.get("/tasks/created?createKey=deploy-1")).json()["data"]["id"] == task.id
    missing = await http.get("/tasks/created?createKey=other")
    assert (missing.status_code, missing.json()["code"]) == (404, "task_create_not_found")


async def test_a_change_that_is_retried_under_its_request_id_happens_once(desk, machine):
    creation = CreateProject(name="Shop", folders=[str(machine.workspace)])
    async with Client(desk.home) as client:
        first, retry, other = [await client.call(creation, request_id) for request_id in ("a", "a", "b")]
        assert first == retry != other
        assert len(await client.call(ListProjects())) == 2


async def test_a_stream_carries_unicode_line_separators_whole(desk, resting):
    task, _ = await resting("one\u2028two\x85three")
    async with Client(desk.home) as client:
        updates = client.follow(WatchTranscript(task_id=task.id))
        assert (await anext(updates)).entries[0].text == "one\u2028two\x85three"
        await updates.aclose()


async def test_a_partial_or_borrowed_identity_never_passes_for_the_owner(desk, working, cli):
    task, puppet = await working()
    other, _ = await working()
    token = identity_of(puppet)["AGI_COCKPIT_SECRET_TASK_TOKEN"]
    for task_id, shown, code in [
        (task.id, "", "instance_mismatch"),
        ("", token, "instance_mismatch"),
        (other.id, token, "authentication_failed"),
        (task.id, desk.server.address.token, "authentication_failed"),
    ]:
        inside = cli.with_environment(AGI_COCKPIT_TASK_ID=task_id, AGI_COCKPIT_SECRET_TASK_TOKEN=shown)
        assert await inside.refusal("task", "list") == (1, code)
    assert await cli.with_environment(**identity_of(puppet)).refusal("stop") == (1, "forbidden")


@pytest.fixture
async def sandboxed(working, cli, machine):
    """A task, and its CLI without a way to loopback."""
    task, puppet = await working()
    return task, puppet, cli.with_environment(**identity_of(puppet), COCKPIT_HOME=str(machine.root / "unreadable"))


async def test_without_loopback_a_task_reaches_the_server_through_its_folder(sandboxed, puppets):
    task, puppet, cli = sandboxed
    long = "word " * 200_000
    child = await cli("task", "create", "--stdin", stdin=long)
    waiter = asyncio.create_task(cli("task", "wait", child["id"]))
    (await puppets.prompted(child["id"])).finish("Done.")

    assert (child["parentMasterId"], child["instruction"]) == (task.id, long)
    assert (await waiter)["report"]["message"] == "Done."
    doctor = await cli("doctor")
    assert (doctor["effectiveTransport"], doctor["transports"]["loopback"]["ok"]) == ("fileIpc", False)
    assert [path.name for path in puppet.launch.ipc_folder.iterdir()] == ["bell"]


async def test_a_call_through_a_folder_ends_when_its_caller_does(desk, sandboxed):
    task, _, cli = sandboxed
    held = await cli.start("task", "create", "--command", "true")
    await desk.until(task, phase="approval")
    held.kill()
    await held.communicate()
    await desk.until(task, phase="working")


async def test_a_request_in_a_folder_is_that_tasks_whatever_it_claims(desk, sandboxed, working):
    task, _, cli = sandboxed
    _, other = await working(approval_mode="full-access")
    claims = {**identity_of(other), "AGI_COCKPIT_IPC_DIR": cli.environment["AGI_COCKPIT_IPC_DIR"]}
    assert (await cli.with_environment(**claims)("task", "current"))["id"] == task.id


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize("linked", ["request", "reply"])
async def test_the_server_follows_no_link_in_a_tasks_folder(desk, sandboxed, machine, linked, link):
    task, puppet, _ = sandboxed
    envelope = json.dumps(new_envelope(["task", "rename", task.id, "--name", "hijacked"]))
    victim, stem = machine.home / "victim", puppet.launch.ipc_folder / ("a" * 32)
    victim.write_text(envelope)
    link(victim, f"{stem}.{linked}")
    if linked == "reply":
        Path(f"{stem}.request").write_text(envelope)
    else:
        os.mkfifo(f"{stem}.reply")
    (stem.parent / "bell").write_text(f"{stem.name}\n")

    await until(lambda: "dropped a file IPC request" in desk.home.log.read_text())
    assert (victim.read_text(), (await desk.get(task)).name) == (envelope, task.name)


async def test_requests_left_from_before_a_start_are_dropped(desk):
    await desk.stop()
    (stale := desk.home.ipc / "task_0").mkdir()
    (stale / f"{'a' * 32}.request").write_text("{}")
    await desk.start()
    assert list(desk.home.ipc.iterdir()) == []


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["stdin", "base64", "a"]), inner),
    max_leaves=5,
)
WORDS = ["task", "list", "get", "settings", "set", "--stdin", "--json", "--host", "--port=", "--", "-", "", "\udcff"]
ENVELOPES = st.builds(
    lambda argv, faults: json.dumps({**new_envelope(argv), **faults}).encode(),
    st.lists(st.sampled_from(WORDS), max_size=5),
    st.dictionaries(st.sampled_from([*new_envelope([]), "resume"]), JSON, max_size=2),
)


async def test_any_bytes_in_a_folder_get_an_answer_that_ends_and_leave_the_door_open(desk, sandboxed, monkeypatch):
    task, puppet, cli = sandboxed
    for name, value in identity_of(puppet).items():
        monkeypatch.setenv(name, value)
    await desk.call(SetSetting(key="trust.confirmEscalation", value=False))

    @settings(max_examples=60)
    @given(
        envelope=ENVELOPES | st.binary(max_size=20) | JSON.map(lambda it: json.dumps(it).encode()), noise=st.binary()
    )
    def check(envelope, noise):
        (puppet.launch.ipc_folder / "bell").write_bytes(noise + b"\n")
        *_, last = over_pipes(envelope)
        assert {"exit", "need", "local"} & last.keys()
        assert last.get("exit", 0) == 0 or "out" in last

    await asyncio.to_thread(check)
    assert (await cli("task", "current"))["id"] == task.id
    desk.home.log.write_text("")  # which tells of each envelope that no launcher would send
