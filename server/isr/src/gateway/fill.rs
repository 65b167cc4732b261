//! One fetch for the store.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::SystemTime,
};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode, header, response::Parts};
use model::Unstored;

use super::{
    Gateway,
    answer::own_answer,
    buffer::Buffered,
    flights::Memo,
    upstream::{self, Outgoing},
    visit::Visit,
};
use crate::{
    Body, FoldedPath, OriginError, Site, Tag,
    address::{page_of_companion, route_path},
    fence::Stamp,
    full,
    headers::{
        self,
        cache_control::forbid_storing,
        conditional::is_conditional_field,
        encoding::{Bodies, QUICK_TO_COMPRESS, accepts_gzip},
        forwarding::changes_a_shared_fetch,
        tags,
        vary::Variant,
    },
    lifetime::Lifetime,
    next::take_fence,
    page::{Fetched, Page},
};

const TRIES_FOR_A_CURRENT_FENCE: u32 = 3;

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
        unstored: Option<Unstored>,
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
        let fetched = self.fetch_page(site, &fill).await;
        let error = match &fetched {
            Ok(Filled::Failed { response, .. }) => Some(OriginError::Answered(response.status())),
            other => other.as_ref().err().cloned(),
        };
        if let (Some(held), Some(error)) = (&fill.held, error) {
            self.store.note_error(held, error.to_string());
        }
        let filled = fetched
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
        let stamp = self.store.fence.stamp();
        let validated =
            fill.held.as_deref().filter(|held| self.store.is_good(held) && held.can_be_validated());
        let path = visit.key.path_and_query().0;
        let is_head = fill.verbatim && visit.method == Method::HEAD;
        let (answer, stamp) = self.ask_origin(site, fill, validated, stamp).await?;
        let (mut answer, mut body) = answer.into_parts();
        let relay = |answer, body| self.relay(site, &visit.rules, path, stamp, answer, body);
        let origin_status = answer.status;
        if origin_status.is_server_error() {
            return Ok(Filled::Failed { response: relay(answer, body), status: Some(origin_status) });
        }
        let renewed = validated.filter(|_| origin_status == StatusCode::NOT_MODIFIED);
        if let Some(held) = renewed {
            answer.status = held.status;
            answer.headers = renewed_headers(held, &answer.headers);
            body = full(held.bodies.plain().clone());
        }

        let unstored = |answer, body, reason| Filled::Unstored {
            response: relay(answer, body),
            reason,
            verbatim: fill.verbatim,
        };
        let (lifetime, tags) =
            match if is_head { Err(Unstored::Method) } else { self.judge(visit, &answer, renewed) } {
                Ok(judged) => judged,
                Err(reason) => return Ok(unstored(answer, body, reason)),
            };
        let (mut headers, bodies) = match renewed {
            Some(held) => (answer.headers, held.bodies.clone()),
            None => match self.buffer(site, visit, body).await? {
                Buffered::Whole(bytes, _reserved) => {
                    encode(answer.headers, bytes, self.store.largest_page(), accepts_gzip(&visit.headers))
                        .await?
                }
                Buffered::Streaming(body, reason) => return Ok(unstored(answer, body, reason)),
            },
        };

        let variant = Variant::of(&headers, &visit.headers).unwrap_or_default();
        tags::hide(&mut headers);
        headers.remove(header::AGE);
        headers.remove(header::CONTENT_LENGTH);
        headers
            .entry(header::DATE)
            .or_insert_with(|| headers::value(httpdate::fmt_http_date(SystemTime::now())));
        // A 304 renews a page's freshness, but its body is as old as before.
        let stamp = renewed.map_or(stamp, |held| stamp.of_body_from(held.stamp));
        let fetched = Fetched { status: answer.status, headers, bodies, variant, tags, lifetime, stamp };
        let page = Arc::new(Page::new(site, visit.key.clone(), fetched));
        let unstored = self.admit(site, fill, &page).err();
        Ok(Filled::Page { page, status: origin_status, unstored })
    }

    /// An answer that carries a fence is only as new as that. Inside Next.js a request can join a render
    /// that began before a purge, so an answer from before the stamp is asked for again.
    async fn ask_origin(
        &self,
        site: &Site,
        fill: &Fill,
        mut validated: Option<&Page>,
        mut stamp: Stamp,
    ) -> Result<(Response<Body>, Stamp), OriginError> {
        let (visit, mut tries_left) = (&*fill.visit, TRIES_FOR_A_CURRENT_FENCE);
        loop {
            let mut answer = self.send(site, &visit.rules, outgoing(visit, validated, fill.verbatim)).await?;
            let Some((mut fence, rendered)) = take_fence(answer.headers_mut()) else {
                // Next.js sends segments and the Pages Router's pages without our headers, so a bust could miss them.
                if site.is_fenced.load(Relaxed) && answer.headers().contains_key("x-nextjs-cache") {
                    forbid_storing(answer.headers_mut());
                }
                return Ok((answer, stamp));
            };
            site.is_fenced.store(true, Relaxed);
            tries_left -= 1;
            let path = visit.key.path_and_query().0;
            if self.pass_on_bust(site, path, answer.headers(), Stamp { seq: rendered, ..stamp }).await {
                (fence, stamp, validated) = (rendered, self.store.fence.stamp(), None);
            }
            if fence >= stamp.seq || tries_left == 0 {
                return Ok((answer, Stamp { seq: fence.min(stamp.seq), ..stamp }));
            }
        }
    }

    /// Whether an answer may be stored for everyone, and with which lifetime and tags.
    fn judge(
        &self,
        visit: &Visit,
        answer: &Parts,
        renewed: Option<&Page>,
    ) -> Result<(Lifetime, Vec<Tag>), Unstored> {
        let lifetime = Lifetime::of(answer.status, &answer.headers, &visit.route, SystemTime::now())?;
        if visit.has_credentials && !lifetime.public {
            return Err(Unstored::Credentials);
        }
        let variant = Variant::of(&answer.headers, &visit.headers).ok_or(Unstored::VaryStar)?;
        let path = visit.key.path_and_query().0;
        let mut known = visit.rules.routes.tags(path).ok_or(Unstored::Tags)?;
        known.extend(renewed.iter().flat_map(|held| held.tags.iter().cloned()));

        // Frameworks tag a page, but not the data that is fetched beside it.
        let folded = route_path(path);
        let is_data = variant.is_segment_prefetch() || folded.ends_with(".json");
        if (variant.is_segment_prefetch() || page_of_companion(&folded).is_some())
            && !tags::are_given(&answer.headers)
        {
            let of_page = self.store.tags_at(visit.site, &FoldedPath::of(path).page());
            known
                .extend(of_page.unwrap_or_else(|| {
                    is_data.then(|| Tag::of_unknown_page().clone()).into_iter().collect()
                }));
        }
        Ok((lifetime, tags::read(&answer.headers, known).ok_or(Unstored::Tags)?))
    }

    fn admit(self: &Arc<Self>, site: &Site, fill: &Fill, page: &Arc<Page>) -> Result<(), Unstored> {
        let visit = &*fill.visit;
        if page.weight > self.store.capacity() {
            return Err(Unstored::TooLarge);
        }
        let rules_are_current = Arc::ptr_eq(&site.rules.load(), &visit.rules);
        let was_dropped = site.flights.dropped_at(&visit.key).is_some_and(|at| at > page.stamp.at);
        if !rules_are_current || was_dropped || !self.store.admit(page, &visit.headers) {
            return Err(Unstored::Busted);
        }
        visit.route.stats.count_stored(!visit.key.path_and_query().1.is_empty());
        site.note_visited(&visit.arrival);
        self.share(site, visit, page, fill.held.is_some());
        Ok(())
    }

    fn note_unstored(&self, site: &Site, fill: &Fill, status: StatusCode, reason: Unstored) {
        let visit = &*fill.visit;
        let is_forbidden = matches!(reason, Unstored::Private | Unstored::NoStore);
        let is_about_the_visitor = status.is_client_error() && !matches!(status.as_u16(), 404 | 410);
        match &fill.held {
            Some(held) if is_about_the_visitor && !is_forbidden => {
                site.flights.remember(&visit.key, visit.has_credentials, Memo::Refused);
                self.store.note_error(held, OriginError::Answered(status).to_string());
                held.needs_credentials.fetch_or(matches!(status.as_u16(), 401 | 403), Relaxed);
            }
            // What credentials get says nothing about the page that everybody else gets.
            Some(held) if !visit.has_credentials || held.variant.is_personal() => {
                site.flights.remember(&visit.key, visit.has_credentials, Memo::Unstored(reason));
                site.forget(&visit.key);
                self.store.drop_page(held);
            }
            _ if is_about_the_visitor && reason == Unstored::Status => {}
            _ => site.flights.remember(&visit.key, visit.has_credentials, Memo::Unstored(reason)),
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
            headers.insert(condition, value);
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

async fn encode(
    mut headers: HeaderMap,
    body: Bytes,
    largest: usize,
    wants_gzip: bool,
) -> Result<(HeaderMap, Bodies), OriginError> {
    let is_quick = body.len() <= QUICK_TO_COMPRESS && !headers.contains_key(header::CONTENT_ENCODING);
    let encode = move || {
        let bodies = Bodies::new(&mut headers, body, largest, wants_gzip);
        (headers, bodies)
    };
    if is_quick {
        return Ok(encode());
    }
    tokio::task::spawn_blocking(encode).await.map_err(|error| OriginError::Broken(error.to_string()))
}
