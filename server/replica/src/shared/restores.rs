//! A restored database has pages without the purges that came after its backup. Three things keep them back:
//!
//! - A replica's data folder has the last bust that it acknowledged, and it flushes if the ledger lacks that.
//! - `purgeboard backup` leaves the pages out of its copy.
//! - PostgreSQL tells a copy from the original, so even a replica with a new folder can know.

use ledger::{Ledger, Result, Tx, database::Connection};
use sqlx::Executor;

use super::{
    sweep::PAGES_PER_TURN,
    write::{delete, deletion},
};

/// Its row in `revisions` has the identity of the database in which the pages were stored.
const SUBJECT: &str = "shared store";

/// Empties the store in a copy that nothing else is using.
pub(crate) async fn leave_out(copy: &mut Connection) -> Result<(), sqlx::Error> {
    copy.execute("DELETE FROM shared_names; DELETE FROM shared_pages; UPDATE shared_state SET bytes = 0")
        .await
        .map(drop)
}

pub(super) async fn empty_if_restored(ledger: &Ledger) -> Result<()> {
    let database = ledger.database();
    let Some(identity) = database.identity().await? else { return Ok(()) };
    let noted = sqlx::query_as(
        "SELECT revision, (SELECT COALESCE(MAX(id), 0) FROM shared_pages) FROM revisions WHERE subject = $1",
    );
    let noted: Option<(String, i64)> =
        database.watched(async { Ok(noted.bind(SUBJECT).fetch_optional(&database.pool()).await?) }).await?;
    match noted {
        Some((noted, _)) if noted == identity => return Ok(()),
        Some((_, newest_page)) => {
            tracing::warn!("the database was restored or moved, so the shared store starts empty");
            while ledger.write(move |tx| Box::pin(delete_some(tx, newest_page))).await? {}
        }
        None => {}
    }
    // Last, so that a replica which starts meanwhile empties the store too.
    ledger.write(move |tx| Box::pin(note(tx, identity))).await
}

/// Returns whether there may be more.
async fn delete_some(tx: &mut Tx, newest_page: i64) -> Result<bool> {
    let mut some = deletion();
    some.push("id IN (SELECT id FROM shared_pages WHERE id <= ").bind(newest_page);
    some.push(" LIMIT ").bind(PAGES_PER_TURN.cast_signed()).push(")");
    Ok(delete(tx.sql(), some).await?.count > 0)
}

async fn note(tx: &mut Tx, identity: String) -> Result<()> {
    let note = sqlx::query(
        "INSERT INTO revisions (subject, revision) VALUES ($1, $2) ON CONFLICT (subject) DO UPDATE SET revision = $2",
    );
    note.bind(SUBJECT).bind(identity).execute(tx.sql()).await?;
    Ok(())
}
