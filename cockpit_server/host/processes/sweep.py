"""Find and end groups of processes.

The kernel's process groups are not enough, because `setsid` leaves them. A process is a member if it inherited
the group's marker variable, it is in the session of a recorded root, or it descends from another member.

macOS hides the environment of Apple's own programs, such as `sh`, so there an orphan shows no marker. A `Tracker`
records each process as it appears instead.
"""

import os
import select
import signal
import sys
import threading
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import psutil

MARKER_VARIABLE = "COCKPIT_PROCESS_FAMILY"
GRACE_SECONDS = 2.0
_TIDYING_SECONDS = 5.0
_KILL_ROUNDS = 5
_EVENTS_AT_ONCE = 256
_DESCENDANT = "descendant"
_select: Any = select  # Its kqueue exists only on macOS and the BSDs.
# A task may happen to start one of these, but others rely on it.
_SHARED_DAEMONS = ("tmux: server", "gpg-agent", "ssh-agent", "SCREEN")


class _Recorded(NamedTuple):
    pid: int
    kind: str


def record_root(record: Path, pid: int, in_terminal: bool = False) -> None:
    """Note a process in its group's file, whose name is the marker."""
    record.touch()
    _record(record, pid, "terminal" if in_terminal else "piped")
    if sys.platform == "darwin":
        _tracker().follow(record, pid)


def _record(record: Path, pid: int, kind: str) -> None:
    # The file is not made anew, since its group may have been swept meanwhile.
    with suppress(psutil.Error, FileNotFoundError), os.fdopen(os.open(record, os.O_WRONLY | os.O_APPEND), "w") as file:
        file.write(f"{pid} {psutil.Process(pid).create_time()} {kind}\n")


class Tracker:
    """Records the descendants of roots. It looks for new processes whenever one that it knows forks or ends."""

    def __init__(self) -> None:
        self._queue = _select.kqueue()
        self._lock = threading.Lock()
        self._records: dict[int, Path] = {}  # by the id of each live member
        self._sessions: dict[int, int] = {}  # of each live member
        self._others: set[int] = set()

    def follow(self, record: Path, pid: int) -> None:
        with self._lock:
            self._others.clear()  # The root may have forked already.
            self._add(record, pid)
        self.look()

    def run(self) -> None:
        while self._queue.control(None, _EVENTS_AT_ONCE):
            self.look()

    def look(self) -> None:
        with self._lock:
            alive = set(psutil.pids())
            self._others &= alive
            new = alive - self._others - self._records.keys()
            while found := {pid: record for pid in new if (record := self._record_of(pid))}:
                for pid, record in found.items():
                    _record(record, pid, _DESCENDANT)
                    self._add(record, pid)
                # One that forked before it was watched sends no event for that.
                alive = set(psutil.pids())
                new = alive - self._others - self._records.keys()
            self._others |= new
            for pid in self._records.keys() - alive:  # Its id may be given to a stranger from now on.
                del self._records[pid], self._sessions[pid]

    def _record_of(self, pid: int) -> Path | None:
        with suppress(psutil.Error, OSError):
            parent, session = psutil.Process(pid).ppid(), os.getsid(pid)
            in_session = (member for member, its in self._sessions.items() if its == session)
            relative = next((known for known in (parent, session, *in_session) if known in self._records), None)
            return self._records[relative] if relative else None
        return None

    def _add(self, record: Path, pid: int) -> None:
        self._records[pid], self._sessions[pid] = record, pid
        with suppress(OSError):  # It has ended already.
            self._sessions[pid] = os.getsid(pid)
            self._queue.control([_on_fork_or_exit(pid)], 0)


@cache
def _tracker() -> Tracker:
    tracker = Tracker()
    threading.Thread(target=tracker.run, daemon=True).start()
    return tracker


def _on_fork_or_exit(pid: int) -> object:
    flags, notes = _select.KQ_EV_ADD | _select.KQ_EV_CLEAR, _select.KQ_NOTE_FORK | _select.KQ_NOTE_EXIT
    return _select.kevent(pid, _select.KQ_FILTER_PROC, flags, notes)


def sweep(records: Collection[Path]) -> None:
    """End every member of these groups: signal them first, then kill until no new member appears."""
    roots = [root for record in records for root in _roots(record)]
    sessions = {root.pid for root in roots}
    terminals = {root.pid for root in roots if root.kind == "terminal"}
    members = _members(records, sessions)
    for member in members:
        with suppress(psutil.Error):
            # An interactive shell ignores SIGTERM, but leaves when its terminal hangs up.
            member.send_signal(signal.SIGHUP if member.pid in terminals else signal.SIGTERM)
            member.resume()  # a stopped process would not act on the signal
    _wait(members)
    for _ in range(_KILL_ROUNDS):
        if not members:
            break
        members = set(filter(_is_alive, members | _members(records, sessions)))
        for member in members:
            with suppress(psutil.Error):
                member.kill()
        _wait(members)
    for record in records:
        record.unlink(missing_ok=True)


def interrupt(record: Path) -> None:
    """Do as ctrl+c would, and give the members time to tidy up."""
    leaders = {root.pid for root in _roots(record)}
    members = _members([record], leaders)
    for leader in leaders:
        with suppress(OSError):
            os.killpg(leader, signal.SIGINT)  # all at once, or a shell could see its command end first
    _wait(members, _TIDYING_SECONDS)


def has_detached_member(record: Path) -> bool:
    """An agent keeps its helpers, such as MCP servers, below it in its session. A command gets a session of its own."""
    sessions = {root.pid for root in _roots(record)}
    for member in filter(_is_alive, _members([record], sessions)):
        with suppress(psutil.Error, OSError):
            if os.getsid(member.pid) not in {process.pid for process in (member, *member.parents())} & sessions:
                return True
    return False


def _roots(record: Path) -> Iterable[_Recorded]:
    """Each of them leads a session."""
    return (process for process in _recorded(record) if process.kind != _DESCENDANT)


def _recorded(record: Path) -> Iterable[_Recorded]:
    """Those that are alive. One that is gone proves nothing: its id may be reused."""
    with suppress(FileNotFoundError):
        for line in record.read_text().splitlines():
            with suppress(psutil.Error, ValueError):
                pid, started, kind = line.split()
                if abs(psutil.Process(int(pid)).create_time() - float(started)) < 1:
                    yield _Recorded(int(pid), kind)


def _members(records: Collection[Path], sessions: set[int]) -> set[psutil.Process]:
    markers = {record.name for record in records}
    recorded = {process.pid for record in records for process in _recorded(record)}
    children: dict[int, list[psutil.Process]] = {}
    marked = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            children.setdefault(process.ppid(), []).append(process)
            if pid in recorded or os.getsid(pid) in sessions or process.environ().get(MARKER_VARIABLE) in markers:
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


def _wait(processes: Collection[psutil.Process], seconds: float | None = None) -> None:
    # psutil.wait_procs would reap our own children, and their owners would lose the exit status.
    deadline = time.monotonic() + (seconds or GRACE_SECONDS)
    while any(map(_is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.01)
