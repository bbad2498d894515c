"""Find and end groups of processes.

The kernel's process groups are not enough, because `setsid` leaves them. A process is a member if it inherited
the group's marker variable, it is in the session of a recorded root, or it descends from another member.
"""

import os
import signal
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

MARKER_VARIABLE = "COCKPIT_PROCESS_FAMILY"
GRACE_SECONDS = 2.0
_KILL_ROUNDS = 5
# A task may happen to start one of these, but others rely on it.
_SHARED_DAEMONS = ("tmux: server", "gpg-agent", "ssh-agent", "SCREEN")


class _Root(NamedTuple):
    pid: int
    in_terminal: bool


def record_root(record: Path, pid: int, in_terminal: bool = False) -> None:
    """Note a process in its group's file, whose name is the marker."""
    with suppress(psutil.NoSuchProcess), record.open("a") as file:
        file.write(f"{pid} {psutil.Process(pid).create_time()} {'terminal' if in_terminal else 'piped'}\n")


def sweep(records: Collection[Path]) -> None:
    """End every member of these groups: signal them first, then kill until no new member appears."""
    markers = {record.name for record in records}
    roots = [root for record in records for root in _roots(record)]
    sessions = {root.pid for root in roots}
    terminals = {root.pid for root in roots if root.in_terminal}
    members = _members(markers, sessions)
    for member in members:
        with suppress(psutil.Error):
            # An interactive shell ignores SIGTERM, but leaves when its terminal hangs up.
            member.send_signal(signal.SIGHUP if member.pid in terminals else signal.SIGTERM)
            member.resume()  # a stopped process would not act on the signal
    _wait(members)
    for _ in range(_KILL_ROUNDS):
        if not members:
            break
        members = set(filter(_is_alive, members | _members(markers, sessions)))
        for member in members:
            with suppress(psutil.Error):
                member.kill()
        _wait(members)
    for record in records:
        record.unlink(missing_ok=True)


def has_detached_member(record: Path) -> bool:
    """An agent keeps its helpers, such as MCP servers, below it in its session. A command gets a session of its own."""
    sessions = {root.pid for root in _roots(record)}
    for member in filter(_is_alive, _members({record.name}, sessions)):
        with suppress(psutil.Error, OSError):
            if os.getsid(member.pid) not in {process.pid for process in (member, *member.parents())} & sessions:
                return True
    return False


def _roots(record: Path) -> Iterable[_Root]:
    """The recorded roots, each of which leads a session. One that is gone proves nothing: its id may be reused."""
    with suppress(FileNotFoundError):
        for line in record.read_text().splitlines():
            with suppress(psutil.Error, ValueError):
                pid, started, kind = line.split()
                if abs(psutil.Process(int(pid)).create_time() - float(started)) < 1:
                    yield _Root(int(pid), kind == "terminal")


def _members(markers: set[str], sessions: set[int]) -> set[psutil.Process]:
    children: dict[int, list[psutil.Process]] = {}
    marked = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            children.setdefault(process.ppid(), []).append(process)
            if os.getsid(pid) in sessions or process.environ().get(MARKER_VARIABLE) in markers:
                marked.append(process)
    group = _with_descendants(marked, children)
    # A task may have started this very server, which must not end itself.
    spared = [process for process in group if _is_shared(process, group) or process.pid == os.getpid()]
    return group - _with_descendants(spared, children)


def _with_descendants(roots: list[psutil.Process], children: dict[int, list[psutil.Process]]) -> set[psutil.Process]:
    found: set[psutil.Process] = set()
    pending = list(roots)
    while pending:
        if (process := pending.pop()) not in found:
            found.add(process)
            pending += children.get(process.pid, [])
    return found


def _is_shared(process: psutil.Process, group: set[psutil.Process]) -> bool:
    with suppress(psutil.Error, OSError):
        name, title = process.name(), " ".join(process.cmdline())
        is_ssh_master = title.startswith("ssh: ") and title.rstrip().endswith("[mux]")
        # Only on Linux does tmux rename its server. Elsewhere it is the `tmux` that has become a daemon.
        is_tmux_server = name == "tmux" and _is_daemon(process, group)
        return is_ssh_master or is_tmux_server or name in _SHARED_DAEMONS or title.startswith(_SHARED_DAEMONS)
    return False


def _is_daemon(process: psutil.Process, group: set[psutil.Process]) -> bool:
    has_lost_parent = process.ppid() not in {os.getpid(), *(member.pid for member in group)}
    return has_lost_parent and os.getsid(process.pid) == process.pid and process.terminal() is None


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _wait(processes: Collection[psutil.Process]) -> None:
    # psutil.wait_procs would reap our own children, and their owners would lose the exit status.
    deadline = time.monotonic() + GRACE_SECONDS
    while any(map(_is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.01)
