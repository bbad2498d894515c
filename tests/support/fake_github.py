"""A stand-in for a GitHub Enterprise Server on loopback, with real git behind it.

githubkit's models are generated from GitHub's published OpenAPI description. Each answer here is built from one and
validated by it, each request body is validated by one, and each path must be one that githubkit calls.
"""

import asyncio
import base64
import hashlib
import itertools
import json
import os
import re
import ssl
import subprocess
import types
import typing
from asyncio.subprocess import PIPE
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from functools import cache
from importlib import import_module
from ipaddress import ip_address
from pathlib import Path

from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from pydantic import BaseModel

from tests.support.repositories import sh

REPOSITORY = "acme/shop"
TOKEN = "ghp_dummy0000000000000000"
_SCHEMAS = "githubkit_schemas.v2022_11_28"  # the version that a request gets if it names none
_MOMENT = "2026-03-02T09:30:00Z"
_PLAIN = {str: "", int: 1, float: 1.0, bool: False, datetime: _MOMENT, date: _MOMENT[:10]}


def schema(name):
    return getattr(import_module(f"{_SCHEMAS}.models"), name)


def example(model, given):
    """`given`, with all else that the model requires. A field that it does not have is an error."""
    fields = {info.alias or name: info for name, info in model.model_fields.items()}
    assert given.keys() <= fields.keys(), f"{model.__name__} has no {given.keys() - fields.keys()}"
    wanted = {name: info for name, info in fields.items() if name in given or info.is_required()}
    return {name: _value(info.annotation, given.get(name, ...)) for name, info in wanted.items()}


def _value(kind, given):
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is typing.Annotated:
        return _value(arguments[0], given)
    if origin in (typing.Union, types.UnionType):
        if given is None or (given is ... and types.NoneType in arguments):
            return None
        return _value(
            next(each for each in arguments if each is not types.NoneType and "UNSET" not in str(each)), given
        )
    if origin is list:
        return [] if given is ... else [_value(arguments[0], each) for each in given]
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return example(kind, {} if given is ... else given)
    if given is not ...:
        return given
    return arguments[0] if origin is typing.Literal else _PLAIN[kind]


def valid(name, given):
    whole = example(schema(name), given)
    schema(name).model_validate_json(json.dumps(whole), strict=True)
    return whole


@cache
def _published_routes():
    folder = Path(import_module(_SCHEMAS).__file__).with_name("rest")
    source = "".join((folder / f"{name}.py").read_text() for name in ("actions", "checks", "issues", "pulls", "repos"))
    return set(re.findall(r"^ {8}([A-Z]+) (/repos/\S+)$", source, re.MULTILINE))


@dataclass
class Item:
    """An issue, or with a `branch` a pull request."""

    number: int
    title: str
    body: str | None
    branch: str | None = None
    source: str | None = REPOSITORY
    base: str = "main"
    state: str = "open"
    is_merged: bool = False
    draft: bool = False
    comments: list = field(default_factory=list)
    reviews: list = field(default_factory=list)
    on_lines: list = field(default_factory=list)


