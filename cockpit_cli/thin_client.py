"""Sends a command line to the server, which has the parser loaded already, and prints the answer.

Every call of `cockpit` loads this module, so it imports only what Python has at hand. For the same reason it repeats
the variable and file names of `cockpit_server.protocol.home`. It connects over loopback HTTP, or over a task's named
pipes where a sandbox allows no socket.

The request, called the envelope, and its answers only ever gain keys, so that a new client works with an old server:

    {"version", "argv", "directory", "columns", "requestId", "startedAt", "attempt", "isLate", "inputs", "resume"}

Each line of the answer has some of:

    "out", "err"    text for standard output and standard error
    "need"          an input to add to the envelope, which is then sent again; nothing has happened yet
    "resume"        where to go on from, should the connection be cut
    "fallback"      the last line to act on, should the server not come back
    "details"       what to add to the error, should the server stop answering
    "interrupt"     the command lines to run, should the person press ctrl+c
    "pid"           the server's, at once and then every two seconds, as a sign of life
    "local"         run the command in this process
    "exit"          the exit status
"""

# Importing pathlib or contextlib would slow every call.
# ruff: noqa: PTH108, PTH109, PTH110, PTH111, PTH118, PTH123, SIM105

from __future__ import annotations

import _socket  # `socket` itself costs as much as the rest of the call
import errno
import json
import os
import select
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from cockpit_server.protocol.outage import Outage

# Starts the launcher. Neither a task's folder nor its PYTHONPATH may decide what that imports.
# Without the columns for tracebacks, a server's code takes less memory.
PROGRAM = [sys.executable, "-E", "-P", "-Xno_debug_ranges", "-c", "from cockpit_cli.launcher import main; main()"]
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
WAIT_SECONDS = 110  # the default of --timeout: under the two minutes after which agents' shell tools give up
SILENCE_SECONDS = 8  # as in `cockpit_server.protocol.outage`
_STATUS_SECONDS = 2  # a status bar must not stall
_TICK_SECONDS = 0.1
_FOREVER_SECONDS = 10**9
_CHUNK = 1 << 16


class UnreachableError(Exception):
    """The request was not sent."""


class SilenceError(Exception):
    """The server does not answer. `details` are for the error that says so."""

    def __init__(self, details: dict[str, Any] | None) -> None:
        self.details = details or {}


def runs_locally(argv: list[str]) -> bool:
    words = _family_and_verb(argv)
    return not words or not LOCAL_COMMANDS.isdisjoint((words[0], " ".join(words))) or COMPLETION_VARIABLE in os.environ


def own_timeout(argv: list[str]) -> float:
    """For how many seconds the command waits by its nature. With no server there to parse it, this reads the words."""
    words = _family_and_verb(argv)
    if words[:1] == ["events"]:
        return float("inf")
    if not (words[1:] == ["wait"] or words == ["task", "run"] or "--wait" in argv):
        return 0
    parts = [part for word in argv for part in word.split("=", 1)]
    try:
        return float(parts[parts.index("--timeout") + 1])
    except (ValueError, IndexError):
        return WAIT_SECONDS


def _family_and_verb(argv: list[str]) -> list[str]:
    return [
        word
        for before, word in zip(["", *argv], argv, strict=False)
        if word != "--json" and word.partition("=")[0] not in HOST_OPTIONS and before not in HOST_OPTIONS
    ][:2]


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
    kept: dict[str, Any] = {}
    try:
        return _forward(argv, kept)
    except KeyboardInterrupt:
        for command in kept.get("interrupt", ()):
            _forward(command, {})
        raise


def _forward(argv: list[str], kept: dict[str, Any]) -> int | None:
    envelope = new_envelope(argv)
    is_status = _family_and_verb(argv) == ["status"]
    outage = None
    while True:
        unsent = None
        try:
            last = _show_answer(envelope, kept, _STATUS_SECONDS if is_status else SILENCE_SECONDS)
        except UnreachableError as error:
            last, unsent = {}, error
        else:
            envelope["attempt"] += not last
        if "exit" in last or "local" in last:
            return last.get("exit")
        if "need" in last:
            kept.pop("interrupt", None)  # nothing is under way
            envelope["inputs"][last["need"]["name"]] = read_input(last["need"])
            continue
        if is_status:
            return None
        from cockpit_server.protocol.outage import POLL_SECONDS, Outage

        if kept.pop("heard", False) or outage is None:
            outage = Outage(_home(), envelope["startedAt"] + own_timeout(argv))
        if not _should_wait(outage, unsent, was_cut=envelope["attempt"] > 1 or bool(envelope["inputs"])):
            return _give_up(outage, kept)
        envelope["isLate"] = True
        time.sleep(POLL_SECONDS)  # the request id makes it safe to ask again


