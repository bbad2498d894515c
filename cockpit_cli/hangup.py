"""Ends a client whose terminal is gone."""

import os
import select
import signal
import threading


def signal_when_terminal_closes() -> None:
    """The kernel sends SIGHUP only to the session's leader. One such as `make` does not pass it on, but waits."""
    descriptor = next(filter(os.isatty, (0, 1)), None)
    if descriptor is not None:
        # A copy, so that it stays the terminal whatever becomes of the standard streams.
        threading.Thread(target=_await_hangup, args=(os.dup(descriptor),), name="hangup", daemon=True).start()


def _await_hangup(terminal: int) -> None:
    poller = select.poll()
    poller.register(terminal, 0)  # a hang-up is always reported, and input is not wanted
    if any(events & select.POLLHUP for _, events in poller.poll()):
        os.kill(os.getpid(), signal.SIGHUP)
