"""Real servers that start together, are cut off, are stopped and are killed."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress

import psutil

from tests.support.served import is_running
from tests.support.waiting import until

DETACHING = "setsid sh -c 'echo $$ > detached; exec sleep 600' & echo $$ > attached; exec sleep 600"


async def recorded_pids(folder):
    files = [folder / "attached", folder / "detached"]
    await until(lambda: all(file.exists() and file.read_text().strip() for file in files))
    return [int(file.read_text()) for file in files]


async def test_two_servers_and_forty_clients_at_once_give_one_server_and_forty_tasks(served, cli):
    starts = await asyncio.gather(*(cli("serve", "--detach") for _ in range(2)))
    assert sorted(start["alreadyRunning"] for start in starts) == [False, True]
    assert starts[0]["pid"] == starts[1]["pid"]
    assert await cli.refusal("serve") == (3, "server_already_running")

    runs = await asyncio.gather(*(cli("task", "run", "--command", f"echo {number}") for number in range(40)))
    assert [run["report"]["message"] for run in runs] == [str(number) for number in range(40)]
    assert len(await cli("task", "list")) == 40


async def test_nothing_of_the_servers_environment_reaches_a_task_and_no_token_is_an_argument(served, cli, home):
    await served.start(OPENAI_API_KEY="servers-key", CLAUDECODE="1", CODEX_SANDBOX="seatbelt")
    report = (await cli("task", "run", "--command", "env; read line"))["report"]["message"]
    agent = await cli("task", "run", "--agent-type", "codex", "--instruction", "Hello")
    address = home.read_address()

    assert f"COCKPIT_HOME={home.path}" in report
    assert not any(secret in report for secret in ("servers-key", "CLAUDECODE", "CODEX_SANDBOX", address.token))
    family = []
    for child in psutil.Process(address.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):  # a helper, such as git, may be ending
            family.append((child.environ().get("AGI_COCKPIT_SECRET_TASK_TOKEN"), " ".join(child.cmdline())))
    tokens = {address.token, *(token for token, _ in family)} - {None}
    assert (agent["report"]["message"], len(tokens)) == ("ECHO: Hello", 3)
    assert not any(token in arguments for token in tokens for _, arguments in family)
    assert not any(token in home.log.read_text() for token in tokens)


async def test_after_the_death_of_server_and_host_the_next_server_ends_every_process_and_tells_the_waiter(
    served, cli, machine
):
    await served.start()
    running = asyncio.create_task(cli("task", "run", "--directory", ".", "--command", DETACHING))
    pids = await recorded_pids(machine.workspace)
    [task] = await cli("task", "list")
    await served.kill_with_hosts()

    await served.start()
    assert not any(map(is_running, pids))
    ran = await running
    assert (ran["taskId"], ran["report"]["status"], ran["report"]["errorReason"]) == (
        task["id"],
        "error",
        "server_stopped",
    )
    assert len(await cli("task", "list")) == 1


async def test_stop_ends_every_process_and_tells_each_waiter(served, cli, machine, home):
    await served.start()
    running = asyncio.create_task(cli("task", "run", "--directory", ".", "--command", DETACHING))
    pids = await recorded_pids(machine.workspace)

    assert (await cli("stop"))["tasksCutShort"] == 1
    assert not any(map(is_running, pids))
    assert (await running)["report"]["errorReason"] == "server_stopped"
    assert await cli.refusal("task", "list") == (7, "task_server_unreachable")


async def test_a_run_whose_server_never_returns_still_names_its_task(served, cli, machine, home):
    await served.start()
    running = asyncio.create_task(cli("task", "run", "--directory", ".", "--command", DETACHING))
    await recorded_pids(machine.workspace)
    [task] = await cli("task", "list")
    await served.kill_with_hosts()
    home.address_file.unlink()

    ran = await running
    assert (ran["taskId"], ran["waitError"]["code"]) == (task["id"], "task_server_unreachable")


async def test_events_go_on_across_a_crash_without_a_gap_or_a_repeat(served, cli):
    await served.start()
    follower = await cli.start("events", "--since", 0)
    await cli("settings", "set", "agents.stallSeconds", 1)
    first = json.loads(await follower.stdout.readline())
    await served.kill_with_hosts()
    await served.start()
    await cli("settings", "set", "agents.stallSeconds", 2)
    second = json.loads(await follower.stdout.readline())
    await cli("stop")
    await follower.communicate()

    assert [(event["seq"], event["value"]) for event in (first, second)] == [(1, 1), (2, 2)]
    assert follower.returncode == 7


@asynccontextmanager
async def cutting_link(home, should_cut):
    """Stand between launcher and server. `should_cut` sees each line of an answer before the launcher would."""
    address = home.read_address()

    async def relay(from_launcher, to_launcher):
        head = await from_launcher.readuntil(b"\r\n\r\n")
        body = await from_launcher.readexactly(int(head.split(b"Content-Length: ")[1].split()[0]))
        with suppress(ConnectionError):
            from_server, to_server = await asyncio.open_connection("127.0.0.1", address.port)
            to_server.write(head + body)
            async for line in from_server:
                if should_cut(line):
                    break
                to_launcher.write(line)
            to_server.close()
        to_launcher.close()

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as proxy:
        port = proxy.sockets[0].getsockname()[1]
        home.address_file.write_text(address.model_copy(update={"port": port}).model_dump_json())
        yield
    home.address_file.write_text(address.model_dump_json())


async def test_a_create_whose_answer_is_lost_returns_that_task_and_makes_no_other(served, cli, home):
    lost = []

    def first_answer(line):
        if line.startswith(b'{"out"') and not lost:
            lost.append(json.loads(json.loads(line)["out"])["data"])
            return True
        return False

    await served.start()
    async with cutting_link(home, first_answer):
        created = await cli("task", "create", "--command", "true")

    assert (created["id"], created["replayed"]) == (lost[0]["id"], True)
    assert len(await cli("task", "list")) == 1


async def test_a_change_without_a_key_gets_its_first_result_from_the_next_server(served, cli, home):
    await served.start()
    cut = asyncio.Event()

    def every_answer(line):
        if line.startswith(b'{"out"'):
            cut.set()
        return cut.is_set()

    async with cutting_link(home, every_answer):
        creating = asyncio.create_task(cli("project", "create", "--name", "Shop", "--folder", "."))
        await cut.wait()
        await served.kill_with_hosts()
    await served.start()

    assert [await creating] == await cli("project", "list")


async def test_a_plain_wait_across_a_crash_gets_the_cut_turn_and_not_the_next(served, cli, home):
    await served.start()
    task_id = (await cli("task", "create", "--agent-type", "codex", "--instruction", "[[sleep: 600]]"))["id"]
    await served.task(task_id, queuedMessages=0)
    await cli("task", "send", task_id, "--text", "Next")
    answered = []
    async with cutting_link(home, answered.append):
        waiting = asyncio.create_task(cli("task", "wait", task_id))
        await until(lambda: any(b"resume" in line for line in answered))
        await served.kill_with_hosts()
    await served.start()
    await cli("task", "resume", task_id)

    assert (await waiting)["report"]["errorReason"] == "server_stopped"
    assert (await served.result(task_id, since=1))["message"].endswith("Next")


async def test_a_create_whose_outcome_cannot_be_learnt_says_so_with_its_key(served, cli, home):
    def answer_and_server(line):
        if is_answer := line.startswith(b'{"out"'):
            psutil.Process(home.read_address().pid).terminate()
            home.address_file.unlink(missing_ok=True)
        return is_answer

    await served.start()
    async with cutting_link(home, answer_and_server):
        unknown = (await cli.run("task", "create", "--command", "true")).json

    assert unknown["code"] == "task_create_outcome_unknown"
    await served.start()
    assert (await cli("task", "create", "--command", "true", "--create-key", unknown["createKey"]))["replayed"]


async def test_the_app_ends_with_its_terminal_although_no_signal_reaches_it(tmux, served):
    await served.start()
    # Like `make`, this leader of the session ignores the hang-up and waits for its child.
    pane = tmux.open("""exec sh -c 'trap : HUP; sh -c "echo \\$\\$ > app.pid; exec cockpit"; :'""")
    await tmux.shows(pane, "Tasks")
    app = int((served.cli.directory / "app.pid").read_text())
    tmux.run("kill-pane", "-t", pane)
    await until(lambda: not is_running(app))
