CREATE TABLE asks (
    id      TEXT PRIMARY KEY,
    task_id TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    status  TEXT NOT NULL,
    body    TEXT NOT NULL
);
CREATE INDEX asks_by_task ON asks (task_id);
CREATE INDEX asks_pending ON asks (status) WHERE status = 'pending';

CREATE TABLE rooms (
    id   TEXT PRIMARY KEY,
    body TEXT NOT NULL
);

-- A room's history outlives the tasks that took part in it.
CREATE TABLE room_messages (
    room_id  TEXT NOT NULL REFERENCES rooms,
    seq      INTEGER NOT NULL,
    send_key TEXT,
    body     TEXT NOT NULL,
    PRIMARY KEY (room_id, seq)
);
CREATE UNIQUE INDEX room_messages_by_key ON room_messages (room_id, send_key) WHERE send_key IS NOT NULL;

CREATE TABLE room_receipts (
    room_id TEXT NOT NULL REFERENCES rooms,
    seq     INTEGER NOT NULL,
    task_id TEXT NOT NULL,
    name    TEXT NOT NULL,
    status  TEXT NOT NULL,
    reason  TEXT,
    wake_id TEXT, -- the mailbox message that carries it
    PRIMARY KEY (room_id, seq, task_id)
);
CREATE INDEX room_receipts_by_wake ON room_receipts (wake_id) WHERE wake_id IS NOT NULL;
