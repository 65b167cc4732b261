-- Adds BUSTS confirmed busts over the last 200 days, each with two events, and an outage for every 1,000.
-- The hashes are not real, so this ledger is only for reading.
CREATE TEMPORARY TABLE numbers AS
WITH RECURSIVE up (n) AS (SELECT CAST(1 AS BIGINT) UNION ALL SELECT n + 1 FROM up WHERE n < BUSTS)
SELECT n, 100 + 2 * n AS seq, NOW - (BUSTS - n) * (17280000000 / BUSTS) - 10000 AS at,
       CASE WHEN n % 1000 = 0 THEN 'flush' ELSE 'bust' END AS kind, 'token:cms-' || (n % 7) AS actor FROM up;
INSERT INTO events (seq, at, actor, topic, body, hash)
SELECT seq + later, at, actor, CASE later WHEN 0 THEN 'bust' ELSE 'delivery' END, CASE later
    WHEN 0 THEN '{"type":"bust","site":"blog","kind":"' || kind || '","mode":"purge","selection":{"tags":["post:' || n
        || '"],"urls":["/page/1000/' || (n % 50) || '"]},"reason":"Saved"}'
    ELSE '{"type":"confirmed","busts":[' || seq || ']}' END,
    '0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef'
FROM numbers CROSS JOIN (SELECT 0 AS later UNION ALL SELECT 1) pair;
INSERT INTO busts (seq, id, site, kind, actor, at, fence_seq, fence_at, upstream_left, edges_left, expires, late_at, inner_at, confirmed_at)
SELECT seq, seq || '-01234567', 'blog', kind, actor, at, seq, at, 0, 0, 1, at + 2000, at + 3, at + 3 FROM numbers;
INSERT INTO bust_names (name, bust) SELECT 'tpost:' || n, seq FROM numbers;
INSERT INTO bust_names (name, bust) SELECT 'p/page/1000/' || (n % 50) || '/', seq FROM numbers;
INSERT INTO acknowledgements (bust, replica, at, state) SELECT seq, (SELECT MIN(id) FROM replicas), at + 3, 'confirmed' FROM numbers;
INSERT INTO incidents (seq, started_at, ended_at) SELECT seq, at, at + 5000 FROM numbers WHERE kind = 'flush';
INSERT INTO outages (id, seq, dependency, site, replica, started_at, ended_at, end_unknown, cause, failures, delayed, incident)
SELECT 'o' || seq, seq, 'origin', 'blog', (SELECT MIN(id) FROM replicas), at, at + 5000, 0, 'cannot connect', 9, 0, seq FROM numbers WHERE kind = 'flush';
UPDATE ledger_head SET seq = (SELECT MAX(seq) FROM events), hash = '0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef';
