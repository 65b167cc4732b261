//! Learns a withdrawal's pages and finds where they show, with nothing changed. A preview is just this.

use std::{collections::HashSet, sync::Arc};

use content::{Census, Commonplace, Document, Sighting};
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use isr::{Match, PageFilter};
use ledger::Result;
use model::{Seq, Trail, TrailState};
use names::{Subject, Tag, UrlRule};

use super::{
    LOOKS_AT_ONCE, Tracer,
    pages::{Fate, Learned},
};
use crate::{
    findings::{
        Knowledge, Lead,
        trails::{self, Leads},
    },
    questions::{Question, StoreAnswer},
    sites::Site,
};

/// So many matches tell boilerplate from a page's own text, before all are asked for.
pub(super) const SAMPLE: usize = 300;
pub(super) const MOST_SIFTINGS: usize = 4;
const MOST_TAGS: usize = 64;
/// A tag on more other pages than this is no page's own.
const PAGES_OF_AN_OWN_TAG: usize = 100;
pub(super) const COMMON_TEXT: &str = "Text that many other pages have too was not counted as the page's own.";
const COMMON_TITLE: &str = "Other pages have the same title, so it did not count by itself.";
const LITTLE_TEXT: &str =
    "It is a list, or has too little text of its own, so no passages of it were looked for.";
pub(super) const TOO_MANY: &str =
    "More than 20,000 pages show it. All were purged, but not all were fetched anew.";

#[derive(Default)]
pub(super) struct Survey {
    pub knowledge: Knowledge,
    pub targets: Vec<UrlRule>,
    pub named: Vec<UrlRule>,
    pub leads: Leads,
    /// What was fetched along the way.
    pub documents: Vec<Document>,
}

impl Survey {
    /// What is known of a URL is not replaced by less.
    pub fn add(&mut self, lead: Lead) {
        let rank = |lead: &Lead| (lead.is_blocked(), lead.state.is_some(), !lead.is_guess);
        let url = UrlRule::from(lead.address.url.clone());
        let is_named = self.named.iter().chain(&self.targets).any(|named| named.includes(&url));
        let is_better = self.leads.get(&lead.address.url).is_none_or(|old| rank(old) < rank(&lead));
        if is_better && !is_named && lead.address.url.len() <= names::URL_BYTES {
            self.leads.insert(lead.address.url.clone(), lead);
        }
    }
}

/// Takes out of each subject what `sightings` show to be common. Returns whether anything was.
pub(super) fn refine<'a>(
    knowledge: &mut Knowledge,
    sightings: impl Iterator<Item = &'a (usize, Sighting)>,
    clean_pages: &Census,
) -> bool {
    let mut common: Vec<Commonplace> =
        knowledge.subjects.iter().map(|subject| Commonplace::of(subject)).collect();
    sightings.for_each(|(place, sighting)| common[*place].count(sighting));
    let (mut is_refined, mut has_lost_text, mut has_lost_title) = (false, false, false);
    for (subject, common) in knowledge.subjects.iter_mut().zip(common) {
        let (runs, was_telling, subject) =
            (subject.runs.len(), subject.is_title_telling, Arc::make_mut(subject));
        is_refined |= common.take_out_of(subject, clean_pages);
        has_lost_text |= subject.runs.len() < runs;
        has_lost_title |= was_telling && !subject.is_title_telling;
    }
    if has_lost_title {
        knowledge.note(COMMON_TITLE);
    }
    if has_lost_text {
        knowledge.note(COMMON_TEXT);
    }
    is_refined
}

/// What one page is to a withdrawal of these subjects.
pub(super) fn verdict(sightings: &[(usize, Sighting)]) -> (bool, Vec<model::Shown>) {
    let mut shows: Vec<_> = sightings.iter().flat_map(|(_, sighting)| sighting.shows.clone()).collect();
    shows.sort();
    shows.dedup();
    (sightings.iter().any(|(_, sighting)| sighting.is_copy), shows)
}

