//! Tells boilerplate from a quote. Taking a quote for boilerplate would hide a mention, so it takes good evidence:
//! pages with stories of their own, and either many of them or most of those that are like the subject.

use std::collections::BTreeMap;

use ahash::{HashMap, HashSet};
use model::Shown;
use names::Subject;
use serde::{Deserialize, Serialize};

use crate::{
    evidence::{Sighting, WORDS_OF_A_LONG_TITLE},
    nearness::shape,
};

const MANY_PAGES: usize = 10;
/// Two may be follow-ups that quote it.
const A_FEW_PAGES: usize = 3;

/// A count of pages, in all and by the shape of their URLs.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Census {
    pub all: usize,
    by_shape: BTreeMap<u32, usize>,
}

impl Census {
    /// Only the shapes of these are counted.
    pub fn for_subjects<'a>(subjects: impl Iterator<Item = &'a Subject>) -> Self {
        Self {
            all: 0,
            by_shape: subjects
                .filter_map(|subject| Some((shape(subject.urls.first()?.as_str()), 0)))
                .collect(),
        }
    }

    pub fn count(&mut self, url: &str) {
        self.all += 1;
        if !self.by_shape.is_empty() {
            self.by_shape.entry(shape(url)).and_modify(|count| *count += 1);
        }
    }

    pub fn discount(&mut self, url: &str) {
        self.all = self.all.saturating_sub(1);
        self.by_shape.entry(shape(url)).and_modify(|count| *count = count.saturating_sub(1));
    }

    /// For two counts that may well be of the same pages.
    #[must_use]
    pub fn or(mut self, other: &Self) -> Self {
        for (shape, count) in &other.by_shape {
            let own = self.by_shape.entry(*shape).or_default();
            *own = (*own).max(*count);
        }
        Self { all: self.all.max(other.all), ..self }
    }
}

/// In all, and of those with the subject's shape.
#[derive(Clone, Copy, Default)]
struct Pages {
    all: usize,
    alike: usize,
}

impl Pages {
    fn add(&mut self, is_alike: bool) {
        (self.all, self.alike) = (self.all + 1, self.alike + usize::from(is_alike));
    }
}

/// Counts how many other pages have each part of a subject, with no sign that they are about it.
pub struct Commonplace {
    shape: Option<u32>,
    counted: HashSet<u32>,
    runs: HashMap<u32, Pages>,
    title: Pages,
    namesakes: usize,
    /// Those that have something of it, and no link to it.
    unlinked: Pages,
}

impl Commonplace {
    pub fn of(subject: &Subject) -> Self {
        Self {
            shape: subject.urls.first().map(|url| shape(url.as_str())),
            counted: HashSet::default(),
            runs: HashMap::default(),
            title: Pages::default(),
            namesakes: 0,
            unlinked: Pages::default(),
        }
    }

    pub fn count(&mut self, sighting: &Sighting) {
        if sighting.is_copy || sighting.shows.contains(&Shown::Link) || !self.counted.insert(sighting.page) {
            return;
        }
        let is_alike = self.shape == Some(sighting.shape);
        self.unlinked.add(is_alike);
        if sighting.stands_alone {
            for run in sighting.bare_runs.iter().collect::<HashSet<_>>() {
                self.runs.entry(*run).or_default().add(is_alike);
            }
            if sighting.shows.contains(&Shown::Title) {
                self.title.add(is_alike);
            }
            self.namesakes += usize::from(sighting.shares_title);
        }
    }

    /// `clean` pages showed nothing of it. Returns whether anything was taken out.
    pub fn take_out_of(&self, subject: &mut Subject, clean: &Census) -> bool {
        let clean_alike = self.shape.and_then(|shape| clean.by_shape.get(&shape)).copied().unwrap_or(0);
        let is_common = |pages: &Pages| {
            pages.all >= MANY_PAGES
                || (pages.alike >= A_FEW_PAGES && 3 * pages.alike >= 2 * (self.unlinked.alike + clean_alike))
                || (pages.all >= A_FEW_PAGES && 5 * pages.all >= 4 * (self.unlinked.all + clean.all))
        };
        let before = (subject.runs.len(), subject.is_title_telling);
        subject.runs.retain(|run| !self.runs.get(run).is_some_and(is_common));
        // A long title is no accident, however many pages repeat it, unless it is a column's.
        let is_short = subject.title.len() < WORDS_OF_A_LONG_TITLE;
        subject.is_title_telling &=
            self.namesakes < A_FEW_PAGES && !(is_short && (self.namesakes > 0 || is_common(&self.title)));
        before != (subject.runs.len(), subject.is_title_telling)
    }
}
