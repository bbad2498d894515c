-- Each task's latest merge that went through the queue. Those that wait are in the order of their rows.
CREATE TABLE queued_merges (
    task_id TEXT PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    body    TEXT NOT NULL
);

CREATE TABLE check_failures (
    id   TEXT PRIMARY KEY,
    body TEXT NOT NULL
);

-- A key stands for a tree and the commands that ran on it.
CREATE TABLE passed_checks (
    key TEXT PRIMARY KEY
);
