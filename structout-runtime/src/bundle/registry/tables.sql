-- A deleted bundle keeps its row, without files, so that its version is never given to other content.
CREATE TABLE structout_bundles (
    hash TEXT PRIMARY KEY,
    id TEXT NOT NULL,
    version TEXT NOT NULL,
    structure TEXT NOT NULL,
    files TEXT,
    stage TEXT NOT NULL,
    gate_passed BIGINT,
    published_ms BIGINT NOT NULL,
    stage_ms BIGINT NOT NULL,
    UNIQUE (id, version)
);

CREATE TABLE structout_bundle_releases (
    environment TEXT NOT NULL,
    node TEXT NOT NULL,
    structure TEXT NOT NULL,
    manifest TEXT NOT NULL,
    revision BIGINT NOT NULL,
    PRIMARY KEY (environment, node, structure)
);

CREATE TABLE structout_bundle_gated (environment TEXT PRIMARY KEY);

CREATE TABLE structout_bundle_holds (holder TEXT PRIMARY KEY, hash TEXT NOT NULL);

CREATE TABLE structout_bundle_counts (
    environment TEXT NOT NULL,
    node TEXT NOT NULL,
    hash TEXT NOT NULL,
    shadow BIGINT NOT NULL,
    outcome TEXT NOT NULL,
    runs BIGINT NOT NULL,
    requests BIGINT NOT NULL,
    tokens BIGINT NOT NULL,
    elapsed_ms BIGINT NOT NULL,
    PRIMARY KEY (environment, node, hash, shadow, outcome)
);

CREATE TABLE structout_bundle_log (
    seq {serial},
    unix_ms BIGINT NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    bundle TEXT,
    hash TEXT,
    detail TEXT NOT NULL
);
