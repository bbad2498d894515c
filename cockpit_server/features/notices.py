"""Notices (`cockpit display`): a few words from a task that need no reply. They are few, so all are in memory."""

from datetime import timedelta

from cockpit_server.core.dispatch import Caller, Handlers, keyed_id
from cockpit_server.core.store.damage import Damage
from cockpit_server.protocol import limits
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.events import NoticeChanged
from cockpit_server.protocol.operations import showing as operations
from cockpit_server.protocol.operations.showing import CloseNotice, ListNotices, ShownNotice, ShowNotice
from cockpit_server.protocol.showing import Notice
from cockpit_server.tasks.builder import ServerBuilder
from cockpit_server.tasks.interface import Tasks
from cockpit_server.tasks.record import TaskRecord

# A caller that repeats itself must not bring back what a person has just closed.
REUSED_AFTER_CLOSING = timedelta(seconds=10)


class Notices:
    def __init__(self, tasks: Tasks) -> None:
        self.tasks = tasks
        self.by_id: dict[str, Notice] = {}  # the open ones and those closed lately, oldest first
        tasks.on.removing.add(self._forget_all_of)

    async def load(self) -> None:
        rows = await self.tasks.store.read("SELECT id, body FROM notices ORDER BY rowid")
        self.by_id = {notice_id: Notice.model_validate_json(body) for notice_id, body in rows}
        for damage in self.tasks.store.damage:
            self._announce(damage)
        self.tasks.store.on_damage.add(self._announce)

    def open(self) -> list[Notice]:
        return [notice for notice in self.by_id.values() if not notice.closed_at]

    def save(self, notice: Notice) -> None:
        self.by_id[notice.id] = notice
        self.tasks.store.write(
            "INSERT INTO notices VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET body = excluded.body",
            *(notice.id, notice.task_id, notice.model_dump_json()),
        )
        self.tasks.events.append(NoticeChanged(notice_id=notice.id))

    def forget_long_closed(self) -> None:
        for notice in list(self.by_id.values()):
            if notice.closed_at and abs(self.tasks.now() - notice.closed_at) > REUSED_AFTER_CLOSING:
                self._forget(notice)

    def _announce(self, damage: Damage) -> None:
        notice_id, text = keyed_id("notice", None, None), damage.describe(most=3)
        self.save(
            Notice(id=notice_id, task_id=None, title="Damage in the store", text=text, created_at=self.tasks.now())
        )

    def _forget_all_of(self, record: TaskRecord) -> None:
        for notice in [notice for notice in self.by_id.values() if notice.task_id == record.id]:
            self._forget(notice)
            self.tasks.events.append(NoticeChanged(notice_id=notice.id))

    def _forget(self, notice: Notice) -> None:
        del self.by_id[notice.id]
        self.tasks.store.write("DELETE FROM notices WHERE id = ?", notice.id)


handlers = Handlers[Notices]()


@handlers.operation
async def show_notice(notices: Notices, show: ShowNotice, caller: Caller) -> ShownNotice:
    task_id = None
    if caller.task_id or show.task_id is not None:
        task_id = notices.tasks.get_open(caller.acting_task(show.task_id)).id
    if not show.text:
        raise CockpitError(Code.TEXT_REQUIRED, "A notice needs some text.")
    if len(show.text) > limits.NOTICE_CHARACTERS:
        message = f"A notice takes {limits.NOTICE_CHARACTERS:,} characters. For more, use `cockpit html show`."
        raise CockpitError(Code.INPUT_TOO_LARGE, message)
    notices.forget_long_closed()
    for notice in notices.by_id.values():
        if (notice.task_id, notice.title, notice.text) == (task_id, show.title, show.text):
            return ShownNotice(**dict(notice), reused=True)
    _check_room(notices.open(), task_id)
    notice_id, now = keyed_id("notice", task_id, None), notices.tasks.now()
    notice = Notice(id=notice_id, task_id=task_id, title=show.title, text=show.text, created_at=now)
    notices.save(notice)
    return ShownNotice(**dict(notice), reused=False)


@handlers.operation
async def list_notices(notices: Notices, wanted: ListNotices, caller: Caller) -> operations.Notices:
    if wanted.task_id is not None:
        notices.tasks.get(wanted.task_id)
    return operations.Notices(notices=[notice for notice in notices.open() if wanted.task_id in (None, notice.task_id)])


@handlers.operation
async def close_notice(notices: Notices, close: CloseNotice, caller: Caller) -> Notice:
    notice = notices.by_id.get(close.notice_id)
    if notice is None or notice.closed_at:
        raise CockpitError(Code.DISPLAY_NOT_FOUND, f"Notice not found: {close.notice_id}. It may have been closed.")
    if caller.task_id not in (None, notice.task_id):
        raise CockpitError(Code.FORBIDDEN, "A task can close only its own notices.")
    closed = notice.model_copy(update={"closed_at": notices.tasks.now()})
    notices.save(closed)
    return closed


def _check_room(open_notices: list[Notice], task_id: str | None) -> None:
    own = sum(notice.task_id == task_id for notice in open_notices)
    if own >= limits.NOTICES_OF_A_TASK or len(open_notices) >= limits.NOTICES:
        raise CockpitError(
            Code.DISPLAY_LIMIT_REACHED,
            f"{limits.NOTICES_OF_A_TASK} notices of a task, and {limits.NOTICES} in all, can be open."
            " Close one with `cockpit display close`.",
        )


async def wire_notices(builder: ServerBuilder) -> None:
    notices = Notices(builder.tasks)
    await notices.load()
    builder.mount(notices, handlers)
