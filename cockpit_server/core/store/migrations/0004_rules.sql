CREATE TABLE rules (
    id   TEXT PRIMARY KEY,
    body TEXT NOT NULL
);

-- The audit log. It outlives tasks and rules.
CREATE TABLE decisions (
    seq        INTEGER PRIMARY KEY,
    decided_at TEXT NOT NULL,
    task_id    TEXT NOT NULL,
    resolution TEXT NOT NULL,
    decided_by TEXT NOT NULL,
    rule_ids   TEXT NOT NULL, -- a JSON array
    body       TEXT NOT NULL
);
