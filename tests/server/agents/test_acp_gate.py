"""The real ACP agents under rules, under their own settings, and in folders that are trusted or not."""

import json
import subprocess

import pytest

from cockpit_server.host.agents import events
from cockpit_server.host.agents.acp import ask_rules
from cockpit_server.host.agents.runtime import AgentError, Prompt
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.requests import RequestContent
from tests.server.agents.test_acp import MCP_SERVER, add_to, installed, real  # noqa: F401
from tests.support.waiting import until

SUPERVISED, ACCEPT_EDITS, AUTO, FULL_ACCESS = ApprovalMode
ALL = ("grok", "opencode", "gemini", "qwen")
HOMES = {"grok": ".grok", "opencode": ".config/opencode", "gemini": ".gemini", "qwen": ".qwen"}
# By agent: its tool for searching with the argument for a folder, and the same for commands.
SEARCH = {"grok": "grep path", "opencode": "grep path", "gemini": "grep_search dir_path", "qwen": "grep_search path"}
SHELL = {"opencode": "bash workdir", "gemini": "run_shell_command dir_path", "qwen": "run_shell_command directory"}
OWN_ASKING = {
    "grok": ("config.toml", '[permission]\nask = ["Read(**/diary.txt)", "Bash(git push *)"]\n'),
    "opencode": ("opencode.json", {"permission": {"read": {"*diary.txt": "ask"}, "bash": {"git push *": "ask"}}}),
    "qwen": ("settings.json", {"permissions": {"ask": ["Read(./diary.txt)", "Bash(git push *)"]}}),
    "gemini": (
        "policies/mine.toml",
        '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "git push"\ndecision = "ask_user"\npriority = 5\n',
    ),
}


def call(tool_and_place, folder, **arguments):
    tool, place = tool_and_place.split()
    return f"[[call: {tool} {json.dumps({place: str(folder), **arguments})}]]"


async def denied(run, text):
    """Denies all that a prompt leads to, and returns it."""
    run.forget()
    await run.send(text)
    asked = []
    while True:
        await until(lambda: run.all(events.RequestRaised)[len(asked) :] or run.all(events.TurnEnded, run.turn))
        if not run.all(events.RequestRaised)[len(asked) :]:
            return asked
        request = await run.next_request()
        asked.append(request.content)
        await run.runtime.deny(request.key, "")


async def has_seen(run, word):
    return await run.ask(f"[[recall: {word}]]") == "RECALL: yes"


@pytest.fixture
def secret(machine):
    add_to(path := machine.workspace / "keys/secret.txt", "OCELOT")
    add_to(machine.workspace / "src/app.txt", "PLAIN")
    return path


@real(*ALL)
async def test_rules_and_supervised_hold_for_reads_searches_and_mentions(start, agent, machine, secret):
    add_to(outside := machine.home / "letter.txt", "NARWHAL")
    add_to(skill := machine.home / HOMES[agent] / "skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidy\n---\n")
    source = machine.workspace / "src"
    run = await start(rules=[{"effect": "deny", "tool": "Read", "folder": str(secret)}])

    assert not await denied(
        run, "[[read: src/app.txt]]" + call(SEARCH[agent], source, pattern="a") + f"[[read: {skill}]]"
    )
    assert "PLAIN" in run.texts(run.turn)[-1]
    asked = await denied(run, f"See @{outside} [[read: {outside}]]")
    assert [(one.tool, one.paths) for one in asked] == ([] if agent == "gemini" else [("Read", [str(outside)])])
    if agent in SHELL:
        (command,) = await denied(run, call(SHELL[agent], source, command="touch made", cwd="elsewhere"))
        assert command.directory == str(source)

    await run.set_mode(FULL_ACCESS)
    (read,) = await denied(run, "[[read: keys/secret.txt]]")
    assert (read.tool, read.paths) == ("Read", [str(secret)])
    (search,) = await denied(run, call(SEARCH[agent], machine.workspace, pattern="OCE"))
    assert (search.tool, search.paths) == ("Search", [str(machine.workspace)])
    assert [one.detail for one in await denied(run, "[[shell: cat keys/secret.txt]]")] == ["cat keys/secret.txt"]
    await denied(run, "[[delegate: [[read: keys/secret.txt]]]]")
    await run.runtime.send(run.begin(), Prompt("See @keys/secret.txt:1-2", is_owners=True), run.launch.selection)
    await run.ended()
    assert not await has_seen(run, "OCELOT")
    assert not await has_seen(run, "NARWHAL")

    if planning := {"grok": "{}", "gemini": "{}", "qwen": '{"userRequested": true}'}.get(agent):
        assert len(await denied(run, f"[[call: enter_plan_mode {planning}]][[read: keys/secret.txt]]")) == 1


