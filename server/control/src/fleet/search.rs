//! Looks through every store for what its pages say.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use content::{Census, Phrase};
use isr::{Match, Scan};
use ledger::Result;
use model::{Caller, Code, Coverage, SearchHit, SearchQuery, SearchResults, page_size};
use names::Subject;

use super::Fleet;
use crate::{
    input,
    questions::{Question, StoreAnswer},
    receipts::removals::SHARED_STORE,
    sites::Site,
};

/// A search that has not filled its window by then gives what it has, and a cursor.
const LONGEST_SEARCH: Duration = Duration::from_secs(2);
const LONGEST_TEXT: usize = 500;
const MATCHES_PER_WINDOW: usize = 500;
/// Of the subjects in one question, so that it fits into a message.
const RUNS_PER_QUESTION: usize = 60_000;
const RUNS_OF_A_NAME: usize = 40;

/// What the stores found, up to the URL that all of them have reached.
#[derive(Default)]
pub(crate) struct Window {
    /// Each with its store's name.
    pub matches: Vec<(String, Match)>,
    /// `None` if that was all.
    pub until: Option<String>,
    pub stored: u64,
    pub left: u64,
    censuses: BTreeMap<String, Census>,
    pub coverage: Coverage,
}

impl Window {
    /// About how many pages showed nothing.
    pub fn clean_pages(&self) -> Census {
        let clean = self.censuses.iter().map(|(store, stored)| {
            let mut clean = stored.clone();
            self.matches
                .iter()
                .filter(|(own, _)| own == store)
                .for_each(|(_, found)| clean.discount(&found.stored_as));
            clean
        });
        clean.fold(Census::default(), |all, one| all.or(&one))
    }
}

impl Fleet {
    pub(crate) async fn scan_window(&self, site: &Site, scan: &Scan) -> Result<Window> {
        let pick = |answer| if let StoreAnswer::Scanned(scanned) = answer { Some(scanned) } else { None };
        let (mut answers, coverage) = self.ask_all(site, Question::Scan(scan.clone()), pick).await?;
        if site.settings.shared_store {
            let shared = self.own_store.answer(&site.name, Question::ScanShared(scan.clone())).await?;
            answers.extend(pick(shared).map(|scanned| (SHARED_STORE.to_owned(), scanned)));
        }
        let until = answers.iter().filter_map(|(_, scanned)| scanned.until.clone()).min();
        let mut window = Window { coverage, ..Window::default() };
        for (store, scanned) in answers {
            (window.stored, window.left) =
                (window.stored + scanned.stored.all as u64, window.left + scanned.left);
            window.censuses.insert(store.clone(), scanned.stored);
            let reached = scanned
                .matches
                .into_iter()
                .filter(|found| until.as_ref().is_none_or(|until| found.stored_as <= *until));
            window.matches.extend(reached.map(|found| (store.clone(), found)));
        }
        Ok(Window { until, ..window })
    }

    /// Every page that shows one of the subjects. `until` is set if it stopped at `most` URLs.
    pub(crate) async fn scan(&self, site: &Site, subjects: &[Arc<Subject>], most: usize) -> Result<Window> {
        let (mut all, mut first) = (Window::default(), 0);
        let mut seen = std::collections::HashSet::new();
        while first < subjects.len() && all.until.is_none() {
            let mut runs = 0;
            let fits = |subject: &&Arc<Subject>| {
                let names = subject.urls.len() + subject.forms.len() + subject.spared.len();
                let size = subject.runs.len() + RUNS_OF_A_NAME * names;
                runs += size;
                runs - size < RUNS_PER_QUESTION
            };
            let some: Vec<_> = subjects[first..].iter().take_while(fits).cloned().collect();
            let mut scan = Scan { subjects: some, limit: MATCHES_PER_WINDOW.min(most), ..Scan::default() };
            loop {
                let window = self.scan_window(site, &scan).await?;
                for (store, mut found) in window.matches {
                    found.sightings.iter_mut().for_each(|(place, _)| *place += first);
                    seen.insert(found.address.url.clone());
                    all.matches.push((store, found));
                }
                for (store, stored) in window.censuses {
                    let merged = stored.or(&all.censuses.remove(&store).unwrap_or_default());
                    all.censuses.insert(store, merged);
                }
                all.coverage.unanswered.extend(window.coverage.unanswered);
                scan.after = window.until;
                if scan.after.is_none() || seen.len() >= most {
                    break;
                }
            }
            (first, all.until) = (first + scan.subjects.len(), scan.after);
        }
        all.coverage.unanswered.sort();
        all.coverage.unanswered.dedup();
        Ok(all)
    }

    pub async fn search(&self, caller: &Caller, query: &SearchQuery) -> Result<SearchResults> {
        let site = self.sites.choose(caller, query.site.as_ref())?;
        let given = |field: &Option<String>| field.clone().filter(|text| !text.trim().is_empty());
        let (text, limit) = (given(&query.text), page_size(query.limit)?);
        let linked =
            input::selection(site, &[], given(&query.links_to).as_slice(), &[])?.with_mentions().showing;
        let refusal = match &text {
            None if linked.is_empty() => {
                Some(("The search is empty.".to_owned(), "Give `text`, `links_to` or both."))
            }
            Some(text) if text.chars().count() > LONGEST_TEXT => Some((
                format!("The text is longer than {LONGEST_TEXT} characters."),
                "Search for a part of it.",
            )),
            Some(text) if Phrase::new(text).is_none() => {
                Some((format!("{text:?} has no letter or digit."), "Search for words."))
            }
            _ => None,
        };
        if let Some((cause, fix)) = refusal {
            return Err(Code::InvalidRequest.because(cause, fix).into());
        }

        let mut scan = Scan { subjects: linked, text, after: query.cursor.clone(), limit };
        let (mut hits, began) = (BTreeMap::<String, (String, SearchHit)>::new(), Instant::now());
        loop {
            let Window { matches, until, stored, left, coverage, .. } = self.scan_window(site, &scan).await?;
            for (store, Match { address, stored_as, title, excerpt, .. }) in matches {
                let hit = SearchHit { url: address.url.clone(), title, excerpt, replicas: Vec::new() };
                let (_, hit) = hits.entry(address.url).or_insert((stored_as, hit));
                if !hit.replicas.contains(&store) {
                    hit.replicas.push(store);
                }
            }
            if until.is_none() || hits.len() >= limit || began.elapsed() > LONGEST_SEARCH {
                let mut hits: Vec<_> = hits.into_values().collect();
                hits.sort_by(|a, b| a.0.cmp(&b.0));
                let next = if hits.len() > limit { Some(hits[limit - 1].0.clone()) } else { until };
                let items = hits.into_iter().take(limit).map(|(_, hit)| hit).collect();
                return Ok(SearchResults { items, next, searched: stored - left, stored, coverage });
            }
            scan.after = until;
        }
    }
}
