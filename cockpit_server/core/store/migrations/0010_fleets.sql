CREATE TABLE fleet_runs (
    id   TEXT PRIMARY KEY,
    body TEXT NOT NULL
);

-- What a Run was given. It is apart because it is large, and seldom changes.
CREATE TABLE fleet_terms (
    run_id TEXT PRIMARY KEY REFERENCES fleet_runs ON DELETE CASCADE,
    body   TEXT NOT NULL
);

CREATE TABLE fleet_nodes (
    run_id TEXT NOT NULL REFERENCES fleet_runs ON DELETE CASCADE,
    id     TEXT NOT NULL,
    body   TEXT NOT NULL,
    PRIMARY KEY (run_id, id)
);

CREATE TABLE fleet_log (
    run_id TEXT NOT NULL REFERENCES fleet_runs ON DELETE CASCADE,
    seq    INTEGER NOT NULL,
    body   TEXT NOT NULL,
    PRIMARY KEY (run_id, seq)
);
