//! The fields in which origins name a page's tags.

use http::{HeaderMap, HeaderName};
use names::Tag;
use sfv::{List, ListEntry, Parser};

use super::{joined, remove_where};
use crate::{FENCE_HEADER, STAMP_HEADER, limits};

const CACHE_GROUPS: &str = "cache-groups";
const GROUP_INVALIDATION: &str = "cache-group-invalidation";

/// Each field, with the bytes that separate its tags.
const FIELDS: [(&str, &[u8]); 12] = [
    ("surrogate-key", b" \t"),
    ("x-drupal-cache-tags", b" \t"),
    ("cache-tag", b","),
    ("cache-tags", b", \t"),
    ("x-cache-tags", b", \t"),
    ("purge-cache-tags", b", \t"),
    ("edge-cache-tag", b","),
    ("netlify-cache-tag", b","),
    ("vercel-cache-tag", b","),
    ("x-magento-tags", b","),
    ("x-next-cache-tags", b","),
    ("xkey", b", \t"),
];

/// An answer's tags joined with `known` ones, sorted. `None` if any would have to be left out,
/// because a purge of that tag would then miss the page.
pub(crate) fn read(headers: &HeaderMap, mut known: Vec<Tag>) -> Option<Vec<Tag>> {
    for (name, separators) in FIELDS {
        for line in headers.get_all(name) {
            for tag in line.as_bytes().split(|byte| separators.contains(byte)) {
                // A proxy that folds repeated lines into one leaves a comma before the blank.
                let tag = tag.strip_suffix(b",").unwrap_or(tag).trim_ascii();
                if !tag.is_empty() {
                    known.push(Tag::from_bytes(tag).ok()?);
                }
            }
        }
    }
    known.extend(groups(headers, CACHE_GROUPS)?);
    known.retain(|tag| !tag.is_on_every_page());
    known.sort_unstable();
    known.dedup();
    (known.len() <= limits::TAGS_PER_PAGE).then_some(known)
}

pub(crate) fn are_given(headers: &HeaderMap) -> bool {
    headers.keys().any(names_tags)
}

fn names_tags(name: &HeaderName) -> bool {
    name == CACHE_GROUPS || FIELDS.iter().any(|(field, _)| name == field)
}

/// The groups that the reply to an unsafe method invalidates (RFC 9875).
pub(crate) fn invalidated(headers: &HeaderMap) -> Vec<Tag> {
    groups(headers, GROUP_INVALIDATION).unwrap_or_default()
}

fn groups(headers: &HeaderMap, name: &str) -> Option<Vec<Tag>> {
    let Some(field) = joined(headers, name) else { return Some(Vec::new()) };
    let list: List = Parser::new(&field).parse().ok()?;
    list.iter()
        .map(|entry| {
            let ListEntry::Item(item) = entry else { return None };
            let name = item.bare_item.as_string().map(|name| name.as_str());
            let name = name.or_else(|| item.bare_item.as_token().map(|name| name.as_str()))?;
            Tag::from_bytes(name.as_bytes()).ok()
        })
        .collect()
}

/// Tags tell how a site is built, and are none of a visitor's business.
pub(crate) fn hide(headers: &mut HeaderMap) {
    remove_where(headers, |name| {
        names_tags(name) || name == GROUP_INVALIDATION || name == STAMP_HEADER || name == FENCE_HEADER
    });
}
