//! Withdrawn pages, indexed so that looking through a document costs the same however many there are.

use std::{collections::BTreeSet, sync::Arc};

use names::{Subject, UrlRule};
use slab::Slab;

use crate::{
    copies::{Titled, is_copy, titled},
    document::{Document, Hosts, Kind, Link, Relation},
    evidence::{Evidence, Examined, Sighting, WORDS_OF_A_LONG_TITLE, runs_in_a_passage},
    nearness::{shape, slug, slug_key, slugs_in},
    sketch::{Sketch, link_keys, rule_key},
    words::{RUN_WORDS, Words, hash_of},
};

/// With more runs and links than this to try, reading a page is quicker than asking its sketch.
const MOST_PROBES: usize = 40_000;

/// Each subject comes with a label of the caller's.
pub struct Watchlist<Label> {
    subjects: Slab<Watched<Label>>,
    /// A key that a document must have, and a subject that it may then show.
    index: BTreeSet<(u32, u32)>,
    probes: usize,
}

struct Watched<Label> {
    label: Label,
    subject: Arc<Subject>,
    link_keys: Vec<u32>,
}

impl<Label> Default for Watchlist<Label> {
    fn default() -> Self {
        Self { subjects: Slab::new(), index: BTreeSet::new(), probes: 0 }
    }
}

impl<Label> Watched<Label> {
    fn keys(&self) -> impl Iterator<Item = u32> {
        let Subject { urls, forms, title, runs, brief, .. } = &*self.subject;
        let title_keys = [Some(&title[..]), title.get(..RUN_WORDS), brief.get(..RUN_WORDS)]
            .into_iter()
            .flatten()
            .filter(|words| !words.is_empty());
        // Every passage has one of these.
        let runs = runs.iter().copied().step_by(runs_in_a_passage(&self.subject).unwrap_or(usize::MAX));
        (self.link_keys.iter().copied())
            .chain(forms.iter().map(rule_key))
            .chain(urls.first().map(|url| slug_key(slug(url))))
            .chain(title_keys.map(hash_of))
            .chain(runs)
    }

    fn probes(&self) -> usize {
        self.subject.runs.len() + 20 * self.link_keys.len()
    }
}

impl FromIterator<Arc<Subject>> for Watchlist<usize> {
    /// Labels each by its place.
    fn from_iter<Subjects: IntoIterator<Item = Arc<Subject>>>(subjects: Subjects) -> Self {
        let mut watchlist = Self::default();
        subjects.into_iter().enumerate().for_each(|(place, subject)| _ = watchlist.add(place, subject));
        watchlist
    }
}

impl<Label: Copy> Watchlist<Label> {
    pub fn is_empty(&self) -> bool {
        self.subjects.is_empty()
    }

    /// Returns what [`Self::remove`] takes.
    pub fn add(&mut self, label: Label, subject: Arc<Subject>) -> usize {
        let watched = Watched { label, link_keys: subject.urls.iter().map(rule_key).collect(), subject };
        let id = self.subjects.vacant_key();
        self.index.extend(watched.keys().map(|key| (key, id as u32)));
        self.probes += watched.probes();
        self.subjects.insert(watched)
    }

    pub fn remove(&mut self, id: usize) {
        let Some(watched) = self.subjects.try_remove(id) else { return };
        watched.keys().for_each(|key| _ = self.index.remove(&(key, id as u32)));
        self.probes -= watched.probes();
    }

    fn having(&self, keys: impl Iterator<Item = u32>) -> impl Iterator<Item = u32> {
        keys.flat_map(|key| self.index.range((key, 0)..=(key, u32::MAX))).map(|(_, id)| *id)
    }

    /// False only if the sketched page shows none of them.
    pub fn may_be_in(&self, sketch: &Sketch) -> bool {
        // A common title counts only at an address that has the page's name in it.
        let is_near = |subject: &Subject| {
            subject.urls.first().is_some_and(|url| sketch.may_have_phrase(&[slug_key(slug(url))]))
        };
        let may_be_in = |Watched { subject, link_keys, .. }: &Watched<Label>| {
            link_keys.iter().any(|key| sketch.may_link(*key))
                || (!subject.title.is_empty()
                    && sketch.may_have_phrase(&subject.title)
                    && (subject.is_title_telling || is_near(subject)))
                || (!subject.brief.is_empty() && sketch.may_have_phrase(&subject.brief))
                || runs_in_a_passage(subject)
                    .is_some_and(|length| sketch.may_have_passage(&subject.runs, length))
        };
        self.probes > MOST_PROBES || self.subjects.iter().any(|(_, watched)| may_be_in(watched))
    }

