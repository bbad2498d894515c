-- What `usage` calls a task that has been removed.
CREATE TABLE removed_task_names (
    task_id TEXT PRIMARY KEY,
    name    TEXT NOT NULL
);
CREATE TRIGGER keep_task_name BEFORE DELETE ON tasks WHEN EXISTS (SELECT 1 FROM usage WHERE task_id = old.id) BEGIN
    REPLACE INTO removed_task_names VALUES (old.id, json_extract(old.body, '$.name'));
END;
CREATE INDEX usage_by_task ON usage (task_id);

-- What can be searched: a finished entry, an Ask or a room's message. One that changes gets a new, higher id, so
-- all that is still to be indexed lies above the highest id in `search_words`.
CREATE TABLE search_documents (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    task_id  TEXT,
    position INTEGER,
    ask_id   TEXT REFERENCES asks ON DELETE CASCADE,
    room_id  TEXT,
    seq      INTEGER,
    FOREIGN KEY (task_id, position) REFERENCES entries ON DELETE CASCADE,
    FOREIGN KEY (room_id, seq) REFERENCES room_messages ON DELETE CASCADE
);
CREATE INDEX search_documents_by_entry ON search_documents (task_id, position);
CREATE INDEX search_documents_by_ask ON search_documents (ask_id) WHERE ask_id IS NOT NULL;

CREATE VIRTUAL TABLE search_words USING fts5 (words, tokenize = 'unicode61 remove_diacritics 2', columnsize = 0);

CREATE TRIGGER search_new_entry AFTER INSERT ON entries WHEN NOT new.is_open BEGIN
    INSERT INTO search_documents (task_id, position) VALUES (new.task_id, new.position);
END;
CREATE TRIGGER search_changed_entry AFTER UPDATE ON entries WHEN NOT new.is_open AND new.pinned = old.pinned BEGIN
    DELETE FROM search_documents WHERE task_id = new.task_id AND position = new.position;
    INSERT INTO search_documents (task_id, position) VALUES (new.task_id, new.position);
END;
CREATE TRIGGER search_new_ask AFTER INSERT ON asks BEGIN
    INSERT INTO search_documents (task_id, ask_id) VALUES (new.task_id, new.id);
END;
CREATE TRIGGER search_new_room_message AFTER INSERT ON room_messages BEGIN
    INSERT INTO search_documents (room_id, seq) VALUES (new.room_id, new.seq);
END;
CREATE TRIGGER search_lost_document AFTER DELETE ON search_documents BEGIN
    DELETE FROM search_words WHERE rowid = old.id;
END;

INSERT INTO search_documents (task_id, position, ask_id, room_id, seq)
SELECT task_id, position, ask_id, room_id, seq FROM (
    SELECT task_id, position, NULL AS ask_id, NULL AS room_id, NULL AS seq, json_extract(body, '$.createdAt') AS at
    FROM entries WHERE NOT is_open
    UNION ALL SELECT task_id, NULL, id, NULL, NULL, json_extract(body, '$.createdAt') FROM asks
    UNION ALL SELECT NULL, NULL, NULL, room_id, seq, json_extract(body, '$.createdAt') FROM room_messages
) ORDER BY at, position, seq;
