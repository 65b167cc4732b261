use std::{collections::HashSet, sync::Arc};

use serde::{Deserialize, Serialize};
use url::{Position, Url};

use crate::{
    address::{Prefix, UrlRule, is_among, unicode::visible},
    name_list::NameList,
    subject::Subject,
    tag::Tag,
};

/// In a bust. An index entry in PostgreSQL holds about 2,700 bytes.
pub const URL_BYTES: usize = 2_048;

/// The pages that a bust names.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Selection {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<Tag>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub urls: Vec<UrlRule>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub prefixes: Vec<Prefix>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub whole_site: bool,
    /// The pages that link to one of these, or have its title or text.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub showing: Vec<Arc<Subject>>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SelectionError {
    #[error("{0} tags, URLs and prefixes are more than the {limit} that one bust takes", limit = model::NAMES_PER_BUST)]
    TooMany(usize),
    #[error("The {what} {text:?} cannot be used: {why}")]
    Invalid { what: &'static str, text: String, why: String },
}

impl Selection {
    pub fn whole_site() -> Self {
        Self { whole_site: true, ..Self::default() }
    }

    /// Reads what a person asked for. URLs may be paths, or absolute on one of the site's `hosts`, if it has any.
    pub fn parse(
        hosts: &[String],
        tracking: &NameList,
        tags: &[String],
        urls: &[String],
        prefixes: &[String],
    ) -> Result<Self, SelectionError> {
        let names = tags.len() + urls.len() + prefixes.len();
        if names > model::NAMES_PER_BUST {
            return Err(SelectionError::TooMany(names));
        }
        let untracked =
            |text: &str| path_and_query(hosts, text).map(|url| UrlRule::without_tracking(&url, tracking));
        Ok(Self {
            tags: read_each("tag", tags, |tag| match tag.trim() {
                tag if tag.ends_with('*') => Err(TAG_WILDCARD.to_owned()),
                tag => tag.parse::<Tag>().map_err(|why| why.to_string()),
            })?,
            urls: read_each("URL", urls, |url| match untracked(url)? {
                url if url.as_str().contains('*') => Err(wildcard(url.as_str())),
                url => Ok(url),
            })?,
            prefixes: read_each("prefix", prefixes, |prefix| match String::from(untracked(prefix)?) {
                path if path.contains('?') => Err("a prefix has no query".to_owned()),
                path if path.contains('*') => Err("a prefix needs no `*`: leave it out".to_owned()),
                path => Ok(Prefix::from(path)),
            })?,
            ..Self::default()
        })
    }

    /// The named tags, and with them that of the companions which any tag might concern.
    pub fn tags_reached(&self) -> impl Iterator<Item = &Tag> {
        self.tags.iter().chain((!self.tags.is_empty()).then(Tag::of_unknown_page))
    }

    /// Its prefixes as folded paths, and `/` for a flush.
    pub fn folded_prefixes(&self) -> impl Iterator<Item = &str> {
        self.prefixes.iter().map(Prefix::folded).chain(self.whole_site.then_some("/"))
    }

    pub fn is_empty(&self) -> bool {
        !self.whole_site
            && self.tags.is_empty()
            && self.urls.is_empty()
            && self.prefixes.is_empty()
            && self.showing.is_empty()
    }

    /// The pages that either names.
    #[must_use]
    pub fn and(mut self, other: Self) -> Self {
        fn join<T: ToString>(own: &mut Vec<T>, more: Vec<T>) {
            let mut seen: HashSet<_> = own.iter().map(T::to_string).collect();
            own.extend(more.into_iter().filter(|name| seen.insert(name.to_string())));
        }
        join(&mut self.tags, other.tags);
        join(&mut self.urls, other.urls);
        join(&mut self.prefixes, other.prefixes);
        self.showing.extend(other.showing);
        Self { whole_site: self.whole_site || other.whole_site, ..self }
    }

    /// With the pages that link to its URLs.
    #[must_use]
    pub fn with_mentions(self) -> Self {
        Self { showing: self.urls.iter().cloned().map(Subject::linked_as).map(Arc::new).collect(), ..self }
    }
}

const TAG_WILDCARD: &str =
    "`*` is no wildcard here. Name each tag, or purge by prefix. A `*` in a tag is written %2A";

fn wildcard(url: &str) -> String {
    let start = url.split(['*', '?']).next().unwrap_or_default().trim_end_matches('.');
    format!(
        "`*` is no wildcard here. To purge a section, give {start} under prefixes (--prefix). \
         To withdraw one, list its URLs. A `*` in an address is written %2A"
    )
}

/// Reads each text, and keeps the first of those that come out the same.
fn read_each<T: ToString>(
    what: &'static str,
    texts: &[String],
    read: impl Fn(&str) -> Result<T, String>,
) -> Result<Vec<T>, SelectionError> {
    let mut seen = HashSet::new();
    let mut values = Vec::with_capacity(texts.len());
    for text in texts {
        let value = read(text).map_err(|why| SelectionError::Invalid {
            what,
            text: text.chars().take(120).collect(),
            why,
        })?;
        if seen.insert(value.to_string()) {
            values.push(value);
        }
    }
    Ok(values)
}

fn path_and_query(hosts: &[String], text: &str) -> Result<String, String> {
    let text = &*visible(text);
    if text.is_empty() {
        return Err("it is empty".to_owned());
    }
    if text.len() > URL_BYTES {
        return Err(format!("it is longer than {URL_BYTES} bytes"));
    }
    if text.contains(char::is_control) {
        return Err("it has a line break or control character (list URLs one by one)".to_owned());
    }
    if text.starts_with("//") {
        return Err("`//` could begin a host or a path: add the scheme, or drop a slash".to_owned());
    }
    if text.starts_with('/') {
        return Ok(text.split('#').next().unwrap_or(text).to_owned());
    }
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or("it must start with `/`, `http://` or `https://`")?;
    let host = url.host_str().unwrap_or_default();
    if !hosts.is_empty() && !is_among(hosts, host) {
        return Err(format!("this site's hosts are {}", hosts.join(", ")));
    }
    Ok(url[Position::BeforePath..Position::AfterQuery].to_owned())
}
