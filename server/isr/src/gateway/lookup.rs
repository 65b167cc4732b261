//! Answers a read from the store, from a fetch under way, or from a fetch of its own.

use std::sync::Arc;

use http::{StatusCode, header};
use model::{PageState, Unstored};
use tokio::{task::JoinHandle, time::Instant};

use super::{
    Gateway,
    answer::{self, Answer},
    download::Download,
    fill::{Asking, Fill, Filled},
    flights::{Failure, Flight, Landing, Lead, Memo},
    redirects,
    visit::Visit,
};
use crate::{
    Body, Site,
    edge::Privacy,
    headers::{
        self,
        cache_status::{CacheStatus, Forward},
    },
    page::Page,
    store::Lookup,
};

/// A request waits for so many other fetches at most, and then makes its own.
const WAITS: usize = 3;

/// Why the store could not answer.
struct Miss {
    why: Forward,
    /// The expired page that a fetch would renew.
    held: Option<Arc<Page>>,
    /// Any page of the same URL.
    sibling: Option<Arc<Page>>,
}

/// What a fetch or a wait came to.
enum Step {
    Answer(Answer),
    AskTheStore,
    /// Waiting for others is of no use to this visitor.
    Fetch(Option<Asking>),
}

impl From<Option<Answer>> for Step {
    fn from(answer: Option<Answer>) -> Self {
        answer.map_or(Self::AskTheStore, Self::Answer)
    }
}

impl Gateway {
    pub(super) async fn look_up(self: &Arc<Self>, site: &Site, visit: Visit) -> Answer {
        match self.answer_from_store(site, &visit) {
            Ok(answer) => answer,
            // Boxed, so that a hit's future stays small.
            Err(miss) => Box::pin(self.fetch(site, visit, miss)).await,
        }
    }

    fn answer_from_store(self: &Arc<Self>, site: &Site, visit: &Visit) -> Result<Answer, Miss> {
        let page = match self.store.lookup(site.id, &visit.key.0, &visit.headers) {
            Lookup::Found(page) if visit.may_read(&page) => page,
            Lookup::Found(page) => {
                return Err(Miss { why: Forward::Request, held: None, sibling: Some(page) });
            }
            Lookup::OtherVariant(page) => {
                return Err(Miss { why: Forward::VaryMiss, held: None, sibling: Some(page) });
            }
            Lookup::Nothing => return Err(Miss { why: Forward::UriMiss, held: None, sibling: None }),
        };
        let now = Instant::now();
        match page.state(now) {
            PageState::Fresh => return Ok(Answer::hit(&page, visit, now)),
            PageState::Stale => {
                self.refresh_behind(site, visit, &page);
                return Ok(Answer::hit(&page, visit, now));
            }
            PageState::Expired => {}
        }
        let is_useful = page.lifetime.keep_expired || page.may_answer_on_error(now);
        if !is_useful {
            self.store.drop_page(&page);
        }
        Err(Miss { why: Forward::Stale, held: is_useful.then(|| page.clone()), sibling: Some(page) })
    }

    pub(super) fn launch(self: &Arc<Self>, fill: Fill, lead: Lead) -> JoinHandle<Filled> {
        let gateway = self.clone();
        tokio::spawn(async move { gateway.fill(fill, Some(lead)).await })
    }

    async fn fetch(self: &Arc<Self>, site: &Site, mut visit: Visit, mut miss: Miss) -> Answer {
        headers::remove_hop_by_hop(&mut visit.headers);
        let visit = Arc::new(visit);
        let first_later_flight = site.flights.next_number();
        let (mut waits_left, mut told_to_ask) = (WAITS, None);
        loop {
            let memo = site.flights.memo(&visit).filter(|_| !visit.has_credentials());
            if let Some(Memo::Failed(failure)) = &memo
                && let Some(answer) = self.answer_failure(&visit, failure, CacheStatus::Cooldown)
            {
                return answer;
            }
            let asking = told_to_ask.unwrap_or_else(|| how_to_ask(&visit, memo.as_ref(), &miss));
            let must_validate = miss.held.as_ref().is_some_and(|page| page.lifetime.ttl.is_zero());
            let may_wait = waits_left > 0 && !must_validate && matches!(memo, None | Some(Memo::Refused));
            let flight_key = || site.flights.key(&visit, miss.sibling.as_deref());
            let flight = match asking {
                Asking::ForAll if may_wait => Some(site.flights.lead(flight_key())),
                // A visitor whose cookies do not matter may wait for the fetch behind an earlier one.
                Asking::ForOne if may_wait && !visit.has_cookie_that_counts() && !visit.has_key() => {
                    site.flights.under_way(&flight_key()).map(Err)
                }
                _ => None,
            };
            let fill = Fill {
                visit: visit.clone(),
                asking,
                held: miss.held.filter(|_| asking == Asking::ForAll),
                recall: waits_left == WAITS && (asking != Asking::ForOne || miss.sibling.is_none()),
                is_behind: false,
            };
            let step = match flight {
                None => self.answer_leader(&visit, miss.why, asking, self.fill(fill, None).await).await,
                Some(Ok(lead)) => self.lead(fill, lead, miss.why).await,
                Some(Err(flight)) => self.wait(site, &visit, miss.why, flight, first_later_flight).await,
            };
            waits_left = waits_left.saturating_sub(1);
            if let Some(status) =
                site.tombstones.blocks(visit.uri.path(), visit.uri.query().unwrap_or_default())
            {
                return Answer::withdrawn(status);
            }
            match step {
                Step::Answer(answer) => return answer,
                Step::Fetch(asking) => (waits_left, told_to_ask) = (0, asking),
                Step::AskTheStore => {}
            }
            match self.answer_from_store(site, &visit) {
                Ok(answer) => return answer,
                Err(again) => miss = again,
            }
        }
    }

