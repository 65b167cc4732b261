-- Times are milliseconds since 1970, in UTC. Lists are JSON text.

-- One row. Writers lock it, which is what makes `seq` gapless and in commit order.
CREATE TABLE ledger_head (
    seq  BIGINT NOT NULL,
    hash TEXT NOT NULL,
    -- Set by the first replica. It keeps installations apart on one bus.
    id   TEXT,
    -- Retention's checkpoint: the chain is whole after this event.
    pruned      BIGINT NOT NULL DEFAULT 0,
    pruned_hash TEXT NOT NULL DEFAULT ''
);
INSERT INTO ledger_head (seq, hash) VALUES (0, '');

CREATE TABLE events (
    seq   BIGINT PRIMARY KEY,
    at    BIGINT NOT NULL,
    actor TEXT NOT NULL,
    topic TEXT NOT NULL,
    body  TEXT NOT NULL,
    hash  TEXT NOT NULL
);
CREATE INDEX events_about_access ON events (seq) WHERE topic = 'access';
CREATE INDEX events_about_config ON events (at) WHERE topic = 'config';

CREATE TABLE outcomes (
    actor           TEXT NOT NULL,
    idempotency_key TEXT NOT NULL,
    fingerprint     TEXT NOT NULL,
    outcome         TEXT NOT NULL,
    at              BIGINT NOT NULL,
    PRIMARY KEY (actor, idempotency_key)
);
CREATE INDEX outcomes_by_age ON outcomes (at);

-- A bust's progress. What it asked for is in its event.
CREATE TABLE busts (
    seq           BIGINT PRIMARY KEY,
    id            TEXT NOT NULL,
    site          TEXT NOT NULL,
    kind          TEXT NOT NULL,
    actor         TEXT NOT NULL,
    at            BIGINT NOT NULL,
    -- The event that replicas must reach: the bust, or its last upstream acknowledgement.
    fence_seq     BIGINT NOT NULL,
    fence_at      BIGINT NOT NULL,
    upstream_left BIGINT NOT NULL,
    edges_left    BIGINT NOT NULL,
    -- 1 if it changes no tombstone, so that time alone can make a silent replica harmless.
    expires       BIGINT NOT NULL,
    -- From then on an unconfirmed receipt is `partial`.
    late_at       BIGINT NOT NULL,
    -- When the upstream targets and the replicas had all acknowledged.
    inner_at      BIGINT,
    confirmed_at  BIGINT,
    -- What probes found: `verified` or `still_served`.
    verdict       TEXT
);
CREATE INDEX busts_by_site ON busts (site, seq);
CREATE INDEX busts_by_actor ON busts (actor, seq);
CREATE INDEX busts_by_kind ON busts (kind, seq);
CREATE INDEX busts_by_time ON busts (at);
CREATE INDEX busts_by_verdict ON busts (verdict, seq) WHERE verdict IS NOT NULL;
CREATE INDEX busts_unsettled ON busts (seq) WHERE confirmed_at IS NULL;
CREATE INDEX busts_awaiting_replicas ON busts (fence_seq) WHERE inner_at IS NULL;

-- What each bust named: `t` and a tag, `p` and a folded path, or `d` and a prefix.
CREATE TABLE bust_names (
    name TEXT COLLATE "C" NOT NULL,
    bust BIGINT NOT NULL,
    PRIMARY KEY (name, bust)
);
CREATE INDEX bust_names_by_bust ON bust_names (bust);

CREATE TABLE withdrawals (
    bust        BIGINT PRIMARY KEY,
    site        TEXT NOT NULL,
    -- What was withdrawn, as a digest of the post's id or else of the URLs.
    lane        TEXT NOT NULL,
    restored_by BIGINT
);
CREATE INDEX withdrawals_in_force ON withdrawals (site, lane) WHERE restored_by IS NULL;
CREATE INDEX withdrawals_in_order ON withdrawals (site, bust) WHERE restored_by IS NULL;

