-- One replica at a time does what a lease names.
CREATE TABLE leases (
    name       TEXT PRIMARY KEY,
    replica    TEXT NOT NULL,
    token      TEXT NOT NULL,
    held_until BIGINT NOT NULL
);

CREATE TABLE jobs (
    kind    TEXT NOT NULL,
    subject BIGINT NOT NULL,
    site    TEXT,
    due_at  BIGINT NOT NULL,
    -- It is due as soon as this bust has come to rest.
    awaits  BIGINT,
    PRIMARY KEY (kind, subject)
);
CREATE INDEX jobs_due ON jobs (kind, due_at);
CREATE INDEX jobs_awaiting ON jobs (awaits) WHERE awaits IS NOT NULL;
CREATE INDEX jobs_by_subject ON jobs (subject);

-- A replica from before this migration may still be running, and needs `targets`, `verifications.next_at`,
-- `walks.owner`, `alerts.next_try_at` and `listeners.held_until` to be there. It would send the wrong plan to a
-- target, so it finds each one busy for good, and cannot write otherwise.
INSERT INTO leases (name, replica, token, held_until)
SELECT 'target:' || site || ':' || target, COALESCE(holder, ''), '', busy_until FROM targets;
DROP TABLE targets;
CREATE TABLE targets (
    site       TEXT NOT NULL,
    target     TEXT NOT NULL,
    holder     TEXT,
    busy_until BIGINT NOT NULL CHECK (busy_until = 253402300799000),
    PRIMARY KEY (site, target)
);
INSERT INTO targets (site, target, busy_until) SELECT DISTINCT site, target, 253402300799000 FROM replica_targets;
