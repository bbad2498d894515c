"""Finds each assignment to a task's record by a module other than the one that the field's part names."""

import re
import sys
from contextlib import contextmanager

from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.registry import Registry

WRITERS = {
    field: "cockpit_server.tasks." + re.search(r"Written by `(\w+)`", part.__doc__)[1]
    for part in TaskRecord.__bases__
    for field in part.model_fields
}


@contextmanager
def watching(patch):
    """Whoever plans a task may fill in its record, so one counts only once a registry holds it."""
    strangers, registries = set(), []
    construct, assign = Registry.__init__, TaskRecord.__setattr__

    def remember(registry, *parts):
        construct(registry, *parts)
        registries.append(registry)

    def check(record, field, value):
        module = sys._getframe(1).f_globals["__name__"]
        if module != WRITERS[field] and any(registry.records.get(record.id) is record for registry in registries):
            strangers.add(f"{module} wrote {field}")
        assign(record, field, value)

    patch.setattr(Registry, "__init__", remember)
    patch.setattr(TaskRecord, "__setattr__", check)
    yield strangers
