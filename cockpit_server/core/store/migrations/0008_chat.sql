-- The Discord application of each Crew, and of the Ask relay. Tokens are kept elsewhere.
CREATE TABLE chat_logins (
    holder TEXT PRIMARY KEY,
    body   TEXT NOT NULL
);

CREATE TABLE crew_connections (
    crew_id TEXT PRIMARY KEY REFERENCES crews ON DELETE CASCADE,
    body    TEXT NOT NULL
);

-- Chat messages that were let in: first those on their way to a Crew's queue, then what a reply needs to know.
CREATE TABLE crew_arrivals (
    crew_id TEXT NOT NULL REFERENCES crew_connections ON DELETE CASCADE,
    id      TEXT NOT NULL,
    body    TEXT NOT NULL,
    PRIMARY KEY (crew_id, id)
);