def _should_wait(outage: Outage, unsent: UnreachableError | None, was_cut: bool) -> bool:
    cause = getattr(unsent.__cause__, "errno", None) if unsent else errno.ECONNRESET
    if cause not in (errno.ENOENT, errno.ENXIO, errno.ECONNREFUSED, errno.ECONNRESET):
        return False  # such as a sandbox's refusal, which the next server would not change
    # A task's folder lasts as long as its processes are kept.
    return outage.awaits_pipe() if os.path.exists(_ipc_folder() or "") else outage.awaits_server(was_cut)


def _give_up(outage: Outage, kept: dict[str, Any]) -> int | None:
    if outage.is_silent:
        raise SilenceError(kept.get("details"))
    if "fallback" not in kept:
        return None
    if reason := outage.reason:
        show({"err": f"cockpit: {reason}\n"})
    show(kept["fallback"])
    return int(kept["fallback"]["exit"])


def _show_answer(envelope: dict[str, Any], kept: dict[str, Any], patience: float) -> dict[str, Any]:
    """Show the answer and return its last line, which is empty if the connection was cut."""
    try:
        for line in exchange(json.dumps({**envelope, "resume": kept.get("resume")}).encode(), patience):
            show(line)
            if "exit" in line or "local" in line or "need" in line:
                return line
            kept.update(line, heard=True)
    except TimeoutError:
        raise SilenceError({"pid": kept.get("pid"), **kept.get("details", {})}) from None
    return {}


def show(line: dict[str, Any]) -> None:
    for key, stream in (("out", sys.stdout), ("err", sys.stderr)):
        if key in line:
            stream.buffer.write(line[key].encode(errors="replace"))
            stream.buffer.flush()


def exchange(envelope: bytes, patience: float) -> Iterator[dict[str, Any]]:
    """The lines of the answer. They just end if the connection is cut, and raise `TimeoutError` after a silence."""
    try:
        return over_loopback(envelope, patience)
    except UnreachableError:
        if not _ipc_folder():
            raise
        return over_pipes(envelope, patience)


def find_server() -> tuple[int, dict[str, str]]:
    """Its port, and the headers that say who calls."""
    identity = _task_identity()
    try:
        with open(os.path.join(_home(), "cli-runtime.json"), "rb") as file:
            address = json.load(file)
        return address["port"], identity or {"Authorization": f"Bearer {address['token']}"}
    except (OSError, ValueError, KeyError) as error:
        raise UnreachableError(str(error)) from error


def over_loopback(envelope: bytes, patience: float = SILENCE_SECONDS) -> Iterator[dict[str, Any]]:
    port, identity = find_server()
    headers = "".join(f"{name}: {value}\r\n" for name, value in identity.items())
    head = f"POST /v1/cli HTTP/1.0\r\nHost: 127.0.0.1\r\n{headers}Content-Length: {len(envelope)}\r\n\r\n"
    connection = None
    try:
        connection = _socket.socket()
        connection.settimeout(patience)
        connection.connect(("127.0.0.1", port))
    except OSError as error:
        if connection:
            connection.close()
        if isinstance(error, TimeoutError):
            raise
        raise UnreachableError(str(error)) from error
    return _http_lines(connection, head.encode(errors="replace") + envelope, patience)


