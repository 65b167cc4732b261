//! Makes a subject of a page.

use names::{Subject, UrlRule};

use crate::{
    document::{Document, Relation},
    evidence::Hosts,
    words::{Words, runs},
};

/// About 4,000 words. A longer text keeps its start, and passages from all over the rest.
const MOST_RUNS: usize = 2_048;
const RUNS_KEPT_TOGETHER: usize = 8;
const MOST_NAMES: usize = 50;
/// `home` is the site's front page. What it says of itself, such as the site's name, is not the page's.
pub fn learn(url: &UrlRule, page: &Document, home: Option<&Document>, hosts: &Hosts) -> Subject {
    let home = home.filter(|home| home.url != page.url);
    let named = |relations: &[Relation]| {
        let is_shared = |url: &UrlRule| {
            home.iter()
                .flat_map(|home| &home.links)
                .any(|link| relations.contains(&link.relation) && link.url == *url)
        };
        let links = page
            .links
            .iter()
            .filter(|link| relations.contains(&link.relation) && hosts.keep(link, page, &[]));
        let mut urls: Vec<UrlRule> = Vec::new();
        for own in links.map(|link| &link.url).filter(|own| !url.includes(own) && !is_shared(own)) {
            if urls.len() < MOST_NAMES && !urls.contains(own) {
                urls.push(own.clone());
            }
        }
        urls
    };
    let mut title = Words::of(page.title()).hashes;
    if home.is_some_and(|home| {
        Words::of(home.title()).hashes == title
            && !home.links.iter().any(|link| url.includes(&link.url) && link.relation == Relation::Name)
    }) {
        title.clear();
    }
    let declared =
        page.links_of(Relation::Name).filter(|link| url.includes(&link.url) && link.host != page.host);
    let mut subject = Subject {
        urls: vec![url.clone()],
        forms: named(&[Relation::Name, Relation::Alternate]),
        spared: named(&[Relation::Translation]),
        hosts: declared.map(|link| link.host.clone()).take(1).collect(),
        is_title_telling: title.len() >= 2 && page.title().len() >= 12 && !page.is_index(),
        title: title.into(),
        is_list: page.is_list,
        ..Subject::default()
    };
    add_text(&mut subject, page);
    if home.is_none_or(|home| home.description != page.description) {
        add_runs(&mut subject, &page.description);
    }
    subject
}

/// For the page itself, and for each of its further pages.
pub fn add_text(subject: &mut Subject, page: &Document) {
    if !page.is_index() {
        page.own.iter().for_each(|own| add_runs(subject, &page.text[own.clone()]));
    }
    if subject.runs.len() > MOST_RUNS {
        let (start, rest) = subject.runs.split_at(MOST_RUNS / 2);
        let passages = rest.chunks(RUNS_KEPT_TOGETHER).step_by(rest.len().div_ceil(MOST_RUNS / 2));
        subject.runs = start.iter().chain(passages.flatten()).copied().collect::<Vec<_>>().into();
    }
}

fn add_runs(subject: &mut Subject, text: &str) {
    let words = Words::of(text).hashes;
    // The title has its own rules, by which a common one does not count.
    let words = words.strip_prefix(&subject.title[..]).unwrap_or(&words);
    subject.runs.extend(runs(words).map(|(_, run)| run));
}
