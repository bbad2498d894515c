"""The entry point. It forwards a command line to the server if it can, and otherwise runs it in this process.

Agents call `cockpit` all the time, so everything but `thin_client` is imported only when it is needed.
"""

import atexit
import gc
import os
import sys

from cockpit_cli.thin_client import CHANNEL, COMPLETION_VARIABLE, SilenceError, current_directory, forward, runs_locally

_INTERRUPTED, _BROKEN_PIPE = 130, 141
_GC_THRESHOLD = 50_000  # at the usual 700, collecting takes a third of the time to load the rest


def main() -> None:
    argv = sys.argv[1:]
    if argv[:2] == CHANNEL:
        del argv[:2]
    if argv == ["bridge"]:
        from cockpit_cli.bridge import serve_link

        sys.exit(serve_link())
    try:
        if argv == ["serve", "--detached"]:
            sys.exit(_serve_detached())
        status = None if runs_locally(argv) else _forward(argv)
        if status is None and argv == ["status"]:
            status = 0  # a status bar asks every few seconds, so no server must cost neither an error nor Typer
        elif status is None:
            status = _run_here(argv)
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except BrokenPipeError:
        os._exit(_BROKEN_PIPE)  # an ordinary exit would flush, and fail again
    sys.exit(status)


def _forward(argv: list[str]) -> int | None:
    try:
        return forward(argv)
    except SilenceError as silence:
        if argv == ["status"]:
            return None
        from cockpit_cli.local import report_silence

        return report_silence(argv, silence.details)


def _collect_less() -> None:
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(gc.freeze)  # taking the loaded classes apart at the end would add a fifth to a command's time


def _serve_detached() -> int:
    """What the app, `serve --detach` and a host start. The parser for local commands would stay in its memory."""
    _collect_less()
    # aiohttp keeps a few callbacks in such lists. Their optional extension would load all of the C++ library.
    sys.modules["frozenlist._frozenlist"] = None  # type: ignore[assignment]
    from cockpit_cli.serve import serve_detached

    return serve_detached()


def _run_here(argv: list[str]) -> int:
    _collect_less()
    is_bare = not argv and COMPLETION_VARIABLE not in os.environ
    if is_bare and os.isatty(0) and os.isatty(1) and (directory := current_directory()):
        from cockpit_cli.app import open_app

        return open_app(directory)
    from cockpit_cli.local import run_locally

    return run_locally(argv)
