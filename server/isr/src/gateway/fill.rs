//! One fetch for a visitor, which fills the store if its answer may be shared.

use std::{sync::Arc, time::Duration};

use http::{Method, Response, StatusCode, response::Parts};
use hyper::body::Body as _;
use model::Unstored;

use super::{
    Gateway,
    download::{Buffer, Download, Ended, Feed, Start},
    flights::{Failure, Landing, Lead, Memo},
    judge::Shareable,
    redirects,
    turns::Turn,
    upstream,
    visit::Visit,
};
use crate::{
    Body, OriginError, Site,
    edge::Privacy,
    full,
    headers::{cache_control::CacheControl, conditional, encoding::Bodies, vary::Variant},
    limits,
    page::{Fetched, Page},
    stamp::Stamp,
};

/// A body that is whole this soon is sent as a stored one is: compressed, and with its length.
const WAIT_BEFORE_STREAMING: Duration = Duration::from_millis(10);
const WAIT_FOR_AN_ERROR_PAGE: Duration = Duration::from_secs(1);

/// How much of the visitor's request reaches the origin.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Asking {
    /// A GET of the whole page, with nothing that its key leaves out.
    ForAll,
    /// Also the visitor's method, range and validators, since the page was lately not stored for this reason.
    Through(Unstored),
    /// The request as it came, whose answer is for this visitor alone.
    ForOne,
}

#[derive(Clone)]
pub(super) struct Fill {
    pub visit: Arc<Visit>,
    pub asking: Asking,
    /// The page that this fetch renews.
    pub held: Option<Arc<Page>>,
    /// Ask the shared store first.
    pub recall: bool,
    /// No visitor waits for it.
    pub is_behind: bool,
}

pub(super) enum Filled {
    /// `status` is the origin's, which is 304 for a renewed page.
    Page {
        page: Arc<Page>,
        status: StatusCode,
        unstored: Option<Unstored>,
    },
    Arriving {
        download: Arc<Download>,
        body: Body,
    },
    Recalled,
    Unstored {
        response: Response<Body>,
        reason: Unstored,
    },
    /// The origin turned the fetch away, perhaps for what it left out.
    AskAsItCame,
    /// `response` is `None` if `failure` has the page. `status` is the origin's, if it answered at all.
    Failed {
        response: Option<Response<Body>>,
        failure: Failure,
        status: Option<StatusCode>,
    },
}

enum Outcome {
    Done(Filled),
    Arriving(Box<Arrival>),
}

/// A shareable answer whose body has not all come.
struct Arrival {
    draft: Fetched,
    buffer: Buffer,
    rest: Body,
    length: Option<usize>,
    /// Kept to the body's end, since the store never keeps the origin waiting.
    turn: Option<Arc<Turn>>,
}

impl Gateway {
    pub(super) async fn fill(self: &Arc<Self>, fill: Fill, lead: Option<Lead>) -> Filled {
        let site = self.site_by_id(fill.visit.site);
        let filled = if fill.recall && self.recall(site, &fill.visit, fill.held.is_some()).await {
            Filled::Recalled
        } else {
            match self.fetch_page(site, &fill).await {
                Ok(Outcome::Done(filled)) => filled,
                Ok(Outcome::Arriving(arrival)) => return self.stream(site, fill, lead, *arrival),
                Err(error) => self.failed(site, &fill, &error),
            }
        };
        if let Some(lead) = lead {
            lead.land(match &filled {
                Filled::Page { page, .. } => Landing::Page(page.clone()),
                Filled::Recalled => Landing::Recalled,
                Filled::Failed { failure, .. } => Landing::Failed(failure.clone()),
                _ => Landing::Unshared,
            });
        }
        filled
    }

    fn failed(&self, site: &Site, fill: &Fill, error: &OriginError) -> Filled {
        let failure = Failure::NoAnswer(error.status());
        self.note_failed(site, fill, &failure, error);
        Filled::Failed { response: Some(upstream::failure(error)), failure, status: None }
    }

