"""Commits and merges are the user's own: their hooks, their key, their environment."""

import asyncio
import os
import shutil
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from ptyprocess import PtyProcess

from cockpit_server.protocol.operations.landing import CommitTask, PreviewLanding
from cockpit_server.protocol.operations.review import GetDiff, MergeTask
from cockpit_server.protocol.operations.turns import ApproveRequest
from cockpit_server.tasks import titles
from cockpit_server.workspaces import merges
from tests.support.desk import as_task
from tests.support.repositories import every_file, hook, needs_git, set_line, sh
from tests.support.waiting import until

pytestmark = needs_git

PROMPT = "Please make the login test wait for the session\ncookie instead of sleeping. It fails once in ten runs."
SENTENCE = "Make the login test wait for the session cookie instead of sleeping"
PASSPHRASE = "o'pen $ésame %s\\n"


async def test_hooks_run_as_git_runs_them_and_a_refusal_changes_nothing(desk, resting, repository, machine):
    hooks, log = repository / ".git/hooks", machine.home / "log"
    for name in ("prepare-commit-msg", "post-commit", "post-merge", "pre-merge-commit"):
        hook(hooks, name, f'echo "{name} $(git branch --show-current) $(head -1 app.py) $(tail -1 app.py)" >> ~/log')
    # A hook's own gits, such as those of a test suite, must see the user's settings and no others.
    hook(hooks, "commit-msg", '! git config core.hooksPath && . git-sh-setup && printf "\\nTicket: $TICKET\\n" >> "$1"')
    hook(hooks, "pre-commit", "! git diff --cached --name-only | grep env.bak && echo tidy >> new && git add new")
    task, _ = await resting(PROMPT, worktree="work")
    set_line(task, "app.py", 1, "ours")
    sh(task, "echo KEY=1 > .env.bak; echo new > new")

    preview = await desk.call(PreviewLanding(task_id=task.id))
    assert [(file.path, file.status) for file in preview.files] == [
        (".env.bak", "added"),
        ("app.py", "modified"),
        ("new", "added"),
    ]
    assert (preview.message, preview.changed_hooks, len(preview.hooks), log.exists()) == (SENTENCE, [], 6, False)

    before = every_file(repository, task)
    for operation in (
        CommitTask(task_id=task.id),
        MergeTask(task_id=task.id),
        MergeTask(task_id=task.id, strategy="squash"),
    ):
        error = await desk.refusal(operation)
        assert (error.code, error.details) == ("hook_refused", {"hook": "pre-commit", "output": ".env.bak"})
        assert every_file(repository, task) == before
    assert (await desk.refusal(MergeTask(task_id=task.id, leave_out=["typo"]))).code == "invalid_option"

    set_line(repository, "app.py", 30, "theirs")
    sh(repository, "git -c core.hooksPath=none commit -qam Theirs; echo 'echo Late; false' >> .git/hooks/post-merge")
    mine = {**os.environ, "TICKET": "SHOP-7"}
    merged = await desk.call(MergeTask(task_id=task.id, leave_out=[".env.bak"], environment=mine))
    assert (merged.files, merged.left_out) == (["app.py", "new"], [".env.bak"])
    assert merged.warnings == ["The post-merge hook failed with status 1.\nLate"]
    assert log.read_text().splitlines() == [
        "prepare-commit-msg work ours 30",
        "pre-merge-commit main ours theirs",
        "prepare-commit-msg main ours theirs",
        "post-commit work ours 30",
        "post-merge main ours theirs",
    ]
    assert sh(repository, "git log -1 --format=%B work") == f"{SENTENCE}\n\nTicket: SHOP-7"
    assert sh(repository, "git log -1 --format=%b; cat new; git diff-index HEAD") == "Ticket: SHOP-7\n\nnew\ntidy"
    assert sh(task, "git status --short") == "?? .env.bak"


