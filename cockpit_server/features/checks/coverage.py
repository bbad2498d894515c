"""Which checks a task's work must pass. It can change folders and repositories that belong to other projects."""

from collections.abc import Sequence
from pathlib import Path

from cockpit_server.features.checks.runner import plan_of
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.workspaces import prefixes
from cockpit_server.workspaces.projects import SetupPlan


def possible_plans(tasks: Tasks, record: TaskRecord) -> list[SetupPlan]:
    """The task's own, and then every other that its work could come under."""
    is_present = record.worktree and record.worktree.state == "present"
    manifests = tasks.worktrees.manifests(record.id) if is_present else []
    others = [plan for manifest in manifests for plan in tasks.projects.checks_in(manifest, record.project_id)]
    return list(filter(None, [plan_of(tasks, record), *others]))


def due_plans(tasks: Tasks, record: TaskRecord, changed: Sequence[str]) -> list[SetupPlan]:
    """The task's own, and one for each other project that is changed. The paths are as in the task's diff."""
    own, plans = plan_of(tasks, record), dict[str, SetupPlan]()
    for plan in possible_plans(tasks, record):
        paths = prefixes.all_inside(plan.manifest.prefix, changed)
        if plan == own or any(Path(path).is_relative_to(plan.subfolder) for path in paths):
            plans.setdefault(plan.project.id, plan)
    return list(plans.values())