    async fn fetch_page(self: &Arc<Self>, site: &Site, fill: &Fill) -> Result<Outcome, OriginError> {
        let visit = &*fill.visit;
        // The stamp comes first: a bust before it fails this check, and one after it voids the result.
        let stamp = self.store.fence.stamp();
        let validated = fill.held.as_ref().filter(|held| self.store.is_good(held) && held.can_be_validated());
        let (answer, stamp) = self.ask_origin(site, fill, validated.map(Arc::as_ref), stamp).await?;
        let (mut answer, mut body) = answer.into_parts();
        let status = answer.status;
        if status.is_server_error() {
            return self.read_error(site, fill, stamp, answer, body).await.map(Outcome::Done);
        }
        if fill.asking != Asking::ForOne && fill.held.is_none() && misses_what_was_left_out(visit, &answer) {
            site.flights
                .remember(visit, Memo::Unstored { reason: Unstored::Status, was_behind: fill.is_behind });
            return Ok(Outcome::Done(Filled::AskAsItCame));
        }
        let renewed = validated.filter(|_| status == StatusCode::NOT_MODIFIED);
        if let Some(held) = renewed {
            answer.status = held.status;
            answer.headers = conditional::renewed(held.header_map(), answer.headers);
        }

        let verdict = self.judge(visit, &answer, renewed.map(Arc::as_ref));
        let (Shareable { lifetime, tags, variant }, for_edges) =
            match self.whether_to_store(site, fill, &answer, verdict) {
                Ok(shareable) => shareable,
                Err((reason, privacy)) => {
                    let body = renewed.map_or(body, |held| full(held.lend(held.bodies.plain().clone())));
                    let body = self.read_in_passing(site, visit, &answer, body);
                    let response = self.relay(site, &visit.rules, &visit.uri, stamp, (answer, body), privacy);
                    return Ok(Outcome::Done(Filled::Unstored { response, reason }));
                }
            };
        let draft = |answer: Parts| Fetched {
            status: answer.status,
            headers: answer.headers,
            variant,
            lifetime,
            ..Fetched::marker(tags, stamp)
        };
        if let Some(held) = renewed {
            // A 304 renews a page's freshness, but its body is as old as before.
            let stamp = stamp.of_body_from(held.stamp);
            let page =
                self.page_from(site, visit, Fetched { bodies: held.bodies.clone(), stamp, ..draft(answer) });
            return Ok(Outcome::Done(Filled::Page {
                unstored: self.admit(site, fill, &page).err(),
                page,
                status,
            }));
        }

        let too_large = |answer, body, reason| {
            self.note_unstored(site, fill, status, reason);
            let response = self.relay(site, &visit.rules, &visit.uri, stamp, (answer, body), for_edges);
            Ok(Outcome::Done(Filled::Unstored { response, reason }))
        };
        let length = body.size_hint().exact().and_then(|length| usize::try_from(length).ok());
        let hold = self.store.budget.hold(Some(site.id), 0);
        let mut buffer = match Buffer::for_body(&body, hold, self.store.largest_page()) {
            Ok(buffer) => buffer,
            Err(reason) => return too_large(answer, body, reason),
        };
        match self.read_start(site, fill, &mut buffer, &mut body).await? {
            Start::Whole => {
                let (bytes, hold) = buffer.finish();
                let page = self.complete(site, visit, draft(answer), bytes, hold).await?;
                Ok(Outcome::Done(Filled::Page {
                    unstored: self.admit(site, fill, &page).err(),
                    page,
                    status,
                }))
            }
            Start::Unfinished => {
                let turn = answer.extensions.remove();
                Ok(Outcome::Arriving(Box::new(Arrival {
                    draft: draft(answer),
                    buffer,
                    rest: body,
                    length,
                    turn,
                })))
            }
            start @ Start::Overflowed(_, reason) => too_large(answer, buffer.before(start, body), reason),
        }
    }

    async fn read_start(
        &self,
        site: &Site,
        fill: &Fill,
        buffer: &mut Buffer,
        body: &mut Body,
    ) -> Result<Start, OriginError> {
        let start = match buffer.read(body, WAIT_BEFORE_STREAMING).await {
            // Once the head has left, a held copy can no longer stand in for a body that never comes.
            Ok(Start::Unfinished) if buffer.is_empty() && fill.held.is_some() => {
                buffer.read_once(body, fill.visit.rules.origin_timeout).await
            }
            start => start,
        };
        start.inspect_err(|error| site.note_failure(error, fill.visit.uri.path()))
    }