CREATE TABLE tombstones (
    withdrawal BIGINT NOT NULL,
    url        TEXT NOT NULL,
    site       TEXT NOT NULL,
    page       TEXT NOT NULL,
    query      TEXT NOT NULL,
    status     BIGINT NOT NULL,
    PRIMARY KEY (withdrawal, url)
);
CREATE INDEX tombstones_by_page ON tombstones (site, page);

-- One row for each bust and target outside the fleet.
CREATE TABLE deliveries (
    bust            BIGINT NOT NULL,
    target          TEXT NOT NULL,
    site            TEXT NOT NULL,
    layer           TEXT NOT NULL,
    -- For the withdraw_hook: its deliveries that share a lane go in order.
    lane            TEXT,
    -- 0 for a withdrawal, which goes first.
    priority        BIGINT NOT NULL,
    -- `early`, `due`, `repeat` or `done`.
    stage           TEXT NOT NULL,
    -- Raised whenever it starts over, so that a call already under way does not count.
    round           BIGINT NOT NULL DEFAULT 0,
    -- How many of the bust's items this round has sent.
    sent            BIGINT NOT NULL DEFAULT 0,
    attempts        BIGINT NOT NULL DEFAULT 0,
    calls           BIGINT NOT NULL DEFAULT 0,
    failures        BIGINT NOT NULL DEFAULT 0,
    refused         BIGINT NOT NULL DEFAULT 0,
    last_error      TEXT,
    next_try_at     BIGINT,
    acknowledged_at BIGINT,
    excuse          TEXT,
    PRIMARY KEY (bust, target)
);
CREATE INDEX deliveries_due ON deliveries (site, target, priority, next_try_at) WHERE next_try_at IS NOT NULL;
CREATE INDEX deliveries_by_lane ON deliveries (lane, bust) WHERE lane IS NOT NULL;
CREATE INDEX deliveries_refused ON deliveries (site, target) WHERE refused = 1;

-- One call at a time goes to a target: `holder` is making it, or the target asked for a pause.
CREATE TABLE targets (
    site       TEXT NOT NULL,
    target     TEXT NOT NULL,
    holder     TEXT,
    busy_until BIGINT NOT NULL,
    PRIMARY KEY (site, target)
);

CREATE TABLE verifications (
    bust    BIGINT PRIMARY KEY,
    site    TEXT NOT NULL,
    -- The bust that must have cleared every layer first: this one, or its latest repeat.
    awaits  BIGINT NOT NULL,
    round   BIGINT NOT NULL,
    next_at BIGINT,
    report  TEXT
);
CREATE INDEX verifications_due ON verifications (site, next_at) WHERE next_at IS NOT NULL;

CREATE TABLE replicas (
    id       TEXT PRIMARY KEY,
    name     TEXT NOT NULL,
    role     TEXT NOT NULL,
    version  TEXT NOT NULL,
    config   TEXT NOT NULL,
    boot     BIGINT NOT NULL,
    heard_at BIGINT NOT NULL,
    applied  BIGINT NOT NULL,
    -- It serves no page longer than this after its fetch. NULL: there is no bound.
    horizon  BIGINT,
    left_at  BIGINT,
    pages    BIGINT NOT NULL,
    bytes    BIGINT NOT NULL
);
CREATE VIEW roster AS SELECT * FROM replicas WHERE left_at IS NULL AND role <> 'console';

-- The targets in each replica's config.
CREATE TABLE replica_targets (
    replica TEXT NOT NULL,
    site    TEXT NOT NULL,
    target  TEXT NOT NULL,
    layer   TEXT NOT NULL,
    PRIMARY KEY (replica, site, target)
);

CREATE TABLE boots (
    seq        BIGINT PRIMARY KEY,
    replica    TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    ended_at   BIGINT
);

CREATE TABLE acknowledgements (
    bust    BIGINT NOT NULL,
    replica TEXT NOT NULL,
    at      BIGINT NOT NULL,
    -- `confirmed`; or `stopped` or `expired`, with the reason why no acknowledgement is needed.
    state   TEXT NOT NULL,
    excuse  TEXT,
    PRIMARY KEY (bust, replica)
);

