CREATE TABLE specialists (
    task_id TEXT PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    body    TEXT NOT NULL
);

-- A row leaves in the transaction that puts its result into the parent's mailbox.
CREATE TABLE owed_results (
    id        TEXT PRIMARY KEY,
    parent_id TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    body      TEXT NOT NULL
);
