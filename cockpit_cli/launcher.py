"""Forwards a command line to the server, which has the parser loaded already.

Agents call `cockpit` all the time, so this package imports only what Python has at hand or loads at once.

The envelope and its answers only ever gain keys, so that a new launcher works with an old server:

    {"version", "argv", "directory", "columns", "requestId", "startedAt", "attempt", "inputs", "resume"}

Each line of the answer has some of:

    "out", "err"    text for standard output and standard error
    "need"          an input to add to the envelope, which is then sent again; nothing has happened yet
    "resume"        where to go on from, should the connection be cut
    "fallback"      the last line to act on, should the server not come back
    "local"         run the command in this process
    "exit"          the exit status
"""

from __future__ import annotations

import gc
import json
import os
import sys
import time

from cockpit_cli.thin_client import RECOVERY_SECONDS, UnreachableError, exchange, server_may_return

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Starts this launcher. Neither a task's folder nor its PYTHONPATH may decide what that imports.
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
_INTERRUPTED, _BROKEN_PIPE = 130, 141


def main() -> None:
    argv = sys.argv[1:]
    if argv[:2] == CHANNEL:
        del argv[:2]
    if argv == ["bridge"]:
        from cockpit_cli.bridge import serve_link

        sys.exit(serve_link())
    try:
        status = None if _is_local(argv) else forward(argv)
        if status is None and argv == ["status"]:
            status = 0  # a status bar asks every few seconds, so no server must cost neither an error nor Typer
        elif status is None:
            status = _run_here(argv)
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except BrokenPipeError:
        os._exit(_BROKEN_PIPE)  # an ordinary exit would flush, and fail again
    sys.exit(status)


def _run_here(argv: list[str]) -> int:
    gc.set_threshold(50_000)  # at the usual 700, collecting takes a third of the time to load the rest
    is_bare = not argv and COMPLETION_VARIABLE not in os.environ
    if is_bare and os.isatty(0) and os.isatty(1) and (directory := _current_directory()):
        from cockpit_cli.app import open_app

        return open_app(directory)
    from cockpit_cli.local import run_locally

    return run_locally(argv)


def _is_local(argv: list[str]) -> bool:
    words = [
        word
        for before, word in zip(["", *argv], argv, strict=False)
        if word != "--json" and word.partition("=")[0] not in HOST_OPTIONS and before not in HOST_OPTIONS
    ][:2]
    return not words or not LOCAL_COMMANDS.isdisjoint((words[0], " ".join(words))) or COMPLETION_VARIABLE in os.environ


def _current_directory() -> str | None:
    try:
        return os.getcwd()
    except OSError:
        return None


def new_envelope(argv: list[str]) -> dict[str, Any]:
    return {
        "version": ENVELOPE_VERSION,
        "argv": argv,
        "directory": _current_directory(),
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
            last = _exchange(envelope, kept)
        except UnreachableError:
            last = {}
        else:
            if last or kept.pop("heard", False) or not deadline:
                deadline = time.monotonic() + RECOVERY_SECONDS
            envelope["attempt"] += not last
        if "exit" in last or "local" in last:
            return last.get("exit")
        if "need" in last:
            from cockpit_cli.thin_client import supply

            envelope["inputs"][last["need"]["name"]] = supply(last["need"])
        elif time.monotonic() < deadline and server_may_return():
            time.sleep(0.1)  # the request id makes it safe to ask again
        elif "fallback" in kept:
            show(kept["fallback"])
            return int(kept["fallback"]["exit"])
        else:
            return None


def _exchange(envelope: dict[str, Any], kept: dict[str, Any]) -> dict[str, Any]:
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