CREATE TABLE removals (
    bust   BIGINT NOT NULL,
    holder TEXT NOT NULL,
    event  BIGINT NOT NULL,
    pages  TEXT NOT NULL,
    PRIMARY KEY (bust, holder, event)
);

CREATE TABLE posts (
    site       TEXT NOT NULL,
    id         TEXT NOT NULL,
    position   BIGINT NOT NULL,
    title      TEXT NOT NULL,
    -- Title and id in lower case, folded by the server since the two databases fold differently.
    search     TEXT NOT NULL,
    urls       TEXT NOT NULL,
    tags       TEXT NOT NULL,
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (site, id)
);
CREATE UNIQUE INDEX posts_in_order ON posts (site, position);

CREATE TABLE post_urls (
    site  TEXT NOT NULL,
    post  TEXT NOT NULL,
    page  TEXT NOT NULL,
    query TEXT NOT NULL
);
CREATE INDEX post_urls_by_post ON post_urls (site, post);
CREATE INDEX post_urls_by_page ON post_urls (site, page, query);

-- The last event that could change a built-in snapshot, or one day of `status`.
CREATE TABLE revisions (
    subject  TEXT PRIMARY KEY,
    revision TEXT NOT NULL
);

-- The latest revisions of each snapshot that a replica has built.
CREATE TABLE editions (
    site     TEXT NOT NULL,
    snapshot TEXT NOT NULL,
    seen_at  BIGINT NOT NULL,
    revision TEXT NOT NULL,
    diff     TEXT NOT NULL,
    PRIMARY KEY (site, snapshot, seen_at)
);

-- The roots of sitemaps. `walk` is the last one that completed, whose files are the tree.
CREATE TABLE sitemaps (
    id           BIGINT PRIMARY KEY,
    site         TEXT NOT NULL,
    url          TEXT NOT NULL,
    warm         BIGINT NOT NULL,
    every_ms     BIGINT,
    next_walk_at BIGINT,
    walk         BIGINT,
    UNIQUE (site, url)
);

CREATE TABLE walks (
    id           BIGINT PRIMARY KEY,
    root         BIGINT NOT NULL REFERENCES sitemaps (id) ON DELETE CASCADE,
    state        TEXT NOT NULL,
    -- Only the holder of this may write. It changes when the walk is taken over.
    owner        TEXT,
    started_at   BIGINT NOT NULL,
    heartbeat_at BIGINT,
    ended_at     BIGINT,
    progress     TEXT NOT NULL
);
CREATE INDEX walks_by_root ON walks (root, id);
CREATE INDEX walks_running ON walks (id) WHERE state = 'running';

CREATE TABLE sitemap_files (
    walk     BIGINT NOT NULL REFERENCES walks (id) ON DELETE CASCADE,
    position BIGINT NOT NULL,
    -- Empty for the URLs whose removal waits for an operator.
    url      TEXT NOT NULL,
    parent   TEXT,
    list     TEXT,
    urls     BIGINT NOT NULL,
    error    TEXT,
    PRIMARY KEY (walk, position)
);

-- One file's URLs in one packed value, named by a digest of the file.
CREATE TABLE sitemap_lists (
    root    BIGINT NOT NULL REFERENCES sitemaps (id) ON DELETE CASCADE,
    digest  TEXT NOT NULL,
    urls    BIGINT NOT NULL,
    skipped TEXT NOT NULL,
    entries BYTEA NOT NULL,
    PRIMARY KEY (root, digest)
);

CREATE TABLE outages (
    id          TEXT PRIMARY KEY,
    seq         BIGINT NOT NULL,
    dependency  TEXT NOT NULL,
    site        TEXT,
    target      TEXT,
    replica     TEXT NOT NULL,
    started_at  BIGINT NOT NULL,
    ended_at    BIGINT,
    end_unknown BIGINT NOT NULL,
    cause       TEXT NOT NULL,
    failures    BIGINT NOT NULL,
    -- Counted when it ends.
    delayed     BIGINT,
    incident    BIGINT NOT NULL
);
CREATE INDEX outages_by_incident ON outages (incident);
CREATE UNIQUE INDEX outages_in_order ON outages (started_at, seq);
CREATE INDEX outages_by_end ON outages (ended_at);

