"""HTTP for a forge's API. A login goes only to the address that it was found for."""

import math
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple, TypeVar

import httpx
from pydantic import BaseModel

from cockpit_server.core.store.events import Clock
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.text import one_line

Shape = TypeVar("Shape", bound=BaseModel)

PAGE_SIZE = 100  # GitHub's largest. Gitea gives fewer, and has no ETags
_MOST_PAGES = 200
_KEPT_ANSWERS = 500
_TAIL_BYTES = 512 * 1024
_USUAL_WAIT = 60  # seconds, at a limit that does not say how long it lasts
_LONGEST_WAIT = 2 * 60 * 60


class _Answer(NamedTuple):
    etag: str | None
    body: Any
    next_page: httpx.URL | None


@dataclass
class Visitor:
    """What one task remembers of a forge, in memory alone."""

    authorization: str | None = field(default=None, repr=False)
    answers: dict[httpx.URL, _Answer] = field(default_factory=dict, repr=False)


class RateLimits:
    def __init__(self, now: Clock) -> None:
        self._now = now
        self._until: dict[str, datetime] = {}  # by API

    def require_room(self, api: str) -> None:
        if (until := self._until.get(api)) and (seconds := (until - self._now()).total_seconds()) > 0:
            message = f"{httpx.URL(api).host} takes no more requests until {until.astimezone():%H:%M}."
            raise CockpitError(Code.FORGE_RATE_LIMITED, message, retryAfterSeconds=math.ceil(seconds))

    def note(self, api: str, response: httpx.Response) -> None:
        """Raises if the response is a refusal for that reason."""
        headers, status = response.headers, response.status_code
        is_spent = headers.get("x-ratelimit-remaining") == "0"
        is_refused = status == 429 or (
            status == 403 and (is_spent or "retry-after" in headers or "rate limit" in response.text.lower())
        )
        if not (is_spent or is_refused):
            return
        seconds: float = _USUAL_WAIT
        with suppress(KeyError, ValueError, OverflowError, OSError):
            if "retry-after" in headers:
                seconds = int(headers["retry-after"])
            elif is_spent:
                seconds = (datetime.fromtimestamp(int(headers["x-ratelimit-reset"]), UTC) - self._now()).total_seconds()
        self._until[api] = self._now() + timedelta(seconds=min(max(seconds, 1), _LONGEST_WAIT))
        if is_refused:
            self.require_room(api)


