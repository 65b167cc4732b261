//! Turns a page into the response that one visitor gets.

use std::{ops::RangeInclusive, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode, header};
use model::{Gone, PageState};
use tokio::time::Instant;

use super::{download::Download, redirects, visit::Visit};
use crate::{
    Body,
    body::{gunzipped, part_of},
    full,
    headers::{
        self, MAX_SECONDS,
        cache_control::{NO_STORE, is_lifetime_field},
        cache_status::CacheStatus,
        conditional::{Part, is_not_modified, remove_nonces, requested_part},
        encoding::accepts_gzip,
    },
    lifetime::Downstream,
    limits,
    page::Page,
};

/// A response, and how it came about.
pub(super) struct Answer {
    pub response: Response<Body>,
    pub status: CacheStatus,
}

impl Answer {
    pub fn hit(page: &Arc<Page>, visit: &Visit, now: Instant) -> Self {
        page.count_hit();
        let (age, fresh_until) = (page.age(now), page.fresh_until());
        let ttl = match page.state(now) {
            PageState::Fresh => whole_seconds(fresh_until.saturating_sub(age)),
            PageState::Stale | PageState::Expired => -1 - whole_seconds(age.saturating_sub(fresh_until)),
        };
        Self { response: respond(page, visit, now, false), status: CacheStatus::Hit { ttl } }
    }

    pub fn fetched(page: &Arc<Page>, visit: &Visit, status: CacheStatus) -> Self {
        Self { response: respond(page, visit, Instant::now(), status.is_busted()), status }
    }

    /// `body` is a reader of the download.
    pub fn arriving(download: &Download, body: Body, visit: &Visit, status: CacheStatus) -> Self {
        let (head, wants_gzip) = (&download.head, accepts_gzip(&visit.headers));
        let mut headers = headers_for(head, Instant::now(), status.is_busted());
        head.bodies.choose(wants_gzip, &mut headers);
        let content = match head.bodies.came_as_gzip && !wants_gzip {
            true => Content::Stream(gunzipped(body), None),
            false => Content::Stream(body, download.length),
        };
        Self { response: select(head.status, headers, content, visit), status }
    }

    pub fn error_page(page: &Arc<Page>, visit: &Visit, status: CacheStatus) -> Self {
        Self { response: respond(page, visit, Instant::now(), true), status }
    }

    pub fn no_answer(code: StatusCode, status: CacheStatus) -> Self {
        Self { response: own_answer(code, "The site could not answer. Try again shortly."), status }
    }

    pub fn withdrawn(status: Gone) -> Self {
        let response = own_answer(
            StatusCode::from_u16(status.into()).unwrap_or(StatusCode::NOT_FOUND),
            "This page is not available.",
        );
        Self { response, status: CacheStatus::Withdrawn }
    }
}

fn whole_seconds(span: Duration) -> i64 {
    span.as_secs().min(MAX_SECONDS).cast_signed()
}

/// An answer of the gateway's own, which no cache keeps.
pub(super) fn own_answer(status: StatusCode, text: &str) -> Response<Body> {
    let mut response = Response::new(full(format!("{status}\n{text}\n")));
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    headers.insert(header::CACHE_CONTROL, NO_STORE);
    response
}

enum Content {
    Whole(Bytes),
    /// With its length, if that is known.
    Stream(Body, Option<usize>),
}

impl Content {
    fn length(&self) -> Option<usize> {
        match self {
            Self::Whole(bytes) => Some(bytes.len()),
            Self::Stream(_, length) => *length,
        }
    }

    fn part(self, range: RangeInclusive<usize>) -> Self {
        let length = range.end() + 1 - range.start();
        match self {
            Self::Whole(bytes) => Self::Whole(bytes.slice(range)),
            Self::Stream(body, _) => Self::Stream(part_of(body, range), Some(length)),
        }
    }
}

fn respond(page: &Arc<Page>, visit: &Visit, now: Instant, is_for_no_cache: bool) -> Response<Body> {
    let mut headers = headers_for(page, now, is_for_no_cache);
    let request = &visit.headers;
    // Ranges are cut from the plain body.
    let wants_gzip = page.bodies.offers_gzip && accepts_gzip(request) && !request.contains_key(header::RANGE);
    let body = page.lend(page.bodies.choose(wants_gzip, &mut headers));
    select(page.status, headers, Content::Whole(body), visit)
}

