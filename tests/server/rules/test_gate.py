"""What the gate makes of a call in each mode. No server is needed for this."""

import pytest

from cockpit_server.features.rules import validation
from cockpit_server.host.agents.spec import Coverage
from cockpit_server.host.agents.wire import reads
from cockpit_server.host.rules import matcher
from cockpit_server.host.rules.gate import RuleGate
from cockpit_server.host.rules.matcher import PathResolver
from cockpit_server.host.rules.verdicts import Situation
from cockpit_server.protocol.agents import ApprovalMode
from cockpit_server.protocol.requests import RequestContent
from tests.support.repositories import make_repository, sh
from tests.support.rules import rule

SUPERVISED, ACCEPT_EDITS, _, FULL_ACCESS = ApprovalMode


@pytest.fixture
def shop(machine):
    for name in (".env", "db/migrations/1.sql", "src/app.py"):
        (machine.workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (machine.workspace / name).touch()
    (machine.home / "private").touch()
    (machine.workspace / "out").symlink_to(machine.home)
    return machine.workspace


def gate(folder, mode, *rules, **coverage):
    return RuleGate(lambda: rules, lambda: Situation(mode, (folder,)), Coverage(**coverage))


def command(line, **more):
    return RequestContent(kind="approval", request_type="command_execution_approval", action="run", detail=line, **more)


def edit(path):
    return RequestContent(kind="approval", request_type="file_change_approval", action="edit", detail=str(path))


def expect(gate, rules_only=False, **lines_by_ruling):
    expected = {line: ruling for ruling, lines in lines_by_ruling.items() for line in lines}
    assert {line: gate.check(command(line), rules_only=rules_only).name for line in expected} == expected


@pytest.mark.parametrize("mode", ApprovalMode)
def test_deny_and_ask_rules_hold_in_every_mode_however_a_file_is_reached(shop, mode):
    held = gate(
        shop,
        mode,
        rule("deny", "git push --force"),
        rule("ask", tool="Edit", folder=f"{shop}/db/migrations"),
        rule("deny", tool="Read", folder=f"{shop}/.env"),
    )
    expect(
        held,
        rules_only=True,
        DENY=[
            "git push --force",
            "cat .env",
            "cd src && head -1 ../.env",
            "wc < .env",
            "cp .env /tmp",
            "source .env",
            "cat .e*",
            "head .{a,env}",
            "cp -t /tmp .env",
        ],
        ASK=[
            *("git push origin main -f", "git push origin +main", "git push --force-with-lease", "git push --forc"),
            *(
                "git push -uf origin",
                "uv run git push --force",
                "echo 'git push -f' | bash",
                "rm -rf db",
                "git mv db/migrations/1.sql a",
                "sed -i 1d db/*/*.sql",
            ),
            *(
                "touch db/migrations/2.sql",
                "sed -i s/a/b/ db/migrations/1.sql",
                "cp a db/migrations",
                "ls > db/migrations/a",
            ),
        ],
        PASS=[
            *(
                "git push -u origin main",
                'git commit -m "$(date)"',
                "cat db/migrations/1.sql",
                "ls *.py",
                "rg key",
                "cat src/*.*",
                "git stash push --force",
                'git -C "$DIR" status',
            ),
            *("grep .env .gitignore", "cp db/migrations/1.sql a", "mv a .", "cat $FILE", "ls -a"),
        ],
    )
    assert held.check(edit(shop / "db/migrations/2.sql")).name == "ASK"
    assert [held.check(reads.request(tool, shop / ".env")).name for tool in ("Read", "Search")] == ["DENY"] * 2
    assert held.check(reads.request("Search", shop)).name == "ASK"
    assert held.check(reads.request("Search", shop / "src")).name == "PASS"
    assert (held.unreadable(), held.denied_reading()) == ([shop / ".env"],) * 2


def test_in_full_access_a_line_that_cannot_be_parsed_asks_only_if_it_holds_a_rules_words(shop):
    rules = [rule("deny", "git push"), rule("deny", folder=f"{shop}/.env")]
    unclear = ["for f in *.py; do wc $f; done", "$EDITOR x", "echo 'a", "echo " + "x" * 20_000, "grep -r key ."]
    suspect = ["$GIT push || git", "watch git pu'sh'", "env -S 'git push'", "ls;" * 300 + "git push", "X=.env; cat $X"]
    expect(gate(shop, FULL_ACCESS, *rules), PASS=unclear, ASK=suspect)
    expect(gate(shop, ACCEPT_EDITS, *rules), rules_only=True, ASK=unclear[:4] + suspect)
    expect(
        gate(shop, ACCEPT_EDITS, rule("deny", tool="Read", folder=f"{shop}/.env")),
        True,
        ASK=["grep -r key .", "grep -rn -A 3 key", "grep -r -e key"],
    )
    expect(gate(shop, ACCEPT_EDITS, *rules), True, ASK=["git $VERB"], PASS=["echo .env >> .gitignore", "ls *.py"])
    everyday = ['git push origin "$BRANCH"', "rm *.pyc", "[ -d .git ] && git push", "[ -f a ] && docker run --rm -rf a"]
    expect(gate(shop, FULL_ACCESS, rule("deny", "git push --force"), rule("deny", "rm -rf")), PASS=everyday)


def test_what_each_mode_lets_through(shop):
    inside = [reads.request("Read", shop / ".env"), edit(shop / "a"), command("make")]
    beyond = [reads.request("List", shop / "out"), edit(shop / "out/a"), edit(shop / ".git/config")]
    for mode, passing in ((SUPERVISED, 1), (ACCEPT_EDITS, 2), (FULL_ACCESS, 6)):
        rulings = [gate(shop, mode).check(call).name for call in (*inside, *beyond)]
        assert rulings == ["PASS"] * passing + ["ASK"] * (6 - passing), mode

    namesake = RequestContent(
        kind="approval", request_type="tool_approval", action="use read", detail='{"path": ".env"}'
    )
    assert gate(shop, ACCEPT_EDITS).check(namesake).name == "ASK"
    expect(gate(shop, SUPERVISED), ASK=["ls"])
    expect(
        gate(shop, SUPERVISED, allows_read_only_commands=True),
        PASS=[
            "ls -la src/*.py",
            "cd src",
            "git log -p | head",
            "sed -n 1,9p src/app.py",
            "echo $PWD",
            "git branch -a",
            "grep -rn /api src",
            "git diff HEAD~1 -- *.py",
        ],
        ASK=[
            *(
                "cat ~/a",
                "cat out/a",
                "cd .. && ls",
                "cat ../*",
                "cat out/*",
                "printf %n PATH",
                "grep -f /etc/hosts a",
                "grep -f/etc/hosts a",
                "cat $HOME/a",
                "cat /et*/passwd",
                "ls | xargs cat",
            ),
            *("ls > a", "sort -o a b", "find . -delete", "git diff --output=a", "git branch new", "git -c a=b log"),
            *(
                "sed -i 1d a",
                "sed -n 'w a' b",
                "rg --pre=make x",
                "./ls",
                "PAGER=make git log",
                "find . -{delete,true}",
            ),
        ],
    )


def test_no_rule_lets_a_command_leave_a_sandbox_or_answers_for_the_agents_own_settings(shop):
    allowing = gate(shop, ACCEPT_EDITS, rule("allow", "make"))
    calls = [
        command("make", **more) for more in ({"sandbox": "inside"}, {"sandbox": "may_leave"}, {"needs_person": True})
    ]
    assert [allowing.judge_request(call)[1].effect for call in calls] == ["allow", "ask", "ask"]


def test_a_fault_in_the_rules_asks(shop, monkeypatch):
    monkeypatch.setattr(matcher, "restricts", lambda *_, **__: 1 / 0)
    expect(gate(shop, FULL_ACCESS, rule("deny", "rm")), rules_only=True, ASK=["rm a"])


@pytest.mark.parametrize(
    ("asked", "covered", "worse"),
    [
        ("git clean -n", "git clean -n", ["git clean", "git clean -fd", "git clean -n -f"]),
        (
            "find . -name '*.x'",
            'find . -name "*.x"',
            ["find . -delete", "find . -name '*.x' -delete", "find . -name a.x"],
        ),
        ("git reset HEAD a.txt", "git reset HEAD a.txt", ["git reset --hard", "git reset HEAD a.txt --hard"]),
        ("rm a", "rm a", ["rm a -rf src", "cd .. && rm a"]),
        ("npm run test -- -u", "npm run test", ["npm run deploy", "npm publish"]),
        ("rm *.tmp", None, ["rm *", "rm a"]),
    ],
)
def test_a_draft_never_covers_more_danger_than_its_request(shop, asked, covered, worse):
    found, verdict = gate(shop, SUPERVISED).judge_request(command(asked))
    draft = validation.draft(found, verdict, shop, PathResolver())
    drafted = gate(shop, SUPERVISED, *(rule(**one.model_dump(by_alias=False)) for one in draft.rules))
    assert [drafted.judge(command(line))[1].effect for line in worse] == ["ask"] * len(worse)
    assert drafted.judge(command(covered))[1].effect == "allow" if covered else draft.obstacles


def test_rules_in_the_agents_own_words_work_as_they_are_meant(shop):
    expect(gate(shop, FULL_ACCESS, rule("deny", "rm:*"), rule("deny", "git push:*")), DENY=["rm a", "git push -u"])
    merge = dict.fromkeys(("mcp__git-hub", "git-hub.*", "mcp__git-hub__merge"), "mcp__git_hub__merge")
    for name, tool in ({"WebFetch": "Fetch", "MultiEdit": "Edit", "Delegate": "mcp__cockpit__task"} | merge).items():
        call = RequestContent(kind="approval", request_type="tool_approval", action="use it", tool=tool)
        assert gate(shop, FULL_ACCESS, rule("deny", tool=name)).check(call).name == "DENY"


def test_a_stored_rule_that_cannot_work_is_flagged_and_asks_about_what_it_was_meant_for(shop):
    misspelt = rule("deny", tool="Edit").model_copy(update={"tool": "Edti"})
    pattern = rule("deny", tool="Read").model_copy(update={"folder": f"{shop}/*.env"})
    assert ["Did you mean Edit" in validation.problem(misspelt), "*.env" in validation.problem(pattern)] == [True, True]
    held = gate(shop, FULL_ACCESS, misspelt, pattern)
    calls = [edit(shop / "a"), reads.request("Read", shop / "src/prod.env"), reads.request("Read", shop / "a")]
    assert [held.check(call).name for call in (*calls, command("make"))] == ["ASK", "ASK", "PASS", "PASS"]
    expect(gate(shop, FULL_ACCESS, misspelt.model_copy(update={"tool": "Bash(rm:*)"})), ASK=["rm a"], PASS=["make"])


def test_a_rule_for_the_web_is_none_for_files_and_one_for_reading_covers_searching(shop):
    search = reads.request("Search", shop / "out")
    assert gate(shop, FULL_ACCESS, rule("deny", tool="WebSearch")).check(search).name == "PASS"
    for tool, effect in (("WebSearch", "ask"), ("Read", "allow")):
        assert gate(shop, SUPERVISED, rule("allow", tool=tool)).judge(search)[1].effect == effect


def test_only_what_feeds_it_passes_along_with_cockpits_own_command(shop):
    situation = Situation(SUPERVISED, (shop,), calls_cockpit=lambda action, _: action.words[:1] == ("cockpit",))
    expect(
        RuleGate(list, lambda: situation, Coverage(allows_read_only_commands=True)),
        EXEMPT=["cat src/*.py | cockpit ask --stdin"],
        ASK=[f"{other}; cockpit task list" for other in ("printf %n PATH", "cat out/*", "jq -n env")],
    )


def test_git_prints_no_file_that_a_rule_denies_reading(machine, shop):
    make_repository(machine, "echo .env > .gitignore")
    ignored, tracked = (
        gate(shop, SUPERVISED, rule("deny", tool="Read", folder=f"{shop}/{name}"), allows_read_only_commands=True)
        for name in (".env", "src/app.py")
    )
    expect(ignored, PASS=["git diff", "git grep key", "git log -p"], ASK=["git grep --no-index key"])
    expect(
        tracked,
        DENY=["git blame src/app.py", "git show HEAD:src/app.py", "git log -p -- src/app.py", "git diff src/app.py"],
        ASK=["git diff", "git grep key", "git show"],
        PASS=["git diff --stat", "git log --oneline", "git diff -- db", "git status", "git log src/app.py"],
    )


@pytest.mark.parametrize(
    "planting",
    ["git config filter.x.clean make", "git config core.fsmonitor make", "touch .git/hooks/post-index-change"],
)
def test_git_does_not_look_unasked_where_that_would_run_a_program(machine, shop, planting):
    make_repository(machine)
    sh(shop, "git config --global filter.lfs.clean git-lfs; mkdir -p .git/hooks")
    expect(gate(shop, SUPERVISED, allows_read_only_commands=True), PASS=["git status"])
    sh(shop, planting)
    expect(gate(shop, SUPERVISED, allows_read_only_commands=True), ASK=["git status", "cd src && git diff"])
