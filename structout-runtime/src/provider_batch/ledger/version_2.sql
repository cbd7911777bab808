-- Null if the batch has never had a spending cap.
ALTER TABLE batch ADD COLUMN max_cost REAL;

-- A salted hash of the address and the key that the part was sent with. Null for a file, and for a part of version 1.
ALTER TABLE parts ADD COLUMN account TEXT;

-- What the provider holds of a part, as JSON. It is deleted there once the part is closed, and then here.
CREATE TABLE artifacts (
    part INTEGER NOT NULL,
    artifact TEXT NOT NULL,
    PRIMARY KEY (part, artifact)
) WITHOUT ROWID;
