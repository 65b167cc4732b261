//! The spellings of a URL, and which of them count as the same page.

pub mod companions;
pub mod query;
mod rule;
pub mod unicode;

use std::{borrow::Borrow, borrow::Cow, sync::Arc};

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

pub use rule::FoldedParameter;
pub use rule::{Prefix, UrlRule};

use self::companions::Original;
use crate::tag::escape;

/// The path, and the query without its `?`.
pub fn split_url(url: &str) -> (&str, &str) {
    url.split_once('?').unwrap_or((url, ""))
}

/// `hosts` are in lower case, without ports.
pub fn is_among(hosts: &[String], host: &str) -> bool {
    hosts.iter().any(|own| own == host.trim_end_matches('.'))
}

/// Resolves empty and dot segments.
fn resolve<'a>(segments: impl Iterator<Item = Cow<'a, str>>) -> Vec<Cow<'a, str>> {
    let mut resolved = Vec::new();
    for segment in segments {
        match &*segment {
            "" | "." => {}
            ".." => drop(resolved.pop()),
            _ => resolved.push(segment),
        }
    }
    resolved
}

/// The path that routes match: escapes, doubled slashes, dot segments and a trailing slash folded.
pub fn route_path(path: &str) -> Cow<'_, str> {
    let is_plain = path.starts_with('/') && !["%", "//", "/."].iter().any(|odd| path.contains(odd));
    if is_plain {
        return path.strip_suffix('/').filter(|rest| !rest.is_empty()).unwrap_or(path).into();
    }
    let decode = |segment| escape(&Cow::from(percent_decode_str(segment)), |c| matches!(c, '/' | '%'));
    format!("/{}", resolve(path.split('/').map(|segment| decode(segment).into())).join("/")).into()
}

/// Whether origins disagree on where a path leads: `/a/;/../b` is `/a/b` to one and `/b` to another.
/// No tombstone could cover every reading, and no browser sends such a path.
pub fn is_ambiguous(path: &str) -> bool {
    if !path.contains("..") && !path.contains('%') {
        return false;
    }
    let decoded = percent_decode_str(path).decode_utf8_lossy();
    let climbs = decoded.split(['/', '\\']).any(|segment| segment.split(';').next() == Some(".."));
    let escapes_a_slash = decoded.matches('/').count() != path.matches('/').count();
    climbs && (escapes_a_slash || decoded.contains([';', '\\']) || decoded.contains("//"))
}

/// A path as URL purges and tombstones see it. Beyond what routes fold, it ignores letter case,
/// Unicode forms, `%2F`, backslashes and `;parameters`, as many origins do. It always ends in a slash.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct FoldedPath(Arc<str>);

impl FoldedPath {
    pub fn of(path: &str) -> Self {
        let decoded = escape(&Cow::from(percent_decode_str(path)), |_| false);
        let without_parameters = |segment| str::split(segment, ';').next().unwrap_or_default();
        let mut folded = String::with_capacity(decoded.len() + 2);
        folded.push('/');
        for segment in resolve(decoded.split(['/', '\\']).map(|each| without_parameters(each).into())) {
            // Only after the dots are resolved, or a character that folds to one would climb.
            unicode::fold_onto(&mut folded, &segment);
            if !folded.ends_with('/') {
                folded.push('/');
            }
        }
        Self(folded.into())
    }

    /// The page that this path belongs to: itself, unless it is a companion such as `_payload.json`.
    #[must_use]
    pub fn page(&self) -> Self {
        companions::page_of(&self.0).map_or_else(|| self.clone(), |page| Self(format!("{page}/").into()))
    }

    /// As [`Self::page`], where the query may name the image that the path resizes.
    #[must_use]
    pub fn page_with(&self, query: &str) -> Self {
        self.page_and_query(query).0
    }

    /// Also the query of that page, which for a resized image is the original's.
    pub fn page_and_query<'a>(&self, query: &'a str) -> (Self, Cow<'a, str>) {
        match companions::resized_by(&self.0, query) {
            Some(Original::Anywhere { parameter, .. }) => (self.clone(), parameter.into()),
            Some(Original::Own(original)) => {
                let (path, query) = split_url(&original);
                (Self::of(path).page(), query.to_owned().into())
            }
            None => (self.page(), query.into()),
        }
    }

    /// Another page that it goes with, though naming it does not mean that page.
    pub fn likely_page(&self, query: &str) -> Option<Self> {
        Some(Self::of(&companions::likely_page_of(&self.0, query)?).page())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for FoldedPath {
    fn borrow(&self) -> &str {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn routes_fold_escapes_slashes_and_dots_but_not_case() {
        for spelling in ["/blog/a", "/blog/a/", "//blog///a", "/blog/./x/../a", "/%62log/%2e/a"] {
            assert_eq!(route_path(spelling), "/blog/a", "{spelling}");
        }
        assert_eq!(route_path("/Blog/a%2fb"), "/Blog/a%2Fb");
        assert_eq!(route_path("/../.."), "/");
        assert_eq!(route_path("/"), "/");
    }

    #[test]
    fn every_spelling_and_companion_belongs_to_one_page() {
        for spelling in [
            "/blog/café",
            "/BLOG/CAF%C3%89/",
            "/blog%2Fcafé",
            "/blog\\café",
            "/blog;v=1/café;jsessionid=2",
            "/x/..;/blog//café",
            "/blog/café/index.html",
            "/blog/café/_payload.json",
            "/_next/data/build1/blog/café.json",
        ] {
            assert_eq!(FoldedPath::of(spelling).page().as_str(), "/blog/café/", "{spelling}");
        }
        assert_eq!(FoldedPath::of("/index.html").page().as_str(), "/");
        assert_eq!(FoldedPath::of("/_next/data/b/index.json").page().as_str(), "/");
        assert_eq!(FoldedPath::of("/myindex.html").page().as_str(), "/myindex.html/");
    }

    #[test]
    fn what_looks_the_same_is_one_page() {
        for spelling in
            ["/cafe\u{301}-fin", "/caf\u{e9}\u{2011}\u{fb01}n\u{200b}", "/café-fin/%E2%80%8E", "/café-fin%20"]
        {
            assert_eq!(FoldedPath::of(spelling).as_str(), "/café-fin/", "{spelling}");
        }
        assert_eq!(FoldedPath::of("/a/\u{2025}/../b").as_str(), "/a/b/");
    }
}
