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

INSERT INTO jobs (kind, subject, site, due_at)
SELECT CASE WHEN b.expires = 1 THEN 'verification' ELSE 'withdrawal verification' END, v.bust, v.site, v.next_at
FROM verifications v JOIN busts b ON b.seq = v.bust WHERE v.next_at IS NOT NULL
UNION ALL SELECT 'sitemap walk', w.id, s.site, 0 FROM walks w JOIN sitemaps s ON s.id = w.root WHERE w.state = 'running'
UNION ALL SELECT 'sitemap schedule', id, site, next_walk_at FROM sitemaps WHERE next_walk_at IS NOT NULL
UNION ALL SELECT 'alerts', 0, NULL, 0 WHERE EXISTS (SELECT 1 FROM alerts);

-- A replica from before this migration may still be running, and needs `targets`, `verifications.next_at`,
-- `walks.owner`, `alerts.next_try_at` and `listeners.held_until` to be there. It gets no more calls or probes.
INSERT INTO leases (name, replica, token, held_until)
SELECT 'target:' || site || ':' || target, COALESCE(holder, ''), '', busy_until FROM targets;
DELETE FROM targets;
INSERT INTO targets (site, target, busy_until) SELECT DISTINCT site, target, 253402300799000 FROM replica_targets;
UPDATE verifications SET next_at = NULL WHERE next_at IS NOT NULL;
