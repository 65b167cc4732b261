//! Records busts, flushes, withdrawals and restores.

mod plan;
mod preview;
pub(crate) mod receipts;
pub(crate) mod report;
pub(crate) mod withdrawals;

pub(crate) use preview::texts;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use isr::Selection;
use model::{BustKind, Caller, Code, Pages, Problem, Seq};

use crate::{
    Control, Error, Result,
    database::{Connection, ROWS_PER_STATEMENT, Sql},
    deliveries,
    ledger::{Bust, Event, SYSTEM, Tx},
    names::{path_name, prefix_name, tag_name},
};

/// A command waits this long to be confirmed. After it, the receipt is `partial`.
pub(crate) const PATIENCE: Duration = Duration::from_secs(2);
/// Any visitor who can make the origin invalidate a group could otherwise flood the ledger.
const GROUP_BUST_INTERVAL: Duration = Duration::from_millis(500);

/// An index entry in PostgreSQL holds about 2,700 bytes, and folding can make a URL longer.
const LONGEST_NAME: usize = 2_600;

/// Puts into the ledger that these busts have just been confirmed.
pub(crate) async fn note_confirmed(tx: &mut Tx, mut busts: Vec<Seq>) -> Result<()> {
    if !busts.is_empty() {
        busts.sort();
        tx.append(SYSTEM, &Event::Confirmed { busts }).await?;
    }
    Ok(())
}

pub(crate) async fn record(control: &Control, tx: &mut Tx, actor: &str, bust: Bust) -> Result<Seq> {
    let seq = tx.append(actor, &Event::Bust(bust.clone())).await?;
    let id = tx.head.id();
    let hook_lane = withdrawals::record(tx, seq, &bust).await?;
    let queued = deliveries::queue(control, tx, seq, &bust, hook_lane).await?;
    let now = tx.millis();
    sqlx::query(
        "INSERT INTO busts (seq, id, site, kind, actor, at, fence_seq, fence_at, upstream_left, edges_left, expires, late_at)
         VALUES ($1, $2, $3, $4, $5, $6, $1, $6, $7, $8, $9, $10)",
    )
    .bind(seq.0)
    .bind(id)
    .bind(bust.site.as_str())
    .bind(bust.kind.as_str())
    .bind(actor)
    .bind(now)
    .bind(queued.upstream).bind(queued.edges).bind(i64::from(bust.kind != BustKind::Withdrawal && bust.withdrawal.is_none()))
    .bind(now + PATIENCE.as_millis() as i64)
    .execute(tx.sql())
    .await?;
    let Selection { tags, urls, prefixes, .. } = &*bust.selection;
    let names: BTreeSet<String> = (tags.iter().map(|tag| tag_name(tag.as_str())))
        .chain(urls.iter().map(|url| path_name(url.page().as_str())))
        .chain(prefixes.iter().map(|prefix| prefix_name(prefix.folded())))
        .filter(|name| name.len() <= LONGEST_NAME)
        .collect();
    for names in Vec::from_iter(names).chunks(ROWS_PER_STATEMENT) {
        let mut insert = Sql::new("INSERT INTO bust_names (name, bust) VALUES ");
        insert.each(names, |row, name| {
            row.push("(").bind(name.as_str()).push(", ").bind(seq.0).push(")");
        });
        insert.run(tx.sql()).await?;
    }
    Ok(seq)
}

/// Reads a bust back from the body of its event.
pub(crate) fn from_body(body: &str) -> Result<Bust> {
    match serde_json::from_str(body)? {
        Event::Bust(bust) => Ok(bust),
        other => Err(Error::Unreadable(format!("expected a bust, found an event about {}", other.topic()))),
    }
}

pub(crate) async fn at(connection: &mut Connection, seq: Seq) -> Result<Bust> {
    from_body(
        &sqlx::query_scalar::<_, String>("SELECT body FROM events WHERE seq = $1")
            .bind(seq.0)
            .fetch_one(connection)
            .await?,
    )
}

pub(crate) fn no_receipt(id: &str) -> Problem {
    Code::NotFound
        .because(format!("There is no receipt with the id {id:?}."), "Find it in the list of busts.")
}

/// The bust with this receipt id, if the caller may know of it.
pub(crate) async fn find(connection: &mut Connection, caller: &Caller, id: &str) -> Result<(Seq, Bust)> {
    let seq = seq_of(id).ok_or_else(|| no_receipt(id))?;
    let body: Option<String> = sqlx::query_scalar(
        "SELECT e.body FROM busts b JOIN events e ON e.seq = b.seq WHERE b.seq = $1 AND b.id = $2",
    )
    .bind(seq.0)
    .bind(id)
    .fetch_optional(connection)
    .await?;
    let bust = body.as_deref().map(from_body).transpose()?.filter(|bust| caller.reaches(&bust.site));
    Ok((seq, bust.ok_or_else(|| no_receipt(id))?))
}

/// The `seq` in a receipt's id.
pub(crate) fn seq_of(id: &str) -> Option<Seq> {
    let (seq, hash) = id.split_once('-')?;
    seq.parse().ok().filter(|_| hash.bytes().all(|byte| byte.is_ascii_hexdigit())).map(Seq)
}

/// Notes the pages that `holder` removed for `bust` when it applied `event`.
pub(crate) async fn count_removed(
    connection: &mut Connection,
    bust: Seq,
    holder: &str,
    event: Seq,
    pages: &Pages,
) -> Result<()> {
    sqlx::query(
        "INSERT INTO removals (bust, holder, event, pages) VALUES ($1, $2, $3, $4)
         ON CONFLICT (bust, holder, event) DO UPDATE SET pages = excluded.pages",
    )
    .bind(bust.0)
    .bind(holder)
    .bind(event.0)
    .bind(serde_json::to_string(pages)?)
    .execute(connection)
    .await?;
    Ok(())
}

/// Turns each site's `Cache-Group-Invalidation`s into recorded busts.
pub(crate) fn record_group_invalidations(control: &Arc<Control>) {
    for index in 0..control.gateway.sites().len() {
        let owner = control.clone();
        control.spawn(async move {
            let site = &owner.gateway.sites()[index];
            loop {
                let batch = site.group_invalidations.next().await;
                let bust = Bust::purge(
                    &site.name,
                    batch.selection(),
                    "Cache-Group-Invalidation, or a purge of a rewritten URL".to_owned(),
                );
                owner.record_until_done(&format!("origin:{}", site.name), None, bust).await;
                drop(batch);
                tokio::time::sleep(GROUP_BUST_INTERVAL).await;
            }
        });
    }
}

impl Control {
    /// Records a bust of the server's own, however long the database is away, and waits until this
    /// replica has applied it.
    pub(crate) async fn record_until_done(self: &Arc<Self>, actor: &str, cause: Option<Event>, bust: Bust) {
        loop {
            let (control, actor, cause, bust) = (self.clone(), actor.to_owned(), cause.clone(), bust.clone());
            let recorded = self.ledger.write(move |tx| {
                Box::pin(async move {
                    if let Some(cause) = cause {
                        tx.append(&actor, &cause).await?;
                    }
                    record(&control, tx, &actor, bust).await
                })
            });
            match recorded.await {
                Ok(seq) => {
                    let _ = tokio::time::timeout(PATIENCE, self.following.applied(seq)).await;
                    return;
                }
                Err(_) => tokio::time::sleep(Duration::from_secs(1)).await,
            }
        }
    }
}
