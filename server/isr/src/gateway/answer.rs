//! Turns a page into the response that one visitor gets.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode, header};
use model::{Gone, PageState, Unstored};
use tokio::time::Instant;

use super::visit::Visit;
use crate::{
    Body, full,
    headers::{
        self, MAX_SECONDS,
        cache_control::{NO_STORE, is_lifetime_field},
        cache_status::CacheStatus,
        conditional::{Part, is_not_modified, requested_part},
        encoding::accepts_gzip,
    },
    lifetime::Downstream,
    page::Page,
};

/// A response, and how it came about.
pub(super) struct Answer {
    pub response: Response<Body>,
    pub status: CacheStatus,
}

impl Answer {
    pub fn hit(page: &Page, visit: &Visit, now: Instant) -> Self {
        page.count_hit();
        let (age, fresh_until) = (page.age(now), page.fresh_until());
        let ttl = match page.state(now) {
            PageState::Fresh => whole_seconds(fresh_until.saturating_sub(age)),
            PageState::Stale | PageState::Expired => -1 - whole_seconds(age.saturating_sub(fresh_until)),
        };
        Self { response: respond(page, visit, now, false), status: CacheStatus::Hit { ttl } }
    }

    pub fn fetched(page: &Page, visit: &Visit, status: CacheStatus) -> Self {
        let busted = matches!(status, CacheStatus::Forwarded { unstored: Some(Unstored::Busted), .. });
        Self { response: respond(page, visit, Instant::now(), busted), status }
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

fn respond(page: &Page, visit: &Visit, now: Instant, busted: bool) -> Response<Body> {
    let mut headers = headers_for(page, now, busted);
    let request = &visit.headers;
    // Ranges are cut from the plain body.
    let wants_gzip = page.bodies.offers_gzip && accepts_gzip(request) && !request.contains_key(header::RANGE);
    let mut body = page.bodies.choose(wants_gzip, &mut headers);
    let mut status = page.status;

    if status.is_success() && is_not_modified(request, &headers) {
        status = StatusCode::NOT_MODIFIED;
        body = Bytes::new();
        headers::remove_where(&mut headers, |name| {
            name.as_str().starts_with("content-")
                && !matches!(name.as_str(), "content-location" | "content-security-policy")
        });
    } else if status == StatusCode::OK && visit.method == Method::GET {
        let length = body.len();
        let range = match requested_part(request, &headers, length) {
            Part::Whole => None,
            Part::Bytes(range) => {
                let text = format!("bytes {}-{}/{length}", range.start(), range.end());
                (status, body) = (StatusCode::PARTIAL_CONTENT, body.slice(range));
                Some(text)
            }
            Part::Unsatisfiable => {
                (status, body) = (StatusCode::RANGE_NOT_SATISFIABLE, Bytes::new());
                headers::cache_control::forbid_storing(&mut headers);
                Some(format!("bytes */{length}"))
            }
        };
        if let Some(range) = range {
            headers.insert(header::CONTENT_RANGE, headers::value(range));
        }
    } else if visit.method == Method::HEAD && status != StatusCode::NO_CONTENT {
        headers.insert(header::CONTENT_LENGTH, body.len().into());
        body = Bytes::new();
    }

    let mut response = Response::new(full(body));
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    response
}

/// The page's fields, with the lifetime that caches further out may give it from now.
fn headers_for(page: &Page, now: Instant, busted: bool) -> HeaderMap {
    let age = page.age(now);
    let lifetime = &page.lifetime;
    let counts_down = matches!(lifetime.downstream, Downstream::Remaining);
    let never_fresh = lifetime.ttl.is_zero() && matches!(lifetime.downstream, Downstream::Origin);
    let cache_control = match &lifetime.downstream {
        _ if busted || page.edge.overflows => Some(NO_STORE),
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
    if !busted {
        headers.extend(page.edge.fields.iter().cloned());
    }
    if !counts_down {
        headers.insert(header::AGE, whole_seconds(age).into());
    }
    headers
}
