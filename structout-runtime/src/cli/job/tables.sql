-- Version 1 of a job's tables. A column that is said to be JSON is text. Times are Unix seconds.

-- The values are JSON. `form` has the schema and the locale, `threshold` the last one that was given,
-- `sample_rate` a share from 0 to 1, and `exports` the paths that `export` has written. Paths are relative to the job.
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);

-- One row for each distinct content.
CREATE TABLE records (
    id INTEGER PRIMARY KEY,
    input TEXT NOT NULL UNIQUE,
    -- The status that `extract` has given, and that of the decision in force, if there is one.
    extracted TEXT NOT NULL DEFAULT 'pending',
    decided TEXT,
    status TEXT GENERATED ALWAYS AS (coalesce(decided, extracted)),
    -- The first reason why it is held or has failed.
    reason TEXT,
    -- The queue starts with the lowest.
    certainty REAL NOT NULL DEFAULT 0,
    -- An accepted record is in the random sample if this is at most the sample's rate.
    draw REAL NOT NULL DEFAULT (random() / 18446744073709551616.0 + 0.5),
    -- Each change adds one, so that a decision on what a tab showed earlier is noticed.
    revision INTEGER NOT NULL DEFAULT 0,
    -- Hashes of the options that it was extracted with, and of those that it was last checked with.
    options TEXT,
    checks TEXT,
    -- True if a name that leads to it led to a record with a decision before.
    follows_decision INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX records_queue ON records (status, certainty);

-- The large parts of a record, apart so that the queue is quick to read.
CREATE TABLE answers (
    record INTEGER PRIMARY KEY REFERENCES records,
    -- JSON: the printed line without its id, and the reasons for which the threshold or later checks hold it.
    line TEXT NOT NULL,
    later_reasons TEXT NOT NULL DEFAULT '[]',
    -- JSON: the input's text, with any context and history, as a case has them.
    input TEXT NOT NULL
);

CREATE TABLE pages (
    record INTEGER NOT NULL REFERENCES records,
    position INTEGER NOT NULL,
    -- The hash of the file in `files` that has the page, and the page's index in it.
    file TEXT NOT NULL,
    file_index INTEGER NOT NULL,
    width REAL NOT NULL,
    height REAL NOT NULL,
    -- The page's range in the text, in characters.
    first_char INTEGER NOT NULL,
    end_char INTEGER NOT NULL,
    -- JSON: for each word its start, its end and its box.
    words TEXT NOT NULL,
    PRIMARY KEY (record, position)
);

-- One row for each input, and so for each row of a table.
CREATE TABLE names (
    id INTEGER PRIMARY KEY,
    -- A file's path, or what tells a line from the others.
    name TEXT NOT NULL UNIQUE,
    shown TEXT NOT NULL,
    -- The path of the file, or of the file that has the line.
    source TEXT,
    record INTEGER NOT NULL REFERENCES records
);
CREATE INDEX names_record ON names (record);

-- A record's latest decision that has not been undone is in force. None is ever deleted.
CREATE TABLE decisions (
    id INTEGER PRIMARY KEY,
    record INTEGER NOT NULL REFERENCES records,
    status TEXT NOT NULL,
    -- JSON: the confirmed value.
    value TEXT NOT NULL,
    -- True if the record was rejected, or its value changed.
    is_correction INTEGER NOT NULL,
    reviewer TEXT NOT NULL,
    at INTEGER NOT NULL DEFAULT (unixepoch()),
    undone_by TEXT,
    undone_at INTEGER
);
CREATE INDEX decisions_record ON decisions (record);
CREATE VIEW decisions_in_force AS
    SELECT * FROM decisions AS own
    WHERE id = (SELECT max(id) FROM decisions WHERE record = own.record AND undone_at IS NULL);

-- The replies to the requests of inputs that are not finished, so that none is paid for twice.
CREATE TABLE replies (
    id INTEGER PRIMARY KEY,
    input TEXT NOT NULL,
    request TEXT NOT NULL,
    reply TEXT NOT NULL,
    at INTEGER NOT NULL DEFAULT (unixepoch())
);
CREATE INDEX replies_input ON replies (input);

-- What an unfinished run has paid for the replies that are no longer kept.
CREATE TABLE spending (
    input TEXT PRIMARY KEY,
    cost REAL NOT NULL,
    at INTEGER NOT NULL DEFAULT (unixepoch())
);
