//! What one address says about another: whether it lies beneath or beside it, and asks for a form of it.

use names::UrlRule;

/// In an address, these ask for a page in another form.
const FORMS: [&str; 15] = [
    "amp",
    "print",
    "printable",
    "printer",
    "embed",
    "raw",
    "plain",
    "reader",
    "mobile",
    "m",
    "lite",
    "full",
    "all",
    "pdf",
    "api",
];
/// These may stand beside one of those, as in `print-version.html`.
const FILLERS: [&str; 9] = ["version", "view", "friendly", "text", "index", "html", "htm", "php", "aspx"];
/// These name no page. What they show changes, or depends on their query.
const STAND_INS: [&str; 6] = ["latest", "newest", "random", "today", "current", "featured"];
/// With a number, these ask for another part of it.
pub(crate) const PARTS: [&str; 9] = ["page", "p", "comment", "seite", "pagina", "página", "of", "von", "de"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Beneath,
    /// It is built on the page's name, as `/a.json`, `/a-print` and `/amp/a` are on `/a`.
    Beside,
    /// It ends in the same name, under another folder.
    Namesake,
    Sibling,
    Elsewhere,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Nearness {
    pub place: Place,
    /// What it adds to the page's address names a form, such as `print`.
    pub is_form: bool,
    /// What it adds is a page number.
    pub is_part: bool,
}

fn tokens(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|token| !token.is_empty())
}

fn stem(segment: &str) -> &str {
    segment
        .rsplit_once('.')
        .filter(|(stem, ending)| !stem.is_empty() && ending.len() <= 5)
        .map_or(segment, |(stem, _)| stem)
}

/// The folder, and the last segment without its ending.
fn split(url: &UrlRule) -> (&str, &str) {
    let (folder, last) = url.page().as_str().trim_end_matches('/').rsplit_once('/').unwrap_or_default();
    (folder, stem(last))
}

/// The parameter that most likely tells a page from others at its path.
pub(crate) fn telling_parameter(url: &UrlRule) -> Option<&(String, String)> {
    url.parameters()
        .iter()
        .max_by_key(|(name, value)| (name == "id", value.contains(|c: char| c.is_ascii_digit()), value.len()))
}

pub(crate) fn slug_key(slug: &str) -> u32 {
    xxhash_rust::xxh3::xxh3_64(slug.as_bytes()) as u32
}

/// The part of its address that names a page.
pub(crate) fn slug(url: &UrlRule) -> &str {
    telling_parameter(url).map_or_else(|| split(url).1, |(_, value)| value)
}

/// The [`slug`] of any page that this address is beneath, beside or a namesake of is among these.
pub(crate) fn slugs_in(url: &UrlRule) -> impl Iterator<Item = &str> {
    let segments = url.page().as_str().split('/').filter(|segment| !segment.is_empty());
    let starts = segments.flat_map(|segment| {
        segment.rmatch_indices(['.', '-', '_']).take(3).map(|(at, _)| &segment[..at]).chain([segment])
    });
    starts.chain(url.parameters().iter().map(|(_, value)| value.as_str()))
}

/// The site's front page, in any language.
pub fn is_home(url: &UrlRule) -> bool {
    let (folder, name) = split(url);
    let is_locale = name
        .split(['-', '_'])
        .all(|part| part.len() == 2 && part.bytes().all(|byte| byte.is_ascii_lowercase()));
    url.parameters().is_empty() && folder.is_empty() && (is_locale || matches!(name, "" | "index" | "home"))
}

/// Whether a tombstone here would block other pages too, now or later: `/latest`, or a script with no query.
pub(crate) fn is_stand_in(url: &UrlRule, is_data: bool) -> bool {
    let (path, name) = (url.page().as_str().trim_end_matches('/'), split(url).1);
    let is_script = [".php", ".aspx", ".asp", ".jsp"].iter().any(|ending| path.ends_with(ending))
        || (is_data && matches!(name, "post" | "article" | "story" | "item" | "entry"));
    url.parameters().is_empty() && (is_script || STAND_INS.contains(&name))
}

impl Nearness {
    /// A story may be named after another, as `/flood-all-clear` is, so every added word has to ask for a form.
    fn ending_in(place: Place, added: &str) -> Self {
        let is_of_a_form = |token: &str| {
            [&FORMS[..], &FILLERS, &PARTS].iter().any(|words| words.contains(&token))
                || token.parse::<u8>().is_ok()
        };
        let near = Self::adding(place, added);
        Self { is_form: near.is_form && tokens(added).all(is_of_a_form), ..near }
    }

    fn adding(place: Place, added: &str) -> Self {
        let is_number = |token: &str| token.len() <= 3 && token.bytes().all(|byte| byte.is_ascii_digit());
        Self {
            place,
            is_form: tokens(added).any(|token| FORMS.contains(&token)) && tokens(added).count() <= 3,
            is_part: tokens(added).any(is_number)
                && tokens(added).all(|token| is_number(token) || PARTS.contains(&token)),
        }
    }

    pub fn of(url: &UrlRule, page: &UrlRule) -> Self {
        let (path, own) = (url.page().as_str(), page.page().as_str());
        if let Some(parameter) = telling_parameter(page) {
            let place = if url.parameters().contains(parameter) { Place::Beside } else { Place::Elsewhere };
            return Self::adding(place, path);
        }
        if let ([(name, number)], true) = (url.parameters(), path == own)
            && matches!(&**name, "page" | "paged")
        {
            return Self::adding(Place::Beneath, number);
        }
        let (folder, name) = split(page);
        let base = format!("{folder}/{name}");
        let after = |base: &str| path.strip_prefix(base).filter(|_| !name.is_empty());
        if let Some(rest) = after(own).or_else(|| after(&base).filter(|rest| rest.starts_with('/'))) {
            Self::ending_in(Place::Beneath, rest)
        } else if let Some(rest) = after(&base).filter(|rest| rest.starts_with(['.', '-', '_'])) {
            Self::ending_in(Place::Beside, rest)
        } else if name.is_empty() {
            Self::adding(Place::Elsewhere, "")
        } else if split(url).1 == name || url.parameters().iter().any(|(_, value)| value == name) {
            let own_folders: Vec<_> = tokens(folder).collect();
            let added = tokens(path)
                .filter(|token| !own_folders.contains(token) && !tokens(name).any(|own| own == *token));
            let added = Self::adding(Place::Namesake, &added.collect::<Vec<_>>().join("/"));
            Self { place: if added.is_form { Place::Beside } else { Place::Namesake }, ..added }
        } else {
            Self::adding(if split(url).0 == folder { Place::Sibling } else { Place::Elsewhere }, "")
        }
    }
}

/// The same for pages that one template likely renders: their depth, and the section that they are in.
pub fn shape(url: &str) -> u32 {
    let (path, query) = names::address::split_url(url);
    let mut segments = path.split('/').filter(|segment| !segment.is_empty());
    let (first, depth) = (segments.next().unwrap_or_default(), segments.count());
    let section = if depth == 0 || first.starts_with(|c: char| c.is_ascii_digit()) { "" } else { first };
    slug_key(section) ^ slug_key(query.split('=').next().unwrap_or_default()).rotate_left(1) ^ depth as u32
}
