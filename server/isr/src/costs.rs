//! The cookies, headers and parameters that keep visitors from hits.

use std::collections::HashMap;

use http::HeaderName;
use model::{CostKind, HitCost};
use names::address::{
    companions,
    query::{self, Parameter},
};
use parking_lot::Mutex;

use crate::{Rules, config::request_headers::may_identify};

/// Visitors choose the names, so only so many of them, and only short ones, are kept.
const MOST_NAMES: usize = 32;
const LONGEST_NAME: usize = 200;

/// Parts of the names of cookies that hold what one visitor has done.
const PERSONAL: [&str; 5] = ["sid", "cart", "basket", "csrf", "xsrf"];

/// How often the most frequent names came.
#[derive(Debug, Default)]
pub(crate) struct NameCounts(Mutex<HashMap<Box<str>, u64>>);

impl NameCounts {
    pub fn count(&self, name: &str) {
        let mut counts = self.0.lock();
        if let Some(count) = counts.get_mut(name) {
            *count += 1;
        } else if name.len() <= LONGEST_NAME {
            if counts.len() == MOST_NAMES {
                // The rarest make room, so a flood of made-up names cannot hide the real ones.
                let rarest = counts.values().copied().min();
                counts.retain(|_, count| Some(*count) != rarest);
            }
            counts.insert(name.into(), 1);
        }
    }

    pub fn most_frequent(&self) -> Vec<(String, u64)> {
        let mut counts: Vec<_> =
            self.0.lock().iter().map(|(name, count)| (name.to_string(), *count)).collect();
        counts.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        counts
    }
}

#[derive(Default)]
pub(crate) struct Costs {
    cookies: NameCounts,
    headers: NameCounts,
    parameters: NameCounts,
}

impl Costs {
    /// Of a request whose answer would otherwise have been shared.
    pub fn count_credentials<'a>(
        &self,
        cookies: impl Iterator<Item = &'a [u8]>,
        headers: impl Iterator<Item = &'a HeaderName>,
    ) {
        cookies.take(MOST_NAMES).for_each(|name| self.cookies.count(&String::from_utf8_lossy(name)));
        headers.for_each(|name| self.headers.count(name.as_str()));
    }

    /// Of a page that was fetched though its path was stored under another query. What both have cost nothing.
    pub fn count_parameters(&self, path: &str, query: &str, other: &str) {
        if companions::resizer_parameter(path).is_none() {
            let differs = |own: &Parameter<'_>| query::parameters(other).all(|theirs| theirs.0 != own.0);
            (query::parameters(query).take(MOST_NAMES))
                .filter(|parameter| differs(parameter) && !parameter.asks_for_another_form())
                .for_each(|parameter| self.parameters.count(&parameter.name().to_lowercase()));
        }
    }

    pub fn rows(&self, rules: &Rules) -> Vec<HitCost> {
        let kinds = [
            (CostKind::Cookie, &self.cookies),
            (CostKind::Header, &self.headers),
            (CostKind::Parameter, &self.parameters),
        ];
        let rows = kinds.into_iter().flat_map(|(kind, counts)| {
            (counts.most_frequent().into_iter()).map(move |(name, misses)| HitCost {
                fix: fix(rules, kind, &name),
                kind,
                name,
                misses,
            })
        });
        rows.collect()
    }
}

/// No line is offered for a name that looks like a session's, or that a list would read as more than a name.
fn fix(rules: &Rules, kind: CostKind, name: &str) -> Option<String> {
    let lower = name.to_lowercase();
    if may_identify(&lower)
        || PERSONAL.iter().any(|part| lower.contains(part))
        || name.contains(['*', '@'])
        || name.is_empty()
    {
        return None;
    }
    match kind {
        CostKind::Cookie => rules.cookies.line_to_ignore(name),
        CostKind::Header => Some(rules.headers.ignored.line_with("ignore_headers", name)),
        CostKind::Parameter => Some(rules.ignore_parameters.line_with("ignore_parameters", name)),
    }
}