class FakeGitHub:
    def __init__(self, folder):
        self.folder = folder
        self.items = {}
        self.access = {"ada": "admin", "wanda": "write", "rita": "read"}  # of anybody else, it does not tell
        self.check_runs, self.statuses, self.logs = [], [], {}
        self.requests = []  # to its API: method, path and status
        self.sent_to_storage = []  # the Authorization header of each download from the other origin
        self.fault = lambda request: None  # may return a response to give instead
        self.is_recognisable = True
        self.bugs = []
        self._ids = itertools.count(100)

    def git(self, script, repository=REPOSITORY):
        return sh(self.folder / f"{repository}.git", script)

    def adopt(self, machine, repository):
        """Make it the repository's origin, with the login in git's own store."""
        sh(repository, f"git clone -q --bare . {self.folder}/{REPOSITORY}.git")
        sh(
            repository,
            f"git remote add origin {self.url}/{REPOSITORY}.git; git update-ref refs/remotes/origin/main HEAD",
        )
        sh(repository, "git config --global credential.helper store")
        (machine.home / ".git-credentials").write_text(self.url.replace("//", f"//ada:{TOKEN}@") + "\n")

    def add(self, title, body=None, **more):
        item = self.items[len(self.items) + 1] = Item(len(self.items) + 1, title, body, **more)
        return item

    def head(self, item):
        return self.git(f"git rev-parse refs/heads/{item.branch}", item.source)

    def comment(self, item, login, body):
        item.comments.append({"id": next(self._ids), "user": {"login": login}, "body": body})

    def review(self, item, login, state, body="", on_line=None):
        review = {"id": next(self._ids), "user": {"login": login}, "body": body}
        item.reviews.append({**review, "state": state})
        if on_line:
            place = {"path": "app.py", "line": 3, "pull_request_review_id": review["id"]}
            item.on_lines.append({**review, "id": next(self._ids), "body": on_line, **place})

    def check(self, item, name, conclusion, log=None):
        """A job of Actions on the present head. It replaces an earlier run of that job."""
        run = {"id": next(self._ids), "name": name, "head_sha": self.head(item), "app": {"slug": "github-actions"}}
        self.check_runs = [old for old in self.check_runs if (old["name"], old["head_sha"]) != (name, run["head_sha"])]
        self.check_runs.append(
            {**run, "conclusion": conclusion, "status": "completed" if conclusion else "in_progress"}
        )
        self.logs[run["id"]] = log

    def application(self):
        application = web.Application(middlewares=[self._guard])
        for method, path, handler in (
            ("GET", "", self._repository),
            ("GET", "/issues/{issue_number}", self._issue),
            ("GET", "/issues/{issue_number}/comments", self._listing("IssueComment", "comments")),
            ("GET", "/pulls", self._pulls),
            ("POST", "/pulls", self._open),
            ("GET", "/pulls/{pull_number}", self._pull),
            ("PATCH", "/pulls/{pull_number}", self._edit),
            ("GET", "/pulls/{pull_number}/reviews", self._listing("PullRequestReview", "reviews")),
            ("GET", "/pulls/{pull_number}/comments", self._listing("PullRequestReviewComment", "on_lines")),
            ("GET", "/commits/{ref}/check-runs", self._check_runs),
            ("GET", "/commits/{ref}/status", self._status),
            ("GET", "/collaborators/{username}/permission", self._permission),
            ("GET", "/actions/jobs/{job_id}/logs", self._log),
        ):
            route = "/repos/{owner}/{repo}" + path
            assert (method, route) in _published_routes()
            application.router.add_route(method, "/api/v3" + route, handler)
        application.router.add_get("/api/v3/meta", self._meta)
        application.router.add_get("/storage/{job_id}", self._download)
        application.router.add_route("*", r"/{owner}/{repo}.git/{rest:.*}", self._git)
        return application

    @web.middleware
    async def _guard(self, request, handler):
        is_api = request.path.startswith("/api/v3/repos/")
        try:
            if is_api and request.headers.get("Authorization") not in (None, f"Bearer {TOKEN}"):
                response = _error(401, "Bad credentials")
            elif is_api and "Authorization" not in request.headers:
                response = _error(404, "Not Found")  # the repository is private
            elif (response := self.fault(request) if is_api else None) is None:
                response = await handler(request)
        except web.HTTPNotFound:
            response = _error(404, "Not Found")
        except Exception as error:
            self.bugs.append(error)
            raise
        if request.path.startswith("/api/"):
            assert is_api or "Authorization" not in request.headers
            if request.method == "GET" and response.status == 200:
                response.headers["ETag"] = etag = f'W/"{hashlib.sha256(response.body).hexdigest()}"'
                if request.headers.get("If-None-Match") == etag:
                    response = web.Response(status=304, headers={"ETag": etag})
            self.requests.append((request.method, request.path, response.status))
        return response

    def _item(self, request):
        number = int(request.match_info.get("issue_number") or request.match_info["pull_number"])
        if number not in self.items:
            raise web.HTTPNotFound
        return self.items[number]

    def _about(self, item):
        page = f"{self.url}/{REPOSITORY}/{'pull' if item.branch else 'issues'}/{item.number}"
        about = {name: getattr(item, name) for name in ("number", "title", "body", "state")}
        return {**about, "html_url": page, "user": {"login": "rita"}}

    def _as_pull(self, name, item):
        head = {"ref": item.branch, "sha": self.head(item), "repo": {"full_name": item.source}}
        ends = {"head": head, "base": {"ref": item.base, "repo": {"full_name": REPOSITORY}}}
        return valid(
            name, {**self._about(item), **ends, "draft": item.draft, "merged_at": _MOMENT if item.is_merged else None}
        )

    def _page(self, request, items, wrap):
        """As on GitHub, a link has another path than the request."""
        page, size = int(request.query.get("page", 1)), int(request.query.get("per_page", 30))
        response = web.json_response(wrap(items[(page - 1) * size : page * size]))
        if len(items) > page * size:
            following = request.url.with_path("/api/v3/repositories/1").with_query({**request.query, "page": page + 1})
            response.headers["Link"] = f'<{following}>; rel="next"'
        return response

    def _listing(self, name, attribute):
        async def handler(request):
            items = getattr(self._item(request), attribute)
            return self._page(request, items, lambda page: [valid(name, each) for each in page])

        return handler

    async def _meta(self, request):
        headers = {"X-GitHub-Enterprise-Version": "3.19.0"} if self.is_recognisable else {}
        return web.json_response(valid("ApiOverview", {}), headers=headers)

    async def _repository(self, request):
        return web.json_response(valid("FullRepository", {"full_name": REPOSITORY, "default_branch": "main"}))

    async def _issue(self, request):
        item = self._item(request)
        return web.json_response(valid("Issue", self._about(item) | ({"pull_request": {}} if item.branch else {})))

    async def _pull(self, request):
        return web.json_response(self._as_pull("PullRequest", self._item(request)))

    async def _pulls(self, request):
        wanted = (request.query["state"], request.query["head"])
        found = [
            each for each in self.items.values() if (each.state, f"{each.source.split('/')[0]}:{each.branch}") == wanted
        ]
        return self._page(request, found, lambda page: [self._as_pull("PullRequestSimple", each) for each in page])

    async def _open(self, request):
        fields = await request.json()
        schema("ReposOwnerRepoPullsPostBody").model_validate(fields, extra="forbid")
        if not self.git(f"git branch --list {fields['base']}"):
            errors = [{"resource": "PullRequest", "field": "base", "code": "invalid"}]
            return web.json_response(
                valid("ValidationError", {"message": "Validation Failed", "errors": errors}), status=422
            )
        owner, _, branch = fields.pop("head").rpartition(":")
        item = self.add(branch=branch, source=f"{owner}/shop" if owner else REPOSITORY, **fields)
        return web.json_response(self._as_pull("PullRequest", item), status=201)

    async def _edit(self, request):
        fields = await request.json()
        schema("ReposOwnerRepoPullsPullNumberPatchBody").model_validate(fields, extra="forbid")
        vars(self._item(request)).update(fields)
        return await self._pull(request)

    async def _check_runs(self, request):
        runs = [run for run in self.check_runs if run["head_sha"] == request.match_info["ref"]]
        name = "ReposOwnerRepoCommitsRefCheckRunsGetResponse200"
        return self._page(request, runs, lambda page: valid(name, {"total_count": len(runs), "check_runs": page}))

    async def _status(self, request):
        counted = {"total_count": len(self.statuses)}
        return self._page(
            request, self.statuses, lambda page: valid("CombinedCommitStatus", {**counted, "statuses": page})
        )

    async def _permission(self, request):
        if (permission := self.access.get(request.match_info["username"])) is None:
            return _error(403, "Must have push access to view collaborator permission.")
        return web.json_response(valid("RepositoryCollaboratorPermission", {"permission": permission}))

    async def _log(self, request):
        if self.logs[int(request.match_info["job_id"])] is None:
            raise web.HTTPNotFound
        return web.Response(status=302, headers={"Location": f"{self.storage}/storage/{request.match_info['job_id']}"})

    async def _download(self, request):
        self.sent_to_storage.append(request.headers.get("Authorization"))
        lines = self.logs[int(request.match_info["job_id"])].split("\n")
        return web.Response(text="\ufeff" + "".join(f"2026-03-02T09:30:00.1234567Z {line}\r\n" for line in lines))

    async def _git(self, request):
        if request.headers.get("Authorization") != "Basic " + base64.b64encode(f"ada:{TOKEN}".encode()).decode():
            return web.Response(status=401, headers={"WWW-Authenticate": 'Basic realm="GitHub"'})
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "ada",
            "REQUEST_METHOD": request.method,
            "PATH_INFO": request.path,
            "QUERY_STRING": request.query_string,
            "CONTENT_TYPE": request.content_type,
        }
        backend = await asyncio.create_subprocess_exec(
            "git", "http-backend", env=variables, stdin=PIPE, stdout=PIPE, stderr=subprocess.DEVNULL
        )
        head, _, body = (await backend.communicate(await request.read()))[0].partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        return web.Response(status=int(headers.pop("Status", "200")[:3]), headers=headers, body=body)


def _error(status, message, **headers):
    return web.json_response(valid("BasicError", {"message": message}), status=status, headers=headers)


def rate_limited(until):
    headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(until.timestamp()))}
    return _error(403, "API rate limit exceeded", **headers)


def _certify(file):
    key, name, now = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string("CN=fake"),
        datetime.now(UTC),
    )
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False)
    pem, pkcs8 = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    file.write_bytes(
        builder.sign(key, hashes.SHA256()).public_bytes(pem)
        + key.private_bytes(pem, pkcs8, serialization.NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file)
    return context


@asynccontextmanager
async def running_github(machine):
    """The machine trusts its certificate from now on."""
    github = FakeGitHub(machine.root / "github")
    github.folder.mkdir()
    context = _certify(certificate := github.folder / "certificate.pem")
    os.environ.update(SSL_CERT_FILE=str(certificate), GIT_SSL_CAINFO=str(certificate))
    runner = web.AppRunner(github.application(), access_log=None)
    await runner.setup()
    try:
        for _ in range(2):
            await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=context).start()
        github.url, github.storage = (f"https://127.0.0.1:{port}" for _, port in runner.addresses)
        yield github
    finally:
        await runner.cleanup()
    assert not github.bugs
