//! Whether a document *is* a withdrawn page, under another address. When in doubt it is only a mention.

use names::{FoldedPath, Subject, address::split_url};

use crate::{
    document::{Kind, Relation},
    evidence::{Evidence, Examined},
    nearness::{Nearness, PARTS, Place, is_home, is_stand_in},
    words::Words,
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

    let (of_subject, of_own) = page.overlap(subject, evidence);
    let (is_alike, may_be_alike) = (titled == Titled::Alike, titled != Titled::Otherwise);
    let has_passage = !evidence.passages.is_empty();
    // Pages may share most of their text, as job ads do. Then they differ in their titles, or in how they begin.
    let has_start = evidence.passages.iter().any(|(_, run)| subject.runs.first() == Some(run));
    let is_told = is_alike && subject.is_title_telling;
    let is_same_text = of_own >= 50 && if is_told { of_subject >= 50 } else { has_start && of_subject >= 90 };
    let is_near = matches!(place, Place::Beneath | Place::Beside | Place::Namesake);
    let is_list = document.is_list && !(document.is_list_of_one && is_near);
    if is_list && (document.is_index() || subject.is_list || document.kind != Kind::Html || !is_same_text) {
        return false;
    }
    let shows_it = is_alike || has_passage || evidence.has_title;
    let is_named = subject.forms.iter().any(|form| form.includes(&page.url));
    if is_named && shows_it {
        return true;
    }
    if !is_near && is_stand_in(&page.url, document.kind == Kind::Data) {
        return false;
    }
    if document.kind != Kind::Html {
        return (names_it && shows_it && may_be_alike)
            || (is_alike && (evidence.has_link || (has_start && of_subject >= 90)))
            || (is_near
                && may_be_alike
                && (is_told || (of_subject >= 50 && has_start) || (is_alike && has_start)));
    }
    // Some sites give every page the same canonical, so that alone proves nothing.
    let is_blank = subject.title.is_empty() && subject.runs.is_empty() && !subject.is_list;
    let is_its_part = place == Place::Beneath && (is_form || is_part) && !subject.is_list;
    if names_it && is_blank {
        return is_form || is_part || document.says_little();
    }
    if names_it && ((of_subject >= 50 && of_own >= 50) || (may_be_alike && (shows_it || is_its_part))) {
        return true;
    }
    let has_nothing_else = || page.own_runs(subject).all(|run| subject.runs.contains(&run));
    match place {
        Place::Beneath if is_alike && (is_told || is_its_part || has_start) => true,
        Place::Beneath | Place::Beside => {
            (is_form && has_passage && (may_be_alike || of_own >= 50)) || (is_same_text && may_be_alike)
        }
        Place::Sibling => {
            is_alike && has_start && of_subject >= 90 && of_own >= 90 && (is_told || has_nothing_else())
        }
        Place::Namesake | Place::Elsewhere => false,
    }
}
