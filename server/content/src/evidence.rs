//! What one document shows of one withdrawn page.

use std::{cell::OnceCell, ops::Range};

use ahash::HashSet;
use model::Shown;
use names::{Subject, UrlRule};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use crate::{
    document::{Document, Hosts, Link, Relation},
    words::{RUN_WORDS, Words, runs},
};

/// A passage has so many sampled runs in a row. Any 15 words have, and most 12.
const PASSAGE_RUNS: usize = 4;
/// Below these, it may be a turn of phrase.
const PASSAGE_WORDS: usize = 10;
const PASSAGE_BYTES: usize = 48;
/// In a script with no blanks, where each counts as a word.
const PASSAGE_CHARACTERS: usize = 24;
/// About fifteen words.
const RUNS_OF_A_STORY: usize = 6;
/// A shorter title counts only on a line of its own.
pub(crate) const WORDS_OF_A_LONG_TITLE: usize = 5;

/// A document that shows a subject.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    pub is_copy: bool,
    pub shows: Vec<Shown>,
    /// The subject's runs in its own text, if it has no link, no title and not all of them. They may be boilerplate.
    pub bare_runs: Vec<u32>,
    /// It has the subject's title as its own.
    pub shares_title: bool,
    /// It links to the subject from its own content, and is no list.
    pub has_own_link: bool,
    /// The same for a page's variants, and under any query that leaves its title alone.
    pub page: u32,
    /// Of its URL.
    pub shape: u32,
    /// It is a page with more to say than what it shares with the subject.
    pub stands_alone: bool,
    /// It is HTML, and no feed or record.
    pub is_page: bool,
}

/// A document with all that comparing it takes.
pub(crate) struct Examined<'a> {
    pub document: &'a Document,
    pub hosts: &'a Hosts,
    pub url: UrlRule,
    pub words: Words,
    pub runs: Vec<(usize, u32)>,
    /// The words that were typed into its address. A search page repeats them, whatever the site has.
    echo: OnceCell<Words>,
}

/// What is there, before it is asked whether that makes a copy.
pub(crate) struct Evidence {
    pub has_link: bool,
    pub has_title: bool,
    pub has_brief: bool,
    /// The subject's runs within passages, each with its first word.
    pub passages: Vec<(usize, u32)>,
}

pub(crate) fn runs_in_a_passage(subject: &Subject) -> Option<usize> {
    (subject.runs.len() >= PASSAGE_RUNS - 1).then(|| subject.runs.len().min(PASSAGE_RUNS))
}

impl<'a> Examined<'a> {
    pub fn new(document: &'a Document, hosts: &'a Hosts) -> Self {
        let words = Words::of(&document.text);
        let runs = runs(&words.hashes).collect();
        Self { document, hosts, url: document.url.clone().into(), words, runs, echo: OnceCell::new() }
    }

    fn echo(&self) -> &Words {
        self.echo.get_or_init(|| {
            let (path, query) = names::address::split_url(&self.document.url);
            let is_typed = path.contains("search") || path.contains('+') || path.contains("%20");
            Words::of(
                &percent_decode_str(if is_typed { &self.document.url } else { query }).decode_utf8_lossy(),
            )
        })
    }

    pub fn leads_to(&self, link: &Link, subject: &Subject) -> bool {
        subject.is_at(&link.url) && self.hosts.keep(link, self.document, &subject.hosts)
    }

    pub fn evidence(&self, subject: &Subject) -> Evidence {
        // A sign-in page carries the way back in its scripts.
        let is_echoed = || {
            let is_named = |value: &String| {
                subject
                    .urls
                    .iter()
                    .take(1)
                    .any(|url| value.contains(url.page().as_str().trim_end_matches('/')))
            };
            self.url.parameters().iter().any(|(_, value)| is_named(value))
        };
        let counts = |link: &&Link| {
            link.relation != Relation::Embedded || self.document.kind != crate::Kind::Html || !is_echoed()
        };
        Evidence {
            has_link: self
                .document
                .links
                .iter()
                .filter(|link| self.leads_to(link, subject))
                .any(|link| counts(&link)),
            has_title: subject.is_title_telling
                && self.has(&subject.title)
                && self.echo().find(&subject.title).next().is_none(),
            has_brief: self.words.find(&subject.brief).next().is_some(),
            passages: self.passages(subject),
        }
    }

    pub fn has(&self, title: &[u32]) -> bool {
        if title.len() >= WORDS_OF_A_LONG_TITLE {
            self.words.find(title).next().is_some()
        } else {
            self.words.lines(&self.document.text).any(|line| line == title)
        }
    }

    fn passages(&self, subject: &Subject) -> Vec<(usize, u32)> {
        let Some(needed) = runs_in_a_passage(subject) else { return Vec::new() };
        let mut own: HashSet<u32> = subject.runs.iter().copied().collect();
        let distinct = own.len();
        runs(&self.echo().hashes).for_each(|(_, echoed)| _ = own.remove(&echoed));
        let is_passage = |chain: &&[(usize, u32)]| {
            let words = chain[0].0..chain[chain.len() - 1].0 + RUN_WORDS;
            let text = &self.document.text[self.words.span(words.clone())];
            let fewest_words = if text.contains(' ') { PASSAGE_WORDS } else { PASSAGE_CHARACTERS };
            let is_long = words.len() >= fewest_words && text.len() >= PASSAGE_BYTES;
            own.contains(&chain[0].1) && chain.len() >= needed && (is_long || chain.len() >= distinct)
        };
        let chains = self.runs.chunk_by(|a, b| own.contains(&a.1) == own.contains(&b.1));
        chains.filter(is_passage).flatten().copied().collect()
    }

    /// Whether it has more to say than what it shares with the subject.
    pub fn stands_alone(&self, subject: &Subject, evidence: &Evidence) -> bool {
        let shared: HashSet<u32> = evidence.passages.iter().map(|(_, run)| *run).collect();
        self.own_runs(subject).filter(|run| !shared.contains(run)).count() >= RUNS_OF_A_STORY
    }

    /// In percent: how much of the subject it has, and how much of its own text that is.
    pub fn overlap(&self, subject: &Subject, evidence: &Evidence) -> (usize, usize) {
        let found: HashSet<u32> = evidence.passages.iter().map(|(_, run)| *run).collect();
        let percent = |runs: &mut dyn Iterator<Item = u32>| {
            let (shared, all) =
                runs.fold((0, 0), |(shared, all), run| (shared + usize::from(found.contains(&run)), all + 1));
            100 * shared / usize::max(all, 1)
        };
        (percent(&mut subject.runs.iter().copied()), percent(&mut self.own_runs(subject)))
    }

    /// As they would be learned, if it has the subject's title.
    pub fn own_runs(&self, subject: &Subject) -> impl Iterator<Item = u32> {
        let own = self.own_words().map(|words| &self.words.hashes[words]);
        own.flat_map(|words| runs(words.strip_prefix(&subject.title[..]).unwrap_or(words)))
            .map(|(_, run)| run)
    }

    /// The words that are the document's own.
    pub fn own_words(&self) -> impl Iterator<Item = Range<usize>> {
        self.document.own.iter().map(|text| self.words.within(text))
    }
}

impl Evidence {
    pub fn shows(&self) -> Vec<Shown> {
        let all = [
            (self.has_link, Shown::Link),
            (self.has_title, Shown::Title),
            (self.has_brief || !self.passages.is_empty(), Shown::Text),
        ];
        all.into_iter().filter_map(|(is_there, shown)| is_there.then_some(shown)).collect()
    }
}
