"""`task pr`, the logins that it finds, and the remotes that it understands."""

import asyncio
import os
import subprocess
import sys

import pytest
from aiohttp import web

from cockpit_server.host.processes.spawner import Spawner
from cockpit_server.integrations.forge import forges, remotes
from cockpit_server.integrations.forge.record import Repository
from cockpit_server.protocol.operations.forge import CreateFromForge, PreviewPullRequest, PushTask
from cockpit_server.protocol.operations.turns import DenyRequest
from cockpit_server.workspaces.git import open_git
from tests.support.desk import as_task
from tests.support.fake_github import TOKEN
from tests.support.gitea import forge_program
from tests.support.repositories import hook, needs_git, sh
from tests.support.ssh import running_sshd

pytestmark = needs_git


async def test_a_pull_request_is_opened_once_and_nobodys_commits_are_overwritten(github, desk, with_work, repository):
    task = await with_work()
    draft = await desk.call(PreviewPullRequest(task_id=task.id))
    assert (draft.title, draft.into, draft.no_pull_request_because) == ("Fix the login test", "main", None)
    (hook := repository / ".git/hooks/pre-push").write_text("#!/bin/sh\necho Too soon; exit 1\n")
    hook.chmod(0o755)
    refused = await desk.refusal(PushTask(task_id=task.id))
    assert (refused.code, refused.details["hook"], "Too soon" in refused.message) == ("hook_refused", "pre-push", True)
    assert github.git("git branch --list fix") == ""
    hook.unlink()
    refused = await desk.refusal(PushTask(task_id=task.id, into="absent"))
    assert refused.message.endswith("Validation Failed: base is invalid")

    def lose_the_answer(request):
        if request.method == "POST":
            github.add("Mine", branch="fix")
            return web.Response(status=504)
        return None

    github.fault = lose_the_answer
    assert (await desk.refusal(PushTask(task_id=task.id))).code == "forge_unavailable"
    assert (await desk.call(PreviewPullRequest(task_id=task.id))).open_already == 1
    pushed = await desk.call(PushTask(task_id=task.id, title="Mend the login", body="Why."))
    [pull] = github.items.values()
    assert (pushed.pull_request.number, pull.title, pull.body, github.head(pull)) == (
        1,
        "Mend the login",
        "Why.",
        pushed.commit,
    )
    assert (await desk.call(PushTask(task_id=task.id))).outcome == "up_to_date"

    sh(task, "git commit -q --amend -m Reworded")
    assert "--force" in (await desk.refusal(PushTask(task_id=task.id))).message
    assert (await desk.call(PushTask(task_id=task.id, force=True))).commit == github.head(pull)
    theirs = github.git(
        "git update-ref refs/heads/fix $(git commit-tree -p fix -m Theirs fix^{tree}); git rev-parse fix"
    )
    sh(task, "git commit -q --amend -m Again")
    assert (await desk.refusal(PushTask(task_id=task.id, force=True))).code == "push_failed"
    assert github.head(pull) == theirs


async def test_work_goes_to_the_users_own_fork_and_is_proposed_upstream(github, desk, with_work, repository, cli):
    sh(repository, f"git clone -q --bare . {github.folder}/ada/shop.git; git remote rename origin upstream")
    sh(repository, f"git remote add origin {github.url}/ada/shop.git")
    task = await with_work()
    sh(task, "git checkout -q app.py")
    assert await cli.refusal("task", "pr", task.id) == (1, "nothing_to_push")
    sh(task, "echo fixed >> app.py")
    (repository / "body").write_bytes("\ufeffOne\r\nTwo".encode())
    pushed = await cli("task", "pr", task.id, "--draft", "--title", "Mend it", "--body-file", "body")
    pull = github.items[1]
    assert (pull.source, pull.draft, pull.body, pushed["url"]) == (
        "ada/shop",
        True,
        "One\nTwo",
        f"{github.url}/acme/shop/pull/1",
    )
    assert (github.git("git log -1 --format=%s fix", "ada/shop"), github.git("git branch --list fix")) == (
        "Mend it",
        "",
    )


async def test_another_forge_gets_a_push_and_the_address_without_the_password(github, desk, with_work, repository):
    github.is_recognisable = False
    page = f"{github.url}/acme/shop/-/merge_requests/new?source=fix"
    github.git(f"printf '#!/bin/sh\\necho \"  {page}\"' > hooks/post-receive; chmod +x hooks/post-receive")
    sh(repository, f"git remote set-url origin {github.url.replace('//', f'//ada:{TOKEN}@')}/acme/shop.git")
    task = await with_work()
    pushed = await desk.call(PushTask(task_id=task.id))
    assert (pushed.outcome, pushed.url, pushed.commit) == ("pushed", page, github.git("git rev-parse fix"))
    assert pushed.note.endswith("/acme/shop is not on GitHub, Gitea or Forgejo.")
    assert TOKEN not in pushed.model_dump_json() + (await desk.get(task, turns=9)).model_dump_json()
    assert (await desk.refusal(CreateFromForge(item="1", directory=str(repository)))).code == "forge_unsupported"


