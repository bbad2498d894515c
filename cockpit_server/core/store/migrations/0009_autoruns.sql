CREATE TABLE autoruns (
    id   TEXT PRIMARY KEY,
    body TEXT NOT NULL
);

CREATE TABLE autorun_runs (
    seq        INTEGER PRIMARY KEY,
    autorun_id TEXT NOT NULL REFERENCES autoruns ON DELETE CASCADE,
    body       TEXT NOT NULL
);
CREATE INDEX autorun_runs_by_autorun ON autorun_runs (autorun_id, seq);

-- Tasks that are to be completed after a clean turn.
CREATE TABLE autorun_completions (
    task_id TEXT PRIMARY KEY REFERENCES tasks ON DELETE CASCADE
);

CREATE TABLE relays (
    platform TEXT PRIMARY KEY,
    body     TEXT NOT NULL
);

-- A row lasts until its post shows how the Ask ended.
CREATE TABLE relay_posts (
    ask_id TEXT PRIMARY KEY,
    body   TEXT NOT NULL
);