async def test_a_changed_hook_is_named_and_a_confined_task_cannot_have_it_run(desk, working, repository, machine):
    hook(repository / ".hooks/_", "pre-commit", "sh .husky/pre-commit")
    sh(repository, "mkdir .husky; echo 'touch ~/ran' > .husky/pre-commit; echo '*' > .hooks/_/.gitignore")
    sh(repository, "git add .; git commit -qm Hooks; git config core.hooksPath .hooks/_")
    task, _ = await working(worktree="work", approval_mode="accept-edits")

    async def approved(operation):
        calling = asyncio.ensure_future(desk.call(operation, as_task(task)))

        async def request():
            return (await desk.get(task)).turn_requests

        await desk.call(ApproveRequest(task_id=task.id, request_id=(await until(request))[0].request_id))
        return (await asyncio.gather(calling, return_exceptions=True))[0]

    for secret in ({"environment": {"GIT_CONFIG_COUNT": "0"}}, {"passphrase": "x"}):
        assert (await desk.refusal(CommitTask(task_id=task.id, **secret), as_task(task))).code == "forbidden"
    sh(task, "touch new; mkdir -p .hooks/_")
    assert (await approved(CommitTask(task_id=task.id))).files == ["new"]
    (machine.home / "ran").unlink()  # though the worktree's folder of hooks is empty

    sh(task, f"cp -r {repository}/.hooks .; echo true >> .hooks/_/pre-commit; echo true >> .husky/pre-commit")
    changed = [".hooks/_/pre-commit", ".husky/pre-commit"]
    assert (await desk.call(PreviewLanding(task_id=task.id))).changed_hooks == changed
    error = await approved(MergeTask(task_id=task.id))
    assert (error.code, error.details["files"], (machine.home / "ran").exists()) == ("forbidden", changed, False)


async def test_a_hook_runs_though_the_task_lacks_it_or_has_turned_it_off(desk, resting, repository):
    task, _ = await resting(worktree="work")
    hook(repository / "hooks", "pre-merge-commit", "ls new")
    sh(repository, "git add .; git commit -qm Hooks; git config core.hooksPath hooks")
    hook(Path(task.directory, "hooks"), "post-checkout", "true")
    assert (await desk.refusal(MergeTask(task_id=task.id))).details["hook"] == "pre-merge-commit"

    sh(task, "git merge -q main; chmod -x hooks/pre-merge-commit; git config merge.ff false")
    assert (await desk.refusal(MergeTask(task_id=task.id))).details["hook"] == "pre-merge-commit"


async def test_a_preview_shows_what_the_branch_held_before_the_task_began(desk, resting, repository):
    sh(repository, "git switch -qc feat; touch lefthook.yml; git add .; git commit -qm Feat; git switch -q main")
    task, _ = await resting(worktree="feat")
    shown = await desk.call(PreviewLanding(task_id=task.id, into="main"))
    assert [file.path for file in shown.files] == shown.changed_hooks == ["lefthook.yml"]


async def test_an_old_git_is_told_which_version_is_needed(desk, resting, repository, machine, cli):
    task, _ = await resting(worktree="work")
    sh(task, f"touch ours; cd {repository}; git commit -q --allow-empty -m Theirs")
    old = '*merge-tree*) echo "usage: git merge-tree" >&2; exit 129;; *version) echo git version 2.34.1; exit;;'
    hook(machine.home / "old", "git", f'case "$*" in {old} esac; exec {shutil.which("git")} "$@"')
    cli = cli.with_environment(PATH=f"{machine.home}/old:{os.environ['PATH']}")
    assert "Git 2.39 or later" in (await cli.run("task", "merge", task.id)).json["error"]
    assert (await cli("doctor"))["problems"] == ["Diffs and merges need Git 2.39 or later, and this is 2.34.1."]


async def test_a_preview_runs_nothing_that_the_repository_names(desk, resting, repository, machine):
    task, _ = await resting(worktree="work")
    for name in ("filter.any.clean", "diff.any.textconv", "core.fsmonitor", "gpg.program", "core.pager"):
        sh(task, f"git config {name} 'touch ~/ran'")
    sh(task, "git config commit.gpgSign 1; git config log.showSignature 1")
    sh(task, "echo '* filter=any diff=any' > .gitattributes; echo more >> app.py; truncate -s 9M large")
    hook(repository / ".git/hooks", "post-index-change", "touch ~/ran")
    preview = await desk.call(PreviewLanding(task_id=task.id))
    assert [file.path for file in preview.files if file.is_left_out] == ["large"]
    assert preview.changed_hooks == [".git/hooks/post-index-change"]
    assert (preview.is_signed, (machine.home / "ran").exists()) == (True, False)


