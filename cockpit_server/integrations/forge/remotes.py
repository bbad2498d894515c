"""A repository's remotes, as web addresses."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import quote, urlsplit

from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.workspaces.git import Git, printable

_SCP_LIKE = re.compile(r"(?P<login>[^/:]+):(?!//)/?(?P<path>.+)")
_USER_INFO = re.compile(r"(?<=://)[^/\s]*@")


@dataclass(frozen=True)
class Remote:
    name: str
    url: str = field(repr=False)  # it may hold a password
    web: str | None  # None for a folder

    @property
    def site(self) -> str:
        return (self.web or "").rsplit("/", 2)[0]

    @property
    def path(self) -> str:
        return (self.web or "").removeprefix(self.site).removeprefix("/")

    @property
    def label(self) -> str:
        return self.web.partition("://")[2] if self.web else without_logins(self.url)

    def url_of(self, path: str) -> str:
        """Of another repository on the same forge, reached in the same way."""
        return re.sub(r"[^/:]+/[^/]+?(\.git)?/?$", lambda found: path + (found[1] or ""), self.url)


async def list_remotes(git: Git) -> dict[str, Remote]:
    remotes = {}
    for name in (await git.run("remote")).split():
        url = await git.run("remote", "get-url", "--", name)
        remotes[name] = Remote(
            name, url, await _web_address(git, await git.find("config", f"remote.{name}.webUrl") or url)
        )
    if not remotes:
        folder = printable((await git.run("rev-parse", "--absolute-git-dir")).removesuffix("/.git"))
        raise CockpitError(Code.NO_REMOTE, f"{folder} has no remote. Add one there with `git remote add origin URL`.")
    return remotes


def base_remote(remotes: dict[str, Remote]) -> Remote:
    """The one with the issues and pull requests."""
    return remotes.get("upstream") or remotes.get("origin") or next(iter(remotes.values()))


async def push_remote(git: Git, remotes: dict[str, Remote], branch: str) -> Remote:
    chosen = await git.find("config", f"branch.{branch}.pushRemote") or await git.find("config", "remote.pushDefault")
    return remotes.get(chosen or "origin") or base_remote(remotes)


def page_for_opening(remote: Remote, branch: str, said: str) -> str | None:
    """Most forges answer a push with the page on which to open a pull request. `said` is git's output."""
    offered: list[str] = re.findall(r"^remote:\s+(https?://\S+)", without_logins(said), re.MULTILINE)
    return next((url for url in offered if quote(branch, "") in url or branch in url), remote.web)


def without_logins(text: str) -> str:
    return _USER_INFO.sub("", text)


async def _web_address(git: Git, url: str) -> str | None:
    if scp_like := _SCP_LIKE.fullmatch(url):
        url = "ssh://{login}/{path}".format(**scp_like.groupdict())
    with suppress(ValueError):
        parts = urlsplit(without_logins(url))
        path = parts.path.rstrip("/").removesuffix(".git")
        if parts.scheme in ("http", "https") and parts.hostname:
            return f"{parts.scheme}://{parts.netloc.lower()}{path}"
        if parts.scheme in ("ssh", "git") and parts.hostname:
            return f"https://{await _real_host(git, parts.hostname)}{path}"
    return None


async def _real_host(git: Git, name: str) -> str:
    """People with several accounts give a forge other names in their ssh configuration."""
    with suppress(OSError):
        settings, _ = await (await git.process_group.spawn(["ssh", "-G", "--", name])).communicate()
        if found := re.search(r"^hostname (\S+)$", settings.decode(errors="replace"), re.MULTILINE):
            # A dotted name that leads to a mere IP address is the one on the certificate.
            is_address = not re.search(r"[a-z]$", found[1])
            name = name if is_address and "." in name else found[1]
    return "github.com" if name == "ssh.github.com" else name
