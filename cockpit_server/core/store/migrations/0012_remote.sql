CREATE TABLE remote_access (
    id   INTEGER PRIMARY KEY CHECK (id = 1),
    body TEXT NOT NULL
);

CREATE TABLE paired_clients (
    token_hash TEXT PRIMARY KEY,
    body       TEXT NOT NULL
);
