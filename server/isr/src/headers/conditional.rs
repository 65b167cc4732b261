//! Preconditions and ranges, answered from a stored page (RFC 9110 sections 13 and 14).

use std::ops::RangeInclusive;

use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use http_range_header::{EndPosition, StartPosition};

use super::{date, is_staleness_mark, members, remove_where};

/// The request fields that make an answer particular to what the visitor already has.
pub(crate) fn is_conditional_field(name: &HeaderName) -> bool {
    matches!(
        name.as_str(),
        "if-match" | "if-modified-since" | "if-none-match" | "if-range" | "if-unmodified-since" | "range"
    )
}

/// Such a field is true of one body only, so a 304 must not replace it.
fn carries_nonce(name: &HeaderName, value: &HeaderValue) -> bool {
    name.as_str().contains("nonce")
        || ((name.as_str().starts_with("content-security-policy") || name == header::LINK)
            && value.as_bytes().windows(5).any(|word| word.eq_ignore_ascii_case(b"nonce")))
}

/// Removes from a 304 the fields that would not match the body which its receiver holds.
pub(crate) fn remove_nonces(not_modified: &mut HeaderMap) {
    let names: Vec<_> = not_modified
        .iter()
        .filter(|(name, value)| carries_nonce(name, value))
        .map(|(name, _)| name.clone())
        .collect();
    remove_where(not_modified, |name| names.contains(name));
}

/// A held page's fields, updated from a 304 (RFC 9111 section 3.2).
pub(crate) fn renewed(mut held: HeaderMap, mut updates: HeaderMap) -> HeaderMap {
    remove_nonces(&mut updates);
    remove_where(&mut updates, |name| {
        matches!(
            name.as_str(),
            "content-length" | "content-encoding" | "content-range" | "content-md5" | "etag"
        ) || held.get_all(name).iter().any(|value| carries_nonce(name, value))
    });
    remove_where(&mut held, |name| name == header::DATE || is_staleness_mark(name));
    held.extend(updates);
    held
}

/// A part of a page, or word that the one which the visitor holds is good.
pub(crate) fn is_about_another_body(status: StatusCode) -> bool {
    matches!(status, StatusCode::PARTIAL_CONTENT | StatusCode::NOT_MODIFIED)
}

fn opaque(etag: &[u8]) -> &[u8] {
    etag.strip_prefix(b"W/").unwrap_or(etag)
}

/// Whether the request's `If-None-Match` names this entity tag, compared weakly.
pub fn etag_matches(request: &HeaderMap, etag: &HeaderValue) -> bool {
    let etag = opaque(etag.as_bytes());
    // The whole line is tried too, because an entity tag may hold a comma.
    (request.get_all(header::IF_NONE_MATCH).iter().map(HeaderValue::as_bytes))
        .chain(members(request, header::IF_NONE_MATCH))
        .any(|held| held == b"*" || opaque(held) == etag)
}

pub(crate) fn is_not_modified(request: &HeaderMap, answer: &HeaderMap) -> bool {
    if request.contains_key(header::IF_NONE_MATCH) {
        return answer.get(header::ETAG).is_some_and(|etag| etag_matches(request, etag));
    }
    date(request.get(header::IF_MODIFIED_SINCE))
        .is_some_and(|since| date(answer.get(header::LAST_MODIFIED)).is_some_and(|changed| changed <= since))
}

pub(crate) fn weakened(etag: &HeaderValue) -> HeaderValue {
    HeaderValue::from_bytes(&[b"W/", opaque(etag.as_bytes())].concat()).unwrap_or_else(|_| etag.clone())
}

pub(crate) enum Part {
    Whole,
    Bytes(RangeInclusive<usize>),
    Unsatisfiable,
}

/// The part of a body that a request asks for. A request for several ranges gets the whole.
pub(crate) fn requested_part(request: &HeaderMap, answer: &HeaderMap, length: usize) -> Part {
    let Some(range) = request.get(header::RANGE) else { return Part::Whole };
    let is_current = |held: &HeaderValue| {
        !held.as_bytes().starts_with(b"W/")
            && [header::ETAG, header::LAST_MODIFIED].iter().any(|name| answer.get(name) == Some(held))
    };
    if length == 0 || !request.get(header::IF_RANGE).is_none_or(is_current) {
        return Part::Whole;
    }
    let parsed = range.to_str().ok().and_then(|text| http_range_header::parse_range_header(text).ok());
    let Some([range]) = parsed.as_ref().map(|parsed| parsed.ranges.as_slice()) else { return Part::Whole };
    let index = |position: u64| usize::try_from(position).unwrap_or(usize::MAX);
    let first = match range.start {
        StartPosition::Index(first) => index(first),
        StartPosition::FromLast(count) => length.saturating_sub(index(count)),
    };
    let last = match range.end {
        EndPosition::Index(last) => index(last).min(length - 1),
        EndPosition::LastByte => length - 1,
    };
    if first <= last { Part::Bytes(first..=last) } else { Part::Unsatisfiable }
}