class Rest:
    def __init__(self, client: httpx.AsyncClient, api: str, visitor: Visitor, limits: RateLimits) -> None:
        self._client, self._api, self._visitor, self._limits = client, api, visitor, limits
        self._host = httpx.URL(api).host

    @property
    def is_logged_in(self) -> bool:
        return self._visitor.authorization is not None

    async def get(self, shape: type[Shape], path: str) -> Shape:
        with self._naming_failures():
            return shape.model_validate((await self._get(httpx.URL(self._api + path))).body)

    async def get_all(self, shape: type[Shape], path: str, within: str | None = None, **query: str) -> list[Shape]:
        """Every page of a list, which may be `within` a field of the answer."""
        items: list[Shape] = []
        with self._naming_failures():
            url: httpx.URL | None = httpx.URL(
                self._api + path, params={"per_page": PAGE_SIZE, "limit": PAGE_SIZE, **query}
            )
            for _ in range(_MOST_PAGES):
                if url is None:
                    return items
                _, body, url = await self._get(url)
                items += map(shape.model_validate, (dict(body).get(within) if within else body) or [])
        raise CockpitError(Code.FORGE_REFUSED, f"{self._host} has more than {_MOST_PAGES} pages of {path}.")

    async def send(self, shape: type[Shape], method: str, path: str, fields: Mapping[str, object]) -> Shape:
        with self._naming_failures():
            async with self._request(method, httpx.URL(self._api + path), json=fields) as response:
                await response.aread()
            return shape.model_validate(response.json())

    async def tail(self, path: str, *, is_page: bool = False) -> str | None:
        """The end of a text file. The path of a page is from the root of the API's host."""
        kept, url = b"", httpx.URL(self._api).copy_with(path=path) if is_page else httpx.URL(self._api + path)
        with self._naming_failures():
            async with self._request("GET", url) as response:
                if "html" in response.headers.get("content-type", ""):  # it asks for a login
                    return None
                async for chunk in response.aiter_bytes():
                    kept = (kept + chunk)[-_TAIL_BYTES:]
        return kept.decode("utf-8-sig", errors="replace")

    async def _get(self, url: httpx.URL) -> _Answer:
        answers = self._visitor.answers
        known = answers.get(url)
        async with self._request("GET", url, known and known.etag) as response:
            await response.aread()
        # Only the query of a link is followed, so that the login stays where it belongs.
        link = response.links.get("next", {}).get("url")
        next_page = url.copy_with(query=httpx.URL(link).query) if link else None
        if known and response.status_code == 304:
            return known._replace(next_page=next_page or known.next_page)
        answer = _Answer(response.headers.get("etag"), response.json(), next_page)
        answers.pop(url, None)
        # A last page that is full stays the same when another begins after it.
        if answer.etag and (next_page or not _is_full(answer.body)):
            answers[url] = answer
            if len(answers) > _KEPT_ANSWERS:
                del answers[next(iter(answers))]
        return answer

    @asynccontextmanager
    async def _request(
        self, method: str, url: httpx.URL, etag: str | None = None, json: object = None
    ) -> AsyncIterator[httpx.Response]:
        self._limits.require_room(self._api)
        # On a redirect to another origin, httpx leaves out the Authorization header.
        given = {"Authorization": self._visitor.authorization, "If-None-Match": etag}
        headers = {name: value for name, value in given.items() if value}
        async with self._client.stream(method, url, headers=headers, json=json, follow_redirects=True) as response:
            if response.is_error:
                await response.aread()
            self._limits.note(self._api, response)
            if response.is_error:
                raise self._refusal(response)
            yield response

    def _refusal(self, response: httpx.Response) -> CockpitError:
        status, said = response.status_code, _complaint(response)
        if status == 401:
            self._visitor.authorization = None  # so that it is looked up again
            return login_required(self._host)
        if status in (404, 410):
            hint = "" if self.is_logged_in else " No login was found for it."
            return CockpitError(Code.FORGE_NOT_FOUND, f"{self._host} does not show {response.url.path}.{hint}")
        if status >= 500:
            return CockpitError(Code.FORGE_UNAVAILABLE, f"{self._host} fails with status {status}.")
        return CockpitError(Code.FORGE_REFUSED, f"{self._host} refuses: {said or f'status {status}'}")

    @contextmanager
    def _naming_failures(self) -> Iterator[None]:
        try:
            yield
        except httpx.HTTPError as error:
            raise unreachable(self._host, error) from None
        except (ValueError, TypeError, httpx.InvalidURL):
            raise CockpitError(Code.FORGE_UNAVAILABLE, f"The answer of {self._host} cannot be read.") from None


def login_required(host: str) -> CockpitError:
    message = f"There is no working login for {host}. Use `gh auth login`, or give git's credential helper a token."
    return CockpitError(Code.FORGE_LOGIN_REQUIRED, message)


def unreachable(host: str, error: httpx.HTTPError) -> CockpitError:
    # Other errors may quote the request's headers.
    reason = f": {one_line(str(error), 200)}" if isinstance(error, httpx.ConnectError) and str(error) else ""
    return CockpitError(Code.FORGE_UNAVAILABLE, f"{host} cannot be reached{reason}.")


def _is_full(body: object) -> bool:
    return isinstance(body, list) and len(body) == PAGE_SIZE


def _complaint(response: httpx.Response) -> str:
    with suppress(ValueError, TypeError, AttributeError):
        body = response.json()
        details = [
            each.get("message") or f"{each.get('field')} is {each.get('code')}" if isinstance(each, dict) else each
            for each in body.get("errors") or []
        ]
        return one_line(": ".join(filter(None, [body.get("message"), *details])), 300)
    return ""
