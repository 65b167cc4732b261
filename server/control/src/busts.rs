//! Records busts, flushes, withdrawals and restores.

pub(crate) mod framework;
pub(crate) mod plan;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use drivers::Target;
use ledger::{
    Bust, Event, Result, Tx,
    rows::{OnConflict, insert},
};
use model::{BustKind, Layer, Seq};
use names::Selection;
use parking_lot::Mutex;
use serde::Serialize;

use crate::{
    deliveries::{
        known::{self, Known},
        plans,
    },
    findings,
    index_names::{path_name, prefix_name, tag_name},
    receipts::{
        probe_schedule,
        progress::{Ring, Step},
        store::{self, Tracked, ring_of},
    },
    sites::{Site, Sites},
    withdrawals,
};

/// An index entry in PostgreSQL holds about 2,700 bytes, and folding can make a URL longer.
const LONGEST_NAME: usize = 2_600;

/// The hook is told after this long even if no replica has learned the page.
const LONGEST_HOLD: Duration = Duration::from_secs(30);
const HOLD_FOR_EACH_URL: Duration = Duration::from_millis(100);

/// Turns busts into events, tombstones, receipts and deliveries.
#[derive(Clone)]
pub struct Recorder {
    sites: Sites,
    /// `None` until the replica has joined. It takes commands before that, as soon as the database answers.
    known: Arc<Mutex<Option<Vec<Known>>>>,
}

impl Recorder {
    pub fn new(sites: Sites) -> Self {
        Self { sites, known: Arc::default() }
    }

    /// The targets that busts go to from now on.
    pub fn know_targets(&self, targets: Vec<Known>) {
        *self.known.lock() = Some(targets);
    }

    pub async fn record(&self, tx: &mut Tx, actor: &str, bust: Bust) -> Result<Seq> {
        Ok(self.record_all(tx, vec![(actor.to_owned(), bust)]).await?[0])
    }

    /// Every bust enters here, whoever asks for it. Takes each with its actor.
    pub(crate) async fn record_all(&self, tx: &mut Tx, mut busts: Vec<(String, Bust)>) -> Result<Vec<Seq>> {
        #[derive(Serialize)]
        struct NameRow {
            name: String,
            bust: Seq,
        }
        if self.known.lock().is_none() {
            self.know_targets(known::with_own(tx.sql(), &self.sites).await?);
        }
        for (actor, bust) in &mut busts {
            self.address_framework(actor, bust);
            self.cover_blind_spots(bust);
        }
        let events: Vec<_> = busts.iter().map(|(_, bust)| Event::from(bust.clone())).collect();
        let signed: Vec<_> = busts.iter().map(|(actor, _)| actor.as_str()).zip(&events).collect();
        let cursors = tx.append_all(&signed).await?;

        let (mut tracked, mut names, mut plans) = (Vec::new(), Vec::new(), Vec::new());
        for (cursor, (actor, bust)) in cursors.iter().zip(&busts) {
            let hook_queue = withdrawals::record(tx, cursor.seq, bust).await?;
            let targets = self.targets_of(actor, bust, hook_queue.is_some());
            let mut new = Tracked::begin(tx, cursor, actor, bust, targets, hook_queue);
            if let Some(site @ Site { settings, .. }) = self.sites.get(&bust.site) {
                for target in settings.targets.iter().filter(|target| new.delivery(&target.name).is_some()) {
                    plans.push(plans::make(tx.sql(), (&new, bust), target, &site.rules()).await?.1);
                }
                probe_schedule::add(tx, settings, cursor.seq, actor, bust).await?;
                if let Some(withdrawal) = bust.blocks_for(cursor.seq).filter(|_| settings.trace) {
                    findings::begin(tx, withdrawal, &bust.site).await?;
                    new.progress.hold_hook(
                        tx.now + LONGEST_HOLD + HOLD_FOR_EACH_URL * bust.selection.urls.len() as u32,
                    );
                }
            }
            if let Some(withdrawal) = bust.restores() {
                findings::end(tx, withdrawal).await?;
                store::advance_one(tx, withdrawal, Step::Learned).await?;
            }
            if let Some(withdrawal) = bust.withdrawal.filter(|_| bust.kind == BustKind::Bust) {
                plans::forget(tx.sql(), withdrawal, Ring::Edge).await?;
                store::advance_one(tx, withdrawal, Step::Widened(cursor.seq)).await?;
            }
            names
                .extend(names_of(&bust.selection).into_iter().map(|name| NameRow { name, bust: cursor.seq }));
            tracked.push(new);
        }
        store::save(tx, &tracked).await?;
        plans::save(tx.sql(), &plans).await?;
        insert(tx.sql(), "bust_names", &names, OnConflict::Fail).await?;
        Ok(cursors.iter().map(|cursor| cursor.seq).collect())
    }

    /// On a site with an Ultimate app, tags reach what they would reach there, and the app is told of them.
    fn address_framework(&self, actor: &str, bust: &mut Bust) {
        let has_app = || {
            self.known
                .lock()
                .iter()
                .flatten()
                .any(|target| target.site == bust.site && target.name == Target::ULTIMATE)
        };
        if bust.for_framework.is_none() && bust.own_flush.is_none() && !framework::is_app(actor) && has_app()
        {
            let asked = bust.selection.tags.clone();
            Arc::make_mut(&mut bust.selection).tags = framework::expand(&asked);
            bust.for_framework = Some(asked);
        }
    }

    /// Behind a CDN that hides the origin's tags, no page here has them, so all of them have to go.
    fn cover_blind_spots(&self, bust: &mut Bust) {
        let Some(site @ Site { settings, .. }) = self.sites.get(&bust.site) else {
            return;
        };
        let is_blind = || settings.targets.iter().any(|target| target.blind_spot(&site.rules()).is_some());
        if !bust.selection.tags.is_empty() && is_blind() {
            Arc::make_mut(&mut bust.selection).whole_site = true;
        }
    }

    fn targets_of(&self, actor: &str, bust: &Bust, tells_hook: bool) -> Vec<(String, Ring)> {
        let known = self.known.lock();
        let targets = known.iter().flatten().filter(|target| target.site == bust.site).filter(|target| {
            match target.name.as_str() {
                Target::WITHDRAW_HOOK => tells_hook,
                // The app is not told of its own bust, but needs time for that one too.
                Target::ULTIMATE => framework::is_app(actor) || !framework::messages(bust).is_empty(),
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
