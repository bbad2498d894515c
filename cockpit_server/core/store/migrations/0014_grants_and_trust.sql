-- What the owner has allowed "always". Each lasts as long as its task.
CREATE TABLE grants (
    id   TEXT PRIMARY KEY,
    body TEXT NOT NULL
);

-- The repositories and folders whose agent configuration the owner has decided about.
CREATE TABLE folder_trust (
    path TEXT PRIMARY KEY,
    body TEXT NOT NULL
);
