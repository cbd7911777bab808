-- Apart from `tables.sql`, and under a version of its own, so that 0.1.0 goes on working with the same database.

-- As structout_bundle_counts, which is now only read, but for each five minutes from `start_ms`. A shadow's outcomes also
-- have `agrees:FIELD` and `differs:FIELD`, where no field is the whole answer.
CREATE TABLE structout_bundle_tallies (
    environment TEXT NOT NULL,
    node TEXT NOT NULL,
    start_ms BIGINT NOT NULL,
    hash TEXT NOT NULL,
    shadow BIGINT NOT NULL,
    outcome TEXT NOT NULL,
    runs BIGINT NOT NULL,
    requests BIGINT NOT NULL,
    tokens BIGINT NOT NULL,
    elapsed_ms BIGINT NOT NULL,
    PRIMARY KEY (environment, node, start_ms, hash, shadow, outcome)
);

-- What an environment in structout_bundle_gated demands beyond a passed gate. Thresholds are one a line.
CREATE TABLE structout_bundle_demands (environment TEXT PRIMARY KEY, canaries BIGINT NOT NULL, thresholds TEXT NOT NULL);

-- The thresholds of each bundle's latest gate.
CREATE TABLE structout_bundle_gates (hash TEXT PRIMARY KEY, thresholds TEXT NOT NULL);

-- Each node's last change: one release's manifest before and after it, or null where there was none.
CREATE TABLE structout_bundle_changes (
    environment TEXT NOT NULL,
    node TEXT NOT NULL,
    structure TEXT NOT NULL,
    manifest_before TEXT,
    manifest_after TEXT,
    PRIMARY KEY (environment, node)
);
