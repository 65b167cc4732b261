//! One fetch for the store.

use std::{sync::Arc, time::SystemTime};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode, header};
use model::{PageState, Seq, Unstored};
use tokio::time::Instant;

use super::{
    Gateway,
    answer::own_answer,
    buffer::Buffered,
    flights::Memo,
    upstream::{self, Outgoing},
    visit::Visit,
};
use crate::{
    Body, OriginError, SharedWrite, Site, Tag, full,
    headers::{
        self,
        cache_control::forbid_storing,
        conditional::is_conditional_field,
        encoding::{Bodies, accepts_gzip},
        forwarding::changes_a_shared_fetch,
        tags,
        vary::Variant,
    },
    lifetime::Lifetime,
    page::{Fetched, Page},
};

/// Larger bodies are compressed off the async threads.
const COMPRESS_INLINE: usize = 16 << 10;

pub(super) struct Fill {
    pub visit: Arc<Visit>,
    /// The page that this fetch renews.
    pub held: Option<Arc<Page>>,
    /// Ask the shared store first.
    pub recall: bool,
    /// The page was lately not storable, so the visitor's own method, range and validators are sent.
    pub verbatim: bool,
}

pub(super) enum Filled {
    /// `status` is the origin's, which is 304 for a renewed page.
    Page {
        page: Arc<Page>,
        status: StatusCode,
    },
    Recalled,
    Unstored {
        response: Response<Body>,
        reason: Unstored,
        verbatim: bool,
    },
    /// `status` is the origin's, if it answered at all.
    Failed {
        response: Response<Body>,
        status: Option<StatusCode>,
    },
}

impl Gateway {
    pub(super) async fn fill(self: &Arc<Self>, fill: Fill) -> Filled {
        let visit = &*fill.visit;
        let site = &self.sites[visit.site.index()];
        let Ok(_permit) = self.fetches.try_acquire() else {
            let response = own_answer(StatusCode::SERVICE_UNAVAILABLE, "Too many pages are being fetched.");
            return Filled::Failed { response, status: None };
        };
        if fill.recall && self.recall(site, visit, fill.held.is_some()).await {
            return Filled::Recalled;
        }
        let filled = self
            .fetch_page(site, &fill)
            .await
            .unwrap_or_else(|error| Filled::Failed { response: upstream::failure(&error), status: None });
        match &filled {
            Filled::Failed { response, .. } if !visit.has_credentials => {
                site.flights.remember(&visit.key, false, Memo::Failed(response.status()));
            }
            Filled::Unstored { response, reason, .. } => {
                self.note_unstored(site, &fill, response.status(), *reason)
            }
            Filled::Page { .. } => site.flights.forget(visit),
            Filled::Failed { .. } | Filled::Recalled => {}
        }
        filled
    }

    async fn fetch_page(self: &Arc<Self>, site: &Site, fill: &Fill) -> Result<Filled, OriginError> {
        let visit = &*fill.visit;
        // The stamp comes first: a bust before it fails this check, and one after it voids the result.
        let stamp = self.cursor();
        let validated = fill
            .held
            .as_deref()
            .filter(|held| self.store.fence.check(held).is_ok() && held.can_be_validated());

        let outgoing = outgoing(visit, validated, fill.verbatim);
        let is_head = outgoing.method == Method::HEAD;
        let (mut answer, mut body) = self.send(site, &visit.rules, outgoing).await?.into_parts();
        let origin_status = answer.status;
        if origin_status.is_server_error() {
            let response = upstream::relay(&visit.rules, answer, body);
            return Ok(Filled::Failed { response, status: Some(origin_status) });
        }
        let renewed = validated.filter(|_| origin_status == StatusCode::NOT_MODIFIED);
        if let Some(held) = renewed {
            answer.status = held.status;
            answer.headers = renewed_headers(held, &answer.headers);
            body = full(held.bodies.plain.clone());
        }

        let judged = if is_head { Err(Unstored::Method) } else { judge(visit, &answer, renewed) };
        let reason = match (judged, renewed) {
            (Err(reason), _) => reason,
            (Ok((lifetime, tags)), Some(held)) => {
                let parts = (answer.status, answer.headers, held.bodies.clone());
                return Ok(self.admit(site, visit, parts, (lifetime, tags, stamp), origin_status));
            }
            (Ok((lifetime, tags)), None) => match self.buffer(site, visit, body).await? {
                Buffered::Whole(bytes, _reserved) => {
                    let (headers, bodies) = encode(answer.headers, bytes).await?;
                    let parts = (answer.status, headers, bodies);
                    return Ok(self.admit(site, visit, parts, (lifetime, tags, stamp), origin_status));
                }
                Buffered::Streaming(rest, reason) => {
                    body = rest;
                    reason
                }
            },
        };
        // No page exists to check against the fence, so any event since the stamp counts.
        if self.cursor() != stamp {
            forbid_storing(&mut answer.headers);
        }
        let response = upstream::relay(&visit.rules, answer, body);
        Ok(Filled::Unstored { response, reason, verbatim: fill.verbatim })
    }

