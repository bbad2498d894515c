"""Where tasks work."""

from typing import Literal

from cockpit_server.protocol.model import Model, Timestamp

SETUP_STEP = "Set up"  # the name of the tool call that shows a set-up command in a conversation


class Project(Model):
    id: str
    name: str
    folders: list[str]  # the first is the primary one
    created_at: Timestamp
    # What makes a new worktree ready for work
    copy_files: list[str] = []  # globs
    setup_command: str | None = None
    check_command: str | None = None  # must pass on the merged files before work lands
    teardown_command: str | None = None  # run before a worktree is removed

    @property
    def has_setup(self) -> bool:
        return bool(self.copy_files or self.setup_command or self.check_command or self.teardown_command)


MarkState = Literal["queued", "checking", "failed", "set_aside"]


class CheckMark(Model):
    """Where a task's work stands with its project's check and the merge queue."""

    state: MarkState
    is_merging: bool = False  # it lands if the check passes
    with_task_ids: list[str] = []  # the others that it fails with
    reason: str = ""  # why it was set aside, if that was not the check

    @property
    def has_failed(self) -> bool:
        return self.state in ("failed", "set_aside")


class Worktree(Model):
    path: str
    branch: str
    source_directory: str
    # "abandoned": Cockpit no longer recognises the folder as its own, and leaves it alone.
    state: Literal["present", "removed", "abandoned"] = "present"
    note: str | None = None  # why it was kept, or what was not saved
    target_branch: str | None = None  # where a merge lands: the branch that it was made from
    others: list["Worktree"] = []  # those in the other repositories of the task's project
    # The latest forecast
    conflicts_with: list[str] = []  # task ids
    conflicts_with_target: bool = False
    check: CheckMark | None = None
