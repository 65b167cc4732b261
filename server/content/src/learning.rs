//! Makes a subject of a page.

use names::{Subject, UrlRule};

use crate::{
    document::{Document, Hosts, Relation},
    evidence::{Examined, WORDS_OF_A_LONG_TITLE, runs_in_a_passage},
    nearness::is_home,
    words::{Words, runs},
};

/// About 4,000 words. A longer text keeps its start, and passages from all over the rest.
const MOST_RUNS: usize = 2_048;
const RUNS_KEPT_TOGETHER: usize = 8;
const MOST_NAMES: usize = 50;
const SHORTEST_TITLE: usize = 8;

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
        spared: named(&[Relation::Translation])
            .into_iter()
            .filter(|other| !is_home(other) || is_home(url))
            .collect(),
        hosts: declared.map(|link| link.host.clone()).take(1).collect(),
        is_title_telling: title.len() >= WORDS_OF_A_LONG_TITLE
            || (title.len() >= 2 && page.title().len() >= SHORTEST_TITLE && !page.is_index()),
        title: title.into(),
        is_list: page.is_list,
        ..Subject::default()
    };
    add_text(&mut subject, page);
    if !has_text(&subject) && !page.is_list {
        let own: Vec<u32> =
            page.own.iter().flat_map(|own| Words::of(&page.text[own.clone()]).hashes).collect();
        let own = own.strip_prefix(&subject.title[..]).unwrap_or(&own);
        subject.brief = own[..if own.len() >= WORDS_OF_A_LONG_TITLE { own.len() } else { 0 }].to_vec().into();
    }
    if home.is_none_or(|home| home.description != page.description) {
        add_runs(&mut subject, &page.description);
    }
    home.into_iter().for_each(|home| drop_footer(&mut subject, home, hosts));
    subject
}

/// What the front page has of it is the template's, unless that is a teaser: one has its link, title or start.
fn drop_footer(subject: &mut Subject, home: &Document, hosts: &Hosts) {
    let evidence = Examined::new(home, hosts).evidence(subject);
    let shared: ahash::HashSet<u32> = evidence.passages.iter().map(|(_, run)| *run).collect();
    let has_start = subject.runs.iter().take(RUNS_KEPT_TOGETHER).any(|run| shared.contains(run));
    let is_at_the_end = subject.runs.last().is_some_and(|run| shared.contains(run));
    if !evidence.has_link && !evidence.has_title && !has_start && is_at_the_end {
        subject.runs.retain(|run| !shared.contains(run));
    }
}

/// Whether it has enough text to be recognised by it.
pub fn has_text(subject: &Subject) -> bool {
    runs_in_a_passage(subject).is_some() || !subject.brief.is_empty()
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
