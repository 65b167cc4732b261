//! Whole words in a row, as a person searches for them.

use std::ops::Range;

use crate::{document::Document, sketch::Sketch, words::Words};

/// On each side of a match.
const WORDS_AROUND: usize = 8;
const LONGEST_EXCERPT: usize = 400;

pub struct Phrase(Vec<u32>);

impl Phrase {
    /// `None` if the text has no word.
    pub fn new(text: &str) -> Option<Self> {
        Some(Self(Words::of(text).hashes)).filter(|phrase| !phrase.0.is_empty())
    }

    pub fn may_be_in(&self, sketch: &Sketch) -> bool {
        sketch.may_have_phrase(&self.0)
    }

    /// The first match, with the words around it.
    pub fn excerpt_from(&self, document: &Document) -> Option<String> {
        let words = Words::of(&document.text);
        let Range { start, end } = words.find(&self.0).next()?;
        let around =
            words.span(start.saturating_sub(WORDS_AROUND)..words.hashes.len().min(end + WORDS_AROUND));
        let parts = document.text[around].split(|c: char| c.is_whitespace() || c.is_control());
        let excerpt = parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ");
        Some(excerpt.chars().take(LONGEST_EXCERPT).collect())
    }
}