-- Outages that overlap, or nearly. It is named after the event that began the first.
CREATE TABLE incidents (
    seq        BIGINT PRIMARY KEY,
    started_at BIGINT NOT NULL,
    ended_at   BIGINT
);
CREATE INDEX incidents_by_end ON incidents (ended_at);

CREATE TABLE notes (
    seq      BIGINT PRIMARY KEY,
    incident BIGINT NOT NULL,
    at       BIGINT NOT NULL,
    actor    TEXT NOT NULL,
    text     TEXT NOT NULL
);
CREATE INDEX notes_by_incident ON notes (incident, seq);

-- Messages that await the alert webhook.
CREATE TABLE alerts (
    id          BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    text        TEXT NOT NULL,
    raised_at   BIGINT NOT NULL,
    next_try_at BIGINT NOT NULL
);

-- Who records what a site's Ultimate app says on the bus, and up to when all of it is recorded.
CREATE TABLE listeners (
    site        TEXT PRIMARY KEY,
    holder      TEXT NOT NULL,
    held_until  BIGINT NOT NULL,
    heard_until BIGINT NOT NULL
);

CREATE TABLE operators (
    name          TEXT PRIMARY KEY,
    role          TEXT NOT NULL,
    password_hash TEXT,
    created_at    BIGINT NOT NULL
);

-- Sessions and one-time sign-in links.
CREATE TABLE passes (
    digest     TEXT PRIMARY KEY,
    kind       TEXT NOT NULL,
    operator   TEXT NOT NULL REFERENCES operators (name) ON DELETE CASCADE,
    expires_at BIGINT NOT NULL
);

-- Who has a console open.
CREATE TABLE presence (
    replica TEXT NOT NULL,
    actor   TEXT NOT NULL,
    seen_at BIGINT NOT NULL,
    PRIMARY KEY (replica, actor)
);

CREATE TABLE tokens (
    name       TEXT PRIMARY KEY,
    digest     TEXT NOT NULL UNIQUE,
    role       TEXT NOT NULL,
    site       TEXT,
    created_at BIGINT NOT NULL,
    revoked_at BIGINT
);

-- One row. Every bust up to `swept` has been applied to the shared store.
CREATE TABLE shared_state (
    swept BIGINT NOT NULL,
    bytes BIGINT NOT NULL
);
INSERT INTO shared_state (swept, bytes) VALUES (0, 0);

CREATE TABLE shared_pages (
    id         BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    site       TEXT NOT NULL,
    key_digest TEXT NOT NULL,
    variant    TEXT NOT NULL,
    url        TEXT NOT NULL,
    checked    BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    bytes      BIGINT NOT NULL,
    head       TEXT NOT NULL,
    plain      BYTEA NOT NULL,
    gzip       BYTEA
);
CREATE UNIQUE INDEX shared_pages_by_key ON shared_pages (key_digest, variant);
CREATE INDEX shared_pages_by_expiry ON shared_pages (expires_at);

-- What a bust can name a shared page by: `t` and a tag, or `p` and a folded path.
CREATE TABLE shared_names (
    site TEXT NOT NULL,
    name TEXT COLLATE "C" NOT NULL,
    page BIGINT NOT NULL REFERENCES shared_pages (id) ON DELETE CASCADE,
    PRIMARY KEY (site, name, page)
);
CREATE INDEX shared_names_by_page ON shared_names (page);

-- The elements of a JSON array, as SQLite's function of this name gives them.
-- It is volatile so that it is not inlined, and the planner keeps to indexes for its few rows.
CREATE FUNCTION json_each(TEXT) RETURNS TABLE (value JSONB) LANGUAGE sql VOLATILE ROWS 5
    AS 'SELECT jsonb_array_elements(CAST($1 AS JSONB))';
