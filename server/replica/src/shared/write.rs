use std::sync::Arc;

use control::index_names::{path_name, tag_name};
use isr::{SharedWrite, limits};
use ledger::{
    Result, Tx,
    database::{Connection, Sql},
    rows::{self, OnConflict},
    secret::digest,
};
use model::{Pages, Seq, SiteName};
use tokio::sync::{OwnedSemaphorePermit, mpsc};

use super::{
    Shared,
    bodies::{self, Drafts, Filing},
};

/// Pages share the ledger's writer with commands, so they take it in small turns.
const PAGES_PER_TURN: usize = 16;

/// How often a turn lets the replica catch up before its pages are given up.
const CATCH_UPS: u32 = 4;

pub(super) enum Change {
    Write { site: SiteName, key_digest: String, write: Box<SharedWrite>, _room: OwnedSemaphorePermit },
    Forget { key_digest: String },
}

/// The changes that are not yet in the database.
pub(super) struct Pending {
    queue: mpsc::Receiver<Change>,
    /// What is being applied, or was when a run failed.
    turn: Arc<Vec<Change>>,
}

impl Pending {
    pub fn new(queue: mpsc::Receiver<Change>) -> Self {
        Self { queue, turn: Arc::default() }
    }

    pub async fn apply_all(&mut self, shared: &Shared) -> Result<()> {
        // A lost write costs a fetch, but a lost deletion would bring a page back.
        let is_deletion = |change: &Change| matches!(change, Change::Forget { .. });
        if self.turn.iter().any(is_deletion) {
            apply_turn(shared, &self.turn).await?;
        }
        loop {
            self.turn = Arc::default();
            let mut turn = Vec::new();
            if self.queue.recv_many(&mut turn, PAGES_PER_TURN).await == 0 {
                return Ok(());
            }
            self.turn = Arc::new(turn);
            apply_turn(shared, &self.turn).await?;
        }
    }
}

async fn apply_turn(shared: &Shared, changes: &Arc<Vec<Change>>) -> Result<()> {
    let capacity = shared.capacity.cast_signed();
    let (drafts, unread) = (write_drafts(shared, changes).await?, changes.clone());
    // Each page keeps its sketch, so that none is read under the ledger's lock.
    let sketch = |change: &Change| {
        if let Change::Write { write, .. } = change {
            drop((write.sketch)())
        }
    };
    tokio::task::spawn_blocking(move || unread.iter().for_each(sketch)).await?;
    for attempt in 1.. {
        let drafts = drafts.clone();
        let (changes, applied) = (changes.clone(), (attempt < CATCH_UPS).then(|| shared.gateway.cursor()));
        let turn = shared.ledger.write(move |tx| {
            Box::pin(async move { apply(tx, &changes, drafts.as_ref(), applied, capacity).await })
        });
        match turn.await? {
            Turn::Behind(swept) => shared.following.applied(swept).await,
            Turn::Done => break,
        }
    }
    Ok(())
}

/// SQLite has one lock for all, so there a draft would only be written twice.
async fn write_drafts(shared: &Shared, changes: &[Change]) -> Result<Option<Drafts>> {
    let page = |(place, change): (usize, &Change)| match change {
        Change::Write { site, write, .. } => Some((place, site.clone(), write.page.clone())),
        Change::Forget { .. } => None,
    };
    let pages: Vec<_> = changes.iter().enumerate().filter_map(page).collect();
    if pages.is_empty() || shared.ledger.database().url().is_sqlite() {
        return Ok(None);
    }
    Drafts::write(&shared.ledger, pages).await.map(Some)
}

enum Turn {
    Done,
    /// The store is ahead of this replica, so it would refuse every page.
    Behind(Seq),
}