    async fn lead(self: &Arc<Self>, fill: Fill, lead: Lead, why: Forward) -> Step {
        let visit = fill.visit.clone();
        // A flight may have landed between the lookup and now.
        if let Lookup::Found(page) = self.store.lookup(visit.site, &visit.key.0, &visit.headers)
            && visit.may_read(&page)
            && page.state(Instant::now()) == PageState::Fresh
        {
            lead.land(Landing::Recalled);
            return Step::Answer(Answer::hit(&page, &visit, Instant::now()));
        }
        match self.launch(fill, lead).await {
            Ok(filled) => self.answer_leader(&visit, why, Asking::ForAll, filled).await,
            Err(_) => {
                Step::Answer(Answer::no_answer(StatusCode::INTERNAL_SERVER_ERROR, collapsed_failure(why)))
            }
        }
    }

    async fn answer_leader(
        self: &Arc<Self>,
        visit: &Visit,
        why: Forward,
        asking: Asking,
        filled: Filled,
    ) -> Step {
        let forwarded = |status, unstored| CacheStatus::Forwarded { why, status, collapsed: false, unstored };
        Step::Answer(match filled {
            Filled::Recalled => return Step::AskTheStore,
            Filled::AskAsItCame => return Step::Fetch(Some(Asking::ForOne)),
            Filled::Page { page, status, unstored } => {
                let unstored = self.is_busted(&page).then_some(Unstored::Busted).or(unstored);
                Answer::fetched(&page, visit, forwarded(Some(status), unstored))
            }
            Filled::Arriving { download, body } => {
                let busted = self.is_busted(&download.head).then_some(Unstored::Busted);
                let status = forwarded(Some(download.head.status), busted);
                return self.answer_arriving(visit, &download, body, status, asking).await;
            }
            Filled::Unstored { mut response, reason } => {
                let status = forwarded(Some(response.status()), Some(reason));
                if asking != Asking::ForOne {
                    redirects::restore_tracking(response.headers_mut(), visit);
                }
                if asking == Asking::ForAll {
                    let Some(part) = answer::part_of_unstored(response, visit) else {
                        return Step::Fetch(Some(Asking::Through(reason)));
                    };
                    response = part;
                }
                Answer { response, status }
            }
            Filled::Failed { response, failure, status } => {
                let status = forwarded(status, Some(Unstored::OriginFailed));
                match (response, failure) {
                    (Some(response), _) => self.stand_in(visit).unwrap_or(Answer { response, status }),
                    (None, Failure::Page(page)) => {
                        self.stand_in(visit).unwrap_or_else(|| Answer::error_page(&page, visit, status))
                    }
                    (None, _) => Answer::no_answer(StatusCode::BAD_GATEWAY, status),
                }
            }
        })
    }

