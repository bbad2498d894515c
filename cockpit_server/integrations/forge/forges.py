"""Finds out which forge a remote is on, and reaches it with the login that `gh` or git has for that very host."""

import asyncio
import base64
import re
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from typing import Literal
from urllib.parse import urlsplit

import httpx

from cockpit_server import __version__
from cockpit_server.core.store.events import Clock
from cockpit_server.integrations.forge import remotes, rest
from cockpit_server.integrations.forge.api import Forge
from cockpit_server.integrations.forge.gitea import Gitea
from cockpit_server.integrations.forge.github import GitHub
from cockpit_server.integrations.forge.record import Repository
from cockpit_server.integrations.forge.remotes import Remote
from cockpit_server.integrations.forge.rest import RateLimits, Rest, Visitor
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.workspaces.git import Git, GitError

_REQUEST_SECONDS = 30
_PROBE_SECONDS = 10
_LOGIN_SECONDS = 30
_NO_QUESTIONS = {"GIT_ASKPASS": "", "SSH_ASKPASS": "", "GCM_INTERACTIVE": "never"}
_FOR_ANY_ENTERPRISE = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")


class Forges:
    def __init__(self, now: Clock) -> None:
        self._limits = RateLimits(now)
        self._kinds: dict[str, Literal["github", "gitea"]] = {}  # by site

    async def identify(self, remote: Remote) -> Repository:
        """This sends no login."""
        kind = self._kinds.get(remote.site)
        if kind is None and "://" in remote.site:
            kind = "github" if _is_run_by_github(remote.site) else await self._probe(remote.site)
        if kind is None:
            raise CockpitError(Code.FORGE_UNSUPPORTED, f"{remote.label} is not on GitHub, Gitea or Forgejo.")
        self._kinds[remote.site] = kind
        return Repository(kind=kind, site=remote.site, path=remote.path)

    @asynccontextmanager
    async def visit(self, repository: Repository, git: Git, visitor: Visitor) -> AsyncIterator[Forge]:
        """`git` must be in the user's repository, and not in a worktree, whose files an agent can change."""
        visitor.authorization = visitor.authorization or await _find_authorization(git, repository)
        async with self._client(_REQUEST_SECONDS) as client:
            api = Rest(client, api_address(repository), visitor, self._limits)
            yield (GitHub if repository.kind == "github" else Gitea)(api, repository)

    async def _probe(self, site: str) -> Literal["github", "gitea"] | None:
        try:
            async with self._client(_PROBE_SECONDS) as client:
                version = await client.get(f"{site}/api/v1/version", follow_redirects=True)
                if re.match(r'{"version":|{"message":"Only signed in user', version.text):
                    return "gitea"
                if "x-github-enterprise-version" in (await client.get(f"{site}/api/v3/meta")).headers:
                    return "github"
        except httpx.HTTPError as error:
            raise rest.unreachable(urlsplit(site).netloc, error) from None
        except httpx.InvalidURL:
            return None
        if version.is_server_error:
            raise CockpitError(
                Code.FORGE_UNAVAILABLE, f"{urlsplit(site).netloc} fails with status {version.status_code}."
            )
        return None

    def _client(self, seconds: float) -> httpx.AsyncClient:
        headers = {"User-Agent": f"cockpit/{__version__}", "Accept": "application/json"}
        return httpx.AsyncClient(verify=self._certificates, timeout=seconds, headers=headers)

    @cached_property
    def _certificates(self) -> ssl.SSLContext:
        return ssl.create_default_context()  # the system's, which has a company's own


def api_address(repository: Repository) -> str:
    if repository.kind == "gitea":
        return f"{repository.site}/api/v1"
    if _is_run_by_github(repository.site):
        return f"https://api.{urlsplit(repository.site).hostname}"
    return f"{repository.site}/api/v3"


def _is_run_by_github(site: str) -> bool:
    host = urlsplit(site).hostname or ""
    return host == "github.com" or host.endswith(".ghe.com")


async def _find_authorization(git: Git, repository: Repository) -> str | None:
    with suppress(TimeoutError):
        async with asyncio.timeout(_LOGIN_SECONDS):
            if repository.kind == "github":
                token = await _token_of_gh(git, repository.site) or (await _login_of_git(git, repository))[1]
                return f"Bearer {token}" if re.fullmatch(r"[!-~]+", token) else None
            user, password = await _login_of_git(git, repository)
            if password:
                return "Basic " + base64.b64encode(f"{user}:{password}".encode(errors="surrogateescape")).decode()
    return None


async def _token_of_gh(git: Git, site: str) -> str | None:
    if not site.startswith("https://"):  # the token was not given for use in the clear
        return None
    with suppress(OSError):
        argv = ["gh", "auth", "token", f"--hostname={urlsplit(site).netloc}"]
        process = await git.process_group.spawn(argv, _withheld_tokens(git, site))
        token, _ = await process.communicate()
        return None if process.returncode else token.decode(errors="replace").strip()
    return None


async def _login_of_git(git: Git, repository: Repository) -> tuple[str, str]:
    with suppress(GitError):
        # A remote's own address may name the user, or hold the password.
        own = (each.url for each in (await remotes.list_remotes(git)).values())
        wanted = f"{repository.site}/{repository.path}"
        url = next((url for url in own if remotes.without_logins(url).lower().startswith(wanted.lower())), wanted)
        quiet = git.with_variables(**_NO_QUESTIONS, **_withheld_tokens(git, repository.site))
        filled = await quiet.run("-c", "credential.interactive=false", "credential", "fill", text=f"url={url}\n\n")
        facts = dict(line.partition("=")[::2] for line in filled.split("\n"))
        return facts.get("username", ""), facts.get("password", "")
    return "", ""


def _withheld_tokens(git: Git, site: str) -> dict[str, str]:
    """gh would hand these out for any host at all, also as git's credential helper."""
    is_meant = git.process_group.environment.get("GH_HOST") == urlsplit(site).netloc
    return {} if is_meant else dict.fromkeys(_FOR_ANY_ENTERPRISE, "")
