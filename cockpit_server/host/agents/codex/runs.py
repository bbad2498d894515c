"""Codex's own turns, which are called runs here. Each keeps the sandbox and the reviewer that it began with."""

from dataclasses import dataclass, field

from cockpit_server.protocol.agents import ApprovalMode


@dataclass(frozen=True)
class Access:
    """What a run may do."""

    mode: ApprovalMode
    is_planning: bool

    @property
    def rank(self) -> tuple[bool, int]:
        """It is higher where more is allowed."""
        return not self.is_planning, list(ApprovalMode).index(self.mode)

    @property
    def is_unconfined(self) -> bool:
        return self.mode is ApprovalMode.FULL_ACCESS and not self.is_planning


@dataclass
class Runs:
    active: dict[str, str] = field(default_factory=dict)  # by thread, those of sub-agents too
    access: dict[str, Access] = field(default_factory=dict)  # of the active runs
    main_access: Access | None = None  # of the main thread's latest run; None for a compaction, which uses no tools
    turns: dict[str, str] = field(default_factory=dict)  # the Cockpit turn that each run belongs to
    _sub_agent_access: dict[str, Access] = field(default_factory=dict)  # by thread

    def begin(self, thread: str, run: str, access: Access, is_main_thread: bool) -> None:
        """`access` is what the main thread is set to."""
        self.active[thread] = run
        if is_main_thread:
            self.main_access = self.access[run] = access
        else:  # Any of the runs may have started this sub-agent, and it may keep what it had before.
            possible = [*self.access.values(), self.main_access or access, self._sub_agent_access.get(thread)]
            loosest = max(filter(None, possible), key=lambda one: one.rank)
            self.access[run] = self._sub_agent_access[thread] = loosest

    def end(self, thread: str) -> None:
        self.access.pop(self.active.pop(thread), None)

    def turn_of(self, run: str, latest_turn: str | None) -> str | None:
        """An active run belongs to the latest turn. A run that has ended stays with the turn that it ended in."""
        if latest_turn and run in self.active.values():
            self.turns[run] = latest_turn
        return self.turns.get(run)