    fn admit(
        self: &Arc<Self>,
        site: &Site,
        visit: &Visit,
        (status, mut headers, bodies): (StatusCode, HeaderMap, Bodies),
        (lifetime, tags, stamp): (Lifetime, Vec<Tag>, Seq),
        origin_status: StatusCode,
    ) -> Filled {
        let variant = Variant::of(&headers, &visit.headers).unwrap_or_default();
        tags::hide(&mut headers);
        headers.remove(header::AGE);
        headers.remove(header::CONTENT_LENGTH);
        headers
            .entry(header::DATE)
            .or_insert_with(|| headers::value(httpdate::fmt_http_date(SystemTime::now())));
        let fetched = Fetched { status, headers, bodies, variant, tags, lifetime, stamp };
        let page = Arc::new(Page::new(site.id, visit.key.clone(), fetched));

        let rules_are_current = Arc::ptr_eq(&site.rules.load(), &visit.rules);
        if rules_are_current
            && page.weight <= self.store.capacity()
            && self.store.admit(&page, &visit.headers)
        {
            visit.route.stats.count_stored(!visit.key.path_and_query().1.is_empty());
            self.share(site, visit, &page);
        }
        Filled::Page { page, status: origin_status }
    }

    fn share(self: &Arc<Self>, site: &Site, visit: &Visit, page: &Arc<Page>) {
        // A personal variant would put a visitor's credentials into the database.
        if let Some(shared) = site.shared.get()
            && !page.variant.is_personal()
            && !page.lifetime.useful_for().is_zero()
        {
            let (gateway, held) = (self.clone(), page.clone());
            let recheck = move || {
                let cursor = gateway.cursor();
                (!gateway.is_busted(&held)).then_some(cursor)
            };
            if let Some(write) = SharedWrite::of(page, &visit.rules, &visit.route, recheck) {
                shared.write(write);
            }
        }
    }

    /// Brings a page from the shared store into memory. A stale one will do only if none is held.
    async fn recall(&self, site: &Site, visit: &Visit, holds_one: bool) -> bool {
        let Some(shared) = site.shared.get() else { return false };
        if site.flights.memo(&visit.key, false).is_some() {
            return false;
        }
        let found = (shared.read(&visit.key.0).await.into_iter())
            .filter_map(|page| page.into_fetched(&visit.rules, &visit.route))
            .find(|fetched| fetched.variant.matches(&visit.headers))
            .map(|fetched| Arc::new(Page::new(site.id, visit.key.clone(), fetched)));
        found.is_some_and(|page| {
            let now = Instant::now();
            self.store.fence.check(&page).is_ok()
                && (page.state(now) == PageState::Fresh || (!holds_one && page.may_answer_on_error(now)))
                && visit.may_share(&page)
                && self.store.admit(&page, &visit.headers)
        })
    }

