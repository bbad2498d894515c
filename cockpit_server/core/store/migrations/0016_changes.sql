-- The results of the latest changes, for a client that retries after a crash. An empty one is not known.
CREATE TABLE changes (
    key TEXT PRIMARY KEY,
    at REAL NOT NULL,
    task_id TEXT,
    result TEXT NOT NULL
);
CREATE INDEX changes_by_age ON changes (at);

-- A removed task's words must not live on here.
CREATE TRIGGER forget_changes AFTER DELETE ON tasks BEGIN
    UPDATE changes SET result = '' WHERE task_id = old.id OR instr(result, old.id);
END;
