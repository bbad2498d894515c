import shutil

import pytest
from textual.events import Key

from tests.support.repositories import make_repository, needs_git, sh
from tests.support.waiting import until
from tests.tui.driver import MEDIUM, SMALL

pytestmark = needs_git

HOOK = """#!/bin/sh
echo $$ >> app.py
rm ~/hang 2>/dev/null && sleep 999
git add app.py; git diff --cached --name-only | grep -q env.bak || exit 0
echo 'detect-secrets ... [red]Failed'; echo '.env.bak:1 holds a key'; exit 1
"""


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="ssh-keygen is not installed")
async def test_a_commit_goes_past_a_hook_and_a_passphrase_without_losing_what_was_typed(
    machine, start_task, person, looks_like
):
    (machine.workspace / "hooks").mkdir()
    (machine.workspace / "hooks/pre-commit").write_text(HOOK)
    make_repository(machine, "seq 30 > app.py; touch lefthook.yml; chmod +x hooks/*; git config core.hooksPath hooks")
    sh(machine.workspace, "ssh-keygen -q -t ed25519 -a 1 -N 'open up' -f ~/key; git config gpg.format ssh")
    sh(machine.workspace, "git config user.signingKey ~/key; git config commit.gpgSign true")
    task, puppet = await start_task(worktree="fix/login")
    sh(task, "echo KEY=1 > .env.bak; seq 12 > '[b]clock.py'; echo 31 | tee -a app.py >> lefthook.yml")
    puppet.finish("Done.")
    await person.open(task)
    await person.sees("○ done")

    await person.run("commit the task")
    await person.sees("4 files, 2 new", "[b]clock.py", "will run as you: lefthook.yml", "enter commit")
    await looks_like(person, "commit", MEDIUM, SMALL)
    await person.press("enter")
    await person.sees("The pre-commit hook failed", "[red]Failed")
    await person.press("s")
    await until(lambda: len(puppet.prompts) == 2)
    assert puppet.prompts[1].endswith("    .env.bak:1 holds a key")
    puppet.finish("It is needed here.")
    await person.sees("It is needed here.")

    await person.run("commit the task")
    await person.sees("enter commit")
    await person.press("ctrl+u")
    await person.type("Mend the clock")
    (machine.home / "hang").touch()
    person.app.post_message(Key("enter", None))  # `press` would wait for the commit
    await until(lambda: not (machine.home / "hang").exists())
    person.app.post_message(Key("escape", None))
    await person.sees("It was cancelled, and nothing was committed.", "Mend the clock", "enter commit")
    await person.press("enter")
    await person.sees("The pre-commit hook failed")
    await person.press("escape")
    await person.sees("Mend the clock")
    await person.press("up", "space", "enter")
    await person.sees("left out  .env.bak", "needs its passphrase")
    await person.type("open up")
    await person.sees("•••••••")
    assert "open" not in person.screen()
    await person.press("enter")
    await person.sees("Committed 3 files")
    assert sh(task, "git log -1 --format=%s; git status --short") == "Mend the clock\n?? .env.bak"