def type_passphrase(*argv):
    """The exit status of a command at a terminal, and what a person saw of it."""
    terminal, seen = PtyProcess.spawn(["cockpit", *argv]), b""
    with suppress(EOFError):
        while True:
            if (seen := seen + terminal.read()).endswith(b"Passphrase of your key: "):
                terminal.write(f"{PASSPHRASE}\n".encode())
    terminal.close()
    return terminal.exitstatus, seen.decode()


@pytest.mark.parametrize("program", ["ssh-keygen", "gpg"])
async def test_every_commit_is_signed_with_a_key_that_has_a_passphrase(
    desk, resting, repository, machine, cli, program
):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    (machine.home / "secret").write_text(PASSPHRASE)
    task, _ = await resting(worktree="work")
    sh(task, "touch one; git add .; git commit -qm One; touch two")
    sh(repository, "touch theirs; git add .; git commit -qm Theirs; git config commit.gpgSign true")
    hook(repository / ".git/hooks", "pre-commit", "env > ~/variables")
    if program == "gpg":
        sh(
            repository,
            "mkdir -m 700 ~/.gnupg; printf 'default-cache-ttl 0\\ns2k-count 65536\\n' > ~/.gnupg/gpg-agent.conf",
        )
        sh(repository, "gpg --batch --passphrase-file ~/secret --quick-gen-key 'Ada <ada@example.com>' ed25519")
    else:
        sh(
            repository,
            'ssh-keygen -q -t ed25519 -a 1 -N "$(cat ~/secret)" -f ~/key; echo "* $(cat ~/key.pub)" > ~/signers',
        )
        sh(repository, "git config gpg.format ssh; git config user.signingKey ~/key")
        sh(repository, "git config gpg.ssh.allowedSignersFile ~/signers")
    try:
        sh(repository, "gpgconf --kill gpg-agent || true")  # the next, which stays, is then started by a merge
        before = every_file(repository, task)
        for passphrase, said in ((f"not {PASSPHRASE}", "does not unlock"), (None, "needs its passphrase")):
            error = await desk.refusal(MergeTask(task_id=task.id, passphrase=passphrase))
            assert (error.code, said in error.message) == ("passphrase_required", True)
        assert every_file(repository, task) == before

        if program == "gpg":
            await cli("task", "merge", task.id, "--rebase", "--passphrase-stdin", stdin=f"{PASSPHRASE}\r\n")
            pid = sh(repository, "gpg-connect-agent 'getinfo pid' /bye").split()[1]
            with suppress(psutil.AccessDenied):
                assert not any(PASSPHRASE in value for value in psutil.Process(int(pid)).environ().values())
        else:
            status, seen = await asyncio.to_thread(type_passphrase, "task", "merge", task.id, "--rebase")
            assert (status, PASSPHRASE in seen) == (0, False), seen
        assert sh(repository, "git log --format=%G?").split() == ["G", "G", "N", "N"]
        kept = [machine.home / "variables", *desk.home.path.rglob("*")]
        assert not any(PASSPHRASE.encode() in file.read_bytes() for file in kept if file.is_file())

        sh(task, "touch three; git config user.signingKey absent")
        assert (await desk.refusal(CommitTask(task_id=task.id))).code == "commit_failed"
    finally:
        if program == "gpg":
            sh(repository, "gpgconf --kill gpg-agent")