    /// Whether the address alone gives cause to look for a copy.
    pub fn is_near(&self, url: &UrlRule) -> bool {
        self.having(link_keys(url).chain(slugs_in(url).map(slug_key))).next().is_some()
    }

    /// False only if an HTML page with this head is no copy.
    pub fn may_be_copy(&self, head: &Document) -> bool {
        let names = head.links_of(Relation::Name).flat_map(|link| link_keys(&link.url));
        let titles = head.titles.iter().map(|title| hash_of(&Words::of(title).hashes));
        self.is_near(&head.url.clone().into()) || self.having(names.chain(titles)).next().is_some()
    }

    pub fn sightings(&self, document: &Document, hosts: &Hosts) -> Vec<(Label, Sighting)> {
        let page = Examined::new(document, hosts);
        let short_lines = page.words.lines(&document.text).filter(|line| line.len() < WORDS_OF_A_LONG_TITLE);
        let keys = (document.links.iter().map(|link| &link.url).chain([&page.url]).flat_map(link_keys))
            .chain(slugs_in(&page.url).map(slug_key))
            .chain(page.words.hashes.windows(RUN_WORDS).chain(short_lines).map(hash_of));
        let candidates: BTreeSet<u32> = self.having(keys).collect();
        let watched = candidates.into_iter().map(|id| &self.subjects[id as usize]);
        watched.filter_map(|watched| Some((watched.label, sight(&page, &watched.subject)?))).collect()
    }
}

/// A language switcher may lead to a list instead, and `en-GB` to the same text.
fn is_translation(page: &Examined<'_>, subject: &Subject, evidence: &Evidence, of_subject: usize) -> bool {
    let names_languages = || page.document.links_of(Relation::Translation).next().is_some();
    subject.spared.iter().any(|spared| spared.includes(&page.url))
        && (!page.document.is_list || subject.is_list)
        && of_subject < 50
        && (names_languages() || (!evidence.has_title && evidence.passages.is_empty()))
}

fn sight(page: &Examined<'_>, subject: &Subject) -> Option<Sighting> {
    let (evidence, titled) = (page.evidence(subject), titled(page, subject));
    let (of_subject, _) = page.overlap(subject, &evidence);
    if is_translation(page, subject, &evidence, of_subject) {
        return None;
    }
    let (is_copy, shows) = (is_copy(page, subject, &evidence, titled), evidence.shows());
    let is_bare = !is_copy
        && !evidence.has_link
        && (!evidence.has_title || titled == Titled::Alike)
        && of_subject < 100;
    // Boilerplate stands where it does in the subject. In a box, it is a teaser.
    let own: Vec<_> = page.own_words().collect();
    let is_own = |word: &usize| {
        own.get(own.partition_point(|words| words.end <= *word)).is_some_and(|words| words.contains(word))
    };
    let bare_runs =
        evidence.passages.iter().filter(|(word, _)| is_bare && is_own(word)).map(|(_, run)| *run).collect();
    let shares_title = titled == Titled::Alike && !is_copy && !shows.contains(&model::Shown::Text);
    let is_own_link =
        |link: &Link| link.is_own && link.relation != Relation::Embedded && page.leads_to(link, subject);
    (is_copy || !shows.is_empty()).then(|| Sighting {
        is_copy,
        shows,
        bare_runs,
        shares_title,
        shape: shape(&page.document.url),
        stands_alone: page.document.kind == Kind::Html
            && (page.document.is_list || page.stands_alone(subject, &evidence) || titled == Titled::Alike),
        is_page: page.document.kind == Kind::Html,
        has_own_link: !page.document.is_list && page.document.links.iter().any(is_own_link),
        page: slug_key(page.url.page().as_str()) ^ slug_key(page.document.title()).rotate_left(1),
    })
}