/// The range that a visitor asked for, of an answer that was fetched whole and is not stored.
/// `None` if the origin should be asked for it instead.
pub(super) fn part_of_unstored(response: Response<Body>, visit: &Visit) -> Option<Response<Body>> {
    if response.status() != StatusCode::OK || !visit.headers.contains_key(header::RANGE) {
        return Some(response);
    }
    let (mut answer, body) = response.into_parts();
    let length: usize = answer.headers.remove(header::CONTENT_LENGTH)?.to_str().ok()?.parse().ok()?;
    // Asking again would spend a link that works once, so a near start is read up to.
    let is_far = matches!(requested_part(&visit.headers, &answer.headers, length), Part::Bytes(range) if *range.start() > limits::ORDINARY_BODY);
    (!is_far).then(|| select(answer.status, answer.headers, Content::Stream(body, Some(length)), visit))
}

/// Answers the visitor's method, validators and range.
fn select(
    mut status: StatusCode,
    mut headers: HeaderMap,
    mut content: Content,
    visit: &Visit,
) -> Response<Body> {
    let (request, nothing) = (&visit.headers, Content::Whole(Bytes::new()));
    if status.is_redirection() {
        redirects::restore_tracking(&mut headers, visit);
    }
    if status.is_success() && is_not_modified(request, &headers) {
        (status, content) = (StatusCode::NOT_MODIFIED, nothing);
        remove_nonces(&mut headers);
        headers::remove_where(&mut headers, |name| {
            name.as_str().starts_with("content-")
                && !matches!(name.as_str(), "content-location" | "content-security-policy")
        });
    } else if visit.method == Method::HEAD && status != StatusCode::NO_CONTENT {
        headers.extend(content.length().map(|length| (header::CONTENT_LENGTH, length.into())));
        content = nothing;
    } else if let (StatusCode::OK, Some(length)) = (status, content.length()) {
        let range = match requested_part(request, &headers, length) {
            Part::Whole => None,
            Part::Bytes(range) => {
                let text = format!("bytes {}-{}/{length}", range.start(), range.end());
                (status, content) = (StatusCode::PARTIAL_CONTENT, content.part(range));
                Some(text)
            }
            Part::Unsatisfiable => {
                (status, content) = (StatusCode::RANGE_NOT_SATISFIABLE, nothing);
                headers::cache_control::forbid_storing(&mut headers);
                Some(format!("bytes */{length}"))
            }
        };
        if let Some(range) = range {
            headers.insert(header::CONTENT_RANGE, headers::value(range));
        }
    }

    let mut response = Response::new(match content {
        Content::Whole(bytes) => full(bytes),
        Content::Stream(body, length) => {
            headers.extend(length.map(|length| (header::CONTENT_LENGTH, length.into())));
            body
        }
    });
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    response
}

/// The page's fields, with the lifetime that caches further out may give it from now.
fn headers_for(page: &Page, now: Instant, is_for_no_cache: bool) -> HeaderMap {
    let age = page.age(now);
    let lifetime = &page.lifetime;
    let counts_down = matches!(lifetime.downstream, Downstream::Remaining);
    let never_fresh = lifetime.ttl.is_zero() && matches!(lifetime.downstream, Downstream::Origin);
    let cache_control = match &lifetime.downstream {
        _ if is_for_no_cache || page.edge.overflows => Some(NO_STORE),
        _ if page.state(now) != PageState::Fresh && !never_fresh => {
            Some(HeaderValue::from_static("max-age=0, s-maxage=0"))
        }
        Downstream::Origin => None,
        Downstream::Fixed(value) => Some(value.clone()),
        Downstream::Remaining => {
            let left = whole_seconds(lifetime.ttl.saturating_sub(age));
            Some(headers::value(format!("max-age=0, s-maxage={left}")))
        }
    };

    let mut headers = HeaderMap::with_capacity(page.headers.count() + page.edge.fields.len() + 5);
    for (name, value) in page.headers.iter() {
        let is_replaced =
            (cache_control.is_some() && is_lifetime_field(name)) || (counts_down && name == header::DATE);
        if !is_replaced {
            headers.append(name.clone(), value);
        }
    }
    if let Some(cache_control) = cache_control {
        headers.insert(header::CACHE_CONTROL, cache_control);
    }
    if let Some(privacy) = page.edge.privacy {
        privacy.apply(&mut headers);
    }
    if !is_for_no_cache {
        headers.extend(page.edge.fields.iter().cloned());
    }
    if !counts_down {
        headers.insert(header::AGE, whole_seconds(age).into());
    }
    headers
}
