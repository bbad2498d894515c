-- Where each turn began in its agent's own session, for the agents that can go back there.
CREATE TABLE rewind_points (
    task_id TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    turn_id TEXT NOT NULL,
    body    TEXT NOT NULL,
    PRIMARY KEY (task_id, turn_id)
);
