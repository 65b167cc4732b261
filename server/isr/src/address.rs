//! The spellings of a URL, and which of them count as the same page.

use std::{borrow::Borrow, borrow::Cow, fmt, sync::Arc};

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use crate::tag::escape;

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
pub(crate) fn route_path(path: &str) -> Cow<'_, str> {
    let is_plain = path.starts_with('/') && !["%", "//", "/."].iter().any(|odd| path.contains(odd));
    if is_plain {
        return path.strip_suffix('/').filter(|rest| !rest.is_empty()).unwrap_or(path).into();
    }
    let decode = |segment| escape(&Cow::from(percent_decode_str(segment)), |c| matches!(c, '/' | '%'));
    format!("/{}", resolve(path.split('/').map(|segment| decode(segment).into())).join("/")).into()
}

/// Whether origins disagree on where a path leads: `/a/;/../b` is `/a/b` to one and `/b` to another.
/// No tombstone could cover every reading, and no browser sends such a path.
pub(crate) fn is_ambiguous(path: &str) -> bool {
    if !path.contains("..") && !path.contains('%') {
        return false;
    }
    let decoded = percent_decode_str(path).decode_utf8_lossy();
    let climbs = decoded.split(['/', '\\']).any(|segment| segment.split(';').next() == Some(".."));
    let escapes_a_slash = decoded.matches('/').count() != path.matches('/').count();
    climbs && (escapes_a_slash || decoded.contains([';', '\\']) || decoded.contains("//"))
}

/// For a companion such as `/a/_payload.json`, the path of its page, without a trailing slash.
pub(crate) fn page_of_companion(path: &str) -> Option<&str> {
    let path = path.strip_suffix('/').unwrap_or(path);
    let next_data = path.strip_prefix("/_next/data/").and_then(|rest| {
        let page = rest[rest.find('/')?..].strip_suffix(".json")?;
        Some(page.strip_suffix("/index").unwrap_or(page))
    });
    next_data.or_else(|| ["/index.html", "/_payload.json"].iter().find_map(|name| path.strip_suffix(name)))
}

/// A path as URL purges and tombstones see it. Beyond what routes fold, it ignores letter case,
/// `%2F`, backslashes and `;parameters`, as many origins do. It always ends in a slash.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct FoldedPath(Arc<str>);

impl FoldedPath {
    pub fn of(path: &str) -> Self {
        let decoded = escape(&Cow::from(percent_decode_str(path)), |_| false).to_lowercase();
        let without_parameters = |segment| str::split(segment, ';').next().unwrap_or_default();
        let mut folded = String::with_capacity(decoded.len() + 2);
        folded.push('/');
        for segment in resolve(decoded.split(['/', '\\']).map(|each| without_parameters(each).into())) {
            folded.push_str(&segment);
            folded.push('/');
        }
        Self(folded.into())
    }

    /// The page that this path belongs to: itself, unless it is a companion such as `_payload.json`.
    #[must_use]
    pub fn page(&self) -> Self {
        page_of_companion(&self.0).map_or_else(|| self.clone(), |page| Self(format!("{page}/").into()))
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

/// A URL named by a bust or a tombstone: a path, and perhaps a query.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct UrlRule {
    spelled: String,
    page: FoldedPath,
    parameters: Vec<(String, String)>,
}

/// Parameters that say how a visitor came, not which page they want. A pasted URL often has them.
fn is_tracking(name: &str) -> bool {
    name.starts_with("utm_") || matches!(name, "fbclid" | "gclid" | "msclkid" | "_rsc")
}

fn parameters(query: &str) -> impl Iterator<Item = (String, String)> {
    form_urlencoded::parse(query.as_bytes()).map(|(name, value)| (name.to_lowercase(), value.to_lowercase()))
}

impl From<String> for UrlRule {
    fn from(spelled: String) -> Self {
        let (path, query) = spelled.split_once('?').unwrap_or((&spelled, ""));
        let mut parameters: Vec<_> = parameters(query).filter(|(name, _)| !is_tracking(name)).collect();
        parameters.sort();
        Self { page: FoldedPath::of(path).page(), parameters, spelled }
    }
}

impl From<UrlRule> for String {
    fn from(rule: UrlRule) -> Self {
        rule.spelled
    }
}

impl UrlRule {
    pub fn page(&self) -> &FoldedPath {
        &self.page
    }

    pub fn as_str(&self) -> &str {
        &self.spelled
    }

    /// The parameters that a request must have, in one spelling. Empty if any query will do.
    pub fn query(&self) -> String {
        form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.parameters).finish()
    }

    /// Whether a tombstone with this rule blocks a path and query.
    pub fn covers(&self, url: &str) -> bool {
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        FoldedPath::of(path).page() == self.page && self.covers_query(query)
    }

    pub(crate) fn covers_query(&self, query: &str) -> bool {
        self.parameters.iter().all(|needed| parameters(query).any(|given| given == *needed))
    }
}

impl fmt::Display for UrlRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spelled)
    }
}

/// The start of folded paths. `/blog/` takes `/blog` and all below it; `/blog` takes `/blogroll` too.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Prefix {
    spelled: String,
    folded: String,
}

impl From<String> for Prefix {
    fn from(spelled: String) -> Self {
        let mut folded = FoldedPath::of(&spelled).as_str().to_owned();
        if !spelled.ends_with('/') && folded.len() > 1 {
            folded.pop();
        }
        Self { spelled, folded }
    }
}

impl From<Prefix> for String {
    fn from(prefix: Prefix) -> Self {
        prefix.spelled
    }
}

impl Prefix {
    pub fn folded(&self) -> &str {
        &self.folded
    }
}

impl fmt::Display for Prefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spelled)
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
    fn a_query_narrows_a_rule_unless_it_only_tracks() {
        let post = UrlRule::from("/?p=5".to_owned());
        assert!(post.covers_query("utm_source=x&%70=5"));
        assert!(post.covers_query("p=6&p=5"));
        assert!(!post.covers_query("p=50"));
        assert!(!post.covers_query(""));
        assert!(UrlRule::from("/a?utm_source=mail".to_owned()).covers_query(""));
    }
}
