//! The shared store: pages in the database, behind each replica's memory.
//!
//! It follows the ledger as a replica does. `swept` is its cursor: busts up to there have deleted
//! their pages. The busts after it are the business of the replica's own fence:
//!
//! - A read learns the ledger's head with the page, and waits until the replica has applied that far.
//! - A write is refused unless the replica's fence has checked the page at least up to `swept`.
//!
//! So a replica that has not heard of a purge can neither read the page nor bring it back.

mod bodies;
mod renaming;
mod restores;
mod sketches;
mod sweep;
mod write;

use std::{sync::Arc, time::Duration};

use control::{following::Following, sites::Sites};
use futures_util::future::BoxFuture;
use isr::{Gateway, SharedPage, SharedStore, SharedWrite};
use ledger::{Ledger, Result, database::Database, secret::digest, tasks::Tasks};
use model::{Seq, SiteName};
use sqlx::FromRow;
use tokio::sync::{Semaphore, mpsc};

pub(crate) use self::{restores::leave_out, sketches::scan};

use self::write::{Change, Pending};

/// Past this, the origin is likely quicker.
const READ_TIMEOUT: Duration = Duration::from_millis(500);
const QUEUE: usize = 1_024;
const QUEUED_BYTES: usize = 64 << 20;

/// What sweeps and writes need.
#[derive(Clone)]
pub(crate) struct Shared {
    pub ledger: Ledger,
    pub following: Arc<Following>,
    pub gateway: Arc<Gateway>,
    pub capacity: u64,
}

pub(crate) async fn start(shared: Shared, tasks: &Tasks, sites: &Sites) -> Result<()> {
    let sites = sites.all().iter().filter(|site| site.settings.shared_store);
    let sites: Vec<_> = sites.filter_map(|site| shared.gateway.site(&site.name)).collect();
    if sites.is_empty() {
        return Ok(());
    }
    // The fence knows no bust from before this boot, so until the sweep passes it no page is good.
    if shared.following.has_joined() {
        restores::empty_if_restored(&shared.ledger).await?;
        renaming::file_old_companions(&shared.ledger).await?;
        sweep::catch_up(&shared).await?;
    }
    let (changes, queue) = mpsc::channel(QUEUE);
    let room = Arc::new(Semaphore::new(QUEUED_BYTES));
    for site in sites {
        site.share_through(Arc::new(SiteStore {
            site: site.name.clone(),
            database: shared.ledger.database().clone(),
            following: shared.following.clone(),
            changes: changes.clone(),
            room: room.clone(),
        }));
    }
    tasks.spawn_with("shared store sweep", shared.clone(), sweep::follow);
    tasks.spawn_keeping("shared store writes", (shared, Pending::new(queue)), |mut kept| async move {
        let (shared, pending) = &mut *kept;
        pending.apply_all(shared).await
    });
    Ok(())
}

struct SiteStore {
    site: SiteName,
    database: Database,
    following: Arc<Following>,
    changes: mpsc::Sender<Change>,
    room: Arc<Semaphore>,
}

#[derive(FromRow)]
struct PageRow {
    head: String,
    plain: Vec<u8>,
    gzip: Option<Vec<u8>>,
    checked: i64,
    swept: i64,
    ledger: i64,
}

impl SiteStore {
    fn key_digest(&self, key: &str) -> String {
        digest(&[self.site.as_str(), key])
    }

    async fn read_checked(&self, key: &str) -> Result<Vec<SharedPage>> {
        let rows: Vec<PageRow> = sqlx::query_as(
            "SELECT p.head, p.plain, p.gzip, p.checked, s.swept, l.seq AS ledger
             FROM shared_pages p, shared_state s, ledger_head l WHERE p.key_digest = $1 ORDER BY p.id DESC",
        )
        .bind(self.key_digest(key))
        .fetch_all(&self.database.pool())
        .await?;
        if let Some(row) = rows.first() {
            self.following.applied(Seq(row.ledger)).await;
        }
        let page = |row: PageRow| SharedPage {
            head: row.head,
            plain: row.plain.into(),
            gzip: row.gzip.map(Into::into),
            checked: Seq(row.checked.max(row.swept)),
        };
        Ok(rows.into_iter().map(page).collect())
    }
}

impl SharedStore for SiteStore {
    fn read<'a>(&'a self, key: &'a str) -> BoxFuture<'a, Vec<SharedPage>> {
        Box::pin(async move {
            // During an outage each miss would wait out the timeout.
            if self.database.health().down_and_last_tried().is_some() {
                return Vec::new();
            }
            let Ok(read) = tokio::time::timeout(READ_TIMEOUT, self.read_checked(key)).await else {
                return Vec::new();
            };
            read.inspect_err(|error| error.log_unless_outage("read the shared store")).unwrap_or_default()
        })
    }

    fn write(&self, write: SharedWrite) {
        let Ok(_room) = self.room.clone().try_acquire_many_owned(write.page.plain.len() as u32) else {
            return;
        };
        let (site, key_digest) = (self.site.clone(), self.key_digest(&write.key));
        let _ = self.changes.try_send(Change::Write { site, key_digest, write: Box::new(write), _room });
    }

    fn forget(&self, key: &str) {
        let change = Change::Forget { key_digest: self.key_digest(key) };
        // Unlike a write, this must not be lost to a full queue.
        if let Err(mpsc::error::TrySendError::Full(change)) = self.changes.try_send(change) {
            let changes = self.changes.clone();
            tokio::spawn(async move { drop(changes.send(change).await) });
        }
    }
}
