//! Once every layer has been purged, fetches each mention anew and looks through the stores again.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use content::{Census, Document, Kind, Relation, Sighting};
use isr::{Address, Look, Way};
use ledger::{Result, Tx, jobs::Job};
use model::{Seq, Trace, TraceStage, TrailState};
use names::Subject;

use super::{
    LOOK_TIMEOUT, Subjects, Tracer, next_look,
    purging::{Additions, purge},
    survey::{TOO_MANY, refine, verdict},
};
use crate::{
    findings::{self, Knowledge, Lead, Observation, WATCH, trails},
    sites::Site,
};

/// In a row. If a store still has what the origin does not, it is reported as it is.
const MOST_PURGES: u32 = 5;
/// Of the sitemaps that `robots.txt` and indexes name.
const MOST_SITEMAPS: usize = 10;
/// Of those, and of the URLs that redirects lead to.
const MOST_ONWARD: usize = 200;
/// Of the former mentions and the places that edges are asked for.
const PROBED_MENTIONS: usize = 10;

/// How a check ended, if it came to a verdict.
pub(crate) struct Checked {
    pub trace: Trace,
    pub subjects: Vec<Arc<Subject>>,
    /// Some of the pages that were mentions.
    pub cleared: Vec<String>,
    /// Everything was looked at, and could be read.
    pub is_whole: bool,
}

/// What the origin answered for each address, and what that shows of each subject.
pub(super) struct Sightings(pub Vec<(Address, Observation, BySubject)>);

type BySubject = Vec<(usize, Sighting)>;

impl Sightings {
    pub fn sightings(&self) -> impl Iterator<Item = &(usize, Sighting)> {
        self.0.iter().flat_map(|(.., sightings)| sightings)
    }

    pub fn clean_pages(&self, subjects: &[Arc<Subject>]) -> Census {
        let mut clean = Census::for_subjects(subjects.iter().map(Arc::as_ref));
        let pages = self.0.iter().filter(|(_, observation, _)| *observation == Observation::Clean);
        pages.for_each(|(address, ..)| clean.count(&address.url));
        clean
    }
}

/// The sitemaps that this one, or `robots.txt`, names.
fn sitemaps_in(page: &Document) -> Vec<String> {
    let is_index = page.kind == Kind::Feed && page.url.contains("sitemap");
    let named = page
        .links
        .iter()
        .filter(|link| page.url == "/robots.txt" || (is_index && link.relation == Relation::Entry));
    named
        .map(|link| link.url.to_string())
        .filter(|url| url.contains("sitemap") && url.contains(".xml"))
        .take(MOST_SITEMAPS)
        .collect()
}

