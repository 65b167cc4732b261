//! Tells a page's title from its site's name.

use crate::words::Words;

const SEPARATORS: [&str; 8] = [" | ", " - ", " – ", " — ", " · ", " » ", " :: ", " • "];
const LONGEST: usize = 500;

pub(super) struct Heading {
    pub text: String,
    pub is_first_level: bool,
    /// It is not in the site's header, or in a box.
    pub is_own: bool,
}

/// The likeliest first. `declared` are the texts of `og:title` and `<title>`, which often add the site's name.
pub(super) fn of_page(declared: &[&str], headings: &[Heading]) -> Vec<String> {
    let declared: Vec<_> = declared
        .iter()
        .map(|title| title.trim())
        .filter(|title| (1..LONGEST).contains(&title.len()))
        .collect();
    let declared_words: Vec<_> = declared.iter().map(|title| Words::of(title)).collect();
    let rank = |heading: &Heading| {
        let words = Words::of(&heading.text).hashes;
        let place =
            declared_words.iter().filter_map(|title| title.find(&words).next()).map(|at| at.start).min();
        let is_first = place == Some(0);
        let is_likely = !words.is_empty()
            && (is_first || (heading.is_first_level && (heading.is_own || place.is_some())));
        is_likely.then_some((heading.is_own, is_first, place.is_some(), heading.is_first_level))
    };
    let ranked = headings.iter().rev().filter(|heading| heading.text.len() < LONGEST);
    let best = ranked.filter_map(|heading| Some((rank(heading)?, heading))).max_by_key(|(rank, _)| *rank);
    // A heading that is only the end of the title, outside the content, is the site's name.
    if let Some((_, heading)) = best.filter(|((is_own, is_first, ..), _)| *is_own || *is_first) {
        return vec![heading.text.trim().to_owned()];
    }
    declared.into_iter().flat_map(starts_of).collect()
}

/// The title without its last part, then without more, and then whole.
fn starts_of(title: &str) -> Vec<String> {
    let mut ends: Vec<_> =
        SEPARATORS.iter().flat_map(|mark| title.match_indices(mark)).map(|(at, _)| at).collect();
    ends.sort_by(|a, b| b.cmp(a));
    ends.into_iter().chain([title.len()]).map(|end| title[..end].to_owned()).collect()
}