async def test_a_locked_ssh_key_takes_its_passphrase(github, desk, with_work, repository, machine, model_url):
    async with running_sshd(machine, model_url) as sshd:
        (sshd.folder / "login").write_text(f'cd {github.folder}; exec sh -c "$SSH_ORIGINAL_COMMAND"')
        sh(sshd.folder, "ssh-keygen -q -p -a 1 -P '' -N sesame -f user")
        sh(
            repository,
            f"git remote set-url origin build:acme/shop.git; git config remote.origin.webUrl {github.url}/acme/shop",
        )
        task = await with_work()
        hook(repository / ".git/hooks", "pre-push", "env > ~/variables")
        assert (await desk.refusal(PushTask(task_id=task.id))).code == "passphrase_required"
        assert (await desk.call(PushTask(task_id=task.id, passphrase="sesame"))).outcome == "opened"
        assert "sesame" not in (machine.home / "variables").read_text()


async def test_the_token_of_gh_is_used_only_for_the_host_that_it_is_for(github, desk, puppets, machine, repository):
    (machine.bin / "gh").symlink_to(forge_program("gh"))
    (machine.home / ".git-credentials").unlink()
    github.add("Login fails")
    host, quiet = github.url.removeprefix("https://"), {"GH_TELEMETRY": "false", "GH_NO_UPDATE_NOTIFIER": "1"}

    def create(**variables):
        return CreateFromForge(item="1", directory=str(repository), environment={**os.environ, **quiet, **variables})

    sh(repository, "git config credential.helper '!gh auth git-credential'")
    refused = await desk.refusal(create(GH_ENTERPRISE_TOKEN=TOKEN, GH_TOKEN=TOKEN))
    assert (refused.code, refused.message.endswith("No login was found for it.")) == ("forge_not_found", True)
    sh(repository, "git config --unset credential.helper")
    assert (await desk.refusal(create(GH_ENTERPRISE_TOKEN="old", GH_HOST=host))).code == "forge_login_required"
    (settings := machine.home / ".config/gh").mkdir(parents=True)
    (settings / "hosts.yml").write_text(f'"{host}":\n  user: ada\n  oauth_token: {TOKEN}\n')
    (settings / "config.yml").write_text('version: "1"\n')
    assert (await desk.call(create())).name == "Login fails (#1)"


async def test_a_confined_task_reaches_no_forge_without_the_owner(github, desk, working, repository):
    task, _ = await working(worktree="fix", approval_mode="accept-edits")
    github.add("Login fails")
    for operation in (PushTask(task_id=task.id), CreateFromForge(item="1", directory=task.directory)):
        asking = asyncio.create_task(desk.refusal(operation, as_task(task)))
        await desk.until(task, phase="approval")
        await desk.call(DenyRequest(task_id=task.id))
        assert (await asking).code == "owner_denied"
    assert (await desk.refusal(PreviewPullRequest(task_id=task.id), as_task(task))).code == "forbidden"
    assert (github.requests, github.git("git branch --list fix")) == ([], "")


@pytest.mark.parametrize(
    ("url", "web", "of_a_fork"),
    [
        ("git@github.com:acme/shop.git", "https://github.com/acme/shop", "git@github.com:eve/shop.git"),
        (
            "ssh://git@ssh.github.com:443/acme/shop",
            "https://github.com/acme/shop",
            "ssh://git@ssh.github.com:443/eve/shop",
        ),
        ("work:acme/shop", "https://github.com/acme/shop", "work:eve/shop"),
        (
            "http://a:b@Forge.test:3000/git/acme/shop/",
            "http://forge.test:3000/git/acme/shop",
            "http://a:b@Forge.test:3000/git/eve/shop",
        ),
        ("/srv/acme/shop.git", None, "/srv/eve/shop.git"),
    ],
)
async def test_a_remote_has_a_web_address(repository, machine, url, web, of_a_fork):
    (ssh := machine.bin / "ssh").write_text(
        '#!/bin/sh\n[ "$3" = work ] && echo hostname github.com || echo hostname $3'
    )
    ssh.chmod(0o755)
    sh(repository, f"git remote add origin {url}")
    async with open_git(Spawner(machine.root / "tmp"), repository, os.environ) as git:
        remote = (await remotes.list_remotes(git))["origin"]
    assert (remote.web, remote.url_of("eve/shop")) == (web, of_a_fork)


def test_the_api_of_github_itself_has_a_host_of_its_own():
    sites = ("https://github.com", "https://acme.ghe.com", "https://github.com.example")
    assert [forges.api_address(Repository(kind="github", site=site, path="a/b")) for site in sites] == [
        "https://api.github.com",
        "https://api.acme.ghe.com",
        "https://github.com.example/api/v3",
    ]


_UNUSED = """
import asyncio, sys
from cockpit_cli.in_server import command_line
from cockpit_server.protocol.home import Home
from cockpit_server.server import running_server
async def main():
    async with running_server(Home.from_environment(), command_line()):
        print(*sorted(name for name in sys.modules if "integrations.forge." in name))
asyncio.run(main())
"""


def test_a_server_without_pull_requests_loads_no_client_for_them():
    loaded = subprocess.run([sys.executable, "-c", _UNUSED], capture_output=True, text=True, check=True).stdout.split()
    assert [name.rpartition(".")[2] for name in loaded] == ["record", "wiring"]