    async fn wait(
        self: &Arc<Self>,
        site: &Site,
        visit: &Visit,
        why: Forward,
        flight: Flight,
        first_later: u64,
    ) -> Step {
        // A fetch that began after the waiter arrived is as good as its own would have been.
        let began_later = flight.number >= first_later;
        let status_for = |page: &Page| {
            let was_changed = site.flights.dropped_at(&page.key).is_some_and(|at| at > page.stamp.at);
            let busted = was_changed || self.is_busted(page);
            let is_good = began_later || (!busted && page.state(Instant::now()) != PageState::Expired);
            let unstored = busted.then_some(Unstored::Busted);
            is_good.then_some(CacheStatus::Forwarded { why, status: None, collapsed: true, unstored })
        };
        match flight.landing().await {
            Landing::Page(page) if suits(visit, &page) => {
                status_for(&page).map(|status| Answer::fetched(&page, visit, status)).into()
            }
            Landing::Arriving(download) => {
                let head = &download.head;
                let may_show_too_much =
                    !began_later && head.is_text && self.store.fence.has_sought_since(site.id, head.stamp);
                let status =
                    (suits(visit, head) && !may_show_too_much).then(|| status_for(&download.head)).flatten();
                if let Some((status, body)) = status.and_then(|status| Some((status, download.read()?))) {
                    return self.answer_arriving(visit, &download, body, status, Asking::ForAll).await;
                }
                // It may go on for long, so another flight takes its place.
                site.flights.retire(&flight);
                Step::AskTheStore
            }
            Landing::Failed(failure) if !visit.has_credentials() => self
                .answer_failure(visit, &failure, collapsed_failure(why))
                .map_or(Step::Fetch(None), Step::Answer),
            Landing::Failed(_) | Landing::Unshared => Step::Fetch(None),
            Landing::Page(_) | Landing::Recalled => Step::AskTheStore,
        }
    }

    async fn answer_arriving(
        self: &Arc<Self>,
        visit: &Visit,
        download: &Download,
        body: Body,
        status: CacheStatus,
        asking: Asking,
    ) -> Step {
        let length = download.length.filter(|_| !download.head.bodies.came_as_gzip);
        // No range can be cut from a body whose length is not known yet.
        if asking == Asking::ForAll && length.is_none() && visit.headers.contains_key(header::RANGE) {
            drop(body);
            download.settled().await;
            return Step::Fetch(Some(Asking::Through(Unstored::Stream)));
        }
        let head = &download.head;
        let for_edges = (!visit.rules.edges.is_empty() && !status.is_busted()).then(|| head.clone());
        let body = self.guarded(visit.site, &visit.uri, head.stamp, for_edges, body);
        Step::Answer(Answer::arriving(download, body, visit, status))
    }

    pub(super) fn is_busted(&self, page: &Page) -> bool {
        self.store.fence.check(page).is_err() || page.marked_by().is_some()
    }

    /// For a failure that another request met. `None` if this one has to see the origin's error for itself.
    fn answer_failure(&self, visit: &Visit, failure: &Failure, status: CacheStatus) -> Option<Answer> {
        self.stand_in(visit).or_else(|| match failure {
            Failure::NoAnswer(code) => Some(Answer::no_answer(*code, status)),
            Failure::Page(page) if suits(visit, page) && !self.is_busted(page) => {
                Some(Answer::error_page(page, visit, status))
            }
            Failure::Page(_) | Failure::Unshared => None,
        })
    }

    /// The page that answers while the origin fails. It is looked up anew, since a purge may have come meanwhile.
    fn stand_in(&self, visit: &Visit) -> Option<Answer> {
        let now = Instant::now();
        let Lookup::Found(page) = self.store.lookup(visit.site, &visit.key.0, &visit.headers) else {
            return None;
        };
        let is_its_own = visit.may_read(&page);
        if !page.may_answer_on_error(now) || !(is_its_own || visit.takes_anybodys_page_on_error()) {
            return None;
        }
        let mut answer = Answer::hit(&page, visit, now);
        if !is_its_own {
            Privacy::NoStore.apply(answer.response.headers_mut());
        }
        Some(answer)
    }
}

fn suits(visit: &Visit, page: &Page) -> bool {
    visit.may_read(page) && page.variant.matches(&visit.headers)
}

fn how_to_ask(visit: &Visit, memo: Option<&Memo>, miss: &Miss) -> Asking {
    match memo {
        _ if visit.has_credentials() => Asking::ForOne,
        Some(&Memo::Unstored { reason, .. }) if miss.held.is_none() => {
            let is_for_its_size = matches!(reason, Unstored::TooLarge | Unstored::Stream | Unstored::Busy);
            // A page that nobody shares gets the cookies and parameters that it may need.
            if is_for_its_size || visit.is_bare() { Asking::Through(reason) } else { Asking::ForOne }
        }
        _ => Asking::ForAll,
    }
}

fn collapsed_failure(why: Forward) -> CacheStatus {
    CacheStatus::Forwarded { why, status: None, collapsed: true, unstored: Some(Unstored::OriginFailed) }
}