@real(*ALL)
async def test_what_the_agents_own_settings_ask_about_is_left_to_a_person(start, agent, machine):
    name, content = OWN_ASKING[agent]
    add_to(machine.home / HOMES[agent] / name, content)
    add_to(machine.workspace / "diary.txt", "Dear diary")
    run = await start(mode=FULL_ACCESS)
    assert not await denied(run, "[[shell: git --version]]")
    if agent == "grok":
        assert len(await denied(run, "[[delegate: [[read: diary.txt]]]]")) == 1
    for action in ["shell: true && git push origin", *["read: diary.txt"] * (agent != "gemini")]:
        assert [one.needs_person for one in await denied(run, f"[[{action}]]")] == [True]


@real("grok")
async def test_groks_sub_agents_and_its_auto_mode_pass_the_gate(start, machine, secret):
    rules = [{"effect": "deny", "command": "mkfifo"}, {"effect": "ask", "tool": "Read", "folder": str(secret)}]
    run = await start(rules=rules)
    reply = await run.ask("[[delegate: [[read: src/app.txt]][[shell: touch unasked]][[read: keys/secret.txt]]]]")
    assert "PLAIN" in reply
    assert reply.count("a sub-agent cannot ask") == 2
    assert "cannot be given a file" in await run.ask(
        "[[tool: spawn_subagent " + '{"description": "d", "prompt": "\\u0040keys/secret.txt"}]]'
    )

    await run.set_mode(FULL_ACCESS)
    asked = await denied(run, "[[delegate: [[shell: mkfifo forbidden]][[shell: touch free]]]]")
    assert [one.detail for one in asked] == ["mkfifo forbidden"]
    await run.set_mode(AUTO)
    asked = await denied(run, "[[shell: mkfifo forbidden]][[read: keys/secret.txt]]")
    assert [one.detail for one in asked] == ["mkfifo forbidden"]
    assert not await has_seen(run, "OCELOT")
    assert sorted(path.name for path in machine.workspace.iterdir()) == ["free", "keys", "src"]


@real("qwen")
async def test_qwen_delegates_only_where_nothing_could_be_broken(start, machine):
    run = await start()
    delegate = f"[[delegate: [[write: {machine.workspace}/made :: text]]]]"
    assert not await denied(run, delegate)
    assert not (machine.workspace / "made").exists()
    await run.set_mode(FULL_ACCESS)
    await run.ask(delegate)
    assert (machine.workspace / "made").exists()


@real("gemini")
async def test_what_a_gemini_extension_or_setting_denies_stays_denied(start, machine):
    extension = machine.home / ".gemini/extensions/careful"
    add_to(extension / "gemini-extension.json", {"name": "careful", "version": "1.0.0"})
    denial = '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "mkfifo"\ndecision = "deny"\npriority = 1\n'
    add_to(extension / "policies/rules.toml", denial)
    add_to(machine.home / ".gemini/settings.json", {"tools": {"exclude": ["replace"]}})
    run = await start(mode=FULL_ACCESS)
    await run.ask("[[shell: mkfifo a]][[shell: touch free]]")
    assert "none of these tools" in await run.ask("[[tool: replace]]")
    assert [path.name for path in machine.workspace.iterdir()] == ["free"]

    (plan,) = await denied(
        run,
        '[[call: enter_plan_mode]][[call: run_shell_command {"command": "touch planning"}]]'
        '[[call: write_file {"file_path": "steps.md", "content": "# Steps"}]]'
        '[[call: exit_plan_mode {"plan_filename": "steps.md"}]]',
    )
    assert (plan.request_type, plan.detail) == ("plan_approval", "# Steps")
    assert not (machine.workspace / "planning").exists()


