CREATE TABLE hooks (
    id   TEXT PRIMARY KEY,
    body TEXT NOT NULL
);

-- The queue and the history, which outlives its hook. Only a run that has yet to start keeps its event.
CREATE TABLE hook_runs (
    seq     INTEGER PRIMARY KEY,
    id      TEXT NOT NULL UNIQUE,
    hook_id TEXT NOT NULL,
    status  TEXT NOT NULL,
    body    TEXT NOT NULL,
    firing  TEXT
);

-- How far hooks have read the events, and where each task stood then.
CREATE TABLE hook_cursor (
    id  INTEGER PRIMARY KEY CHECK (id = 1),
    seq INTEGER NOT NULL
);

CREATE TABLE hook_tasks (
    task_id TEXT PRIMARY KEY,
    state   TEXT NOT NULL,
    depth   INTEGER NOT NULL
);

CREATE TABLE browser_identities (
    id   TEXT PRIMARY KEY,
    body TEXT NOT NULL
);
