"""A real Gitea on loopback, with its own users, and a stand-in for the runner of its Actions."""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import httpx
import pytest

from tests.support.machine import SYSTEM_PATH
from tests.support.ssh import free_port
from tests.support.waiting import PATIENCE_SECONDS, until

PASSWORD = "a-dummy-password"
WORKFLOW = "name: CI\non: pull_request\njobs:\n  test:\n    runs-on: any\n    steps:\n      - run: make test\n"
_NOBODY = 65534
_SETTINGS = """
RUN_MODE = prod
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = MEMORY
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$16
[oauth2]
ENABLED = false
[api]
MAX_RESPONSE_ITEMS = 2
[cron.update_checker]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = Warn
"""


def forge_program(name):
    path = Path(sys.prefix) / "forge/bin" / name
    return path if path.exists() else pytest.skip(f"{name} is not installed: `make test` needs micromamba for that")


class Gitea:
    """Its lists have two items on a page. `root` is its administrator."""

    def __init__(self, url, client):
        self.url, self._client = url, client
        self._runner = None

    async def api(self, user, method, path, **fields):
        response = await self._client.request(method, f"/api/v1{path}", json=fields or None, auth=(user, PASSWORD))
        assert response.is_success, (path, response.text)
        return response.json() if response.content else None

    async def add_users(self, *names):
        for name in names:
            fields = {"email": f"{name}@example.com", "password": PASSWORD, "must_change_password": False}
            await self.api("root", "POST", "/admin/users", username=name, **fields)

    async def log_in(self, machine, user):
        """As a user does: a token in git's own store. Returns the token."""
        scopes = ["write:repository", "write:issue"]
        token = (await self.api(user, "POST", f"/users/{user}/tokens", name="git", scopes=scopes))["sha1"]
        (machine.home / ".git-credentials").write_text(self.url.replace("//", f"//{user}:{token}@") + "\n")
        with (machine.home / ".gitconfig").open("a") as settings:
            settings.write("[credential]\nhelper = store\n")
        return token

    async def run_job(self, lines, has_passed):
        """Take the next job of Actions, as a runner does, and report this log and result."""
        if self._runner is None:
            token = (await self.api("root", "POST", "/admin/actions/runners/registration-token"))["token"]
            runner = (await self._as_runner("Register", name="runner", token=token, labels=["any"]))["runner"]
            self._runner = {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}

        async def fetch():
            return (await self._as_runner("FetchTask")).get("task")

        job = (await until(fetch))["id"]
        rows = [{"time": "2026-03-02T09:30:00Z", "content": line} for line in lines]
        await self._as_runner("UpdateLog", taskId=job, index=0, rows=rows, noMore=True)
        result = "RESULT_SUCCESS" if has_passed else "RESULT_FAILURE"
        await self._as_runner("UpdateTask", state={"id": job, "result": result})

    async def _as_runner(self, call, **fields):
        path = f"/api/actions/runner.v1.RunnerService/{call}"
        response = await self._client.post(path, json=fields, headers=self._runner)
        assert response.is_success, response.text
        return response.json()


@asynccontextmanager
async def running_gitea():
    installed, port = forge_program("gitea"), free_port()
    # Gitea refuses to run as root, and another user can reach neither the checkout nor the test's folders.
    is_root = os.geteuid() == 0
    with tempfile.TemporaryDirectory(dir="/tmp" if is_root else None) as name:
        folder = Path(name)
        shutil.copy(installed, program := folder / "gitea")
        (settings := folder / "app.ini").write_text(_SETTINGS.format(port=port))
        options = {"cwd": folder, "env": {"HOME": name, "PATH": SYSTEM_PATH}, "stderr": subprocess.STDOUT}
        if is_root:
            options |= {"user": _NOBODY, "group": _NOBODY, "extra_groups": []}
            for path in (folder, settings):
                os.chown(path, _NOBODY, _NOBODY)
        gitea = (program, "--work-path", folder, "--config", settings)
        admin = ("--admin", "--username=root", f"--password={PASSWORD}", "--email=root@example.com")
        with (log := folder / "output").open("w") as output:
            server = subprocess.Popen([*gitea, "web"], stdout=output, **options)  # noqa: ASYNC220 - it does not wait
        try:
            url = f"http://127.0.0.1:{port}"
            async with httpx.AsyncClient(base_url=url, timeout=PATIENCE_SECONDS) as client:

                async def answers():
                    assert server.poll() is None, log.read_text()
                    with suppress(httpx.ConnectError):
                        return await client.get("/api/v1/version")

                await until(answers)
                creating = [*gitea, "admin", "user", "create", *admin, "--must-change-password=false"]
                done = await asyncio.to_thread(subprocess.run, creating, stdout=subprocess.PIPE, **options)
                assert done.returncode == 0, done.stdout
                yield Gitea(url, client)
        finally:
            server.kill()
            server.wait()
