//! Keeps a verdict true: mentions that are left may go, and new ones may come.

use std::{collections::BTreeMap, sync::Arc};

use isr::{Seen, Way};
use ledger::{Result, Tx, jobs::Job};
use model::{Finding, Seq, TraceStage, TrailState};
use names::Selection;

use super::{
    LOOK_TIMEOUT, Tracer,
    checking::{Change, Round},
    next_look,
    purging::{Additions, block, purge},
};
use crate::{
    findings::{self, Lead, trails},
    receipts::{probe_schedule, progress::Step, store},
};

const LOOKS_PER_TURN: i64 = 25;
/// Visitors can ask for a copy under endless queries. Those past this are still refused as they are fetched.
const MOST_COPIES: usize = 2_000;

pub(super) async fn look_at_open_mentions(tracer: Arc<Tracer>, job: Job) -> Result<()> {
    let (database, withdrawal) = (tracer.ledger.database(), job.subject);
    let Some(site) = job.site.as_ref().and_then(|site| tracer.sites.get(site)) else { return Ok(()) };
    let read = async {
        let mut read = database.snapshot().await?;
        Ok((
            findings::in_force(&mut read, withdrawal).await?,
            trails::longest_unchecked(&mut read, withdrawal, LOOKS_PER_TURN).await?,
        ))
    };
    let (knowledge, open) = database.watched(read).await?;
    // While it is being checked anyway, that check says whether the watch goes on.
    let subjects = knowledge
        .filter(|knowledge| knowledge.stage == TraceStage::Watching)
        .map(|knowledge| knowledge.subjects);
    let addresses = open.into_values().filter(|_| subjects.is_some()).map(|lead| lead.address).collect();
    let seen = tracer
        .observe(site, &subjects.unwrap_or_default(), addresses, (Way::PastTheStore, LOOK_TIMEOUT))
        .await;
    let round = Round { seen, is_refined: false, is_stale: false, has_upstream_cache: false };
    let recorded = tracer.ledger.write(move |tx| {
        Box::pin(async move {
            let knowledge = findings::in_force(tx.sql(), withdrawal).await?;
            let Some(mut knowledge) = knowledge.filter(|knowledge| knowledge.stage == TraceStage::Watching)
            else {
                return job.end(tx, None).await.map(drop);
            };
            let is_any_open = !trails::longest_unchecked(tx.sql(), withdrawal, 1).await?.is_empty();
            if job.end(tx, is_any_open.then(|| next_look(knowledge.judged_at))).await?
                && round.record(tx, withdrawal, &mut knowledge).await? == Change::Listed
            {
                probe_schedule::probe_again(tx, withdrawal).await?;
            }
            Ok(())
        })
    });
    recorded.await.map(|()| tracer.signals.announce_progress())
}

/// Whether it adds to what is known of its URL.
fn is_news(seen: &Seen, known: Option<&Lead>) -> bool {
    known.is_none_or(|lead| match lead.state {
        Some(TrailState::Copy | TrailState::Blocked | TrailState::Media) => false,
        _ if seen.sighting.is_copy => true,
        Some(TrailState::Accepted | TrailState::Mention) => false,
        _ => !lead.is_due(),
    })
}

impl Tracer {
    /// Takes what this replica saw in the answers that it fetched. Returns whether any of it was news.
    pub async fn note_seen(&self, seen: &[Seen]) -> Result<bool> {
        let mut by_withdrawal = BTreeMap::<Seq, Vec<Seen>>::new();
        for seen in seen.iter().filter(|seen| seen.address.url.len() <= names::URL_BYTES) {
            by_withdrawal.entry(seen.withdrawal).or_default().push(seen.clone());
        }
        let (database, mut has_news) = (self.ledger.database(), false);
        for (withdrawal, mut seen) in by_withdrawal {
            let urls: Vec<_> = seen.iter().map(|seen| &seen.address.url).collect();
            let known = database
                .watched(async {
                    trails::at(&mut *database.snapshot().await?, withdrawal, urls.into_iter()).await
                })
                .await?;
            seen.retain(|seen| is_news(seen, known.get(&seen.address.url)));
            if !seen.is_empty() {
                has_news = true;
                self.ledger.write(move |tx| Box::pin(record_seen(tx, withdrawal, seen))).await?;
                self.signals.announce_progress();
            }
        }
        Ok(has_news)
    }
}

/// A mention may have been fetched before the hook answered, so it is only a place to look at.
async fn record_seen(tx: &mut Tx, withdrawal: Seq, seen: Vec<Seen>) -> Result<()> {
    let Some(mut knowledge) = findings::in_force(tx.sql(), withdrawal).await? else { return Ok(()) };
    let urls: Vec<_> = seen.iter().map(|seen| seen.address.url.clone()).collect();
    let known = trails::at(tx.sql(), withdrawal, urls.iter()).await?;
    let room = trails::MOST.saturating_sub(trails::count(tx.sql(), withdrawal).await?);
    let mut room_for_copies =
        MOST_COPIES.saturating_sub(trails::urls(tx.sql(), withdrawal, trails::Which::Copies).await?.len());
    let (mut leads, mut copies) = (trails::Leads::new(), Vec::new());
    let has_any_left = seen.iter().any(|seen| !seen.was_refused);
    for seen in seen.into_iter().filter(|seen| is_news(seen, known.get(&seen.address.url))) {
        let (url, Seen { address, sighting, .. }) = (seen.address.url.clone(), seen);
        let is_named = knowledge.subjects.iter().any(|subject| subject.is_at(&url.clone().into()));
        if is_named || leads.contains_key(&url) {
            continue;
        } else if sighting.is_copy && room_for_copies > 0 {
            room_for_copies -= 1;
            copies.push(url.clone().into());
            leads.insert(url, Lead::known(address, TrailState::Copy, sighting.shows));
        } else if !sighting.is_copy && (known.contains_key(&url) || leads.len() < room) {
            let old = known.get(&url).cloned().unwrap_or_else(|| Lead::guess(address.clone()));
            leads.insert(url, Lead { address, shows: sighting.shows, checked_at: None, ..old });
        } else if !sighting.is_copy && !knowledge.is_partial {
            knowledge.is_partial = true;
            knowledge.note(super::survey::TOO_MANY);
        }
    }
    if leads.is_empty() && !knowledge.is_partial {
        return Ok(());
    }
    trails::save(tx.sql(), withdrawal, leads.values()).await?;
    // Otherwise any visitor could empty the edges, by asking for a copy under a new query.
    if !has_any_left && !copies.is_empty() {
        block(tx, withdrawal, Additions { copies, ..Additions::default() }, Selection::default()).await?;
        return findings::save(tx, withdrawal, &knowledge).await.map(drop);
    }
    if !copies.is_empty() {
        return purge(tx, withdrawal, &mut knowledge, Additions { copies, ..Additions::default() }).await;
    }
    store::advance_one(tx, withdrawal, Step::Probed { worst: Finding::Unknown, is_whole: false }).await?;
    // A check that is under way finds these due when it ends.
    if probe_schedule::OF_WITHDRAWALS.is_scheduled(tx, withdrawal).await?
        || probe_schedule::probe_again(tx, withdrawal).await?
    {
        knowledge.stage = TraceStage::Looking;
    }
    findings::save(tx, withdrawal, &knowledge).await.map(drop)
}
