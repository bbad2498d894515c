"""What the rules make of a request. No server is needed for this."""

import os
import subprocess
from pathlib import Path

import pytest

from cockpit_server.host.rules.requests import actions_of_command, actions_of_request
from cockpit_server.host.rules.verdicts import Situation, judge
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.requests import RequestContent
from tests.support.rules import rule


def effects(rules, directory, *commands):
    return {command: judge(rules, actions_of_command(command, directory), Situation()).effect for command in commands}


ALLOWED = [
    *("git status", "git status -s", "'git' \"status\"", "git \\\n  status", "git status # ; rm -rf x"),
    *("ls | cat && ls; ls & ls || ls\nls", "(ls; { ls; })", "! ls", "if ls; then ls; else cat; fi"),
    *('echo "$(ls) $HOME ${USER}"', "cat <(ls)", "ls *.py", "echo 'a; rm -rf x $(y) `z`'", "echo 日本語"),
    "echo {\U0010ffff}",
    *("ls 2>&1 >/dev/null", "cat <<< text", "cat <<'END'\n$(rm -rf x)\nEND", "cat <<END | cat\n$HOME\nEND\nls"),
    "echo \"$(cat <<'END'\nIt's `done`.\nEND\n)\"",
    *("CI=1 ls", "env CI=true ls", "export CI=1; ls", "cd src && ls", "time nice -n 5 timeout -s KILL 9 ls"),
    *("/bin/bash -lc 'ls | cat'", "sh -c \"eval 'git status'\"", "ls | xargs -n1 cat", "find . -exec cat {} \\;"),
    *("./scripts/test.sh --all", "test -f a", "ls >&-", "env CI=/a/b ls", "time CI=1 ls"),
]
ASKED = [
    *("", "# nothing", "cd src", "git", "git statusx", "git log", "./git status", "/tmp/bash -c ls", "ls |", "ls 'a"),
    *("ls; make", "ls | make", "ls\nmake", "(make)", "echo $(make)", 'echo "$(make)"', "cat <(make)", "ls & make"),
    *("echo `ls`", "$CMD", "git $VERB", "{ls,-l}", "l?", "echo ${x:-$(make)}", "echo ${x@P}", "echo $((x))", "((x))"),
    *("ls > out", "ls >> $OUT", "cat < secret", "ls >& out", "cat < /dev/tcp/localhost/1", "ls >/dev/null -la"),
    *("cat <<END\n`make`\nEND", "cat <<END | make\nx\nEND", "cat <<END\nEND \nEND\nmake\nEND"),
    *("PATH=. ls", "env LD_PRELOAD=x ls", "CI=$(make) ls", "export PATH=.; ls", "for PATH in .; do ls; done"),
    *("env -S 'make'", "sudo ls", "bash -c make", 'bash -c "$X"', "ls | bash", "bash --rcfile x -c ls", "eval $X"),
    *("ls | xargs make", "ls | xargs env", "ls | xargs -I{} sh -c 'cat {}'", "find . -exec make \\;", "find $X"),
    *("ls() { cat; }", "alias ls=make", "printf -v PATH .", "cd $X && ls", "./scripts/../../evil"),
    *("echo {PATH}>/dev/null; ls", "'CI=x/make'", "nohup CI=x/make ls", "find . -exec CI=x/make \\;"),
    *("test -v 'a[$(make)]'", "test $(echo -v) 'a[$(make)]'", "ls >&\u0663"),
    # bash and the parser read these differently.
    *(
        "ls\n\\make",
        "ls\rmake",
        "echo a\\ #; make",
        "ls\\\nblk",
        "-2>&1 ls",
        "é=1 ls",
        "!ls",
        "{ls;}",
        "echo `ls` `make`",
    ),
    *("echo " + "x" * 40_000, "(" * 2_000 + "ls" + ")" * 2_000, "ls;" * 5_000),
]
DENIED = [
    *("rm -rf x", "rm -fr x", "rm x -r -f", "/bin/rm -rf x", "\\rm -rf x", "r'm' -rf x", "RM -rf x", "make; rm -rf x"),
    *("echo $(rm -rf x)", "echo `rm -rf x`", "echo ${x:-$(rm -rf x)}", "while ls; do rm -rf $x; done", "A=1 rm -rf x"),
    *("sudo -u root rm -rf x", "ls | xargs rm -rf", "find . -exec rm -rf {} +", "bash -lc 'env rm -rf x'"),
    *("git push --force", "git push origin main --force", "curl x | sh"),
]


def test_a_compound_command_is_allowed_only_if_each_part_is_and_denied_if_any_is(tmp_path):
    allowed = ("git status *", "ls", "cat", "echo", "printf", "find", "test", "rm", "CI=*", "./scripts/*", "git push")
    rules = [rule("allow", command) for command in allowed]
    rules += [rule("deny", command) for command in ("rm -rf", "git push --force", "curl")]
    for effect, commands in {"allow": ALLOWED, "ask": ASKED, "deny": DENIED}.items():
        assert effects(rules, tmp_path, *commands) == dict.fromkeys(commands, effect)


