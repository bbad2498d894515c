"""All Crews and their child tasks. Records are held in memory, and `save` writes one to the database."""

from cockpit_server.core.dispatch import Caller
from cockpit_server.features.crews.record import ChildRecord, CrewRecord
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.events import CrewChanged, CrewRemoved
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord


class CrewStore:
    def __init__(self, tasks: Tasks) -> None:
        self.by_id: dict[str, CrewRecord] = {}  # oldest first
        self.children: dict[str, ChildRecord] = {}  # by task
        self._tasks = tasks

    async def load(self) -> None:
        read = self._tasks.store.read
        for crew_id, body in await read("SELECT id, body FROM crews ORDER BY rowid"):
            self.by_id[crew_id] = CrewRecord.model_validate_json(body)
        for task_id, body in await read("SELECT task_id, body FROM crew_children ORDER BY rowid"):
            self.children[task_id] = ChildRecord.model_validate_json(body)

    def find(self, reference: str | None, caller: Caller | None = None) -> CrewRecord:
        """Find a Crew by id, or by name in any letter case. None means the caller's own Crew."""
        if reference is None:
            if crew := self.of_task(caller.task_id if caller else None):
                return crew
            raise CockpitError(Code.CREW_REQUIRED, "Name a Crew. See `cockpit crew list`.")
        if reference in self.by_id:
            return self.by_id[reference]
        name = reference.strip().casefold()
        match [crew for crew in self.by_id.values() if self.task(crew).name.casefold() == name]:
            case [crew]:
                return crew
            case []:
                raise CockpitError(Code.CREW_NOT_FOUND, f"There is no Crew {reference!r}. See `cockpit crew list`.")
            case several:
                ids = [crew.id for crew in several]
                message = f"Several Crews are named {reference!r}. Use an id: {', '.join(ids)}."
                raise CockpitError(Code.CREW_AMBIGUOUS, message, ids=ids)

    def task(self, crew: CrewRecord) -> TaskRecord:
        return self._tasks.get(crew.task_id)

    def of_session(self, task_id: str | None) -> CrewRecord | None:
        """The Crew whose own task this is."""
        task = self._tasks.by_id.get(task_id or "")
        return self.by_id.get(task.kept_by or "") if task else None

    def of_task(self, task_id: str | None) -> CrewRecord | None:
        """The Crew whose own task, or whose child, this is."""
        child = self.children.get(task_id or "")
        return self.by_id[child.crew_id] if child else self.of_session(task_id)

    def children_of(self, crew: CrewRecord) -> list[TaskRecord]:
        ids = (child.task_id for child in self.children.values() if child.crew_id == crew.id)
        return list(filter(None, map(self._tasks.by_id.get, ids)))

    def adopt(self, crew: CrewRecord, task: TaskRecord, quiet: bool = False) -> None:
        """Make the task a child of the Crew. The Crew gets no notices about a quiet child."""
        child = ChildRecord(task_id=task.id, crew_id=crew.id, quiet=quiet)
        child.notified_report = task.report_seq
        self.save_child(child)

    def add(self, crew: CrewRecord) -> None:
        self.by_id[crew.id] = crew
        self._tasks.store.write("INSERT INTO crews VALUES (?, '')", crew.id)
        self.save(crew)

    def save(self, crew: CrewRecord) -> None:
        if crew.id in self.by_id:  # it may be removed while a handler waits
            self._tasks.store.write("UPDATE crews SET body = ? WHERE id = ?", crew.model_dump_json(), crew.id)
            self._tasks.events.append(CrewChanged(crew_id=crew.id))

    def save_child(self, child: ChildRecord) -> None:
        self.children[child.task_id] = child
        self._tasks.store.write(
            "INSERT INTO crew_children VALUES (?, ?, ?)"
            " ON CONFLICT DO UPDATE SET crew_id = excluded.crew_id, body = excluded.body",
            *(child.task_id, child.crew_id, child.model_dump_json()),
        )

    def remove(self, crew: CrewRecord) -> None:
        """Its children go on as ordinary tasks."""
        del self.by_id[crew.id]
        self.children = {task_id: child for task_id, child in self.children.items() if child.crew_id != crew.id}
        self._tasks.store.write("DELETE FROM crews WHERE id = ?", crew.id)
        self._tasks.events.append(CrewRemoved(crew_id=crew.id))

    def adopt_if_child(self, task: TaskRecord) -> None:
        """Adopt a task whose creator or parent belongs to a Crew."""
        if task.id not in self.children and (crew := self.of_task(task.creator_id) or self.of_task(task.parent_id)):
            self.adopt(crew, task, quiet=task.profile is not None)  # a specialist's result is delivered separately

    def forget_child(self, task: TaskRecord) -> None:
        self.children.pop(task.id, None)
