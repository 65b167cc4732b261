//! Reading and writing HTTP fields. Nothing here knows about the store.

pub(crate) mod cache_control;
pub(crate) mod cache_status;
pub(crate) mod conditional;
pub(crate) mod cookies;
pub(crate) mod encoding;
pub(crate) mod forwarding;
pub(crate) mod stored;
pub(crate) mod tags;
pub(crate) mod vary;

use std::time::{Duration, SystemTime};

use http::{HeaderMap, HeaderName, HeaderValue, header, header::AsHeaderName};
use smallvec::SmallVec;

/// RFC 9111 section 1.2.2: a larger number of seconds counts as this one.
pub(crate) const MAX_SECONDS: u64 = 1 << 31;

/// The members of a comma-separated field, over all of its lines.
pub(crate) fn members(headers: &HeaderMap, name: impl AsHeaderName) -> impl Iterator<Item = &[u8]> {
    (headers.get_all(name).into_iter())
        .flat_map(|line| line.as_bytes().split(|&byte| byte == b','))
        .map(<[u8]>::trim_ascii)
        .filter(|member| !member.is_empty())
}

/// A field's lines as one value.
pub(crate) fn joined(headers: &HeaderMap, name: impl AsHeaderName) -> Option<Vec<u8>> {
    let lines: SmallVec<[&[u8]; 2]> = headers.get_all(name).iter().map(HeaderValue::as_bytes).collect();
    (!lines.is_empty()).then(|| lines.join(&b", "[..]))
}

pub(crate) fn seconds(digits: &[u8]) -> Option<Duration> {
    if digits.is_empty() || !digits.iter().all(u8::is_ascii_digit) {
        return None;
    }
    let number = digits.iter().fold(0, |sum, digit| (sum * 10 + u64::from(digit - b'0')).min(MAX_SECONDS));
    Some(Duration::from_secs(number))
}

/// An `Age` that cannot be read counts as very old: the answer did pass through a cache.
pub(crate) fn age(headers: &HeaderMap) -> Duration {
    members(headers, header::AGE)
        .next()
        .map_or(Duration::ZERO, |age| seconds(age).unwrap_or(Duration::from_secs(MAX_SECONDS)))
}

pub(crate) fn date(value: Option<&HeaderValue>) -> Option<SystemTime> {
    httpdate::parse_http_date(value?.to_str().ok()?).ok()
}

/// The fields in which an origin's own cache says that it answered stale.
pub(crate) fn is_staleness_mark(name: &HeaderName) -> bool {
    matches!(name.as_str(), "x-nextjs-cache" | "x-vercel-cache" | "x-ultimate-isr")
}

/// Such an answer has no freshness left, though it claims a full lifetime.
pub(crate) fn is_marked_stale(headers: &HeaderMap) -> bool {
    headers
        .iter()
        .any(|(name, state)| is_staleness_mark(name) && state.as_bytes().eq_ignore_ascii_case(b"stale"))
}

pub(crate) fn is_event_stream(headers: &HeaderMap) -> bool {
    media_type(headers).is_some_and(|kind| kind == "text/event-stream" || kind == "multipart/x-mixed-replace")
}

/// Of two such fields, browsers take the last.
pub(crate) fn media_type(headers: &HeaderMap) -> Option<String> {
    let value = headers.get_all(header::CONTENT_TYPE).iter().next_back()?.to_str().ok()?;
    Some(value.split(';').next()?.trim().to_ascii_lowercase())
}

pub(crate) fn remove_where(headers: &mut HeaderMap, unwanted: impl Fn(&HeaderName) -> bool) {
    let names: SmallVec<[HeaderName; 4]> = headers.keys().filter(|name| unwanted(name)).cloned().collect();
    for name in names {
        headers.remove(name);
    }
}

/// Removes the fields that describe one connection (RFC 9110 section 7.6.1).
pub(crate) fn remove_hop_by_hop(headers: &mut HeaderMap) {
    let listed: SmallVec<[HeaderValue; 1]> = headers.get_all(header::CONNECTION).iter().cloned().collect();
    remove_where(headers, |name| {
        let name = name.as_str();
        matches!(
            name,
            "connection"
                | "keep-alive"
                | "proxy-authenticate"
                | "proxy-authentication-info"
                | "proxy-authorization"
                | "proxy-connection"
                | "te"
                | "transfer-encoding"
                | "upgrade"
        ) || (listed.iter().flat_map(|line| line.as_bytes().split(|&byte| byte == b',')))
            .any(|member| member.trim_ascii().eq_ignore_ascii_case(name.as_bytes()))
    });
}

/// For text that we format ourselves, from numbers and fixed words.
pub(crate) fn value(text: String) -> HeaderValue {
    HeaderValue::try_from(text).unwrap_or_else(|_| HeaderValue::from_static(""))
}