impl Tracer {
    pub(super) async fn observe(
        &self,
        site: &Site,
        subjects: &[Arc<Subject>],
        mut addresses: Vec<Address>,
        how: (Way<'_>, Duration),
    ) -> Sightings {
        let (watchlist, hosts) = (Subjects::from_iter(subjects.iter().cloned()), site.rules().own_hosts());
        let judge = |address: Address, look| {
            let (mut sightings, mut onward) = (Vec::new(), Vec::new());
            let observation = match look {
                Look::Page(text) => {
                    (sightings, onward) =
                        (watchlist.sightings(&text.document, &hosts), sitemaps_in(&text.document));
                    let (is_copy, shows) = verdict(&sightings);
                    if sightings.is_empty() {
                        Observation::Clean
                    } else {
                        Observation::Shows { is_copy, shows }
                    }
                }
                Look::File => Observation::Clean,
                Look::Missing => Observation::Absent,
                Look::Redirect(target) => {
                    // WordPress adds a slash to a file that it lacks, and answers that with its home page.
                    onward.extend(target.filter(|target| {
                        !isr::is_file(&address.url) || *target != format!("{}/", address.url)
                    }));
                    Observation::Absent
                }
                // A stranger gets no page either. A 403 may be meant only for robots.
                Look::Refused(status) if matches!(status.as_u16(), 400 | 401) => Observation::Absent,
                Look::Refused(status) => Observation::Refused(format!("the origin answered {status}")),
                Look::Failed(cause) => Observation::Failed(cause),
            };
            ((address, observation, sightings), onward)
        };
        let (mut seen, mut room) = (Vec::new(), MOST_ONWARD);
        while !addresses.is_empty() {
            let (more, onward): (Vec<_>, Vec<_>) =
                self.look_at(site, addresses, how, judge).await.into_iter().unzip();
            seen.extend(more);
            let is_new =
                |url: &String| !seen.iter().any(|(address, ..): &(Address, _, _)| address.url == *url);
            addresses = onward
                .concat()
                .into_iter()
                .filter(is_new)
                .collect::<BTreeSet<_>>()
                .into_iter()
                .take(room)
                .map(|url| Address::of(&url))
                .collect();
            room -= addresses.len();
        }
        Sightings(seen)
    }

    /// `None` if there is no verdict yet. Then the job has been ended, and is called for again.
    pub(crate) async fn check(&self, site: &Site, job: &Job) -> Result<Option<Checked>> {
        let (database, withdrawal, job) = (self.ledger.database(), job.subject, job.clone());
        let read = async {
            let mut read = database.snapshot().await?;
            Ok((findings::in_force(&mut read, withdrawal).await?, trails::all(&mut read, withdrawal).await?))
        };
        let (knowledge, leads) = database.watched(read).await?;
        let Some(mut knowledge) = knowledge.filter(|knowledge| knowledge.stage != TraceStage::Learning)
        else {
            let site = site.name.clone();
            let wait = self.ledger.write(move |tx| {
                Box::pin(async move {
                    if job.end(tx, None).await? {
                        findings::begin(tx, withdrawal, &site).await?;
                    }
                    Ok(None)
                })
            });
            return wait.await;
        };

        let found = self.fleet.scan(site, &knowledge.subjects, trails::MOST).await?;
        if found.until.is_some() {
            knowledge.is_partial = true;
            knowledge.note(TOO_MANY);
        }
        let is_named =
            |url: &str| knowledge.subjects.iter().any(|subject| subject.is_at(&url.to_owned().into()));
        let matches =
            found.matches.iter().map(|(_, found)| found).filter(|found| !is_named(&found.address.url));
        let stored: HashMap<_, _> = matches.map(|found| (found.address.url.clone(), found.clone())).collect();
        let due = leads.values().filter(|lead| lead.is_due() || lead.state == Some(TrailState::Unread));
        let mut addresses: HashMap<_, _> =
            due.map(|lead| (&lead.address.url, lead.address.clone())).collect();
        let is_news = |url: &String| {
            leads.get(url).is_none_or(|lead| {
                !lead.is_proven_mention() && !lead.is_blocked() && lead.state != Some(TrailState::Accepted)
            })
        };
        addresses.extend(
            stored.iter().filter(|(url, _)| is_news(url)).map(|(url, found)| (url, found.address.clone())),
        );
        // What was purged goes back into the store, where visitors and the next trace find it.
        let was_purged = |address: &Address| {
            let is_unproven = |lead: &Lead| lead.state == Some(TrailState::Mention) && lead.is_due();
            !stored.contains_key(&address.url) && leads.get(&address.url).is_some_and(is_unproven)
        };
        let (purged, others) = addresses.into_values().partition(was_purged);
        let mut seen =
            self.observe(site, &knowledge.subjects, purged, (Way::ThroughTheStore, LOOK_TIMEOUT)).await;
        seen.0.extend(
            self.observe(site, &knowledge.subjects, others, (Way::PastTheStore, LOOK_TIMEOUT)).await.0,
        );

        let sightings = seen.sightings().chain(stored.values().flat_map(|found| &found.sightings));
        let clean = found.clean_pages().or(&seen.clean_pages(&knowledge.subjects));
        let is_refined = refine(&mut knowledge, sightings, &clean);
        let mut is_stale = false;
        for (address, observation, _) in &mut seen.0 {
            match stored.get(&address.url).filter(|_| !matches!(observation, Observation::Shows { .. })) {
                Some(_)
                    if knowledge.purges < MOST_PURGES
                        && matches!(observation, Observation::Clean | Observation::Absent) =>
                {
                    is_stale = true
                }
                Some(found) => {
                    let (is_copy, shows) = verdict(&found.sightings);
                    *observation = Observation::Shows { is_copy, shows };
                }
                None => {}
            }
        }
        let round =
            Round { seen, is_refined, is_stale, has_upstream_cache: site.settings.has_upstream_cache() };
        let (site, has_every_store) = (site.name.clone(), found.coverage.unanswered.is_empty());
        let concluded = self.ledger.write(move |tx| {
            Box::pin(async move {
                if !job.is_wanted(tx).await?
                    || round.record(tx, withdrawal, &mut knowledge).await? == Change::Purged
                {
                    return Ok(None);
                }
                (knowledge.stage, knowledge.purges, knowledge.judged_at) =
                    (TraceStage::Watching, 0, Some(tx.now));
                let trace = findings::save(tx, withdrawal, &knowledge).await?;
                if trace.counts.mentions + trace.counts.unread > knowledge.unlearned.len() as u64 {
                    WATCH.schedule(tx, withdrawal, Some(&site), next_look(None)).await?;
                }
                let cleared = model::TrailsQuery {
                    state: Some(TrailState::Cleared),
                    cursor: None,
                    limit: Some(PROBED_MENTIONS),
                };
                let cleared = trails::page(tx.sql(), withdrawal, &cleared)
                    .await?
                    .items
                    .into_iter()
                    .map(|trail| trail.url)
                    .collect();
                let is_whole = has_every_store
                    && !knowledge.is_partial
                    && knowledge.unknown.is_empty()
                    && trace.counts.unread == 0;
                Ok(Some(Checked { trace, subjects: knowledge.subjects, cleared, is_whole }))
            })
        });
        let checked = concluded.await?;
        self.signals.announce_progress();
        Ok(checked)
    }
}

/// One look at some of a withdrawal's URLs.
pub(super) struct Round {
    pub seen: Sightings,
    /// The subjects have lost something since, so what showed only that has to be judged again.
    pub is_refined: bool,
    /// A store has a mention that the origin no longer does.
    pub is_stale: bool,
    pub has_upstream_cache: bool,
}

#[derive(PartialEq)]
pub(super) enum Change {
    None,
    /// The receipt has to be judged again.
    Listed,
    /// Every layer is being purged, and a check follows.
    Purged,
}

impl Round {
    pub async fn record(self, tx: &mut Tx, withdrawal: Seq, knowledge: &mut Knowledge) -> Result<Change> {
        let Sightings(seen) = self.seen;
        let mut leads = trails::at(
            tx.sql(),
            withdrawal,
            seen.iter().map(|(address, ..)| &address.url).collect::<Vec<_>>().into_iter(),
        )
        .await?;
        let may_purge = knowledge.purges < MOST_PURGES;
        let (mut copies, mut must_purge, mut has_changed) =
            (Vec::new(), self.is_refined || self.is_stale, false);
        for (address, observation, _) in
            seen.into_iter().filter(|(address, ..)| address.url.len() <= names::URL_BYTES)
        {
            let lead = leads.entry(address.url.clone()).or_insert_with(|| Lead::guess(address.clone()));
            let before = lead.clone();
            if self.is_refined && matches!(observation, Observation::Shows { .. }) {
                lead.checked_at = None;
                continue;
            }
            lead.address = address;
            lead.observe(observation, tx.now);
            has_changed |= (lead.state, &lead.shows) != (before.state, &before.shows);
            copies
                .extend((lead.is_blocked() && !before.is_blocked()).then(|| lead.address.url.clone().into()));
            // Stores and edges may have refilled while it was still a mention.
            must_purge |= before.is_proven_mention() && lead.state == Some(TrailState::Cleared);
            // It may have come from the upstream cache, which was not told of this URL.
            if self.has_upstream_cache && may_purge && lead.is_proven_mention() && before.is_guess {
                (must_purge, lead.checked_at) = (true, None);
            }
        }
        if self.is_refined {
            trails::make_all_due(tx.sql(), withdrawal).await?;
        }
        trails::save(tx.sql(), withdrawal, leads.values()).await?;
        if must_purge || !copies.is_empty() {
            return purge(tx, withdrawal, knowledge, Additions { copies, ..Additions::default() })
                .await
                .map(|()| Change::Purged);
        }
        Ok(if has_changed { Change::Listed } else { Change::None })
    }
}
