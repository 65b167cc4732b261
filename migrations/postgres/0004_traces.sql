-- What is known of a withdrawal's pages, and what its receipt shows of that.
CREATE TABLE traces (
    withdrawal BIGINT PRIMARY KEY,
    report     TEXT NOT NULL,
    knowledge  TEXT NOT NULL
);

-- The URLs that a trace came upon.
CREATE TABLE trails (
    withdrawal BIGINT NOT NULL,
    url        TEXT COLLATE "C" NOT NULL,
    -- NULL for a place to look at, which has shown nothing so far.
    state      TEXT,
    -- 1 if nothing says that it exists, so that a failure to read it does not count.
    is_guess   BIGINT NOT NULL,
    shows      TEXT NOT NULL,
    note       TEXT,
    address    TEXT NOT NULL,
    -- NULL while it is due to be fetched anew.
    checked_at BIGINT,
    PRIMARY KEY (withdrawal, url)
);

ALTER TABLE tombstones ADD COLUMN is_copy BIGINT NOT NULL DEFAULT 0;

-- Apart from the pages, so that reading these does not read bodies. It is empty for a page with no text.
CREATE TABLE shared_sketches (
    page   BIGINT PRIMARY KEY REFERENCES shared_pages (id) ON DELETE CASCADE,
    sketch BYTEA NOT NULL
);

-- The last page that the sweep has looked through for the event after `swept`, or 0.
ALTER TABLE shared_state ADD COLUMN sifted BIGINT NOT NULL DEFAULT 0;