    /// Lets the leader and the waiters read the body while it goes into the store.
    fn stream(self: &Arc<Self>, site: &Site, fill: Fill, lead: Option<Lead>, arrival: Arrival) -> Filled {
        let Arrival { draft, buffer, rest, length, turn } = arrival;
        let mut head = draft.clone();
        head.bodies = Bodies::announced(&mut head.headers);
        let (download, body, feed) = Download::begin(self.page_from(site, &fill.visit, head), length, buffer);
        lead.iter().for_each(|lead| lead.announce(Landing::Arriving(download.clone())));
        tokio::spawn(self.clone().finish_download(fill, (lead, turn), draft, feed, rest));
        Filled::Arriving { download, body }
    }

    async fn finish_download(
        self: Arc<Self>,
        fill: Fill,
        lead_and_turn: (Option<Lead>, Option<Arc<Turn>>),
        draft: Fetched,
        feed: Feed,
        mut rest: Body,
    ) {
        let (site, visit) = (self.site_by_id(fill.visit.site), &*fill.visit);
        let timeout = visit.rules.origin_timeout;
        match feed.read(&mut rest, timeout).await {
            Ok(Ended::Whole(bytes, hold)) => {
                let Ok(page) = self.complete(site, visit, draft, bytes.clone(), hold).await else { return };
                let _ = self.admit(site, &fill, &page);
                drop(lead_and_turn);
                feed.finish(page.lend(bytes));
            }
            Ok(Ended::Overflowed(chunk, reason)) => {
                self.note_unstored(site, &fill, draft.status, reason);
                site.stats.count_unstored(reason, visit.uri.path());
                drop((lead_and_turn, draft));
                feed.overflow()
                    .hand_on(chunk, rest, timeout, move || self.clone().fetch_again(fill.clone()))
                    .await;
            }
            Err(error) => {
                site.note_failure(&error, visit.uri.path());
                self.failed(site, &fill, &error);
                drop(lead_and_turn);
            }
        }
    }

    async fn fetch_again(self: Arc<Self>, fill: Fill) -> Option<Body> {
        let (site, stamp) = (self.site_by_id(fill.visit.site), self.store.fence.stamp());
        Some(self.ask_origin(site, &fill, None, stamp).await.ok()?.0.into_body())
    }

    /// An error page that nobody's credentials fetched is the same for those who come right after.
    async fn read_error(
        self: &Arc<Self>,
        site: &Site,
        fill: &Fill,
        stamp: Stamp,
        answer: Parts,
        mut body: Body,
    ) -> Result<Filled, OriginError> {
        let (visit, status) = (&*fill.visit, answer.status);
        let control = CacheControl::of_answer(&answer.headers);
        let is_for_all =
            !(control.private || control.no_store || answer.headers.contains_key(http::header::SET_COOKIE))
                && (fill.asking == Asking::ForAll
                    || (fill.asking != Asking::ForOne && visit.method == Method::GET))
                && Variant::of(&answer.headers, &visit.headers)
                    .is_some_and(|variant| visit.is_keyed_by(&variant));
        let hold = self.store.budget.hold(Some(site.id), 0);
        let failed = |response, failure: Failure| {
            self.note_failed(site, fill, &failure, &OriginError::Answered(status));
            Ok(Filled::Failed { response, failure, status: Some(status) })
        };
        if is_for_all && let Ok(mut buffer) = Buffer::for_body(&body, hold, limits::ERROR_PAGE_BYTES) {
            match buffer.read(&mut body, WAIT_FOR_AN_ERROR_PAGE).await {
                Ok(Start::Whole) => {
                    let (bytes, hold) = buffer.finish();
                    let tags = self
                        .tags_of(site, &visit.rules, &visit.uri, &answer.headers, false)
                        .unwrap_or_default();
                    let draft = Fetched { status, headers: answer.headers, ..Fetched::marker(tags, stamp) };
                    return failed(
                        None,
                        Failure::Page(self.complete(site, visit, draft, bytes, hold).await?),
                    );
                }
                start => body = buffer.before(start?, body),
            }
        }
        failed(
            Some(self.relay(site, &visit.rules, &visit.uri, stamp, (answer, body), None)),
            Failure::Unshared,
        )
    }

