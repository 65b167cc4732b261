//! A Bloom filter of a page's words, runs and links. It rules most pages out without reading them.

use names::UrlRule;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{
    document::Document,
    nearness::{slug_key, slugs_in, telling_parameter},
    words::{Words, runs},
};

/// How many bits each item sets. A link has to be told by itself, but words and runs come several at a time.
const WORD_BITS: u32 = 1;
const RUN_BITS: u32 = 3;
const LINK_BITS: u32 = 6;

#[derive(Debug, Clone, PartialEq)]
pub struct Sketch(Box<[u8]>);

fn key_of(page: &str, parameter: Option<&(String, String)>) -> u32 {
    let parts = [page].into_iter().chain(parameter.into_iter().flat_map(|(name, value)| [&**name, value]));
    parts.fold(0, |seed, part| xxh3_64_with_seed(part.as_bytes(), seed)) as u32
}

/// It is among the [`link_keys`] of every address that the rule covers.
pub(crate) fn rule_key(rule: &UrlRule) -> u32 {
    key_of(rule.page().as_str(), telling_parameter(rule))
}

pub(crate) fn link_keys(url: &UrlRule) -> impl Iterator<Item = u32> {
    [None]
        .into_iter()
        .chain(url.parameters().iter().map(Some))
        .map(|parameter| key_of(url.page().as_str(), parameter))
}

impl Sketch {
    /// The fewer bytes it gets, the more pages have to be read after all.
    pub fn of(document: &Document, most_bytes: usize) -> Self {
        let mut words = Words::of(&document.text).hashes;
        let runs = runs(&words).map(|(_, run)| run).collect();
        words.extend(slugs_in(&document.url.clone().into()).map(slug_key));
        let links = document.links.iter().flat_map(|link| link_keys(&link.url)).collect();
        let mut kinds: [(Vec<u32>, u32); 3] = [(runs, RUN_BITS), (words, WORD_BITS), (links, LINK_BITS)];
        for (items, _) in &mut kinds {
            items.sort_unstable();
            items.dedup();
        }
        // With three times as many bits as are set, under a third end up so.
        let wanted = kinds.iter().map(|(items, bits)| items.len() * *bits as usize).sum::<usize>() * 3 / 8;
        let mut filter = vec![0_u8; wanted.min(most_bytes).max(8)];
        for (items, bits) in kinds {
            for place in items.into_iter().flat_map(|item| places(item, bits, wanted.min(most_bytes).max(8)))
            {
                filter[place / 8] |= 1 << (place % 8);
            }
        }
        Self(filter.into())
    }

    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        Self(bytes.into())
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    fn may_have(&self, item: u32, bits: u32) -> bool {
        places(item, bits, self.0.len())
            .all(|place| self.0.get(place / 8).is_none_or(|byte| byte & (1 << (place % 8)) != 0))
    }

    pub(crate) fn may_link(&self, key: u32) -> bool {
        self.may_have(key, LINK_BITS)
    }

    pub fn may_link_to(&self, rule: &UrlRule) -> bool {
        self.may_link(rule_key(rule))
    }

    pub(crate) fn may_have_phrase(&self, words: &[u32]) -> bool {
        words.iter().all(|word| self.may_have(*word, WORD_BITS))
            && runs(words).all(|(_, run)| self.may_have(run, RUN_BITS))
    }

    /// Whether it may have `length` of these runs in a row.
    pub(crate) fn may_have_passage(&self, runs: &[u32], length: usize) -> bool {
        let mut start = 0;
        while let Some(window) = runs.get(start..start + length) {
            match window.iter().rposition(|run| !self.may_have(*run, RUN_BITS)) {
                Some(missing) => start += missing + 1,
                None => return true,
            }
        }
        false
    }
}

fn places(item: u32, bits: u32, bytes: usize) -> impl Iterator<Item = usize> {
    let mut state = u64::from(item) | u64::from(bits) << 32;
    (0..bits).map(move |_| {
        state = (state ^ state >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9).wrapping_add(1);
        (((state >> 32) * (bytes as u64 * 8)) >> 32) as usize
    })
}
