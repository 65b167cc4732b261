//! Whether a document *is* a withdrawn page, under another address. When in doubt it is only a mention.

use ahash::HashSet;
use names::{FoldedPath, Subject, address::split_url};

use crate::{
    document::{Kind, Relation},
    evidence::{Evidence, Examined},
    nearness::{Nearness, PARTS, Place, is_home},
    words::{RUN_WORDS, Words, runs},
};

/// How a document's own title compares with the subject's.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Titled {
    Alike,
    Otherwise,
    /// One of the two has none.
    Unknown,
}

pub(crate) fn titled(page: &Examined<'_>, subject: &Subject) -> Titled {
    let is_alike = |title: &String| {
        let words = Words::of(title);
        let Some(found) = words.find(&subject.title).next() else { return false };
        let span = words.span(found);
        // As in "Title, page 2" and "Print: Title".
        let added = [&title[..span.start], " ", &title[span.end..]].concat().to_lowercase();
        let mut added = added.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        added.all(|word| {
            word.parse::<u8>().is_ok() || PARTS.contains(&word) || matches!(word, "print" | "amp")
        })
    };
    match &page.document.titles[..] {
        _ if subject.title.is_empty() => Titled::Unknown,
        [] => Titled::Unknown,
        titles if titles.iter().any(is_alike) => Titled::Alike,
        _ => Titled::Otherwise,
    }
}

/// In percent: how much of the subject the document has, and how much of its own text that is.
fn overlap(page: &Examined<'_>, subject: &Subject, evidence: &Evidence) -> (usize, usize) {
    let found: HashSet<u32> = evidence.passages.iter().map(|(_, run)| *run).collect();
    let percent = |runs: &mut dyn Iterator<Item = u32>| {
        let (shared, all) =
            runs.fold((0, 0), |(shared, all), run| (shared + usize::from(found.contains(&run)), all + 1));
        100 * shared / usize::max(all, 1)
    };
    let own = page.own_words().filter(|words| words.len() >= RUN_WORDS);
    let mut own = own.flat_map(|words| runs(&page.words.hashes[words])).map(|(_, run)| run);
    (percent(&mut subject.runs.iter().copied()), percent(&mut own))
}

pub(crate) fn is_copy(page: &Examined<'_>, subject: &Subject, evidence: &Evidence, titled: Titled) -> bool {
    let (document, Some(original)) = (page.document, subject.urls.first()) else { return false };
    if subject.is_only_linked || is_home(&page.url) || is_home(original) {
        return false;
    }
    // A tombstone for a data file would block the page that it goes with.
    if document.kind != Kind::Html && FoldedPath::of(split_url(&document.url).0) != *page.url.page() {
        return false;
    }
    let names_it = document.links_of(Relation::Name).any(|link| page.leads_to(link, subject));
    let Nearness { place, is_form, is_part } = Nearness::of(&page.url, original);
    if document.kind == Kind::Feed {
        // The feed of its comments. A section's feed has other pages in it.
        let is_only_about_it = document.links_of(Relation::Entry).all(|link| page.leads_to(link, subject));
        return names_it && is_only_about_it && !subject.is_list;
    }

    let (of_subject, of_own) = overlap(page, subject, evidence);
    let (has_passage, is_same_text) = (!evidence.passages.is_empty(), of_subject >= 50 && of_own >= 50);
    if document.is_index()
        || (document.is_list && (subject.is_list || document.kind != Kind::Html || !is_same_text))
    {
        return false;
    }
    let is_alike = titled == Titled::Alike;
    let may_be_alike = titled != Titled::Otherwise;
    let shows_it = is_alike || has_passage || evidence.has_title;
    let is_named = subject.forms.iter().any(|form| form.includes(&page.url));
    if is_named && shows_it {
        return true;
    }
    if document.kind != Kind::Html {
        let is_near = matches!(place, Place::Beneath | Place::Beside | Place::Namesake);
        return (names_it && shows_it && may_be_alike)
            || (is_alike && evidence.has_link)
            || (is_near
                && may_be_alike
                && (of_subject >= 50 || (is_alike && (has_passage || subject.is_title_telling))));
    }
    // Some sites give every page the same canonical, so that alone proves nothing.
    let is_blank = subject.title.is_empty() && subject.runs.is_empty() && !subject.is_list;
    let is_its_part = place == Place::Beneath && (is_form || is_part) && !subject.is_list;
    if names_it && (is_blank || is_its_part || is_same_text || (shows_it && may_be_alike)) {
        return true;
    }
    match place {
        Place::Beneath if is_alike && (subject.is_title_telling || is_its_part || has_passage) => true,
        Place::Beneath | Place::Beside => (is_form && has_passage) || (is_same_text && may_be_alike),
        Place::Sibling => is_alike && of_subject >= 90 && of_own >= 90,
        Place::Namesake | Place::Elsewhere => false,
    }
}
