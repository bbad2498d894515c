CREATE TABLE accounts (
    id   TEXT PRIMARY KEY,
    body TEXT NOT NULL
);
