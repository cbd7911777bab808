-- One row.
CREATE TABLE batch (
    -- In every request's id and every label, so that another folder's results are never taken for ours.
    salt TEXT NOT NULL,
    is_cancelled INTEGER NOT NULL DEFAULT 0,
    -- How many requests the provider's queue takes at once. Null until it has been full.
    room INTEGER,
    -- Of all replies. Null once one had no known cost.
    cost REAL DEFAULT 0,
    -- What the same replies were estimated at.
    estimate REAL NOT NULL DEFAULT 0
);
INSERT INTO batch (salt) VALUES (lower(hex(randomblob(6))));

-- A call's run is its checkpoint, or else the call itself, and the delivery for that run's request.
CREATE TABLE calls (
    number INTEGER PRIMARY KEY,
    -- As a JSON string.
    id TEXT NOT NULL UNIQUE,
    digest TEXT NOT NULL,
    -- How many deliveries it has had.
    turn INTEGER NOT NULL DEFAULT 0,
    -- waiting, delivered, accepted or failed.
    state TEXT NOT NULL,
    checkpoint TEXT,
    delivery TEXT
);

-- The ids that the current pass has met.
CREATE TABLE seen (id TEXT PRIMARY KEY) WITHOUT ROWID;

-- At most one for each call, under its number, until its result comes. One with no part is in the queue.
CREATE TABLE requests (
    number INTEGER PRIMARY KEY,
    part INTEGER,
    model TEXT NOT NULL,
    custom_id TEXT NOT NULL,
    estimate REAL NOT NULL,
    line TEXT NOT NULL
);
CREATE INDEX requests_by_part ON requests (part, model);

-- A provider's batch or a file. The row is there before the provider is asked to make it.
CREATE TABLE parts (
    number INTEGER PRIMARY KEY,
    model TEXT NOT NULL,
    requests INTEGER NOT NULL,
    is_file INTEGER NOT NULL,
    is_open INTEGER NOT NULL DEFAULT 1,
    remote_id TEXT,
    state TEXT,
    finished INTEGER NOT NULL DEFAULT 0,
    -- Downloads that lacked answers.
    short_fetches INTEGER NOT NULL DEFAULT 0,
    -- With no remote id: since when it has been looked for, and a JSON list of the batches that it may be.
    sought_ms INTEGER,
    suspects TEXT
);
