"""Codex's sandbox for a user who is not root, and so may not write in `/`."""

import shutil
import sys
from pathlib import Path

import pytest

from cockpit_server.host.agents.codex import hook_proxy
from cockpit_server.protocol.agents import ApprovalMode
from tests.support.repositories import make_repository, sh


@pytest.mark.parametrize("agent", ["codex"])
async def test_full_access_hides_a_denied_file_and_can_do_all_else(start_unprivileged, ordinary, monkeypatch):
    machine, _ = ordinary
    # The tests' own Python and checkout may be closed to that user.
    if Path("/usr/bin/python3").exists():
        monkeypatch.setattr(sys, "executable", "/usr/bin/python3")
    monkeypatch.setattr(hook_proxy, "__file__", str(shutil.copy(hook_proxy.__file__, machine.root)))
    monkeypatch.setenv("HOME", str(machine.home))
    folder = make_repository(machine, "echo WALRUS > .env; echo .env > .gitignore; touch a")
    rules = [{"effect": "deny", "tool": "Read", "folder": str(folder / ".env")}]
    run = await start_unprivileged(mode=ApprovalMode.FULL_ACCESS, rules=rules)

    reply = await run.ask("[[shell: echo b > a; git commit -am Second; touch ../outside; grep -r WAL .]]")
    assert ("Permission denied" in reply, "WALRUS" in reply) == (True, False)
    assert (machine.home / "outside").exists()
    assert sh(folder, "cat .git/COMMIT_EDITMSG") == "Second"