    fn note_failed(&self, site: &Site, fill: &Fill, failure: &Failure, error: &OriginError) {
        if let Some(held) = &fill.held {
            self.store.note_error(held, error.to_string());
        }
        // The visitor's own cookie may be what failed.
        if fill.asking != Asking::ForOne && !matches!(error, OriginError::Busy) {
            site.flights.remember(&fill.visit, Memo::Failed(failure.clone()));
        }
    }

    /// With the answer, or the reason against it, comes how it is kept from the edges if it streams through.
    fn whether_to_store(
        self: &Arc<Self>,
        site: &Site,
        fill: &Fill,
        answer: &Parts,
        verdict: Result<Shareable, Unstored>,
    ) -> Result<(Shareable, Option<Privacy>), (Unstored, Option<Privacy>)> {
        let (visit, status) = (&*fill.visit, answer.status);
        let edges = &visit.rules.edges;
        let private = Some(Privacy::of(edges, visit.uri.path(), status, &answer.headers));
        let is_for_one = fill.asking == Asking::ForOne
            || verdict
                .as_ref()
                .map_or_else(|_| visit.has_unfamiliar_header(), |it| !visit.is_keyed_by(&it.variant));
        if is_for_one {
            self.consider_filling_behind(
                site,
                visit,
                status,
                verdict.as_ref().map(|it| &it.lifetime).map_err(|reason| *reason),
            );
        }
        let shareable = match verdict {
            Ok(_) if is_for_one => {
                if fill.asking != Asking::ForOne {
                    self.note_unstored(site, fill, status, Unstored::Credentials);
                }
                return Err((Unstored::Credentials, private));
            }
            Ok(shareable) => shareable,
            Err(reason) => {
                if !visit.has_credentials() {
                    self.note_unstored(site, fill, status, reason);
                }
                let is_guarded = is_for_one || !edges.is_empty() || reason == Unstored::SetCookie;
                return Err((
                    reason,
                    private.filter(|_| is_guarded || visit.headers.contains_key(http::header::COOKIE)),
                ));
            }
        };
        let privacy =
            Privacy::of_shareable(edges, visit.key.split().1, &shareable.variant, status, &answer.headers);
        match fill.asking {
            Asking::Through(reason @ (Unstored::TooLarge | Unstored::Stream)) => Err((reason, privacy)),
            Asking::Through(_) if visit.method == Method::HEAD => Err((Unstored::Method, privacy)),
            _ if conditional::is_about_another_body(status) => Err((Unstored::Status, privacy)),
            _ => Ok((shareable, privacy)),
        }
    }

    fn note_unstored(&self, site: &Site, fill: &Fill, status: StatusCode, reason: Unstored) {
        let visit = &*fill.visit;
        let is_forbidden = matches!(reason, Unstored::Private | Unstored::NoStore);
        // A 401 says that the page is now for members. The others may be a firewall's word on one visitor.
        let is_about_the_visitor = status.is_client_error() && !matches!(status.as_u16(), 404 | 410);
        let unstored = Memo::Unstored { reason, was_behind: fill.is_behind };
        match &fill.held {
            Some(held) if is_about_the_visitor && !is_forbidden && status != StatusCode::UNAUTHORIZED => {
                site.flights.remember(visit, Memo::Refused);
                self.store.note_error(held, OriginError::Answered(status).to_string());
            }
            // What an unfamiliar header gets says nothing about the page that everybody else gets.
            Some(held) if visit.is_keyed_by(&held.variant) => {
                site.flights.remember(visit, unstored);
                site.forget(&visit.key);
                self.store.drop_page(held);
            }
            _ if is_about_the_visitor && reason == Unstored::Status && !fill.is_behind => {}
            _ => site.flights.remember(visit, unstored),
        }
    }
}

/// A refusal or a wall has not acted on the request, so it is safe to ask again.
fn misses_what_was_left_out(visit: &Visit, answer: &Parts) -> bool {
    let is_turned_away = match answer.status.as_u16() {
        400..=403 | 405 | 406 | 412 | 422 => true,
        301 | 308 => redirects::leads_to_the_same_key(&answer.headers, visit),
        302 | 303 | 307 => {
            redirects::leads_to_the_same_key(&answer.headers, visit)
                || redirects::names_the_way_back(&answer.headers, visit)
        }
        _ => false,
    };
    is_turned_away && !visit.is_bare()
}
