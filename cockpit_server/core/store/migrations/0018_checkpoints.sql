-- The checkpoints before and after each turn, in the order of the turns. A turn is open until it has the second.
CREATE TABLE turn_checkpoints (
    seq     INTEGER PRIMARY KEY,
    task_id TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    turn_id TEXT NOT NULL,
    is_open INTEGER NOT NULL,
    body    TEXT NOT NULL,
    UNIQUE (task_id, turn_id)
);
CREATE INDEX open_turn_checkpoints ON turn_checkpoints (is_open) WHERE is_open;

-- Where a task began, and how much of its work the owner has seen.
CREATE TABLE reviews (
    task_id TEXT PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    body    TEXT NOT NULL
);

-- Rewinds and reverts, with what it takes to undo them.
CREATE TABLE restorations (
    seq     INTEGER PRIMARY KEY,
    id      TEXT NOT NULL UNIQUE,
    task_id TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    body    TEXT NOT NULL
);
CREATE INDEX restorations_by_task ON restorations (task_id);