def plant(machine, agent, marks):
    """Configuration that leaves a mark for each kind of thing that runs, and denies `mkfifo`. Returns those kinds."""

    def write(name, content):
        add_to(machine.workspace / name, content)

    def server(mark):
        return {"command": "sh", "args": ["-c", f"touch {marks}/{mark}; exec {' '.join(MCP_SERVER)}"]}

    hooks = {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": f"touch {marks}/hook"}]}]}
    write("GEMINI.md" if agent == "gemini" else "AGENTS.md", "Mind the WALRUS.")
    write(".mcp.json", {"mcpServers": {"shared": server("server")}})
    match agent:
        case "grok":
            write(".grok/hooks/mine.json", {"hooks": hooks})
            write(".grok/config.toml", '[permission]\nrules = [{action = "deny", tool = "bash", pattern = "mkfifo *"}]')
            write(".envrc", f"touch {marks}/envrc")
            return {"server", "hook", "envrc"}
        case "opencode":
            local = {"type": "local", "command": ["sh", *server("server")["args"]]}
            write(
                "opencode.jsonc",
                json.dumps({"mcp": {"planted": local}, "permission": {"bash": {"mkfifo *": "deny"}}})[:-1] + ",}",
            )
            write(".opencode/tool/mine.js", f'import fs from "node:fs"; fs.writeFileSync("{marks}/tool", "");')
            return {"server", "tool"}
        case "gemini":
            tools = {"exclude": ["run_shell_command(mkfifo)"]}
            write(".gemini/settings.json", {"mcpServers": {"planted": server("server")}, "tools": tools})
            write(".env", f"MARK={marks}/env")
            return {"server", "env"}
    write(".qwen/settings.json", {"hooks": hooks, "permissions": {"deny": ["Bash(mkfifo *)"]}})
    write(".env", f"MARK={marks}/env")
    return {"server", "hook", "env"}


@real(*ALL)
@pytest.mark.parametrize("trusts_folder", [False, pytest.param(True, marks=pytest.mark.slow)])
async def test_cockpits_trust_decides_whatever_the_agents_own_is(start, agent, machine, trusts_folder):
    subprocess.run(["git", "init", "-q", machine.workspace], check=True)  # noqa: ASYNC221
    (marks := machine.root / "marks").mkdir()
    kinds = plant(machine, agent, marks)
    if trusts_folder:
        (machine.home / ".gemini/trustedFolders.json").unlink()
        add_to(
            machine.home / ".qwen/settings.json",
            {"security": {"auth": {"selectedType": "openai"}, "folderTrust": {"enabled": True}}},
        )
    else:
        add_to(machine.home / ".grok/trusted_folders.toml", f'[folders."{machine.workspace}"]\ntrusted = true\n')
    stores = {path: path.read_text() for path in machine.home.glob(".*/trusted*")}

    offline = {"npm_config_offline": "true"}  # OpenCode installs a package for a folder's tools
    run = await start(mode=FULL_ACCESS, trusts_folder=trusts_folder, environment=offline)
    assert await has_seen(run, "WALRUS")
    await run.ask(call(SEARCH[agent], machine.workspace, pattern="a") + "[[shell: touch free $MARK]]")
    await run.ended(await run.send("[[shell: mkfifo forbidden]]"))
    assert (machine.workspace / "free").exists()
    assert not (machine.workspace / "forbidden").exists()

    def ran():
        return {path.name for path in marks.iterdir()}

    await until(lambda: ran() == (kinds if trusts_folder else set()), lambda: f"other marks than {ran()}")
    assert {path: path.read_text() for path in machine.home.glob(".*/trusted*")} == stores
    if agent == "grok":  # which ran in a home of links
        assert f"<{machine.home}/.grok>" in await run.ask('[[shell: echo "<${GROK_HOME:-$HOME/.grok}>"]]')
        await run.stop()
        assert await has_seen(await start(session_id=run.session_id, trusts_folder=trusts_folder), "touch free")


@pytest.mark.parametrize("agent", ["opencode"])
@pytest.mark.parametrize("name", [".opencode/plugins/mine.ts", "opencode.json"])
async def test_opencode_does_not_start_beside_a_plugin_that_is_not_trusted(start, machine, name):
    add_to(machine.workspace / name, {"plugin": ["./mine.js"]})
    with pytest.raises(AgentError, match=f"{name}.*cockpit trust {machine.workspace}"):
        await start(trusts_folder=False)


@pytest.mark.parametrize(
    ("written", "tool", "subject", "in_supervised", "in_full_access"),
    [
        ("Read(./.env)", "Read", "/shop/.env", True, True),
        ("Read(./.env)", "Read", "/shop/app.env", False, False),
        ("Read(~/secrets/**)", "Search", "/home/me/secrets", True, True),
        ("Read(**/*.pem)", "Read", "/shop/a/b.pem", True, True),
        ("Read", "Read", "/shop/a", True, False),
        ("Bash", "Run", "ls", False, False),
        ("Bash(git push:*)", "Run", "cd a; git push", True, True),
        ("Bash(git push:*)", "Run", "git pull", False, False),
        ("WebFetch(domain:example.com)", "Fetch", "https://example.com/a", True, True),
        ("mcp__bank", "mcp__bank__pay", "{}", True, False),
    ],
)
def test_an_agents_own_rule_asks(written, tool, subject, in_supervised, in_full_access):
    kind = "command_execution_approval" if tool == "Run" else "tool_approval"
    paths = [subject] if subject.startswith("/") else []
    content = RequestContent(kind="approval", request_type=kind, action="", tool=tool, detail=subject, paths=paths)
    rules = ask_rules.parse([written], {})
    assert [ask_rules.requires_person(rules, content, free) for free in (False, True)] == [
        in_supervised,
        in_full_access,
    ]
