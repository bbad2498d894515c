"""Who may call an operation. Each declares one `Rights`, and `cockpit_server/permissions.py` enforces it.

Where the answer depends on a call's content, the declaration names a kind of check, and the operation's feature
registers a function of that kind in `Checks`. The server does not start unless the two agree.
"""

from enum import Enum, auto
from typing import NamedTuple


class ForTask(Enum):
    """What a task may do. Unless this is `NEVER`, a task with full access makes the call without asking."""

    NEVER = auto()
    WITH_APPROVAL = auto()  # a confined task waits until the owner approves
    ALLOWED = auto()  # it reads, or makes a change that sets no agent to work
    DIRECTS_NAMED_TASK = auto()  # it sets `task_id` to work, and waits if that task may do more than the caller
    DIRECTS_TASKS = auto()  # the same, for the tasks that its `targets` check finds
    CHECKED = auto()  # it waits if its `escalation` check finds that the caller would gain something
    CHECKED_IN_STEPS = auto()  # its `steps` check submits the changes that it consists of


class InSupervised(Enum):
    """Whether a task in `supervised` waits for the owner even if the change gains it nothing."""

    ASKS = auto()
    ALLOWED = auto()  # it starts nothing, and changes no file, repository or browser
    CHECKED = auto()  # allowed if its `supervised` check says so
    NEVER_ASKS = auto()  # for what only a Crew's session does, which its rights as a Crew settle


class ForCrew(Enum):
    """What a Crew's session may do. From `SESSION_ONLY` on, it is on its own Crew only, and its children may not."""

    LIKE_A_TASK = auto()  # but refused where a task would wait, and always if the operation names a Crew
    WITHIN_ITS_MODE = auto()  # its `crew_mode` check lowers or refuses what exceeds the Crew's approval mode
    ALWAYS = auto()  # on any Crew or on none. The handler keeps what it starts within the Crew's mode
    READ = auto()  # always on its own Crew; the session may read another in a turn that a person started
    SESSION_ONLY = auto()  # in any turn, and nobody else may, not even the owner
    ANY_TURN = auto()
    PERSONS_TURN = auto()  # in a turn that a member or the owner started
    OWNERS_TURN = auto()
    CHECKED = auto()  # its `crew` check says which turn it needs, and whether the owner must confirm it
    NEVER = auto()


class OwnerFrom(Enum):
    """From which clients the owner may make a change. A paired device's `--host` command counts as the CLI."""

    NOWHERE = auto()
    APP = auto()
    APP_OR_CLI = auto()
    APP_OR_DEVICE = auto()
    ANYWHERE = auto()


class Rights(NamedTuple):
    """With every field left out, only the owner may call the operation, and only on this machine."""

    task: ForTask = ForTask.NEVER
    own_tasks_only: bool = False  # a confined task waits unless `task_id` is itself or a task that it began
    supervised: InSupervised = InSupervised.ASKS
    runs_commands: bool = False  # the approval rules judge what its `commands` check says that Cockpit would run
    has_refusal_check: bool = False  # its `refusal` check may refuse any task, even one with full access
    crew: ForCrew = ForCrew.LIKE_A_TASK
    # A change to the task that is a Crew's session is refused to everybody, except as the next two allow.
    crew_on_own_task: ForCrew | None = None  # the turn that the session itself needs
    owner_on_crew_task: OwnerFrom = OwnerFrom.NOWHERE
    app_only: bool = False  # the owner may not call it from a shell
    device: bool = False  # a paired device may call it; if a task may too, that task may call it on another machine
