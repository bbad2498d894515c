"""The two ways to the server: loopback HTTP, and a task's named pipes where its sandbox allows no socket.

The variable and file names are those of `cockpit_server.protocol.home`, which is too slow to import here.
"""

# ruff: noqa: PTH, SIM105 - pathlib and contextlib would slow every call

from __future__ import annotations

import _socket  # `socket` itself costs as much as the rest of the call
import json
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

RECOVERY_SECONDS = 20
_CHUNK = 1 << 16


class UnreachableError(Exception):
    """The request was not sent."""


def exchange(envelope: bytes) -> Iterator[dict[str, Any]]:
    """The lines of the answer. They just end if the connection is cut."""
    try:
        return over_loopback(envelope)
    except UnreachableError:
        return over_pipes(envelope)


def server_may_return() -> bool:
    """A server that crashed leaves its address behind; one that was stopped does not."""
    return os.path.exists(_address_file())


def find_server() -> tuple[int, dict[str, str]]:
    """Its port, and the headers that say who calls."""
    identity = _task_identity()
    try:
        with open(_address_file(), "rb") as file:
            address = json.load(file)
        return address["port"], identity or {"Authorization": f"Bearer {address['token']}"}
    except (OSError, ValueError, KeyError) as error:
        raise UnreachableError(str(error)) from error


def over_loopback(envelope: bytes) -> Iterator[dict[str, Any]]:
    port, identity = find_server()
    headers = "".join(f"{name}: {value}\r\n" for name, value in identity.items())
    head = f"POST /v1/cli HTTP/1.0\r\nHost: 127.0.0.1\r\n{headers}Content-Length: {len(envelope)}\r\n\r\n"
    connection = None
    try:
        connection = _socket.socket()
        connection.connect(("127.0.0.1", port))
    except OSError as error:
        if connection:
            connection.close()
        raise UnreachableError(str(error)) from error
    return _http_lines(connection, head.encode(errors="replace") + envelope)


def over_pipes(envelope: bytes) -> Iterator[dict[str, Any]]:
    folder = os.environ.get("AGI_COCKPIT_IPC_DIR")
    if not folder or not _task_identity():
        raise UnreachableError("only a task has a file IPC folder")
    request_id = os.urandom(16).hex()
    request, reply = f"{folder}/{request_id}.request", f"{folder}/{request_id}.reply"
    opened = []
    try:
        opened.append(bell := os.open(f"{folder}/bell", os.O_WRONLY | os.O_NONBLOCK))  # fails if nobody listens
        with open(request, "wb") as file:
            file.write(envelope)
        os.mkfifo(reply, 0o600)
        answer = os.open(reply, os.O_RDONLY | os.O_NONBLOCK)
        # Until the server has opened its end, a pipe without a writer would read as finished.
        opened.append(os.open(reply, os.O_WRONLY))
        os.write(bell, f"{request_id}\n".encode())
        import select

        if not select.select([answer], [], [], RECOVERY_SECONDS)[0]:
            raise OSError("the server did not answer")
    except OSError as error:
        raise UnreachableError(str(error)) from error
    finally:
        for descriptor in opened:
            os.close(descriptor)
        for path in (request, reply):
            if os.path.lexists(path):
                os.unlink(path)
    os.set_blocking(answer, True)
    return (json.loads(line) for line in _lines(answer))


def _address_file() -> str:
    return os.path.join(os.path.expanduser(os.environ.get("COCKPIT_HOME") or "~/.cockpit"), "cli-runtime.json")


def _task_identity() -> dict[str, str] | None:
    task_id, token = os.environ.get("AGI_COCKPIT_TASK_ID"), os.environ.get("AGI_COCKPIT_SECRET_TASK_TOKEN")
    if not (task_id or token):
        return None
    if not (task_id and token and (task_id + token).isprintable()):
        raise UnreachableError("the task's identity is incomplete")  # and must never pass for the owner's
    return {"Authorization": f"Bearer {token}", "Cockpit-Task": task_id}


def _http_lines(connection: _socket.socket, request: bytes) -> Iterator[dict[str, Any]]:
    try:
        connection.sendall(request)
    except OSError:
        pass  # a refusal may have come before the whole request was sent
    lines = _lines(connection.detach())
    status = next(lines, b"")
    while next(lines, b"").strip():
        pass
    for line in lines:
        if b" 200 " in status:
            yield json.loads(line)
        elif line.startswith(b'{"ok":false'):
            yield {"out": line.decode(), "exit": 1}


def _lines(descriptor: int) -> Iterator[bytes]:
    with open(descriptor, "rb", buffering=_CHUNK) as stream:
        try:
            yield from (line for line in stream if line.endswith(b"\n"))
        except OSError:
            return


def supply(need: dict[str, Any]) -> dict[str, Any]:
    if need["kind"] == "environment":
        return {"variables": dict(os.environ)}
    import binascii  # few commands need it, and every command loads this module

    try:
        # One byte past the limit shows that it is exceeded, without reading on.
        if need["kind"] == "file":
            with open(need["path"], "rb") as file:
                content = file.read(need["limit"] + 1)
        else:
            content = b"" if sys.stdin is None or sys.stdin.isatty() else sys.stdin.buffer.read(need["limit"] + 1)
    except OSError as error:
        return {"error": error.strerror}
    return {"base64": binascii.b2a_base64(content, newline=False).decode()}