async fn apply(
    tx: &mut Tx,
    changes: &[Change],
    drafts: Option<&Drafts>,
    applied: Option<Seq>,
    capacity: i64,
) -> Result<Turn> {
    // Once the sweep has begun to look through pages for an event, none from before it may slip in behind.
    let swept =
        Seq(sqlx::query_scalar("SELECT swept + CASE WHEN sifted > 0 THEN 1 ELSE 0 END FROM shared_state")
            .fetch_one(tx.sql())
            .await?);
    if applied.is_some_and(|applied| applied < swept) {
        return Ok(Turn::Behind(swept));
    }
    for (place, change) in changes.iter().enumerate() {
        match change {
            Change::Forget { key_digest } => delete_key(tx.sql(), key_digest).await?,
            Change::Write { site, key_digest, write, .. } => {
                let fits = write.paths.iter().all(|path| path.as_str().len() <= limits::URL_BYTES);
                // A cursor past the head is from before a restored backup, and later busts would miss the page.
                let in_step = swept..=tx.head.seq;
                if let Some(checked) = (write.recheck)().filter(|checked| fits && in_step.contains(checked)) {
                    insert(tx, site, key_digest, write, checked, drafts.map(|drafts| (drafts, place)))
                        .await?;
                }
            }
        }
    }
    if let Some(refused) = drafts {
        delete_key(tx.sql(), &refused.key).await?;
    }
    let mut expired = deletion();
    expired
        .push("id IN (SELECT id FROM shared_pages WHERE expires_at < ")
        .bind(tx.millis())
        .push(" LIMIT 64)");
    delete(tx.sql(), expired).await?;
    while sqlx::query_scalar::<_, i64>("SELECT bytes FROM shared_state").fetch_one(tx.sql()).await? > capacity
    {
        let mut oldest = deletion();
        oldest.push("id = (SELECT MIN(id) FROM shared_pages)");
        if delete(tx.sql(), oldest).await?.count == 0 {
            break;
        }
    }
    Ok(Turn::Done)
}

async fn insert(
    tx: &mut Tx,
    site: &SiteName,
    key_digest: &str,
    write: &SharedWrite,
    checked: Seq,
    draft: Option<(&Drafts, usize)>,
) -> Result<()> {
    let (page, variant) = (&write.page, digest(&[&write.variant]));
    let mut replaced = deletion();
    replaced.push("key_digest = ").bind(key_digest).push(" AND (variant = ").bind(variant.as_str());
    replaced.push(" OR id NOT IN (SELECT id FROM shared_pages WHERE key_digest = $1 ORDER BY id DESC LIMIT ");
    replaced.bind(limits::VARIANTS_PER_URL as i64 - 1).push("))");
    delete(tx.sql(), replaced).await?;

    let bytes = (page.head.len() + page.plain.len() + page.gzip.as_ref().map_or(0, |gzip| gzip.len())) as i64;
    let useful_for = i64::try_from(write.useful_for.as_millis()).unwrap_or(i64::MAX);
    let expires_at = tx.millis().saturating_add(useful_for);
    let filing = Filing { key_digest, variant: &variant, url: &write.url, checked, expires_at, bytes };
    let id = match draft {
        Some((drafts, place)) => drafts.file(tx.sql(), place, &filing).await?,
        None => Some(bodies::insert(tx.sql(), site, &filing, page).await?),
    };
    let Some(id) = id else { return Ok(()) };
    add_bytes(tx.sql(), bytes).await?;
    let sketch = (write.sketch)().map_or_else(Vec::new, |sketch| sketch.as_bytes().to_vec());
    sqlx::query("INSERT INTO shared_sketches (page, sketch) VALUES ($1, $2)")
        .bind(id)
        .bind(sketch)
        .execute(tx.sql())
        .await?;

    let names: Vec<_> = (write.tags.iter().map(|tag| tag_name(tag.as_str())))
        .chain(write.paths.iter().map(|path| path_name(path.as_str())))
        .map(|name| serde_json::json!({ "site": site, "name": name, "page": id }))
        .collect();
    rows::insert(tx.sql(), "shared_names", &names, OnConflict::Fail).await
}

async fn delete_key(connection: &mut Connection, key_digest: &str) -> Result<()> {
    let mut variants = deletion();
    variants.push("key_digest = ").bind(key_digest);
    delete(connection, variants).await.map(drop)
}

/// The start of a statement for [`delete`], up to its condition.
pub(super) fn deletion() -> Sql {
    Sql::new("DELETE FROM shared_pages WHERE ")
}

/// Every page leaves through here, which keeps the count of bytes right.
pub(super) async fn delete(connection: &mut Connection, mut deletion: Sql) -> Result<Pages> {
    deletion.push(" RETURNING url, bytes");
    let (mut pages, mut freed) = (Pages::default(), 0);
    for (url, bytes) in deletion.rows::<(String, i64)>(connection).await? {
        pages.add(|| url);
        freed += bytes;
    }
    if freed > 0 {
        add_bytes(connection, -freed).await?;
    }
    Ok(pages)
}

async fn add_bytes(connection: &mut Connection, bytes: i64) -> Result<()> {
    sqlx::query("UPDATE shared_state SET bytes = bytes + $1").bind(bytes).execute(connection).await?;
    Ok(())
}
