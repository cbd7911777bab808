-- A child run of a call has a row of its own, whose id is the call's followed by the run's name.
-- Its state is waiting, delivered or unused, and a call's can now also be skipped.
-- This is the number of the call, and null for a call's own row.
ALTER TABLE calls ADD COLUMN parent INTEGER;
CREATE INDEX calls_by_parent ON calls (parent) WHERE parent IS NOT NULL;
