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
use model::{BustKind, Caller, Code, Layer, Pages, Problem, Seq};
use serde::Serialize;

use crate::{
    Control, Result, Target,
    database::{
        Connection,
        rows::{OnConflict, insert},
    },
    deliveries::plans,
    ledger::{Bust, Event, Tx, bust_in},
    names::{path_name, prefix_name, tag_name},
    receipts::{
        progress::{LATE_AFTER, Ring, Step},
        store::{self, Tracked, ring_of},
    },
    ultimate,
    verification::schedule,
};

/// Any visitor who can make the origin invalidate a group could otherwise flood the ledger.
const GROUP_BUST_INTERVAL: Duration = Duration::from_millis(500);

/// An index entry in PostgreSQL holds about 2,700 bytes, and folding can make a URL longer.
const LONGEST_NAME: usize = 2_600;

pub(crate) async fn record(control: &Control, tx: &mut Tx, actor: &str, bust: Bust) -> Result<Seq> {
    Ok(record_all(control, tx, vec![(actor.to_owned(), bust)]).await?[0])
}

/// Every bust enters here, whoever asks for it. Takes each with its actor.
pub(crate) async fn record_all(
    control: &Control,
    tx: &mut Tx,
    mut busts: Vec<(String, Bust)>,
) -> Result<Vec<Seq>> {
    #[derive(Serialize)]
    struct NameRow {
        name: String,
        bust: Seq,
    }
    for (actor, bust) in &mut busts {
        control.address_framework(actor, bust);
        control.cover_blind_spots(bust);
    }
    let events: Vec<_> = busts.iter().map(|(_, bust)| Event::Bust(bust.clone())).collect();
    let signed: Vec<_> = busts.iter().map(|(actor, _)| actor.as_str()).zip(&events).collect();
    let cursors = tx.append_all(&signed).await?;

    let (mut tracked, mut names, mut plans) = (Vec::new(), Vec::new(), Vec::new());
    for (cursor, (actor, bust)) in cursors.iter().zip(&busts) {
        let hook_queue = withdrawals::record(tx, cursor.seq, bust).await?;
        let targets = control.targets_of(actor, bust, hook_queue.is_some());
        let new = Tracked::begin(tx, cursor, actor, bust, targets, hook_queue);
        if let (Some(settings), Some(site)) =
            (control.settings.site(&bust.site), control.gateway.site(&bust.site))
        {
            for target in settings.targets.iter().filter(|target| new.delivery(&target.name).is_some()) {
                plans.push(plans::make(tx.sql(), (&new, bust), target, &site.rules()).await?.1);
            }
            schedule::add(tx, settings, cursor.seq, actor, bust).await?;
        }
        if let Some(withdrawal) = bust.withdrawal.filter(|_| bust.kind == BustKind::Bust) {
            plans::forget_those_of_edges(tx.sql(), withdrawal).await?;
            store::advance_one(tx, withdrawal, Step::Widened(cursor.seq)).await?;
        }
        names.extend(names_of(&bust.selection).into_iter().map(|name| NameRow { name, bust: cursor.seq }));
        tracked.push(new);
    }
    store::save(tx, &tracked).await?;
    plans::save(tx.sql(), &plans).await?;
    insert(tx.sql(), "bust_names", &names, OnConflict::Fail).await?;
    Ok(cursors.iter().map(|cursor| cursor.seq).collect())
}

impl Control {
    /// On a site with an Ultimate app, tags reach what they would reach there, and the app is told of them.
    fn address_framework(&self, actor: &str, bust: &mut Bust) {
        let has_app = || {
            self.courier
                .known
                .lock()
                .iter()
                .any(|target| target.site == bust.site && target.name == Target::ULTIMATE)
        };
        if bust.for_framework.is_none() && bust.own_flush.is_none() && !ultimate::is_app(actor) && has_app() {
            let asked = bust.selection.tags.clone();
            Arc::make_mut(&mut bust.selection).tags = ultimate::expand(&asked);
            bust.for_framework = Some(asked);
        }
    }

    /// Behind a CDN that hides the origin's tags, no page here has them, so all of them have to go.
    fn cover_blind_spots(&self, bust: &mut Bust) {
        let (Some(settings), Some(site)) = (self.settings.site(&bust.site), self.gateway.site(&bust.site))
        else {
            return;
        };
        let is_blind = || settings.targets.iter().any(|target| target.blind_spot(&site.rules()).is_some());
        if !bust.selection.tags.is_empty() && is_blind() {
            Arc::make_mut(&mut bust.selection).whole_site = true;
        }
    }

    fn targets_of(&self, actor: &str, bust: &Bust, tells_hook: bool) -> Vec<(String, Ring)> {
        let known = self.courier.known.lock();
        let targets = known.iter().filter(|target| target.site == bust.site).filter(|target| {
            match target.name.as_str() {
                Target::WITHDRAW_HOOK => tells_hook,
                // The app is not told of its own bust, but needs time for that one too.
                Target::ULTIMATE => ultimate::is_app(actor) || !ultimate::messages(bust).is_empty(),
                _ => bust.own_flush.is_none() || target.layer == Layer::Edge,
            }
        });
        targets.map(|target| (target.name.clone(), ring_of(&target.name, target.layer))).collect()
    }
}

fn names_of(Selection { tags, urls, prefixes, .. }: &Selection) -> BTreeSet<String> {
    (tags.iter().map(|tag| tag_name(tag.as_str())))
        .chain(urls.iter().map(|url| path_name(url.page().as_str())))
        .chain(prefixes.iter().map(|prefix| prefix_name(prefix.folded())))
        .filter(|name| name.len() <= LONGEST_NAME)
        .collect()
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
    let bust = body.as_deref().map(bust_in).transpose()?.filter(|bust| caller.reaches(&bust.site));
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
    #[derive(Serialize)]
    struct RemovalRow<'a> {
        bust: Seq,
        holder: &'a str,
        event: Seq,
        pages: String,
    }
    let row = |(bust, event, pages): &(Seq, Seq, Pages)| {
        Ok(RemovalRow { bust: *bust, holder, event: *event, pages: serde_json::to_string(pages)? })
    };
    let rows = counts.iter().map(row).collect::<Result<Vec<_>>>()?;
    insert(connection, "removals", &rows, OnConflict::Replace(&["bust", "holder", "event"])).await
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
                    let _ = tokio::time::timeout(LATE_AFTER, self.following.applied(seq)).await;
                    return;
                }
                Err(error) => error.log_unless_outage("record a bust"),
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}