def over_pipes(envelope: bytes, patience: float = SILENCE_SECONDS) -> Iterator[dict[str, Any]]:
    folder = _ipc_folder()
    if not folder or not _task_identity():
        raise UnreachableError("only a task has a file IPC folder")
    request_id = os.urandom(16).hex()
    request, reply = f"{folder}/{request_id}.request", f"{folder}/{request_id}.reply"
    opened, is_sent = [], False
    try:
        opened.append(bell := _open_bell(folder))
        with open(request, "wb") as file:
            file.write(envelope)
        os.mkfifo(reply, 0o600)
        opened.append(answer := os.open(reply, os.O_RDONLY | os.O_NONBLOCK))
        # Until the server has opened its end, a pipe without a writer would read as finished.
        opened.append(os.open(reply, os.O_WRONLY))
        os.write(bell, f"{request_id}\n".encode())
        is_sent = True
        _await_data(answer, patience, check=lambda: os.close(_open_bell(folder)))
        opened.remove(answer)
    except TimeoutError:
        raise
    except OSError as error:
        if is_sent:
            return iter(())  # the server may have read the request before it went
        raise UnreachableError(str(error)) from error
    finally:
        for descriptor in opened:
            os.close(descriptor)
        for path in (request, reply):
            try:
                os.unlink(path)
            except OSError:
                pass
    return map(json.loads, _lines(answer, patience))


def _open_bell(folder: str) -> int:
    """Fails with ENXIO if nobody listens."""
    return os.open(f"{folder}/bell", os.O_WRONLY | os.O_NONBLOCK)


def _home() -> str:
    return os.path.expanduser(os.environ.get("COCKPIT_HOME") or "~/.cockpit")


def _ipc_folder() -> str | None:
    return os.environ.get("AGI_COCKPIT_IPC_DIR")


def _task_identity() -> dict[str, str] | None:
    task_id, token = os.environ.get("AGI_COCKPIT_TASK_ID"), os.environ.get("AGI_COCKPIT_SECRET_TASK_TOKEN")
    if not (task_id or token):
        return None
    if not (task_id and token and (task_id + token).isprintable()):
        raise UnreachableError("the task's identity is incomplete")  # and must never pass for the owner's
    return {"Authorization": f"Bearer {token}", "Cockpit-Task": task_id}


def _http_lines(connection: _socket.socket, request: bytes, patience: float) -> Iterator[dict[str, Any]]:
    try:
        connection.sendall(request)
    except TimeoutError:
        connection.close()
        raise
    except OSError:
        pass  # a refusal may have come before the whole request was sent
    lines = _lines(connection.detach(), patience)
    status = next(lines, b"")
    while next(lines, b"").strip():
        pass
    for line in lines:
        if b" 200 " in status:
            yield json.loads(line)
        elif line.startswith(b'{"ok":false'):
            yield {"out": line.decode() + "\n", "exit": 1}


def _lines(descriptor: int, patience: float) -> Iterator[bytes]:
    """`patience` is for the first of them."""
    pending, has_heartbeat = b"", True
    try:
        while True:
            _await_data(descriptor, patience if has_heartbeat else _FOREVER_SECONDS)
            patience = SILENCE_SECONDS
            if not (chunk := os.read(descriptor, _CHUNK)):
                return
            pending += chunk
            if b"\n" in chunk:
                *lines, pending = pending.split(b"\n")
                has_heartbeat &= b"{}" not in lines  # an older server begins so, and sends no signs of life
                yield from lines
    except ConnectionError:
        return
    finally:
        os.close(descriptor)


def _await_data(descriptor: int, patience: float, check: Callable[[], None] | None = None) -> None:
    """The time is counted in steps, so that a pause of this process is not held against the server."""
    step = _TICK_SECONDS if check else 1
    for _ in range(round(patience / step)):
        if select.select([descriptor], [], [], step)[0]:
            return
        if check:
            check()
    raise TimeoutError


def read_input(need: dict[str, Any]) -> dict[str, Any]:
    """Read what only the caller's process can: its standard input, one of its files, its environment or an answer."""
    if need["kind"] == "environment":
        return {"variables": dict(os.environ)}
    if need["kind"] in ("ask", "secret") and (sys.stdin is None or not sys.stdin.isatty()):
        return {"answer": None}
    if need["kind"] == "secret":
        import getpass

        try:
            return {"answer": getpass.getpass(f"{need['question']}: ")}
        except EOFError:
            return {"answer": None}
    if need["kind"] == "ask":
        show({"out": f"{need['question']} [y/N] "})
        return {"answer": sys.stdin.readline().strip().lower() in ("y", "yes")}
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
