"""What a person is told about an approval besides its subject, in the same words wherever it can be decided."""

from collections.abc import Callable

from cockpit_server.protocol.requests import RequestContent, Sandbox
from cockpit_server.protocol.text import visible

WARNING_MARK = "▲"
_SANDBOXES = {Sandbox.NONE: "no sandbox", Sandbox.INSIDE: "inside the sandbox"}


def warning(request: RequestContent) -> str:
    return f"{WARNING_MARK} May leave the sandbox" if request.sandbox is Sandbox.MAY_LEAVE else ""


def sandbox(request: RequestContent) -> str:
    """Where there is no `warning`."""
    return _SANDBOXES.get(request.sandbox, "") if request.sandbox else ""


def paths(request: RequestContent, shorten: Callable[[str], str] = str) -> list[str]:
    """What it acts on, unless its detail or its only diff says just that."""
    named = list(dict.fromkeys([*request.paths, *(change.path for change in request.changes)]))
    is_said = len(named) == 1 and (bool(request.changes) or request.detail == named[0])
    return [] if is_said else [visible(shorten(path)) for path in named]


def in_lines(request: RequestContent) -> list[tuple[str, str]]:
    """For plain output: each line after its subject, with its label."""
    place = " · ".join(filter(None, [visible(request.directory or ""), sandbox(request)]))
    lines = [
        ("in", place),
        *(("on", path) for path in paths(request)),
        ("reason:", visible(request.reason)),
        ("asked:", visible(request.asked_because)),
        ("always:", visible(request.always or "")),
    ]
    return [(label, text) for label, text in lines if text]
