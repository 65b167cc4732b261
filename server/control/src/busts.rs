//! Records busts, flushes, withdrawals and restores.

mod plan;
pub(crate) mod pooling;
mod preview;
pub(crate) mod receipts;
pub(crate) mod report;
pub(crate) mod waiting;
pub(crate) mod withdrawals;

pub(crate) use preview::texts;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use isr::Selection;
use model::{BustKind, Caller, Code, Pages, Problem, Seq};

use crate::{
    Control, Error, Result,
    database::{Connection, Sql, millis},
    deliveries::{self, Queued},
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
    Ok(record_all(control, tx, &[(actor.to_owned(), bust)]).await?[0])
}

/// Takes each bust with its actor.
pub(crate) async fn record_all(control: &Control, tx: &mut Tx, busts: &[(String, Bust)]) -> Result<Vec<Seq>> {
    let events: Vec<_> = busts.iter().map(|(_, bust)| Event::Bust(bust.clone())).collect();
    let signed: Vec<_> = busts.iter().map(|(actor, _)| actor.as_str()).zip(&events).collect();
    let cursors = tx.append_all(&signed).await?;

    let (now, late_at, mut rows, mut names) =
        (tx.millis(), millis(tx.now + PATIENCE), Vec::new(), Vec::new());
    for (cursor, (actor, bust)) in cursors.iter().zip(busts) {
        let seq = cursor.seq;
        let hook_lane = withdrawals::record(tx, seq, bust).await?;
        let Queued { upstream, edges } = deliveries::queue(control, tx, seq, bust, hook_lane).await?;
        let expires = i64::from(bust.kind != BustKind::Withdrawal && bust.withdrawal.is_none());
        rows.push((
            seq,
            cursor.id(),
            &bust.site,
            bust.kind,
            actor,
            now,
            seq,
            now,
            upstream,
            edges,
            expires,
            late_at,
        ));
        names.extend(names_of(&bust.selection).into_iter().map(|name| (name, seq)));
    }
    const COLUMNS: &str = "#seq, id, site, kind, actor, #at, #fence_seq, #fence_at, #upstream_left, #edges_left, #expires, #late_at";
    Sql::insert("busts", COLUMNS, rows)?.run(tx.sql()).await?;
    Sql::insert("bust_names", "name, #bust", names)?.run(tx.sql()).await?;
    Ok(cursors.iter().map(|cursor| cursor.seq).collect())
}

fn names_of(Selection { tags, urls, prefixes, .. }: &Selection) -> BTreeSet<String> {
    (tags.iter().map(|tag| tag_name(tag.as_str())))
        .chain(urls.iter().map(|url| path_name(url.page().as_str())))
        .chain(prefixes.iter().map(|prefix| prefix_name(prefix.folded())))
        .filter(|name| name.len() <= LONGEST_NAME)
        .collect()
}

/// Reads a bust back from the body of its event.
pub(crate) fn from_body(body: &str) -> Result<Bust> {
    match crate::ledger::read_strictly(body)? {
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

/// Notes the pages that `holder` removed. Each count comes after its bust, and the event that was applied.
pub(crate) async fn count_removed(
    connection: &mut Connection,
    holder: &str,
    counts: &[(Seq, Seq, Pages)],
) -> Result<()> {
    let row =
        |(bust, event, pages): &(Seq, Seq, Pages)| Ok((*bust, holder, *event, serde_json::to_string(pages)?));
    let mut insert = Sql::insert(
        "removals",
        "#bust, holder, #event, pages",
        counts.iter().map(row).collect::<Result<Vec<_>>>()?,
    )?;
    insert.push(" ON CONFLICT (bust, holder, event) DO UPDATE SET pages = excluded.pages");
    insert.run(connection).await
}

/// Turns each site's `Cache-Group-Invalidation`s into recorded busts.
pub(crate) fn record_group_invalidations(control: &Arc<Control>) {
    for index in 0..control.gateway.sites().len() {
        let name = crate::TaskName::of_site("group invalidations", &control.gateway.sites()[index].name);
        control.spawn(name, move |owner| async move {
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
                Err(error) => error.log_unless_outage("record a bust"),
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}
