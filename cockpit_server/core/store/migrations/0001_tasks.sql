-- What SQL never filters on is kept as the JSON of its pydantic model, in a column named `body`.

CREATE TABLE events (
    seq     INTEGER PRIMARY KEY,
    task_id TEXT,
    body    TEXT NOT NULL
);

CREATE TABLE projects (
    id   TEXT PRIMARY KEY,
    body TEXT NOT NULL
);

CREATE TABLE tasks (
    id   TEXT PRIMARY KEY,
    body TEXT NOT NULL
);

-- Apart from its task, which is small and rewritten often.
CREATE TABLE instructions (
    task_id TEXT PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    text    TEXT NOT NULL
);

CREATE TABLE messages (
    seq       INTEGER PRIMARY KEY,
    id        TEXT NOT NULL UNIQUE,
    task_id   TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    receipt   TEXT NOT NULL,
    dismissed INTEGER NOT NULL DEFAULT 0,
    body      TEXT NOT NULL
);
CREATE INDEX messages_by_task ON messages (task_id, receipt);
CREATE INDEX messages_on_their_way ON messages (seq) WHERE receipt IN ('queued', 'sending');

CREATE TABLE entries (
    task_id  TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    position INTEGER NOT NULL,
    turn_id  TEXT,
    is_open  INTEGER NOT NULL,
    pinned   INTEGER NOT NULL,
    body     TEXT NOT NULL,
    PRIMARY KEY (task_id, position)
);
CREATE INDEX entries_open ON entries (task_id) WHERE is_open;
CREATE INDEX entries_pinned ON entries (task_id, position) WHERE pinned;

CREATE TABLE reports (
    task_id TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    seq     INTEGER NOT NULL,
    turn_id TEXT,
    body    TEXT NOT NULL,
    PRIMARY KEY (task_id, seq)
);

CREATE TABLE screens (
    task_id TEXT PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    columns INTEGER NOT NULL,
    rows    INTEGER NOT NULL,
    dump    BLOB NOT NULL
);

-- Outlives its task: what was spent stays spent.
CREATE TABLE usage (
    day           TEXT NOT NULL,
    task_id       TEXT NOT NULL,
    agent_type    TEXT NOT NULL,
    input_tokens  INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cost_usd      REAL
);
CREATE INDEX usage_by_day ON usage (day);