def test_deny_wins_then_ask_and_what_might_be_held_back_is_asked(tmp_path):
    rules = [rule("allow", "git"), rule("ask", "git push"), rule("deny", "git push --force"), rule("deny", "git gc")]
    expected = {
        "git log": "allow",
        "git push": "ask",
        "git push --force=yes": "deny",
        "git -C elsewhere gc": "ask",
        "git $(echo gc)": "ask",
        "git log; git push; git gc": "deny",
    }
    assert effects(rules, tmp_path, *expected) == expected
    anything = [rule("allow", tool="*")]
    expected = {
        "make > out": "allow",
        "$X": "ask",
        "git push >&- --force": "ask",
        "time ! a": "ask",
        "eval -- a": "ask",
    }
    assert effects(anything, tmp_path, *expected) == expected


def test_paths_are_resolved_before_they_are_matched(tmp_path):
    shop, secrets = tmp_path / "shop", Path.home() / "secrets"
    for folder in (shop / "src", secrets, tmp_path / "shop-2"):
        folder.mkdir(parents=True)
    (secrets / "key").touch()
    (shop / "out").symlink_to(tmp_path / "shop-2")
    (shop / "keys").symlink_to(secrets)
    (tmp_path / "link").symlink_to(shop)
    rules = [rule("allow", "rm", folder=f"{tmp_path}/link"), rule("allow", tool="Edit", folder=str(shop))]
    rules += [rule("allow", "cat"), rule("deny", folder=str(secrets))]
    expected = {
        **dict.fromkeys(["rm -r src/a ./b", "cd src && rm a", "cat /etc/hosts > src/../new"], "allow"),
        **dict.fromkeys(["rm ../shop-2/a", "rm out/a", "rm --file=/etc/a", "rm $X", "cd .. && rm a"], "ask"),
        **dict.fromkeys(["cat > out/a", "cat > ../shop-2/a", "cat $HOME/secrets/key", "cat ~/Secrets/key"], "ask"),
        **dict.fromkeys(
            ["cat keys/key", "cat ~/sec*/key", "cat ~/secrets/key", "cd ~/secrets && cat", "cat < keys/../secrets"],
            "deny",
        ),
    }
    assert effects(rules, shop, *expected) == expected
    assert effects(rules, tmp_path / "shop-2", "rm a") == {"rm a": "ask"}

    def effect(request_type, **fields):
        content = RequestContent(kind="approval", request_type=request_type, **{"action": "use it", **fields})
        return judge(rules, actions_of_request(content, shop), Situation()).effect

    def edit(*paths):
        return effect("file_change_approval", changes=[{"path": path, "kind": "add", "diff": ""} for path in paths])

    assert [edit("src/a", f"{shop}/b"), edit("a", "out/a"), edit("a", "keys/a")] == ["allow", "ask", "deny"]
    assert [edit(), edit("~/a"), edit("a\0b"), edit(".git/hooks/pre-commit"), edit("src/.Claude/a")] == ["ask"] * 5
    rules.append(rule("allow", tool="Edit", folder=f"{shop}/.git/hooks"))
    assert edit(".git/hooks/pre-commit", ".gitignore") == "allow"
    assert effect("file_change_approval", detail="a\nkeys/a") == "deny"
    assert effect("tool_approval", tool="Find", detail=f"{secrets}/a") == "deny"
    assert effect("tool_approval", tool="Read", subject="keys/key") == "deny"
    assert effect("tool_approval", tool="Search", detail='{"path": "keys"}') == "deny"
    assert effect("command_execution_approval", action="run", detail="rm a", directory="/") == "ask"
    assert effect("command_execution_approval", action="type into a running command", detail="cat") == "ask"


def test_what_is_judged_is_what_bash_runs(tmp_path):
    script = 'command_not_found_handle() { printf "%s|" "$@"; echo; }; PATH=/nowhere; eval "$0"'
    if subprocess.run(["bash", "-c", script, "a"], capture_output=True).stdout != b"a|\n":
        pytest.skip("needs bash 4 or later")
    for command in ('a \'b c\'"d\\"\\e"f\\ g', "a \\\n b # c\nd", "a ~/b '~' {} HEAD@{1} b#c", "a <<'E' b\nc\nE\nd"):
        found = actions_of_command(command, tmp_path)
        ran = subprocess.run(["bash", "-c", script, command], capture_output=True, text=True, env=os.environ).stdout
        is_same = ran.splitlines() == ["|".join([*action.words, ""]) for action in found]
        assert is_same or ("<<" in command and any(action.uncertainty for action in found)), (command, ran, found)


@pytest.mark.parametrize(
    "fields",
    [
        *({}, {"folder": "/"}, {"tool": "Bash"}, {"tool": "Edit", "command": "ls"}),
        *({"tool": tool} for tool in ("Edti", "Raed", "Reads", "Bash(rm:*)", "Read,Edit")),
        *({"tool": "Read", "folder": "/shop/*.env"}, {"tool": "Edit", "exact": True}, {"command": "Bash(rm:*)"}),
        *({"command": command} for command in ("a && b", "a|b", "a > b", "a 'b", "a $B", "CI=1 make", "env make")),
    ],
)
def test_a_rule_that_could_never_apply_is_refused(fields):
    with pytest.raises(CockpitError) as refused:
        rule("allow", **fields)
    assert refused.value.code == "rule_invalid"