async def test_without_a_worktree_only_the_tasks_files_are_committed(desk, resting, repository, cli):
    sh(repository, "echo mine >> lib.py; git add lib.py; echo mine > notes; echo mine >> app.py")
    task, _ = await resting(name="Tidy up")
    sh(task, "echo new > new; echo task >> app.py; rm .gitignore")
    preview = await cli("task", "commit", task.id, "--preview")
    assert {file["path"]: file["hasEarlierEdits"] for file in preview["files"]} == {
        ".gitignore": False,
        "app.py": True,
        "new": False,
    }
    made = await cli("task", "commit", task.id, "--leave-out", "app.py")
    assert (made["branch"], made["files"], made["leftOut"]) == ("main", [".gitignore", "new"], ["app.py"])
    assert sh(task, "git log -1 --format=%s; git status --short") == "Tidy up\n M app.py\nM  lib.py\n?? notes"
    assert (await desk.call(CommitTask(task_id=task.id, leave_out=["app.py"]))).outcome == "nothing_to_commit"
    assert "before the task began, in app.py" in (await desk.call(CommitTask(task_id=task.id))).warnings[0]

    sh(task, "rm -rf .git ./*; git init -q -b main")
    first, _ = await resting("Write a greeting.")
    sh(first, "echo Hello > greeting")
    await desk.call(CommitTask(task_id=first.id))
    assert sh(first, "git log --format=%s; git status --short") == "Write a greeting"


@pytest.mark.parametrize(
    ("strategy", "subjects"),
    [("squash", "Rest/Ada\nTheirs/Ada\nBegin/Ada"), ("rebase", "Rest/Ada\nOne/Bea\nTheirs/Ada\nBegin/Ada")],
    ids=["squash", "rebase"],
)
async def test_a_squash_or_a_rebase_lands_in_a_line_and_the_task_goes_on_from_there(
    desk, resting, repository, monkeypatch, strategy, subjects
):
    async def after_the_target_has_moved(*arguments, apply=merges.apply):
        monkeypatch.setattr(merges, "apply", apply)
        set_line(repository, "app.py", 30, "theirs")
        sh(repository, "git commit -qam Theirs")
        return await apply(*arguments)

    monkeypatch.setattr(merges, "apply", after_the_target_has_moved)
    task, _ = await resting(worktree="work")
    set_line(task, "app.py", 1, "ours")
    sh(task, "git commit -qam One --author 'Bea <bea@example.com>'; echo new > new")
    sh(task, f"mkdir tools; touch tools/lint; echo tools/ > {repository}/.git/info/exclude")
    hook(repository / ".git/hooks", "commit-msg", "[ $(cat $1) = Theirs ] || { cat tools/lint && git add -A; }")
    merged = await desk.call(MergeTask(task_id=task.id, strategy=strategy, message="Rest"))
    assert (sh(repository, "git log --format=%s/%an"), merged.files) == (subjects, ["app.py", "new"])
    assert sh(repository, "git log -1 --format=%b") == "* One" * (strategy == "squash")
    (repository / ".git/hooks/commit-msg").unlink()
    for folder in (repository, task):
        state = sh(folder, "git rev-parse HEAD; git status --short; sed -n '1p;$p' app.py")
        assert state == f"{merged.commit}\nours\ntheirs"
    assert (await desk.call(GetDiff(task_id=task.id))).files == []

    set_line(task, "app.py", 1, "again")
    set_line(repository, "app.py", 1, "otherwise")
    sh(repository, "git commit -qam Otherwise")
    assert (await desk.refusal(MergeTask(task_id=task.id, strategy=strategy))).details["files"] == ["app.py"]


async def test_a_merge_follows_the_users_rule_for_fast_forwards(desk, resting, repository):
    task, _ = await resting(worktree="work")
    sh(task, "git config merge.ff false; touch more")
    assert (await desk.call(MergeTask(task_id=task.id))).outcome == "merge_commit"
    sh(task, "git config merge.ff only; touch most")
    assert (await desk.refusal(MergeTask(task_id=task.id))).code == "merge_blocked"


@pytest.mark.parametrize(
    ("prompt", "sentence"),
    [
        (PROMPT, SENTENCE),
        ("Bug: the cart in shop.js loses items, e.g. gifts. Why?", "Bug the cart in shop.js loses items, e.g. gifts"),
        ("# Add a dark theme\r\n\r\n- use the tokens", "Add a dark theme"),
    ],
)
def test_the_default_message_is_a_whole_sentence(prompt, sentence):
    assert titles.whole_sentence(prompt) == sentence
    assert titles.is_made_from(titles.of_prompt(prompt, taken=[titles.of_prompt(prompt)]), prompt)
