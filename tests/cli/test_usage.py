"""The command line itself: parsing, input, output and exit statuses."""

import asyncio
import json
import os
import pty
import subprocess
import sys

import typer

from cockpit_cli import thin_client
from cockpit_cli.local.commands import app as local_commands
from cockpit_server import __version__
from cockpit_server.protocol import limits
from cockpit_server.protocol.operations.reading import ListTasks
from cockpit_server.protocol.text import plain
from tests.cli.test_references import commands

SLIPS = [
    ("task create --instruction Go --colour red", "unknown_option"),
    ("task create --instruction", "option_required"),
    ("task create --name --pin --instruction Go", "option_required"),
    ("task create --instruction Go --parent-task-id", "option_required"),
    ("task create --instruction Go --parent-task-id=", "invalid_option"),
    ("task create --instruction Go stray", "unexpected_argument"),
    ("task create --instruction Go --instruction Stop", "option_repeated"),
    ("task create --instruction Go --stdin", "input_source_conflict"),
    ("task create --instruction Go --directory=", "invalid_option"),
    ("task create --instruction Go --create-key=a/b", "invalid_option"),
    ("task create --instruction Go --env NOT_SET", "invalid_option"),
    ("task create --instruction-file missing.md", "file_unreadable"),
    ("task create --stdin", "stdin_no_input"),
    ("task run --instruction Go --timeout -1", "invalid_option"),
    ("task run --instruction Go --timeout soon", "invalid_option"),
    ("task list --status asleep", "invalid_option"),
    ("task send task_0 --text Hi --timeout 5", "option_conflict"),
    ("task answer task_0 --choice Yes", "option_required"),
    ("task get", "option_required"),
    ("task fly", "unknown_command"),
    ("task", "unknown_command"),
]


async def test_a_slip_fails_as_json_before_any_effect(desk, cli):
    for line, code in SLIPS:
        assert await cli.refusal(*line.split()) == (1, code), line
    assert await cli.refusal("task", "create", "--instruction", b"\xff") == (1, "invalid_encoding")
    assert await desk.call(ListTasks(all=True)) == []


async def test_without_a_server_nothing_starts_one_and_a_slip_is_still_named(cli, home):
    finished = await cli.run("task", "create", "--instruction", "Go")
    assert (finished.status, finished.json["code"]) == (7, "task_server_unreachable")
    assert "`cockpit`" in finished.json["error"]
    assert "`cockpit serve" in finished.json["error"]
    assert await cli.refusal("task", "list", "--colour") == (1, "unknown_option")
    assert await cli.refusal("doctor") == (7, "task_server_unreachable")
    assert not home.path.exists()


async def test_awkward_input_arrives_intact(desk, puppets, cli, machine):
    (folder := machine.workspace / "日本語のフォルダ ").mkdir()
    text = '--help `rm -rf` $HOME "quoted"\r\n[/red] [\n\n'
    (machine.workspace / "brief.md").write_bytes(text.encode("utf-8-sig"))
    for source in (["--instruction", text], ["--instruction-file", "brief.md"], ["--stdin"]):
        task = await cli("task", "create", *source, "--directory", folder.name, "--name", "[/red] [1, 2]", stdin=text)
        assert (task["directory"], task["instruction"], task["name"]) == (str(folder), text, "[/red] [1, 2]")
        assert (await puppets.prompted(task["id"])).prompts == [text]


async def test_a_prompt_at_the_limit_is_taken_and_an_endless_or_undecodable_one_is_refused(desk, puppets, cli):
    largest = "\x01" * limits.PROMPT_BYTES
    assert (await cli("task", "create", "--stdin", stdin=largest))["instruction"] == largest
    assert await cli.refusal("task", "create", "--instruction-file", "/dev/zero") == (1, "input_too_large")
    assert await cli.refusal("task", "create", "--stdin", stdin="Go".encode("utf-16")) == (1, "invalid_encoding")
    assert len(await desk.call(ListTasks())) == 1


async def test_output_is_one_compact_object_and_exit_statuses_tell_may_work_later_from_never(resting, cli):
    task, _ = await resting()
    finished = await cli.run("--channel", "production", "--json", "task", "get", task.id, "--json")
    assert finished.stdout.startswith('{"ok":true,"data":{"id":')
    assert finished.stdout.count("\n") == 1
    assert await cli.refusal("task", "approve", task.id) == (3, "task_no_pending_approval")
    assert await cli.refusal("task", "cancel", task.id) == (3, "task_no_active_turn")
    assert await cli.refusal("task", "get", "task_0") == (1, "task_not_found")
    assert await cli.refusal("task", "send", task.id) == (1, "text_required")


async def test_run_and_send_keep_their_task_and_message_when_the_wait_times_out(desk, puppets, cli):
    ran = await cli.with_environment(REGION="eu")(
        *["task", "run", "--instruction", "Go", "--timeout", "0", "--env", "A=1=2"]
    )
    sent = await cli("task", "send", ran["taskId"], "--text", "More", "--wait", "--timeout", 0)
    assert (ran["timeout"], ran["report"], ran["task"]["instruction"]) == (True, None, "Go")
    assert (sent["timeout"], sent["message"]["receipt"]) == (True, "queued")

    environment = (await puppets.prompted(ran["taskId"])).launch.process_group.environment
    assert (environment["REGION"], environment["A"]) == ("eu", "1=2")
    await cli("task", "queue", "edit", ran["taskId"], sent["message"]["id"], "--text", "Less")
    assert [message["text"] for message in (await cli("task", "queue", ran["taskId"]))["messages"]] == ["Less"]


