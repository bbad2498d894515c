"""Put a task on another login. Its conversation follows when its agent next starts."""

from cockpit_server.protocol.transcript import EntryKind
from cockpit_server.tasks import options
from cockpit_server.tasks.record import TaskRecord
from cockpit_server.tasks.service import TaskService


def move(tasks: TaskService, record: TaskRecord, account_id: str | None) -> None:
    if account_id == record.account_id:
        return
    if record.turn:
        tasks.courier.abort(record, record.turn)
    tasks.runs.stop(record)
    tasks.turns.expire_waits(record)
    options.set_account(record, tasks.accounts, account_id)
    tasks.transcripts.note(record, f"Moved to the account {tasks.accounts.name(record.account_id)}", EntryKind.DIVIDER)
    tasks.turns.recover(record)
