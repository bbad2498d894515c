CREATE TABLE crews (
    id   TEXT PRIMARY KEY,
    body TEXT NOT NULL
);

CREATE TABLE crew_children (
    task_id TEXT PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    crew_id TEXT NOT NULL REFERENCES crews ON DELETE CASCADE,
    body    TEXT NOT NULL
);

-- Changes that wait for the owner's answer to an Ask.
CREATE TABLE crew_proposals (
    ask_id  TEXT PRIMARY KEY,
    crew_id TEXT NOT NULL REFERENCES crews ON DELETE CASCADE,
    body    TEXT NOT NULL
);
