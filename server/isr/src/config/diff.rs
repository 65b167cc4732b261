//! What changed between two versions of a site's routes.

use std::{fmt, time::Duration};

use model::{Mode, RouteManifest};
use names::Prefix;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RouteChange {
    pub path: String,
    pub what: String,
    /// It changes a guarantee that someone may rely on, so a review should see it.
    pub breaking: bool,
}

impl RouteChange {
    /// A prefix of every path that the route can match.
    pub fn reach(&self) -> Prefix {
        let fixed = self.path.split(['{', '*']).next().unwrap_or_default();
        let is_whole_path = fixed == self.path && !fixed.ends_with('/');
        Prefix::from(if is_whole_path || fixed.is_empty() { format!("{fixed}/") } else { fixed.to_owned() })
    }
}

impl fmt::Display for RouteChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path, self.what)
    }
}

pub fn diff_routes(old: &[RouteManifest], new: &[RouteManifest]) -> Vec<RouteChange> {
    let mut changes = Vec::new();
    for before in old {
        let found = match new.iter().find(|after| after.path == before.path) {
            Some(after) => compare(before, after),
            None if before.on_invalidate == Mode::Purge => {
                vec![("a purge route was removed".to_owned(), true)]
            }
            None => vec![("the route was removed".to_owned(), true)],
        };
        let path = &before.path;
        changes.extend(found.into_iter().map(|(what, breaking)| RouteChange {
            path: path.clone(),
            what,
            breaking,
        }));
    }
    for added in new.iter().filter(|after| !old.iter().any(|before| before.path == after.path)) {
        let what = "the route was added".to_owned();
        changes.push(RouteChange { path: added.path.clone(), what, breaking: false });
    }
    changes
}

fn compare(before: &RouteManifest, after: &RouteManifest) -> Vec<(String, bool)> {
    let mut found = Vec::new();
    if before.on_invalidate != after.on_invalidate {
        let what = format!("on_invalidate went from {} to {}", before.on_invalidate, after.on_invalidate);
        found.push((what, after.on_invalidate == Mode::Stale));
    }
    for (name, absent, before, after) in [
        ("ttl", "the origin's", before.ttl_ms, after.ttl_ms),
        ("max_stale", "unbounded", before.max_stale_ms, after.max_stale_ms),
        ("not_found_ttl", "unbounded", before.not_found_ttl_ms, after.not_found_ttl_ms),
    ] {
        let show = |ms: Option<u64>| {
            ms.map_or(absent.to_owned(), |ms| {
                humantime::format_duration(Duration::from_millis(ms)).to_string()
            })
        };
        if before != after {
            found.push((format!("{name} went from {} to {}", show(before), show(after)), true));
        }
    }
    let loses = |before: &[String], after: &[String]| before.iter().any(|name| !after.contains(name));
    if before.tags != after.tags {
        let what = format!("tags went from {:?} to {:?}", before.tags, after.tags);
        found.push((what, loses(&before.tags, &after.tags)));
    }
    match (&before.query, &after.query) {
        (Some(_), None) => found.push(("query was dropped, so every query makes a page".to_owned(), true)),
        (None, Some(keyed)) => found.push((format!("query now keeps only {keyed:?}"), false)),
        (Some(before), Some(after)) if before != after => {
            found.push((format!("query went from {before:?} to {after:?}"), loses(before, after)));
        }
        _ => {}
    }
    found
}
