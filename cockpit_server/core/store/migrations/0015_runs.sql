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

-- An earlier release left the queue open behind a turn that it had cut short.
UPDATE tasks SET body = json_set(body, '$.queueHeld', json('true'))
WHERE CASE WHEN json_valid(body) THEN
    json_extract(body, '$.trouble.reason') = 'server_stopped'
    AND json_extract(body, '$.turn') IS NULL
    AND json_extract(body, '$.keptBy') IS NULL
END;
