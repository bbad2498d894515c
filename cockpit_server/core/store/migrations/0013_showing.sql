CREATE TABLE notices (
    id      TEXT PRIMARY KEY,
    task_id TEXT REFERENCES tasks ON DELETE CASCADE,
    body    TEXT NOT NULL
);

CREATE TABLE pages (
    id      TEXT PRIMARY KEY,
    task_id TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    seen    INTEGER NOT NULL,
    body    TEXT NOT NULL,
    html    TEXT NOT NULL
);
CREATE INDEX pages_by_task ON pages (task_id);
CREATE INDEX pages_unseen ON pages (seen) WHERE NOT seen;
