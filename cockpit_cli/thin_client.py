"""Sends a command line to the server, which has the parser loaded already, and prints the answer.

Every call of `cockpit` loads this module, so it imports only what Python has at hand. For the same reason it repeats
the variable and file names of `cockpit_server.protocol.home`. It connects over loopback HTTP, or over a task's named
pipes where a sandbox allows no socket.

The request, called the envelope, and its answers only ever gain keys, so that a new client works with an old server:

    {"version", "argv", "directory", "columns", "requestId", "startedAt", "attempt", "inputs", "resume"}

Each line of the answer has some of:

    "out", "err"    text for standard output and standard error
    "need"          an input to add to the envelope, which is then sent again; nothing has happened yet
    "resume"        where to go on from, should the connection be cut
    "fallback"      the last line to act on, should the server not come back
    "local"         run the command in this process
    "exit"          the exit status
"""

# Importing pathlib or contextlib would slow every call.
# ruff: noqa: PTH108, PTH109, PTH110, PTH111, PTH118, PTH123, SIM105

from __future__ import annotations

import _socket  # `socket` itself costs as much as the rest of the call
import json
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

# Starts the launcher. Neither a task's folder nor its PYTHONPATH may decide what that imports.
PROGRAM = [sys.executable, "-E", "-P", "-c", "from cockpit_cli.launcher import main; main()"]
ENVELOPE_VERSION = 1
COMPLETION_VARIABLE = "_COCKPIT_COMPLETE"
# What `cockpit_cli.local` declares: a command, or a verb of a family whose other verbs are forwarded.
LOCAL_COMMANDS = {
    *("--help", "--in-process", "--version", "completion", "demo", "doctor", "help", "mcp", "monitor", "serve", "stop"),
    *("backup", "restart", "restore"),
    *("accounts login", "task attach", "task takeover", "task watch"),
}
CHANNEL = ["--channel", "production"]  # scripts name it, and there is no other
HOST_OPTIONS = ("--host", "--port", "--https")  # they may stand anywhere
RECOVERY_SECONDS = 20
_CHUNK = 1 << 16


class UnreachableError(Exception):
    """The request was not sent."""


def runs_locally(argv: list[str]) -> bool:
    words = [
        word
        for before, word in zip(["", *argv], argv, strict=False)
        if word != "--json" and word.partition("=")[0] not in HOST_OPTIONS and before not in HOST_OPTIONS
    ][:2]
    return not words or not LOCAL_COMMANDS.isdisjoint((words[0], " ".join(words))) or COMPLETION_VARIABLE in os.environ


def current_directory() -> str | None:
    try:
        return os.getcwd()
    except OSError:
        return None


def new_envelope(argv: list[str]) -> dict[str, Any]:
    return {
        "version": ENVELOPE_VERSION,
        "argv": argv,
        "directory": current_directory(),
        "columns": os.get_terminal_size(1).columns or 80 if os.isatty(1) else None,
        "requestId": os.urandom(16).hex(),
        "startedAt": time.time(),
        "attempt": 1,
        "inputs": {},
    }


def forward(argv: list[str]) -> int | None:
    """The exit status; or None if this process must run the command itself, as it must to say "not running"."""
    envelope = new_envelope(argv)
    kept: dict[str, Any] = {}
    deadline = 0.0
    while True:
        try:
            last = _show_answer(envelope, kept)
        except UnreachableError:
            last = {}
        else:
            if last or kept.pop("heard", False) or not deadline:
                deadline = time.monotonic() + RECOVERY_SECONDS
            envelope["attempt"] += not last
        if "exit" in last or "local" in last:
            return last.get("exit")
        if "need" in last:
            envelope["inputs"][last["need"]["name"]] = read_input(last["need"])
        elif time.monotonic() < deadline and server_may_return():
            time.sleep(0.1)  # the request id makes it safe to ask again
        elif "fallback" in kept:
            show(kept["fallback"])
            return int(kept["fallback"]["exit"])
        else:
            return None


def _show_answer(envelope: dict[str, Any], kept: dict[str, Any]) -> dict[str, Any]:
    """Show the answer and return its last line, which is empty if the connection was cut."""
    for line in exchange(json.dumps({**envelope, "resume": kept.get("resume")}).encode()):
        show(line)
        if "exit" in line or "local" in line or "need" in line:
            return line
        kept.update(line, heard=True)
    return {}


def show(line: dict[str, Any]) -> None:
    for key, stream in (("out", sys.stdout), ("err", sys.stderr)):
        if key in line:
            stream.buffer.write(line[key].encode(errors="replace"))
            stream.buffer.flush()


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


def read_input(need: dict[str, Any]) -> dict[str, Any]:
    """Read what only the caller's process can: its standard input, one of its files or its environment."""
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