async def test_events_follow_one_task_as_json_lines(desk, resting, cli):
    task, _ = await resting()
    other, _ = await resting()
    follower = await cli.start("events", "--since", 0, "--task", task.id)
    for renamed in (other, task):
        await cli("task", "rename", renamed.id, "--name", "Renamed")

    events = [json.loads(await follower.stdout.readline())]
    while events[-1].get("task", {}).get("name") != "Renamed":
        events.append(json.loads(await follower.stdout.readline()))
    follower.terminate()
    await follower.communicate()
    assert {event["taskId"] for event in events} == {task.id}
    assert {event["type"] for event in events} == {"task.changed", "message.changed", "report.added"}


def at_a_terminal(*argv):
    screen, terminal = pty.openpty()
    with subprocess.Popen(["cockpit", *argv], stdout=terminal, stderr=terminal), open(screen, "rb", 0) as output:  # noqa: PTH123
        os.close(terminal)
        shown = b""
        try:
            while chunk := output.read(65536):
                shown += chunk
        except OSError:  # how Linux says that the other end has closed
            pass
    return shown.decode()


async def test_a_person_at_a_terminal_gets_prose_in_which_text_stays_text(desk, working, cli):
    task, puppet = await working("[/red] \x1b]0;pwned\x07Fix it")
    puppet.ask_to_run("rm -rf ~\rls")

    async def shown(*argv):
        output = await asyncio.to_thread(at_a_terminal, *argv)
        assert "\x1b]" not in output
        return plain(output)

    assert f"{task.id}  ! approval  claude  [/red] Fix it" in await shown("task", "list")
    card = " ".join((await shown("task", "get", task.id)).split())
    assert all(text in card for text in ("wants to run rm -rf ~⟨CR⟩ls in /", "no sandbox", "always: this exact"))
    assert "report 1" in await shown("task", "wait", task.id)
    assert "agents.stallSeconds" in await shown("settings", "list")
    assert "supervised" in await shown("task", "approval-mode", task.id)
    await cli("ask", "--task-id", task.id, "--summary", "[b]Ship?", "--choice", "yes", "--choice-description", "Now")
    assert "[b]Ship?\n  1. yes  Now" in await shown("ask", "list")
    room = await cli("talk", "create", "--topic", "[/red]", "--task-id", task.id, "--name", "Fixer")
    assert "Fixer: busy\n[i]Hello" in await shown("talk", "say", room["id"], "--text", "[i]Hello")
    assert "open  [/red]  Fixer (all)" in await shown("talk", "get", room["id"])
    assert "[/red]" in await shown("talk", "list")
    assert (await shown("task", "get", "task_0")).startswith("cockpit: There is no task")
    assert (await shown("task", "list", "--json")).startswith('{"ok":true')


async def test_help_version_and_completion(desk, resting, cli):
    task, _ = await resting()
    assert await cli("--version") == {"version": __version__}
    assert "--approval-mode" in (await cli.run("task", "create", "--help")).stdout
    manual = (await cli.run("help", "task")).stdout
    assert all(part in manual for part in ("approvalEvent", "cockpit task goal start", "--keep-worktree"))
    assert await cli.refusal("help", "cooking") == (1, "unknown_command")
    unread, pipe = os.pipe()  # as after `| head`
    os.close(unread)
    helper = await asyncio.create_subprocess_exec("cockpit", "help", "stop", stdout=pipe, stderr=subprocess.PIPE)
    os.close(pipe)
    assert ((await helper.communicate())[1], helper.returncode) == (b"", 141)

    script = 'eval "$(cockpit completion bash)"; COMP_WORDS=($1); COMP_CWORD=$2; '
    script += "_cockpit_completion cockpit; echo $COMPREPLY"
    for words, position, expected in [("cockpit task app", 2, "approve"), ("cockpit task get task_", 3, task.id)]:
        shell = await asyncio.create_subprocess_exec("bash", "-c", script, "-", words, str(position), stdout=-1)
        assert (await shell.communicate())[0].decode().strip() == expected


async def test_the_launcher_loads_nothing_heavy(desk):
    probe = "import sys; from cockpit_cli.launcher import forward; forward(['task', 'list']); print(*sys.modules)"
    python = await asyncio.create_subprocess_exec(sys.executable, "-c", probe, stdout=subprocess.PIPE)
    answer, modules = (await python.communicate())[0].decode().splitlines()
    assert answer == '{"ok":true,"data":[]}'
    assert not {"cockpit_server", "pydantic", "typer", "httpx", "asyncio", "socket", "typing"} & set(modules.split())


def test_the_launcher_knows_how_long_each_command_waits():
    for path, command in commands(typer.main.get_command(local_commands), []):
        flags = {
            flag
            for parameter in command.params
            if "wait" in (getattr(parameter, "help", "") or "").lower()
            for flag in parameter.opts
        }
        if "--timeout" in flags:
            argv = [*path, "x", *(flags & {"--wait"})]
            assert [thin_client.own_timeout(argv + more) for more in ([], ["--timeout", "5"], ["--timeout=5"])] == [
                110,
                5,
                5,
            ], path
    assert thin_client.own_timeout(["hooks", "add", "--timeout", "5"]) == 0


def test_the_launcher_knows_each_command_that_it_must_not_forward():
    found = commands(typer.main.get_command(local_commands), [])
    local = {" ".join(path) for path, command in found if command.callback.__module__.startswith("cockpit_cli.local")}
    assert local ^ thin_client.LOCAL_COMMANDS == {
        "inbox",
        "--help",
        "--in-process",
        "--version",
    }  # inbox: only if shown
