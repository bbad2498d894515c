-- A task's issue and pull request, with the feedback that its agent has had.
CREATE TABLE forge_links (
    task_id TEXT PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    body    TEXT NOT NULL
);