    fn note_unstored(&self, site: &Site, fill: &Fill, status: StatusCode, reason: Unstored) {
        let visit = &*fill.visit;
        let is_forbidden = matches!(reason, Unstored::Private | Unstored::NoStore);
        let is_about_the_visitor = status.is_client_error() && !matches!(status.as_u16(), 404 | 410);
        match &fill.held {
            Some(_) if is_about_the_visitor && !is_forbidden => {}
            // What credentials get says nothing about the page that everybody else gets.
            Some(held) if !visit.has_credentials || held.variant.is_personal() => {
                site.flights.remember(&visit.key, visit.has_credentials, Memo::Unstored);
                self.store.drop_page(held);
                site.shared.get().inspect(|shared| shared.forget(&visit.key.0));
            }
            _ if is_about_the_visitor && reason == Unstored::Status => {}
            _ => site.flights.remember(&visit.key, visit.has_credentials, Memo::Unstored),
        }
    }
}

fn outgoing<'a>(visit: &'a Visit, validated: Option<&Page>, verbatim: bool) -> Outgoing<'a> {
    let mut headers = visit.headers.clone();
    headers::remove_where(&mut headers, |name| {
        changes_a_shared_fetch(name) || (!verbatim && is_conditional_field(name))
    });
    // Only codings that the store can undo, and that this visitor can read if the answer streams through.
    let coding = if accepts_gzip(&visit.headers) { "gzip" } else { "identity" };
    headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static(coding));
    for (validator, condition) in
        [(header::ETAG, header::IF_NONE_MATCH), (header::LAST_MODIFIED, header::IF_MODIFIED_SINCE)]
    {
        if let Some(value) = validated.and_then(|page| page.header(&validator)) {
            headers.insert(condition, value.clone());
        }
    }
    Outgoing {
        arrival: &visit.arrival,
        method: if verbatim { visit.method.clone() } else { Method::GET },
        path_and_query: visit.key.split().1,
        headers,
        body: full(Bytes::new()),
    }
}

/// A held page's fields, updated from a 304 (RFC 9111 section 3.2).
fn renewed_headers(held: &Page, not_modified: &HeaderMap) -> HeaderMap {
    let mut updates = not_modified.clone();
    headers::remove_where(&mut updates, |name| {
        matches!(
            name.as_str(),
            "content-length" | "content-encoding" | "content-range" | "content-md5" | "etag"
        )
    });
    let mut headers = held.header_map();
    headers::remove_where(&mut headers, |name| name == header::DATE || headers::is_staleness_mark(name));
    headers.extend(updates);
    headers
}

/// Whether an answer may be stored for everyone, and with which lifetime and tags.
fn judge(
    visit: &Visit,
    answer: &http::response::Parts,
    renewed: Option<&Page>,
) -> Result<(Lifetime, Vec<Tag>), Unstored> {
    let lifetime = Lifetime::of(answer.status, &answer.headers, &visit.route, SystemTime::now())?;
    if visit.has_credentials && !lifetime.public {
        return Err(Unstored::Credentials);
    }
    Variant::of(&answer.headers, &visit.headers).ok_or(Unstored::VaryStar)?;
    let mut known = visit.rules.routes.tags(visit.key.path_and_query().0).ok_or(Unstored::Tags)?;
    known.extend(renewed.iter().flat_map(|held| held.tags.iter().cloned()));
    Ok((lifetime, tags::read(&answer.headers, known).ok_or(Unstored::Tags)?))
}

async fn encode(mut headers: HeaderMap, body: Bytes) -> Result<(HeaderMap, Bodies), OriginError> {
    let is_quick = body.len() <= COMPRESS_INLINE && !headers.contains_key(header::CONTENT_ENCODING);
    let encode = move || {
        let bodies = Bodies::new(&mut headers, body);
        (headers, bodies)
    };
    if is_quick {
        return Ok(encode());
    }
    tokio::task::spawn_blocking(encode).await.map_err(|error| OriginError::Broken(error.to_string()))
}
