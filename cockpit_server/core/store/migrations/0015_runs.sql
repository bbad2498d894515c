-- How far each host's events have been committed. The row shares a transaction with what came of them.
CREATE TABLE hosts (
    id        TEXT PRIMARY KEY,
    committed INTEGER NOT NULL
);

-- What a new server needs to go on with a run that a host holds. A row lasts until its processes have ended.
CREATE TABLE runs (
    id   TEXT PRIMARY KEY,
    body TEXT NOT NULL
);

-- The calls to an agent that have not been answered.
CREATE TABLE run_calls (
    run_id TEXT NOT NULL,
    number INTEGER NOT NULL,
    packet BLOB NOT NULL,
    PRIMARY KEY (run_id, number)
);

-- Text that has streamed in since its entry was last stored whole.
CREATE TABLE streamed_text (
    task_id  TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    position INTEGER NOT NULL,
    start    INTEGER NOT NULL,
    text     TEXT NOT NULL,
    PRIMARY KEY (task_id, position, start)
);
