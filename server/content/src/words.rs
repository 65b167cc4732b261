//! Text as hashes of its words, so that blanks, punctuation, letter case and Unicode forms make no difference.
//!
//! Hashes are stored in the ledger and in the shared store. How they are made must never change.

use std::ops::Range;

use names::address::unicode::{fold_onto, is_invisible};
use unicode_normalization::char::is_combining_mark;
use xxhash_rust::xxh3::xxh3_64;

/// So many words in a row make a *run*.
pub(crate) const RUN_WORDS: usize = 4;

pub(crate) struct Words {
    pub hashes: Vec<u32>,
    /// Where each is in the text.
    spans: Vec<Range<u32>>,
}

/// These scripts put no blank between words, so each character counts as one.
fn stands_alone(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}')
}

/// The length of the word that `text` starts with, and whether it is all ASCII.
fn first_word(text: &str) -> (usize, bool) {
    let ascii = text.bytes().position(|byte| !byte.is_ascii_alphanumeric()).unwrap_or(text.len());
    if text.as_bytes().get(ascii).is_none_or(u8::is_ascii) {
        return (ascii, true);
    }
    let (mut end, mut is_closed) = (ascii, false);
    for (offset, c) in text[ascii..].char_indices() {
        let next = ascii + offset + c.len_utf8();
        if end > 0 && is_combining_mark(c) {
            end = next;
        } else if end > 0 && is_invisible(c) {
            // A soft hyphen does not end a word.
        } else if is_closed || !c.is_alphanumeric() || (end > 0 && stands_alone(c)) {
            break;
        } else {
            (end, is_closed) = (next, stands_alone(c));
        }
    }
    (end, end == ascii)
}

impl Words {
    pub fn of(text: &str) -> Self {
        let capacity = text.len() / 6;
        let mut words = Self { hashes: Vec::with_capacity(capacity), spans: Vec::with_capacity(capacity) };
        let (mut at, mut folded) = (0, String::new());
        while let Some(&byte) = text.as_bytes().get(at) {
            if byte.is_ascii() && !byte.is_ascii_alphanumeric() {
                at += 1;
                continue;
            }
            let (length, is_ascii) = first_word(&text[at..]);
            if length == 0 {
                at += text[at..].chars().next().map_or(1, char::len_utf8);
                continue;
            }
            let mut word = &text[at..at + length];
            if !is_ascii || word.bytes().any(|byte| byte.is_ascii_uppercase()) {
                folded.clear();
                fold_onto(&mut folded, word);
                word = &folded;
            }
            words.hashes.push(xxh3_64(word.as_bytes()) as u32);
            words.spans.push(at as u32..(at + length) as u32);
            at += length;
        }
        words
    }

    /// Where these words are in the text.
    pub fn span(&self, words: Range<usize>) -> Range<usize> {
        self.spans[words.start].start as usize..self.spans[words.end - 1].end as usize
    }

    /// The words that start in this part of the text.
    pub fn within(&self, text: &Range<usize>) -> Range<usize> {
        let before = |at: usize| self.spans.partition_point(|span| (span.start as usize) < at);
        before(text.start)..before(text.end)
    }

    /// Each place where a phrase stands.
    pub fn find<'a>(&'a self, phrase: &'a [u32]) -> impl Iterator<Item = Range<usize>> + 'a {
        let windows = self.hashes.windows(phrase.len().max(1)).enumerate();
        windows.filter(move |(_, words)| *words == phrase).map(move |(start, _)| start..start + phrase.len())
    }

    /// The words of each line.
    pub fn lines<'a>(&'a self, text: &'a str) -> impl Iterator<Item = &'a [u32]> {
        let mut next = 0;
        memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]).filter_map(move |end| {
            let start = next;
            next += self.spans[start..].iter().take_while(|span| (span.start as usize) < end).count();
            (next > start).then(|| &self.hashes[start..next])
        })
    }
}

pub(crate) fn hash_of(words: &[u32]) -> u32 {
    let mix =
        |hash: u64, word: &u32| (hash.rotate_left(23) ^ u64::from(*word)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (words.iter().fold(words.len() as u64, mix) >> 32) as u32
}

/// The sampled runs, each with its first word's index: those whose least hash is at one end. That depends on
/// the run alone, so any text samples a passage alike, and it takes at least one of three runs in a row.
pub(crate) fn runs(words: &[u32]) -> impl Iterator<Item = (usize, u32)> {
    let is_sampled = |run: &[u32]| run[0].min(run[3]) <= run[1].min(run[2]);
    words
        .windows(RUN_WORDS)
        .enumerate()
        .filter(move |(_, run)| is_sampled(run))
        .map(|(at, run)| (at, hash_of(run)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_text_have_the_same_words() {
        let plain = Words::of("The mayor's café in Köln").hashes;
        assert_eq!(plain.len(), 6);
        assert_eq!(Words::of("THE\u{a0}may\u{ad}or’s  cafe\u{301} — in\nKÖLN!").hashes, plain);
        assert_eq!(Words::of("東京都の予算 2027").hashes.len(), 7);
    }

    #[test]
    fn stored_hashes_keep_their_meaning() {
        let words = Words::of("take a page down everywhere").hashes;
        assert_eq!((words[0], hash_of(&words)), (3_757_810_860, 1_992_372_024));
    }

    #[test]
    fn one_of_any_three_runs_is_sampled() {
        let text: String = (0..5_000).map(|number| format!("w{} ", number * number % 977)).collect();
        let starts: Vec<_> = runs(&Words::of(&text).hashes).map(|(at, _)| at).collect();
        assert!(starts.windows(2).all(|pair| pair[1] - pair[0] <= 3));
    }
}
