//! The URLs and prefixes that busts and tombstones name.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{
    FoldedPath,
    query::{self, Parameter},
    split_url, unicode,
};
use crate::name_list::NameList;

/// A name and a value, folded as paths are.
pub type FoldedParameter = (String, String);

/// A URL named by a bust or a tombstone: a path, and perhaps a query.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct UrlRule {
    spelled: String,
    page: FoldedPath,
    parameters: Vec<FoldedParameter>,
}

/// Sorted, and each once.
fn fold<'a>(parameters: impl Iterator<Item = Parameter<'a>>) -> Vec<FoldedParameter> {
    let fold = |text: &str| {
        let mut folded = String::new();
        unicode::fold_onto(&mut folded, text);
        folded
    };
    let mut folded: Vec<_> =
        parameters.map(Parameter::decoded).map(|(name, value)| (fold(&name), fold(&value))).collect();
    folded.sort();
    folded.dedup();
    folded
}

impl From<String> for UrlRule {
    fn from(spelled: String) -> Self {
        let (path, query) = split_url(&spelled);
        let (page, query) = FoldedPath::of(path).page_and_query(query);
        let parameters = fold(
            query::parameters(&query).filter(|each| !each.tracks_by_default() && !each.is_of_a_router()),
        );
        Self { page, parameters, spelled }
    }
}

impl From<UrlRule> for String {
    fn from(rule: UrlRule) -> Self {
        rule.spelled
    }
}

impl UrlRule {
    /// Settles which parameters only track, so that no later change of the site's list lifts a tombstone.
    pub fn without_tracking(url: &str, tracking: &NameList) -> Self {
        let (path, query) = split_url(url);
        let kept = query::parameters(query).filter(|each| !each.is_in(tracking)).map(|each| {
            // With an escape it is the same to an origin, and no longer on the default list.
            if each.tracks_by_default() {
                format!("%{:02X}{}", each.0.as_bytes()[0], &each.0[1..])
            } else {
                each.0.to_owned()
            }
        });
        let query = kept.collect::<Vec<_>>().join("&");
        Self::from(if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") })
    }

    pub fn page(&self) -> &FoldedPath {
        &self.page
    }

    pub fn as_str(&self) -> &str {
        &self.spelled
    }

    pub fn parameters(&self) -> &[FoldedParameter] {
        &self.parameters
    }

    /// All of a request's parameters, to compare with those of rules.
    pub fn parameters_in(query: &str) -> Vec<FoldedParameter> {
        fold(query::parameters(query))
    }

    /// The parameters that a request must have, in one spelling. Empty if any query will do.
    pub fn query(&self) -> String {
        form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.parameters).finish()
    }

    /// Whether it covers all that another rule does.
    pub fn includes(&self, other: &Self) -> bool {
        self.page == other.page && self.parameters.iter().all(|needed| other.parameters.contains(needed))
    }

    /// Whether a tombstone with this rule blocks a path and query.
    pub fn covers(&self, url: &str) -> bool {
        let (path, query) = split_url(url);
        let (page, query) = FoldedPath::of(path).page_and_query(query);
        page == self.page && {
            let given = Self::parameters_in(&query);
            self.parameters.iter().all(|needed| given.contains(needed))
        }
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
    fn a_query_narrows_a_rule_unless_it_only_tracks() {
        let post = UrlRule::from("/?p=5".to_owned());
        assert!(post.covers("/?utm_source=x&%70=5"));
        assert!(post.covers("/?p=6&p=5"));
        assert!(!post.covers("/?p=50"));
        assert!(!post.covers("/"));
        assert!(UrlRule::from("/a?utm_source=mail".to_owned()).covers("/a"));
    }
}