impl Tracer {
    /// Learns `urls`, and adds them to what is known.
    pub(super) async fn survey(
        &self,
        site: &Site,
        withdrawal: Option<Seq>,
        urls: &[UrlRule],
        known: Knowledge,
    ) -> Result<Survey> {
        let home = async { self.home(site).await.ok().flatten().map(Arc::new) }.shared();
        let mut learning = Vec::new();
        for url in urls {
            learning.push(self.learn_page(site, url, withdrawal, home.clone()));
        }
        let learned: Vec<Learned> = stream::iter(learning).buffered(LOOKS_AT_ONCE).try_collect().await?;

        let (mut survey, mut tags) = (
            Survey {
                named: known.subjects.iter().map(|subject| &subject.urls[0]).chain(urls).cloned().collect(),
                knowledge: known,
                ..Survey::default()
            },
            Vec::new(),
        );
        let mut leads = Vec::new();
        for (url, page) in urls.iter().zip(learned) {
            let knowledge = &mut survey.knowledge;
            knowledge.subjects.retain(|subject| !subject.urls.contains(url));
            knowledge.unknown.retain(|own| own != url.as_str());
            knowledge.unlearned.retain(|own| own.url != url.as_str());
            match page.fate {
                Fate::Known if !page.documents.is_empty() && !content::has_text(&page.subject) => {
                    knowledge.note(LITTLE_TEXT)
                }
                Fate::Known => {}
                Fate::Unknown => knowledge.unknown.push(url.to_string()),
                Fate::Unread(cause) => {
                    knowledge.unlearned.push(Trail {
                        url: url.to_string(),
                        state: TrailState::Unread,
                        shows: Vec::new(),
                        note: Some(cause),
                    });
                }
            }
            knowledge.subjects.extend([page.subject].into_iter().chain(page.rewritten).map(Arc::new));
            survey.targets.extend(page.targets);
            survey.documents.extend(page.documents);
            tags.extend(page.tags);
            leads.extend(page.leads);
        }
        leads.into_iter().for_each(|lead| survey.add(lead));
        let (home, hosts) = (home.peek().cloned().flatten(), site.rules().own_hosts());
        self.sift(site, &mut survey).await?;
        survey.add_places(home.as_deref(), &hosts);
        self.add_offers(site, &mut survey, home.as_deref(), &hosts).await?;
        self.add_own_tags(site, &mut survey, tags).await?;
        if let Some(withdrawal) = withdrawal {
            let pick =
                |answer| if let StoreAnswer::Addresses(addresses) = answer { Some(addresses) } else { None };
            let (purged, _) = self.fleet.ask_all(site, Question::PurgedBy(withdrawal), pick).await?;
            purged
                .into_iter()
                .flat_map(|(_, addresses)| addresses)
                .for_each(|address| survey.add(Lead::place(address)));
        }
        Ok(survey)
    }

    /// Looks through the stores, until the subjects have nothing left that is common.
    pub(super) async fn sift(&self, site: &Site, survey: &mut Survey) -> Result<()> {
        let (mut most, mut siftings) = (SAMPLE, 0);
        let found = loop {
            let found = self.fleet.scan(site, &survey.knowledge.subjects, most).await?;
            let sightings = found.matches.iter().flat_map(|(_, found)| &found.sightings);
            siftings += 1;
            let clean = found.clean_pages();
            let is_refined = siftings < MOST_SIFTINGS && refine(&mut survey.knowledge, sightings, &clean);
            match (is_refined, &found.until) {
                (true, _) => {}
                (false, Some(_)) if most == SAMPLE => most = trails::MOST,
                (false, _) => break found,
            }
        };
        if found.until.is_some() {
            survey.knowledge.is_partial = true;
            survey.knowledge.note(TOO_MANY);
        }
        for (_, Match { address, sightings, .. }) in found.matches {
            let (is_copy, shows) = verdict(&sightings);
            survey.add(Lead::known(
                address,
                if is_copy { TrailState::Copy } else { TrailState::Mention },
                shows,
            ));
        }
        Ok(())
    }

    /// A tag that the whole site or a section has would make the withdrawal a flush.
    async fn add_own_tags(&self, site: &Site, survey: &mut Survey, mut tags: Vec<Tag>) -> Result<()> {
        tags.sort();
        tags.dedup();
        tags.retain(|tag| !tag.is_built_in() && !survey.knowledge.tags.contains(tag));
        // One with a number or the page's name in it most likely stands for the page.
        let subjects = survey.knowledge.subjects.clone();
        let is_specific = |tag: &Tag| {
            let names_it = |subject: &Arc<Subject>| {
                subject.urls[0]
                    .page()
                    .as_str()
                    .split('/')
                    .rev()
                    .nth(1)
                    .is_some_and(|slug| !slug.is_empty() && tag.as_str().contains(slug))
            };
            tag.as_str().contains(|c: char| c.is_ascii_digit()) || subjects.iter().any(names_it)
        };
        tags.sort_by_key(|tag| !is_specific(tag));
        for tag in tags.into_iter().take(MOST_TAGS) {
            let filter = PageFilter { tag: Some(tag.clone()), ..PageFilter::default() };
            let question = Question::Pages { filter, cursor: None, limit: PAGES_OF_AN_OWN_TAG };
            let pick = |answer| if let StoreAnswer::Pages(pages) = answer { Some(pages) } else { None };
            let (answers, _) = self.fleet.ask_all(site, question, pick).await?;
            let is_about_it = |url: &str| {
                survey.leads.get(url).is_some_and(|lead| lead.state.is_some())
                    || subjects.iter().any(|subject| subject.urls[0].covers(url))
            };
            let others =
                answers.iter().flat_map(|(_, pages)| &pages.items).filter(|page| !is_about_it(&page.url));
            let others: HashSet<String> = others.map(|page| page.url.clone()).collect();
            let is_short = answers.iter().all(|(_, pages)| pages.next.is_none());
            if is_short && (others.is_empty() || is_specific(&tag)) {
                survey.knowledge.tags.push(tag);
            }
        }
        Ok(())
    }
}
